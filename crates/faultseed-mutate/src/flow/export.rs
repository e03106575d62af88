//! Exports the graph for the run record: the blocks that contain code, and the edges that were taken.

use super::calculator::CoverageCalculator;
use super::graph::{BlockId, Event, Exit};
use faultseed_model::Span;
use faultseed_model::coverage::{CoverageDepth, Criterion, FlowEdge, FlowNode};

impl CoverageCalculator<'_> {
    pub fn export_graph(&mut self) {
        let graph = &self.flow.graph;
        if self.flow.depth == CoverageDepth::Basic {
            return;
        }
        let mut code: Vec<Vec<Span>> = vec![Vec::new(); graph.blocks.len()];
        graph.routines.iter().for_each(|routine| code[routine.entry].push(routine.span));
        for statement in
            graph.coverage_points.iter().filter(|coverage_point| coverage_point.criterion == Criterion::Statement)
        {
            code[statement.block].push(statement.span);
        }
        for (spans, block) in code.iter_mut().zip(&graph.blocks) {
            let line = |span: &Span| self.lines.get_line_number(span.start);
            match block.exit {
                Exit::Fork { span, .. } if spans.last().map(line) != Some(line(&span)) => spans.push(span),
                _ => {}
            }
        }
        for loop_info in &graph.loops {
            if code[loop_info.head].is_empty() {
                code[loop_info.head].push(loop_info.span);
            }
        }
        let exported: Vec<BlockId> =
            (0..code.len()).filter(|index| self.live[*index] && !code[*index].is_empty()).collect();
        let (entered, exited) = self.compute_block_counts();
        let edge = |from: BlockId, first: BlockId| {
            let (mut to, mut label) = (Some(first), "");
            while let Some(block) = to {
                if label.is_empty() {
                    label = &graph.blocks[block].label;
                }
                if exported.binary_search(&block).is_ok() {
                    break;
                }
                to = graph.successors(block).find(|next| self.live[*next]);
            }
            let is_fork = matches!(graph.blocks[from].exit, Exit::Fork { .. });
            let to = to.and_then(|block| exported.binary_search(&block).ok()).map(|index| index as u32);
            FlowEdge { to, label: label.to_owned(), is_taken: if is_fork { entered[first] } else { exited[from] } > 0 }
        };
        let node = |&block: &BlockId| {
            let targets = graph.successors(block).filter(|next| self.live[*next]);
            let mut edges: Vec<FlowEdge> = targets.map(|next| edge(block, next)).collect();
            if edges.is_empty() {
                edges.push(FlowEdge { to: None, label: String::new(), is_taken: exited[block] > 0 });
            }
            FlowNode { code: code[block].clone(), edges }
        };
        self.coverage.graph = exported.iter().map(node).collect();
    }

    /// Returns, for each block, its entry count and the hit count of its last probe point.
    fn compute_block_counts(&self) -> (Vec<u64>, Vec<u64>) {
        let graph = &self.flow.graph;
        let hits = |event: &Event| {
            if let Event::Point(point) = event { Some(self.get_point_hits(*point).total()) } else { None }
        };
        let counted = |block: BlockId| graph.blocks[block].events.first().and_then(hits);
        let last = |block: BlockId| graph.blocks[block].events.iter().rev().find_map(hits);
        let (mut entered, mut exited) = (vec![0; graph.blocks.len()], vec![0; graph.blocks.len()]);
        for (index, block) in graph.blocks.iter().enumerate() {
            if let Exit::BackEdge(loop_index) = block.exit {
                entered[graph.loops[loop_index].head] += last(index).unwrap_or(0);
            }
        }
        for (index, block) in graph.blocks.iter().enumerate() {
            entered[index] = counted(index).unwrap_or(entered[index]);
            exited[index] = last(index).unwrap_or(entered[index]);
            match block.exit {
                Exit::Jump(next) => entered[next] += exited[index],
                Exit::Fork { targets: [first, second], .. } => {
                    entered[second] = counted(second).unwrap_or(if self.live[second] { exited[index] } else { 0 });
                    entered[first] = exited[index].saturating_sub(entered[second]);
                }
                Exit::Return | Exit::BackEdge(_) => {}
            }
        }
        (entered, exited)
    }
}
