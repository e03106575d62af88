//! `found`: edits and lists the ledger of real faults.

use super::output::print_lines;
use crate::config::{Config, parse_enum_name};
use crate::exit::Exit;
use crate::{console, saved};
use camino::{Utf8Path, Utf8PathBuf};
use clap::builder::NonEmptyStringValueParser;
use clap::{ArgGroup, Args, Subcommand};
use faultseed_build::Workspace;
use faultseed_estimate::SourceLocation;
use faultseed_estimate::import::{FailedRun, ImportPlan};
use faultseed_estimate::ledger::{Ledger, LedgerEntry, RecordedChange};
use faultseed_model::statistics::RealFaultOutcome;
use faultseed_model::{DefectClass, Diagnostic};
use faultseed_report::estimate::{align_columns, describe_failure_group};
use faultseed_report::text::{format_count, to_single_line};
use jiff::civil::Date;

#[derive(Args)]
pub struct FoundCommand {
    #[command(subcommand)]
    action: FoundAction,
    /// Path to Cargo.toml
    #[arg(long, value_name = "PATH", global = true)]
    manifest_path: Option<Utf8PathBuf>,
}

#[derive(Subcommand)]
enum FoundAction {
    /// Record a real fault
    Add(AddArgs),
    /// Record the faults that caused failed test runs, without duplicates
    Import(ImportArgs),
    /// List the recorded faults
    List,
    /// Remove faults from the ledger
    Remove {
        #[arg(value_name = "ID", required = true)]
        ids: Vec<String>,
    },
}

#[derive(Args)]
#[command(group(ArgGroup::new("outcome").required(true)))]
struct AddArgs {
    /// A description of the fault
    #[arg(value_parser = NonEmptyStringValueParser::new())]
    description: String,
    /// A test of the suite failed because of the fault
    #[arg(long, group = "outcome")]
    caught: bool,
    /// The suite passed despite the fault, which was found by other means
    #[arg(long, group = "outcome")]
    escaped: bool,
    /// The location of the fault
    #[arg(long = "place", value_name = "FILE[:LINE]")]
    location: Option<String>,
    /// The defect class: assignment, checking, algorithm, interface or function
    #[arg(long, value_parser = |name: &str| parse_enum_name::<DefectClass>(&name.to_lowercase()))]
    class: Option<DefectClass>,
    /// Who or what found the fault; repeat for each independent finder
    #[arg(long, value_name = "NAME")]
    by: Vec<String>,
    /// The date on which the fault was found [default: today]
    #[arg(long, value_name = "YYYY-MM-DD")]
    date: Option<Date>,
}

#[derive(Args)]
struct ImportArgs {
    /// JUnit files, or the directories of saved runs [default: the last run]
    #[arg(value_name = "FILE|DIR")]
    sources: Vec<Utf8PathBuf>,
    /// Record all the new failures as one fault, with this description
    #[arg(long, value_name = "DESCRIPTION")]
    as_one: Option<String>,
    /// Show what would be recorded, and change nothing
    #[arg(long)]
    dry_run: bool,
}

impl FoundCommand {
    pub fn execute(self) -> Result<Exit, Diagnostic> {
        let workspace = Workspace::load(self.manifest_path.as_deref())?;
        let ledger = Config::load(&workspace)?.estimate.locate_ledger(workspace.root());
        print_lines(&match self.action {
            FoundAction::Add(args) => add_fault(args, workspace.root(), &ledger)?,
            FoundAction::Import(args) => import_failures(args, workspace.default_output_directory(), &ledger)?,
            FoundAction::List => list_faults(&ledger)?,
            FoundAction::Remove { ids } => remove_faults(&ids, &ledger)?,
        })?;
        Ok(Exit::Success)
    }
}

fn add_fault(args: AddArgs, root: &Utf8Path, ledger: &Ledger) -> Result<Vec<String>, Diagnostic> {
    let location = args.location.map(|text| SourceLocation::parse(&text).relative_to(root));
    if let Some(location) = location.as_ref().filter(|location| !root.join(&location.file).exists()) {
        let warning = Diagnostic::usage(format!("the workspace has no file `{}`", location.file));
        console::print_warning(&warning.help("the fault still counts, but raises no file's risk"));
    }
    let outcome = if args.caught { RealFaultOutcome::Caught } else { RealFaultOutcome::Escaped };
    let entry = LedgerEntry {
        class: args.class,
        location: location.map(|location| location.to_string()),
        found_by: args.by,
        ..LedgerEntry::new(args.date, outcome, to_single_line(args.description.trim()).into())
    };
    let (id, change) = ledger.edit_entries(|editor| editor.record_fault(entry))?;
    let action = match change {
        RecordedChange::Created => "Recorded".into(),
        RecordedChange::FindersAdded(names) => format!("Added {} to the finders of", names.join(", ")),
        RecordedChange::Unchanged => "Already recorded as".into(),
    };
    Ok(vec![format!("{action} {id} in {}.", ledger.path), describe_totals(ledger.read_entries()?.values())])
}

fn import_failures(args: ImportArgs, last_run: Utf8PathBuf, ledger: &Ledger) -> Result<Vec<String>, Diagnostic> {
    let load_run =
        |path: &Utf8PathBuf| match path.is_dir() || path.extension().is_none_or(|extension| extension == "json") {
            true => Ok(FailedRun::from_record(&saved::load_record(path)?)),
            false => FailedRun::from_junit_file(path),
        };
    let sources = if args.sources.is_empty() { vec![last_run] } else { args.sources };
    let runs = sources.iter().map(load_run).collect::<Result<Vec<_>, _>>()?;
    ledger.edit_entries(|editor| {
        let mut plan = ImportPlan::new(runs, editor.entries().values(), |group| {
            format!("Failed: {}", to_single_line(&describe_failure_group(group)))
        });
        if let Some(description) = args.as_one {
            plan.merge_new_entries(description);
        }
        let (mut lines, new_count) = (Vec::new(), plan.new_entries.len());
        for entry in plan.new_entries {
            let description = entry.description.clone();
            let id = if args.dry_run { "new".into() } else { editor.add_entry(entry)? };
            lines.push(format!("{id}  {description}"));
        }
        let verb = if args.dry_run { "Would record" } else { "Recorded" };
        let faults = format_count(new_count, "new fault");
        lines.push(format!("{verb} {faults} in {}; {} already there.", ledger.path, plan.duplicate_count));
        if new_count > 1 {
            lines.push("One fault can fail at several locations. If these did, import them with --as-one.".into());
        }
        Ok(lines)
    })
}

fn list_faults(ledger: &Ledger) -> Result<Vec<String>, Diagnostic> {
    let entries = ledger.read_entries()?;
    if entries.is_empty() {
        return Ok(vec![
            "No real fault is recorded. `cargo faultseed found add` and `found import` record them.".into(),
        ]);
    }
    let mut by_date = Vec::from_iter(&entries);
    by_date.sort_by_key(|(_, entry)| entry.date);
    let mut rows =
        vec![["id", "date", "outcome", "class", "place", "found by", "description"].map(String::from).to_vec()];
    rows.extend(by_date.into_iter().map(|(id, entry)| {
        let outcome = if entry.outcome == RealFaultOutcome::Caught { "caught" } else { "escaped" };
        let (date, finders) = (entry.date.to_string(), entry.found_by.join(", "));
        let (class, location) = (entry.class.map_or("", DefectClass::name), entry.get_location().unwrap_or(""));
        let cells: [&str; 7] = [id, &date, outcome, class, location, &finders, &entry.description];
        cells.map(|cell| if cell.is_empty() { "-" } else { cell }.to_owned()).to_vec()
    }));
    Ok([align_columns(&rows), vec![describe_totals(entries.values())]].concat())
}

fn remove_faults(ids: &[String], ledger: &Ledger) -> Result<Vec<String>, Diagnostic> {
    let removed: String = ledger.edit_entries(|editor| ids.iter().map(|id| editor.remove_entry(id)).collect())?;
    let heading = format!("Removed from {}:", ledger.path);
    Ok([heading].into_iter().chain(removed.trim_end().lines().map(String::from)).collect())
}

fn describe_totals<'a>(entries: impl ExactSizeIterator<Item = &'a LedgerEntry>) -> String {
    let total = entries.len();
    let caught = entries.filter(|entry| entry.outcome == RealFaultOutcome::Caught).count();
    let faults = format_count(total, "real fault");
    format!("The ledger holds {faults}: {caught} caught by the suite, {} escaped.", total - caught)
}
