//! Hang detection: a process is terminated early only if it provably never exits.

use crate::fixture::Fixture;
use faultseed_exec::{Executor, HangDetection, SlotLayout, TestRequest};
use faultseed_model::launch::{ProcessOutput, Termination};
use std::hint::black_box;
use std::io::{ErrorKind, Read, Write};
use std::net::{TcpListener, TcpStream, UdpSocket};
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::process::Command;
use std::sync::atomic::{AtomicBool, AtomicI32, Ordering::SeqCst};
use std::sync::{Arc, Mutex, mpsc};
use std::thread;
use std::time::{Duration, Instant};

pub const ARGUMENT: &str = "--run-hang-program";
/// How long each program that terminates waits or computes.
const DELAY: Duration = Duration::from_millis(500);

crate::list_tests![
    exact_loop_is_a_hang,
    shared_memory_of_the_runtime_does_not_prevent_a_proof,
    deadlock_is_a_hang,
    counting_loop_runs_until_the_timeout,
    finite_loop_is_not_a_hang,
    loop_with_outside_input_is_not_a_hang,
    wait_with_a_wake_source_is_not_a_hang,
    pipe_held_outside_the_tree_is_not_a_hang,
    libtest_main_thread_does_not_prevent_a_proof,
];

fn create_request(fixture: &Fixture, program: &str) -> TestRequest {
    let mut request = fixture.create_request(Some(&fixture.create_policy()), &[]);
    request.invocation.arguments = vec![ARGUMENT.into(), program.into()];
    TestRequest { hang_detection: Some(HangDetection { start_after: Duration::from_millis(20) }), ..request }
}

#[track_caller]
fn assert_termination(fixture: &Fixture, request: &TestRequest, expected: Termination) -> ProcessOutput {
    let process = fixture.pool.run_tests(request).unwrap().process;
    assert_eq!(process.termination, expected, "{:?}: {process:?}", request.invocation.arguments);
    process
}

#[track_caller]
fn assert_programs_terminate(programs: &[&str], expected: Termination) {
    let fixture = Fixture::new();
    for program in programs {
        assert_termination(&fixture, &create_request(&fixture, program), expected);
    }
}

fn exact_loop_is_a_hang() {
    assert_programs_terminate(&["loop", "loop-with-period", "loop-in-thread", "loop-in-child"], Termination::Hung);
    // Without a breakpoint, the search is too slow for a long iteration.
    if cfg!(target_arch = "x86_64") {
        assert_programs_terminate(&["loop-with-allocation"], Termination::Hung);
    }
}

fn shared_memory_of_the_runtime_does_not_prevent_a_proof() {
    let fixture = Fixture::new();
    let slot_layout = Some(Arc::new(SlotLayout { directory: fixture.root.join("work/slots"), slot_count: 1 }));
    let request = TestRequest { slot_layout, ..create_request(&fixture, "loop-with-runtime-mapping") };
    assert_termination(&fixture, &request, Termination::Hung);
}

fn deadlock_is_a_hang() {
    let programs = ["lock-twice", "receive", "fill-pipe", "deadlock-in-child", "epoll-eventfd", "accept"];
    assert_programs_terminate(&programs, Termination::Hung);
}

fn counting_loop_runs_until_the_timeout() {
    let fixture = Fixture::new();
    for program in ["count-on-stack", "count-on-heap"] {
        let mut request = create_request(&fixture, program);
        request.limits.timeout = Some(DELAY);
        assert!(assert_termination(&fixture, &request, Termination::TimedOut).elapsed > DELAY);
    }
}

fn finite_loop_is_not_a_hang() {
    assert_programs_terminate(&["count-for-one-second", "count-between-syscalls"], Termination::Exited(0));
}

fn loop_with_outside_input_is_not_a_hang() {
    let programs = ["poll-clock", "poll-coarse-clock", "spin-on-thread", "spin-on-alarm", "spin-on-posix-timer"];
    assert_programs_terminate(&programs, Termination::Exited(0));
}

fn wait_with_a_wake_source_is_not_a_hang() {
    let programs = ["read-until-alarm", "read-timerfd", "read-with-socket-timeout", "read-until-delayed-data"];
    assert_programs_terminate(&programs, Termination::Exited(0));
    let fixture = Fixture::new();
    for program in ["receive-datagram", "spin-on-shared-mapping"] {
        let mut request = create_request(&fixture, program);
        request.limits.timeout = Some(DELAY);
        assert_termination(&fixture, &request, Termination::TimedOut);
    }
}

fn pipe_held_outside_the_tree_is_not_a_hang() {
    let (fixture, (reader, mut writer)) = (Fixture::new(), std::io::pipe().unwrap());
    let mut request = TestRequest { sandbox: None, ..create_request(&fixture, "") };
    // `<>` opens both ends, so that only this process distinguishes the wait from a deadlock.
    let script = format!("read line <> /proc/{}/fd/{}", std::process::id(), reader.as_raw_fd());
    (request.invocation.program, request.invocation.arguments) = ("sh".into(), vec!["-c".into(), script]);
    thread::spawn(move || {
        thread::sleep(DELAY);
        writer.write_all(b"\n")
    });
    assert_termination(&fixture, &request, Termination::Exited(0));
}

fn libtest_main_thread_does_not_prevent_a_proof() {
    let fixture = Fixture::new();
    let source = "#[test] fn spin() { loop {} } #[test] fn park() { loop { std::thread::park() } }";
    std::fs::write(fixture.root.join("hanging.rs"), source).unwrap();
    let rustc = std::path::Path::new(env!("CARGO")).with_file_name("rustc");
    assert!(Command::new(rustc).args(["--test", "hanging.rs"]).current_dir(&fixture.root).status().unwrap().success());
    for test in ["spin", "park"] {
        let mut request = create_request(&fixture, "");
        request.invocation.program = fixture.root.join("hanging").as_str().into();
        request.invocation.arguments = vec!["--test-threads=1".into(), test.into()];
        assert_termination(&fixture, &request, Termination::Hung);
    }
}

static IS_SIGNALED: AtomicBool = AtomicBool::new(false);
/// The descriptor to which the signal handler writes one byte.
static WAKE_DESCRIPTOR: AtomicI32 = AtomicI32::new(-1);

extern "C" fn handle_signal(_signal: i32) {
    IS_SIGNALED.store(true, SeqCst);
    // SAFETY: the buffer has one byte.
    unsafe { libc::write(WAKE_DESCRIPTOR.load(SeqCst), c"x".as_ptr().cast(), 1) };
}

fn install_handler(signal: i32) {
    // SAFETY: the handler is async-signal-safe.
    unsafe { libc::signal(signal, handle_signal as *const () as libc::sighandler_t) };
}

fn start_alarm() {
    install_handler(libc::SIGALRM);
    // SAFETY: `alarm` has no preconditions.
    unsafe { libc::alarm(1) };
}

fn spin_until_set(flag: &AtomicBool) {
    while !flag.load(SeqCst) {
        std::hint::spin_loop();
    }
}

fn count_to(limit: u64) {
    (0..limit).for_each(|index| _ = black_box(index));
}

fn create_timer_setting() -> libc::itimerspec {
    let to_timespec = |nanoseconds| libc::timespec { tv_sec: 0, tv_nsec: nanoseconds };
    libc::itimerspec { it_interval: to_timespec(0), it_value: to_timespec(DELAY.subsec_nanos().into()) }
}

/// The program under test. In each `unsafe` block, the pointers refer to live values and the descriptors are new.
pub fn run_program(program: &str) {
    let run_child = |program| Command::new(std::env::current_exe().unwrap()).args([ARGUMENT, program]).output();
    let start_time = Instant::now();
    match program {
        "loop" => spin_until_set(&AtomicBool::new(false)),
        "loop-with-period" => loop {
            count_to(7);
        },
        "loop-with-allocation" => loop {
            black_box((0..2).map(|index| format!("{index:04}")).collect::<Vec<_>>().join(","));
        },
        "loop-with-runtime-mapping" => {
            let path = format!("work/slots/{}", std::os::unix::process::parent_id());
            let file = std::fs::File::options().read(true).write(true).open(path).unwrap();
            let _mapping = memmap2::MmapRaw::map_raw(&file).unwrap();
            run_program("loop");
        }
        "loop-in-thread" => thread::spawn(|| run_program("loop")).join().unwrap(),
        "loop-in-child" => drop(run_child("loop")),
        "count-on-stack" => count_to(u64::MAX),
        "count-on-heap" => {
            let mut counters = vec![0_u64; 1 << 16];
            loop {
                black_box(&mut counters)[1 << 15] += 1;
            }
        }
        "count-for-one-second" => {
            while start_time.elapsed() < Duration::from_secs(1) {
                count_to(10_000_000);
            }
        }
        "count-between-syscalls" => {
            let (mut reader, mut writer) = UnixStream::pair().unwrap();
            reader.set_read_timeout(Some(Duration::from_micros(1))).unwrap();
            // A syscall that is skipped, repeated or interrupted fails an assertion.
            while start_time.elapsed() < Duration::from_secs(1) {
                for _ in 0..2000 {
                    count_to(5);
                    assert_eq!(writer.write(b"x").unwrap(), 1);
                    assert_eq!(reader.read(&mut [0; 2]).unwrap(), 1);
                }
                assert_eq!(reader.read(&mut [0]).unwrap_err().kind(), ErrorKind::WouldBlock);
            }
        }
        "poll-clock" => while start_time.elapsed() < DELAY {},
        "poll-coarse-clock" => {
            // The state repeats exactly within each second.
            let read_seconds = || unsafe { libc::time(std::ptr::null_mut()) };
            let end_time = read_seconds() + 2;
            while read_seconds() < end_time {}
        }
        "spin-on-thread" => {
            thread::spawn(|| {
                thread::sleep(DELAY);
                count_to(10_000_000);
                IS_SIGNALED.store(true, SeqCst);
            });
            spin_until_set(&IS_SIGNALED);
        }
        "spin-on-alarm" => {
            start_alarm();
            spin_until_set(&IS_SIGNALED);
        }
        "spin-on-posix-timer" => unsafe {
            install_handler(libc::SIGUSR1);
            let (mut event, mut timer): (libc::sigevent, libc::timer_t) = std::mem::zeroed();
            (event.sigev_notify, event.sigev_signo) = (libc::SIGEV_SIGNAL, libc::SIGUSR1);
            libc::timer_create(libc::CLOCK_MONOTONIC, &raw mut event, &raw mut timer);
            libc::timer_settime(timer, 0, &create_timer_setting(), std::ptr::null_mut());
            spin_until_set(&IS_SIGNALED);
        },
        "spin-on-shared-mapping" => unsafe {
            let flags = libc::MAP_SHARED | libc::MAP_ANONYMOUS;
            let mapping = libc::mmap(std::ptr::null_mut(), 1, libc::PROT_READ | libc::PROT_WRITE, flags, -1, 0);
            spin_until_set(AtomicBool::from_ptr(mapping.cast()));
        },
        "deadlock-in-child" => drop(run_child("lock-twice")),
        _ => run_blocking_program(program),
    }
}

fn run_blocking_program(program: &str) {
    const ANY_PORT: &str = "127.0.0.1:0";
    match program {
        "lock-twice" => {
            let mutex = Mutex::new(());
            drop((mutex.lock(), mutex.lock()));
        }
        "receive" => {
            let (_sender, receiver) = mpsc::channel::<()>();
            thread::spawn(move || receiver.recv()).join().unwrap().unwrap();
        }
        "fill-pipe" => {
            let (_reader, mut writer) = std::io::pipe().unwrap();
            writer.write_all(&vec![0; 4 << 20]).unwrap();
        }
        "epoll-eventfd" => unsafe {
            let (epoll, mut event) = (libc::epoll_create1(0), libc::epoll_event { events: libc::EPOLLIN as _, u64: 0 });
            libc::epoll_ctl(epoll, libc::EPOLL_CTL_ADD, libc::eventfd(0, 0), &raw mut event);
            libc::epoll_wait(epoll, &raw mut event, 1, -1);
        },
        "accept" => drop(TcpListener::bind(ANY_PORT).unwrap().accept()),
        "receive-datagram" => drop(UdpSocket::bind(ANY_PORT).unwrap().recv(&mut [0])),
        "read-until-alarm" => {
            let (mut reader, writer) = std::io::pipe().unwrap();
            WAKE_DESCRIPTOR.store(writer.as_raw_fd(), SeqCst);
            start_alarm();
            reader.read_exact(&mut [0]).unwrap();
        }
        "read-timerfd" => unsafe {
            let timer = OwnedFd::from_raw_fd(libc::timerfd_create(libc::CLOCK_MONOTONIC, 0));
            libc::timerfd_settime(timer.as_raw_fd(), 0, &create_timer_setting(), std::ptr::null_mut());
            std::fs::File::from(timer).read_exact(&mut [0; 8]).unwrap();
        },
        "read-with-socket-timeout" => {
            let (mut reader, _writer) = UnixStream::pair().unwrap();
            reader.set_read_timeout(Some(DELAY)).unwrap();
            reader.read_exact(&mut [0]).unwrap_err();
        }
        "read-until-delayed-data" => {
            let listener = TcpListener::bind(ANY_PORT).unwrap();
            let mut writer = TcpStream::connect(listener.local_addr().unwrap()).unwrap();
            // The kernel holds corked data for 200 ms.
            rustix::net::sockopt::set_tcp_cork(&writer, true).unwrap();
            writer.write_all(b"x").unwrap();
            listener.accept().unwrap().0.read_exact(&mut [0]).unwrap();
        }
        _ => panic!("unknown program `{program}`"),
    }
}
