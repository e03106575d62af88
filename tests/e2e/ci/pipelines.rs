//! Runs the files that `init` writes through linters and local CI runners.

use super::{commit_weakened_test, create_committed_package, load_record};
use crate::project::{Output, Project};
use faultseed_model::RunRecord;
use std::path::{Path, PathBuf};
use std::process::Command;

fn create_project_with_ci(service: &str) -> Project {
    let project = create_committed_package();
    project.run_faultseed(&["init", "--ci", service]).assert_exit_code(0);
    project.run_git(&["remote", "add", "origin", "http://127.0.0.1/o/demo.git"]);
    project.run_git(&["add", "."]);
    project.run_git(&["commit", "-qm", "Add CI"]);
    project.run_git(&["update-ref", "refs/remotes/origin/main", "HEAD"]);
    project.run_git(&["symbolic-ref", "refs/remotes/origin/HEAD", "refs/remotes/origin/main"]);
    project
}

/// Creates a command for a CI runner, with no network access and with the binary under test on its `PATH`.
fn create_runner_command(project: &Project, command_line: &str) -> Command {
    let binary_directory = Path::new(env!("CARGO_BIN_EXE_cargo-faultseed")).parent().unwrap();
    let path = format!("{}:{}", binary_directory.display(), std::env::var("PATH").unwrap());
    let mut command = project.create_program_command("unshare");
    command.args(["--map-root-user", "--net"]).args(command_line.split_whitespace()).env("PATH", path);
    command
}

#[track_caller]
fn assert_is_complete(record: &RunRecord) {
    let counts = record.count_verdicts();
    assert!(
        record.scope.shard.is_none() && counts.caught > 0 && counts.missed > 0 && counts.not_evaluated == 0,
        "{counts:?}"
    );
}

#[test]
#[ignore = "needs actionlint and zizmor; see tests/e2e/ci/services.sh"]
fn the_workflows_pass_actionlint_and_zizmor() {
    let project = create_project_with_ci("github");
    for root in [project.path(""), PathBuf::from(env!("CARGO_MANIFEST_DIR")).join("../..")] {
        Output::from_command(project.create_program_command("actionlint").current_dir(&root)).assert_exit_code(0);
        let inputs = [".github", "action.yml"].into_iter().filter(|input| root.join(input).exists());
        let flags = ["--offline", "--strict-collection", "--persona=pedantic"];
        Output::from_command(project.create_program_command("zizmor").current_dir(&root).args(flags).args(inputs))
            .assert_exit_code(0);
    }
}

#[test]
#[ignore = "needs gitlab-ci-local; see tests/e2e/ci/services.sh"]
fn gitlab_merges_the_nightly_shards_and_uses_them_as_the_merge_request_base() {
    let project = create_project_with_ci("gitlab");
    let run_pipeline = |variables: &str| {
        let command_line =
            "gitlab-ci-local --force-shell-executor --shell-isolation --concurrency 1 --home ../home --no-color";
        Output::from_command(&mut create_runner_command(&project, &format!("{command_line} --variable {variables}")))
            .assert_exit_code(0);
        load_record(&project, "target/faultseed/report")
    };
    assert_is_complete(&run_pipeline("CI_PIPELINE_SOURCE=schedule"));
    assert!(project.read("target/faultseed/report/badge.svg").contains('%'));

    fs_err::remove_dir_all(project.path("target")).unwrap();
    commit_weakened_test(&project);
    let request =
        run_pipeline("CI_PIPELINE_SOURCE=merge_request_event --variable CI_MERGE_REQUEST_DIFF_BASE_SHA=HEAD~");
    assert!(!request.change.regressed.is_empty());
    assert!(project.read("target/faultseed/report/code-quality.json").contains("Missed fault"));
}

/// Lists the jobs that gitlab-ci-local would run with `variables`, sorted, each as `name stage`.
fn list_gitlab_jobs(project: &Project, variables: &str) -> Vec<String> {
    let command_line = format!("gitlab-ci-local --home ../home --list-json --variable {variables}");
    let output = Output::from_command(&mut create_runner_command(project, &command_line)).assert_exit_code(0);
    // A warning about overridden variables precedes the JSON.
    let json = &output.stdout[output.stdout.find("[\n").unwrap()..];
    let mut jobs: Vec<serde_json::Value> = serde_json::from_str(json).unwrap();
    jobs.sort_by_key(|job| job["name"].to_string());
    let selected_jobs = jobs.iter().filter(|job| job["when"] != "never");
    selected_jobs.map(|job| format!("{} {}", job["name"].as_str().unwrap(), job["stage"].as_str().unwrap())).collect()
}

#[test]
#[ignore = "needs gitlab-ci-local; see tests/e2e/ci/services.sh"]
fn gitlab_jobs_join_the_branch_pipeline_and_the_nightly_branch_runs_no_project_job() {
    let project = create_project_with_ci("gitlab");
    project.write(".gitlab-ci.yml", "stages: [ship]\ndeploy:\n  stage: ship\n  script: [exit 1]\n");
    project.run_faultseed(&["init", "--ci", "gitlab"]).assert_exit_code(0);
    assert_eq!(list_gitlab_jobs(&project, "CI_COMMIT_BRANCH=main"), ["deploy ship"]);
    let branch = "CI_COMMIT_BRANCH=topic --variable FAULTSEED_TOKEN=token";
    assert_eq!(list_gitlab_jobs(&project, branch), ["deploy ship", "faultseed-change .post"]);
    let jobs = list_gitlab_jobs(&project, &format!("{branch} --variable CI_OPEN_MERGE_REQUESTS=o/demo!7"));
    assert_eq!(jobs, ["deploy ship", "faultseed-change .post", "faultseed-comment .post"]);

    // `include: local` replaces `include: project`, which needs a server.
    project.write(".gitlab-ci.yml", "include: { local: .gitlab/faultseed.yml }\nfaultseed-commit: { stage: test }\n");
    let jobs = list_gitlab_jobs(&project, "CI_PIPELINE_SOURCE=schedule --variable CI_COMMIT_BRANCH=faultseed-nightly");
    let shards = ["faultseed-shard: [1/2] .post", "faultseed-shard: [2/2] .post"];
    assert_eq!(jobs, [["faultseed-commit test", "faultseed-merge .post"], shards].concat());
}

/// The name and script of each composite action that mocks one of GitHub's. The mocks keep their files in `$STORE`.
const MOCK_ACTIONS: [(&str, &str); 4] = [
    (
        "cache/restore",
        r#"echo "cache-primary-key=$KEY" >> "$GITHUB_OUTPUT"
        for prefix in "$KEY" $PREFIXES; do
          found=$(ls -dt "$STORE/$prefix"* 2> /dev/null | head -1) || true
          if [ -n "$found" ]; then mkdir -p "$TARGET_PATH"; cp -a "$found/." "$TARGET_PATH"; break; fi
        done"#,
    ),
    ("cache/save", r#"if [ ! -e "$STORE/$KEY" ]; then cp -a "$TARGET_PATH" "$STORE/$KEY"; touch "$STORE/$KEY"; fi"#),
    ("upload-artifact", r#"rm -rf "$STORE/$NAME"; cp -a "$TARGET_PATH" "$STORE/$NAME""#),
    (
        "download-artifact",
        r#"mkdir -p "$TARGET_PATH"; for found in "$STORE"/$PATTERN; do cp -a "$found/." "$TARGET_PATH"; done"#,
    ),
];

/// Writes the mock actions, and returns the flags that make act use them.
fn write_mock_actions(project: &Project) -> Vec<String> {
    for (name, script) in MOCK_ACTIONS {
        let inputs = [
            ("KEY", "key"),
            ("PREFIXES", "restore-keys"),
            ("TARGET_PATH", "path"),
            ("NAME", "name"),
            ("PATTERN", "pattern"),
        ];
        let env = inputs.map(|(variable, input)| (variable.to_owned(), format!("${{{{ inputs.{input} }}}}").into()));
        let action = serde_json::json!({
            "name": name,
            "description": name,
            "inputs": serde_json::Map::from_iter(inputs.map(|(_, input)| (input.into(), serde_json::json!({})))),
            "outputs": { "cache-primary-key": { "value": "${{ steps.only.outputs.cache-primary-key }}" } },
            "runs": {
                "using": "composite",
                "steps": [{ "id": "only", "shell": "bash", "env": serde_json::Map::from_iter(env), "run": script }],
            },
        });
        project.write(&format!("../actions/{name}/action.yml"), action.to_string());
    }
    let action = project.read(".github/actions/faultseed/action.yml");
    let to_override_flag = |pinned: &str| {
        let (name, commit) = pinned.strip_prefix("actions/")?.split_once('@')?;
        let name = name.split('/').next()?;
        Some(format!("--local-repository=actions/{name}@{commit}={}", project.path("../actions").join(name).display()))
    };
    action.split_whitespace().filter_map(to_override_flag).collect()
}

#[test]
#[ignore = "needs act; see tests/e2e/ci/services.sh"]
fn github_saves_the_history_after_a_failed_gate_and_uses_it_as_the_pull_request_base() {
    let project = create_project_with_ci("github");
    project.write("../store/.keep", "");
    let run_workflow = |arguments: &str| {
        let command_line = "act --platform ubuntu-latest=-self-hosted --container-daemon-socket - --no-cache-server \
                    --action-offline-mode --secret GITHUB_TOKEN=none";
        let mut command = create_runner_command(&project, &format!("{command_line} {arguments}"));
        command.args(write_mock_actions(&project)).arg(format!("--env=STORE={}", project.path("../store").display()));
        command.env("ACT_DISABLE_VERSION_CHECK", "1").env("XDG_CACHE_HOME", project.path("../act"));
        Output::from_command(command.env("XDG_CONFIG_HOME", project.path("../act")))
    };
    let load_report = || load_record(&project, "../store/faultseed-report");
    project.write("faultseed.toml", "[gates]\nmax-missed = 0\n");
    run_workflow("schedule --env GITHUB_RUN_ID=1").assert_exit_code(1).assert_contains("max-missed 0");
    let first = load_report();
    assert_is_complete(&first);
    fs_err::remove_file(project.path("faultseed.toml")).unwrap();
    run_workflow("schedule --env GITHUB_RUN_ID=2").assert_exit_code(0);
    let second = load_report();
    assert_eq!((first.scope.seed, second.scope.seed, second.change.history.len()), (1, 2, 1));

    commit_weakened_test(&project);
    project
        .write("../event.json", r#"{"pull_request": {"number": 7, "base": {"ref": "main"}, "head": {"sha": "abc"}}}"#);
    run_workflow("pull_request --eventpath ../event.json --env GITHUB_RUN_ID=3")
        .assert_exit_code(0)
        .assert_contains("::warning file=src/lib.rs");
    let request = load_report();
    assert!(!request.change.regressed.is_empty());
    assert_eq!(request.change.head.as_deref(), Some("abc"));
}
