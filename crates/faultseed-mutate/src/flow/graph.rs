//! The control-flow graph of a function and its closures. Every fork has exactly two targets.

use crate::cfg::Cfg;
use crate::instrument::SharedCounter;
use faultseed_model::Span;
use faultseed_model::coverage::Criterion;

/// Every edge except a loop's back edge leads to a higher id.
pub type BlockId = usize;
pub type PointId = usize;

#[derive(Clone, Default, Debug)]
pub struct ControlFlowGraph {
    pub blocks: Vec<Block>,
    pub points: Vec<ProbePoint>,
    /// The function's body has index 0.
    pub routines: Vec<Routine>,
    pub coverage_points: Vec<CoveragePoint>,
    pub loops: Vec<Loop>,
    pub decisions: Vec<Decision>,
    pub comparisons: Vec<Comparison>,
    pub variables: Vec<Variable>,
    pub uses: Vec<Use>,
    /// The criteria that cannot be probed because of the function's syntax.
    pub unmeasured: Vec<Criterion>,
}

/// Code with its own stack frame: the function's body, a closure or an async block.
#[derive(Clone, Debug)]
pub struct Routine {
    pub span: Span,
    pub entry: BlockId,
    pub parent_block: Option<BlockId>,
}

#[derive(Clone, Default, Debug)]
pub struct Block {
    pub routine: usize,
    pub events: Vec<Event>,
    pub exit: Exit,
    /// Describes the edge into this block, such as `` `a < b` is false``.
    pub label: String,
    /// The `cfg` predicate under which the block can run.
    pub build_condition: Option<Cfg>,
    /// The block ends in `unreachable!`, so it needs no coverage.
    pub is_asserted_unreachable: bool,
}

#[derive(Clone, Copy, Default, Debug)]
pub enum Exit {
    #[default]
    Return,
    Jump(BlockId),
    /// Jumps to the head of the loop with this index.
    BackEdge(usize),
    /// The second target starts with a probe point; the first may have none.
    Fork {
        span: Span,
        targets: [BlockId; 2],
        condition_kind: BranchCondition,
    },
}

/// What selects the target of a fork.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum BranchCondition {
    Decision,
    /// The condition only computes a value, like `b` in `let c = a && b`, so both targets join immediately.
    Value,
    /// A `cfg` attribute: each build contains only one of the targets.
    Build,
}

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Event {
    Point(PointId),
    /// Control took the second target of the fork that ends this block.
    Branched(BlockId),
    /// The failure edge of a `?` cannot be probed, so a failure is counted here and retracted by `Succeeded`.
    MayFail,
    Succeeded,
    EnterLoop(usize),
    Iteration(usize),
    Break(usize),
    /// The preceding point is also reached after a `break`, and must then skip its remaining steps.
    NormalExit(usize),
    ConditionTrue {
        decision: usize,
        condition: usize,
    },
    Decided(usize),
    Define {
        variable: usize,
        definition: usize,
    },
    Use(usize),
}

/// A location at which a probe can be inserted.
#[derive(Clone, Debug)]
pub struct ProbePoint {
    pub span: Span,
    pub position: ProbePosition,
    /// An existing counter with exactly the same hit count as this point.
    pub shared_counter: Option<SharedCounter>,
    /// Points whose control flow also passes this probe, and whose hit counts are subtracted from it.
    pub subtracted_points: Vec<PointId>,
}

/// The position of a probe relative to the span of its point.
#[derive(Clone, PartialEq, Eq, Debug)]
pub enum ProbePosition {
    /// Before a statement, under that statement's `cfg` predicate.
    BeforeStatement(Option<Cfg>),
    /// After a statement or an opening brace.
    After(Option<Cfg>),
    BeforeExpression,
    /// Before an expression, within parentheses.
    BeforeOperand,
    BeforeGuard {
        has_let: bool,
    },
    AfterValue,
    AfterLoop,
    /// In an `else` block that is added to the source.
    Else,
    WhenMatched,
    When(bool),
    /// Around a literal `0`. The probe is hit only if the literal has a signed type.
    Signed,
}

/// A statement or a branch edge that tests should cover.
#[derive(Clone, Debug)]
pub struct CoveragePoint {
    pub criterion: Criterion,
    pub span: Span,
    /// The offset at which the code of the branch target starts.
    pub target: u32,
    pub description: String,
    pub block: BlockId,
    /// The coverage count is the hit count of the first point minus that of the second.
    pub count: (PointId, Option<PointId>),
}

#[derive(Clone, Debug)]
pub struct Loop {
    pub span: Span,
    pub head: BlockId,
    /// Whether zero, one, two, and three or more iterations are feasible.
    pub feasible: [bool; 4],
}

/// A boolean expression built from `&&` and `||`.
#[derive(Clone, Debug)]
pub struct Decision {
    pub span: Span,
    pub conditions: Vec<Condition>,
}

#[derive(Clone, Debug)]
pub struct Condition {
    pub span: Span,
    pub quoted_text: String,
    /// The blocks for the values false and true.
    pub targets: [BlockId; 2],
    pub next: [NextCondition; 2],
}

#[derive(Clone, Copy, Debug)]
pub enum NextCondition {
    Condition(usize),
    Outcome(bool),
}

#[derive(Clone, Debug)]
pub struct Comparison {
    pub span: Span,
    pub block: BlockId,
    pub probe: SharedCounter,
    /// If false, the operand types are unknown and the probe may fail to compile.
    pub is_scalar: bool,
    /// The feasible outcomes, each with its offset from the probe's first slot.
    pub outcomes: Vec<(u32, String)>,
    /// The outcome that requires a negative operand, and the point that is hit if the type is signed.
    pub negative: Option<(u32, PointId)>,
}

#[derive(Clone, Default, Debug)]
pub struct Variable {
    pub name: String,
    pub definitions: Vec<VariableDefinition>,
}

#[derive(Clone, Debug)]
pub struct VariableDefinition {
    pub span: Span,
    pub block: BlockId,
}

#[derive(Clone, Debug)]
pub struct Use {
    pub variable: usize,
    pub span: Span,
    pub is_predicate: bool,
}

impl ControlFlowGraph {
    pub fn successors(&self, block: BlockId) -> impl Iterator<Item = BlockId> + use<> {
        let targets = match self.blocks[block].exit {
            Exit::Return => [None, None],
            Exit::Jump(next) => [Some(next), None],
            Exit::BackEdge(loop_index) => [Some(self.loops[loop_index].head), None],
            Exit::Fork { targets, .. } => targets.map(Some),
        };
        targets.into_iter().flatten()
    }

    /// Returns, for each block, whether control can reach and leave it without entering an `excluded` block.
    pub fn find_live_blocks(&self, mut excluded: Vec<bool>) -> Vec<bool> {
        for block in (0..self.blocks.len()).rev() {
            excluded[block] |= match self.blocks[block].exit {
                Exit::Jump(next) => excluded[next],
                Exit::Fork { targets, .. } => targets.iter().all(|target_block| excluded[*target_block]),
                Exit::Return | Exit::BackEdge(_) => false,
            };
        }
        let mut live = vec![false; self.blocks.len()];
        for (index, block) in self.blocks.iter().enumerate() {
            let routine = &self.routines[block.routine];
            live[index] |= routine.entry == index && routine.parent_block.is_none_or(|parent_block| live[parent_block]);
            live[index] &= !excluded[index];
            if live[index] {
                self.successors(index).filter(|next| *next > index).for_each(|next| live[next] = true);
            }
        }
        live
    }

    /// Returns the cyclomatic complexity V(G) of each routine.
    pub fn compute_complexities(&self, live: &[bool]) -> Vec<u32> {
        let mut complexities = vec![1; self.routines.len()];
        for block in &self.blocks {
            if let Exit::Fork { targets, condition_kind: BranchCondition::Decision, .. } = block.exit {
                complexities[block.routine] += u32::from(targets.iter().all(|target_block| live[*target_block]));
            }
        }
        complexities
    }
}
