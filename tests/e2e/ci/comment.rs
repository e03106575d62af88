//! `comment`, against a mock server.

use super::mock_server::{InjectedResponse, MockServer, TOKEN};
use super::{create_pull_request_record, save_record};
use crate::project::{Output, Project};
use faultseed_model::FileIndex;
use faultseed_model::fixture::create_caught_verdict;
use serde_json::{Value, json};

const HEAD: &str = "abc123";
const MARKED_BODY: &str = "<!-- cargo-faultseed -->\nold";
const CREATE_REQUEST: &str = "POST /repos/o/r/issues/7/comments";

fn create_fixture() -> (Project, MockServer) {
    let project = Project::new("");
    save_record(&project, "report", &create_pull_request_record(HEAD));
    (project, MockServer::start(HEAD))
}

fn run_comment(project: &Project, variables: &[(&str, &str)]) -> Output {
    let mut command = project.create_command(&["comment", "report"]);
    let output = Output::from_command(
        command.env_remove("FAULTSEED_TOKEN").env("NO_PROXY", "*").envs(variables.iter().copied()),
    );
    assert!(!output.stdout.contains(TOKEN) && !output.stderr.contains(TOKEN), "{}", output.stderr);
    output
}

fn post_for_event(project: &Project, server: &MockServer, event: Value) -> Output {
    project.write("event.json", event.to_string());
    run_comment(
        project,
        &[
            ("GITHUB_API_URL", &server.url),
            ("GITHUB_SERVER_URL", &server.url),
            ("GITHUB_REPOSITORY", "o/r"),
            ("GITHUB_EVENT_PATH", "event.json"),
            ("GITHUB_TOKEN", TOKEN),
        ],
    )
}

fn post_on_github(project: &Project, server: &MockServer) -> Output {
    post_for_event(project, server, json!({ "pull_request": { "number": 7 } }))
}

fn post_on_gitlab(project: &Project, server: &MockServer) -> Output {
    let request = [("CI_PROJECT_ID", "5"), ("CI_MERGE_REQUEST_IID", "7")];
    run_comment(project, &[request, [("CI_API_V4_URL", &server.url), ("FAULTSEED_TOKEN", TOKEN)]].concat())
}

#[test]
fn own_comment_is_created_and_updated_among_pages_of_similar_comments() {
    type Post = fn(&Project, &MockServer) -> Output;
    for (post, own_login) in [(post_on_github as Post, "app[bot]"), (post_on_gitlab, "bot")] {
        let (project, server) = create_fixture();
        let quoted = format!("> {MARKED_BODY}");
        let other_comments = [
            ("mallory", MARKED_BODY),
            (own_login, "another job's"),
            (own_login, &quoted),
            ("app", MARKED_BODY),
            ("", ""),
        ];
        let other_comments = other_comments.map(|(author, body)| (author.to_owned(), body.to_owned()));
        server.lock_state().comments = other_comments.to_vec();

        post(&project, &server).assert_exit_code(0).assert_contains("Created the comment");
        assert!(server.lock_state().comments[5].1.contains("1 fault missed"));
        post(&project, &server).assert_exit_code(0).assert_contains("is up to date");
        let mut fixed = create_pull_request_record(HEAD);
        fixed.faults[1].verdict = create_caught_verdict();
        save_record(&project, "report", &fixed);
        post(&project, &server).assert_exit_code(0).assert_contains("Updated the comment");

        assert_eq!(server.list_write_requests().len(), 2);
        let comments = server.lock_state().comments.clone();
        assert_eq!(comments[..5], other_comments);
        assert!(comments.len() == 6 && comments[5].1.contains("no fault was missed"));
    }
}

#[test]
fn gitlab_branch_pipeline_posts_on_the_open_merge_request_of_its_project() {
    let (project, server) = create_fixture();
    let post = |open_requests| {
        let pipeline = [("CI_PROJECT_ID", "5"), ("CI_PROJECT_PATH", "o/r"), ("CI_OPEN_MERGE_REQUESTS", open_requests)];
        run_comment(&project, &[&pipeline[..], &[("CI_API_V4_URL", &server.url), ("FAULTSEED_TOKEN", TOKEN)]].concat())
    };
    post("upstream/r!3").assert_exit_code(1).assert_contains("--pr NUMBER");
    post("upstream/r!3,o/r!7").assert_exit_code(0).assert_contains("Created the comment on !7");
}

#[test]
fn duplicate_own_comment_is_deleted() {
    let (project, server) = create_fixture();
    server.lock_state().comments = vec![("app[bot]".into(), MARKED_BODY.into()); 2];
    post_on_github(&project, &server).assert_exit_code(0);
    assert_eq!(
        server.list_write_requests(),
        ["DELETE /repos/o/r/issues/comments/1", "PATCH /repos/o/r/issues/comments/0"]
    );
}

#[test]
fn run_of_an_outdated_commit_posts_nothing() {
    let (project, server) = create_fixture();
    server.lock_state().head = "def456".into();
    post_on_github(&project, &server).assert_exit_code(0).assert_contains("#7 is at def456 and the run tested abc123");
    post_on_gitlab(&project, &server).assert_exit_code(0).assert_contains("!7 is at def456");
    assert!(server.list_write_requests().is_empty());
}

#[test]
fn rate_limits_are_retried_and_an_applied_post_is_not_repeated() {
    let (project, server) = create_fixture();
    server.lock_state().injected_responses = vec![
        InjectedResponse::new("GET /repos/o/r/issues", "429 Slow\r\nretry-after: 2", ""),
        InjectedResponse::new("GET /repos/o/r/pulls", "403 No\r\nx-ratelimit-remaining: 0\r\nx-ratelimit-reset: 1", ""),
        InjectedResponse { is_applied: true, ..InjectedResponse::new(CREATE_REQUEST, "502 Bad Gateway", "") },
    ];
    post_on_github(&project, &server)
        .assert_exit_code(0)
        .assert_contains("429 Too Many Requests; trying again in 2.0 s")
        .assert_contains("403")
        .assert_contains("502");
    assert_eq!(server.list_write_requests(), [CREATE_REQUEST]);
}

#[test]
fn denied_request_or_long_retry_delay_fails_with_help() {
    let (project, server) = create_fixture();
    server.lock_state().injected_responses = vec![
        InjectedResponse::new(CREATE_REQUEST, "403 No", &format!("{TOKEN} may not\n::error::x ##[error]y")),
        InjectedResponse::new(CREATE_REQUEST, "429 Slow\r\nretry-after: 3600", ""),
    ];
    post_on_github(&project, &server)
        .assert_exit_code(3)
        .assert_contains("*** may not ::error::x ## [error]y")
        .assert_contains("pull-requests: write");
    post_on_github(&project, &server).assert_exit_code(3).assert_contains("again in 60 minutes");
    assert_eq!(server.list_write_requests().len(), 2);
}

#[test]
fn token_follows_only_same_origin_redirects() {
    let (project, server) = create_fixture();
    let other_server = MockServer::start(HEAD);
    server.lock_state().injected_responses = vec![
        InjectedResponse::new(
            CREATE_REQUEST,
            &format!("307 Moved\r\nlocation: {}/repos/o/r/issues/7/comments", other_server.url),
            "",
        ),
        InjectedResponse::new(CREATE_REQUEST, "301 Moved\r\nlocation: /repos/o/renamed/issues/7/comments", ""),
    ];
    post_on_github(&project, &server).assert_exit_code(3).assert_contains("the token is only for");
    assert!(other_server.lock_state().requests.is_empty());
    post_on_github(&project, &server).assert_exit_code(0);
    assert_eq!(server.list_write_requests()[2], "POST /repos/o/renamed/issues/7/comments");
}

#[test]
fn record_from_a_fork_controls_neither_the_pull_request_nor_the_links() {
    let (project, server) = create_fixture();
    let create_pull_request =
        |number, fork| json!({ "number": number, "head": { "sha": HEAD, "repo": { "full_name": fork } } });
    let fork = json!({ "full_name": "fork/r", "owner": { "login": "fork" } });
    let run = json!({ "head_sha": HEAD, "head_branch": "a&b", "head_repository": fork, "pull_requests": [] });
    let post = || post_for_event(&project, &server, json!({ "workflow_run": run, "repository": { "id": 1 } }));

    server.lock_state().pulls = vec![create_pull_request(6, "victim/r")];
    post().assert_exit_code(0).assert_contains("nothing was posted");
    server.lock_state().pulls.push(create_pull_request(7, "fork/r"));
    save_record(&project, "report", &create_pull_request_record("def456"));
    post().assert_exit_code(3).assert_contains("does not match the commit that triggered this workflow");
    assert!(server.list_write_requests().is_empty());

    let mut forged = create_pull_request_record(HEAD);
    forged.change.repository_url = Some("https://example.invalid".into());
    save_record(&project, "report", &forged);
    project.write("report/summary.md", "forged");
    post().assert_exit_code(0).assert_contains("Created the comment on #7");
    let state = server.lock_state();
    assert!(state.comments[0].1.contains(&format!("({}/o/r/blob/abc123/src/lib.rs#L2)", server.url)));
    assert!(state.requests[0].contains("head=fork:a%26b&"));
}

#[test]
fn corrupt_record_missing_token_and_missing_request_are_errors() {
    let (project, server) = create_fixture();
    project.run_faultseed(&["comment", "report", "--dry-run"]).assert_exit_code(0).assert_contains("+    a + 1 <= 3");
    run_comment(&project, &[]).assert_exit_code(1).assert_contains("--dry-run");
    run_comment(&project, &[("GITHUB_REPOSITORY", "o/r"), ("GITHUB_API_URL", &server.url), ("GITEA_TOKEN", "")])
        .assert_exit_code(1)
        .assert_contains("no token in `FAULTSEED_TOKEN` or `GITHUB_TOKEN`");
    post_for_event(&project, &server, json!({})).assert_exit_code(1).assert_contains("--pr NUMBER");
    let mut corrupt_record = create_pull_request_record(HEAD);
    corrupt_record.faults[1].fault.file = FileIndex(9);
    save_record(&project, "report", &corrupt_record);
    post_on_github(&project, &server).assert_exit_code(3).assert_contains("is damaged");
    assert!(server.lock_state().requests.is_empty());
}
