//! Renders a function's control-flow graph in Graphviz's DOT language.

use crate::sources::Sources;
use crate::text;
use faultseed_model::coverage::{FlowNode, FunctionCoverage};
use faultseed_model::{RunRecord, Span};

/// An untaken edge is dashed and labeled as well as red, so it does not depend on color.
pub fn render_graph(record: &RunRecord, function: &FunctionCoverage) -> String {
    let sources = Sources::new(record);
    let title = format!("{}, complexity {}", function.name, function.complexity);
    let mut dot = format!("digraph {{\n  label=\"{}\" labelloc=t fontname=sans\n", escape_string(&title));
    dot += "  node [shape=box fontname=monospace fontsize=10]\n  edge [fontname=sans fontsize=9]\n";
    dot += "  exit [shape=oval]\n";
    let line = |span: &Span| {
        let number = sources.get_line_index(function.file).get_line_number(span.start);
        format!("{number}: {}\\l", escape_string(&sources.get_excerpt(function.file, *span)))
    };
    for (from, FlowNode { code, edges }) in function.graph.iter().enumerate() {
        dot += &format!("  n{from} [label=\"{}\"]\n", code.iter().map(line).collect::<String>());
        for edge in edges {
            let (to, label) = (edge.to.map_or("exit".into(), |to| format!("n{to}")), escape_string(&edge.label));
            let attributes = match edge.is_taken {
                true => format!("label=\"{label}\""),
                false => format!("label=\"{label}\\n(not taken)\" style=dashed color=red fontcolor=red"),
            };
            dot += &format!("  n{from} -> {to} [{attributes}]\n");
        }
    }
    dot + "}\n"
}

/// Graphviz interprets HTML entities in every string, so `&` is escaped too.
fn escape_string(code: &str) -> String {
    text::to_single_line(code).replace('\\', r"\\").replace('"', "\\\"").replace('&', "&amp;")
}
