//! The program under test. Each argument is one operation, for which it prints the errno, or 0 for success.

use faultseed_exec::{Executor, SandboxPolicy};
use std::ffi::{CString, OsStr};
use std::fs::{self, File, Permissions};
use std::io::{self, Read};
use std::net::{TcpListener, TcpStream, UdpSocket};
use std::os::fd::{AsRawFd, FromRawFd};
use std::os::linux::net::SocketAddrExt;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{PermissionsExt, chown, fchown, lchown, symlink};
use std::os::unix::net::{SocketAddr, UnixDatagram, UnixListener, UnixStream};
use std::process::Command;
use std::time::SystemTime;

pub const ARGUMENT: &str = "--run-steps";

pub fn run_steps(steps: &[String]) {
    for step in steps {
        let step = step.replace("$TMPDIR", std::env::temp_dir().to_str().unwrap());
        println!("{}", run_step(&step).err().map_or(0, |error| error.raw_os_error().unwrap_or(-1)));
    }
}

fn check_result(result: impl Into<i64>) -> io::Result<()> {
    if result.into() < 0 { Err(io::Error::last_os_error()) } else { Ok(()) }
}

fn run_step(step: &str) -> io::Result<()> {
    let to_c_string = |text: &str| CString::new(text).unwrap();
    let (read_only, attribute) = (Permissions::from_mode(0o500), c"user.test".as_ptr());
    // SAFETY, for each `unsafe` block: the strings are NUL-terminated, and the buffers have the stated sizes.
    match step.split(' ').collect::<Vec<_>>()[..] {
        ["read", path] => fs::read(path).map(drop),
        ["stat", path] => fs::metadata(path).map(drop),
        ["list", path] => fs::read_dir(path).map(drop),
        ["chdir", path] => std::env::set_current_dir(path),
        ["write", path] => fs::write(path, "changed"),
        ["write-non-utf8", path] => fs::write(OsStr::from_bytes(&[path.as_bytes(), b"\xff"].concat()), ""),
        ["append", path] => File::options().append(true).open(path).map(drop),
        ["create-new", path] => File::create_new(path).map(drop),
        ["tmpfile", path] => tempfile::tempfile_in(path).map(drop),
        ["mkdir", path] => fs::create_dir(path),
        ["unlink", path] => fs::remove_file(path),
        ["rmdir", path] => fs::remove_dir(path),
        ["remove-all", path] => fs::remove_dir_all(path),
        ["rename", source, target] => fs::rename(source, target),
        ["link", source, target] => fs::hard_link(source, target),
        ["symlink", target, path] => symlink(target, path),
        ["chmod", path] => fs::set_permissions(path, read_only),
        ["fchmod", path] => File::open(path)?.set_permissions(read_only),
        ["chown", path] => chown(path, None, None),
        ["lchown", path] => lchown(path, None, None),
        ["fchown", path] => fchown(File::open(path)?, None, None),
        ["futimens", path] => File::open(path)?.set_modified(SystemTime::UNIX_EPOCH),
        ["reopen", path] => {
            let file = File::open(path)?;
            fs::write(format!("/proc/self/fd/{}", file.as_raw_fd()), "changed")
        }
        ["truncate", path] => check_result(unsafe { libc::truncate(to_c_string(path).as_ptr(), 0) }),
        ["creat", path] => check_result(unsafe { libc::creat(to_c_string(path).as_ptr(), 0o600) }),
        ["mkfifo", path] => check_result(unsafe { libc::mkfifo(to_c_string(path).as_ptr(), 0o600) }),
        ["utimes", path] => check_result(unsafe { libc::utimes(to_c_string(path).as_ptr(), std::ptr::null()) }),
        ["setxattr", path] => {
            check_result(unsafe { libc::setxattr(to_c_string(path).as_ptr(), attribute, attribute.cast(), 1, 0) })
        }
        ["unlinkat", directory, name] => {
            check_result(unsafe { libc::unlinkat(File::open(directory)?.as_raw_fd(), to_c_string(name).as_ptr(), 0) })
        }
        ["exchange", left, right] => {
            use rustix::fs::{CWD, RenameFlags, renameat_with};
            Ok(renameat_with(CWD, left, CWD, right, RenameFlags::EXCHANGE)?)
        }
        ["openat2-in-root", root, path] => {
            use rustix::fs::{Mode, OFlags, ResolveFlags, openat2};
            Ok(openat2(File::open(root)?, path, OFlags::WRONLY, Mode::empty(), ResolveFlags::IN_ROOT).map(drop)?)
        }
        ["unlink-null"] => check_result(unsafe { libc::syscall(libc::SYS_unlinkat, libc::AT_FDCWD, 0, 0) }),
        ["make-undumpable"] => check_result(unsafe { libc::prctl(libc::PR_SET_DUMPABLE, 0) }),
        ["execute", program] => Command::new(program).output().map(drop),
        ["in-grandchild", ..] => {
            let mut shell = Command::new("sh");
            shell.args(["-c", "\"$0\" \"$@\"; true"]).arg(std::env::current_exe()?).arg(ARGUMENT);
            let output = shell.arg(step.split_once(' ').unwrap().1).output()?;
            let errno = String::from_utf8_lossy(&output.stdout).trim().parse().unwrap();
            if errno == 0 { Ok(()) } else { Err(io::Error::from_raw_os_error(errno)) }
        }
        ["get-variable", name] => std::env::var(name).map(drop).map_err(io::Error::other),
        ["sleep"] => loop {
            std::thread::park()
        },
        ["assert-nested-pool-uses-landlock"] => {
            let fixture = crate::fixture::Fixture::new();
            let policy = SandboxPolicy { allow_create: true, ..fixture.create_policy() };
            let (errors, trace) = fixture.run_steps(Some(&policy), &["write work/inside/new", "unlink outside/file"]);
            let capabilities = fixture.pool.capabilities();
            assert_eq!((capabilities.tracing, trace), (false, None));
            assert_eq!(errors, [0, if capabilities.sandbox { libc::EACCES } else { 0 }]);
            Ok(())
        }
        _ => run_socket_step(step),
    }
}

fn run_socket_step(step: &str) -> io::Result<()> {
    const ANY_PORT: &str = "127.0.0.1:0";
    match step.split(' ').collect::<Vec<_>>()[..] {
        ["tcp-bind", address] => TcpListener::bind(address).map(std::mem::forget),
        ["tcp-connect", address] => TcpStream::connect(address).map(drop),
        ["udp-send", address] => UdpSocket::bind(ANY_PORT)?.send_to(b"!", address).map(drop),
        ["udp-sendmsg", address] => {
            use rustix::net::{SendFlags, sendmsg_addr};
            let (socket, address) = (UdpSocket::bind(ANY_PORT)?, address.parse::<std::net::SocketAddr>().unwrap());
            let data = [io::IoSlice::new(b"!")];
            Ok(sendmsg_addr(socket, &address, &data, &mut Default::default(), SendFlags::empty()).map(drop)?)
        }
        ["unix-bind", path] => UnixListener::bind(path).map(std::mem::forget),
        ["unix-connect", path] => UnixStream::connect(path).map(drop),
        ["unix-send", path] => UnixDatagram::unbound()?.send_to(b"!", path).map(drop),
        ["abstract-bind", name] => {
            UnixListener::bind_addr(&SocketAddr::from_abstract_name(name)?).map(std::mem::forget)
        }
        ["abstract-connect", name] => UnixStream::connect_addr(&SocketAddr::from_abstract_name(name)?).map(drop),
        ["tcp-rebind-and-connect"] => {
            let address = TcpListener::bind(ANY_PORT)?.local_addr()?;
            let _listener = TcpListener::bind(address)?;
            TcpStream::connect(address).map(drop)
        }
        ["udp-reply-to-unbound-client"] => {
            // SAFETY: the descriptor is new.
            let client = unsafe { UdpSocket::from_raw_fd(libc::socket(libc::AF_INET, libc::SOCK_DGRAM, 0)) };
            let server = UdpSocket::bind(ANY_PORT)?;
            client.send_to(b"?", server.local_addr()?)?;
            server.send_to(b"!", server.recv_from(&mut [0])?.1)?;
            client.recv(&mut [0]).map(drop)
        }
        ["block-on-own-socket"] => {
            let listener = TcpListener::bind(ANY_PORT)?;
            let (mut client, _server) = (TcpStream::connect(listener.local_addr()?)?, listener.accept()?);
            client.read_exact(&mut [0])
        }
        _ => panic!("unknown step `{step}`"),
    }
}
