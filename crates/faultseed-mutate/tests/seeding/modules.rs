//! Tests module resolution, and the reporting of files that cannot be parsed.

use crate::plan_files;
use faultseed_model::UnseededKind;
use faultseed_model::coverage::CoverageDepth;
use faultseed_mutate::{CrateRoot, Edition, FilePlan, SourceLayout, TargetRole, UndeclaredModules};

const FUNCTION: &str = "fn f(n: u8) -> u8 { n + 2 }";

fn plan_text_files(files: &[(&str, &str)]) -> Vec<FilePlan> {
    let files: Vec<(&str, &[u8])> = files.iter().map(|(path, text)| (*path, text.as_bytes())).collect();
    plan_files(Edition::E2021, &files)
}

fn get_rejection(bytes: &[u8]) -> Option<(UnseededKind, u32)> {
    let plan = plan_files(Edition::E2021, &[("src/lib.rs", bytes)]).remove(0);
    let (_, unseeded) = plan.unseeded.first()?;
    assert_eq!(unseeded.lines(), 1..=plan.text.trim_end().lines().count().max(1) as u32);
    let error_line = unseeded.name.strip_prefix("line ").and_then(|rest| rest.split(':').next()?.parse().ok());
    Some((unseeded.kind, error_line.unwrap_or(1)))
}

fn is_built(plan: &FilePlan, options: &[&str]) -> bool {
    plan.inclusions
        .iter()
        .any(|inclusion| inclusion.condition.evaluate(&|option| Some(options.contains(&option))) == Some(true))
}

#[test]
fn modules_are_resolved_by_name_path_attribute_and_include() {
    let files = [
        ("src/root.rs", "mod a; mod r#type; mod gone; #[path = \"../x/y.rs\"] mod z; include!(\"more/part.rs\");"),
        (
            "src/a.rs",
            "mod b; #[path = \"beside.rs\"] mod c; mod inline { mod d; #[path = \"e2.rs\"] mod e; } #[path = \"far\"] mod f { mod g; }",
        ),
        ("src/a/b.rs", ""),
        ("src/a/inline/d.rs", ""),
        ("src/a/inline/e2.rs", ""),
        ("src/beside.rs", ""),
        ("src/far/g.rs", ""),
        ("src/more/part.rs", "#[path = \"part.rs\"] mod again;"),
        ("src/type/mod.rs", "mod h;"),
        ("src/type/h.rs", ""),
        ("x/y.rs", "mod w;"),
        ("x/w.rs", FUNCTION),
    ];
    let mut expected: Vec<&str> = files.iter().map(|(path, _)| *path).collect();
    expected.sort();
    let plans = plan_text_files(&files);
    assert_eq!(plans.iter().map(|plan| plan.path.as_str()).collect::<Vec<_>>(), expected);
    let index = expected.iter().position(|path| *path == "x/w.rs").unwrap();
    assert_eq!(plans[index].functions[0].faults[0].fault.file.0 as usize, index);
}

#[test]
fn module_conditions_propagate_through_attributes_and_macros() {
    let root = r#"
        macro_rules! with_net { ($($item:item)*) => { $(#[cfg(feature = "net")] $item)* } }
        cfg_if::cfg_if! { if #[cfg(unix)] { mod a; } else if #[cfg(windows)] { mod b; } else { mod c; } }
        #[cfg_attr(unix, path = "d.rs")] mod e;
        with_net! { mod f; fn seen(n: u8) -> u8 { n } }
        foreign! { fn wrapped(n: u8) -> u8 { n } }"#;
    let names = ["src/a.rs", "src/b.rs", "src/c.rs", "src/d.rs", "src/e.rs", "src/f.rs"];
    let plans = plan_text_files(&[&[("src/lib.rs", root)][..], &names.map(|name| (name, ""))].concat());
    let built = |options| {
        plans.iter().filter(|plan| is_built(plan, options)).map(|plan| &plan.path.as_str()[4..5]).collect::<String>()
    };
    assert_eq!(built(&["unix", "windows"]), "adl");
    assert_eq!(built(&["windows", "feature=\"net\""]), "befl");
    assert_eq!(built(&[]), "cel");
    let root = plans.last().unwrap();
    assert_eq!(root.functions.iter().map(|function| &function.function.name).collect::<Vec<_>>(), ["seen", "wrapped"]);
    assert!(root.unseeded.is_empty(), "{:?}", root.unseeded);
}

#[test]
fn test_only_files_are_scanned_but_not_mutated() {
    let root = "#[cfg(test)] mod a; mod b; #[cfg(test)] #[path = \"c.rs\"] mod early; mod c;";
    let marked = format!("#![cfg(test)] {FUNCTION}");
    let plans = plan_text_files(&[
        ("src/lib.rs", root),
        ("src/a.rs", "fn f() { g(\"data.txt\") }"),
        ("src/b.rs", &marked),
        ("src/c.rs", FUNCTION),
    ]);
    assert_eq!(plans.iter().map(|plan| plan.functions.len()).collect::<Vec<_>>(), [0, 0, 1, 0]);
    assert_eq!(plans[0].literals, ["data.txt"]);
    assert_eq!(plans[2].inclusions.len(), 2);
}

#[test]
fn invalid_files_are_reported_with_line_number() {
    assert_eq!(get_rejection(b"\nfn f( {}"), Some((UnseededKind::Unparsed, 2)));
    assert_eq!(get_rejection(b"\n\nfn f() { let; }"), Some((UnseededKind::Unparsed, 3)));
    assert_eq!(get_rejection(b"\n// \xff"), Some((UnseededKind::Unparsed, 2)));
    assert_eq!(get_rejection(b"\xff\n"), Some((UnseededKind::Unparsed, 1)));
    assert_eq!(get_rejection(&[b"[".repeat(501), b"]".repeat(501)].concat()), Some((UnseededKind::TooLarge, 1)));
}

#[test]
#[ignore = "slow: it plans sources at each size limit"]
fn oversized_files_are_reported_as_too_large() {
    assert_eq!(get_rejection(&vec![b' '; 9 << 20]), Some((UnseededKind::TooLarge, 1)));
    let shapes = [
        ("(", ")", 400),
        ("!", "", 7000),
        ("", "+a", 3500),
        ("", ".a()", 2500),
        ("|a, b| ", "", 1400),
        ("if a {b} else {", "}", 350),
    ];
    for (before, after, allowed) in shapes {
        let nested = |count: usize| format!("fn f(a: u8) {{ {}a{}; }}", before.repeat(count), after.repeat(count));
        assert_eq!(get_rejection(nested(allowed).as_bytes()), None, "{before}{after}");
        assert_eq!(get_rejection(nested(20_000).as_bytes()), Some((UnseededKind::TooLarge, 1)), "{before}{after}");
    }
}

#[test]
fn edition_2015_syntax_is_parsed() {
    let text = "fn f(g: Box<Fn(u8) -> u8>, async: u8) -> Result<u8, ()> { let dyn = try!(h(async + 2)); Ok(g(dyn)) }";
    let plan = plan_files(Edition::E2015, &[("src/lib.rs", text.as_bytes())]).remove(0);
    assert!(
        crate::iter_faults(&plan).any(|planned| planned.fault.apply(text).contains("h(async - 2)")),
        "{:?}",
        plan.unseeded
    );
}

/// Each entry of `roots` is a package name, a target role and a path.
fn plan_workspace(roots: &[(&str, TargetRole, &str)], files: &[(&str, &str)]) -> Vec<FilePlan> {
    let layout = SourceLayout { undeclared_modules: &UndeclaredModules::new(), resolve_path: &|path| path.into() };
    plan_layout(roots, files, layout)
}

fn plan_layout(roots: &[(&str, TargetRole, &str)], files: &[(&str, &str)], layout: SourceLayout<'_>) -> Vec<FilePlan> {
    let root = |(package, role, path): &(&str, TargetRole, &str)| CrateRoot {
        path: path.into(),
        package: (*package).into(),
        edition: Edition::E2021,
        role: *role,
    };
    let read = |path: &camino::Utf8Path| {
        files
            .iter()
            .find(|(name, _)| path == *name)
            .map(|(_, text)| text.as_bytes().to_vec())
            .ok_or_else(|| std::io::ErrorKind::NotFound.into())
    };
    faultseed_mutate::discover_faults_in_layout(
        &Vec::from_iter(roots.iter().map(root)),
        &read,
        layout,
        CoverageDepth::Basic,
    )
}

#[test]
fn undeclared_modules_pass_attributes_to_their_submodules() {
    let files = [
        ("lib.rs", ""),
        ("z/a.rs", FUNCTION),
        ("z/b.rs", FUNCTION),
        ("z/c.rs", FUNCTION),
        ("z/d.rs", FUNCTION),
        ("z/mod.rs", "#[mutants::skip] mod a; #[cfg(any(test, feature = \"mock\"))] mod b;"),
    ];
    let paths = files[1..].iter().map(|(path, _)| path.into()).chain(["deleted.rs".into()]);
    let paths = paths.map(|path| (path, TargetRole::Product)).chain([("z/d.rs".into(), TargetRole::Support)]);
    let undeclared_modules = &UndeclaredModules::from([("lib.rs".into(), paths.collect())]);
    let layout = SourceLayout { undeclared_modules, resolve_path: &|path| path.into() };
    let plans = plan_layout(&[("p", TargetRole::Product, "lib.rs")], &files, layout);
    let is_suppressed = |plan| crate::iter_faults(plan).next().map(|planned| planned.suppressed.is_some());
    assert_eq!(Vec::from_iter(plans.iter().map(is_suppressed)), [None, Some(true), None, Some(false), None, None]);
    let declared = plans.iter().flat_map(|plan| &plan.inclusions).map(|inclusion| inclusion.is_declared);
    assert_eq!(Vec::from_iter(declared), [true, false, false, false, false, false]);
}

#[test]
fn linked_file_is_planned_once_under_its_real_path() {
    let files = [("a.rs", "mod link;"), ("b.rs", "mod real;"), ("link.rs", FUNCTION), ("real.rs", FUNCTION)];
    let layout = SourceLayout {
        undeclared_modules: &UndeclaredModules::new(),
        resolve_path: &|path| path.as_str().replace("link", "real").into(),
    };
    let roots = [("a", TargetRole::Product, "a.rs"), ("b", TargetRole::Product, "b.rs")];
    let [_, _, shared] = &plan_layout(&roots, &files, layout)[..] else { panic!("expected three files") };
    assert_eq!((shared.path.as_str(), shared.package.as_str()), ("real.rs", "b"));
    let inclusions = shared.inclusions.iter().map(|inclusion| (inclusion.root, inclusion.path.as_str()));
    assert_eq!(Vec::from_iter(inclusions), [(1, "real.rs"), (0, "link.rs")]);
    assert_eq!(plan_layout(&roots[..1], &files, layout)[1].path, "link.rs");
}

#[test]
fn types_are_resolved_through_modules_packages_and_imports() {
    let value_of = |imports: &str, ty: &str| {
        let root = format!("mod a; mod b; type Own = f32; {imports} fn f() -> {ty} {{ g() }}");
        let files = [
            ("app/lib.rs", root.as_str()),
            ("app/a.rs", "type Word = bool; type Single = char; type Own = u8; type Outer = crate::Own;"),
            ("app/b/mod.rs", "type Word = u8; type Option = bool;"),
            ("util/lib.rs", "mod a; type Word = String;"),
            ("util/a.rs", "type Word = &'static str; type Deep = f64;"),
        ];
        let plans = plan_workspace(
            &[("app", TargetRole::Product, "app/lib.rs"), ("my-util", TargetRole::Product, "util/lib.rs")],
            &files,
        );
        crate::iter_faults(&plans[2]).next().map_or("none".into(), |planned| planned.fault.replacement.clone())
    };
    for (imports, ty, value) in [
        ("", "a::Word", "false"),
        ("", "crate::b::Word", "0"),
        ("", "Word", "none"),
        ("", "Single", "'\\0'"),
        ("", "self::Single", "'\\0'"),
        ("", "other::Single", "none"),
        ("", "a::Outer", "0.0"),
        ("", "Option<u8>", "None"),
        ("", "my_util::a::Word", "\"\""),
        ("", "my_util::Deep", "0.0"),
        ("use a::Word;", "Word", "false"),
        ("use a::Own;", "Own", "0.0"),
        ("use b::{self as c, Word as Count};", "(c::Word, Count)", "(0, 0)"),
        ("use my_util::a::{self};", "a::Word", "\"\""),
        ("#[cfg(test)] use a::Word;", "Word", "none"),
    ] {
        assert_eq!(value_of(imports, ty), value, "{imports} {ty}");
    }
}

#[test]
fn shared_file_inherits_package_and_attributes_from_product_targets() {
    let files = [
        (
            "a.rs",
            "#[mutants::skip] mod both; #[mutants::skip] mod skipped; #[doc = include_str!(\"docs/a.md\")] struct S;",
        ),
        ("b.rs", "#![no_std] #![no_implicit_prelude] mod both;"),
        ("both.rs", "fn f() -> String { g() }"),
        ("docs/a.md", "```\ng(\"documented\");\n```"),
        ("skipped.rs", FUNCTION),
        ("test.rs", "mod both; const A: u8 = 1; fn helper() {} // faultseed: skip"),
    ];
    let roots = [
        ("tests", TargetRole::Support, "test.rs"),
        ("a", TargetRole::Product, "a.rs"),
        ("b", TargetRole::Product, "b.rs"),
    ];
    let [a, _, both, skipped, test] = &plan_workspace(&roots, &files)[..] else { panic!() };
    assert_eq!(a.literals, ["docs/a.md", "documented"]);
    assert_eq!((both.package.as_str(), test.package.as_str()), ("a", "tests"));
    let first = crate::iter_faults(both).next().unwrap();
    assert_eq!((first.fault.replacement.as_str(), &first.suppressed), ("Default::default()", &None));
    assert!(both.render(faultseed_model::seeding::Slot(0), &|_| true).text.contains("extern crate __faultseed;"));
    assert!(crate::iter_faults(skipped).all(|planned| planned.suppressed.is_some()));
    assert!(test.functions.is_empty() && test.unseeded.is_empty() && test.stale_comments.is_empty());
}

#[test]
fn impl_applies_to_all_cfg_variants_of_type() {
    let has_default = |imports: &str| {
        let root = format!("#[cfg(a)] mod a; #[cfg(b)] mod b; {imports} impl Default for Block {{}}");
        let block = "struct Block; impl Block { fn f(self) -> Self { g() } }";
        crate::iter_faults(&plan_text_files(&[("src/lib.rs", &root), ("src/a.rs", block), ("src/b.rs", block)])[1])
            .next()
            .is_some()
    };
    assert!(has_default("use a::*; use b::*;") && !has_default("use other::Block;"));
}
