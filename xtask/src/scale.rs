//! Measures how the run time of each command grows with the size of the workspace.

use crate::corpus::{self, BinaryArgs};
use crate::measure::{Measurement, create_tool_command, load_last_record, measure_command, print_header, print_row};
use crate::result::TaskResult;
use camino::Utf8Path;
use clap::Args;
use std::fmt::Write;

const MODULES_PER_MEMBER: usize = 10;
/// With their tests, this many functions make a module of about 400 lines.
const FUNCTIONS_PER_MODULE: usize = 20;

#[derive(Args)]
pub struct ScaleArgs {
    /// Members of the large workspace. Each has 4,000 lines and 200 tests
    #[arg(long, default_value_t = 50)]
    members: usize,
    /// Also evaluate every fault, to measure the peak memory
    #[arg(long)]
    all_faults: bool,
    #[command(flatten)]
    binary: BinaryArgs,
}

pub fn measure_scaling(arguments: ScaleArgs) -> TaskResult {
    let faultseed = arguments.binary.resolve_path()?;
    let small = time_commands(&faultseed, arguments.members.div_ceil(10), arguments.all_faults)?;
    let large = time_commands(&faultseed, arguments.members, arguments.all_faults)?;
    print_header(&["Command", "Small", "Large", "Growth", "Peak memory, large"])?;
    for ((name, small), (_, large)) in small.iter().zip(&large) {
        let (times, growth) = (
            [small, large].map(|run| format!("{:.2} s", run.seconds)),
            format!("{:.1}x", large.seconds / small.seconds),
        );
        print_row(&[&[format!("`{name}`")], &times[..], &[growth, format!("{} MB", large.peak_megabytes)]].concat())?;
    }
    Ok(())
}

fn time_commands(
    faultseed: &Utf8Path,
    members: usize,
    all_faults: bool,
) -> TaskResult<Vec<(&'static str, Measurement)>> {
    let directory = corpus::get_work_directory(&format!("scale-{members}"))?;
    generate_workspace(&directory, members)?;
    let time_command = |line: &str| {
        measure_command(create_tool_command(faultseed, "faultseed", &directory).args(line.split(' ')))?
            .require_exit_code(&[0])
    };
    let mut times =
        vec![("list", time_command("list")?), ("run --sample 200", time_command("run --no-doctests --sample 200")?)];
    if all_faults {
        times.push(("run", time_command("run --no-doctests")?));
    }
    let record = load_last_record(&directory)?;
    times.push(("show", time_command(&format!("show {}", record.faults[0].fault.id))?));
    times.push(("report --format html", time_command("report target/faultseed/report --format html")?));
    times.push(("report --format mutation", time_command("report target/faultseed/report --format mutation")?));
    let lines: usize = record.files.iter().map(|file| file.text.lines().count()).sum();
    print_row(&[format!(
        "{members} members, {lines} lines, {} faults, {} tests",
        record.faults.len(),
        record.tests.len()
    )])?;
    Ok(times)
}

/// Generates `members` crates in chains of five, in which each crate calls the previous one.
fn generate_workspace(directory: &Utf8Path, members: usize) -> TaskResult {
    corpus::remove_directory(directory)?;
    for member in 0..members {
        let source = directory.join(format!("m{member}/src"));
        fs_err::create_dir_all(&source)?;
        let previous_member = (member % 5 > 0).then(|| format!("m{}", member - 1));
        let dependency = previous_member
            .as_ref()
            .map(|previous_member| format!("{previous_member} = {{ path = \"../{previous_member}\" }}"))
            .unwrap_or_default();
        fs_err::write(
            source.with_file_name("Cargo.toml"),
            format!("[package]\nname = \"m{member}\"\nedition = \"2024\"\n[dependencies]\n{dependency}\n"),
        )?;
        fs_err::write(
            source.join("lib.rs"),
            (0..MODULES_PER_MEMBER).fold(String::new(), |text, module| text + &format!("pub mod part{module};\n")),
        )?;
        for module in 0..MODULES_PER_MEMBER {
            let mut text = String::new();
            for function in 0..FUNCTIONS_PER_MODULE {
                let initial_total = previous_member.as_ref().map_or("values.len()".into(), |previous_member| {
                    format!("{previous_member}::part{module}::count{function}(values, limit)")
                });
                write!(
                    text,
                    "/// Counts the values that are too large.\n///\n/// The count stops at the limit.\n\
                     pub fn count{function}(values: &[usize], limit: usize) -> usize {{\n    let mut total = {initial_total};\n\n    \
                     for value in values {{\n        if *value > limit {{\n            total += limit;\n        }}\n    }}\n\n    total\n}}\n\n\
                     #[test]\nfn counts{function}() {{\n    assert_eq!(count{function}(&[1, 5, 9], 4), {});\n}}\n\n",
                    3 + 8 * (member % 5 + 1)
                )?;
            }
            fs_err::write(source.join(format!("part{module}.rs")), text)?;
        }
    }
    Ok(fs_err::write(directory.join("Cargo.toml"), "[workspace]\nresolver = \"3\"\nmembers = [\"m*\"]\n")?)
}
