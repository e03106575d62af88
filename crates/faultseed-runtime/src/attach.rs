//! Finds and maps the shared memory of the worker that this process descends from.
//!
//! Nothing here allocates or depends on an inherited descriptor, so a child started with a
//! cleared environment, through a shell or as a daemon still finds the file.

use crate::shared_memory::{RecordingMode, SharedHeader, SharedMemory, SlotState};
use core::ptr::null_mut;
use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use core::sync::atomic::{AtomicBool, AtomicPtr, AtomicU64, AtomicU8, AtomicUsize};

/// Linux's `PATH_MAX`.
const MAX_PREFIX_BYTES: usize = 4096;

/// Returns the path of the shared-memory file without the worker's pid, or an empty string if there is no worker.
#[cfg(not(faultseed_core))]
fn get_prefix() -> &'static str {
    option_env!("FAULTSEED_SHARED_MEMORY_PREFIX").unwrap_or("")
}

/// All work directories share this build, so the crate that re-exports it defines the prefix.
#[cfg(faultseed_core)]
fn get_prefix() -> &'static str {
    extern "Rust" {
        fn __faultseed_get_prefix() -> &'static str;
    }
    // SAFETY: the function is defined with this signature, and has no preconditions.
    unsafe { __faultseed_get_prefix() }
}

static BASE_ADDRESS: AtomicPtr<u8> = AtomicPtr::new(null_mut());
static MAPPED_LENGTH: AtomicUsize = AtomicUsize::new(0);
static STATES: AtomicPtr<AtomicU8> = AtomicPtr::new(null_mut());
static HIT_COUNTS: AtomicPtr<AtomicU64> = AtomicPtr::new(null_mut());
static SLOT_COUNT: AtomicUsize = AtomicUsize::new(0);
static HAS_NO_WORKER: AtomicBool = AtomicBool::new(false);
/// Set if this process descends from a fork server.
#[cfg(unix)]
pub(crate) static FORK_SERVER_PID: AtomicUsize = AtomicUsize::new(usize::MAX);
#[cfg(unix)]
pub(crate) static FORK_SERVER_PARENT_PID: AtomicUsize = AtomicUsize::new(0);

/// Returns the state and hit count of `slot`, or `None` until the shared memory is mapped.
#[inline(always)]
pub(crate) fn get_slot(slot: u32) -> Option<(&'static AtomicU8, &'static AtomicU64)> {
    let index = slot as usize;
    // SAFETY: the pointers are stored before the count, and the shared memory is never unmapped.
    (index < SLOT_COUNT.load(Acquire))
        .then(|| unsafe { (&*STATES.load(Relaxed).add(index), &*HIT_COUNTS.load(Relaxed).add(index)) })
}

/// Returns false until the shared memory is mapped.
#[inline(always)]
pub(crate) fn is_fast_path(slot: u32) -> bool {
    matches!(get_slot(slot), Some((state, _)) if state.load(Relaxed) == SlotState::FastPath as u8)
}

/// Returns false in `Reach` mode, in which probes record nothing.
#[inline(always)]
pub(crate) fn are_probes_enabled() -> bool {
    let header: *const SharedHeader = BASE_ADDRESS.load(Relaxed).cast();
    // SAFETY: the shared memory starts with its header, and is never unmapped.
    header.is_null() || unsafe { (*header).mode.load(Relaxed) } != RecordingMode::Reach as u32
}

/// Attaches at startup, so that the worker can distinguish a test that hit no slot from a runtime that did not attach.
#[cfg(all(faultseed_linked, any(unix, windows)))]
#[used]
#[cfg_attr(target_vendor = "apple", link_section = "__DATA,__mod_init_func,mod_init_funcs")]
#[cfg_attr(all(unix, not(target_vendor = "apple")), link_section = ".init_array")]
#[cfg_attr(windows, link_section = ".CRT$XCU")]
static CONSTRUCTOR: extern "C" fn() = {
    extern "C" fn attach_at_startup() {
        // The joined `MARKER_PARTS`. The reference keeps the linker from discarding it.
        core::hint::black_box("\0faultseed runtime is linked\0");
        get_header();
    }
    attach_at_startup
};

#[inline(always)]
pub(crate) fn get_shared_memory() -> Option<SharedMemory<'static>> {
    if SLOT_COUNT.load(Acquire) == 0 {
        attach_shared_memory()?;
    }
    // SAFETY: `BASE_ADDRESS` and `MAPPED_LENGTH` describe a mapping of the whole file, which is never unmapped.
    Some(unsafe { SharedMemory::from_raw_parts(BASE_ADDRESS.load(Relaxed), MAPPED_LENGTH.load(Relaxed)) })
}

/// Returns the header, without recording that instrumented code has run.
#[allow(dead_code)] // Only constructors call it.
pub(crate) fn get_header() -> Option<&'static SharedHeader> {
    // SAFETY: the shared memory starts with its header, and is never unmapped.
    get_mapping().map(|(start, _)| unsafe { &*start.cast() })
}

/// Racing threads each map the same file. That wastes a mapping, but unlike a lock it is safe in
/// a signal handler and after a fork.
#[cold]
fn get_mapping() -> Option<(*mut u8, usize)> {
    /// Unlike `BASE_ADDRESS`, this is also set before the first hit.
    static ADDRESS: AtomicPtr<u8> = AtomicPtr::new(null_mut());
    if !ADDRESS.load(Acquire).is_null() {
        return Some((ADDRESS.load(Relaxed), MAPPED_LENGTH.load(Relaxed)));
    }
    if HAS_NO_WORKER.load(Relaxed) || !matches!(get_prefix().len(), 1..=MAX_PREFIX_BYTES) {
        return None;
    }
    let Some((start, length)) = platform::map_shared_memory() else {
        HAS_NO_WORKER.store(true, Relaxed);
        return None;
    };
    // SAFETY: the shared memory starts with its header.
    unsafe { &*start.cast::<SharedHeader>() }.is_attached.store(1, Relaxed);
    MAPPED_LENGTH.store(length, Relaxed);
    ADDRESS.store(start, Release);
    Some((start, length))
}

#[cold]
fn attach_shared_memory() -> Option<()> {
    let (start, length) = get_mapping()?;
    // SAFETY: the worker sized this file with `compute_size`, and mappings are page-aligned.
    let memory = unsafe { SharedMemory::from_raw_parts(start, length) };
    if platform::get_parent_pid().map_or(true, |parent| parent == memory.header.worker_pid.load(Relaxed)) {
        memory.header.ran_in_test_process.store(1, Relaxed);
    }
    BASE_ADDRESS.store(start, Relaxed);
    STATES.store(memory.states.as_ptr() as *mut AtomicU8, Relaxed);
    HIT_COUNTS.store(memory.hit_counts.as_ptr() as *mut AtomicU64, Relaxed);
    SLOT_COUNT.store(memory.states.len(), Release);
    Some(())
}

/// The buffer size for the prefix, a pid and the terminating NUL.
const PATH_BYTES: usize = MAX_PREFIX_BYTES + 32;

#[cfg(unix)]
mod platform {
    use super::{get_prefix, Relaxed, FORK_SERVER_PARENT_PID, FORK_SERVER_PID, PATH_BYTES};
    use core::ffi::{c_int, c_long};

    const READ_WRITE: c_int = 2;
    const SEEK_END: c_int = 2;
    const PROT_READ_WRITE: c_int = 3;
    const MAP_SHARED: c_int = 1;

    extern "C" {
        fn open(path: *const core::ffi::c_char, flags: c_int, ...) -> c_int;
        fn close(file: c_int) -> c_int;
        fn lseek(file: c_int, offset: c_long, whence: c_int) -> c_long;
        fn mmap(
            address: *mut u8,
            length: usize,
            protection: c_int,
            flags: c_int,
            file: c_int,
            offset: c_long,
        ) -> *mut u8;
        fn getppid() -> c_int;
    }

    pub(super) fn get_parent_pid() -> Option<u32> {
        // SAFETY: `getppid` has no preconditions.
        let parent = unsafe { getppid() } as usize;
        Some(if parent == FORK_SERVER_PID.load(Relaxed) { FORK_SERVER_PARENT_PID.load(Relaxed) } else { parent } as u32)
    }

    // Iterators would double the time that this module takes to compile.
    #[inline(never)]
    unsafe fn open_pid_path(prefix: &str, mut pid: u32, suffix: &str, flags: c_int) -> Option<c_int> {
        // Written backwards from the terminating NUL.
        let mut path = [0u8; PATH_BYTES];
        let mut start = path.as_mut_ptr().add(PATH_BYTES - 1 - suffix.len());
        start.copy_from(suffix.as_ptr(), suffix.len());
        while pid != 0 {
            start = start.sub(1);
            *start = b'0' + (pid % 10) as u8;
            pid /= 10;
        }
        start = start.sub(prefix.len());
        start.copy_from(prefix.as_ptr(), prefix.len());
        match open(start.cast(), flags) {
            -1 => None,
            file => Some(file),
        }
    }

    unsafe fn map_worker_file(worker_pid: u32) -> Option<(*mut u8, usize)> {
        let file = open_pid_path(get_prefix(), worker_pid, "", READ_WRITE)?;
        let length = lseek(file, 0, SEEK_END) as usize;
        let start = mmap(core::ptr::null_mut(), length, PROT_READ_WRITE, MAP_SHARED, file, 0);
        close(file);
        (start as isize != -1).then_some((start, length))
    }

    fn parse_leading_number(mut text: &[u8]) -> u32 {
        let mut number = 0u32;
        while let [digit @ b'0'..=b'9', rest @ ..] = text {
            (number, text) = (number.wrapping_mul(10).wrapping_add((*digit - b'0') as u32), rest);
        }
        number
    }

    /// The worker is a subreaper, so it is an ancestor of every process of its test. The variable takes precedence,
    /// because in another pid namespace the ancestors are hidden or have other pids.
    #[cfg(target_os = "linux")]
    pub(super) fn map_shared_memory() -> Option<(*mut u8, usize)> {
        extern "C" {
            fn read(file: c_int, buffer: *mut core::ffi::c_void, length: usize) -> isize;
            fn __errno_location() -> *mut c_int;
            static mut environ: *mut *mut core::ffi::c_char;
        }

        /// Avoids `getenv`, which is interposed, and may be instrumented code.
        unsafe fn read_worker_variable() -> Option<u32> {
            let mut entry = environ;
            while !entry.is_null() && !(*entry).is_null() {
                let text = core::ffi::CStr::from_ptr(*entry).to_bytes();
                if let Some(value) = text.strip_prefix(b"FAULTSEED_WORKER_PID=") {
                    return Some(parse_leading_number(value));
                }
                entry = entry.add(1);
            }
            None
        }

        /// Returns 0 if `pid` has no parent or its status is unreadable.
        unsafe fn read_parent_pid(pid: u32) -> u32 {
            let Some(file) = open_pid_path("/proc/", pid, "/stat", 0) else { return 0 };
            let mut stat = [0u8; 128];
            read(file, stat.as_mut_ptr().cast(), stat.len());
            close(file);
            // The line reads "pid (name) S ppid ...", and the name may contain any character.
            let (mut text, mut parent) = (stat.as_slice(), 0);
            while let [_, rest @ ..] = text {
                if let [b')', _, _, _, number @ ..] = text {
                    parent = parse_leading_number(number);
                }
                text = rest;
            }
            parent
        }

        // SAFETY: the calls get NUL-terminated paths and buffers of the stated sizes.
        unsafe {
            // The first switch site may run between a failed call and the user's read of errno.
            let errno = *__errno_location();
            let mut ancestor = get_parent_pid()?;
            let mut memory = read_worker_variable().and_then(|pid| map_worker_file(pid));
            while memory.is_none() && ancestor != 0 {
                memory = map_worker_file(ancestor);
                if memory.is_none() {
                    ancestor = read_parent_pid(ancestor);
                }
            }
            *__errno_location() = errno;
            memory
        }
    }

    #[cfg(not(target_os = "linux"))]
    pub(super) fn map_shared_memory() -> Option<(*mut u8, usize)> {
        extern "C" {
            fn getenv(name: *const u8) -> *const core::ffi::c_char;
            fn getpgrp() -> c_int;
        }

        // SAFETY: the name is NUL-terminated, and so is what `getenv` returns.
        unsafe {
            let value = getenv(b"FAULTSEED_WORKER_PID\0".as_ptr());
            if value.is_null() {
                // The worker also hard-links the file under the test's process group id.
                return map_worker_file(getppid() as u32).or_else(|| map_worker_file(getpgrp() as u32));
            }
            map_worker_file(parse_leading_number(core::ffi::CStr::from_ptr(value).to_bytes()))
        }
    }
}

#[cfg(windows)]
mod platform {
    use super::{get_prefix, PATH_BYTES};
    use core::ptr::null;

    const GENERIC_READ_WRITE: u32 = 0xC000_0000;
    const SHARE_ALL: u32 = 7;
    const OPEN_EXISTING: u32 = 3;
    const PAGE_READWRITE: u32 = 4;
    const FILE_MAP_WRITE: u32 = 2;

    #[link(name = "kernel32")]
    extern "system" {
        fn GetEnvironmentVariableA(name: *const u8, value: *mut u8, length: u32) -> u32;
        fn CreateFileW(
            path: *const u16,
            access: u32,
            share: u32,
            security: *const u8,
            creation: u32,
            flags: u32,
            template: isize,
        ) -> isize;
        fn GetFileSizeEx(file: isize, length: *mut i64) -> i32;
        fn CreateFileMappingW(
            file: isize,
            security: *const u8,
            protection: u32,
            high: u32,
            low: u32,
            name: *const u16,
        ) -> isize;
        fn MapViewOfFile(mapping: isize, access: u32, high: u32, low: u32, length: usize) -> *mut u8;
        fn CloseHandle(handle: isize) -> i32;
    }

    pub(super) fn get_parent_pid() -> Option<u32> {
        None
    }

    pub(super) fn map_shared_memory() -> Option<(*mut u8, usize)> {
        // SAFETY: the calls get NUL-terminated names and buffers of the stated sizes.
        unsafe {
            let mut worker_pid = [0u8; 16];
            GetEnvironmentVariableA(b"FAULTSEED_WORKER_PID\0".as_ptr(), worker_pid.as_mut_ptr(), 16);
            let mut path = [0u16; PATH_BYTES];
            for (destination, unit) in path.iter_mut().zip(get_prefix().encode_utf16().chain(worker_pid.map(u16::from)))
            {
                *destination = unit;
            }
            let file = CreateFileW(path.as_ptr(), GENERIC_READ_WRITE, SHARE_ALL, null(), OPEN_EXISTING, 0, 0);
            if file == -1 {
                return None;
            }
            let mut length = 0;
            GetFileSizeEx(file, &mut length);
            let mapping = CreateFileMappingW(file, null(), PAGE_READWRITE, 0, 0, null());
            let start = MapViewOfFile(mapping, FILE_MAP_WRITE, 0, 0, 0);
            CloseHandle(mapping);
            CloseHandle(file);
            (!start.is_null()).then_some((start, length as usize))
        }
    }
}

/// Firmware and WebAssembly built from an instrumented member must still compile.
#[cfg(not(any(unix, windows)))]
mod platform {
    pub(super) fn get_parent_pid() -> Option<u32> {
        None
    }

    pub(super) fn map_shared_memory() -> Option<(*mut u8, usize)> {
        None
    }
}
