//! Controls one thread of a test through ptrace, and leaves it able to continue as if it had never been traced.

use super::architecture::{self, Registers};
use super::ptrace::{self, GENERAL_REGISTER_SET, Request, Stop};
use crate::platform::linux::procfs::{find_field, read_process_file};
use std::ops::Range;
use std::time::{Duration, Instant};

const MIN_POLL_INTERVAL: Duration = Duration::from_micros(10);
/// Exceeds the largest register set: the x86_64 extended state with AMX tiles takes 11 KiB.
const MAX_REGISTER_SET_WORDS: usize = 2048;

/// The thread is stopped between method calls. After a method has returned `None`, the value must be dropped.
pub struct TracedThread {
    thread_id: u32,
    pub registers: Registers,
    breakpoint_address: Option<u64>,
    /// A signal of the test that tracing intercepted, or 0. It is delivered on detaching.
    intercepted_signal: i32,
}

impl TracedThread {
    /// Returns `None` if ptrace is refused, or if the thread was in a syscall.
    pub fn attach(thread_id: u32) -> Option<TracedThread> {
        ptrace::send_request(Request::Seize, thread_id, 0, libc::PTRACE_O_TRACESYSGOOD as usize)?;
        let registers = [0; _];
        let mut thread = TracedThread { thread_id, registers, breakpoint_address: None, intercepted_signal: 0 };
        thread.send_request(Request::Interrupt)?;
        let stop = ptrace::wait_for_stop(thread_id, true)?;
        thread.handle_stop(stop, false)?;
        (stop == Stop::Event && !architecture::is_in_syscall(&thread.registers)).then_some(thread)
    }

    pub fn program_counter(&self) -> u64 {
        self.registers[architecture::PROGRAM_COUNTER_INDEX]
    }

    pub fn read_vector_registers(&self) -> Option<Vec<u64>> {
        let read_set = |set: &usize| {
            let mut words = vec![0; MAX_REGISTER_SET_WORDS];
            let length = ptrace::read_register_set(self.thread_id, *set, &mut words)?;
            words.truncate(length.div_ceil(size_of::<u64>()));
            Some(words)
        };
        // A set that the processor lacks is unreadable.
        let sets: Vec<Vec<u64>> = architecture::VECTOR_REGISTER_SETS.iter().filter_map(read_set).collect();
        (!sets.is_empty()).then(|| sets.concat())
    }

    pub fn read_rseq_range(&self) -> Range<u64> {
        ptrace::read_rseq_range(self.thread_id).unwrap_or_default()
    }

    /// Sets a hardware breakpoint on the next instruction. Returns false if none is available.
    pub fn set_breakpoint(&mut self) -> bool {
        let address = Some(self.program_counter());
        self.breakpoint_address = architecture::write_breakpoint(self.thread_id, address).and(address);
        self.breakpoint_address.is_some()
    }

    pub fn clear_breakpoint(&mut self) {
        if self.breakpoint_address.take().is_some() {
            architecture::write_breakpoint(self.thread_id, None);
        }
    }

    /// The next instruction must not be a syscall, which could block.
    pub fn step_instruction(&mut self) -> Option<()> {
        self.send_request(Request::SingleStep)?;
        let stop = ptrace::wait_for_stop(self.thread_id, true)?;
        self.handle_stop(stop, true)?.then_some(())
    }

    /// Returns `None` if a syscall, a signal or `deadline` comes first.
    pub fn run_to_breakpoint(&mut self, deadline: Instant) -> Option<()> {
        self.send_request(Request::EmulateSyscall)?;
        let start_time = Instant::now();
        while Instant::now() < deadline {
            if let Some(stop) = ptrace::wait_for_stop(self.thread_id, false) {
                return self.handle_stop(stop, false)?.then_some(());
            }
            std::thread::sleep(MIN_POLL_INTERVAL.max(start_time.elapsed() / 4));
        }
        self.send_request(Request::Interrupt)?;
        self.handle_stop(ptrace::wait_for_stop(self.thread_id, true)?, false);
        None
    }

    fn send_request(&self, request: Request) -> Option<()> {
        ptrace::send_request(request, self.thread_id, 0, 0)
    }

    /// Updates `registers`, and returns whether `stop` is the trap of a single step or of the breakpoint.
    fn handle_stop(&mut self, stop: Stop, is_stepping: bool) -> Option<bool> {
        // A 32-bit process has a shorter register set.
        let length = ptrace::read_register_set(self.thread_id, GENERAL_REGISTER_SET, &mut self.registers);
        let has_registers = length == Some(size_of::<Registers>());
        match stop {
            Stop::Signal(libc::SIGTRAP) if is_stepping || self.breakpoint_address == Some(self.program_counter()) => {
                return has_registers.then_some(true);
            }
            Stop::Signal(signal) => self.intercepted_signal = signal,
            // An event is reported before a trap that is already pending, which would kill the thread once detached.
            Stop::Event if (is_stepping || self.breakpoint_address.is_some()) && self.has_pending_trap() => {
                self.send_request(Request::Continue)?;
                self.handle_stop(ptrace::wait_for_stop(self.thread_id, true)?, is_stepping);
            }
            Stop::Event | Stop::SyscallEntry if has_registers => {
                architecture::restart_syscall(self.thread_id, self.registers, stop);
            }
            Stop::Event | Stop::SyscallEntry | Stop::Exit => {}
        }
        has_registers.then_some(false)
    }

    fn has_pending_trap(&self) -> bool {
        let status = read_process_file(self.thread_id, "status").unwrap_or_default();
        let pending = find_field(&status, "SigPnd").and_then(|mask| u64::from_str_radix(mask, 16).ok());
        pending.is_some_and(|mask| mask & 1 << (libc::SIGTRAP - 1) != 0)
    }
}

impl Drop for TracedThread {
    fn drop(&mut self) {
        self.clear_breakpoint();
        ptrace::send_request(Request::Detach, self.thread_id, 0, self.intercepted_signal as usize);
    }
}
