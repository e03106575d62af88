//! `comment`, on a pull request in a Gitea server that the test starts on a loopback port.

use super::{create_pull_request_record, save_record};
use crate::project::{Output, Project};
use faultseed_model::fixture::{create_caught_verdict, create_missed_verdict};
use faultseed_model::{MissCause, RunRecord};
use serde_json::{Value, json};
use std::net::{TcpListener, TcpStream};
use std::os::unix::fs::{MetadataExt, chown};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::time::Duration;
use tempfile::TempDir;

const NOBODY_UID: u32 = 65534;

/// Disables every feature that would open an outbound connection.
const SETTINGS: &str = "
[database]
DB_TYPE = sqlite3
[security]
INSTALL_LOCK = true
[cron]
ENABLED = false
[cron.update_checker]
ENABLED = false
[actions]
ENABLED = false
[server]
HTTP_ADDR = 127.0.0.1
DISABLE_SSH = true
OFFLINE_MODE = true
";

struct Gitea {
    home: TempDir,
    url: String,
    server: Option<Child>,
}

impl Gitea {
    fn start() -> Gitea {
        let address = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
        let mut gitea = Gitea { home: tempfile::tempdir().unwrap(), url: format!("http://{address}"), server: None };
        let settings = gitea.home.path().join("app.ini");
        fs_err::write(&settings, format!("{SETTINGS}HTTP_PORT = {}\nROOT_URL = {}\n", address.port(), gitea.url))
            .unwrap();
        if settings.metadata().unwrap().uid() == 0 {
            [gitea.home.path(), &settings]
                .iter()
                .for_each(|path| chown(path, Some(NOBODY_UID), Some(NOBODY_UID)).unwrap());
        }
        Output::from_command(&mut gitea.create_command("migrate")).assert_exit_code(0);
        gitea.server = Some(gitea.create_command("web").stdout(Stdio::null()).spawn().unwrap());
        let mut polls = (0..600).inspect(|_| std::thread::sleep(Duration::from_millis(100)));
        assert!(polls.any(|_| TcpStream::connect(address).is_ok()), "Gitea did not start");
        gitea
    }

    /// Gitea refuses to run as root, so the command runs as the owner of `self.home`.
    fn create_command(&self, arguments: &str) -> Command {
        let home = self.home.path();
        let owner = home.metadata().unwrap();
        let directories = std::env::split_paths(&std::env::var_os("PATH").unwrap()).collect::<Vec<_>>();
        let program = directories.iter().map(|directory| directory.join("gitea")).find(|path| path.is_file());
        let mut command = Command::new(program.expect("gitea is on PATH"));
        command.args(arguments.split(' ')).arg("--config").arg(home.join("app.ini")).arg("--work-path").arg(home);
        command.current_dir(home).env("HOME", home).env("USER", "gitea").uid(owner.uid()).gid(owner.gid());
        command
    }

    /// Returns the new user's token.
    fn add_user(&self, name: &str, scopes: &str) -> String {
        let details = format!("--username {name} --email {name}@example.invalid --must-change-password=false");
        Output::from_command(&mut self.create_command(&format!("admin user create {details} --random-password")))
            .assert_exit_code(0);
        let request = format!("admin user generate-access-token --username {name} --scopes {scopes} --raw");
        Output::from_command(&mut self.create_command(&request))
            .assert_exit_code(0)
            .stdout
            .trim()
            .lines()
            .last()
            .unwrap()
            .into()
    }

    fn call_api(&self, token: &str, method: &str, path: &str, body: Value) -> Value {
        let request = ureq::http::Request::builder().method(method).uri(format!("{}/api/v1/{path}", self.url));
        let request =
            request.header("authorization", format!("token {token}")).header("content-type", "application/json");
        let agent = ureq::Agent::config_builder().proxy(None).allow_non_standard_methods(true).build().new_agent();
        let mut response = agent.run(request.body(body.to_string()).unwrap()).unwrap();
        serde_json::from_str(&response.body_mut().read_to_string().unwrap()).unwrap()
    }
}

impl Drop for Gitea {
    fn drop(&mut self) {
        if let Some(server) = &mut self.server {
            server.kill().unwrap();
            server.wait().unwrap();
        }
    }
}

/// Creates a record whose source text contains a mention of `owner`, an issue reference and a closing code fence.
fn create_record_with_markup(head: &str) -> RunRecord {
    let missing_input = "no test has `\"`@owner #1 <img src=x> https://example.invalid\" == b` here".into();
    create_pull_request_record(head).with_file("src/b.rs", "f(\"\n```\n@owner <h1>\n\")").with_fault(
        "\"\n```\n@owner <h1>\n\"",
        "\"\"",
        create_missed_verdict(MissCause::NeverDiffered { missing_input }),
    )
}

#[test]
#[ignore = "needs gitea; see tests/e2e/ci/services.sh"]
fn the_comment_is_created_and_then_updated_on_a_real_pull_request() {
    let gitea = Gitea::start();
    let owner = gitea.add_user("owner", "all");
    let bot = gitea.add_user("bot", "write:issue,read:repository,read:user");
    let post = |path, body| gitea.call_api(&owner, "POST", path, body);
    post("user/repos", json!({ "name": "demo", "auto_init": true, "default_branch": "main" }));
    let commit = post("repos/owner/demo/contents/src/lib.rs", json!({ "content": "Cg==", "new_branch": "change" }));
    let head = commit["commit"]["sha"].as_str().unwrap();
    post("repos/owner/demo/pulls", json!({ "title": "Change", "base": "main", "head": "change" }));
    let foreign_comment = "<!-- cargo-faultseed -->\nNot the bot's.";
    post("repos/owner/demo/issues/1/comments", json!({ "body": foreign_comment }));

    let project = Project::new("");
    let post_comment = |record: &RunRecord| {
        save_record(&project, "report", record);
        let mut command = project.create_command(&["comment", "report"]);
        command.env("GITHUB_SERVER_URL", &gitea.url).env("GITHUB_API_URL", format!("{}/api/v1", gitea.url));
        command.env("GITHUB_REPOSITORY", "owner/demo").env("GITHUB_REF", "refs/pull/1/head");
        Output::from_command(command.env("FAULTSEED_TOKEN", &bot).env("NO_PROXY", "*")).assert_exit_code(0)
    };
    let fetch_bodies = || {
        let comments = gitea.call_api(&owner, "GET", "repos/owner/demo/issues/1/comments", Value::Null);
        comments
            .as_array()
            .unwrap()
            .iter()
            .map(|comment| comment["body"].as_str().unwrap().to_owned())
            .collect::<Vec<_>>()
    };

    post_comment(&create_record_with_markup(head)).assert_contains("Created the comment on #1");
    assert!(fetch_bodies()[1].contains("2 faults missed"));
    let page = ureq::get(format!("{}/owner/demo/pulls/1", gitea.url)).config().proxy(None).build().call();
    let page = page.unwrap().body_mut().read_to_string().unwrap();
    assert!(page.contains("language-diff") && page.contains(&format!("/blob/{head}/src/lib.rs#L2\"")));
    for markup in ["class=\"mention", "class=\"ref-issue", "<img src=\"x", "href=\"https://example.invalid"] {
        assert!(!page.contains(markup), "{markup}");
    }

    post_comment(&create_pull_request_record("0123456789")).assert_contains("nothing was posted");
    let mut fixed = create_pull_request_record(head);
    fixed.faults[1].verdict = create_caught_verdict();
    post_comment(&fixed).assert_contains("Updated the comment on #1");
    let bodies = fetch_bodies();
    assert_eq!((bodies.len(), &*bodies[0]), (2, foreign_comment));
    assert!(bodies[1].contains("no fault was missed"));
}
