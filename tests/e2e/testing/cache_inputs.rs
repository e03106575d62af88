//! A cached verdict is invalidated by each input that its tests read, even if no string literal names the input.

use super::filtered_runs::get_verdict;
use crate::project::Project;
use faultseed_model::Verdict;
use std::assert_matches;

/// Creates a project whose test catches the boundary fault only if the expression `input` evaluates to 10.
fn create_boundary_project(input: &str, items: &str) -> Project {
    Project::from_package(&format!(
        "//- src/lib.rs\npub fn is_large(n: usize) -> bool {{ n >= 10 }}\n{items}\n\
         #[test] fn agrees() {{ let n: usize = {input}; assert_eq!(is_large(n), n > 9); }}\n"
    ))
}

#[track_caller]
fn evaluate_boundary_fault(project: &Project, variables: &[(&str, &str)]) -> Verdict {
    let mut command = project.create_filtered_command("is_large", "boundary");
    let record = project.record_command(command.arg("--no-doctests").envs(variables.iter().copied()));
    get_verdict(&record, "is_large", "`>=` with `>`").clone()
}

#[test]
fn variable_with_computed_name_invalidates_verdict() {
    let project = create_boundary_project(r#"std::env::var(format!("APP_{}", "N")).unwrap().parse().unwrap()"#, "");
    assert_matches!(evaluate_boundary_fault(&project, &[("APP_N", "10")]), Verdict::Caught { .. });
    assert_matches!(evaluate_boundary_fault(&project, &[("APP_N", "50")]), Verdict::Missed { .. });
}

#[test]
fn creating_absent_external_file_invalidates_verdict() {
    let input = r#"std::fs::read_to_string("../corpus.txt").map_or(10, |text| text.parse().unwrap())"#;
    let project = create_boundary_project(input, "");
    assert_matches!(evaluate_boundary_fault(&project, &[]), Verdict::Caught { .. });
    project.write("../corpus.txt", "50");
    assert_matches!(evaluate_boundary_fault(&project, &[]), Verdict::Missed { .. });
}

#[test]
fn editing_uncalled_body_that_defines_return_type_invalidates_verdict() {
    let project = create_boundary_project(
        "{ fn get_size<T>(_: fn() -> T) -> usize { size_of::<T>() } get_size(create_buffer) }",
        "pub fn create_buffer() -> impl Sized { [0u8; 10] }",
    );
    assert_matches!(evaluate_boundary_fault(&project, &[]), Verdict::Caught { .. });
    project.write("src/lib.rs", project.read("src/lib.rs").replace("[0u8; 10]", "[0u8; 50]"));
    assert_matches!(evaluate_boundary_fault(&project, &[]), Verdict::Missed { .. });
}
