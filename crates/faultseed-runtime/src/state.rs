//! Reports the process-wide state that differs between the start and the exit of the test process.
//!
//! The worker lists the statics in the [`StateTable`]. Nothing here calls `malloc`, whose statics may be among them.

#![cfg_attr(not(faultseed_linked), allow(dead_code))]

use crate::attach::get_header;
use crate::environment::iterate_entries;
use crate::shared_memory::{
    StateStatus, StateTable, ENVIRONMENT_KEY, MAX_STATIC_COUNT, PANIC_HOOK_KEY, WORKING_DIRECTORY_KEY,
};
use core::ffi::{c_char, c_int, c_ulong, CStr};
use core::ptr::null_mut;
use core::slice;
use core::sync::atomic::AtomicPtr;
use core::sync::atomic::Ordering::{Relaxed, SeqCst};

const AT_ENTRY: c_ulong = 9;
const PROT_READ_WRITE: c_int = 3;
const MAP_PRIVATE_ANONYMOUS_POPULATE: c_int = 0x8022;
const MIN_PAGE_SIZE: usize = 4096;
const WORD_BYTES: usize = core::mem::size_of::<usize>();
/// After this many `mincore` calls, every word in the range of user-space addresses counts as a pointer.
const MAX_PROBE_COUNT: u32 = 256;

extern "C" {
    fn getauxval(kind: c_ulong) -> c_ulong;
    fn getcwd(buffer: *mut c_char, length: usize) -> *mut c_char;
    fn getpagesize() -> c_int;
    fn getpid() -> c_int;
    fn mincore(address: *mut u8, length: usize, residency: *mut u8) -> c_int;
    fn mmap(address: *mut u8, length: usize, protection: c_int, flags: c_int, fd: c_int, offset: i64) -> *mut u8;
}

/// The state at the start of the process. A copy of the bytes of each static follows it in memory.
struct Snapshot {
    table: &'static StateTable,
    /// A child that forks without `exec` inherits the snapshot, and must not report.
    pid: c_int,
    /// The difference between an address and its offset in the executable.
    load_bias: usize,
    /// The initial value of `TMPDIR`, which differs between workers.
    temp_directory: &'static [u8],
    static_bytes: usize,
    environment_hash: u64,
    directory_hash: u64,
}

static SNAPSHOT: AtomicPtr<Snapshot> = AtomicPtr::new(null_mut());

/// Runs after the fork server's constructor, and before those of user code.
#[cfg(faultseed_linked)]
#[used]
#[link_section = ".init_array.00002"]
static CONSTRUCTOR: unsafe extern "C" fn() = take_snapshot;

/// Runs in `exit`, after the `atexit` handlers and the destructors of user code.
#[cfg(faultseed_linked)]
#[used]
#[link_section = ".fini_array.00002"]
static DESTRUCTOR: unsafe extern "C" fn() = report_changes;

unsafe extern "C" fn take_snapshot() {
    let Some(table) = get_header().map(|header| &header.state) else { return };
    // The test process runs this constructor before it can start a child.
    if table
        .status
        .compare_exchange(StateStatus::Requested as u32, StateStatus::Started as u32, SeqCst, SeqCst)
        .is_err()
    {
        return;
    }
    let load_bias = (getauxval(AT_ENTRY) as usize).wrapping_sub(table.entry_offset.load(Relaxed) as usize);
    // A misaligned bias means that the table describes another executable.
    if load_bias % MIN_PAGE_SIZE != 0 {
        return;
    }
    let static_bytes: usize = iterate_statics(table).map(|(_, length)| length).sum();
    let size = core::mem::size_of::<Snapshot>() + static_bytes;
    let snapshot: *mut Snapshot = mmap(null_mut(), size, PROT_READ_WRITE, MAP_PRIVATE_ANONYMOUS_POPULATE, -1, 0).cast();
    if snapshot as isize == -1 {
        return;
    }
    let mut copy: *mut u8 = snapshot.add(1).cast();
    for (offset, length) in iterate_statics(table) {
        copy.copy_from_nonoverlapping((load_bias + offset) as *const u8, length);
        copy = copy.add(length);
    }
    let temp_directory =
        iterate_entries().find_map(|entry| CStr::from_ptr(entry).to_bytes().strip_prefix(b"TMPDIR=")).unwrap_or(&[]);
    snapshot.write(Snapshot {
        table,
        pid: getpid(),
        load_bias,
        temp_directory,
        static_bytes,
        environment_hash: hash_environment(temp_directory),
        directory_hash: hash_working_directory(temp_directory),
    });
    SNAPSHOT.store(snapshot, SeqCst);
}

unsafe extern "C" fn report_changes() {
    let address = SNAPSHOT.load(SeqCst);
    let Some(snapshot) = address.as_ref().filter(|snapshot| snapshot.pid == getpid()) else { return };
    let table = snapshot.table;
    let mut copies = slice::from_raw_parts(address.add(1) as *const u8, snapshot.static_bytes);
    let mut probe_count = 0;
    for (offset, length) in iterate_statics(table) {
        // Faulty code can corrupt the table.
        if length > copies.len() || !snapshot.is_in_executable(snapshot.load_bias + offset + length) {
            return;
        }
        let (copy, rest) = copies.split_at(length);
        let current = slice::from_raw_parts((snapshot.load_bias + offset) as *const u8, length);
        if current != copy {
            let (hash, has_pointers) = snapshot.hash_static(current, &mut probe_count);
            append_change(table, offset as u64, hash, has_pointers);
        }
        copies = rest;
    }
    // The difference omits the unchanged variables, some of which differ between workers.
    let difference = hash_environment(snapshot.temp_directory).wrapping_sub(snapshot.environment_hash);
    if difference != 0 {
        append_change(table, ENVIRONMENT_KEY, difference, false);
    }
    let directory_hash = hash_working_directory(snapshot.temp_directory);
    if directory_hash != snapshot.directory_hash {
        append_change(table, WORKING_DIRECTORY_KEY, directory_hash, false);
    }
    if let Some((function_offset, has_pointers)) = snapshot.read_panic_hook() {
        append_change(table, PANIC_HOOK_KEY, function_offset as u64, has_pointers);
    }
    if table.change_count.load(Relaxed) as usize <= table.changes.len() {
        table.status.store(StateStatus::Complete as u32, SeqCst);
    }
}

/// Yields the offset and the length of each static.
fn iterate_statics(table: &StateTable) -> impl Iterator<Item = (usize, usize)> + '_ {
    let statics = &table.statics[..MAX_STATIC_COUNT.min(table.static_count.load(Relaxed) as usize)];
    statics.iter().map(|range| (range.offset.load(Relaxed) as usize, range.length.load(Relaxed) as usize))
}

fn append_change(table: &StateTable, key: u64, hash: u64, has_pointers: bool) {
    if let Some(change) = table.changes.get(table.change_count.fetch_add(1, Relaxed) as usize) {
        change.key.store(key, Relaxed);
        change.hash.store(hash, Relaxed);
        change.has_pointers.store(has_pointers as u32, Relaxed);
    }
}

impl Snapshot {
    fn is_in_executable(&self, address: usize) -> bool {
        let offset = address.wrapping_sub(self.load_bias) as u64;
        self.table.image_start_offset.load(Relaxed) <= offset && offset <= self.table.image_end_offset.load(Relaxed)
    }

    /// Returns a hash of `bytes` that is independent of the address layout, and whether a pointer was masked.
    unsafe fn hash_static(&self, bytes: &[u8], probe_count: &mut u32) -> (u64, bool) {
        const OFFSET_TAG: u64 = 0x6F66_6673_6574_0001;
        const POINTER_TAG: u64 = 0x706F_696E_7465_0002;
        let (head, words, tail) = bytes.align_to::<usize>();
        let (mut hash, mut has_pointers) = (mix_bytes(0, head), false);
        for &word in words {
            hash = if self.is_in_executable(word) {
                mix_word(mix_word(hash, OFFSET_TAG), (word - self.load_bias) as u64)
            } else if self.is_pointer(word, probe_count) {
                has_pointers = true;
                mix_word(hash, POINTER_TAG)
            } else {
                mix_word(hash, word as u64)
            };
        }
        (mix_bytes(hash, tail), has_pointers)
    }

    unsafe fn is_pointer(&self, word: usize, probe_count: &mut u32) -> bool {
        // Only a position-dependent executable has its heap below 4 GiB.
        let image_start = self.load_bias + self.table.image_start_offset.load(Relaxed) as usize;
        if word < image_start.min(1 << 32) || word >= 1 << 48 {
            return false;
        }
        // An address near another mapping is a pointer even if its target has been unmapped.
        if word.abs_diff(self as *const Snapshot as usize) < 1 << 34 || *probe_count == MAX_PROBE_COUNT {
            return true;
        }
        *probe_count += 1;
        mincore((word & !(getpagesize() as usize - 1)) as *mut u8, 1, &mut 0) == 0
    }

    /// Returns the offset of the function of the last hook that was set, and whether that hook captures data.
    ///
    /// libtest calls `take_hook` before it exits. That clears only the data pointer, so the vtable pointer is used.
    unsafe fn read_panic_hook(&self) -> Option<(usize, bool)> {
        let address = self.load_bias + self.table.panic_hook_offset.load(Relaxed) as usize;
        if address == self.load_bias || !self.is_in_executable(address) {
            return None;
        }
        match (address as *const [usize; 2]).read_unaligned() {
            [_, 0] => None,
            [_, vtable] if self.is_in_executable(vtable) && self.is_in_executable(vtable + 6 * WORD_BYTES) => {
                let [_drop, size, _alignment, _call_once, _call_mut, call] =
                    (vtable as *const [usize; 6]).read_unaligned();
                Some(if self.is_in_executable(call) { (call - self.load_bias, size != 0) } else { (0, true) })
            }
            _ => Some((0, true)),
        }
    }
}

/// The result is a sum, and therefore independent of the order of the variables.
unsafe fn hash_environment(temp_directory: &[u8]) -> u64 {
    iterate_entries()
        .fold(0, |sum, entry| sum.wrapping_add(hash_text(CStr::from_ptr(entry).to_bytes(), temp_directory)))
}

/// Returns 0 if the directory has been removed or its path is too long.
unsafe fn hash_working_directory(temp_directory: &[u8]) -> u64 {
    let mut buffer = core::mem::MaybeUninit::<[c_char; 4096]>::uninit();
    let path = getcwd(buffer.as_mut_ptr().cast(), 4096);
    if path.is_null() {
        return 0;
    }
    hash_text(CStr::from_ptr(path).to_bytes(), temp_directory)
}

/// Hashes `text`, with each occurrence of `temp_directory` replaced by a constant.
#[inline(never)]
fn hash_text(mut text: &[u8], temp_directory: &[u8]) -> u64 {
    let (mut hash, mut index) = (0, 0);
    while index < text.len() {
        if Some(&text[index]) == temp_directory.first() && text[index..].starts_with(temp_directory) {
            hash = mix_word(mix_bytes(hash, &text[..index]), u64::MAX);
            (text, index) = (&text[index + temp_directory.len()..], 0);
        } else {
            index += 1;
        }
    }
    mix_bytes(hash, text)
}

#[inline(never)]
fn mix_bytes(mut hash: u64, mut bytes: &[u8]) -> u64 {
    while let [b0, b1, b2, b3, b4, b5, b6, b7, ref rest @ ..] = *bytes {
        (hash, bytes) = (mix_word(hash, u64::from_le_bytes([b0, b1, b2, b3, b4, b5, b6, b7])), rest);
    }
    mix_word(hash, bytes.iter().fold(1, |word, byte| word << 8 | *byte as u64))
}

/// The function is a bijection in each argument, so a change of a single word always changes the hash.
fn mix_word(hash: u64, word: u64) -> u64 {
    const MULTIPLIER: u64 = 0x9E37_79B9_7F4A_7C15;
    let product = (hash ^ word).wrapping_add(MULTIPLIER).wrapping_mul(MULTIPLIER);
    let product = (product ^ product >> 32).wrapping_mul(MULTIPLIER);
    product ^ product >> 29
}
