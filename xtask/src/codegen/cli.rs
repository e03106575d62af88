//! Renders the reference page of commands and flags.

use super::markdown::escape_cell;
use clap::{Arg, Command};

const EXIT_CODES: &str = "
## Exit codes

| Code | Meaning |
|---|---|
| 0 | The run finished, and every [gate](gates.md) passed. Missed faults alone do not fail a run. |
| 1 | A flag or a setting is invalid. |
| 2 | A gate failed, or `audit` disagrees with a verdict. |
| 3 | The command could not run, no fault could be evaluated, or a merge is incomplete. |
| 4 | Some tests fail with no fault seeded. The other tests are used, and the report is written. Takes precedence over 2. |
| 70 | A bug in faultseed. |
| 130 | The run was interrupted. The report contains the verdicts reached so far. |
";

/// The flags under one heading, and the first command for which the page lists them.
struct FlagGroup {
    rows: Vec<String>,
    heading: String,
    owner: String,
}

pub fn render_page(root_command: &Command) -> String {
    let mut page = String::from(
        "# Command line\n\nResults go to stdout; progress and problems go to stderr. Most flags are also\n\
         [settings](config.md).\n\n| Command | Job |\n|---|---|\n",
    );
    for command in list_subcommands(root_command) {
        page += &format!("| [`{0}`](#{0}) | {1} |\n", command.get_name(), escape_cell(&get_about_text(command)));
    }
    page += &format!(
        "\nEvery command takes:\n{}",
        render_table("Flag", root_command.get_arguments().filter(|arg| arg.is_global_set()).map(render_row))
    );
    page += EXIT_CODES;
    let mut listed = Vec::new();
    for command in list_subcommands(root_command) {
        page += &render_section(command, command.get_name(), &mut listed);
    }
    page
}

fn list_subcommands(command: &Command) -> impl Iterator<Item = &Command> {
    command.get_subcommands().filter(|command| command.get_name() != "help" && !command.is_hide_set())
}

fn get_about_text(command: &Command) -> String {
    command.get_about().map(ToString::to_string).unwrap_or_default()
}

fn render_section(command: &Command, name: &str, listed: &mut Vec<FlagGroup>) -> String {
    let usage = command.clone().render_usage().to_string();
    let usage: Vec<&str> = usage.trim_start_matches("Usage:").lines().map(str::trim).collect();
    let mut text = format!("\n## {name}\n\n{}.\n\n```text\n{}\n```\n", get_about_text(command), usage.join("\n"));

    let mut groups: Vec<FlagGroup> = Vec::new();
    for arg in
        command.get_arguments().filter(|arg| !arg.is_hide_set() && !arg.is_global_set() && arg.get_id() != "help")
    {
        let heading = arg.get_help_heading().unwrap_or("Options");
        match groups.iter_mut().find(|group| group.heading == heading) {
            Some(group) => group.rows.push(render_row(arg)),
            None => groups.push(FlagGroup { rows: vec![render_row(arg)], heading: heading.into(), owner: name.into() }),
        }
    }
    let mut shared = String::new();
    for group in groups {
        if let Some(first) = listed.iter().find(|first| first.rows == group.rows && group.rows.len() > 2) {
            shared +=
                &format!("- {}: as for [`{1}`](#{2})\n", group.heading, first.owner, first.owner.replace(' ', "-"));
        } else {
            text += &render_table(&group.heading, group.rows.iter().cloned());
            listed.push(group);
        }
    }
    if !shared.is_empty() {
        text += &format!("\n{shared}");
    }
    for subcommand in list_subcommands(command) {
        text += &render_section(subcommand, &format!("{name} {}", subcommand.get_name()), listed);
    }
    text
}

fn render_table(heading: &str, rows: impl Iterator<Item = String>) -> String {
    format!("\n| {heading} | |\n|---|---|\n{}", rows.collect::<String>())
}

fn render_row(arg: &Arg) -> String {
    let short = arg.get_short().filter(|_| arg.get_long().is_some()).map(|short| format!("-{short}, "));
    let mut help = arg.get_help().map(ToString::to_string).unwrap_or_default();
    if arg.get_action().takes_values() {
        let values: Vec<String> =
            arg.get_possible_values().iter().map(|value| format!("`{}`", value.get_name())).collect();
        help.extend((!values.is_empty()).then(|| format!(" [one of {}]", values.join(", "))));
        help.extend(arg.get_default_values().iter().map(|value| format!(" [default: {}]", value.display())));
    }
    help.extend(arg.get_env().map(|name| format!(" [variable: {}]", name.display())));
    format!("| `{}{arg}` | {} |\n", short.unwrap_or_default(), escape_cell(help.trim()))
}
