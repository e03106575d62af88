//! The layout of the file that a worker and every process of its test map into memory.
//!
//! A slot is one switch site or one outcome of a probe. The layout is a [`SharedHeader`], then one
//! hit count, one log entry and one state byte for each slot.

use core::mem::size_of;
use core::slice;
use core::sync::atomic::{AtomicU32, AtomicU64, AtomicU8};

/// Read when the runtime is compiled: the path of the shared-memory file, without the worker's pid at its end.
pub const PREFIX_VARIABLE: &str = "FAULTSEED_SHARED_MEMORY_PREFIX";

/// Holds the worker's pid, for a process that cannot list its ancestors or is in another pid namespace.
pub const WORKER_PID_VARIABLE: &str = "FAULTSEED_WORKER_PID";

/// [`SharedHeader::active_slot`] when no fault is active.
pub const NO_SLOT: u32 = u32::MAX;

/// What a hit records.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
#[repr(u32)]
pub enum RecordingMode {
    /// Only that a switch site was reached. Later hits cost a load and a compare, and probes record nothing.
    Reach,
    /// The number of hits.
    Count,
}

/// How the next hit of a slot is handled.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
#[repr(u8)]
pub enum SlotState {
    /// Not in the log yet.
    Unreached,
    /// The hit returns immediately.
    FastPath,
    /// The hit reads the header.
    SlowPath,
    /// The hit increments the hit count and returns.
    Counting,
}

/// Whether [`SharedHeader::variable_names`] lists every variable that the test read. The value only increases.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
#[repr(u32)]
pub enum VariableStatus {
    /// The worker does not record variables in this run.
    Disabled,
    /// No process with a working interposer has exited normally.
    Unknown,
    Complete,
    /// A process iterated over its environment, or the list is full.
    Incomplete,
}

#[repr(C, align(8))]
pub struct SharedHeader {
    pub mode: AtomicU32,
    pub active_slot: AtomicU32,
    pub active_arm: AtomicU32,
    pub log_length: AtomicU32,
    pub worker_pid: AtomicU32,
    /// Nonzero once instrumented code has run in the test process itself, or if the platform cannot determine that.
    pub ran_in_test_process: AtomicU32,
    /// Nonzero once any process has mapped this file.
    pub is_attached: AtomicU32,
    pub variable_status: AtomicU32,
    /// The number of bytes reserved in `variable_names`. It may exceed the capacity.
    pub variable_names_length: AtomicU32,
    /// The NUL-terminated names that were passed to `getenv`. Unused bytes are zero.
    pub variable_names: [AtomicU8; 4060],
    pub state: StateTable,
}

/// The progress of the comparison of process-wide state between the start and the exit of the test process.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
#[repr(u32)]
pub enum StateStatus {
    Disabled,
    /// The worker has described the executable. The first process that starts takes the snapshot.
    Requested,
    Started,
    /// [`StateTable::changes`] lists every change.
    Complete,
}

pub const MAX_STATIC_COUNT: usize = 8192;
/// The limit on the total size of the statics, which are copied in every run.
pub const MAX_STATIC_BYTES: u64 = 1 << 20;

pub const ENVIRONMENT_KEY: u64 = u64::MAX;
pub const WORKING_DIRECTORY_KEY: u64 = u64::MAX - 1;
/// The hash of this key is the offset of the function that the hook calls.
pub const PANIC_HOOK_KEY: u64 = u64::MAX - 2;

/// An offset is a virtual address in the executable's ELF file, before relocation.
#[repr(C)]
pub struct StateTable {
    pub status: AtomicU32,
    pub static_count: AtomicU32,
    /// It may exceed the capacity of `changes`, in which case `status` does not become `Complete`.
    pub change_count: AtomicU32,
    pub entry_offset: AtomicU64,
    pub image_start_offset: AtomicU64,
    pub image_end_offset: AtomicU64,
    /// The offset of the `Box<dyn Fn>` that is std's panic hook, or 0.
    pub panic_hook_offset: AtomicU64,
    pub changes: [StateChange; 1024],
    pub statics: [StaticRange; MAX_STATIC_COUNT],
}

#[repr(C)]
pub struct StaticRange {
    pub offset: AtomicU32,
    pub length: AtomicU32,
}

#[repr(C)]
pub struct StateChange {
    /// The offset of a static, or one of the `_KEY` constants.
    pub key: AtomicU64,
    pub hash: AtomicU64,
    pub has_pointers: AtomicU32,
}

#[derive(Clone, Copy)]
pub struct SharedMemory<'map> {
    pub header: &'map SharedHeader,
    pub hit_counts: &'map [AtomicU64],
    /// The slots reached so far, so that the cost of reading and clearing is proportional to their number.
    pub log: &'map [AtomicU32],
    pub states: &'map [AtomicU8],
}

const BYTES_PER_SLOT: usize = size_of::<AtomicU64>() + size_of::<AtomicU32>() + size_of::<AtomicU8>();

/// Returns the file size in bytes for `slot_count` slots.
pub const fn compute_size(slot_count: usize) -> usize {
    size_of::<SharedHeader>() + slot_count * BYTES_PER_SLOT
}

impl SharedMemory<'_> {
    /// # Safety
    ///
    /// `start` is aligned to 8, `length` came from [`compute_size`], and that memory stays mapped for
    /// the result's lifetime and is accessed only through this type.
    #[inline]
    pub unsafe fn from_raw_parts(start: *const u8, length: usize) -> Self {
        let count = (length - size_of::<SharedHeader>()) / BYTES_PER_SLOT;
        let hit_counts = start.add(size_of::<SharedHeader>()).cast::<AtomicU64>();
        let log = hit_counts.add(count).cast::<AtomicU32>();
        SharedMemory {
            header: &*start.cast(),
            hit_counts: slice::from_raw_parts(hit_counts, count),
            log: slice::from_raw_parts(log, count),
            states: slice::from_raw_parts(log.add(count).cast(), count),
        }
    }
}
