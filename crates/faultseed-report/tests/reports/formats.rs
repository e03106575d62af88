//! The machine-readable formats parse, agree with the record's counts, and escape untrusted text.

use crate::samples::*;
use faultseed_model::coverage::Criterion;
use faultseed_model::{BaselineStatus, RunRecord};
use faultseed_report::{ci, cobertura, diff, dot, html, lcov, mutation, terminal};
use quick_xml::events::Event;
use serde_json::Value;
use std::io::{self, Write};

/// Parses all of `xml`, and counts its elements named `name`.
fn count_elements(xml: &str, name: &str) -> usize {
    let (mut reader, mut count, mut depth) = (quick_xml::Reader::from_str(xml), 0, 0);
    reader.config_mut().expand_empty_elements = true;
    loop {
        match reader.read_event().unwrap() {
            Event::Start(element) => {
                assert!(element.attributes().all(|attribute| attribute.is_ok()), "{element:?}");
                count += usize::from(element.local_name().as_ref() == name);
                depth += 1;
            }
            Event::End(_) => depth -= 1,
            Event::Eof => break,
            _ => {}
        }
    }
    assert_eq!(depth, 0);
    count
}

fn parse_json(text: &str) -> Value {
    serde_json::from_str(text).unwrap()
}

fn count_items(array: &Value) -> usize {
    array.as_array().unwrap().len()
}

#[test]
fn finding_formats_list_every_unaccepted_miss() {
    for (name, record) in list_variations() {
        let counts = [
            count_items(&parse_json(&ci::render_sarif(&record))["runs"][0]["results"]),
            count_items(&parse_json(&ci::render_code_quality(&record))),
            count_elements(&ci::render_junit(&record), "failure"),
            terminal::render_all_misses(&record, "".into()).matches("missed[").count(),
        ];
        assert_eq!(counts, [record.count_verdicts().open_miss_count() as usize; 4], "{name}");
    }
}

#[test]
fn fault_formats_list_every_fault() {
    for (name, record) in list_variations() {
        let mutation = parse_json(&write_to_string(&record, mutation::write));
        let (junit, page) = (ci::render_junit(&record), write_to_string(&record, html::write));
        let (_, page_faults) = page.split_once("id=\"data-faults\">").unwrap();
        let counts = [
            mutation["files"].as_object().unwrap().values().map(|file| count_items(&file["mutants"])).sum(),
            count_items(&parse_json(&write_to_string(&record, terminal::write_list_json))),
            count_elements(&junit, "testcase") - count_elements(&junit, "error"),
            count_items(&parse_json(page_faults.split_once("</script>").unwrap().0)),
        ];
        assert_eq!(counts, [record.faults.len(); 4], "{name}");
        assert_eq!(count_elements(&ci::render_badge(&record), "svg"), 1, "{name}");
    }
}

#[test]
fn lcov_and_cobertura_totals_match_the_record() {
    let record = load_nightly_run();
    let (lcov, xml) = (write_to_string(&record, lcov::write), write_to_string(&record, cobertura::write));
    let sum_field = |key| lcov.lines().filter_map(|line| line.strip_prefix(key)?.parse::<u32>().ok()).sum::<u32>();
    let [functions, branches] = [Criterion::Function, Criterion::Branch].map(|key| record.coverage.totals[&key]);
    assert_eq!(["FNH:", "FNF:"].map(sum_field), [functions.covered, functions.total]);
    assert_eq!(["BRH:", "BRF:"].map(sum_field), [branches.covered, branches.total]);
    assert_eq!(count_elements(&xml, "line"), sum_field("LF:") as usize);
    assert_contains(&xml, &format!("lines-covered=\"{}\"", sum_field("LH:")));
    assert_contains(&xml, &format!("branches-covered=\"{}\" branches-valid=\"{}\"", branches.covered, branches.total));
}

#[test]
fn patch_applies_the_fault() {
    let record = load_nightly_run();
    for fault in record.faults.iter().map(|evaluated| &evaluated.fault) {
        let (patch, source) = (diff::render_patch(&record, fault), &record.file(fault.file).text);
        assert_eq!(diffy::apply(source, &diffy::Patch::from_str(&patch).unwrap()).unwrap(), fault.apply(source));
    }
}

#[test]
fn graph_has_every_edge_and_marks_the_untaken_ones() {
    let record = load_nightly_run();
    for function in &record.coverage.functions {
        let graph = dot::render_graph(&record, function);
        let edges = Vec::from_iter(function.graph.iter().flat_map(|node| &node.edges));
        assert_eq!(graph.lines().filter(|line| line.split_whitespace().nth(1) == Some("->")).count(), edges.len());
        assert_eq!(graph.matches("style=dashed").count(), edges.iter().filter(|edge| !edge.is_taken).count());
    }
}

#[test]
fn each_format_escapes_its_own_metacharacters() {
    const TEXT: &str = "a,b%\r{c}[d]\\\"&<e>`www.f.g`\x7f";
    let mut record = load_pull_request_run();
    record.faults.retain(|evaluated| evaluated.is_open_miss());
    (record.faults[0].fault.description, record.faults[0].fault.function) = (TEXT.into(), TEXT.into());
    record.coverage.functions[0].name = TEXT.into();
    (record.tests[0].name, record.tests[0].baseline_status) =
        (TEXT.into(), BaselineStatus::Fails { output: TEXT.into() });
    let record = RunRecord { faults: record.faults[..1].to_vec(), change: Default::default(), ..record };
    for (output, expected) in [
        (ci::render_summary(&record), r#"`` a,b%␍{c}[d]\"&<e>`www.f.g`␡ ``"#),
        (ci::render_annotations(&record), "::a,b%25␍{c}"),
        (ci::render_sarif(&record), r#"{{c}}\\[d\\]\\\\\""#),
        (ci::render_junit(&record), "&quot;&amp;&lt;e&gt;"),
        (write_to_string(&record, lcov::write), ",a;b%␍"),
        (dot::render_graph(&record, &record.coverage.functions[0]), r#"[d]\\\"&amp;<e>"#),
        (render_summary(&record), "a,b%␍{c}"),
    ] {
        assert_contains(&output, expected);
        assert!(!output.contains(['\r', '\x7f']), "{output}");
    }
}

/// A writer whose write number `failing_write`, counted from 1, fails. All other writes succeed.
struct FailingWriter {
    write_count: usize,
    failing_write: usize,
}

impl Write for FailingWriter {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.write_count += 1;
        if self.write_count == self.failing_write { Err(io::ErrorKind::StorageFull.into()) } else { Ok(bytes.len()) }
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

#[test]
fn write_errors_are_propagated() {
    let record = load_pull_request_run();
    for write in [html::write, mutation::write, lcov::write, cobertura::write, terminal::write_list_json] {
        let mut counter = FailingWriter { write_count: 0, failing_write: 0 };
        write(&record, &mut counter).unwrap();
        let total = counter.write_count;
        for failing_write in (1..total).step_by(total / 150 + 1).chain([total]) {
            let result = write(&record, &mut FailingWriter { write_count: 0, failing_write });
            assert!(result.is_err(), "write {failing_write} of {total}");
        }
    }
}
