//! The worker's side of the memory that it shares with the runtime.

use crate::executable::StateLayout;
use crate::request::{Recording, SlotLayout};
use crate::state::{StateKey, StateValue};
use camino::{Utf8Path, Utf8PathBuf};
use faultseed_model::Digest;
use faultseed_runtime::shared_memory::{
    NO_SLOT, RecordingMode, SharedMemory, SlotState, StateStatus, VariableStatus, compute_size,
};
use memmap2::MmapRaw;
use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, Write};
use std::rc::Rc;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};

pub struct SharedMemoryFile {
    path: Utf8PathBuf,
    mapping: MmapRaw,
    /// The layout that the state table describes.
    state_layout: Option<Rc<StateLayout>>,
}

impl SharedMemoryFile {
    pub fn create(layout: &SlotLayout) -> io::Result<SharedMemoryFile> {
        fs_err::create_dir_all(&layout.directory)?;
        let path = layout.directory.join(std::process::id().to_string());
        let mut file = fs_err::OpenOptions::new().read(true).write(true).create(true).truncate(true).open(&path)?;
        // The file is not sparse, so a full disk is an error here and not a SIGBUS in a test.
        file.write_all(&vec![0; compute_size(layout.slot_count.max(1) as usize)])?;
        let memory = SharedMemoryFile { path, mapping: MmapRaw::map_raw(file.file())?, state_layout: None };
        memory.start_recording(Recording::Nothing, false);
        Ok(memory)
    }

    pub fn path(&self) -> &Utf8Path {
        &self.path
    }

    #[allow(unsafe_code)]
    fn as_view(&self) -> SharedMemory<'_> {
        // SAFETY: `create` sized the file with `compute_size`, and the mapping is accessed only through atomics.
        unsafe { SharedMemory::from_raw_parts(self.mapping.as_ptr(), self.mapping.len()) }
    }

    /// Returns the slots reached so far. Faulty code can corrupt the log, so each entry is bounds-checked.
    pub fn read_slots(&self) -> Vec<u32> {
        let view = self.as_view();
        let entries = view.log.iter().take(view.header.log_length.load(SeqCst) as usize);
        entries
            .filter_map(|entry| entry.load(Relaxed).checked_sub(1))
            .filter(|slot| (*slot as usize) < view.hit_counts.len())
            .collect()
    }

    pub fn has_run_in_test_process(&self) -> bool {
        self.as_view().header.ran_in_test_process.load(Relaxed) != 0
    }

    pub fn read_hit_count(&self, slot: u32) -> u64 {
        self.as_view().hit_counts[slot as usize].load(Relaxed)
    }

    pub fn is_attached(&self) -> bool {
        self.as_view().header.is_attached.load(Relaxed) != 0
    }

    /// Makes the next command report its changes to the state in `layout`, or nothing for `None`.
    pub fn request_state(&mut self, layout: Option<Rc<StateLayout>>) {
        let table = &self.as_view().header.state;
        // The table is rewritten for each command, because faulty code can corrupt it.
        if let Some(layout) = &layout {
            for (range, (offset, length)) in table.statics.iter().zip(&layout.statics) {
                range.offset.store(*offset, Relaxed);
                range.length.store(*length, Relaxed);
            }
            table.static_count.store(layout.statics.len() as u32, Relaxed);
            table.entry_offset.store(layout.entry_offset, Relaxed);
            table.image_start_offset.store(layout.image_range.start, Relaxed);
            table.image_end_offset.store(layout.image_range.end, Relaxed);
            table.panic_hook_offset.store(layout.panic_hook_offset.unwrap_or(0), Relaxed);
            table.change_count.store(0, Relaxed);
        }
        let status = if layout.is_some() { StateStatus::Requested } else { StateStatus::Disabled };
        table.status.store(status as u32, SeqCst);
        self.state_layout = layout;
    }

    pub fn read_changed_state(&self) -> Option<BTreeMap<StateKey, StateValue>> {
        let table = &self.as_view().header.state;
        let layout =
            self.state_layout.as_ref().filter(|_| table.status.load(SeqCst) == StateStatus::Complete as u32)?;
        let changes = table.changes.get(..table.change_count.load(Relaxed) as usize)?.iter().map(|change| {
            let (hash, has_pointers) = (Digest(change.hash.load(Relaxed)), change.has_pointers.load(Relaxed) != 0);
            (StateKey::from(change.key.load(Relaxed)), StateValue { hash, has_pointers })
        });
        let is_libtest_hook = |(key, value): &(StateKey, StateValue)| {
            *key == StateKey::PanicHook && layout.libtest_functions.contains(&value.hash.0)
        };
        Some(changes.filter(|change| !is_libtest_hook(change)).collect())
    }

    pub fn read_variable_names(&self) -> BTreeSet<String> {
        let header = self.as_view().header;
        let bytes = header.variable_names.iter().take(header.variable_names_length.load(SeqCst) as usize);
        let bytes: Vec<u8> = bytes.map(|byte| byte.load(Relaxed)).collect();
        String::from_utf8_lossy(&bytes).split('\0').filter(|name| !name.is_empty()).map(String::from).collect()
    }

    pub fn has_all_variable_names(&self) -> bool {
        self.as_view().header.variable_status.load(SeqCst) == VariableStatus::Complete as u32
    }

    /// Clears the data of the previous command, and writes the header for `recording`.
    pub fn start_recording(&self, recording: Recording, records_variables: bool) {
        let view = self.as_view();
        for (slot, entry) in self.read_slots().into_iter().zip(view.log) {
            let hit_count = &view.hit_counts[slot as usize];
            // Reading first avoids dirtying pages that the command never wrote.
            if hit_count.load(Relaxed) != 0 {
                hit_count.store(0, Relaxed);
            }
            view.states[slot as usize].store(SlotState::Unreached as u8, Relaxed);
            entry.store(0, Relaxed);
        }
        let names_length = view.header.variable_names_length.swap(0, Relaxed) as usize;
        view.header.variable_names.iter().take(names_length).for_each(|byte| byte.store(0, Relaxed));
        let status = if records_variables { VariableStatus::Unknown } else { VariableStatus::Disabled };
        view.header.variable_status.store(status as u32, Relaxed);
        let switch = recording.active_switch();
        let mode = if recording == Recording::Counts { RecordingMode::Count } else { RecordingMode::Reach };
        view.header.log_length.store(0, Relaxed);
        view.header.worker_pid.store(std::process::id(), Relaxed);
        view.header.ran_in_test_process.store(0, Relaxed);
        view.header.is_attached.store(0, Relaxed);
        view.header.active_slot.store(switch.map_or(NO_SLOT, |switch| switch.slot.0), Relaxed);
        view.header.active_arm.store(switch.map_or(0, |switch| switch.arm), Relaxed);
        view.header.mode.store(mode as u32, SeqCst);
    }

    /// A process that is killed while it logs a slot leaves a state with no log entry, which `start_recording` misses.
    pub fn reset_all_states(&self) {
        self.as_view().states.iter().for_each(|state| state.store(SlotState::Unreached as u8, Relaxed));
    }
}

impl Drop for SharedMemoryFile {
    fn drop(&mut self) {
        let _ = std::fs::remove_file(&self.path);
    }
}
