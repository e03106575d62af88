//! Runs commands, measures their time and memory, and prints Markdown tables.

use crate::result::TaskResult;
use camino::Utf8Path;
use faultseed_model::RunRecord;
use std::io::{Read, Seek, Write};
use std::process::Command;
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::time::{Duration, Instant};

pub struct Measurement {
    pub code: Option<i32>,
    pub output: String,
    pub seconds: f64,
    /// The peak RSS of the process itself, excluding its children. Zero on systems other than Linux.
    pub peak_megabytes: u64,
}

pub fn measure_command(command: &mut Command) -> TaskResult<Measurement> {
    let mut log = tempfile::tempfile()?;
    let started = Instant::now();
    let mut child = command.stdout(log.try_clone()?).stderr(log.try_clone()?).spawn()?;
    let status_file = format!("/proc/{}/status", child.id());
    let (exit_sender, exit_receiver) = channel::<()>();
    let sampler = std::thread::spawn(move || {
        let mut peak = 0;
        while exit_receiver.recv_timeout(Duration::from_millis(20)) == Err(RecvTimeoutError::Timeout) {
            let status = std::fs::read_to_string(&status_file).unwrap_or_default();
            let kilobytes =
                status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.split_whitespace().next()?.parse().ok());
            peak = kilobytes.unwrap_or(peak);
        }
        peak / 1024
    });
    let code = child.wait()?.code();
    let seconds = started.elapsed().as_secs_f64();
    drop(exit_sender);
    let mut output = Vec::new();
    log.rewind()?;
    log.read_to_end(&mut output)?;
    let peak_megabytes = sampler.join().unwrap_or_default();
    Ok(Measurement { code, output: String::from_utf8_lossy(&output).into_owned(), seconds, peak_megabytes })
}

impl Measurement {
    pub fn require_exit_code(self, codes: &[i32]) -> TaskResult<Measurement> {
        if self.code.is_some_and(|code| codes.contains(&code)) {
            return Ok(self);
        }
        let last_lines: Vec<&str> = self.output.lines().rev().take(25).collect();
        Err(format!("exit code {:?}:\n{}", self.code, last_lines.into_iter().rev().collect::<Vec<_>>().join("\n"))
            .into())
    }
}

/// Runs `command` and returns its stdout. Fails if its exit status is not zero.
pub fn capture_stdout(command: &mut Command) -> TaskResult<String> {
    let output = command.output()?;
    if !output.status.success() {
        return Err(format!("{command:?} failed:\n{}", String::from_utf8_lossy(&output.stderr)).into());
    }
    Ok(String::from_utf8(output.stdout)?)
}

/// Creates a command that runs the cargo subcommand `binary` directly, which avoids the overhead of rustup's proxies.
pub fn create_tool_command(binary: &Utf8Path, name: &str, directory: &Utf8Path) -> Command {
    let mut command = Command::new(binary);
    command.arg(name).current_dir(directory).env_remove("CARGO_TARGET_DIR");
    command
}

pub fn load_last_record(directory: &Utf8Path) -> TaskResult<RunRecord> {
    Ok(serde_json::from_slice(&fs_err::read(directory.join("target/faultseed/report/run.json"))?)?)
}

/// Prints one row of a Markdown table.
pub fn print_row(cells: &[String]) -> TaskResult {
    Ok(writeln!(std::io::stdout(), "| {} |", cells.join(" | "))?)
}

pub fn print_header(titles: &[&str]) -> TaskResult {
    Ok(writeln!(std::io::stdout(), "\n| {} |\n|{}", titles.join(" | "), "---|".repeat(titles.len()))?)
}
