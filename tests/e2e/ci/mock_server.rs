//! A mock of the comment APIs of GitHub and GitLab, on a loopback port.

use serde_json::{Value, json};
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex, MutexGuard};

pub const TOKEN: &str = "s3cret-token";
const PAGE_SIZE: usize = 2;

#[derive(Default)]
pub struct ServerState {
    pub head: String,
    /// The author and body of each comment. The id of a comment is its index, and a deleted one has an empty author.
    pub comments: Vec<(String, String)>,
    /// The open pull requests.
    pub pulls: Vec<Value>,
    /// Each one replaces the response to the first request that starts with its `request`.
    pub injected_responses: Vec<InjectedResponse>,
    /// The method and path of each received request, such as `GET /user`.
    pub requests: Vec<String>,
}

pub struct InjectedResponse {
    pub request: &'static str,
    /// The status line, followed by any header lines.
    pub head: String,
    pub message: String,
    /// The server applies the request despite the injected response.
    pub is_applied: bool,
}

impl InjectedResponse {
    pub fn new(request: &'static str, head: &str, message: &str) -> InjectedResponse {
        InjectedResponse { request, head: head.into(), message: message.into(), is_applied: false }
    }
}

pub struct MockServer {
    pub url: String,
    state: Arc<Mutex<ServerState>>,
}

impl MockServer {
    pub fn start(head: &str) -> MockServer {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let state = Arc::new(Mutex::new(ServerState { head: head.into(), ..ServerState::default() }));
        let server = MockServer { url: url.clone(), state: state.clone() };
        std::thread::spawn(move || {
            listener.incoming().for_each(|stream| handle_connection(stream.unwrap(), &url, &state))
        });
        server
    }

    pub fn lock_state(&self) -> MutexGuard<'_, ServerState> {
        self.state.lock().unwrap()
    }

    pub fn list_write_requests(&self) -> Vec<String> {
        let is_write = |request: &&String| !request.starts_with("GET") && !request.contains("graphql");
        self.lock_state().requests.iter().filter(is_write).cloned().collect()
    }
}

fn handle_connection(stream: TcpStream, url: &str, state: &Mutex<ServerState>) {
    let mut reader = BufReader::new(&stream);
    let head: Vec<String> = reader.by_ref().lines().map(Result::unwrap).take_while(|line| !line.is_empty()).collect();
    let find_header = |name: &str| head.iter().find_map(|line| line.strip_prefix(name));
    let mut body = vec![0; find_header("content-length: ").map_or(0, |length| length.parse().unwrap())];
    reader.read_exact(&mut body).unwrap();
    let body: Value = serde_json::from_slice(&body).unwrap_or_default();
    let request = head[0].trim_end_matches(" HTTP/1.1");

    let mut state = state.lock().unwrap();
    state.requests.push(request.into());
    let injected = state.injected_responses.iter().position(|injected| request.starts_with(injected.request));
    let is_gitlab = find_header("private-token: ").is_some();
    let (status, response) = match injected.map(|index| state.injected_responses.remove(index)) {
        _ if find_header("private-token: ").or(find_header("authorization: Bearer ")) != Some(TOKEN) => {
            ("401 No".into(), json!({}))
        }
        Some(injected) => {
            if injected.is_applied {
                state.handle_request(request, &body, url, is_gitlab);
            }
            (injected.head, json!({ "message": injected.message }))
        }
        None => state.handle_request(request, &body, url, is_gitlab),
    };
    let response = response.to_string();
    write!(&stream, "HTTP/1.1 {status}\r\nconnection: close\r\ncontent-length: {}\r\n\r\n{response}", response.len())
        .unwrap();
}

impl ServerState {
    fn handle_request(&mut self, request: &str, body: &Value, url: &str, is_gitlab: bool) -> (String, Value) {
        let (route, query) = request.split_once('?').unwrap_or((request, ""));
        let (method, path) = route.split_once(' ').unwrap();
        let parts: Vec<&str> = path.split('/').skip(1).collect();
        let get_comment_body = || body["body"].as_str().unwrap().to_owned();
        let ok = |response| ("200 OK".to_owned(), response);
        match (method, &parts[..]) {
            ("GET", ["user"]) if is_gitlab => ok(json!({ "username": "bot" })),
            ("GET", ["user"]) => ("403 No".into(), json!({ "message": "Resource not accessible by integration" })),
            ("POST", ["graphql"]) => ok(json!({ "data": { "viewer": { "login": "app[bot]" } } })),
            ("GET", ["repos", "o", _, "pulls"]) => ok(json!(self.pulls)),
            ("GET", ["repos", "o", _, "pulls", "7"]) => ok(json!({ "head": { "sha": self.head } })),
            ("GET", ["projects", "5", "merge_requests", "7"]) => ok(json!({ "sha": self.head })),
            ("GET", [.., "7", "comments" | "notes"]) => {
                let page = query.split('&').find_map(|pair| pair.strip_prefix("page="));
                let page: usize = page.map_or(1, |page| page.parse().unwrap());
                let to_json = |(id, (author, body)): (usize, &(String, String))| json!({ "id": id, "body": body, "user": { "login": author }, "author": { "username": author } });
                let comments = self.comments.iter().enumerate().map(to_json);
                let pagination_header = match page + 1 {
                    _ if page * PAGE_SIZE >= self.comments.len() => String::new(),
                    next if is_gitlab => format!("\r\nx-next-page: {next}"),
                    next => format!("\r\nlink: <{url}{path}>; rel=\"first\", <{url}{path}?page={next}>; rel=\"next\""),
                };
                (format!("200 OK{pagination_header}"), comments.skip((page - 1) * PAGE_SIZE).take(PAGE_SIZE).collect())
            }
            ("POST", [.., "7", "comments" | "notes"]) => {
                self.comments.push((if is_gitlab { "bot" } else { "app[bot]" }.into(), get_comment_body()));
                ("201 Created".into(), json!({}))
            }
            ("PATCH", [.., "issues", "comments", id]) | ("PUT", [.., "7", "notes", id]) => {
                self.comments[id.parse::<usize>().unwrap()].1 = get_comment_body();
                ok(json!({}))
            }
            ("DELETE", [.., id]) => {
                self.comments[id.parse::<usize>().unwrap()].0.clear();
                ok(json!({}))
            }
            _ => ("404 Not Found".into(), json!({})),
        }
    }
}
