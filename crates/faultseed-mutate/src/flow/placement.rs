//! Decides which points need a probe, and compiles the program of each probe.
//!
//! Statement and branch coverage need only counters. The other criteria need per-call state, so each routine gets a
//! local register array, on which its probes run short programs.

use super::graph::{BlockId, BranchCondition, ControlFlowGraph, Event, Exit, PointId, ProbePosition};
use super::numbering::{count_paths, count_vectors, count_vectors_from};
use super::probe::{CoverageProbe, ProbeProgram};
use crate::instrument::{SharedCounter, SlotLayout};
use faultseed_model::coverage::{CoverageDepth, Criterion, UnmeasuredReason};
use faultseed_model::seeding::InsertionKey;
use faultseed_runtime::{Instruction, Step};
use std::collections::{BTreeMap, HashMap};

/// A function with more blocks and variables than this gets no registers.
const MAX_BLOCKS: usize = 10_000;
/// Maximum number of def-use slots per function.
const MAX_PAIRS: usize = 20_000;
/// Maximum number of `cfg`-dependent routes that start at one probe.
const MAX_ROUTES: usize = 32;
const MAX_PATHS: u32 = 8192;
const MAX_VECTORS: u32 = 256;
const DECISION_CRITERIA: [Criterion; 3] = [Criterion::Condition, Criterion::MultipleCondition, Criterion::Mcdc];

/// The slots of each criterion, relative to the function's first slot.
#[derive(Clone, Default, Debug)]
pub struct CoverageSlots {
    pub points: Vec<Option<u32>>,
    /// For each routine, the first of its slots, one per path.
    pub paths: Vec<u32>,
    /// For each loop, the first of four slots: its entries, and its first, second and third iterations.
    pub loops: Vec<u32>,
    /// For each decision, the first of its slots, one per condition vector.
    pub decisions: Vec<u32>,
    pub uses: Vec<UseCount>,
    /// The insertions that the counts depend on. If one is rolled back, the counts are invalid.
    pub keys: Vec<InsertionKey>,
    pub unmeasured: BTreeMap<Criterion, UnmeasuredReason>,
}

#[derive(Clone, Debug)]
pub enum UseCount {
    /// The variable has one definition, so the use count is the sum of the hit counts of these routes.
    After(Vec<CfgRoute>),
    /// The first of the use's slots, one per definition of the variable.
    ByDefinition(u32),
}

/// A route from `point`, which exists in the builds that contain all of the `cfg` fork `targets`.
#[derive(Clone, Debug)]
pub struct CfgRoute {
    pub point: PointId,
    pub targets: Vec<BlockId>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Register {
    Path,
    PathAtLoop(usize),
    Iterations(usize),
    BreakFlag(usize),
    Vector(usize),
    LastDefinition(usize),
}

pub fn place_probes(
    graph: &ControlFlowGraph,
    layout: &mut SlotLayout<'_>,
    depth: CoverageDepth,
) -> (CoverageSlots, Vec<CoverageProbe>) {
    let mut compiler = ProgramCompiler::new(graph, layout, depth);
    let mut programs = vec![(0, Vec::new()); graph.points.len()];
    for (index, block) in graph.blocks.iter().enumerate().filter(|_| depth == CoverageDepth::Full) {
        for (event_index, event) in block.events.iter().enumerate() {
            if let Event::Point(point) = *event {
                programs[point] = (block.routine, compiler.compile_programs(point, index, event_index + 1));
            }
        }
    }
    let ProgramCompiler { mut slots, registers, .. } = compiler;

    let mut is_counted = vec![depth == CoverageDepth::Full; graph.points.len()];
    for point in graph
        .coverage_points
        .iter()
        .flat_map(|coverage_point| [Some(coverage_point.count.0), coverage_point.count.1])
        .flatten()
    {
        graph.points[point].subtracted_points.iter().chain([&point]).for_each(|point| is_counted[*point] = true);
    }
    let mut register_count = vec![0; graph.points.len()];
    for (routine, registers) in graph.routines.iter().zip(&registers) {
        if let Some(Event::Point(first)) = graph.blocks[routine.entry].events.first() {
            register_count[*first] = registers.len();
        }
    }
    let mut probes = Vec::new();
    for (index, (point, (routine, programs))) in graph.points.iter().zip(programs).enumerate() {
        let shared_counter = point.shared_counter.filter(|_| is_counted[index]);
        slots.points.push(
            is_counted[index].then(|| shared_counter.map_or_else(|| layout.reserve_slots(1), |counter| counter.slot)),
        );
        slots.keys.extend(shared_counter.map(|counter| counter.key));
        let unless_switch = shared_counter.and_then(|SharedCounter { switch, .. }| switch);
        let slot = slots.points[index].filter(|_| shared_counter.is_none() || unless_switch.is_some());
        if slot.is_some() || !programs.is_empty() || register_count[index] > 0 {
            let (span, position, key) = (point.span, point.position.clone(), layout.compute_probe_key(index, depth));
            slots.keys.extend((position != ProbePosition::Signed).then_some(key));
            probes.push(CoverageProbe {
                span,
                key,
                unless_switch,
                position,
                slot,
                routine,
                register_count: register_count[index],
                programs,
            });
        }
    }
    // Probes with the same span must appear in execution order, whether they precede or follow the span.
    let (before, after): (Vec<_>, Vec<_>) = probes.into_iter().partition(CoverageProbe::is_before_span);
    (slots, before.into_iter().chain(after.into_iter().rev()).collect())
}

struct ProgramCompiler<'a> {
    graph: &'a ControlFlowGraph,
    slots: CoverageSlots,
    path_counts: Vec<u32>,
    vector_counts: Vec<Vec<u32>>,
    /// The register indices of each routine.
    registers: Vec<HashMap<Register, u16>>,
    routine: usize,
}

impl<'a> ProgramCompiler<'a> {
    fn new(graph: &'a ControlFlowGraph, layout: &mut SlotLayout<'_>, depth: CoverageDepth) -> ProgramCompiler<'a> {
        let unmeasured = graph.unmeasured.iter().map(|criterion| (*criterion, UnmeasuredReason::NoProbe)).collect();
        let mut slots = CoverageSlots { unmeasured, ..CoverageSlots::default() };
        let path_counts = count_paths(graph);
        let vector_counts: Vec<Vec<u32>> = graph.decisions.iter().map(count_vectors).collect();
        let definitions = |variable: usize| graph.variables[variable].definitions.len();
        let pair_count: usize = graph.uses.iter().map(|use_index| definitions(use_index.variable)).sum();
        let is_over_limit = depth == CoverageDepth::Basic || graph.blocks.len() + graph.variables.len() > MAX_BLOCKS;
        let mut check_limit = |criteria: &[Criterion], is_too_large: bool| {
            let skipped = criteria.iter().filter(|_| is_over_limit || is_too_large);
            slots.unmeasured.extend(skipped.map(|criterion| (*criterion, UnmeasuredReason::TooLarge)));
            !slots.unmeasured.contains_key(&criteria[0])
        };
        let paths = graph.routines.iter().map(|routine| path_counts[routine.entry]);
        if check_limit(&[Criterion::Path], paths.clone().any(|count| count > MAX_PATHS)) {
            slots.paths = paths.map(|count| layout.reserve_slots(count)).collect();
        }
        if check_limit(&[Criterion::Loop], false) {
            slots.loops = graph.loops.iter().map(|_| layout.reserve_slots(4)).collect();
        }
        if check_limit(&DECISION_CRITERIA, vector_counts.iter().any(|counts| counts[0] > MAX_VECTORS)) {
            slots.decisions = vector_counts.iter().map(|counts| layout.reserve_slots(counts[0])).collect();
        }
        if check_limit(&[Criterion::DefUse], pair_count > MAX_PAIRS) {
            let count = |definitions| match definitions {
                0 | 1 => UseCount::After(Vec::new()),
                _ => UseCount::ByDefinition(layout.reserve_slots(definitions as u32)),
            };
            slots.uses = graph.uses.iter().map(|use_index| definitions(use_index.variable)).map(count).collect();
        }
        let registers = vec![HashMap::new(); graph.routines.len()];
        ProgramCompiler { graph, slots, path_counts, vector_counts, registers, routine: 0 }
    }

    /// A probe records all events between its point and the next point or fork. Code that a `cfg` removes cannot
    /// contain a probe, so the probe has one program per route through `cfg` forks.
    fn compile_programs(&mut self, point: PointId, block: BlockId, event_index: usize) -> Vec<ProbeProgram> {
        let graph = self.graph;
        self.routine = graph.blocks[block].routine;
        let (mut worklist, mut programs) =
            (vec![(CfgRoute { point, targets: Vec::new() }, block, event_index, Vec::new())], vec![]);
        while let Some((route, block, event_index, mut steps)) = worklist.pop() {
            match self.compile_until_fork(&route, block, event_index, &mut steps) {
                Some(targets) if worklist.len() + programs.len() < MAX_ROUTES => {
                    worklist.extend(targets.map(|target_block| {
                        (
                            CfgRoute { point, targets: [&route.targets[..], &[target_block]].concat() },
                            target_block,
                            0,
                            steps.clone(),
                        )
                    }))
                }
                fork => {
                    let unmeasured =
                        [Criterion::Path, Criterion::DefUse].map(|criterion| (criterion, UnmeasuredReason::TooLarge));
                    self.slots.unmeasured.extend(fork.into_iter().flat_map(|_| unmeasured));
                    let conditions = route
                        .targets
                        .iter()
                        .filter_map(|target_block| graph.blocks[*target_block].build_condition.clone());
                    programs.push((conditions.collect(), steps));
                }
            }
        }
        programs.retain(|(_, steps)| !steps.is_empty());
        programs
    }

    /// Appends to `steps` up to the next point or fork. Returns the fork's targets if it is a `cfg` fork.
    fn compile_until_fork(
        &mut self,
        route: &CfgRoute,
        mut block: BlockId,
        mut event_index: usize,
        steps: &mut Vec<Step>,
    ) -> Option<[BlockId; 2]> {
        let graph = self.graph;
        // Every loop contains a point, so this terminates.
        loop {
            for event in &graph.blocks[block].events[event_index..] {
                match event {
                    Event::Point(_) => return None,
                    _ => self.compile_event(route, *event, steps),
                }
            }
            (block, event_index) = match graph.blocks[block].exit {
                Exit::Fork { targets, condition_kind, .. } => {
                    return (condition_kind == BranchCondition::Build).then_some(targets);
                }
                Exit::Jump(next) => (next, 0),
                Exit::Return => {
                    steps.extend(self.count_path(Instruction::Hit));
                    return None;
                }
                Exit::BackEdge(loop_index) => {
                    steps.extend(self.count_path(Instruction::Hit));
                    steps.extend(self.copy_path(Register::Path, Register::PathAtLoop(loop_index)));
                    (graph.loops[loop_index].head, 0)
                }
            };
        }
    }

    fn allocate_register(&mut self, register: Register) -> u16 {
        let registers = &mut self.registers[self.routine];
        let next = registers.len() as u16;
        *registers.entry(register).or_insert(next)
    }

    fn create_step(&mut self, instruction: Instruction, register: Register, value: u32, limit: u32) -> Step {
        Step(instruction, self.allocate_register(register), value, limit as u16)
    }

    /// Returns the first slot and the path count, or `None` for a single path, which the entry counter covers.
    fn get_path_slots(&self) -> Option<(u32, u32)> {
        let count = self.path_counts[self.graph.routines[self.routine].entry];
        (count > 1).then_some((*self.slots.paths.get(self.routine)?, count))
    }

    fn count_path(&mut self, instruction: Instruction) -> Option<Step> {
        self.get_path_slots()
            .map(|(first_slot, count)| self.create_step(instruction, Register::Path, first_slot, count))
    }

    fn copy_path(&mut self, to: Register, from: Register) -> Option<Step> {
        self.get_path_slots()?;
        let from = self.allocate_register(from);
        Some(self.create_step(Instruction::Copy, to, from.into(), 0))
    }

    fn compile_event(&mut self, route: &CfgRoute, event: Event, program: &mut Vec<Step>) {
        use Instruction::{Add, Hit, Pass, Retract, Set, StopIf};
        let graph = self.graph;
        match event {
            Event::Point(_) => {}
            Event::Branched(fork) => {
                if let (Exit::Fork { targets, condition_kind: BranchCondition::Decision, .. }, Some(_)) =
                    (graph.blocks[fork].exit, self.get_path_slots())
                {
                    program.push(self.create_step(Add, Register::Path, self.path_counts[targets[0]], 0));
                }
            }
            Event::MayFail => program.extend(self.count_path(Hit)),
            Event::Succeeded => program.extend(self.count_path(Retract)),
            Event::EnterLoop(loop_index) => {
                program.extend(self.copy_path(Register::PathAtLoop(loop_index), Register::Path));
                if let Some(first_slot) = self.slots.loops.get(loop_index).copied() {
                    let iterations = Register::Iterations(loop_index);
                    program.extend([
                        self.create_step(Set, iterations, 0, 0),
                        self.create_step(Hit, iterations, first_slot, 1),
                    ]);
                }
            }
            Event::Iteration(loop_index) => {
                let first_slot = self.slots.loops.get(loop_index).copied();
                program.extend(
                    first_slot
                        .map(|first_slot| self.create_step(Pass, Register::Iterations(loop_index), first_slot, 3)),
                );
            }
            Event::Break(_) | Event::NormalExit(_) if self.slots.loops.is_empty() => {}
            Event::Break(loop_index) => program.push(self.create_step(Set, Register::BreakFlag(loop_index), 1, 0)),
            Event::NormalExit(loop_index) => {
                program.push(self.create_step(StopIf, Register::BreakFlag(loop_index), 0, 0))
            }
            Event::ConditionTrue { .. } | Event::Decided(_) if self.slots.decisions.is_empty() => {}
            Event::ConditionTrue { decision, condition } => {
                let next = graph.decisions[decision].conditions[condition].next[0];
                let skipped = count_vectors_from(next, &self.vector_counts[decision]);
                program.push(self.create_step(Add, Register::Vector(decision), skipped, 0));
            }
            Event::Decided(decision) => {
                let (first_slot, count) = (self.slots.decisions[decision], self.vector_counts[decision][0]);
                let vector = Register::Vector(decision);
                program.extend([self.create_step(Hit, vector, first_slot, count), self.create_step(Set, vector, 0, 0)]);
            }
            Event::Define { .. } | Event::Use(_) if self.slots.uses.is_empty() => {}
            Event::Define { variable, definition } => {
                if graph.variables[variable].definitions.len() > 1 {
                    program.push(self.create_step(Set, Register::LastDefinition(variable), definition as u32, 0));
                }
            }
            Event::Use(use_index) => match self.slots.uses[use_index] {
                UseCount::After(ref mut routes) => routes.push(route.clone()),
                UseCount::ByDefinition(first_slot) => {
                    let variable = graph.uses[use_index].variable;
                    let count = graph.variables[variable].definitions.len() as u32;
                    program.push(self.create_step(Hit, Register::LastDefinition(variable), first_slot, count));
                }
            },
        }
    }
}
