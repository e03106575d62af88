//! Line and branch coverage as Cobertura XML: a `package` for each package, a `class` for each file.

use crate::line_coverage::{self, FileLines, LineCoverage};
use crate::sources::Sources;
use crate::text;
use faultseed_model::RunRecord;
use faultseed_model::coverage::Ratio;
use quick_xml::Writer;
use quick_xml::events::{BytesDecl, BytesText, Event};
use std::collections::BTreeMap;
use std::io::{self, Write};

type XmlWriter<'out> = Writer<&'out mut dyn Write>;
type Attributes = Vec<(&'static str, String)>;

/// Omits `timestamp`, because Codecov rejects a report whose timestamp is more than 12 hours old.
pub fn write(record: &RunRecord, out: &mut dyn Write) -> io::Result<()> {
    let files = line_coverage::collect_file_lines(&Sources::new(record));
    let mut packages: BTreeMap<&str, Vec<&FileLines<'_>>> = BTreeMap::new();
    for file in &files {
        packages.entry(&record.file(file.file).package).or_default().push(file);
    }
    let all: Vec<_> = files.iter().collect();
    let (lines, branches) = compute_totals(&all);
    let mut overall = create_rate_attributes(&all);
    overall.extend([
        ("lines-covered", lines.covered.to_string()),
        ("lines-valid", lines.total.to_string()),
        ("branches-covered", branches.covered.to_string()),
        ("branches-valid", branches.total.to_string()),
        ("version", record.tool_version.clone()),
    ]);

    let xml = &mut Writer::new_with_indent(out, ' ', 1);
    xml.write_event(Event::Decl(BytesDecl::new("1.0", Some("UTF-8"), None)))?;
    write_element(xml, "coverage", overall, |xml| {
        write_element(xml, "sources", Vec::new(), |xml| {
            xml.create_element("source").write_text_content(BytesText::new(".")).map(drop)
        })?;
        write_element(xml, "packages", Vec::new(), |xml| {
            packages.iter().try_for_each(|(name, files)| write_package(xml, record, name, files))
        })
    })?;
    writeln!(xml.get_mut())
}

fn write_package(xml: &mut XmlWriter<'_>, record: &RunRecord, name: &str, files: &[&FileLines<'_>]) -> io::Result<()> {
    write_element(xml, "package", [vec![("name", name.to_owned())], create_rate_attributes(files)].concat(), |xml| {
        write_element(xml, "classes", Vec::new(), |xml| {
            files.iter().try_for_each(|file| write_class(xml, record, file))
        })
    })
}

fn write_class(xml: &mut XmlWriter<'_>, record: &RunRecord, file: &FileLines<'_>) -> io::Result<()> {
    // Coverage services match these paths against the repository's.
    let path = record.to_repository_path(&record.file(file.file).path);
    write_element(
        xml,
        "class",
        [vec![("name", path.clone()), ("filename", path)], create_rate_attributes(&[file])].concat(),
        |xml| {
            xml.create_element("methods").write_empty()?;
            write_element(xml, "lines", Vec::new(), |xml| {
                file.lines.iter().try_for_each(|(number, line)| write_line(xml, *number, line))
            })
        },
    )
}

fn write_line(xml: &mut XmlWriter<'_>, number: u32, line: &LineCoverage<'_>) -> io::Result<()> {
    let Ratio { covered, total } = line.compute_branch_ratio();
    let mut tag = xml.create_element("line").with_attributes([
        ("number", number.to_string().as_str()),
        ("hits", &line.hits.to_string()),
        ("branch", &(total > 0).to_string()),
    ]);
    if let Some(percent) = (100 * covered).checked_div(total) {
        tag = tag.with_attribute(("condition-coverage", format!("{percent}% ({covered}/{total})").as_str()));
    }
    tag.write_empty().map(drop)
}

fn write_element<'out>(
    xml: &mut XmlWriter<'out>,
    name: &str,
    attributes: Attributes,
    content: impl FnOnce(&mut XmlWriter<'out>) -> io::Result<()>,
) -> io::Result<()> {
    let mut tag = xml.create_element(name);
    for (key, value) in &attributes {
        tag = tag.with_attribute((*key, text::to_single_line(value).as_ref()));
    }
    tag.write_inner_content(content).map(drop)
}

/// Returns the line ratio and the branch ratio.
fn compute_totals(files: &[&FileLines<'_>]) -> (Ratio, Ratio) {
    let lines = files.iter().map(|file| file.compute_line_ratio()).sum();
    (lines, files.iter().map(|file| file.compute_branch_ratio()).sum())
}

fn create_rate_attributes(files: &[&FileLines<'_>]) -> Attributes {
    let (lines, branches) = compute_totals(files);
    // With no branches the branch rate is 1, but with no lines both rates are 0.
    let rate = |ratio: Ratio| match ratio.total {
        0 => u8::from(lines.total > 0).to_string(),
        total => format!("{:.4}", f64::from(ratio.covered) / f64::from(total)),
    };
    let complexity: u32 = files.iter().flat_map(|file| &file.functions).map(|function| function.complexity).sum();
    vec![("line-rate", rate(lines)), ("branch-rate", rate(branches)), ("complexity", complexity.to_string())]
}

#[cfg(test)]
mod tests {
    use crate::line_coverage::fixture::create_covered_record;

    #[test]
    fn reports_lines_and_branches_with_repository_paths() {
        let mut record = create_covered_record();
        record.repository_prefix = "rust".into();
        let mut bytes = Vec::new();
        super::write(&record, &mut bytes).unwrap();
        let xml = String::from_utf8(bytes).unwrap();
        for part in [
            r#"<coverage line-rate="0.6667" branch-rate="0.2500" complexity="3" lines-covered="2" lines-valid="3""#,
            r#"filename="rust/src/a&amp;b.rs""#,
            r#"<line number="1" hits="2" branch="false"/>"#,
            r#"<line number="2" hits="2" branch="true" condition-coverage="50% (1/2)"/>"#,
            r#"<line number="3" hits="0" branch="true" condition-coverage="0% (0/2)"/>"#,
        ] {
            assert!(xml.contains(part), "{part} is not in {xml}");
        }
    }
}
