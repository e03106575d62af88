//! Sends `tracing` events to stderr as `-v` or `FAULTSEED_LOG` selects, and all of them to `debug.log`.

use crate::console;
use camino::Utf8Path;
use faultseed_model::{Diagnostic, Redactor};
use std::io::{self, Write};
use std::sync::{LazyLock, Mutex, PoisonError};
use tracing::level_filters::LevelFilter;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

const LOG_VARIABLE: &str = "FAULTSEED_LOG";
/// About 250,000 test runs. CI uploads the report directory, so the log must not grow without bound.
const MAX_LOG_BYTES: usize = 64 << 20;

static REDACTOR: LazyLock<Redactor> = LazyLock::new(Redactor::from_environment);
static DEBUG_LOG: Mutex<DebugLog> = Mutex::new(DebugLog { file: None, pending: String::new(), byte_count: 0 });

struct DebugLog {
    file: Option<fs_err::File>,
    /// The lines that were logged before `file` was opened.
    pending: String,
    byte_count: usize,
}

/// `verbosity` is the number of `-v` flags.
pub fn init_logging(verbosity: u8) -> Result<(), Diagnostic> {
    let level = [LevelFilter::OFF, LevelFilter::INFO, LevelFilter::DEBUG][usize::from(verbosity.min(2))];
    let stderr_filter = match std::env::var(LOG_VARIABLE) {
        Ok(filter) if verbosity == 0 && !filter.is_empty() => parse_filter(&filter)?,
        _ => Targets::new().with_default(level),
    };
    let create_layer = |write_line: fn(&str)| {
        let layer = tracing_subscriber::fmt::layer().with_timer(tracing_subscriber::fmt::time::uptime());
        layer.with_writer(move || RedactingWriter(write_line))
    };
    let stderr_layer = create_layer(|line| console::print_status(line.trim_end())).with_filter(stderr_filter);
    let layers = stderr_layer.and_then(create_layer(append_to_debug_log).with_filter(LevelFilter::DEBUG));
    tracing::subscriber::set_global_default(tracing_subscriber::registry().with(layers))
        .map_err(|error| Diagnostic::internal("cannot set up logging").cause(error))
}

fn parse_filter(text: &str) -> Result<Targets, Diagnostic> {
    // `Targets` takes any unknown word for a module name, which would silently select nothing.
    let is_ours = |targets: &Targets| targets.iter().all(|(target, _)| target.contains("faultseed"));
    text.parse().ok().filter(is_ours).ok_or_else(|| {
        Diagnostic::usage(format!("`{LOG_VARIABLE}={text}` is not a log filter")).help(
            "give a level such as `info` or `debug`, or modules with levels such as `faultseed_engine::cache=debug`",
        )
    })
}

/// Starts `debug.log` in `directory`. Call it with the workspace locked, so that two runs do not share the file.
pub fn open_debug_log(directory: &Utf8Path) -> Result<(), Diagnostic> {
    let path = directory.join("debug.log");
    let header = format!("cargo-faultseed debug log, version {}\n", env!("CARGO_PKG_VERSION"));
    let mut log = DEBUG_LOG.lock().unwrap_or_else(PoisonError::into_inner);
    let pending = std::mem::take(&mut log.pending);
    faultseed_model::files::write_atomically(&path, |out| out.write_all((header + &pending).as_bytes()))?;
    log.file = Some(fs_err::OpenOptions::new().append(true).open(path)?);
    Ok(())
}

fn append_to_debug_log(mut line: &str) {
    let log = &mut *DEBUG_LOG.lock().unwrap_or_else(PoisonError::into_inner);
    if log.byte_count > MAX_LOG_BYTES {
        return;
    }
    log.byte_count += line.len();
    if log.byte_count > MAX_LOG_BYTES {
        line = "the log ends here, at its size limit; `-vv` prints all of it to stderr\n";
    }
    match &mut log.file {
        // A failed write of the log must not fail the run.
        Some(file) => _ = file.write_all(line.as_bytes()),
        None => log.pending += line,
    }
}

/// The formatter writes each event in one call, so a secret is never split between two.
struct RedactingWriter(fn(&str));

impl Write for RedactingWriter {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        (self.0)(&REDACTOR.redact(&String::from_utf8_lossy(bytes)));
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
