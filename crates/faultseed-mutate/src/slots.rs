//! Numbers the slots of all files of a workspace.

use crate::plan::FilePlan;
use faultseed_model::seeding::Slot;

/// Each file's slots start at a multiple of this, so that an edit seldom renumbers other files.
const SLOT_ALIGNMENT: u32 = 256;

/// Returns the first slot of each of `files`, followed by the total number of slots. The switch sites of a constant
/// address its slot across files, so each file must be rendered with its entry.
pub fn assign_first_slots(files: &[FilePlan]) -> Vec<Slot> {
    let ends = files.iter().scan(0, |end, file| {
        *end += file.slot_count.next_multiple_of(SLOT_ALIGNMENT);
        Some(Slot(*end))
    });
    std::iter::once(Slot(0)).chain(ends).collect()
}
