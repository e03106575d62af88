//! Formats the commands that a user can run to reproduce a result.

use faultseed_model::{RunRecord, Test};

/// Formats the cargo command that runs `test`, or all tests of the run if `test` is `None`.
pub fn format_test_command(record: &RunRecord, test: Option<&Test>) -> String {
    let cargo = &record.scope.cargo;
    let is_nextest = cargo.process_per_test && test.is_none();
    let mut arguments = if is_nextest { vec!["cargo", "nextest", "run"] } else { vec!["cargo", "test"] };
    // All selected packages are passed, because the selection determines feature unification.
    arguments.extend(as_strs(&cargo.packages).flat_map(|package| ["-p", package]));
    arguments.extend(as_strs(&cargo.flags));
    let mut harness_arguments: Vec<&str> = as_strs(&cargo.test_arguments).collect();
    match test {
        Some(test) => {
            arguments.extend(test.target.split_whitespace());
            // Rustdoc splits filters at spaces, so a doctest is selected by its item or its file.
            match test.name.split(' ').collect::<Vec<_>>()[..] {
                [""] => {}
                [name] => harness_arguments.extend(["--exact", name]),
                [_, "-", item, _, _, ..] => harness_arguments.push(item),
                [file, ..] => harness_arguments.push(file),
                [] => {}
            }
        }
        None if !record.scope.doctests => arguments.extend(cargo.compiled_targets()),
        None => {}
    }
    arguments.extend((!harness_arguments.is_empty()).then_some("--"));
    format_shell_command(arguments.into_iter().chain(harness_arguments))
}

pub fn as_strs(arguments: &[String]) -> impl Iterator<Item = &str> {
    arguments.iter().map(String::as_str)
}

/// Joins `arguments`, quoted for a POSIX shell.
pub fn format_shell_command<'argument>(arguments: impl IntoIterator<Item = &'argument str>) -> String {
    let is_unquoted = |argument: &str| {
        !argument.is_empty() && argument.chars().all(|c| c.is_alphanumeric() || "_-./:=,@+".contains(c))
    };
    let quote = |argument: &str| {
        if is_unquoted(argument) { argument.to_owned() } else { format!("'{}'", argument.replace('\'', r"'\''")) }
    };
    arguments.into_iter().map(quote).collect::<Vec<_>>().join(" ")
}
