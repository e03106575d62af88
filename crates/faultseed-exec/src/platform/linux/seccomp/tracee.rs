//! Access to the memory and descriptors of a thread that is suspended in a syscall.

use rustix::io::Errno;
use std::io;
use std::path::PathBuf;

/// Memory is read in aligned chunks of this size, which never span a page boundary.
const CHUNK_BYTES: u64 = 1024;

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Response {
    /// The kernel executes the call.
    Continue,
    /// The supervisor has executed the call, which returns 0.
    Succeed,
    Fail(Errno),
}

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum ArgumentError {
    /// The kernel will reject the argument too. The standard library, for example, probes for `statx` with a null path.
    Invalid,
    /// The supervisor lacks permission, for example because the process is not dumpable.
    Unreadable,
}

#[derive(Clone, Copy, Debug)]
pub struct Tracee {
    pub thread_id: u32,
}

impl Tracee {
    #[allow(unsafe_code)]
    pub fn read_memory(self, address: u64, buffer: &mut [u8]) -> Result<(), ArgumentError> {
        let local = libc::iovec { iov_base: buffer.as_mut_ptr().cast(), iov_len: buffer.len() };
        let remote = libc::iovec { iov_base: address as *mut libc::c_void, iov_len: buffer.len() };
        // SAFETY: `local` describes `buffer`. The kernel validates `remote`, which is in another process.
        match unsafe { libc::process_vm_readv(self.thread_id as i32, &local, 1, &remote, 1, 0) } {
            length if length == buffer.len() as isize => Ok(()),
            -1 if io::Error::last_os_error().raw_os_error() != Some(libc::EFAULT) => Err(ArgumentError::Unreadable),
            _ => Err(ArgumentError::Invalid),
        }
    }

    /// Reads `N` consecutive 64-bit words.
    pub fn read_words<const N: usize>(self, address: u64) -> Result<[u64; N], ArgumentError> {
        let mut words = [[0; 8]; N];
        self.read_memory(address, words.as_flattened_mut())?;
        Ok(words.map(u64::from_ne_bytes))
    }

    /// Reads a NUL-terminated path, without the terminator.
    pub fn read_path(self, mut address: u64) -> Result<Vec<u8>, ArgumentError> {
        let (mut path, mut buffer) = (Vec::new(), [0; CHUNK_BYTES as usize]);
        while address != 0 && path.len() < libc::PATH_MAX as usize {
            let chunk = &mut buffer[..(CHUNK_BYTES - address % CHUNK_BYTES) as usize];
            self.read_memory(address, chunk)?;
            let terminator = chunk.iter().position(|byte| *byte == 0);
            path.extend_from_slice(&chunk[..terminator.unwrap_or(chunk.len())]);
            if terminator.is_some() {
                return Ok(path);
            }
            address += chunk.len() as u64;
        }
        Err(ArgumentError::Invalid)
    }

    /// Returns the procfs link for `descriptor`, which may be `AT_FDCWD`.
    pub fn format_descriptor_link(self, descriptor: i32) -> String {
        match descriptor {
            libc::AT_FDCWD => format!("/proc/{}/cwd", self.thread_id),
            _ => format!("/proc/{}/fd/{descriptor}", self.thread_id),
        }
    }

    /// Returns the path of `descriptor`, or a description such as `socket:[123]`.
    pub fn read_descriptor_target(self, descriptor: i32) -> Result<PathBuf, ArgumentError> {
        std::fs::read_link(self.format_descriptor_link(descriptor)).map_err(|error| match error.kind() {
            io::ErrorKind::NotFound => ArgumentError::Invalid,
            _ => ArgumentError::Unreadable,
        })
    }

    pub fn read_process_id(self) -> Option<u32> {
        let status = std::fs::read(format!("/proc/{}/status", self.thread_id)).ok()?;
        String::from_utf8_lossy(&status).lines().find_map(|line| line.strip_prefix("Tgid:")?.trim().parse().ok())
    }
}
