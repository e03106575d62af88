//! `audit`: checks a run's verdicts against plain `cargo test`.

use crate::commands::reading::find_fault;
use crate::config::Config;
use crate::exit::Exit;
use crate::progress::{OutputMode, ProgressPrinter};
use crate::project::{create_project, install_interrupt_handler};
use crate::{console, saved};
use camino::{Utf8Path, Utf8PathBuf};
use clap::Args;
use faultseed_build::{Compiler, Workspace};
use faultseed_engine::{AuditOutcome, Engine};
use faultseed_model::provenance::{EvaluationMethod, SandboxEvent, VerdictOrigin};
use faultseed_model::{CatchKind, Diagnostic, EvaluatedFault, LineIndex, MissCause, RunRecord, SourceFile, Verdict};
use faultseed_report::text::{escape_log_commands, format_count, to_single_line};
use std::collections::BTreeMap;
use std::num::NonZeroUsize;

#[derive(Args)]
pub struct Audit {
    /// How many verdicts to check. They are drawn from each kind in turn, twice as many from timeouts, rebuilds, sandbox retries and the cache
    #[arg(long, value_name = "N", default_value = "20")]
    sample: NonZeroUsize,
    /// The random seed that selects the verdicts [default: random]
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
    /// Check the fault with this id instead of a sample
    #[arg(long = "fault", value_name = "ID")]
    ids: Vec<String>,
    /// The output directory of the run to check [default: the last run]
    #[arg(long, short, value_name = "DIR")]
    output: Option<Utf8PathBuf>,
    /// Path to Cargo.toml
    #[arg(long, value_name = "PATH")]
    manifest_path: Option<Utf8PathBuf>,
}

impl Audit {
    pub fn execute(self) -> Result<Exit, Diagnostic> {
        let workspace = Workspace::load(self.manifest_path.as_deref())?;
        let output_directory =
            workspace.to_absolute_path(self.output.as_ref().unwrap_or(&workspace.default_output_directory()));
        let record = saved::load_record(self.output.as_ref().unwrap_or(&output_directory))?;
        check_sources_unchanged(&record, workspace.root())?;
        let sample = self.select_faults(&record)?;
        if sample.is_empty() {
            return Err(
                Diagnostic::cannot_run("that run has no such verdict to check").help("run `cargo faultseed run` first")
            );
        }

        let config = Config::load(&workspace)?;
        let mut project = create_project(workspace, Compiler::find()?, record.scope.cargo.clone(), &config)?;
        project.own_files.push(output_directory);
        let printer = ProgressPrinter::new(OutputMode::Normal);
        let (mut engine, cancel) = (Engine::open(&project, &printer)?, install_interrupt_handler()?);
        let verdicts = format_count(sample.len(), "verdict");
        console::print_step("Auditing", &format!("{verdicts} with plain `cargo test`, one build each"));
        let faults = Vec::from_iter(sample.iter().map(|evaluated| &evaluated.fault));
        let outcomes = engine.audit_faults(&record, &faults, &printer, &cancel)?;
        drop(printer);

        let (mut in_safe_code, mut in_unsafe_code) = (Vec::new(), Vec::new());
        let mut counts_by_kind: BTreeMap<String, usize> = BTreeMap::new();
        for (evaluated, outcome) in sample.iter().zip(outcomes) {
            *counts_by_kind.entry(describe_kind(evaluated)).or_default() += 1;
            let file = record.file(evaluated.fault.file);
            let is_unsafe = (file.functions.iter()).any(|function| {
                function.span.contains(evaluated.fault.span) && file.text[function.span.range()].contains("unsafe")
            });
            if is_unsafe { &mut in_unsafe_code } else { &mut in_safe_code }
                .extend(describe_disagreement(file, evaluated, outcome));
        }
        let mut text = in_safe_code.concat();
        if !in_unsafe_code.is_empty() {
            text += "In unsafe code, where undefined behavior can make any two builds differ:\n";
            text += &in_unsafe_code.concat();
        }
        let agreed_count = sample.len() - in_safe_code.len() - in_unsafe_code.len();
        let kinds = Vec::from_iter(counts_by_kind.iter().map(|(kind, count)| format!("{count} {kind}"))).join(", ");
        console::print_styled(&format!(
            "{text}{agreed_count} of {verdicts} agree with plain `cargo test` ({kinds}).\n"
        ))?;
        Ok(if agreed_count == sample.len() { Exit::Success } else { Exit::GateFailed })
    }

    /// Takes from each kind of verdict in turn, so that the rare kinds are checked too.
    fn select_faults<'run>(&self, record: &'run RunRecord) -> Result<Vec<&'run EvaluatedFault>, Diagnostic> {
        let find_scored = |id: &String| match find_fault(record, id)? {
            evaluated if was_refused(evaluated) => Err(Diagnostic::cannot_run(format!(
                "`{id}` is not replayed, because it makes a test attempt an unsafe operation"
            ))),
            evaluated if evaluated.verdict.is_scored() => Ok(evaluated),
            _ => Err(Diagnostic::cannot_run(format!("that run has no verdict on `{id}`"))
                .help(format!("`cargo faultseed show {id}` says why"))),
        };
        if !self.ids.is_empty() {
            return self.ids.iter().map(find_scored).collect();
        }
        let mut scored = Vec::from_iter(
            record.faults.iter().filter(|evaluated| evaluated.verdict.is_scored() && !was_refused(evaluated)),
        );
        self.seed.map_or_else(fastrand::Rng::new, fastrand::Rng::with_seed).shuffle(&mut scored);
        let mut ranks: BTreeMap<String, usize> = BTreeMap::new();
        scored.sort_by_cached_key(|evaluated| {
            let rank = ranks.entry(describe_kind(evaluated)).or_default();
            *rank += 1;
            let is_hang = matches!(evaluated.verdict, Verdict::Caught { how: CatchKind::Hang, .. });
            if is_hang || describe_risk(evaluated).is_some() { *rank } else { *rank * 2 }
        });
        scored.truncate(self.sample.get());
        Ok(scored)
    }
}

/// One line, or None if `outcome` agrees with the verdict.
fn describe_disagreement(
    file: &SourceFile,
    EvaluatedFault { fault, verdict, .. }: &EvaluatedFault,
    outcome: AuditOutcome,
) -> Option<String> {
    let actual = match outcome {
        AuditOutcome::Passes if verdict.is_missed() => return None,
        AuditOutcome::Fails { .. } if verdict.is_caught() => return None,
        // A fault in a proc macro or a constant can break the build of a test.
        AuditOutcome::BuildFails { .. } if matches!(verdict, Verdict::Caught { by: None, .. }) => return None,
        AuditOutcome::Passes => "passes".into(),
        AuditOutcome::Fails { test } => test.map_or("fails".into(), |test| format!("fails in `{test}`")),
        AuditOutcome::BuildFails { error } => format!("does not compile: {error}"),
        AuditOutcome::Refused { operation } => format!("cannot confirm that, as it tries to {operation}"),
    };
    let position = LineIndex::new(&file.text).get_position(fault.span.start);
    let (location, kind) = (format!("{}:{}:{}", file.path, position.line, position.column), describe_verdict(verdict));
    let line = format!("{location}: {} [{}]: {kind} here, but `cargo test` {actual}", fault.description, fault.id);
    Some(escape_log_commands(&to_single_line(&line)) + "\n")
}

fn was_refused(evaluated: &EvaluatedFault) -> bool {
    evaluated.provenance.as_ref().is_some_and(|provenance| provenance.sandbox_event == Some(SandboxEvent::Refused))
}

/// What makes the verdict more likely to be wrong than one from a single run of the instrumented build.
fn describe_risk(evaluated: &EvaluatedFault) -> Option<&'static str> {
    let provenance = evaluated.provenance.as_ref()?;
    (provenance.origin == VerdictOrigin::Cache)
        .then_some("cached")
        .or(matches!(provenance.method, EvaluationMethod::Rebuilt(_)).then_some("rebuilt"))
        .or(provenance.sandbox_event.map(|_| "with wider rights"))
}

fn describe_kind(evaluated: &EvaluatedFault) -> String {
    let verdict = describe_verdict(&evaluated.verdict);
    describe_risk(evaluated).map_or(verdict.into(), |risk| format!("{verdict} [{risk}]"))
}

fn describe_verdict(verdict: &Verdict) -> &'static str {
    match verdict {
        Verdict::Caught { how: CatchKind::Failure, .. } => "caught",
        Verdict::Caught { how: CatchKind::Crash, .. } => "caught as a crash",
        Verdict::Caught { how: CatchKind::Hang, .. } => "caught as a hang",
        Verdict::Caught { how: CatchKind::Memory, .. } => "caught at the memory limit",
        Verdict::Missed { cause: MissCause::NeverReached, .. } => "missed as never reached",
        Verdict::Missed { cause: MissCause::NeverDiffered { .. }, .. } => "missed as never differing",
        Verdict::Missed { .. } => "missed",
        Verdict::Unscored(_) | Verdict::NotEvaluated => "not scored",
    }
}

fn check_sources_unchanged(record: &RunRecord, workspace_root: &Utf8Path) -> Result<(), Diagnostic> {
    let has_changed = |file: &&SourceFile| {
        std::fs::read(workspace_root.join(&file.path)).ok().as_deref() != Some(file.text.as_bytes())
    };
    match record.files.iter().find(has_changed) {
        Some(file) => Err(Diagnostic::cannot_run(format!("`{}` has changed since that run", file.path))
            .help("run `cargo faultseed run` again, then audit")),
        None => Ok(()),
    }
}
