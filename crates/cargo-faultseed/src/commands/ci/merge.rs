//! `merge`: combines the shards of a run into the record that an unsharded run would have produced.

use crate::change::{ChangeArgs, Comparison};
use crate::commands::reading::{to_relative_path, write_reports};
use crate::exit::Exit;
use crate::job::publish_annotations;
use crate::{console, saved};
use camino::{Utf8Path, Utf8PathBuf};
use clap::Args;
use faultseed_build::Workspace;
use faultseed_estimate::assess_run;
use faultseed_model::change::Change;
use faultseed_model::{BaselineStatus, Completion, Diagnostic, RunRecord, Shard, Test, Unseeded, Verdict};
use faultseed_report::{terminal, text};
use std::collections::{BTreeMap, BTreeSet};

#[derive(Args)]
pub struct Merge {
    /// The report directory of each shard, or its run.json
    #[arg(value_name = "DIR", required = true)]
    directories: Vec<Utf8PathBuf>,
    /// Where to write the report [default: faultseed/report under cargo's target directory]
    #[arg(long, short, value_name = "DIR")]
    output: Option<Utf8PathBuf>,
    /// A saved run to compare with, instead of the base that the shards were given
    #[arg(long, value_name = "DIR")]
    base: Option<Utf8PathBuf>,
    /// Compare with the past runs in this file, and add the merged run to it
    #[arg(long, value_name = "FILE")]
    history: Option<Utf8PathBuf>,
}

impl Merge {
    pub fn execute(self) -> Result<Exit, Diagnostic> {
        let mut record = merge_shards(&self.directories)?;
        let output = match self.output {
            Some(output) => output,
            None => {
                let workspace =
                    Workspace::load(None).map_err(|error| error.help("name a directory with `--output`"))?;
                to_relative_path(&workspace.default_output_directory())
            }
        };
        let needs_comparison = self.base.is_some() || self.history.is_some() && record.change.base.is_none();
        let change_args = ChangeArgs { base: self.base, history: self.history, ..ChangeArgs::default() };
        let comparison = Comparison::load(&change_args, Utf8Path::new(""))?;
        if needs_comparison {
            let Change { head, repository_url, diff, .. } = record.change.clone();
            record.change = Change { head, repository_url, diff, ..comparison.compare_record(&record, None) };
        }
        record.estimate = assess_run(&record, record.estimate.premises.clone());

        write_reports(&record, &output)?;
        let options =
            terminal::SummaryOptions { output: &output, root: Utf8Path::new(""), timings: false, quiet: false };
        console::print_styled(&terminal::render_summary(&record, &options))?;
        publish_annotations(&record)?;
        comparison.append_history(&record)?;
        // An interrupted shard makes the merge incomplete; `merge` itself was not interrupted.
        Ok(Some(Exit::from_record(&record)).filter(|exit| *exit != Exit::Interrupted).unwrap_or(Exit::CannotRun))
    }
}

/// Keeps at most two records in memory at a time.
fn merge_shards(paths: &[Utf8PathBuf]) -> Result<RunRecord, Diagnostic> {
    let (first, others) = paths.split_first().expect("the command line requires one");
    let (shard, mut merged) = load_shard(first)?;
    let count = shard.count;
    let mut shard_paths = BTreeMap::from([(shard.index, first)]);
    for path in others {
        let (Shard { index, .. }, shard_record) = load_shard(path)?;
        if let Some(difference) = find_mismatch(&merged, &shard_record) {
            return Err(Diagnostic::cannot_run(format!("`{path}` and `{first}` are shards of different runs"))
                .cause(format!("they differ in {difference}"))
                .help("run every shard on the same commit, with the same flags and `--seed`"));
        }
        if let Some(previous_path) = shard_paths.insert(index, path) {
            return Err(Diagnostic::cannot_run(format!(
                "shard {index}/{count} is given twice: `{previous_path}` and `{path}`"
            ))
            .help("give each shard once, each with its own output directory"));
        }
        merge_record(&mut merged, shard_record);
    }
    let missing_count = count as usize - shard_paths.len();
    if missing_count > 0 {
        let names = (0..count).filter(|index| !shard_paths.contains_key(index)).map(|index| format!("{index}/{count}"));
        let (noun, verb) = if missing_count == 1 { ("shard", "is") } else { ("shards", "are") };
        return Err(Diagnostic::cannot_run(format!(
            "{noun} {} {verb} missing",
            text::format_name_list(names.take(20), missing_count)
        ))
        .help("shards count from 0; run the missing ones again, and give `merge` all of them"));
    }
    merged.scope.shard = None;
    Ok(merged)
}

fn load_shard(path: &Utf8Path) -> Result<(Shard, RunRecord), Diagnostic> {
    let record = saved::load_record(path)?;
    match record.scope.shard {
        Some(shard) if shard.index < shard.count => Ok((shard, record)),
        _ => Err(Diagnostic::cannot_run(format!("`{path}` is not a shard"))
            .help("give `merge` only runs that were made with `--shard k/n`")),
    }
}

/// Returns the first property that must be equal in all shards of a run, and differs between `a` and `b`.
fn find_mismatch(a: &RunRecord, b: &RunRecord) -> Option<&'static str> {
    let count = |record: &RunRecord| record.scope.shard.map(|shard| shard.count);
    let is_same_test = |(a, b): (&Test, &Test)| (&a.package, &a.target, &a.name) == (&b.package, &b.target, &b.name);
    let has_same_sources =
        a.files.iter().map(|file| (&file.path, &file.text)).eq(b.files.iter().map(|entry| (&entry.path, &entry.text)));
    let checks = [
        (a.tool_version == b.tool_version, "the version of cargo-faultseed"),
        (count(a) == count(b), "the number of shards"),
        (a.scope.seed == b.scope.seed, "`--seed`"),
        (a.scope.sample == b.scope.sample, "`--sample`"),
        (a.scope.since.is_some() == b.scope.since.is_some() && a.change.diff == b.change.diff, "the diff"),
        (has_same_sources, "their sources"),
        (a.scope.fingerprint == b.scope.fingerprint, "their sources, toolchain or settings"),
        (a.faults.iter().map(|entry| entry.fault.id).eq(b.faults.iter().map(|entry| entry.fault.id)), "their faults"),
        (a.tests.len() == b.tests.len() && a.tests.iter().zip(&b.tests).all(is_same_test), "their tests"),
        (a.estimate.premises == b.estimate.premises, "their gates, or their count of real faults"),
        (a.change.base == b.change.base, "`--base`"),
    ];
    checks.into_iter().find(|(is_equal, _)| !is_equal).map(|(_, property)| property)
}

/// Adds `shard_record` to `merged`. `find_mismatch` ensures that both list the same tests in the same order, so test
/// indexes in verdicts and provenance stay valid.
fn merge_record(merged: &mut RunRecord, shard_record: RunRecord) {
    for (target, source) in merged.faults.iter_mut().zip(shard_record.faults) {
        // If no shard evaluated the fault, the provenance of the shard that owns it has the reason.
        if source.verdict.is_scored()
            || target.verdict == Verdict::NotEvaluated
                && (source.verdict != Verdict::NotEvaluated || !source.in_other_shard)
        {
            (target.verdict, target.provenance) = (source.verdict, source.provenance);
        }
        target.in_other_shard &= source.in_other_shard;
        target.seen_missed |= source.seen_missed;
    }
    for (target, source) in merged.tests.iter_mut().zip(shard_record.tests) {
        target.evaluation_seconds += source.evaluation_seconds;
        // A shard instruments only its own faults, except in a sampled run, where it instruments the whole sample.
        if merged.scope.sample.is_none() {
            target.faults_reached = target.faults_reached.saturating_add(source.faults_reached);
        }
        target.baseline_status = match (target.baseline_status.clone(), source.baseline_status) {
            (BaselineStatus::Passes, BaselineStatus::Fails { output })
            | (BaselineStatus::Fails { output }, BaselineStatus::Passes) => BaselineStatus::Flaky { output },
            (BaselineStatus::Passes, status) | (status, _) => status,
        };
    }
    for source in shard_record.timings {
        match merged.timings.iter_mut().find(|target| target.phase == source.phase) {
            Some(target) => target.seconds += source.seconds,
            None => merged.timings.push(source),
        }
    }
    if merged.completion == Completion::Finished || shard_record.completion == Completion::Interrupted {
        merged.completion = shard_record.completion;
    }
    merged.started_at = merged.started_at.min(shard_record.started_at);
    // Each shard rolls back its own instrumentation, so the shards may differ in what they leave unmeasured.
    let get_key = |code: &Unseeded| (code.path.clone(), code.line, code.last_line, code.kind);
    let known_keys = BTreeSet::from_iter(merged.unseeded.iter().map(get_key));
    merged.unseeded.extend(shard_record.unseeded.into_iter().filter(|code| !known_keys.contains(&get_key(code))));
    merged.stale.extend(shard_record.stale);
    merged.change.old_misses.extend(shard_record.change.old_misses);
    merged.change.regressed.extend(shard_record.change.regressed);
    merged.change.fixed.extend(shard_record.change.fixed);
}
