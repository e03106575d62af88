//! Pull requests, nightly jobs and shards.

#[cfg(feature = "post")]
mod comment;
mod diffs;
#[cfg(all(unix, feature = "post"))]
mod gitea;
mod init;
mod merge;
#[cfg(feature = "post")]
mod mock_server;
mod pipelines;
mod runs;

use crate::project::Project;
use faultseed_model::fixture::{create_caught_verdict, create_missed_verdict, create_record};
use faultseed_model::{MissCause, RunRecord};

const LIBRARY: &str = "\
pub fn double(n: u32) -> u32 {
    n * 2
}

pub fn is_small(n: u32) -> bool {
    n < 10
}

#[cfg(test)]
mod tests {
    #[test]
    fn doubles() {
        assert_eq!(super::double(3), 6);
    }

    #[test]
    fn one_is_small() {
        assert!(super::is_small(1));
    }
}
";

/// Creates a package committed on the branch `main`, whose tests catch the faults in `double` but not in `is_small`.
fn create_committed_package() -> Project {
    let project = Project::from_package(&format!("//- .gitignore\n/target\n//- src/lib.rs\n{LIBRARY}"));
    project.run_git(&["init", "-q", "--initial-branch=main"]);
    project.run_git(&["add", "."]);
    project.run_git(&["commit", "-qm", "Start"]);
    project
}

/// On a new branch, commits a change that removes the assertion from the test of `double`.
fn commit_weakened_test(project: &Project) {
    project.run_git(&["checkout", "-qb", "weaker"]);
    project.write("src/lib.rs", LIBRARY.replace("assert_eq!(super::double(3), 6)", "super::double(3)"));
    project.run_git(&["commit", "-qam", "Weaken a test"]);
}

/// Creates the record of a pull request run at commit `head`, with one caught and one missed fault.
fn create_pull_request_record(head: &str) -> RunRecord {
    let mut record = create_record()
        .with_file("src/lib.rs", "fn f(a: u8) -> bool {\n    a + 1 < 3\n}\n")
        .with_fault("+", "-", create_caught_verdict())
        .with_fault("<", "<=", create_missed_verdict(MissCause::Unchecked));
    record.scope.since = Some("main".into());
    record.commit = Some(head.into());
    record
}

fn save_record(project: &Project, directory: &str, record: &RunRecord) {
    project.write(&format!("{directory}/run.json"), serde_json::to_string(record).unwrap());
}

fn load_record(project: &Project, directory: &str) -> RunRecord {
    serde_json::from_str(&project.read(&format!("{directory}/run.json"))).unwrap()
}
