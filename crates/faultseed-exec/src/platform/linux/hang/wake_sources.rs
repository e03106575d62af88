//! Rules out the events that could wake a blocked thread or change the memory of a running one.
//!
//! Each function returns `None` if such an event is possible, or if procfs does not show whether it is.

use super::memory::{open_memory, read_mappings};
use super::threads::{Activity, ThreadState};
use crate::platform::linux::procfs::{find_field, list_numeric_entries, read_process_file};
use crate::platform::linux::sockets::{duplicate_descriptor, has_timeout, is_idle_internal_socket};
use crate::platform::process_state::HangQuery;
use std::collections::BTreeSet;
use std::os::fd::OwnedFd;
use std::os::unix::fs::{FileExt, MetadataExt};

/// An entry of `/proc/PID/fd`.
struct Descriptor {
    pid: u32,
    number: u32,
    /// A path, or a description such as `pipe:[123]`.
    target: String,
}

pub fn exclude_wake_sources(threads: &[ThreadState], query: &HangQuery<'_>) -> Option<()> {
    let pids: BTreeSet<u32> = threads.iter().map(|thread| thread.pid).collect();
    pids.iter().try_for_each(|pid| exclude_timers(*pid))?;
    let mut awaited = Vec::new();
    for &ThreadState { pid, thread_id, activity, .. } in threads {
        let numbers = match activity {
            Activity::InternalWait => continue,
            Activity::Running | Activity::SharedFutexWait => {
                exclude_shared_mappings(thread_id, query)?;
                continue;
            }
            Activity::Transfer { descriptor } => vec![descriptor],
            Activity::Poll { array_address, entry_count } => read_poll_set(thread_id, array_address, entry_count)?,
            Activity::Epoll { descriptor } => read_epoll_set(pid, descriptor)?,
        };
        for number in numbers {
            let descriptor = read_descriptor(pid, number)?;
            if matches!(activity, Activity::Transfer { .. }) && descriptor.target.starts_with("socket:") {
                (!has_timeout(&duplicate_descriptor(pid, number).ok()?)).then_some(())?;
            }
            awaited.push(descriptor);
        }
    }
    if awaited.is_empty() { Some(()) } else { exclude_descriptor_events(&awaited, &pids, query) }
}

/// procfs does not show `alarm` and `setitimer` timers, so a handler for one of their signals counts as a timer.
fn exclude_timers(pid: u32) -> Option<()> {
    let to_mask = |signals: &[i32]| signals.iter().fold(0_u64, |mask, signal| mask | 1 << (signal - 1));
    let handled = u64::from_str_radix(find_field(&read_process_file(pid, "status")?, "SigCgt")?, 16).ok()?;
    let timer_signals = match read_process_file(pid, "timers") {
        Some(timers) if !timers.is_empty() => return None,
        Some(_) => to_mask(&[libc::SIGALRM, libc::SIGVTALRM, libc::SIGPROF, libc::SIGIO]),
        // This kernel does not list POSIX timers, which can send any signal. std and libc handle these four.
        None => !to_mask(&[libc::SIGSEGV, libc::SIGBUS, 32, 33]),
    };
    let limits = read_process_file(pid, "limits")?;
    let cpu_limit = limits.lines().find_map(|line| line.strip_prefix("Max cpu time"))?;
    (handled & timer_signals == 0 && cpu_limit.trim_start().starts_with("unlimited")).then_some(())
}

fn exclude_shared_mappings(thread_id: u32, query: &HangQuery<'_>) -> Option<()> {
    let runtime_path = query.shared_memory_path.and_then(|path| path.canonicalize().ok());
    let mappings = read_mappings(thread_id)?;
    let mut shared = mappings.iter().filter(|mapping| mapping.is_shared);
    shared.all(|mapping| runtime_path.as_ref().is_some_and(|path| *path == mapping.name)).then_some(())
}

fn read_poll_set(thread_id: u32, array_address: u64, entry_count: u32) -> Option<Vec<u32>> {
    let mut entries = vec![[0; size_of::<libc::pollfd>()]; entry_count as usize];
    open_memory(thread_id)?.read_exact_at(entries.as_flattened_mut(), array_address).ok()?;
    // `poll` ignores an entry with a negative descriptor.
    Some(entries.iter().filter_map(|entry| i32::from_ne_bytes(*entry.first_chunk()?).try_into().ok()).collect())
}

fn read_epoll_set(pid: u32, descriptor: u32) -> Option<Vec<u32>> {
    let parse_entry = |entry: &str| {
        let mut fields = entry.split_whitespace();
        let number: u32 = fields.next()?.parse().ok()?;
        let inode = u64::from_str_radix(fields.find_map(|field| field.strip_prefix("ino:"))?, 16).ok()?;
        // A registration outlives its descriptor number if the file has been duplicated.
        (std::fs::metadata(format!("/proc/{pid}/fd/{number}")).ok()?.ino() == inode).then_some(number)
    };
    let info = read_process_file(pid, &format!("fdinfo/{descriptor}"))?;
    info.lines().filter_map(|line| line.strip_prefix("tfd:")).map(parse_entry).collect()
}

fn read_descriptor(pid: u32, number: u32) -> Option<Descriptor> {
    let target = std::fs::read_link(format!("/proc/{pid}/fd/{number}")).ok()?;
    Some(Descriptor { pid, number, target: target.to_string_lossy().into_owned() })
}

fn list_descriptors(pid: u32) -> impl Iterator<Item = Descriptor> {
    list_numeric_entries(&format!("/proc/{pid}/fd")).filter_map(move |number| read_descriptor(pid, number))
}

/// Succeeds if only the processes `pids` can make a descriptor in `awaited` ready.
fn exclude_descriptor_events(awaited: &[Descriptor], pids: &BTreeSet<u32>, query: &HangQuery<'_>) -> Option<()> {
    let held: Vec<Descriptor> = pids.iter().copied().flat_map(list_descriptors).collect();
    let duplicate = |descriptor: &Descriptor| duplicate_descriptor(descriptor.pid, descriptor.number).ok();
    let sockets: Vec<OwnedFd> =
        held.iter().filter(|descriptor| descriptor.target.starts_with("socket:")).filter_map(duplicate).collect();
    let mut channels = BTreeSet::new();
    for descriptor in awaited {
        let is_internal = match descriptor.target.split_once(':')? {
            ("pipe", _) => {
                channels.insert(&descriptor.target);
                has_both_pipe_ends(&held, &descriptor.target)
            }
            ("socket", _) => {
                channels.insert(&descriptor.target);
                is_idle_internal_socket(&duplicate(descriptor)?, &sockets, pids, query.is_network_isolated)
            }
            ("anon_inode", "[eventfd]") => true,
            ("anon_inode", "[pidfd]") => {
                let info = read_process_file(descriptor.pid, &format!("fdinfo/{}", descriptor.number))?;
                pids.contains(&find_field(&info, "Pid")?.parse().ok()?)
            }
            // For example a terminal, a named pipe, a timerfd, a signalfd or an inotify instance.
            _ => false,
        };
        is_internal.then_some(())?;
    }
    // This process is outside the tree, so its duplicates would count below.
    drop(sockets);
    let mut outside = list_numeric_entries("/proc").filter(|pid| !pids.contains(pid)).flat_map(list_descriptors);
    (channels.is_empty() || !outside.any(|descriptor| channels.contains(&descriptor.target))).then_some(())
}

/// The permissions of a link in `/proc/PID/fd` are the access mode of the descriptor.
fn has_both_pipe_ends(held: &[Descriptor], target: &str) -> bool {
    const READ_WRITE: u32 = libc::S_IRUSR | libc::S_IWUSR;
    let ends = held.iter().filter(|descriptor| descriptor.target == target);
    let links = ends.flat_map(|end| std::fs::symlink_metadata(format!("/proc/{}/fd/{}", end.pid, end.number)));
    links.fold(0, |mode, link| mode | link.mode()) & READ_WRITE == READ_WRITE
}
