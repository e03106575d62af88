//! Tests the flags of a `FilePlan` that disable shortcuts of the engine.

use crate::{plan_files, plan_source};
use faultseed_mutate::{Edition, FilePlan};

#[track_caller]
fn assert_flag(get_flag: fn(&FilePlan) -> bool, expected: bool, sources: &[&str]) {
    for source in sources {
        assert_eq!(get_flag(&plan_source(source)), expected, "{source}");
    }
}

#[test]
fn layout_query_is_detected_only_if_type_may_be_anonymous() {
    let anonymous = [
        "#[test] fn t() { assert_eq!(std::mem::size_of_val(&f()), 8); }",
        "fn f() { v.map(align_of_val); }",
        "fn f<F: Fn() -> u8, G>() { size_of::<G>(); }",
        "impl<'a, T> S<'a, T> { const N: usize = align_of::<Option<(u8, T)>>(); }",
        "trait A { fn f() { needs_drop::<Self>(); } }",
        "fn f() { type_name::<_>(); }",
        "fn f<T>() { Layout::new::<T>(); }",
        "macro_rules! m { ($t:ty) => { size_of::<$t>() } }",
        "use std::mem::size_of as get_size;",
        "/// ```\n/// size_of_val(&f());\n/// ```\nfn f() {}",
    ];
    assert_flag(|plan| plan.observes_layout, true, &anonymous);
    let named = [
        "use std::mem::size_of; fn f<T: Into<u64>>(t: T) { size_of::<u64>() > g::<T>(); }",
        "impl S { fn f() { size_of::<Self>(); } }",
        "/// Calls `size_of_val`.\nfn f(type_name: &str) {}",
    ];
    assert_flag(|plan| plan.observes_layout, false, &named);
}

#[test]
fn exit_function_is_detected_outside_main() {
    let exiting = [
        "fn main() {} fn f() { std::process::exit(0) }",
        "fn f() { unsafe { _exit(0) } }",
        "fn f() { code.map(process::exit); }",
        "use std::process::{Command, exit as quit};",
        "macro_rules! m { () => { exit(1) } }",
        "impl App { fn main() { exit(0) } }",
    ];
    assert_flag(|plan| plan.may_exit, true, &exiting);
    let other = [
        "fn main() -> Result<(), E> { use std::process::exit; exit(0) }",
        "use a::b; fn f(exit: bool) { if exit { g(s.exit, \"exit(0)\") } }",
    ];
    assert_flag(|plan| plan.may_exit, false, &other);
}

#[test]
fn doctest_that_can_observe_merging_is_detected() {
    let is_sensitive = |info: &str, code: &str| {
        plan_source(&format!("/// ```{info}\n/// {code}\n/// ```\nfn f() {{}}")).has_merge_sensitive_doctest
    };
    for (info, code, expected) in [
        ("", "module_path!();", true),
        ("rust", "type_name::<S>();", true),
        ("edition2021", "line!();", true),
        ("", "file!();", true),
        ("", "column!();", true),
        ("", "Location::caller();", true),
        ("", "Backtrace::capture();", true),
        ("", "use std::env::{args, var};", true),
        ("", "current_exe();", true),
        ("", "thread::current();", true),
        ("", "# #![allow(unused)]", true),
        ("should_panic", "exit(1);", true),
        ("rust,should_panic", "fn main() -> Result<(), E> { f() }", true),
        ("should_panic", "f()?; Ok::<(), E>(())", true),
        ("should_panic", "f();", false),
        ("", "fn main() -> Result<(), E> { exit(0) }", false),
        ("", "let line = read(file); println!(\"{line}\");", false),
        ("text", "Location", false),
    ] {
        assert_eq!(is_sensitive(info, code), expected, "{info}: {code}");
    }
    assert!(!plan_source("/// Uses `line!()`.\nfn f() { line!(); }").has_merge_sensitive_doctest);
}

#[test]
fn included_docs_are_merge_sensitive_if_their_doctests_are_or_if_unreadable() {
    for (attribute, expected) in [
        (r#"doc = include_str!("../plain.md")"#, false),
        (r#"doc = include_str!("../sensitive.md")"#, true),
        (r#"cfg_attr(doc, doc = include_str!("../sensitive.md"))"#, true),
        (r#"doc = concat!("Title", include_str!("../sensitive.md"))"#, true),
        (r#"doc = concat!("```\n", "line!();\n```")"#, true),
        (r#"doc = include_str!("../absent.md")"#, true),
        (r#"doc = include_str!(concat!(env!("OUT_DIR"), "/plain.md"))"#, true),
    ] {
        let source = format!("#![{attribute}]");
        let files: [(&str, &[u8]); 3] = [
            ("src/lib.rs", source.as_bytes()),
            ("plain.md", b"Location\n```\nf();\n```"),
            ("sensitive.md", b"```\nline!();\n```"),
        ];
        assert_eq!(plan_files(Edition::E2021, &files)[0].has_merge_sensitive_doctest, expected, "{attribute}");
    }
}
