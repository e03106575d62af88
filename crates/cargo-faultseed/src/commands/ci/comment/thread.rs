//! The comment thread of one pull request, independent of the service.

use super::api::{Api, ApiError, create_response_error};
use super::text::MARKER;
use crate::job::{TOKEN_VARIABLES, read_variable};
use faultseed_model::Diagnostic;
use serde_json::{Value, json};
use ureq::http::Method;

/// Each `*_path` is relative to the API root, and each `*_pointer` is a JSON pointer into a response.
pub struct Thread {
    pub api: Api,
    /// The request's display name, such as `#12`.
    pub name: String,
    /// The login of the token's account.
    pub login: String,
    pub request_path: String,
    pub head_pointer: &'static str,
    /// `GET` lists the comments, and `POST` creates one.
    pub comments_path: String,
    /// With `/{id}` appended, addresses one comment.
    pub comment_path: String,
    pub author_pointer: &'static str,
    pub update_method: Method,
}

/// Returns the token in `FAULTSEED_TOKEN`, or else in the first of `service_variables` that is set.
pub fn read_token(service_variables: &[&str], help: &str) -> Result<String, Diagnostic> {
    let names = || TOKEN_VARIABLES.iter().take(1).chain(service_variables).copied();
    names().find_map(read_variable).ok_or_else(|| {
        Diagnostic::usage(format!("there is no token in `{}`", names().collect::<Vec<_>>().join("` or `"))).help(help)
    })
}

pub fn create_no_request_error() -> Diagnostic {
    Diagnostic::usage("this CI job was not triggered by a pull or merge request").help("select one with `--pr NUMBER`")
}

impl Thread {
    /// Creates or updates the comment with `body`, unless the request's head is no longer `tested_commit`.
    /// Returns a status message.
    pub fn upsert_comment(&self, body: &str, tested_commit: Option<&str>) -> Result<String, ApiError> {
        let mut own_comments =
            self.api.list_items(&format!("{}?", self.comments_path), |comment| self.is_own_comment(comment))?;
        own_comments.sort_by_key(|comment| comment["id"].as_u64());

        // Checked just before the write, to minimize the race with the job of a newer commit.
        if let Some(tested_commit) = tested_commit {
            let request = self.api.get_json(&self.request_path)?;
            let head = request.pointer(self.head_pointer).and_then(Value::as_str);
            let head = head.ok_or_else(|| create_response_error(&self.request_path))?;
            if head != tested_commit {
                return Ok(format!(
                    "{} is at {head:.10} and the run tested {tested_commit:.10}, so nothing was posted.",
                    self.name
                ));
            }
        }

        // Two concurrent jobs may each have created a comment.
        for duplicate in own_comments.iter().skip(1) {
            self.api.send_request(Method::DELETE, &self.build_comment_url(duplicate)?, None)?;
        }
        let (verb, method, url) = match own_comments.first() {
            Some(comment) if comment["body"].as_str().map(str::trim) == Some(body.trim()) => {
                return Ok(format!("The comment on {} is up to date.", self.name));
            }
            Some(comment) => ("Updated", self.update_method.clone(), self.build_comment_url(comment)?),
            None => ("Created", Method::POST, self.api.build_url(&self.comments_path)),
        };
        self.api.send_request(method, &url, Some(&json!({ "body": body })))?;
        Ok(format!("{verb} the comment on {}.", self.name))
    }

    /// Checks both conditions, because anyone can paste `MARKER` and the token's account may post other comments.
    fn is_own_comment(&self, comment: &Value) -> bool {
        let author = comment.pointer(self.author_pointer).and_then(Value::as_str);
        author == Some(&self.login) && comment["body"].as_str().is_some_and(|body| body.starts_with(MARKER))
    }

    fn build_comment_url(&self, comment: &Value) -> Result<String, Diagnostic> {
        let id = comment["id"].as_u64().ok_or_else(|| create_response_error(&self.comments_path))?;
        Ok(self.api.build_url(&format!("{}/{id}", self.comment_path)))
    }
}
