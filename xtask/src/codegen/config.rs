//! Renders the reference page of settings from their JSON schema.

use super::markdown::escape_cell;
use clap::Command;
use serde_json::Value;

const INTRODUCTION: &str = r#"# Configuration

Nothing needs to be configured. `cargo faultseed init` writes a `faultseed.toml` with examples. Settings come from one of:

1. `faultseed.toml` in the workspace root
2. the same tables under `[workspace.metadata.faultseed]` or `[package.metadata.faultseed]` in the root `Cargo.toml`
3. with neither of those, [`.cargo/mutants.toml`](../guide/switching.md)

```toml
[faults]
exclude-files = ["src/generated"]

[tests]
serial = ["database::*"]

[gates]
max-missed = 0
```

A flag replaces the setting, except that lists of what to leave out, to run alone or to make writable add up. An unknown
key or a wrong value is an error, and a filter that matches nothing gets a warning. For completion in an editor, point it
at [`config.schema.json`](config.schema.json). [Gates](gates.md) says what each gate measures.

## Before the first table
"#;

pub fn render_page(schema: &Value, command: &Command) -> String {
    let run = command.find_subcommand("run").expect("there is a `run` command");
    INTRODUCTION.to_owned() + &render_table("", schema, run)
}

fn render_table(name: &str, schema: &Value, run: &Command) -> String {
    let (mut rows, mut nested_tables) = (String::new(), String::new());
    for (key, value) in schema["properties"].as_object().into_iter().flatten() {
        let description = value["description"].as_str().unwrap_or_default();
        let path = format!("{name}.{key}");
        let nested = match value["additionalProperties"].get("properties") {
            Some(_) => Some((format!("{path}.NAME"), &value["additionalProperties"])),
            None => name.is_empty().then_some((path, value)).filter(|_| value["type"] == "object"),
        };
        if let Some((path, nested)) = nested {
            let title = path.trim_start_matches('.');
            nested_tables += &format!("\n## `[{title}]`\n\n{description}.\n{}", render_table(&path, nested, run));
            continue;
        }
        // A setting and its flag share one field, so equal doc comments identify the flag.
        let matching_arg =
            run.get_arguments().find(|arg| arg.get_help().is_some_and(|help| help.to_string() == description));
        let flag = matching_arg.map(|arg| format!("`--{}`", arg.get_long().unwrap_or_default())).unwrap_or_default();
        rows += &format!("| `{key}` | {} | {flag} | {} |\n", describe_type(value), escape_cell(description));
    }
    format!("\n| Key | Value | Flag | |\n|---|---|---|---|\n{rows}{nested_tables}")
}

fn describe_type(schema: &Value) -> String {
    let collect_strings = |value: &Value| -> Vec<String> {
        let all = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
        all.iter().filter_map(Value::as_str).filter(|name| *name != "null").map(str::to_owned).collect()
    };
    let choices = collect_strings(&schema["enum"]);
    match collect_strings(&schema["type"]).join(" or ").as_str() {
        _ if !choices.is_empty() => format!("`\"{}\"`", choices.join("\"` or `\"")),
        "array" => format!("list of {}s", describe_type(&schema["items"])),
        "object" => "table".into(),
        other => other.into(),
    }
}
