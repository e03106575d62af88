//! Reads the failures from a JUnit file.

use crate::failures::group_failures;
use camino::Utf8Path;
use faultseed_model::statistics::FailureGroup;
use faultseed_model::{Diagnostic, Span};
use jiff::civil::Date;
use quick_xml::events::{BytesStart, Event};
use quick_xml::{Reader, XmlVersion};

#[derive(Default)]
struct ParsedTestCase {
    name: String,
    /// Nextest uses other elements for a test that passed on a retry, so this is false for a flaky test.
    failed: bool,
    output: String,
    /// The `message` attribute of the failure. Some producers write nothing else.
    summary: String,
}

#[derive(Default)]
struct JunitParser {
    /// The `name` attribute of the root element.
    name: Option<String>,
    has_suite: bool,
    date: Option<Date>,
    depth: u32,
    current_case: Option<ParsedTestCase>,
    /// `(test name, output)` pairs.
    failures: Vec<(String, String)>,
}

/// Returns the date of the run and its grouped failures. `path` is used in error messages.
pub fn parse_junit(path: &Utf8Path, text: &str) -> Result<(Option<Date>, Vec<FailureGroup>), Diagnostic> {
    let text = text.trim_start_matches('\u{feff}');
    let create_error = |reason: &str| {
        Diagnostic::usage(format!("`{path}` {reason}"))
            .help("name the JUnit file of a test run, or the directory that `cargo faultseed run` wrote")
    };
    let mut reader = Reader::from_str(text);
    reader.config_mut().expand_empty_elements = true;
    let mut parser = JunitParser::default();
    if let Err(error) = parser.read_events(&mut reader) {
        let offset = text.floor_char_boundary(reader.error_position().max(reader.buffer_position()) as usize);
        return Err(create_error("is not well-formed XML")
            .with_location(path, text, Span::from(offset..offset))
            .cause(error));
    }
    if !parser.has_suite {
        return Err(create_error("is not a JUnit file: it has no `testsuite` element"));
    } else if parser.depth > 0 {
        return Err(create_error("is truncated"));
    } else if parser.name.as_deref() == Some("faultseed") {
        return Err(create_error("lists seeded faults, not real ones"));
    }
    let groups = group_failures(parser.failures.iter().map(|(name, output)| (name.clone(), output.as_str())));
    Ok((parser.date, groups))
}

impl JunitParser {
    fn read_events(&mut self, reader: &mut Reader<&[u8]>) -> Result<(), quick_xml::Error> {
        loop {
            match reader.read_event()? {
                Event::Start(element) => self.handle_start_tag(&element)?,
                Event::End(element) => {
                    self.depth -= 1;
                    self.append_output("\n\n");
                    if element.local_name().as_ref() == "testcase"
                        && let Some(case) = self.current_case.take().filter(|case| case.failed)
                    {
                        self.failures.push((case.name, case.output + &case.summary));
                    }
                }
                Event::Text(text) => self.append_output(&text.xml10_content()),
                Event::CData(text) => self.append_output(&text.xml10_content()),
                Event::GeneralRef(name) => {
                    self.append_output(&quick_xml::escape::unescape(&format!("&{};", name.xml10_content()))?)
                }
                Event::Eof => return Ok(()),
                _ => {}
            }
        }
    }

    fn handle_start_tag(&mut self, element: &BytesStart<'_>) -> Result<(), quick_xml::Error> {
        let read_attribute = |name: &str| -> Result<Option<String>, quick_xml::Error> {
            let value = element.try_get_attribute(name)?.map(|value| value.normalized_value(XmlVersion::Implicit1_0));
            Ok(value.transpose()?.map(String::from))
        };
        self.depth += 1;
        match (element.local_name().as_ref(), &mut self.current_case) {
            (kind @ ("testsuites" | "testsuite"), _) => {
                self.has_suite = true;
                self.date =
                    self.date.or(read_attribute("timestamp")?.and_then(|timestamp| timestamp.get(..10)?.parse().ok()));
                if kind == "testsuites" {
                    self.name = read_attribute("name")?;
                }
            }
            ("testcase", _) => {
                self.current_case = Some(ParsedTestCase {
                    name: read_attribute("name")?.unwrap_or_default(),
                    ..ParsedTestCase::default()
                })
            }
            ("failure" | "error", Some(case)) => {
                case.failed = true;
                case.summary = read_attribute("message")?.unwrap_or_default();
            }
            _ => {}
        }
        Ok(())
    }

    fn append_output(&mut self, text: &str) {
        if let Some(case) = &mut self.current_case {
            case.output += text;
        }
    }
}
