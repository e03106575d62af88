//! The script of the HTML report, run in the browser that `CHROMIUM` names, or else in `chromium`.

use super::save_record;
use crate::project::{Output, Project};
use faultseed_model::MissCause;
use faultseed_model::fixture::{create_caught_verdict, create_missed_verdict, create_record};

/// Returns the content of `<main>` after the script has rendered the view for the URL `fragment`.
fn render_view(project: &Project, fragment: &str) -> String {
    let mut browser = project.create_program_command(&std::env::var("CHROMIUM").unwrap_or("chromium".into()));
    browser.args(["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync", "--dump-dom"]);
    browser.args(["--disable-background-networking", "--disable-component-update"]);
    #[cfg(unix)]
    if std::os::unix::fs::MetadataExt::uid(&fs_err::metadata(project.path("")).unwrap()) == 0 {
        // Chromium refuses to start as root otherwise.
        browser.arg("--no-sandbox");
    }
    browser.arg(format!("--user-data-dir={}", project.path("profile").display()));
    browser.arg(format!("file://{}#{fragment}", project.path("index.html").display()));
    let page = Output::from_command(&mut browser).assert_exit_code(0).stdout;
    page.split_once("<main>").unwrap().1.split_once("</main>").unwrap().0.to_owned()
}

#[test]
#[ignore = "needs Chromium"]
fn links_and_searches_select_faults_and_source_text_is_escaped() {
    let mut record = create_record()
        .with_file("src/lib.rs", "fn f() {\r\n    a < \"</script><img src=x>\"\r\n}\r\n")
        .with_fault("<", "<=", create_missed_verdict(MissCause::Unchecked))
        .with_file("src/other.rs", "b + c")
        .with_fault("+", "-", create_missed_verdict(MissCause::NeverReached))
        .with_fault("c", "0", create_caught_verdict());
    record.tests[0].name = "<img src=y>".into();
    let project = Project::new("");
    save_record(&project, "out", &record);
    project.run_faultseed(&["report", "out", "--format", "html", "--output", "index.html"]).assert_exit_code(0);
    let find_listed_faults = |view: &str| -> Vec<bool> {
        record.faults.iter().map(|evaluated| view.contains(&format!("id=\"fault-{}\"", evaluated.fault.id))).collect()
    };

    assert_eq!(find_listed_faults(&render_view(&project, "faults")), [true, true, false]);
    assert_eq!(
        find_listed_faults(&render_view(&project, "faults?show=caught,unchecked&search=OTHER.rs")),
        [false, false, true]
    );
    let source = render_view(&project, &format!("source?fault={}", record.faults[0].fault.id));
    assert_eq!(find_listed_faults(&source), [true, false, false]);
    for expected in
        ["<span class=\"code-keyword\">fn</span>", "<mark>&lt;=</mark>", "&lt;img src=x&gt;", "&lt;img src=y&gt;"]
    {
        assert!(source.contains(expected), "{expected} is not in {source}");
    }
    assert!(!source.contains("<img"));
}
