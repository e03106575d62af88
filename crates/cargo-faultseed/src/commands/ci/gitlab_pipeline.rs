//! Adds the faultseed jobs to a project's `.gitlab-ci.yml` without changing when the project's own jobs run.
//!
//! The safety of the edit comes from `templates/gitlab.yml`: its jobs are in the `.post` stage, so they only join
//! pipelines that exist anyway, whatever `workflow:` rules the project has.

use camino::Utf8Path;
use faultseed_model::Diagnostic;
use faultseed_model::files::edit_text_file;

pub const JOBS_FILE: &str = ".gitlab/faultseed.yml";
const INCLUDE: &str = "include:\n  - local: .gitlab/faultseed.yml\n";

/// Follows [`INCLUDE`] in a file that has no jobs, because `.post` jobs alone would never run.
const STANDALONE_SETTINGS: &str = r#"
# Makes jobs without `rules` run in the merge request pipeline, which is the one that "Pipelines must succeed" checks.
workflow:
  rules:
    - if: $CI_PIPELINE_SOURCE == "push" && $CI_OPEN_MERGE_REQUESTS
      when: never
    - when: always

# Remove this when the project has jobs of its own.
.faultseed:
  stage: test
"#;

const SETUP_STEPS: &str = "\
Commit the files. For the merge request comment, put an access token with the scope `api` in a masked CI/CD variable \
FAULTSEED_TOKEN.
A schedule on the default branch would also run the project's other jobs, including deployments. For the nightly run, \
create the branch `faultseed-nightly` as the top of .gitlab/faultseed.yml shows, and schedule that branch.
";

#[derive(Clone, Copy, PartialEq, Debug)]
enum IncludeOutcome {
    AlreadyIncluded,
    Appended,
    /// The file was missing or had no jobs.
    Created,
    /// An appended `include` key could be invalid or could shadow an existing one.
    NeedsManualEdit,
}

/// Includes [`JOBS_FILE`] in the pipeline at `path` if that is safe. Returns the result and next steps, for printing.
pub fn include_jobs(path: &Utf8Path) -> Result<String, Diagnostic> {
    let summary = match edit_text_file(path, "", |text| Ok(append_include(text)))? {
        IncludeOutcome::AlreadyIncluded => String::new(),
        IncludeOutcome::Appended => format!("Added {JOBS_FILE} to .gitlab-ci.yml\n"),
        IncludeOutcome::Created => format!(
            "Wrote .gitlab-ci.yml\nIf merges depend on Auto DevOps or on a configuration stored elsewhere, do not \
             commit .gitlab-ci.yml: include {JOBS_FILE} from that configuration instead.\n"
        ),
        IncludeOutcome::NeedsManualEdit => {
            format!(".gitlab-ci.yml was not changed: add `- local: {JOBS_FILE}` to its `include` list.\n")
        }
    };
    Ok(summary + SETUP_STEPS)
}

fn append_include(text: &mut String) -> IncludeOutcome {
    let is_content = |line: &&str| !line.trim_start().starts_with('#') && !["", "---"].contains(&line.trim());
    let lines: Vec<&str> = text.lines().filter(is_content).collect();
    let outcome = if lines.iter().copied().eq(INCLUDE.lines()) {
        text.truncate(text.trim_end().len());
        *text += &format!("\n{STANDALONE_SETTINGS}");
        return IncludeOutcome::Created;
    } else if lines.iter().any(|line| line.split(" #").next().is_some_and(|code| code.contains(JOBS_FILE))) {
        return IncludeOutcome::AlreadyIncluded;
    } else if lines.is_empty() {
        IncludeOutcome::Created
    } else if can_append_include_key(&lines) {
        IncludeOutcome::Appended
    } else {
        return IncludeOutcome::NeedsManualEdit;
    };
    let separator = if text.is_empty() { "" } else { "\n" };
    let settings = if outcome == IncludeOutcome::Created { STANDALONE_SETTINGS } else { "" };
    *text += &format!("{separator}{INCLUDE}{settings}");
    outcome
}

/// Whether `lines` form an unindented block mapping that has no `include` key, directly or through a merge key.
fn can_append_include_key(lines: &[&str]) -> bool {
    let is_indented = |line: &&str| line.starts_with([' ', '\t']);
    let prevents_append = |line: &str| {
        let key = line.split(':').next().unwrap_or_default().trim().trim_matches(['"', '\'']);
        ["include", "<<"].contains(&key) || ["{", "?", "...", "--- "].iter().any(|prefix| line.starts_with(prefix))
    };
    !lines.first().is_some_and(is_indented) && !lines.iter().any(|line| !is_indented(line) && prevents_append(line))
}

#[cfg(test)]
mod tests {
    use super::*;

    const BUILD_JOB: &str = "build:\n  script: [make]\n";

    /// Also asserts that a second call changes nothing.
    fn apply_edit(original: &str) -> (IncludeOutcome, String) {
        let mut text = original.to_owned();
        let outcome = append_include(&mut text);
        let mut repeated = text.clone();
        append_include(&mut repeated);
        assert_eq!(repeated, text);
        (outcome, text)
    }

    #[test]
    fn existing_pipeline_gains_only_the_include() {
        for prefix in [
            "",
            "workflow:\n  rules:\n    - if: $CI_COMMIT_BRANCH\n",
            "stages: [lint, deploy]\n",
            "spec:\n  inputs: {}\n---\n",
            "# include: .gitlab/faultseed.yml\n",
            "include-docs:\n  trigger:\n    include: docs.yml\n",
        ] {
            let original = format!("{prefix}{BUILD_JOB}");
            assert_eq!(apply_edit(&original), (IncludeOutcome::Appended, format!("{original}\n{INCLUDE}")));
        }
    }

    #[test]
    fn pipeline_is_unchanged_if_an_appended_key_could_break_it() {
        for original in [
            "include: other.yml\n",
            "\"include\" :\n- other.yml\n",
            ".base: &base\n  include: other.yml\n<<: *base\n",
            "{ build: { script: [make] } }\n",
            "  build:\n    script: [make]\n",
            "build:\n  script: [make]\n...\n",
        ] {
            assert_eq!(apply_edit(original), (IncludeOutcome::NeedsManualEdit, original.into()));
        }
    }

    #[test]
    fn pipeline_without_jobs_gains_the_standalone_settings() {
        for original in ["", INCLUDE] {
            assert_eq!(apply_edit(original), (IncludeOutcome::Created, format!("{INCLUDE}{STANDALONE_SETTINGS}")));
        }
    }

    /// A job in any other stage could create a merge request pipeline that lacks the project's jobs.
    #[test]
    fn every_job_in_the_template_is_in_the_post_stage() {
        let template = include_str!("templates/gitlab.yml").replace('\r', "");
        let lines: Vec<&str> = template.lines().filter(|line| !line.trim_start().starts_with('#')).collect();
        let stage_lines = lines.array_windows().filter(|[_, line]| line.trim_start().starts_with("stage:"));
        assert_eq!(Vec::from_iter(stage_lines), [&[".faultseed:", "  stage: .post"]]);
        let jobs: Vec<_> = lines.array_windows().filter(|[line, _]| line.starts_with(char::is_alphabetic)).collect();
        assert!(jobs.len() == 5 && jobs.iter().all(|[_, line]| *line == "  extends: .faultseed"), "{jobs:?}");
    }
}
