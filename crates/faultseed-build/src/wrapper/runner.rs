//! The target runner of an uninstrumented copy. It provides two features that `cargo test` has no flag for: skipping a
//! test in one binary only, and running each test in its own process, as nextest does.

use super::process::{exec_command, get_package_name};
use super::protocol::UninstrumentedConfig;
use faultseed_model::libtest;
use std::ffi::OsString;
use std::io::{self, Write};
use std::path::Path;
use std::process::{Command, Stdio};

/// The exit code of a libtest binary in which a test failed.
const TEST_FAILURE_CODE: i32 = 101;

pub fn run_test_binary(settings: &UninstrumentedConfig, is_host: bool, arguments: &[OsString]) -> io::Result<i32> {
    let (program, arguments) =
        arguments.split_first().ok_or_else(|| io::Error::other("the runner requires a test binary as its argument"))?;
    let runner = if is_host { &settings.host_runner } else { &settings.runner };
    let command_line: Vec<OsString> = runner.iter().map(OsString::from).chain([program.clone()]).collect();
    let create_command = || {
        let mut command = Command::new(&command_line[0]);
        command.args(&command_line[1..]).stderr(Stdio::inherit());
        command
    };
    let excluded = find_excluded_tests(settings, program.as_ref());
    if excluded.contains(&"") {
        return Ok(0);
    }
    let list_tests = || create_command().args(arguments).arg("--list").output();
    let listing = (settings.process_per_test || !excluded.is_empty()).then(list_tests).transpose()?;
    let Some(listing) = listing.filter(|listing| listing.status.success()) else {
        return exec_command(create_command().args(arguments));
    };
    let listing = String::from_utf8_lossy(&listing.stdout);
    let names: Vec<&str> = libtest::parse_test_list(&listing).filter(|name| !excluded.contains(name)).collect();
    if !settings.process_per_test {
        // `--exact` also applies to the user's filters, so the tests that they match are passed by name.
        let skip_flags = excluded.iter().flat_map(|name| ["--skip", name]);
        let arguments = arguments.iter().filter(|argument| *argument != "--exact");
        return exec_command(create_command().args(arguments).arg("--exact").args(skip_flags).args(names));
    }
    let mut exit_code = 0;
    for name in names {
        let ignored_flags = arguments.iter().filter(|flag| *flag == "--ignored" || *flag == "--include-ignored");
        match create_command().args(ignored_flags).args(["--exact", name]).status()?.code() {
            Some(0) => continue,
            Some(TEST_FAILURE_CODE) => {}
            // The process terminated before libtest printed the result.
            _ => writeln!(io::stdout(), "\ntest {name} ... FAILED")?,
        }
        exit_code = TEST_FAILURE_CODE;
    }
    Ok(exit_code)
}

/// Returns the names of the excluded tests in `program`, whose file name is `<crate name>-<hash>`.
fn find_excluded_tests<'config>(settings: &'config UninstrumentedConfig, program: &Path) -> Vec<&'config str> {
    let package = get_package_name();
    let crate_name = program.file_stem().and_then(|stem| Some(stem.to_str()?.rsplit_once('-')?.0));
    (settings.excluded_tests.iter())
        .filter(|test| test.package == package && Some(test.crate_name.as_str()) == crate_name)
        .map(|test| test.name.as_str())
        .collect()
}
