//! Renders the output of `list`: the faults without verdicts.

use super::buffer::{DIM, PLAIN, TerminalBuffer};
use crate::sources::Sources;
use camino::Utf8Path;
use faultseed_model::{DefectClass, FaultId, LowPriority, Position, RunRecord};
use serde::{Serialize, Serializer};
use std::io::{self, Write};

/// Renders one line per fault.
pub fn render_list(record: &RunRecord, root: &Utf8Path) -> String {
    let (sources, mut buffer) = (Sources::new(record), TerminalBuffer::new(root));
    for fault in record.faults.iter().map(|evaluated| &evaluated.fault) {
        let line = format!(
            "{}: {} in {} ",
            buffer.format_location(sources.locate_fault(fault)),
            fault.description,
            fault.function
        );
        buffer.push_line(&[(PLAIN, &line), (DIM, &format!("[{}]", fault.id))]);
    }
    buffer.finish()
}

#[derive(Serialize)]
struct ListedFault<'run> {
    id: FaultId,
    file: &'run Utf8Path,
    line: u32,
    column: u32,
    end: Position,
    function: &'run str,
    operator: &'run str,
    class: DefectClass,
    original: &'run str,
    replacement: &'run str,
    description: &'run str,
    #[serde(skip_serializing_if = "Option::is_none")]
    low_priority: Option<LowPriority>,
}

/// Writes a JSON array with one object per fault. Paths are relative to the workspace root.
pub fn write_list_json(record: &RunRecord, out: &mut dyn Write) -> io::Result<()> {
    let sources = Sources::new(record);
    let listed = record.faults.iter().map(|evaluated| &evaluated.fault).map(|fault| {
        let location = sources.locate_fault(fault);
        ListedFault {
            id: fault.id,
            file: location.path,
            line: location.start.line,
            column: location.start.column,
            end: location.end,
            function: &fault.function,
            operator: &fault.operator,
            class: fault.class,
            original: sources.get_original_text(fault),
            replacement: &fault.replacement,
            description: &fault.description,
            low_priority: fault.low_priority,
        }
    });
    serde_json::Serializer::pretty(&mut *out).collect_seq(listed)?;
    writeln!(out)
}
