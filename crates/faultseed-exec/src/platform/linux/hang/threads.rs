//! Reads from procfs whether each thread is running, or what it is blocked on.

use crate::platform::linux::procfs::{find_field, list_numeric_entries, read_process_file};

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct ThreadState {
    pub pid: u32,
    pub thread_id: u32,
    pub activity: Activity,
    /// The number of voluntary context switches. It increases each time the thread blocks.
    pub block_count: u64,
}

/// Every variant except `Running` is a syscall that blocks with no timeout argument.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Activity {
    Running,
    /// A wait for a child process, or for a futex that is private to the process.
    InternalWait,
    /// A wait that any process with a mapping of the futex can end.
    SharedFutexWait,
    /// A read, a write or an accept. On a socket, an option may set a timeout.
    Transfer {
        descriptor: u32,
    },
    Poll {
        array_address: u64,
        entry_count: u32,
    },
    Epoll {
        descriptor: u32,
    },
}

/// Returns `None` if more than `max_running_count` threads are running, if any other thread is not blocked
/// indefinitely, or if the root process `pids[0]` has exited.
pub fn read_thread_states(pids: &[u32], max_running_count: usize) -> Option<Vec<ThreadState>> {
    let mut threads = Vec::new();
    for &pid in pids {
        for thread_id in list_numeric_entries(&format!("/proc/{pid}/task")) {
            let status = read_process_file(pid, &format!("task/{thread_id}/status"))?;
            let activity = match find_field(&status, "State")?.chars().next()? {
                'Z' => continue,
                'R' => Activity::Running,
                'S' => parse_indefinite_wait(&read_process_file(pid, &format!("task/{thread_id}/syscall"))?)?,
                _ => return None,
            };
            let block_count = find_field(&status, "voluntary_ctxt_switches")?.parse().ok()?;
            threads.push(ThreadState { pid, thread_id, activity, block_count });
        }
    }
    let running_count = threads.iter().filter(|thread| thread.activity == Activity::Running).count();
    (running_count <= max_running_count && threads.first()?.pid == pids[0]).then_some(threads)
}

/// Parses `/proc/PID/task/TID/syscall`: the syscall number, then the arguments in hexadecimal. Returns `None` unless
/// the call blocks with no timeout argument. No call that the supervisor intercepts may be listed here.
pub fn parse_indefinite_wait(line: &str) -> Option<Activity> {
    let mut fields = line.split_whitespace();
    let number: libc::c_long = fields.next()?.parse().ok()?;
    let arguments: Vec<u64> =
        fields.flat_map(|field| u64::from_str_radix(field.trim_start_matches("0x"), 16)).collect();
    let arguments: &[u64; 6] = arguments.first_chunk()?;
    let is_negative = |index: usize| (arguments[index] as i32) < 0;
    let descriptor = arguments[0] as u32;
    let poll = Activity::Poll { array_address: arguments[0], entry_count: arguments[1] as u32 };
    match number {
        libc::SYS_futex if arguments[3] == 0 => {
            let is_private = arguments[1] as i32 & libc::FUTEX_PRIVATE_FLAG != 0;
            Some(if is_private { Activity::InternalWait } else { Activity::SharedFutexWait })
        }
        libc::SYS_wait4 | libc::SYS_waitid => Some(Activity::InternalWait),
        libc::SYS_read | libc::SYS_readv | libc::SYS_write | libc::SYS_writev => {
            Some(Activity::Transfer { descriptor })
        }
        libc::SYS_recvfrom | libc::SYS_recvmsg | libc::SYS_accept4 => Some(Activity::Transfer { descriptor }),
        libc::SYS_ppoll if arguments[2] == 0 => Some(poll),
        libc::SYS_epoll_pwait if is_negative(3) => Some(Activity::Epoll { descriptor }),
        #[cfg(target_arch = "x86_64")]
        libc::SYS_epoll_wait if is_negative(3) => Some(Activity::Epoll { descriptor }),
        #[cfg(target_arch = "x86_64")]
        libc::SYS_poll if is_negative(2) => Some(poll),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn futex_wait_is_indefinite_only_with_null_timeout() {
        let parse_futex = |operation: &str, timeout: &str| {
            parse_indefinite_wait(&format!("{} 0x7f {operation} 0x1 {timeout} 0x0 0xff 0x7ffd 0x7f", libc::SYS_futex))
        };
        assert_eq!(parse_futex("0x89", "0x0"), Some(Activity::InternalWait));
        assert_eq!(parse_futex("0x9", "0x0"), Some(Activity::SharedFutexWait));
        assert_eq!(parse_futex("0x89", "0x7ffd12"), None);
        assert_eq!(parse_indefinite_wait("running"), None);
    }
}
