//! Merge requests on GitLab.

use super::api::{Api, create_response_error};
use super::thread::{Thread, create_no_request_error, read_token};
use crate::job::read_variable;
use faultseed_model::Diagnostic;
use ureq::http::Method;

const TOKEN_HELP: &str = "put an access token with the scope `api` and the role Reporter in a masked CI/CD variable \
    `FAULTSEED_TOKEN`; `CI_JOB_TOKEN` cannot write comments";

pub fn find_thread(root: &str, number: Option<u64>) -> Result<Thread, Diagnostic> {
    let number = number.or_else(find_merge_request_number).ok_or_else(create_no_request_error)?;
    let project = read_variable("CI_MERGE_REQUEST_PROJECT_ID")
        .or_else(|| read_variable("CI_PROJECT_ID"))
        .ok_or_else(create_no_request_error)?;
    let api = Api::new(root, ("private-token", read_token(&["GITLAB_TOKEN"], TOKEN_HELP)?), TOKEN_HELP)?;
    let request_path = format!("projects/{project}/merge_requests/{number}");
    Ok(Thread {
        name: format!("!{number}"),
        login: api.get_json("user")?["username"].as_str().ok_or_else(|| create_response_error("user"))?.into(),
        head_pointer: "/sha",
        comments_path: format!("{request_path}/notes"),
        comment_path: format!("{request_path}/notes"),
        request_path,
        author_pointer: "/author/username",
        update_method: Method::PUT,
        api,
    })
}

/// A branch pipeline has no `CI_MERGE_REQUEST_IID`, but lists the branch's merge requests as `group/project!7,...`.
fn find_merge_request_number() -> Option<u64> {
    if let Some(number) = read_variable("CI_MERGE_REQUEST_IID") {
        return number.parse().ok();
    }
    let prefix = read_variable("CI_PROJECT_PATH")? + "!";
    read_variable("CI_OPEN_MERGE_REQUESTS")?
        .split(',')
        .find_map(|reference| reference.strip_prefix(&prefix)?.parse().ok())
}
