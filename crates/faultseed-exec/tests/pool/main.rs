//! Tests of a real worker pool. This executable is the test runner, the worker, and the program under test.

#![allow(clippy::print_stdout, unsafe_code)]

#[cfg(target_os = "linux")]
mod files;
#[cfg(target_os = "linux")]
mod fixture;
#[cfg(target_os = "linux")]
mod hangs;
#[cfg(target_os = "linux")]
mod inputs;
#[cfg(target_os = "linux")]
mod lifecycle;
#[cfg(target_os = "linux")]
mod network;
#[cfg(target_os = "linux")]
mod state;
#[cfg(target_os = "linux")]
mod steps;

/// Defines `TESTS`, the name and the function of each test in a module.
#[macro_export]
macro_rules! list_tests {
    ($($test:ident),* $(,)?) => {
        pub const TESTS: &[(&str, fn())] = &[$((stringify!($test), $test)),*];
    };
}

#[cfg(not(target_os = "linux"))]
fn main() {}

#[cfg(target_os = "linux")]
fn main() {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    match arguments.first().map(String::as_str) {
        Some(faultseed_exec::worker::ARGUMENT) => faultseed_exec::worker::run_worker().unwrap(),
        Some(steps::ARGUMENT) => steps::run_steps(&arguments[1..]),
        Some(hangs::ARGUMENT) => hangs::run_program(&arguments[1]),
        _ => run_tests(&arguments),
    }
}

/// Supports name filters and `--list`, as cargo and nextest use them.
#[cfg(target_os = "linux")]
fn run_tests(arguments: &[String]) {
    let has_flag = |flag: &str| arguments.iter().any(|argument| argument == flag);
    let filters: Vec<&String> = arguments.iter().filter(|argument| !argument.starts_with('-')).collect();
    let is_selected = |name: &str| filters.is_empty() || filters.iter().any(|filter| name.contains(*filter));
    let mut tests =
        [files::TESTS, hangs::TESTS, inputs::TESTS, network::TESTS, lifecycle::TESTS, state::TESTS].concat();
    tests.retain(|(name, _)| !has_flag("--ignored") && (has_flag("--list") || is_selected(name)));
    if has_flag("--list") {
        return tests.iter().for_each(|(name, _)| println!("{name}: test"));
    }
    if !fixture::Fixture::new().can_trace() {
        return println!("skipped {} tests: this process cannot trace syscalls", tests.len());
    }
    let mut failure_count = 0;
    for (name, test) in &tests {
        let has_passed = std::panic::catch_unwind(test).is_ok();
        println!("test {name} ... {}", if has_passed { "ok" } else { "FAILED" });
        failure_count += usize::from(!has_passed);
    }
    assert_eq!(failure_count, 0, "{failure_count} of {} tests failed", tests.len());
}
