//! Finds the `const fn`s that no constant calls. The static analysis goes by names and must doubt unknown macros.
//!
//! Each candidate gets a panic as its first statement. If everything still compiles, rustc evaluates none of them.

use super::copy::RebuildCopy;
use crate::plan::FaultRef;
use camino::Utf8Path;
use faultseed_model::{Diagnostic, Digest};
use std::collections::{BTreeMap, HashSet};

/// A constant reports only the first panic that it reaches, so each round may expose another.
const MAX_ROUND_COUNT: usize = 4;
/// Round `n` is worth its build for `n` times this many faults.
const FAULTS_PER_ROUND: usize = 3;

fn format_marker(function_key: Digest) -> String {
    format!("faultseed-probe-{function_key}")
}

/// Returns the keys of the functions of `faults` that were observed never to run at compile time.
pub fn find_unevaluated_functions(
    copy: &mut RebuildCopy<'_>,
    mut faults: Vec<FaultRef<'_>>,
) -> Result<HashSet<Digest>, Diagnostic> {
    for round in 1..=MAX_ROUND_COUNT {
        if faults.len() < round * FAULTS_PER_ROUND {
            break;
        }
        let sources = insert_probes(&faults);
        let (output, is_complete) =
            copy.run_probe_build(&Vec::from_iter(sources.iter().map(|(path, text)| (*path, text.as_str()))))?;
        // At run time a probe prints only its marker. Rustc says that it was evaluating, or quotes the source.
        let errors: String =
            output.lines().filter(|line| line.contains("evaluat") || line.contains("panic!(")).collect();
        let evaluated_count =
            faults.extract_if(.., |fault| errors.contains(&format_marker(fault.function.key))).count();
        tracing::debug!(round, evaluated_count, is_complete, "const evaluation probe");
        match evaluated_count {
            0 if is_complete => return Ok(faults.iter().map(|fault| fault.function.key).collect()),
            0 => break,
            _ => {}
        }
    }
    Ok(HashSet::new())
}

fn insert_probes<'plan>(faults: &[FaultRef<'plan>]) -> BTreeMap<&'plan Utf8Path, String> {
    let functions: BTreeMap<_, _> = faults.iter().map(|fault| (fault.function.key, fault)).collect();
    let mut edits = Vec::new();
    for FaultRef { file, function, .. } in functions.into_values() {
        // Rustc must not see that the rest of the body is dead, or it may skip the constants in it.
        let probe = format!(r#" if "".len() == 0 {{ core::panic!("{}") }} "#, format_marker(function.key));
        edits.extend(function.insert_first_statement(&probe).into_iter().map(|(offset, text)| (offset, text, *file)));
    }
    edits.sort_by_key(|(offset, ..)| std::cmp::Reverse(*offset));
    let mut sources = BTreeMap::new();
    for (offset, text, file) in edits {
        sources.entry(&*file.path).or_insert_with(|| file.text.clone()).insert_str(offset as usize, &text);
    }
    sources
}
