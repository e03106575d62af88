//! Renders the reference page of mutation operators.

use super::markdown::escape_cell;
use faultseed_mutate::OPERATORS;

pub fn render_page() -> String {
    let mut page = String::from(
        "# Operators\n\n\
         An operator seeds one kind of fault. Its class is its Orthogonal Defect Classification type.\n\
         [Seeding](../design/seeding.md) says which faults are left out, and\n\
         [Living with misses](../guide/living-with-misses.md) how to rule others out.\n\n\
         | Operator | Class | The mistake |\n|---|---|---|\n",
    );
    for operator in OPERATORS {
        let name = operator.name;
        page += &format!("| [`{name}`](#{name}) | {} | {} |\n", operator.class.name(), escape_cell(operator.reason));
    }
    for operator in OPERATORS {
        page += &format!("\n## {}\n\n```diff\n", operator.name);
        for (before, after) in operator.before.lines().zip(operator.after.lines()) {
            page += &if before == after { format!(" {before}\n") } else { format!("-{before}\n+{after}\n") };
        }
        page += "```\n";
    }
    page
}
