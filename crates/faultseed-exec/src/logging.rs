//! The log line for each command. It never contains the values of environment variables.

use crate::request::{Limits, TestRequest};
use crate::result::TestResult;
use crate::sandbox::SandboxPolicy;
use crate::trace::Trace;
use faultseed_model::Diagnostic;
use std::time::Duration;
use tracing::debug;

const MAX_LOGGED_TEST_NAMES: usize = 3;

pub fn log_command(request: &TestRequest, result: &Result<TestResult, Diagnostic>, elapsed: Duration) {
    let format_line = |arguments: String| {
        let outcome = match result {
            Ok(result) => {
                let trace = result.trace.as_ref().map(format_trace).unwrap_or_default();
                format!("{:?} after {:.1?}{trace}", result.process.termination, result.process.elapsed)
            }
            Err(error) => format!("error after {elapsed:.1?}: {}", error.message),
        };
        let switch = request.recording.active_switch();
        let switch = switch.map(|switch| format!(" switch={}:{}", switch.slot.0, switch.arm)).unwrap_or_default();
        let (limits, sandbox) = (format_limits(&request.limits), format_sandbox(request.sandbox.as_ref()));
        format!("`{} {arguments}`{limits} sandbox={sandbox}{switch}: {outcome}", request.invocation.program)
    };
    let arguments = &request.invocation.arguments;
    if request.slot_layout.is_some() {
        debug!(target: "faultseed_exec::test", "{}", format_line(abbreviate_test_names(arguments)));
    } else {
        debug!(target: "faultseed_exec::command", "{}", format_line(arguments.join(" ")));
    }
}

/// Joins `arguments`, and replaces the test names past `MAX_LOGGED_TEST_NAMES` by their count.
fn abbreviate_test_names(arguments: &[String]) -> String {
    let (options, names): (Vec<&str>, Vec<&str>) =
        arguments.iter().map(String::as_str).partition(|argument| argument.starts_with('-'));
    match names.len().saturating_sub(MAX_LOGGED_TEST_NAMES) {
        0 => arguments.join(" "),
        omitted_count => {
            format!("{} (+{omitted_count} more)", [&options[..], &names[..MAX_LOGGED_TEST_NAMES]].concat().join(" "))
        }
    }
}

fn format_limits(limits: &Limits) -> String {
    let timeout = limits.timeout.map(|timeout| format!(" timeout={timeout:.1?}"));
    timeout.into_iter().chain(limits.memory_bytes.map(|bytes| format!(" memory={}MiB", bytes >> 20))).collect()
}

fn format_sandbox(sandbox: Option<&SandboxPolicy>) -> String {
    let Some(sandbox) = sandbox else { return "none".into() };
    let flags = [
        (" create", sandbox.allow_create),
        (" fixed-ports", sandbox.allow_fixed_ports),
        (" inputs", sandbox.record_inputs),
    ];
    let flags: String = flags.into_iter().filter_map(|(name, is_set)| is_set.then_some(name)).collect();
    let endpoints = sandbox.allowed_endpoints.as_ref().map_or("all".into(), |endpoints| endpoints.len().to_string());
    format!("(writable={} endpoints={endpoints}{flags})", sandbox.writable_paths.len())
}

fn format_trace(trace: &Trace) -> String {
    let first_refusal = trace.refusals.first().map(|refusal| format!(", refused to {refusal}")).unwrap_or_default();
    first_refusal + if trace.is_complete { "" } else { ", trace incomplete" }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn test_names_past_the_third_are_counted() {
        let abbreviate = |line: &str| abbreviate_test_names(&line.split(' ').map(String::from).collect::<Vec<_>>());
        assert_eq!(abbreviate("--exact a b c"), "--exact a b c");
        assert_eq!(abbreviate("--exact a b c d e"), "--exact a b c (+2 more)");
    }
}
