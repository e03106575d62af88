//! The policy for files.

use crate::fixture::Fixture;
use faultseed_exec::{Operation, SandboxPolicy};
use std::path::PathBuf;

crate::list_tests![
    every_change_to_an_existing_entry_is_refused_outside_and_allowed_inside,
    creation_outside_requires_allow_create_and_is_undone,
    created_entries_can_be_changed_and_removed,
    symlinks_and_parent_components_resolve_before_the_check,
    call_that_fails_anyway_gets_the_kernel_error_and_no_refusal,
    writable_path_can_be_absent_or_recreated,
    temp_directory_is_private_and_emptied,
    devices_and_own_descriptors_are_writable,
    unreadable_arguments_make_the_trace_incomplete,
    non_utf8_path_and_size_limit_make_the_trace_incomplete,
];

fn every_change_to_an_existing_entry_is_refused_outside_and_allowed_inside() {
    let cases: [(&[&str], &str); 8] = [
        (&["write @/file", "append @/file", "creat @/file", "truncate @/file"], "write to `outside/file`"),
        (&["reopen @/file", "openat2-in-root @ /../file", "rename $TMPDIR/new @/file"], "write to `outside/file`"),
        (&["unlink @/file", "unlinkat @ file", "in-grandchild unlink @/file"], "remove `outside/file`"),
        (&["rmdir @/empty", "remove-all @/empty"], "remove `outside/empty`"),
        (&["rename @/file $TMPDIR/file", "exchange @/file $TMPDIR/new"], "rename `outside/file`"),
        (&["link @/file $TMPDIR/file"], "create a hard link to `outside/file`"),
        (
            &["chmod @/file", "fchmod @/file", "utimes @/file", "futimens @/file"],
            "change the attributes of `outside/file`",
        ),
        (
            &["chown @/file", "lchown @/file", "fchown @/file", "setxattr @/file"],
            "change the attributes of `outside/file`",
        ),
    ];
    for (steps, expected) in cases {
        for (step, is_permissive) in steps.iter().flat_map(|step| [(step, false), (step, true)]) {
            let fixture = Fixture::new();
            let policy =
                SandboxPolicy { allow_create: is_permissive, record_inputs: is_permissive, ..fixture.create_policy() };
            let before = fixture.snapshot_outside();
            fixture.assert_refused(&policy, &["write $TMPDIR/new", &step.replace('@', "outside")], expected);
            assert_eq!(fixture.snapshot_outside(), before, "{step}");
            fixture.assert_allowed(&policy, &["write $TMPDIR/new", &step.replace('@', "work/inside")]);
        }
    }
}

fn creation_outside_requires_allow_create_and_is_undone() {
    let fixture = Fixture::new();
    let (policy, before) = (fixture.create_policy(), fixture.snapshot_outside());
    for operation in [
        "write",
        "creat",
        "create-new",
        "mkdir",
        "mkfifo",
        "unix-bind",
        "symlink file",
        "link $TMPDIR/new",
        "rename $TMPDIR/new",
    ] {
        let steps = ["write $TMPDIR/new", &format!("{operation} outside/new")];
        fixture.assert_refused(&policy, &steps, "create `outside/new`");
        let trace = fixture.assert_allowed(&SandboxPolicy { allow_create: true, ..policy.clone() }, &steps);
        assert_eq!(trace.writes, [PathBuf::from(fixture.root.join("outside/new"))].into());
        assert_eq!(fixture.snapshot_outside(), before, "{operation}");
    }
}

fn created_entries_can_be_changed_and_removed() {
    let fixture = Fixture::new();
    let (policy, before) =
        (SandboxPolicy { allow_create: true, ..fixture.create_policy() }, fixture.snapshot_outside());
    let steps = [
        "mkdir outside/a",
        "write outside/a/file",
        "rename outside/a outside/b",
        "append outside/b/file",
        "symlink ../full outside/b/link",
        "chmod outside/b",
        "mkdir outside/c",
        "remove-all outside/c",
        "symlink full outside/link",
        "write work/inside/new",
    ];
    assert_eq!(fixture.assert_allowed(&policy, &steps).writes.len(), 5);
    assert_eq!(fixture.snapshot_outside(), before);
    assert!(fixture.root.join("work/inside/new").exists());
    let steps = ["symlink full outside/link", "unlink outside/link/entry"];
    fixture.assert_refused(&policy, &steps, "remove `outside/full/entry`");
}

fn symlinks_and_parent_components_resolve_before_the_check() {
    let fixture = Fixture::new();
    let policy = fixture.create_policy();
    fixture.assert_refused(&policy, &["write work/inside/exit/../file"], "write to `outside/file`");
    fixture.assert_refused(&policy, &["chmod work/inside/exit"], "change the attributes of `outside/empty`");
    fixture.assert_refused(&policy, &["chdir work/inside/exit", "unlink ../file"], "remove `outside/file`");
    fixture.assert_refused(&policy, &["unlink /proc/self/cwd/outside/file"], "remove `outside/file`");
    let steps = ["symlink exit/new work/inside/dangling", "write work/inside/dangling"];
    fixture.assert_refused(&policy, &steps, "create `outside/empty/new`");
    fixture.assert_allowed(&policy, &["write outside/../work/inside/file", "lchown work/inside/exit"]);
    fixture.assert_allowed(&policy, &["unlink work/inside/exit"]);
}

fn call_that_fails_anyway_gets_the_kernel_error_and_no_refusal() {
    let fixture = Fixture::new();
    let mut steps = vec![
        "mkdir outside/empty",
        "mkdir outside/absent/new",
        "mkdir outside/file/new",
        "create-new outside/file",
        "symlink file outside/file",
        "unix-bind outside/file",
        "write outside/empty",
        "append outside/absent",
        "unlink outside/absent",
        "unlink outside/empty",
        "rmdir outside/full",
        "rmdir outside/file",
        "chmod outside/absent",
        "rename outside/absent outside/new",
        "rename outside/file outside/empty",
        "rename outside/empty outside/full",
        "link outside/file outside/full",
        "write work/inside/absent/../../../outside/file",
        "unlink ",
        "unlink-null",
    ];
    if !rustix::process::geteuid().is_root() {
        let read_only = std::os::unix::fs::PermissionsExt::from_mode(0o555);
        std::fs::set_permissions(fixture.root.join("outside/empty"), read_only).unwrap();
        steps.push("mkdir outside/empty/new");
    }
    let (expected, _) = fixture.run_steps(None, &steps);
    assert!(!expected.contains(&0), "{expected:?}");
    for allow_create in [false, true] {
        let policy = SandboxPolicy { allow_create, ..fixture.create_policy() };
        let (errors, trace) = fixture.run_steps(Some(&policy), &steps);
        let trace = trace.unwrap();
        assert_eq!((errors, trace.refusals, trace.is_complete), (expected.clone(), vec![], true));
    }
}

fn writable_path_can_be_absent_or_recreated() {
    let fixture = Fixture::new();
    let policy = SandboxPolicy { writable_paths: vec![fixture.root.join("outside/a/b")], ..SandboxPolicy::default() };
    fixture.assert_allowed(&policy, &["mkdir outside/a", "mkdir outside/a/b", "write outside/a/b/file"]);
    fixture.assert_allowed(&policy, &["remove-all outside/a/b", "mkdir outside/a/b", "write outside/a/b/file"]);
    std::fs::remove_dir_all(fixture.root.join("outside/a")).unwrap();
    std::fs::create_dir_all(fixture.root.join("outside/a/b")).unwrap();
    fixture.assert_allowed(&policy, &["write outside/a/b/file"]);
    fixture.assert_refused(&policy, &["write outside/a/file"], "create `outside/a/file`");
}

fn temp_directory_is_private_and_emptied() {
    let fixture = Fixture::new();
    let policy = fixture.create_policy();
    let steps = ["mkdir $TMPDIR/a", "write $TMPDIR/a/file", "tmpfile $TMPDIR", "chmod $TMPDIR/a", "chmod $TMPDIR"];
    for _ in 0..2 {
        assert!(fixture.assert_allowed(&policy, &steps).writes.is_empty());
    }
    let trace = fixture.run_steps(Some(&policy), &["rmdir $TMPDIR"]).1.unwrap();
    assert_eq!(trace.refusals[0].operation, Operation::Remove);
}

fn devices_and_own_descriptors_are_writable() {
    let fixture = Fixture::new();
    let steps = ["write /dev/null", "append /dev/stderr", "write /proc/self/comm"];
    assert!(fixture.assert_allowed(&fixture.create_policy(), &steps).writes.is_empty());
}

fn unreadable_arguments_make_the_trace_incomplete() {
    let fixture = Fixture::new();
    let policy = SandboxPolicy { allow_create: true, record_inputs: true, ..fixture.create_policy() };
    let (errors, trace) =
        fixture.run_steps(Some(&policy), &["make-undumpable", "read outside/file", "unlink outside/file"]);
    let trace = trace.unwrap();
    assert_eq!((errors, trace.refusals[0].operation), (vec![0, 0, libc::EACCES], Operation::Remove));
    // With `CAP_SYS_PTRACE`, the supervisor can read the arguments all the same.
    assert!(!trace.is_complete || rustix::process::geteuid().is_root());
}

fn non_utf8_path_and_size_limit_make_the_trace_incomplete() {
    let fixture = Fixture::new();
    let policy = fixture.create_policy();
    let (errors, trace) = fixture.run_steps(Some(&policy), &["write-non-utf8 work/inside/new"]);
    assert_eq!((errors, trace.unwrap().is_complete), (vec![0], false));
    let steps = Vec::from_iter((0..40).map(|index| format!("write outside/{index}")));
    let (errors, trace) = fixture.run_steps(Some(&policy), &Vec::from_iter(steps.iter().map(String::as_str)));
    let trace = trace.unwrap();
    assert_eq!((errors, trace.refusals.len(), trace.is_complete), (vec![libc::EACCES; 40], 32, false));
}
