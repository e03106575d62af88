//! Hang detection: a non-terminating fault is caught, and a fault that only slows a test down is missed.

use super::assertions::find_verdict;
use crate::project::Project;
use faultseed_model::{CatchKind, Verdict};

fn get_catch_kind(verdict: &Verdict) -> Option<CatchKind> {
    if let Verdict::Caught { how, .. } = verdict { Some(*how) } else { None }
}

#[test]
fn infinite_loop_deadlock_and_memory_overuse_are_caught() {
    let project = Project::from_package(
        r#"//- src/lib.rs
pub fn count_steps(mut left: u32) -> u64 {
    let mut taken = 0;
    while left > 0 { left -= 1; taken += 1; }
    taken
}
pub fn send_signal(to: &std::sync::mpsc::Sender<()>) { to.send(()).unwrap(); }
pub fn block_size(large: bool) -> usize { if large { 400 << 20 } else { 16 } }
pub fn depth(n: u32) -> u32 { if n == 0 { return 0; } depth(n.wrapping_sub(1)) + 1 }
#[test] fn test_step_count() { assert_eq!(count_steps(3), 3); }
#[test] fn test_signal() { let (to, from) = std::sync::mpsc::channel(); send_signal(&to); from.recv().unwrap(); }
#[test] fn test_allocation() {
    let block = vec![1u8; block_size(false)];
    std::thread::sleep(std::time::Duration::from_millis(block.len() as u64 >> 18));
}
#[test] fn test_recursion() { assert_eq!(depth(2), 2); }
"#,
    );
    let record = project.run_and_read_record(&["--memory", "100MB"]);
    let counting_loop = find_verdict(&record, "count_steps", "`-=` with `/=`");
    assert_eq!(get_catch_kind(counting_loop), Some(CatchKind::Hang));
    assert_eq!(counting_loop.killing_test().map(|test| &*record.tests[test.0 as usize].name), Some("test_step_count"));
    assert_eq!(get_catch_kind(find_verdict(&record, "send_signal", "")), Some(CatchKind::Hang));
    assert_eq!(get_catch_kind(find_verdict(&record, "block_size", "`large` with `true`")), Some(CatchKind::Memory));
    assert_eq!(get_catch_kind(find_verdict(&record, "depth", "`n == 0` with `false`")), Some(CatchKind::Crash));
}

#[test]
fn deferred_slow_test_still_catches_fault() {
    let project = Project::from_package(
        r#"//- src/lib.rs
pub fn get_delay(long: bool) -> u64 { if long { 600 } else { 0 } }
fn wait() -> u64 { let time = get_delay(false); std::thread::sleep(std::time::Duration::from_millis(time)); time }
#[test] fn a_waits() { wait(); }
#[test] fn b_waits() { wait(); }
#[test] fn c_checks() { assert_eq!(wait(), 0); }
#[test] fn d_waits() { wait(); }
"#,
    );
    let record = project.run_and_read_record(&["--no-doctests", "--function", "get_delay"]);
    assert_eq!(get_catch_kind(find_verdict(&record, "get_delay", "`long` with `true`")), Some(CatchKind::Failure));
}

#[test]
fn slower_but_terminating_fault_is_missed() {
    let project = Project::from_package(
        r#"//- src/lib.rs
pub fn fibonacci(n: usize, known: &mut [u64]) -> u64 {
    if known[n] != 0 { return known[n]; }
    let value = if n < 2 { 1 } else { fibonacci(n - 1, known) + fibonacci(n - 2, known) };
    known[n] = value;
    value
}
pub fn is_prime(n: u64) -> bool {
    let mut divisor = 2;
    while divisor * divisor <= n {
        if n % divisor == 0 { return false; }
        divisor += 1;
    }
    true
}
pub fn sum_to(n: u64, quickly: bool) -> u64 {
    if quickly { return n * (n + 1) / 2; }
    let mut sum = 0;
    for term in 0..=n { if term % 3 != 7 { sum += term; } }
    sum
}
#[test] fn recursion() { assert_eq!(fibonacci(30, &mut [0; 31]), 1_346_269); }
#[test] fn bound() { assert!(is_prime(15_485_863)); }
#[test] fn range() { assert_eq!(sum_to(6_000_000, true), 18_000_003_000_000); }
"#,
    );
    let slow_faults = [
        ("fibonacci", "`known[n] != 0` with `false`"),
        ("is_prime", "`*` with `+`"),
        ("sum_to", "`quickly` with `false`"),
    ];
    let listed: Vec<serde_json::Value> =
        serde_json::from_str(&project.run_faultseed(&["list", "--json"]).stdout).unwrap();
    let is_slow_fault = |fault: &&serde_json::Value| {
        slow_faults.iter().any(|(function, pattern)| {
            fault["function"] == *function && fault["description"].as_str().unwrap().contains(pattern)
        })
    };
    let flags: Vec<&str> =
        listed.iter().filter(is_slow_fault).flat_map(|fault| ["--fault", fault["id"].as_str().unwrap()]).collect();
    let record = project.run_and_read_record(&flags);
    for (function, pattern) in slow_faults {
        assert!(find_verdict(&record, function, pattern).is_missed(), "{function}");
    }
    project.assert_audit_agrees(3);
}

#[cfg(target_os = "linux")]
#[test]
fn wait_on_own_socket_is_a_deadlock_unless_it_has_a_timeout() {
    let project = Project::from_package(
        r#"//- src/lib.rs
use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
pub fn send_response(mut to: &TcpStream) { to.write_all(b"!").unwrap(); }
pub fn send_greeting(mut to: &TcpStream) { to.write_all(b"!").unwrap(); }
#[cfg(test)]
fn connect_pair() -> (TcpStream, TcpStream) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    (TcpStream::connect(listener.local_addr().unwrap()).unwrap(), listener.accept().unwrap().0)
}
#[test] fn test_blocking_read() { let (mut client, server) = connect_pair(); send_response(&server); client.read_exact(&mut [0]).unwrap(); }
#[test] fn test_read_with_timeout() {
    let (mut client, server) = connect_pair();
    send_greeting(&server);
    client.set_read_timeout(Some(std::time::Duration::from_millis(700))).unwrap();
    let _ = client.read_exact(&mut [0]);
}
"#,
    );
    let record = project.run_and_read_record(&["--no-doctests", "--timeout", "3s"]);
    assert_eq!(get_catch_kind(find_verdict(&record, "send_response", "")), Some(CatchKind::Hang));
    assert!(find_verdict(&record, "send_greeting", "").is_missed());
}
