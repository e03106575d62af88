//! A libtest binary that the `state` tests compile. Its crate has the same name as libtest.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::sync::{Mutex, OnceLock};
use std::{env, fs, panic, process};

static COUNTER: AtomicU32 = AtomicU32::new(0);
static NUMBER: OnceLock<u32> = OnceLock::new();
static FUNCTION: OnceLock<fn()> = OnceLock::new();
static TEXT: Mutex<String> = Mutex::new(String::new());

#[test]
fn pass() {
    println!("{:?}", std::collections::HashSet::from([1]));
}

#[test]
fn fail() {
    panic!("expected failure");
}

#[test]
fn restore_state() {
    drop(TEXT.lock());
    COUNTER.fetch_add(1, Relaxed);
    COUNTER.fetch_sub(1, Relaxed);
    let (path, directory, hook) = (env::var("PATH").unwrap(), env::current_dir().unwrap(), panic::take_hook());
    env::remove_var("PATH");
    env::set_var("PATH", path);
    env::set_current_dir("/").and_then(|()| env::set_current_dir(directory)).unwrap();
    panic::set_hook(Box::new(|_| {}));
    panic::set_hook(hook);
}

#[test]
fn set_number() {
    NUMBER.set(7 + __faultseed::site(0)).unwrap();
}

#[test]
fn set_number_and_exit() {
    set_number();
    process::exit(3);
}

#[test]
fn set_number_and_fail() {
    set_number();
    fail();
}

#[test]
fn set_number_in_child() {
    let status = process::Command::new(env::current_exe().unwrap()).args(["--exact", "set_number"]).env_clear().status();
    assert!(status.unwrap().success());
}

#[test]
fn set_function() {
    FUNCTION.set(pass).unwrap();
}

#[test]
fn set_text() {
    TEXT.lock().unwrap().push_str("text");
}

#[test]
fn set_variable() {
    env::set_var("OUTPUT_PATH", env::temp_dir().join("output"));
}

#[test]
fn set_directory() {
    env::set_current_dir(env::temp_dir()).unwrap();
}

#[test]
fn set_hook() {
    panic::set_hook(Box::new(|_| {}));
}

#[test]
fn abort() {
    process::abort();
}

#[test]
fn leave_files() {
    let content = __faultseed::site(0).to_string();
    for directory in [env::temp_dir().join("new"), "outside/new".into()] {
        fs::create_dir(&directory).and_then(|()| fs::write(directory.join("file"), &content)).unwrap();
    }
    fs::write("outside/transient", "").and_then(|()| fs::remove_file("outside/transient")).unwrap();
    fs::write("work/inside/file", content).unwrap();
    fs::remove_file("work/inside/full/entry").unwrap();
}

#[test]
fn leave_large_file() {
    fs::File::create(env::temp_dir().join("large")).unwrap().set_len(1 << 30).unwrap();
}
