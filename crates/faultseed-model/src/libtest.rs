//! Parses libtest's text output.

/// One line such as `test parse::empty - should panic ... ok`.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct ResultLine<'output> {
    pub name: &'output str,
    /// `should panic`, `compile` or `compile fail`.
    pub tag: Option<&'output str>,
    /// Empty while the test runs. It may contain the output of child processes.
    pub status: &'output str,
}

pub fn parse_results(output: &str) -> impl Iterator<Item = ResultLine<'_>> {
    output.lines().filter_map(|line| {
        let (label, status) = line.strip_prefix("test ")?.split_once(" ...")?;
        let tagged =
            label.rsplit_once(" - ").filter(|(_, tag)| ["should panic", "compile", "compile fail"].contains(tag));
        Some(ResultLine {
            name: tagged.map_or(label, |(name, _)| name),
            tag: tagged.map(|(_, tag)| tag),
            status: status.trim(),
        })
    })
}

/// Whether `output` has a `test result:` line that continues with `result`.
pub fn has_summary(output: &str, result: &str) -> bool {
    output.contains(&format!("\ntest result: {result}"))
}

/// Returns the test names in the output of `--list`.
pub fn parse_test_list(output: &str) -> impl Iterator<Item = &str> {
    output.lines().filter_map(|line| line.strip_suffix(": test").or(line.strip_suffix(": benchmark")))
}

/// Returns the name and the captured output of each failed test.
pub fn parse_failure_reports(output: &str) -> impl Iterator<Item = (&str, &str)> {
    output.split("\n---- ").skip(1).filter_map(|section| {
        let (name, report) = section.split_once(" stdout ----\n")?;
        Some((name, report.split("\nfailures:\n").next().unwrap_or(report)))
    })
}

/// Shortens a long `output` to the text from its last panic, and if that is still long, to its start and end.
pub fn truncate_output(output: &str) -> String {
    const HALF: usize = 400;
    let lines = output.lines().filter(|line| !line.starts_with("note: run with `RUST_BACKTRACE"));
    let text = lines.collect::<Vec<&str>>().join("\n");
    let text = text.trim();
    if text.len() <= 2 * HALF {
        return text.into();
    }
    // The panic message is more useful than the output before it.
    let from_panic = text.rfind("thread '").map_or(text, |at| &text[at..]);
    if from_panic.len() <= 2 * HALF {
        return from_panic.into();
    }
    let (head, tail) = (from_panic.floor_char_boundary(HALF), from_panic.ceil_char_boundary(from_panic.len() - HALF));
    format!("{}\n...\n{}", &from_panic[..head], &from_panic[tail..])
}

#[cfg(test)]
mod tests {
    use super::*;

    const OUTPUT: &str = "running 3 tests\ntest a - should panic ... ok\ntest src/lib.rs - f (line 3) ... FAILED\ntest c ... \n\nfailures:\n\n---- src/lib.rs - f (line 3) stdout ----\nboom\n\nfailures:\n    x\n\ntest result: FAILED.";

    #[test]
    fn results_split_names_from_tags() {
        let found: Vec<_> = parse_results(OUTPUT).map(|result| (result.name, result.tag, result.status)).collect();
        assert_eq!(
            found,
            [("a", Some("should panic"), "ok"), ("src/lib.rs - f (line 3)", None, "FAILED"), ("c", None, "")]
        );
    }

    #[test]
    fn reports_end_before_the_list_of_failures() {
        assert_eq!(parse_failure_reports(OUTPUT).collect::<Vec<_>>(), [("src/lib.rs - f (line 3)", "boom\n")]);
    }

    #[test]
    fn a_long_output_is_cut_to_its_panic() {
        let output = format!("{}\nthread 't' panicked at a.rs:1:1:\nboom", "é".repeat(900));
        assert_eq!(truncate_output(&output), "thread 't' panicked at a.rs:1:1:\nboom");
        assert!(truncate_output(&"é".repeat(900)).len() < 820);
    }
}
