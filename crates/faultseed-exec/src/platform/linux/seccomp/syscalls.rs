//! The table of intercepted syscalls. Both the filter and the supervisor are derived from it.

#![allow(non_upper_case_globals)] // The names of libc's syscall numbers.

use crate::trace::Operation;
use libc::c_long;

/// The `AUDIT_ARCH_*` value of the native ABI, or `None` on an architecture for which the table is not verified.
pub const NATIVE_ARCHITECTURE: Option<u32> = if cfg!(all(target_arch = "x86_64", target_pointer_width = "64")) {
    Some(0xC000_003E)
} else if cfg!(all(target_arch = "aarch64", target_endian = "little")) {
    Some(0xC000_00B7)
} else {
    None
};

/// Numbers from here on belong to x86-64's x32 ABI.
pub const FIRST_FOREIGN_NUMBER: u32 = 0x4000_0000;

// Recent syscalls have the same number on every architecture, and not all are in `libc`.
const SYS_FCHMODAT2: c_long = 452;
const SYS_SETXATTRAT: c_long = 463;
const SYS_GETXATTRAT: c_long = 464;
const SYS_LISTXATTRAT: c_long = 465;
const SYS_REMOVEXATTRAT: c_long = 466;
const SYS_FILE_GETATTR: c_long = 468;
const SYS_FILE_SETATTR: c_long = 469;
pub const MAX_NUMBER: c_long = SYS_FILE_SETATTR;

/// The indices of the arguments that name a file.
#[derive(Clone, Copy, Debug)]
pub struct PathArguments {
    /// The descriptor that a relative path starts from. `None` is the working directory.
    pub descriptor: Option<usize>,
    /// `None` if the call operates on `descriptor` itself.
    pub path: Option<usize>,
    /// The `AT_*` flags.
    pub flags: Option<usize>,
    /// Whether a symlink in the last component is followed, unless `flags` overrides that.
    pub follows_symlink: bool,
}

impl PathArguments {
    fn from_path(path: usize) -> PathArguments {
        PathArguments { descriptor: None, path: Some(path), flags: None, follows_symlink: true }
    }

    /// The form of the `*at` calls, in which the path follows the descriptor.
    fn from_directory(descriptor: usize) -> PathArguments {
        PathArguments { descriptor: Some(descriptor), ..PathArguments::from_path(descriptor + 1) }
    }

    fn from_descriptor(descriptor: usize) -> PathArguments {
        PathArguments { path: None, ..PathArguments::from_directory(descriptor) }
    }

    fn with_flags(self, flags: usize) -> PathArguments {
        PathArguments { flags: Some(flags), ..self }
    }

    fn without_following(self) -> PathArguments {
        PathArguments { follows_symlink: false, ..self }
    }
}

#[derive(Clone, Copy, Debug)]
#[cfg_attr(not(target_arch = "x86_64"), allow(dead_code))]
pub enum OpenFlags {
    Argument(usize),
    /// The fixed flags of `creat`.
    Creat,
    /// A pointer to `openat2`'s `struct open_how`.
    Structure(usize),
}

#[derive(Clone, Copy, Debug)]
#[cfg_attr(not(target_arch = "x86_64"), allow(dead_code))]
pub enum RemovalKind {
    File,
    Directory,
    /// The argument at this index contains `AT_REMOVEDIR` for a directory.
    Flags(usize),
}

#[derive(Clone, Copy, Debug)]
pub enum Syscall {
    Open(PathArguments, OpenFlags),
    ReadMetadata(PathArguments),
    Execute(PathArguments),
    Truncate(PathArguments),
    SetAttributes(PathArguments),
    Create(PathArguments),
    Remove(PathArguments, RemovalKind),
    Rename {
        source: PathArguments,
        target: PathArguments,
        flags: Option<usize>,
    },
    Link {
        source: PathArguments,
        target: PathArguments,
    },
    Bind,
    /// The index of the address, which its length follows.
    Connect(usize),
    SendMessage,
    SendMessages,
    /// A call that accesses files without further notifications, but subject to Landlock.
    Unobservable,
    /// A call that changes what paths refer to.
    Mount,
}

/// A test of one argument, with which the filter skips calls that need no notification.
#[derive(Clone, Copy, Debug)]
pub enum Condition {
    Always,
    HasAnyBit(usize, u32),
    HasNoBit(usize, u32),
    Equals(usize, u32),
    IsNonNull(usize),
}

impl Syscall {
    /// `ftruncate` and `write` are absent, because the `open` of their descriptor was checked.
    pub fn from_number(number: c_long) -> Option<Syscall> {
        use Syscall::*;
        use libc::*;
        let (path, at, descriptor) =
            (PathArguments::from_path, PathArguments::from_directory, PathArguments::from_descriptor);
        let (entry, entry_at) = (|index| path(index).without_following(), |index| at(index).without_following());
        Some(match number {
            SYS_openat => Open(at(0), OpenFlags::Argument(2)),
            SYS_openat2 => Open(at(0), OpenFlags::Structure(2)),
            SYS_statx | SYS_GETXATTRAT | SYS_LISTXATTRAT => ReadMetadata(at(0).with_flags(2)),
            SYS_faccessat => ReadMetadata(at(0)),
            SYS_faccessat2 => ReadMetadata(at(0).with_flags(3)),
            SYS_FILE_GETATTR => ReadMetadata(at(0).with_flags(4)),
            SYS_readlinkat => ReadMetadata(entry_at(0)),
            SYS_chdir | SYS_getxattr | SYS_listxattr => ReadMetadata(path(0)),
            SYS_lgetxattr | SYS_llistxattr => ReadMetadata(entry(0)),
            SYS_inotify_add_watch => ReadMetadata(path(1)),
            SYS_execve => Execute(path(0)),
            SYS_execveat => Execute(at(0).with_flags(4)),
            SYS_fchmodat => SetAttributes(at(0)),
            SYS_FCHMODAT2 | SYS_utimensat => SetAttributes(at(0).with_flags(3)),
            SYS_fchownat | SYS_FILE_SETATTR => SetAttributes(at(0).with_flags(4)),
            SYS_SETXATTRAT | SYS_REMOVEXATTRAT => SetAttributes(at(0).with_flags(2)),
            SYS_setxattr | SYS_removexattr => SetAttributes(path(0)),
            SYS_lsetxattr | SYS_lremovexattr => SetAttributes(entry(0)),
            SYS_fchmod | SYS_fchown | SYS_fsetxattr | SYS_fremovexattr | SYS_ioctl => SetAttributes(descriptor(0)),
            SYS_mkdirat | SYS_mknodat => Create(entry_at(0)),
            SYS_symlinkat => Create(entry_at(1)),
            SYS_unlinkat => Remove(entry_at(0), RemovalKind::Flags(2)),
            SYS_renameat2 => Rename { source: entry_at(0), target: entry_at(2), flags: Some(4) },
            SYS_linkat => Link { source: entry_at(0).with_flags(4), target: entry_at(2) },
            SYS_bind => Bind,
            SYS_connect => Connect(1),
            SYS_sendto => Connect(4),
            SYS_sendmsg => SendMessage,
            SYS_sendmmsg => SendMessages,
            SYS_io_uring_setup | SYS_open_by_handle_at => Unobservable,
            SYS_mount | SYS_umount2 | SYS_move_mount | SYS_mount_setattr | SYS_pivot_root | SYS_chroot => Mount,
            SYS_statfs => ReadMetadata(path(0)),
            SYS_truncate => Truncate(path(0)),
            _ => return Syscall::from_architecture_number(number),
        })
    }

    #[cfg(target_arch = "x86_64")]
    fn from_architecture_number(number: c_long) -> Option<Syscall> {
        use Syscall::*;
        use libc::*;
        let (path, at) = (PathArguments::from_path, PathArguments::from_directory);
        let (entry, entry_at) = (|index| path(index).without_following(), |index| at(index).without_following());
        Some(match number {
            SYS_open => Open(path(0), OpenFlags::Argument(1)),
            SYS_creat => Open(path(0), OpenFlags::Creat),
            SYS_newfstatat => ReadMetadata(at(0).with_flags(3)),
            SYS_stat | SYS_access => ReadMetadata(path(0)),
            SYS_lstat | SYS_readlink => ReadMetadata(entry(0)),
            SYS_chmod | SYS_chown | SYS_utime | SYS_utimes => SetAttributes(path(0)),
            SYS_lchown => SetAttributes(entry(0)),
            SYS_futimesat => SetAttributes(at(0)),
            SYS_mkdir | SYS_mknod => Create(entry(0)),
            SYS_symlink => Create(entry(1)),
            SYS_unlink => Remove(entry(0), RemovalKind::File),
            SYS_rmdir => Remove(entry(0), RemovalKind::Directory),
            SYS_rename => Rename { source: entry(0), target: entry(1), flags: None },
            SYS_renameat => Rename { source: entry_at(0), target: entry_at(2), flags: None },
            SYS_link => Link { source: entry(0), target: entry(1) },
            _ => return None,
        })
    }

    #[cfg(not(target_arch = "x86_64"))]
    fn from_architecture_number(number: c_long) -> Option<Syscall> {
        // The numbers on aarch64.
        const SYS_RENAMEAT: c_long = 38;
        const SYS_NEWFSTATAT: c_long = 79;
        let entry_at = |index| PathArguments::from_directory(index).without_following();
        match number {
            SYS_RENAMEAT => Some(Syscall::Rename { source: entry_at(0), target: entry_at(2), flags: None }),
            SYS_NEWFSTATAT => Some(Syscall::ReadMetadata(PathArguments::from_directory(0).with_flags(3))),
            _ => None,
        }
    }

    /// Returns the operation that a refusal of this call reports, or `None` for a read-only call.
    pub fn to_operation(self, arguments: &[u64; 6]) -> Option<Operation> {
        Some(match self {
            Syscall::ReadMetadata(_) | Syscall::Execute(_) => return None,
            Syscall::Open(_, OpenFlags::Argument(index)) if arguments[index] as u32 & OPEN_WRITE_FLAGS == 0 => {
                return None;
            }
            Syscall::Open(..) | Syscall::Truncate(_) => Operation::Write,
            Syscall::SetAttributes(_) => Operation::SetAttributes,
            Syscall::Create(_) => Operation::Create,
            Syscall::Remove(..) => Operation::Remove,
            Syscall::Rename { .. } => Operation::Rename,
            Syscall::Link { .. } => Operation::Link,
            Syscall::Bind => Operation::Bind,
            Syscall::Connect(_) | Syscall::SendMessage | Syscall::SendMessages => Operation::Connect,
            Syscall::Unobservable | Syscall::Mount => Operation::Untraceable,
        })
    }
}

const OPEN_WRITE_FLAGS: u32 = (libc::O_WRONLY | libc::O_RDWR | libc::O_CREAT | libc::O_TRUNC) as u32;

/// Returns the condition under which syscall `number` is intercepted, or `None` if it never is.
pub fn get_condition(number: c_long, intercepts_reads: bool) -> Option<Condition> {
    Some(match Syscall::from_number(number)? {
        _ if number == libc::SYS_ioctl => Condition::Equals(1, libc::FS_IOC_SETFLAGS as u32),
        // `send` is `sendto` with no address.
        Syscall::Connect(address) => Condition::IsNonNull(address),
        Syscall::Open(_, OpenFlags::Argument(flags)) if !intercepts_reads => {
            Condition::HasAnyBit(flags, OPEN_WRITE_FLAGS)
        }
        Syscall::ReadMetadata(_) | Syscall::Execute(_) if !intercepts_reads => return None,
        // With `AT_EMPTY_PATH` the call is the `fstat` of a descriptor whose `open` was recorded.
        Syscall::ReadMetadata(PathArguments { flags: Some(flags), .. }) => {
            Condition::HasNoBit(flags, libc::AT_EMPTY_PATH as u32)
        }
        _ => Condition::Always,
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::platform::linux::hang::parse_indefinite_wait;

    /// A thread that waits for the supervisor shows the intercepted syscall in procfs.
    #[test]
    fn no_intercepted_syscall_counts_as_a_deadlock() {
        let numbers: Vec<c_long> = (0..=MAX_NUMBER).filter(|number| Syscall::from_number(*number).is_some()).collect();
        assert!(numbers.contains(&libc::SYS_connect));
        for number in numbers {
            for argument in [" 0x0", " 0xffffffff"] {
                assert_eq!(parse_indefinite_wait(&format!("{number}{}", argument.repeat(6))), None, "syscall {number}");
            }
        }
    }
}
