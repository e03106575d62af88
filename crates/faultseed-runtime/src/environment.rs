//! Records the environment variables that a test reads, by interposing `getenv`.
//!
//! Code can also read `environ` directly, as `std::env::vars`, `setenv` and glibc's internal lookups do. To detect that,
//! `environ` is replaced by a copy whose terminating null pointer is the first word of an untouched page. The interposer
//! never reads that word. If the page is resident when the process exits, other code has iterated over the environment.

use crate::attach::get_header;
use crate::shared_memory::{SharedHeader, VariableStatus};
use core::ffi::{c_char, c_int, c_void};
use core::mem::{size_of, transmute};
use core::ptr::null_mut;
use core::sync::atomic::AtomicPtr;
use core::sync::atomic::Ordering::{Relaxed, SeqCst};

const PROT_READ: c_int = 1;
const PROT_READ_WRITE: c_int = 3;
const MAP_PRIVATE_ANONYMOUS: c_int = 0x22;

#[link(name = "dl")]
extern "C" {
    static mut environ: *mut *mut c_char;
    fn dlsym(library: *mut c_void, name: *const c_char) -> *mut c_void;
    fn getpagesize() -> c_int;
    fn mincore(address: *mut u8, length: usize, residency: *mut u8) -> c_int;
    fn mmap(address: *mut u8, length: usize, protection: c_int, flags: c_int, fd: c_int, offset: i64) -> *mut u8;
    fn mprotect(address: *mut u8, length: usize, protection: c_int) -> c_int;
    fn strlen(text: *const c_char) -> usize;
    fn strncmp(left: *const c_char, right: *const c_char, length: usize) -> c_int;
}

/// Null unless the worker records variables.
static HEADER: AtomicPtr<SharedHeader> = AtomicPtr::new(null_mut());
/// The address of the terminator in the copy of `environ`, or null if there is no copy.
static TERMINATOR: AtomicPtr<*mut c_char> = AtomicPtr::new(null_mut());
/// The interposer returns this name's own address, by which it can be recognized.
static PROBE_NAME: [u8; 16] = *b"FAULTSEED_PROBE\0";

// The symbol is weak so that a user's own `getenv` still links. It is defined in assembly, as `#[linkage]` is unstable.
#[cfg(all(faultseed_linked, target_arch = "x86_64"))]
core::arch::global_asm!(
    ".pushsection .text.getenv,\"ax\",@progbits\n.weak getenv\n.type getenv,@function",
    "getenv: jmp {}@PLT\n.popsection",
    sym interpose_getenv
);
#[cfg(all(faultseed_linked, target_arch = "aarch64"))]
core::arch::global_asm!(
    ".pushsection .text.getenv,\"ax\",%progbits\n.p2align 2\n.weak getenv\n.type getenv,%function",
    "getenv: b {}\n.popsection",
    sym interpose_getenv
);

/// Runs after the fork server's constructor, and therefore once in each forked child.
#[cfg(faultseed_linked)]
#[used]
#[link_section = ".init_array.00001"]
static CONSTRUCTOR: unsafe extern "C" fn() = start_recording;

#[cfg(faultseed_linked)]
#[used]
#[link_section = ".fini_array.00001"]
static DESTRUCTOR: unsafe extern "C" fn() = finish_recording;

#[cfg_attr(not(faultseed_linked), allow(dead_code))]
unsafe extern "C" fn start_recording() {
    let Some(header) = get_header() else { return };
    if header.variable_status.load(Relaxed) == VariableStatus::Disabled as u32 {
        return;
    }
    HEADER.store(header as *const SharedHeader as *mut SharedHeader, Relaxed);
    // In a shared library or a static executable, the process's `getenv` may be another function.
    let getenv: Option<unsafe extern "C" fn(*const u8) -> *const u8> =
        transmute(dlsym(null_mut(), b"getenv\0".as_ptr().cast()));
    if matches!(getenv, Some(getenv) if getenv(PROBE_NAME.as_ptr()) == PROBE_NAME.as_ptr()) && !environ.is_null() {
        relocate_environment();
    }
}

unsafe fn relocate_environment() {
    let mut entry_count = 0;
    while !(*environ.add(entry_count)).is_null() {
        entry_count += 1;
    }
    let page_size = getpagesize() as usize;
    let array_length = (entry_count * size_of::<usize>() / page_size + 1) * page_size;
    let start = mmap(null_mut(), array_length + page_size, PROT_READ_WRITE, MAP_PRIVATE_ANONYMOUS, -1, 0);
    // The different protection keeps the last page out of any huge page that its neighbors get.
    if start as isize != -1 && mprotect(start.add(array_length), page_size, PROT_READ) == 0 {
        let terminator: *mut *mut c_char = start.add(array_length).cast();
        terminator.sub(entry_count).copy_from(environ, entry_count);
        TERMINATOR.store(terminator, Relaxed);
        environ = terminator.sub(entry_count);
    }
}

#[cfg_attr(not(faultseed_linked), allow(dead_code))]
unsafe extern "C" fn finish_recording() {
    let (Some(header), false) = (HEADER.load(Relaxed).as_ref(), TERMINATOR.load(Relaxed).is_null()) else { return };
    let mut residency = 1;
    mincore(TERMINATOR.load(Relaxed).cast(), 1, &mut residency);
    let status = if residency & 1 == 0 { VariableStatus::Complete } else { VariableStatus::Incomplete };
    header.variable_status.fetch_max(status as u32, SeqCst);
}

#[cfg_attr(not(faultseed_linked), allow(dead_code))]
unsafe extern "C" fn interpose_getenv(name: *const c_char) -> *const c_char {
    if name == PROBE_NAME.as_ptr().cast() {
        return name;
    }
    let length = strlen(name);
    if let Some(header) = HEADER.load(Relaxed).as_ref() {
        record_name(header, name, length);
    }
    if length == 0 {
        return null_mut();
    }
    for entry in iterate_entries() {
        if strncmp(entry, name, length) == 0 && *entry.add(length) as u8 == b'=' {
            return entry.add(length + 1);
        }
    }
    null_mut()
}

/// Yields each `NAME=value` string of `environ`, without reading the word at `TERMINATOR`.
pub(crate) unsafe fn iterate_entries() -> impl Iterator<Item = *const c_char> {
    let mut next = environ;
    core::iter::from_fn(move || {
        if next.is_null() || next == TERMINATOR.load(Relaxed) || (*next).is_null() {
            return None;
        }
        next = next.add(1);
        Some(*next.sub(1) as *const c_char)
    })
}

/// Appends `name` to the header's list, unless it is already there. Racing threads may append it twice.
unsafe fn record_name(header: &SharedHeader, name: *const c_char, length: usize) {
    // The last byte stays zero, so every scan terminates.
    let (names, capacity) = (header.variable_names.as_ptr() as *mut c_char, header.variable_names.len() - 1);
    let (mut offset, used_length) = (0, header.variable_names_length.load(SeqCst) as usize);
    while offset < used_length && offset < capacity {
        if strncmp(names.add(offset), name, length + 1) == 0 {
            return;
        }
        offset += strlen(names.add(offset)) + 1;
    }
    if used_length + length < capacity {
        let offset = header.variable_names_length.fetch_add(length as u32 + 1, SeqCst) as usize;
        if offset + length < capacity {
            return names.add(offset).copy_from(name, length);
        }
    }
    header.variable_status.store(VariableStatus::Incomplete as u32, SeqCst);
}
