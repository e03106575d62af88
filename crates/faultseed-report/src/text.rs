//! Escapes untrusted text, and formats numbers and lists.

use std::borrow::Cow;

/// Replaces control characters, and so escape sequences, and bidirectional overrides with printable symbols.
/// Tabs and line breaks are kept.
///
/// The result is safe for a terminal, and contains only characters that XML allows.
pub fn escape_control_characters(text: &str) -> Cow<'_, str> {
    if text.chars().all(|character| get_replacement(character).is_none()) {
        return text.into();
    }
    text.replace("\r\n", "\n").chars().map(|character| get_replacement(character).unwrap_or(character)).collect()
}

fn get_replacement(character: char) -> Option<char> {
    match character {
        '\t' | '\n' => None,
        '\0'..='\x1f' => char::from_u32(0x2400 + character as u32),
        '\x7f' => Some('␡'),
        '\u{80}'..='\u{9f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{fffe}' | '\u{ffff}' => {
            Some(char::REPLACEMENT_CHARACTER)
        }
        _ => None,
    }
}

/// Like [`escape_control_characters`], and replaces each line break and the whitespace around it with one space.
pub fn to_single_line(text: &str) -> Cow<'_, str> {
    match escape_control_characters(text) {
        escaped if escaped.contains('\n') => escaped.lines().map(str::trim).collect::<Vec<_>>().join(" ").into(),
        escaped => escaped,
    }
}

/// Inserts a space into GitHub workflow command markers: `::` at the start of a line, and `##[` anywhere. `text` must
/// consist of complete lines. ANSI style sequences are skipped.
pub fn escape_log_commands(text: &str) -> String {
    let mut escaped = String::with_capacity(text.len());
    let mut last_two = ['\n'; 2];
    // The number of printable characters on the current line, excluding leading whitespace.
    let mut column = 0;
    let mut in_style = false;
    for character in text.chars() {
        if in_style || character == '\x1b' {
            in_style = character != 'm';
        } else {
            if (character == '[' && last_two == ['#', '#']) || (character == ':' && column == 1 && last_two[1] == ':') {
                escaped.push(' ');
            }
            last_two = [last_two[1], character];
            column = if character == '\n' { 0 } else { column + usize::from(column > 0 || !character.is_whitespace()) };
        }
        escaped.push(character);
    }
    escaped
}

/// Joins `lines`, which may contain untrusted text, into output that is safe for a terminal or a CI log.
pub fn join_lines(lines: &[String]) -> String {
    escape_log_commands(&lines.iter().map(|line| format!("{}\n", to_single_line(line))).collect::<String>())
}

/// Truncates `text` to `limit` characters, ending in `…` if any were removed.
pub fn truncate_text(text: &str, limit: usize) -> Cow<'_, str> {
    let mut starts = text.char_indices().map(|(index, _)| index).skip(limit.saturating_sub(1));
    match (starts.next(), starts.next()) {
        (Some(cut), Some(_)) => format!("{}…", &text[..cut]).into(),
        _ => text.into(),
    }
}

/// Formats `value` with thousands separators, as in `12,345`.
pub fn format_number(value: impl TryInto<u64>) -> String {
    let mut digits = value.try_into().unwrap_or(u64::MAX).to_string();
    for index in (1..digits.len()).rev().skip(2).step_by(3) {
        digits.insert(index, ',');
    }
    digits
}

/// Formats `1 fault` or `1,200 faults`. The plural of `noun` must end in `s`.
pub fn format_count(value: impl TryInto<u64>, noun: &str) -> String {
    let amount = format_number(value);
    format!("{amount} {noun}{}", if amount == "1" { "" } else { "s" })
}

/// Formats `87.5%`, or `-` if `total` is 0. Returns `0%` and `100%` only when exact.
pub fn format_percent(part: u32, total: u32) -> String {
    match (part, total) {
        (_, 0) => "-".into(),
        (0, _) => "0%".into(),
        _ if part == total => "100%".into(),
        _ => format!("{:.1}%", (100.0 * f64::from(part) / f64::from(total)).clamp(0.1, 99.9)),
    }
}

/// Formats `a, b and 3 more` from the `first` of `total` names.
pub fn format_name_list<Name: AsRef<str>>(first: impl IntoIterator<Item = Name>, total: usize) -> String {
    let mut names: Vec<String> = first.into_iter().map(|name| name.as_ref().to_owned()).collect();
    if total > names.len() {
        names.push(format!("{} more", format_number(total - names.len())));
    }
    match names.split_last() {
        Some((last, others)) if !others.is_empty() => format!("{} and {last}", others.join(", ")),
        _ => names.concat(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn control_characters_are_replaced_with_symbols() {
        assert_eq!(escape_control_characters("\x1b[2Ja\rb\r\n\tc\0\u{9b}\u{202e}\u{ffff}"), "␛[2Ja␍b\n\tc␀���");
        assert_eq!(to_single_line("a(\r\n    b)"), "a( b)");
    }

    #[test]
    fn workflow_command_markers_are_escaped() {
        assert_eq!(escape_log_commands("a\n \t::error::x\nb::c ###[d]"), "a\n \t: :error::x\nb::c ### [d]");
        assert_eq!(escape_log_commands("\x1b[1m:\x1b[0m:x #\x1b[1m#[y"), "\x1b[1m:\x1b[0m :x #\x1b[1m# [y");
    }

    #[test]
    fn formats_numbers_counts_percentages_and_lists() {
        assert_eq!(
            [format_number(0), format_number(999), format_number(1000), format_number(1_234_567)],
            ["0", "999", "1,000", "1,234,567"]
        );
        assert_eq!([format_count(1, "fault"), format_count(2, "fault")], ["1 fault", "2 faults"]);
        assert_eq!(
            [format_percent(99_999, 100_000), format_percent(1, 100_000), format_percent(0, 0)],
            ["99.9%", "0.1%", "-"]
        );
        assert_eq!(
            [format_name_list(["a"], 1), format_name_list(["a", "b"], 2), format_name_list(["a", "b"], 5)],
            ["a", "a and b", "a, b and 3 more"]
        );
        assert_eq!([truncate_text("ééé", 3), truncate_text("éééé", 3)], ["ééé", "éé…"]);
    }
}
