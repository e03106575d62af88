//! Pull requests on GitHub, GitHub Enterprise Server and Gitea, which share an API.

use super::api::{Api, ApiError, create_response_error, retry_with_backoff};
use super::thread::{Thread, create_no_request_error, read_token};
use crate::job::{read_github_event, read_variable};
use faultseed_model::Diagnostic;
use faultseed_report::ci::encode_url_path;
use serde_json::{Value, json};
use ureq::http::Method;

const TOKEN_HELP: &str = "pass the job's token as `GITHUB_TOKEN`, with the permission `pull-requests: write` (on Gitea, \
    the scopes write:issue, read:repository and read:user); for forks, post from a `workflow_run` job, as \
    `cargo faultseed init --ci github` sets up";

/// Returns `None` if, in a `workflow_run` job, no open pull request has the tested commit as its head.
pub fn find_thread(
    repository: &str,
    tested_commit: Option<&str>,
    number: Option<u64>,
) -> Result<Option<Thread>, Diagnostic> {
    let root = read_variable("GITHUB_API_URL").unwrap_or_else(|| "https://api.github.com".into());
    let token = read_token(&["GITHUB_TOKEN", "GITEA_TOKEN"], TOKEN_HELP)?;
    let api = Api::new(&root, ("authorization", format!("Bearer {token}")), TOKEN_HELP)?;
    let repository = format!("repos/{repository}");
    let event = read_github_event();
    let workflow_run = &event["workflow_run"];
    if workflow_run.is_object() && (tested_commit.is_none() || tested_commit != workflow_run["head_sha"].as_str()) {
        let cause = format!(
            "the run has {}, and the workflow has {}",
            tested_commit.unwrap_or("no commit"),
            workflow_run["head_sha"]
        );
        return Err(Diagnostic::cannot_run("the saved run does not match the commit that triggered this workflow")
            .cause(cause)
            .help("download the report of the workflow run that triggered this job"));
    }
    let number = match number.or(event["pull_request"]["number"].as_u64()).or_else(parse_number_from_ref) {
        Some(number) => Some(number),
        None if workflow_run.is_object() => {
            find_triggering_request(workflow_run, &event["repository"], &api, &repository)?
        }
        None => return Err(create_no_request_error()),
    };
    let Some(number) = number else { return Ok(None) };
    Ok(Some(Thread {
        name: format!("#{number}"),
        login: fetch_login(&api, &root)?,
        request_path: format!("{repository}/pulls/{number}"),
        head_pointer: "/head/sha",
        comments_path: format!("{repository}/issues/{number}/comments"),
        comment_path: format!("{repository}/issues/comments"),
        author_pointer: "/user/login",
        update_method: Method::PATCH,
        api,
    }))
}

fn parse_number_from_ref() -> Option<u64> {
    read_variable("GITHUB_REF")?.strip_prefix("refs/pull/")?.split('/').next()?.parse().ok()
}

/// A `workflow_run` event does not list pull requests from forks, so those are looked up by branch and commit.
fn find_triggering_request(
    workflow_run: &Value,
    base_repository: &Value,
    api: &Api,
    repository: &str,
) -> Result<Option<u64>, ApiError> {
    let mut listed_requests = workflow_run["pull_requests"].as_array().into_iter().flatten();
    if let Some(request) = listed_requests.find(|request| request["base"]["repo"]["id"] == base_repository["id"]) {
        return Ok(request["number"].as_u64());
    }
    let fork = &workflow_run["head_repository"];
    let (Some(owner), Some(branch)) = (fork["owner"]["login"].as_str(), workflow_run["head_branch"].as_str()) else {
        return Ok(None);
    };
    let path = format!("{repository}/pulls?state=open&head={}:{}&", encode_url_path(owner), encode_url_path(branch));
    // The commit alone is not sufficient, because anyone can push the same commit to their own fork.
    let matches_run = |request: &Value| {
        request["head"]["sha"] == workflow_run["head_sha"] && request["head"]["repo"]["full_name"] == fork["full_name"]
    };
    Ok(api.list_items(&path, matches_run)?.first().and_then(|request| request["number"].as_u64()))
}

fn fetch_login(api: &Api, root: &str) -> Result<String, Diagnostic> {
    let denied = match api.get_json("user") {
        Ok(user) => return user["login"].as_str().map(String::from).ok_or_else(|| create_response_error("user")),
        Err(ApiError::Denied(denied)) => denied,
        Err(error) => return Err(error.into()),
    };
    // `GET /user` rejects the token of a job or an app, but the GraphQL API returns its login.
    let url = format!("{}/graphql", root.trim_end_matches('/').trim_end_matches("/v3"));
    let query = json!({ "query": "query { viewer { login } }" });
    let viewer = match retry_with_backoff(|| api.send_request(Method::POST, &url, Some(&query))) {
        Ok(response) => response.body,
        Err(ApiError::Denied(_)) => Value::Null,
        Err(error) => return Err(error.into()),
    };
    let is_job_token = denied.cause.as_ref().is_some_and(|cause| cause.contains("by integration"));
    let login =
        viewer["data"]["viewer"]["login"].as_str().or(is_job_token.then_some("github-actions")).ok_or(denied)?;
    Ok(format!("{}[bot]", login.trim_end_matches("[bot]")))
}
