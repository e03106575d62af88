//! Proves that a thread returns to an earlier state with no outside input, and will therefore do so forever.
//!
//! A single step costs tens of microseconds, so there are two phases. The search runs the thread at full speed between
//! hits of a breakpoint until its state repeats. Only then does the verification step through one period, to check that
//! no instruction reads input. A thread that has yet to enter its cycle is left to a later attempt.

use super::architecture::{self, Registers};
use super::memory::{AddressSpace, Page, read_mappings};
use super::traced_thread::TracedThread;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::time::{Duration, Instant};

/// A test that makes progress almost never reaches the verification, so this need not be a fraction of its run time.
const MAX_VERIFICATION_DURATION: Duration = Duration::from_secs(4);

/// The caller must establish that no other thread or process can write to the memory of `thread_id`.
pub fn prove_cycle(thread_id: u32, search_duration: Duration) -> bool {
    // If the tracee is killed, the exit of the tracing thread passes its status on to its parent.
    let run_phases = move || CycleSearch::start(thread_id)?.run_phases(search_duration);
    cfg!(any(target_arch = "x86_64", target_arch = "aarch64"))
        && std::thread::Builder::new().spawn(run_phases).is_ok_and(|tracer| matches!(tracer.join(), Ok(Some(()))))
}

struct Checkpoint {
    registers: Registers,
    vector_registers: Vec<u64>,
    pages: Vec<Page>,
    /// The index of the page that differed in the last comparison. It probably holds a counter, so it is compared first.
    changed_page_index: usize,
}

struct CycleSearch {
    thread: TracedThread,
    address_space: AddressSpace,
    /// The code that reads the kernel's clocks with no syscall.
    vdso_ranges: Vec<Range<u64>>,
}

impl CycleSearch {
    fn start(thread_id: u32) -> Option<CycleSearch> {
        let thread = TracedThread::attach(thread_id)?;
        let address_space = AddressSpace::open(thread_id, thread.read_rseq_range())?;
        let mappings = read_mappings(thread_id)?.into_iter();
        let vdso_mappings = mappings.filter(|mapping| matches!(mapping.name.as_str(), "[vdso]" | "[vsyscall]"));
        Some(CycleSearch { thread, address_space, vdso_ranges: vdso_mappings.map(|it| it.addresses).collect() })
    }

    fn run_phases(mut self, search_duration: Duration) -> Option<()> {
        // Setting the breakpoint can take longer than `search_duration`, so the deadline starts after it.
        let has_breakpoint = self.thread.set_breakpoint();
        let deadline = Instant::now() + search_duration;
        if has_breakpoint {
            // The first hit occurs before any instruction has executed.
            self.thread.run_to_breakpoint(deadline)?;
        }
        let mut checkpoint = Checkpoint {
            registers: self.thread.registers,
            vector_registers: self.thread.read_vector_registers()?,
            pages: self.address_space.read_writable_pages(deadline)?,
            changed_page_index: 0,
        };
        if !has_breakpoint {
            return self.advance_to_checkpoint(&mut checkpoint, deadline, Self::step_without_input);
        }
        self.advance_to_checkpoint(&mut checkpoint, deadline, |search| search.thread.run_to_breakpoint(deadline))?;
        self.thread.clear_breakpoint();
        let deadline = Instant::now() + MAX_VERIFICATION_DURATION;
        self.advance_to_checkpoint(&mut checkpoint, deadline, Self::step_without_input)
    }

    /// Calls `advance` at least once, and until the thread's state equals `checkpoint`.
    fn advance_to_checkpoint(
        &mut self,
        checkpoint: &mut Checkpoint,
        deadline: Instant,
        advance: impl Fn(&mut Self) -> Option<()>,
    ) -> Option<()> {
        while Instant::now() < deadline {
            advance(self)?;
            if self.is_at_checkpoint(checkpoint, deadline)? {
                return Some(());
            }
        }
        None
    }

    fn is_at_checkpoint(&self, checkpoint: &mut Checkpoint, deadline: Instant) -> Option<bool> {
        let changed_page = checkpoint.pages.get(checkpoint.changed_page_index)?;
        if !architecture::are_registers_equal(&self.thread.registers, &checkpoint.registers)
            || self.address_space.read_page(changed_page.address)? != *changed_page
            || self.thread.read_vector_registers()? != checkpoint.vector_registers
        {
            return Some(false);
        }
        let pages = self.address_space.read_writable_pages(deadline)?;
        // A page stays populated, so the checkpoint cannot recur once there are more pages.
        (pages.len() == checkpoint.pages.len()).then_some(())?;
        let changed_page_index = pages.iter().zip(&checkpoint.pages).position(|(current, saved)| current != saved);
        checkpoint.changed_page_index = changed_page_index.unwrap_or(checkpoint.changed_page_index);
        Some(changed_page_index.is_none())
    }

    /// Executes the next instruction, unless its effect could depend on more than the registers and the memory.
    fn step_without_input(&mut self) -> Option<()> {
        let (address, mut code) = (self.thread.program_counter(), [0; architecture::MAX_INSTRUCTION_BYTES]);
        let length = self.address_space.memory.read_at(&mut code, address).ok()?;
        let is_in_vdso = self.vdso_ranges.iter().any(|range| range.contains(&address));
        (!is_in_vdso && architecture::is_deterministic(&code[..length])).then_some(())?;
        self.thread.step_instruction()
    }
}
