//! `plant` and `plant score`.

use super::{run_command, run_json_command};
use crate::project::{Output, Project};

/// Under `deny(warnings)`, many of its faults do not build.
const SOURCE: &str = "#![deny(warnings)]
pub fn fits(length: usize, room: usize) -> bool {
    length < room
}
pub fn area(width: u32, height: u32) -> u32 {
    width * height
}
pub fn fill(list: &mut Vec<u32>, value: u32) {
    list.clear();
    list.push(double(value));
}
fn double(value: u32) -> u32 {
    value * 2
}
pub fn either(left: bool, right: bool) -> bool {
    left || right
}
";

fn create_package() -> Project {
    let project = Project::from_package("//- .gitignore\n.env\ntarget\n//- .env\nTOKEN=private\n");
    project.write("src/lib.rs", SOURCE);
    project.run_git(&["init"]);
    project
}

#[test]
fn review_of_a_planted_copy_is_scored() {
    let project = create_package();
    run_command(&project, "plant --count 4 --output ../review --seed 1")
        .assert_exit_code(0)
        .assert_contains("Planted 4 faults");
    assert_eq!(project.read("src/lib.rs"), SOURCE);
    assert!([".git", ".env", "target"].iter().all(|name| !project.path("../review").join(name).exists()));
    let modified = |file: &str| project.path("../review").join(file).metadata().unwrap().modified().unwrap();
    assert_eq!(modified("src/lib.rs"), modified("Cargo.toml"));
    Output::from_command(project.create_program_command("cargo").current_dir(project.path("../review")).arg("build"))
        .assert_exit_code(0);

    // The simulated reviewer reports the first line of each function that differs from the original.
    let copy = project.read("../review/src/lib.rs");
    let (mut findings, mut line) = (Vec::new(), 1);
    for (planted, original) in copy.split_inclusive("\n}\n").zip(SOURCE.split_inclusive("\n}\n")) {
        findings.extend(planted.lines().zip(original.lines()).position(|(a, b)| a != b).map(|index| line + index));
        line += planted.lines().count();
    }
    assert_eq!(findings.len(), 4, "{copy}");
    let [a, b, c, _] = findings[..] else { unreachable!() };
    let notes =
        format!("\u{feff}# notes\r\n- src/lib.rs:{a}: wrong\r\n\r\n/x/review/src/lib.rs:{b}:5\rsrc\\lib.rs:{c}\r\n");
    project.write("../notes.txt", notes);
    let score = format!(
        "plant score --key ../review.key.json --findings ../notes.txt src/lib.rs:{a} Cargo.toml:2 src/lib.rs:1"
    );
    let estimate = run_json_command(&project, &score);
    assert_eq!([&estimate["seeded"], &estimate["caught"], &estimate["found"]], [4, 3, 2]);
    run_command(&project, &score)
        .assert_exit_code(0)
        .assert_contains("Found 3 of 4 planted faults")
        .assert_contains("about 0.7 (Mills)");

    for (finding, expected) in
        [("lib.rs:2", "did you mean `src/lib.rs`?"), ("src/lib.rs:99", "no line 99"), ("src/lib.rs", "FILE:LINE")]
    {
        run_command(&project, &format!("plant score --key ../review.key.json {finding}"))
            .assert_exit_code(1)
            .assert_contains(expected);
    }
}

#[test]
fn failed_plant_overwrites_nothing_and_leaves_no_files() {
    let project = create_package();
    project.add_files("//- ../taken/work.txt\nmine\n//- ../old.key.json\n{}\n");
    for (flags, expected) in [
        ("--output review", "inside the workspace"),
        ("--output ../taken", "already exists"),
        ("--output ../old", "already a key"),
        ("--output ../new --key ../new/key.json", "inside the copy"),
        ("--output ../new --count 6", "only 5 functions"),
    ] {
        run_command(&project, &format!("plant {flags}")).assert_exit_code(1).assert_contains(expected);
    }
    assert_eq!(project.path("..").read_dir().unwrap().count(), 3);
}
