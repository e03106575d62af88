//! Runs the commands in the getting-started guide, and compares their output with the guide.

use crate::project::Project;

const GUIDE: &str = include_str!("../../../docs/guide/getting-started.md");

#[test]
fn guide_commands_succeed_and_print_the_documented_output() {
    let project = Project::new("");
    project.write("Cargo.toml", include_str!("../../../examples/shipping/Cargo.toml"));
    project.write("src/lib.rs", include_str!("../../../examples/shipping/src/lib.rs"));
    project.run_git(&["init"]);
    let mut stdout = String::new();
    for block in GUIDE.split("```").skip(1).step_by(2) {
        match block.split_once('\n').unwrap() {
            ("sh", commands) => {
                for command in commands.lines() {
                    let arguments: Vec<&str> = command.strip_prefix("cargo faultseed ").unwrap().split(' ').collect();
                    stdout = project.run_faultseed(&arguments).assert_exit_code(0).stdout;
                }
            }
            ("rust", code) => project.write("src/lib.rs", project.read("src/lib.rs") + code),
            (_, expected) => assert!(stdout.contains(expected), "{expected}\nis not in\n{stdout}"),
        }
    }
    assert!(project.path(".github/workflows/faultseed.yml").exists());
}
