//! Writes `index.html`, a self-contained page.
//!
//! The overview is static HTML. Faults and source are embedded as JSON, which the script parses and renders on demand,
//! so that the load time does not depend on the size of the run.

mod category;
mod data;
mod overview;
mod plot;
#[cfg(test)]
mod tests;

use crate::sources::Sources;
use askama::Template;
use faultseed_model::RunRecord;
use std::io::{self, Write};

const SCRIPTS: [&str; 5] = [
    include_str!("assets/common.js"),
    include_str!("assets/highlight.js"),
    include_str!("assets/lists.js"),
    include_str!("assets/source.js"),
    include_str!("assets/main.js"),
];

pub fn write(record: &RunRecord, out: &mut dyn Write) -> io::Result<()> {
    let sources = Sources::new(record);
    overview::Overview::new(&sources).write_into(out)?;
    data::write_blocks(&sources, out)?;
    writeln!(out, "<script type=\"module\">\n{}</script>\n</body>\n</html>", SCRIPTS.concat())
}
