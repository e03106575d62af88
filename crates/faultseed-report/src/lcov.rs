//! `lcov.info`: execution counts for functions, lines and branches.

use crate::line_coverage::{self, FileLines};
use crate::sources::Sources;
use crate::text;
use faultseed_model::RunRecord;
use faultseed_model::coverage::Ratio;
use std::collections::HashSet;
use std::io::{self, Write};

pub fn write(record: &RunRecord, out: &mut dyn Write) -> io::Result<()> {
    for file in line_coverage::collect_file_lines(&Sources::new(record)) {
        writeln!(out, "SF:{}", text::to_single_line(record.file(file.file).path.as_str()))?;
        write_functions(&file, out)?;
        write_branches(&file, out)?;
        for (number, line) in &file.lines {
            writeln!(out, "DA:{number},{}", line.hits)?;
        }
        let lines = file.compute_line_ratio();
        writeln!(out, "LF:{}\nLH:{}\nend_of_record", lines.total, lines.covered)?;
    }
    Ok(())
}

fn write_functions(file: &FileLines<'_>, out: &mut dyn Write) -> io::Result<()> {
    let mut seen = HashSet::new();
    for function in &file.functions {
        // LCOV readers end a name at a comma, and merge functions that have the same name.
        let mut name = text::to_single_line(function.name).replace(',', ";");
        if !seen.insert(function.name) {
            name += &format!(" (line {})", function.line);
        }
        writeln!(out, "FN:{},{name}\nFNDA:{},{name}", function.line, function.calls)?;
    }
    let entered: Ratio = file.functions.iter().map(|function| function.calls > 0).collect();
    writeln!(out, "FNF:{}\nFNH:{}", entered.total, entered.covered)
}

fn write_branches(file: &FileLines<'_>, out: &mut dyn Write) -> io::Result<()> {
    for (number, line) in &file.lines {
        for (block, outcomes) in line.decisions.iter().enumerate() {
            let is_evaluated = outcomes.iter().any(|outcome| outcome.is_covered());
            for (branch, outcome) in outcomes.iter().enumerate() {
                let taken = if is_evaluated { outcome.hits.total().to_string() } else { "-".into() };
                writeln!(out, "BRDA:{number},{block},{branch},{taken}")?;
            }
        }
    }
    let branches = file.compute_branch_ratio();
    writeln!(out, "BRF:{}\nBRH:{}", branches.total, branches.covered)
}

#[cfg(test)]
mod tests {
    use crate::line_coverage::fixture::create_covered_record;

    #[test]
    fn counts_functions_branches_and_lines() {
        let mut bytes = Vec::new();
        super::write(&create_covered_record(), &mut bytes).unwrap();
        let expected = "SF:src/a&b.rs FN:1,f FNDA:2,f FNF:1 FNH:1 BRDA:2,0,0,0 BRDA:2,0,1,2 BRDA:3,0,0,- BRDA:3,0,1,- \
                        BRF:4 BRH:1 DA:1,2 DA:2,2 DA:3,0 LF:3 LH:2 end_of_record ";
        assert_eq!(String::from_utf8(bytes).unwrap(), expected.replace(' ', "\n"));
    }
}
