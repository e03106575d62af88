//! A JSON API client that sends its token to a single origin.

use super::text::sanitize_for_log;
use crate::console;
use crate::job::read_variable;
use faultseed_model::Diagnostic;
use serde_json::Value;
use std::sync::Arc;
use std::time::{Duration, SystemTime};
use ureq::http::{HeaderMap, Method, Request, StatusCode, Uri};
use ureq::tls::{PemItem, RootCerts, TlsConfig, parse_pem};

const MAX_ATTEMPTS: u32 = 5;
const MAX_REDIRECTS: u32 = 5;
const MAX_PAGES: u32 = 1000;
const INITIAL_RETRY_DELAY: Duration = Duration::from_secs(1);
const MAX_RETRY_DELAY: Duration = Duration::from_secs(15 * 60);
const REQUEST_TIMEOUT: Duration = Duration::from_secs(30);
/// Fits a page of 100 comments of GitLab's maximum length.
const MAX_RESPONSE_BYTES: u64 = 128 << 20;

pub struct Api {
    agent: ureq::Agent,
    root: String,
    credential: (&'static str, String),
    /// The help text for a rejected token.
    token_help: &'static str,
}

pub struct ApiResponse {
    headers: HeaderMap,
    pub body: Value,
}

pub enum ApiError {
    /// The request may succeed if it is retried after the delay.
    Transient(Diagnostic, RetryDelay),
    /// The token lacks the permission for the request.
    Denied(Diagnostic),
    Permanent(Diagnostic),
}

pub enum RetryDelay {
    Fixed(Duration),
    Exponential(Duration),
}

impl From<Diagnostic> for ApiError {
    fn from(diagnostic: Diagnostic) -> ApiError {
        ApiError::Permanent(diagnostic)
    }
}

impl From<ApiError> for Diagnostic {
    fn from(error: ApiError) -> Diagnostic {
        let (ApiError::Transient(diagnostic, _) | ApiError::Denied(diagnostic) | ApiError::Permanent(diagnostic)) =
            error;
        diagnostic
    }
}

/// Calls `attempt` up to `MAX_ATTEMPTS` times, while it fails with `ApiError::Transient`.
pub fn retry_with_backoff<T>(mut attempt: impl FnMut() -> Result<T, ApiError>) -> Result<T, ApiError> {
    let mut failure_count = 0;
    loop {
        let (diagnostic, delay) = match attempt() {
            Err(ApiError::Transient(diagnostic, RetryDelay::Fixed(delay))) => (diagnostic, delay),
            Err(ApiError::Transient(diagnostic, RetryDelay::Exponential(initial_delay))) => {
                (diagnostic, initial_delay * (1 << failure_count))
            }
            result => return result,
        };
        failure_count += 1;
        if failure_count == MAX_ATTEMPTS {
            return Err(diagnostic
                .help(format!("the request failed {failure_count} times; run the job again later"))
                .into());
        } else if delay > MAX_RETRY_DELAY {
            return Err(diagnostic
                .help(format!("run the job again in {} minutes", delay.as_secs().div_ceil(60)))
                .into());
        }
        console::print_status(&format!(
            "{}; trying again in {:.1} s",
            sanitize_for_log(&diagnostic.message),
            delay.as_secs_f32()
        ));
        std::thread::sleep(delay);
    }
}

impl Api {
    /// `credential` is the name and the value of the header that holds the token.
    pub fn new(root: &str, credential: (&'static str, String), token_help: &'static str) -> Result<Api, Diagnostic> {
        if parse_origin(root).is_none() {
            return Err(Diagnostic::usage(format!("`{root}` is not an HTTP URL")).help("start it with `https://`"));
        }
        #[allow(deprecated, reason = "rustls' default provider needs a much longer C build")]
        let tls = TlsConfig::builder()
            .unversioned_rustls_crypto_provider(Arc::new(rustls::crypto::ring::default_provider()))
            .root_certs(load_root_certificates()?);
        let config = ureq::Agent::config_builder()
            .tls_config(tls.build())
            .user_agent(concat!("cargo-faultseed/", env!("CARGO_PKG_VERSION")))
            .timeout_global(Some(REQUEST_TIMEOUT))
            .http_status_as_error(false)
            // `send_request` follows redirects itself, to preserve the method and to keep the token on one origin.
            .max_redirects(0);
        Ok(Api { agent: config.build().new_agent(), root: root.trim_end_matches('/').into(), credential, token_help })
    }

    pub fn build_url(&self, path: &str) -> String {
        format!("{}/{path}", self.root)
    }

    pub fn get_json(&self, path: &str) -> Result<Value, ApiError> {
        Ok(retry_with_backoff(|| self.send_request(Method::GET, &self.build_url(path), None))?.body)
    }

    /// Returns the items that satisfy `predicate`, from every page of a list. `path` must end in `?` or `&`.
    pub fn list_items(&self, path: &str, predicate: impl Fn(&Value) -> bool) -> Result<Vec<Value>, ApiError> {
        let first_url = self.build_url(&format!("{path}per_page=100"));
        let (mut url, mut items) = (first_url.clone(), Vec::new());
        for _ in 0..MAX_PAGES {
            let response = retry_with_backoff(|| self.send_request(Method::GET, &url, None))?;
            let page = response.body.as_array().ok_or_else(|| create_response_error(&url))?;
            items.extend(page.iter().filter(|item| predicate(item)).cloned());
            let numbered_url =
                get_header(&response.headers, "x-next-page").map(|page| format!("{first_url}&page={page}"));
            match numbered_url.or_else(|| find_next_link(&response.headers)) {
                Some(next) => url = next,
                None => return Ok(items),
            }
        }
        Err(Diagnostic::cannot_run(format!("`{first_url}` has more than {MAX_PAGES} pages")).into())
    }

    /// Sends one request without retrying, and follows redirects within the API's origin.
    pub fn send_request(&self, method: Method, url: &str, body: Option<&Value>) -> Result<ApiResponse, ApiError> {
        let api_origin = parse_origin(&self.root).unwrap_or_default();
        let mut url = url.to_owned();
        for _ in 0..=MAX_REDIRECTS {
            if url.starts_with('/') && !url.starts_with("//") {
                url.insert_str(0, &api_origin);
            }
            if parse_origin(&url).as_ref() != Some(&api_origin) {
                let message = format!("the server redirected to `{url}`, but the token is only for `{api_origin}`");
                return Err(Diagnostic::cannot_run(message)
                    .help("set the job's API URL variable to the current URL")
                    .into());
            }
            let (status, response) = self
                .execute_request(&method, &url, body)
                .map_err(|error| classify_transport_error(&api_origin, &error))?;
            match get_header(&response.headers, "location") {
                Some(location) if status.is_redirection() => url = location.into(),
                _ if status.is_success() => return Ok(response),
                _ => {
                    return Err(self.classify_error_response(
                        format!("{method} {url} returned {status}"),
                        status,
                        &response,
                    ));
                }
            }
        }
        Err(Diagnostic::cannot_run(format!("`{url}` exceeds {MAX_REDIRECTS} redirects")).into())
    }

    fn execute_request(
        &self,
        method: &Method,
        url: &str,
        body: Option<&Value>,
    ) -> Result<(StatusCode, ApiResponse), ureq::Error> {
        let request = Request::builder().method(method).uri(url).header("accept", "application/json");
        let request = request.header(self.credential.0, &self.credential.1);
        let response = match body {
            Some(body) => self.agent.run(request.header("content-type", "application/json").body(body.to_string())?)?,
            None => self.agent.run(request.body(())?)?,
        };
        let (parts, mut content) = response.into_parts();
        let bytes = content.with_config().limit(MAX_RESPONSE_BYTES).read_to_vec()?;
        Ok((
            parts.status,
            ApiResponse { headers: parts.headers, body: serde_json::from_slice(&bytes).unwrap_or_default() },
        ))
    }

    fn classify_error_response(&self, message: String, status: StatusCode, response: &ApiResponse) -> ApiError {
        let server_message = response.body["message"].as_str().or(response.body["error"].as_str());
        let diagnostic = Diagnostic { cause: server_message.map(String::from), ..Diagnostic::cannot_run(message) };
        let parse_seconds = |name| get_header(&response.headers, name)?.parse().ok().map(Duration::from_secs);
        let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
        let reset = parse_seconds("x-ratelimit-reset")
            .filter(|_| get_header(&response.headers, "x-ratelimit-remaining") == Some("0"));
        let requested_delay = parse_seconds("retry-after").or(reset.map(|reset| reset.saturating_sub(now)));
        // GitHub requires at least one second between writes.
        let requested_delay = requested_delay.map(|delay| RetryDelay::Fixed(delay.max(Duration::from_secs(1))));
        let is_rate_limited = requested_delay.is_some()
            || server_message.is_some_and(|server_message| server_message.to_lowercase().contains("rate limit"));
        let default_delay = match status.as_u16() {
            429 => Duration::from_secs(60),
            403 if is_rate_limited => Duration::from_secs(60),
            408 | 500 | 502.. => INITIAL_RETRY_DELAY,
            401 | 403..=405 | 501 => return ApiError::Denied(diagnostic.help(self.token_help)),
            _ => return ApiError::Permanent(diagnostic),
        };
        ApiError::Transient(diagnostic, requested_delay.unwrap_or(RetryDelay::Exponential(default_delay)))
    }
}

fn classify_transport_error(server: &str, error: &ureq::Error) -> ApiError {
    let diagnostic = Diagnostic::cannot_run(format!("cannot connect to `{server}`")).cause(error);
    match error {
        ureq::Error::Http(_) => {
            diagnostic.help("check the token and the repository's name for invalid characters").into()
        }
        _ if error.to_string().contains("certificate") => diagnostic
            .help("if the server uses a private certificate authority, set `SSL_CERT_FILE` to its PEM file")
            .into(),
        _ => ApiError::Transient(diagnostic, RetryDelay::Exponential(INITIAL_RETRY_DELAY)),
    }
}

pub fn create_response_error(resource: &str) -> Diagnostic {
    Diagnostic::cannot_run(format!("the response for `{resource}` does not match the API's schema"))
        .help("check that the job's API URL is that of the API, not of the web site or a proxy's login page")
}

fn load_root_certificates() -> Result<RootCerts, Diagnostic> {
    let Some(path) = read_variable("CI_SERVER_TLS_CA_FILE").or_else(|| read_variable("SSL_CERT_FILE")) else {
        return Ok(RootCerts::WebPki);
    };
    let certificate = |item| if let Ok(PemItem::Certificate(certificate)) = item { Some(certificate) } else { None };
    Ok(RootCerts::from(parse_pem(&fs_err::read(path)?).filter_map(certificate)))
}

/// Returns the normalized `scheme://host:port` of `url`, or `None` if it is not an HTTP URL.
fn parse_origin(url: &str) -> Option<String> {
    let uri: Uri = url.parse().ok()?;
    let default_port = match uri.scheme_str()? {
        "http" => 80,
        "https" => 443,
        _ => return None,
    };
    Some(format!("{}://{}:{}", uri.scheme_str()?, uri.host()?.to_lowercase(), uri.port_u16().unwrap_or(default_port)))
}

fn get_header<'response>(headers: &'response HeaderMap, name: &str) -> Option<&'response str> {
    headers.get(name)?.to_str().ok().map(str::trim).filter(|value| !value.is_empty())
}

fn find_next_link(headers: &HeaderMap) -> Option<String> {
    let mut links = get_header(headers, "link")?.split('<').filter_map(|link| link.split_once('>'));
    links.find(|(_, parameters)| parameters.contains("rel=\"next\"")).map(|(url, _)| url.into())
}
