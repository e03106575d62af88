//! Reads the mappings and the memory of another process.

use crate::platform::linux::procfs::read_process_file;
use std::fs::File;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::time::Instant;

const MAX_SNAPSHOT_BYTES: usize = 256 << 20;
/// The number of pagemap entries in one read.
const BATCH_PAGE_COUNT: usize = 512;
/// The bits of a pagemap entry that mark a page as present or swapped.
const POPULATED_MASK: u64 = 0b11 << 62;

pub struct Mapping {
    pub addresses: Range<u64>,
    pub is_writable: bool,
    pub is_shared: bool,
    /// A path, a name such as `[vdso]`, or empty.
    pub name: String,
}

pub fn read_mappings(thread_id: u32) -> Option<Vec<Mapping>> {
    let parse_line = |line: &str| {
        let mut fields = line.splitn(6, ' ');
        let ((start, end), permissions) = (fields.next()?.split_once('-')?, fields.next()?);
        Some(Mapping {
            addresses: u64::from_str_radix(start, 16).ok()?..u64::from_str_radix(end, 16).ok()?,
            is_writable: permissions.contains('w'),
            is_shared: permissions.contains('s'),
            name: fields.nth(3).unwrap_or_default().trim_start().into(),
        })
    };
    read_process_file(thread_id, "maps")?.lines().map(parse_line).collect()
}

pub fn open_memory(thread_id: u32) -> Option<File> {
    File::open(format!("/proc/{thread_id}/mem")).ok()
}

#[derive(PartialEq, Eq)]
pub struct Page {
    pub address: u64,
    bytes: Vec<u8>,
}

pub struct AddressSpace {
    thread_id: u32,
    pub memory: File,
    pagemap: File,
    /// Addresses that read as zero, because the kernel writes to them when it schedules the thread.
    ignored: Range<u64>,
}

impl AddressSpace {
    pub fn open(thread_id: u32, ignored: Range<u64>) -> Option<AddressSpace> {
        let pagemap = File::open(format!("/proc/{thread_id}/pagemap")).ok()?;
        Some(AddressSpace { thread_id, memory: open_memory(thread_id)?, pagemap, ignored })
    }

    pub fn read_page(&self, address: u64) -> Option<Page> {
        let mut bytes = vec![0; rustix::param::page_size()];
        self.memory.read_exact_at(&mut bytes, address).ok()?;
        let to_offset = |limit: u64| limit.saturating_sub(address).min(bytes.len() as u64) as usize;
        let ignored = to_offset(self.ignored.start)..to_offset(self.ignored.end);
        bytes[ignored].fill(0);
        Some(Page { address, bytes })
    }

    /// Returns the populated pages of the private writable mappings. Any other page of those has never been written.
    /// Returns `None` after `deadline`, or above `MAX_SNAPSHOT_BYTES`.
    pub fn read_writable_pages(&self, deadline: Instant) -> Option<Vec<Page>> {
        let (page_size, mut pages) = (rustix::param::page_size(), Vec::new());
        let mut entries = [[0; size_of::<u64>()]; BATCH_PAGE_COUNT];
        for mapping in read_mappings(self.thread_id)?.iter().filter(|it| it.is_writable && !it.is_shared) {
            for start in mapping.addresses.clone().step_by(BATCH_PAGE_COUNT * page_size) {
                if Instant::now() > deadline || pages.len() * page_size > MAX_SNAPSHOT_BYTES {
                    return None;
                }
                let entry_count = ((mapping.addresses.end - start) as usize / page_size).min(BATCH_PAGE_COUNT);
                let offset = start / page_size as u64 * size_of::<u64>() as u64;
                self.pagemap.read_exact_at(entries[..entry_count].as_flattened_mut(), offset).ok()?;
                for (index, entry) in entries[..entry_count].iter().enumerate() {
                    if u64::from_ne_bytes(*entry) & POPULATED_MASK != 0 {
                        pages.push(self.read_page(start + (index * page_size) as u64)?);
                    }
                }
            }
        }
        Some(pages)
    }
}
