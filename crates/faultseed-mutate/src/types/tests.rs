//! Checks inferred types against the cases in `expressions.txt`, and those cases against rustc.

use super::{SymbolTable, Ty};
use crate::code::{FileContext, FunctionCode};
use crate::input::Edition;
use crate::syntax;
use crate::syntax::body::Kind;
use std::process::Command;

struct TypeCase {
    expression: &'static str,
    /// The expected type, with `_` for unknown parts.
    ty: &'static str,
    /// If false, `ty` is an approximation and is not checked against rustc.
    is_exact: bool,
}

/// Returns the program template, in which `§` marks the insertion point, and the cases.
fn parse_cases() -> (&'static str, Vec<TypeCase>) {
    let (program, cases) = include_str!("expressions.txt").split_once("\n---").unwrap();
    let case = |line: &'static str| {
        let (expression, ty) = line.rsplit_once("  is ").unwrap();
        TypeCase { expression, ty: ty.trim_start_matches("about "), is_exact: !ty.starts_with("about ") }
    };
    (program, cases.lines().filter(|line| !line.is_empty() && !line.starts_with("//")).map(case).collect())
}

fn format_type(ty: &Ty, table: &SymbolTable<'_>) -> String {
    let parts = ty.parts().iter().map(|part| format_type(part, table)).collect::<Vec<_>>().join(", ");
    let with_arguments = |name: &str| if parts.is_empty() { name.to_owned() } else { format!("{name}<{parts}>") };
    match ty {
        Ty::Unknown | Ty::Named(..) | Ty::Foreign(_) => "_".into(),
        Ty::Std(name, _) => with_arguments(name),
        Ty::Defined(id, _) => with_arguments(&table.get_definition(*id).name),
        Ty::Parameter(name) => name.clone(),
        Ty::Reference(mutable, _) => format!("&{}{parts}", if *mutable { "mut " } else { "" }),
        Ty::Slice(_) => format!("[{parts}]"),
        Ty::Array(_, length) => format!("[{parts}; {}]", if length.is_empty() { "_" } else { length }),
        Ty::Tuple(_) => format!("({parts})"),
        Ty::Pointer => "*const _".into(),
        Ty::Never => "!".into(),
        Ty::ImplTrait => "impl _".into(),
        Ty::DynTrait(name) => format!("dyn {name}"),
    }
}

#[test]
fn inferred_types_match_expected_types() {
    let (program, cases) = parse_cases();
    let mismatches = cases.iter().filter_map(|case| {
        let file = syntax::parse_file(program.replace('§', &format!("let _ = {};", case.expression)).into(), false);
        let table = SymbolTable::new([("src/lib.rs".into(), "sample", &file.items.declarations)].into_iter());
        let file_context = FileContext {
            parsed_files: &[],
            text: &file.text,
            table: &table,
            macros: &crate::macro_table::MacroTable::new(&[]),
            file: 0,
            edition: Edition::E2024,
            no_std: false,
        };
        let item = file.items.functions.iter().find(|item| item.name == "sample").expect(case.expression);
        let code = FunctionCode::new(item, file_context);
        let Kind::Block { statements, .. } = code.kind(code.body.root()) else { unreachable!() };
        let Kind::Let { value: Some(value), .. } = code.kind(statements[0]) else { unreachable!() };
        let actual = format_type(code.ty(*value), &table);
        (actual != case.ty).then(|| format!("{}  is {actual}, not {}", case.expression, case.ty))
    });
    assert_eq!(mismatches.collect::<Vec<_>>().join("\n"), "");
}

#[test]
fn expected_types_match_rustc() {
    let (program, cases) = parse_cases();
    let check = |case: &TypeCase| {
        let ty = case.ty.replace("{integer}", "i32").replace("{float}", "f64");
        let (helper, ty) = match ty.split_once('<') {
            Some(("Iterator", item)) => ("item_of", &item[..item.len() - 1]),
            Some(("Future", output)) => ("output_of", &output[..output.len() - 1]),
            _ => ("type_of", ty.as_str()),
        };
        // A case may move any variable, so each one diverges.
        format!(
            "if true {{ match {helper}({}) {{ found => {{ let _: PhantomData<{ty}> = found; loop {{}} }} }} }}\n",
            case.expression
        )
    };
    let checks: String = cases.iter().filter(|case| case.is_exact).map(check).collect();
    let helpers = "use std::marker::PhantomData;
        fn type_of<T>(_: T) -> PhantomData<T> { PhantomData }
        fn item_of<I: Iterator>(_: I) -> PhantomData<I::Item> { PhantomData }
        fn output_of<F: Future>(_: F) -> PhantomData<F::Output> { PhantomData }";
    let directory = tempfile::tempdir().unwrap();
    std::fs::write(directory.path().join("lib.rs"), program.replace('§', &checks) + helpers).unwrap();
    let mut rustc = Command::new(std::env::var_os("RUSTC").unwrap_or("rustc".into()));
    rustc.args(["--cap-lints=allow", "--edition=2024", "--crate-type=lib", "--emit=metadata", "lib.rs"]);
    let output = rustc.current_dir(&directory).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
}
