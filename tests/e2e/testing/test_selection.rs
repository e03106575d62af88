//! Skipping a test, stopping it early, or building it differently changes no verdict.

use super::filtered_runs::get_verdict;
use crate::project::Project;
use faultseed_model::{CatchKind, Verdict};
use std::assert_matches;

#[test]
fn test_that_observes_side_effect_of_condition_is_not_skipped() {
    let project = Project::from_package(
        r#"//- src/lib.rs
use std::cell::{Cell, LazyCell};
pub struct Counted { read_count: Cell<u32>, value: u32 }
impl std::ops::Deref for Counted {
    type Target = u32;
    fn deref(&self) -> &u32 { self.read_count.set(self.read_count.get() + 1); &self.value }
}
pub fn by_deref(counted: &Counted) -> u8 { if **counted > 2 { 1 } else { 0 } }
pub fn by_lazy_cell<F: FnOnce() -> bool>(flag: &LazyCell<bool, F>) -> u8 { if **flag { 1 } else { 0 } }
pub fn by_call(items: &mut std::slice::Iter<u8>) -> u8 { if matches!(items.next(), Some(_)) { 1 } else { 0 } }
pub fn by_panic(items: &[u8], index: usize) -> u8 { if items[index] > 2 { 1 } else { 0 } }
#[test] fn counts_read() {
    let counted = Counted { read_count: Cell::new(0), value: 4 };
    assert_eq!((by_deref(&counted), counted.read_count.get()), (1, 1));
}
#[test] fn initializes_cell() {
    let is_initialized = Cell::new(false);
    assert_eq!(by_lazy_cell(&LazyCell::new(|| { is_initialized.set(true); true })), 1);
    assert!(is_initialized.get());
}
#[test] fn consumes_item() { let mut items = [1].iter(); assert_eq!((by_call(&mut items), items.len()), (1, 0)); }
#[test] #[should_panic] fn checks_bounds() { by_panic(&[], 0); }
"#,
    );
    let functions = "by_deref by_lazy_cell by_call by_panic";
    let record = project.run_filtered(functions, "forced-condition");
    for function in functions.split(' ') {
        assert_matches!(get_verdict(&record, function, "with `true`"), Verdict::Caught { .. }, "{function}");
    }
}

#[test]
fn test_that_measures_unpolled_future_is_not_skipped() {
    let project = Project::from_package(
        r#"//- src/lib.rs
pub async fn copy(consume: fn(&[u8])) { let buffer = [0u8; 64]; std::future::ready(()).await; consume(&buffer); }
#[test] fn future_contains_buffer() { assert!(size_of_val(&copy(|_| ())) > 64); }
"#,
    );
    let record = project.run_filtered("copy", "deleted-call");
    assert_matches!(get_verdict(&record, "copy", "delete `consume(&buffer)`"), Verdict::Caught { .. });
}

#[test]
fn exit_with_code_zero_skips_later_failing_test() {
    let project = Project::from_package(
        r#"//- src/lib.rs
pub fn run(shows_help: bool) { if shows_help { std::process::exit(0); } }
pub fn is_help(argument: &str) -> bool { argument == "--help" }
#[test] fn a_runs() { run(is_help("x")); }
#[test] fn b_parses() {
    std::thread::sleep(std::time::Duration::from_millis(200));
    assert!(!is_help("x"));
}
"#,
    );
    let record = project.run_filtered("is_help", "comparison");
    assert_matches!(get_verdict(&record, "is_help", "`==` with `!=`"), Verdict::Missed { .. });
}

#[test]
fn doctests_that_observe_merging_catch_faults() {
    let project = Project::from_package(
        r#"//- src/lib.rs
/// ```
/// if module_path!() == "rust_out" { assert_eq!(demo::by_module_path(3), 6); }
/// ```
pub fn by_module_path(x: u32) -> u32 { x + x }
/// ```
/// if std::env::args().count() == 1 { assert_eq!(demo::by_arguments(3), 6); }
/// ```
pub fn by_arguments(x: u32) -> u32 { x + x }
"#,
    );
    let record =
        project.record_command(&mut project.create_filtered_command("by_module_path by_arguments", "arithmetic"));
    assert_matches!(get_verdict(&record, "by_module_path", "`+` with `*`"), Verdict::Caught { .. });
    assert_matches!(get_verdict(&record, "by_arguments", "`+` with `*`"), Verdict::Caught { .. });
}

#[test]
fn long_finite_loop_is_not_a_hang() {
    let project = Project::from_package(
        r#"//- src/lib.rs
pub fn is_reachable(edges: &[Vec<usize>], goal: usize) -> bool {
    let (mut visited, mut stack, mut is_found) = (vec![false; edges.len()], vec![0], false);
    while let Some(node) = stack.pop() {
        if visited[node] { continue; }
        visited[node] = true;
        is_found |= node == goal;
        stack.extend_from_slice(&edges[node]);
    }
    is_found
}
#[test] fn reaches_last_node_of_acyclic_graph() {
    let edges: Vec<Vec<usize>> = (0..31).map(|node| (node + 1..31.min(node + 3)).collect()).collect();
    assert!(is_reachable(&edges, 30));
}
"#,
    );
    let record = project.run_filtered("is_reachable", "deleted-assignment");
    assert_matches!(get_verdict(&record, "is_reachable", "delete `visited[node] = true`"), Verdict::Missed { .. });
}

#[cfg(target_os = "linux")]
#[test]
fn blocking_read_that_timer_signal_ends_is_not_a_deadlock() {
    let project = Project::from_package(
        r#"//- src/lib.rs
pub fn to_microseconds(ticks: u32) -> u32 { ticks / 10 }
#[test] fn timer_signal_wakes_reader() {
    use std::{io::Read, os::fd::AsRawFd};
    const SIGALRM: i32 = 14;
    const WRITER_DESCRIPTOR: i32 = 100;
    extern "C" {
        fn signal(number: i32, handler: extern "C" fn(i32)) -> usize;
        fn ualarm(microseconds: u32, interval: u32) -> u32;
        fn dup2(old: i32, new: i32) -> i32;
        fn write(descriptor: i32, bytes: *const u8, count: usize) -> isize;
    }
    extern "C" fn wake_reader(_: i32) { unsafe { write(WRITER_DESCRIPTOR, b"x".as_ptr(), 1) }; }
    let (mut reader, writer) = std::io::pipe().unwrap();
    unsafe {
        dup2(writer.as_raw_fd(), WRITER_DESCRIPTOR);
        signal(SIGALRM, wake_reader);
        ualarm(to_microseconds(50_000).max(1), 0);
    }
    reader.read_exact(&mut [0]).unwrap();
}
"#,
    );
    let record = project.run_filtered("to_microseconds", "arithmetic");
    assert_matches!(get_verdict(&record, "to_microseconds", "`/` with `*`"), Verdict::Missed { .. });
}

/// An optimized build would turn the tail recursion into a loop.
#[test]
fn stack_overflow_of_unoptimized_build_is_caught() {
    let project = Project::from_package(
        r#"//- src/lib.rs
pub fn recurse(depth: u64, hash: u64) -> u64 { if depth == 0 { hash } else { recurse(depth - 1, hash ^ depth) } }
pub fn get_depth(size: u64) -> u64 { size / 100 }
#[test] fn recurses() { recurse(get_depth(5000), 0); }
"#,
    );
    let record = project.run_filtered("get_depth", "arithmetic");
    assert_matches!(get_verdict(&record, "get_depth", "`/` with `*`"), Verdict::Caught { how: CatchKind::Crash, .. });
}
