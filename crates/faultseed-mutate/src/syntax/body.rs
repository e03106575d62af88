//! The syntax tree of a function body, with byte spans, parent links and resolved local variables.

use super::Attributes;
use crate::types::Ty;
use faultseed_model::Span;
use std::ops::Index;

/// Nodes are stored in post-order, so the descendants of a node form a contiguous range of ids.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Debug)]
pub struct NodeId(pub u32);

#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub struct LocalId(pub u32);

#[derive(Default)]
pub struct Body {
    pub nodes: Vec<Node>,
    pub locals: Vec<Local>,
    /// One pattern per parameter, including `self`.
    pub parameters: Vec<Pattern>,
    /// Whether any node is a `Kind::Fragment`.
    pub has_fragments: bool,
}

pub struct Node {
    pub kind: Kind,
    /// The span of the node, excluding its attributes.
    pub span: Span,
    pub parent: Option<NodeId>,
    pub first_descendant: NodeId,
    /// The node's attributes and their start offset.
    pub attributes: Option<Box<(u32, Attributes)>>,
}

pub struct Local {
    pub name: String,
    /// The byte offset of the variable's name in its pattern.
    pub declaration_offset: u32,
    /// The `let` statement that binds only this variable, or that declares it without an initializer.
    pub declaration: Option<NodeId>,
    /// The nodes that refer to the variable, in source order.
    pub uses: Vec<NodeId>,
}

pub enum Kind {
    Literal(Literal),
    Local(LocalId),
    /// The path's segments. Empty for a qualified path such as `<T>::name`.
    Path(Vec<String>),
    Not(NodeId),
    Negate(NodeId),
    Dereference(NodeId),
    /// A binary operation or a compound assignment.
    Binary {
        operator: BinaryOp,
        operator_span: Span,
        left: NodeId,
        right: NodeId,
    },
    Assign {
        assignee: NodeId,
        value: NodeId,
    },
    Call {
        callee: NodeId,
        arguments: Vec<NodeId>,
    },
    Method {
        receiver: NodeId,
        name: String,
        name_span: Span,
        turbofish: Option<Ty>,
        arguments: Vec<NodeId>,
    },
    Field {
        base: NodeId,
        name: String,
    },
    Index {
        base: NodeId,
        index: NodeId,
    },
    Reference {
        mutable: bool,
        operand: NodeId,
    },
    Cast {
        operand: NodeId,
        ty: Ty,
    },
    Paren(NodeId),
    Tuple(Vec<NodeId>),
    Array(Vec<NodeId>),
    Repeat(NodeId),
    Struct {
        path: Vec<String>,
        mutants_path: String,
        fields: Vec<NodeId>,
        rest: Option<NodeId>,
    },
    /// `end` is the offset after the field's trailing comma.
    FieldValue {
        name: String,
        value: NodeId,
        end: u32,
    },
    Range {
        start: Option<NodeId>,
        end: Option<NodeId>,
        closed: bool,
    },
    If {
        condition: NodeId,
        then_branch: NodeId,
        else_branch: Option<NodeId>,
    },
    /// A `let` expression in a condition.
    LetCondition {
        pattern: Pattern,
        value: NodeId,
    },
    Match {
        value: NodeId,
        arms: Vec<NodeId>,
    },
    Arm {
        pattern: Pattern,
        pattern_span: Span,
        mutants_pattern: String,
        guard: Option<NodeId>,
        body: NodeId,
    },
    Loop {
        label: Option<String>,
        head: LoopHead,
        body: NodeId,
    },
    /// `opening` spans the opening brace and any inner attributes.
    Block {
        opening: Span,
        statements: Vec<NodeId>,
        tail: Option<NodeId>,
    },
    Let {
        pattern: Pattern,
        ty: Option<Ty>,
        value: Option<NodeId>,
        else_branch: Option<NodeId>,
    },
    /// An expression statement. Its span includes the semicolon, if any.
    Statement(NodeId),
    Item,
    Closure {
        parameters: Vec<(Pattern, Option<Ty>)>,
        output: Option<Ty>,
        body: NodeId,
    },
    Async(NodeId),
    Await(NodeId),
    Try(NodeId),
    Return(Option<NodeId>),
    Break {
        label: Option<String>,
        value: Option<NodeId>,
    },
    Continue {
        label: Option<String>,
    },
    Macro {
        name: String,
        family: MacroFamily,
        arguments: Vec<NodeId>,
    },
    /// Code among the arguments of a macro that is not `is_instrumented`, or the root of such code outside a function.
    Fragment {
        role: FragmentRole,
        value: NodeId,
    },
    /// Syntax that is not mutated, such as a `const` block or a metavariable.
    Opaque,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum FragmentRole {
    /// An expression that has no statement coverage of its own.
    Operand,
    /// An expression after `=>`, or a jump.
    Branch,
    /// An expression that is the only content of a pair of braces.
    Braced,
    /// A block whose delimiters are those of the call or rule.
    Statements,
    /// A block whose braces are among the arguments.
    NestedStatements,
    /// Tokens that look like code and do not parse.
    Unparsed,
}

pub enum LoopHead {
    Infinite,
    While(NodeId),
    For(Pattern, NodeId),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum MacroFamily {
    /// A macro that borrows its arguments, such as `format!`.
    Format,
    Vec,
    /// `matches!`: the arguments are the scrutinee and one arm.
    Matches,
    Try,
    Assertion,
    Panic,
    Log,
    /// The tokens are not evaluated, as in `stringify!`. The arguments are the local variables that they mention.
    Data,
    /// As for `Assertion`, `Panic` and `Log`, the arguments are fragments, items, and other mentions of variables.
    Unknown,
}

impl MacroFamily {
    pub fn may_move_arguments(self) -> bool {
        matches!(self, MacroFamily::Unknown | MacroFamily::Data | MacroFamily::Vec | MacroFamily::Try)
    }

    pub fn is_instrumented(self) -> bool {
        matches!(self, MacroFamily::Format | MacroFamily::Vec | MacroFamily::Matches | MacroFamily::Try)
    }
}

pub enum Literal {
    /// `value` includes the sign, because the magnitude alone may overflow the type.
    Integer {
        value: i128,
        suffix: String,
    },
    Float {
        value: f64,
        suffix: String,
    },
    Bool(bool),
    Str {
        is_empty: bool,
    },
    Bytes(Vec<u8>),
    Byte(u8),
    Char(char),
    Other,
}

pub enum Pattern {
    Wildcard,
    Binding {
        local: LocalId,
        by_reference: Option<bool>,
        subpattern: Option<Box<Pattern>>,
    },
    Tuple(Vec<Pattern>),
    /// Tuple fields are named by their index.
    Variant {
        path: Vec<String>,
        fields: Vec<(String, Pattern)>,
    },
    Reference(Box<Pattern>),
    Alternatives(Vec<Pattern>),
    Other,
}

/// A binary operator, represented by its source token.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct BinaryOp(pub &'static str);

impl BinaryOp {
    /// A higher value binds more tightly. Compound assignments have precedence 0.
    pub fn precedence(self) -> u8 {
        match self.0 {
            "*" | "/" | "%" => 9,
            "+" | "-" => 8,
            "<<" | ">>" => 7,
            "&" => 6,
            "^" => 5,
            "|" => 4,
            "==" | "!=" | "<" | "<=" | ">" | ">=" => 3,
            "&&" => 2,
            "||" => 1,
            _ => 0,
        }
    }

    pub fn is_comparison(self) -> bool {
        self.precedence() == 3
    }

    pub fn is_ordering(self) -> bool {
        matches!(self.0, "<" | "<=" | ">" | ">=")
    }

    pub fn is_short_circuit(self) -> bool {
        matches!(self.0, "&&" | "||")
    }

    pub fn is_assignment(self) -> bool {
        self.precedence() == 0
    }

    /// Returns the operator without its assignment suffix: `+` for both `+` and `+=`.
    pub fn base_operator(self) -> &'static str {
        if self.is_assignment() { self.0.trim_end_matches('=') } else { self.0 }
    }
}

impl Body {
    /// Returns the function's outermost block.
    pub fn root(&self) -> NodeId {
        NodeId(self.nodes.len() as u32 - 1)
    }

    /// Returns the root, or its value if it is a fragment.
    pub fn find_root_value(&self) -> NodeId {
        if let Kind::Fragment { value, .. } = self[self.root()].kind { value } else { self.root() }
    }

    /// Iterates over `id` and its descendants in post-order.
    pub fn subtree(&self, id: NodeId) -> impl DoubleEndedIterator<Item = NodeId> + use<> {
        (self[id].first_descendant.0..=id.0).map(NodeId)
    }

    pub fn is_within(&self, inner: NodeId, outer: NodeId) -> bool {
        (self[outer].first_descendant..=outer).contains(&inner)
    }

    /// Iterates over the children of `id` in reverse source order.
    pub fn children(&self, id: NodeId) -> impl Iterator<Item = NodeId> {
        let previous_sibling = move |next: NodeId| (next > self[id].first_descendant).then(|| NodeId(next.0 - 1));
        std::iter::successors(previous_sibling(id), move |child| previous_sibling(self[*child].first_descendant))
    }

    /// Iterates over `id` and its ancestors, ending at the root.
    pub fn ancestors(&self, id: NodeId) -> impl Iterator<Item = NodeId> {
        std::iter::successors(Some(id), |id| self[*id].parent)
    }

    /// Replaces the span of each node, and of each node with its attributes.
    pub fn map_spans(&mut self, map_span: impl Fn(Span) -> Span) {
        for node in &mut self.nodes {
            node.span = map_span(node.span);
            if let Some(attributes) = &mut node.attributes {
                attributes.0 = map_span(Span { start: attributes.0, ..node.span }).start;
            }
        }
    }

    pub fn local(&self, id: LocalId) -> &Local {
        &self.locals[id.0 as usize]
    }
}

impl Index<NodeId> for Body {
    type Output = Node;

    fn index(&self, id: NodeId) -> &Node {
        &self.nodes[id.0 as usize]
    }
}
