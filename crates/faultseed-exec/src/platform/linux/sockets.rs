//! Inspects the sockets of a test's processes.

use rustix::net::sockopt::{Timeout, socket_acceptconn, socket_timeout, socket_type};
use rustix::net::{AddressFamily, SocketType, getpeername, getsockname};
use rustix::process::{Pid, PidfdFlags, PidfdGetfdFlags, pidfd_getfd, pidfd_open};
use std::collections::BTreeSet;
use std::io;
use std::net::SocketAddr;
use std::os::fd::{AsRawFd, OwnedFd};

/// Duplicates descriptor `fd` of process `pid`. Some container runtimes deny `pidfd_getfd`.
pub fn duplicate_descriptor(pid: u32, fd: u32) -> io::Result<OwnedFd> {
    let pidfd = pidfd_open(Pid::from_raw(pid as i32).ok_or(io::ErrorKind::NotFound)?, PidfdFlags::empty())?;
    Ok(pidfd_getfd(pidfd, fd as i32, PidfdGetfdFlags::empty())?)
}

pub fn has_timeout(socket: &OwnedFd) -> bool {
    [Timeout::Recv, Timeout::Send].into_iter().any(|direction| socket_timeout(socket, direction) != Ok(None))
}

/// Whether only the processes `pids`, which hold `held_sockets`, can make `socket` ready, and no data is in flight.
///
/// If `is_network_isolated`, they have sent neither a listener's address nor a descriptor to any other process.
pub fn is_idle_internal_socket(
    socket: &OwnedFd,
    held_sockets: &[OwnedFd],
    pids: &BTreeSet<u32>,
    is_network_isolated: bool,
) -> bool {
    if socket_acceptconn(socket) == Ok(true) {
        return is_network_isolated;
    }
    if getsockname(socket).is_ok_and(|address| address.address_family() == AddressFamily::UNIX) {
        // A Unix socket delivers data during the sender's syscall, so none is ever in flight.
        return is_network_isolated && read_peer_pid(socket).is_some_and(|pid| pids.contains(&pid));
    }
    let Some((local, peer)) = read_idle_connection(socket) else { return false };
    held_sockets.iter().any(|other| read_idle_connection(other) == Some((peer, local)))
}

/// Returns the process that created the other end of a Unix socket. The pid is 0 if there is no other end.
#[allow(unsafe_code)]
fn read_peer_pid(socket: &OwnedFd) -> Option<u32> {
    let (mut credentials, mut length) = (libc::ucred { pid: 0, uid: 0, gid: 0 }, size_of::<libc::ucred>() as u32);
    let pointer = (&raw mut credentials).cast();
    // SAFETY: `pointer` is writable for `length` bytes.
    let result =
        unsafe { libc::getsockopt(socket.as_raw_fd(), libc::SOL_SOCKET, libc::SO_PEERCRED, pointer, &raw mut length) };
    (result == 0).then_some(credentials.pid as u32)
}

/// Returns the local and the peer address of a TCP connection whose peer has acknowledged all data.
#[allow(unsafe_code)]
fn read_idle_connection(socket: &OwnedFd) -> Option<(SocketAddr, SocketAddr)> {
    // A dual-stack socket reports an IPv4 address as a mapped IPv6 address.
    let to_canonical = |address: SocketAddr| SocketAddr::new(address.ip().to_canonical(), address.port());
    let local = to_canonical(getsockname(socket).ok()?.try_into().ok()?);
    let peer = to_canonical(getpeername(socket).ok()??.try_into().ok()?);
    let mut queued_bytes: libc::c_int = 0;
    // SAFETY: the request writes one `c_int`.
    let result = unsafe { libc::ioctl(socket.as_raw_fd(), libc::TIOCOUTQ, &raw mut queued_bytes) };
    (result == 0 && queued_bytes == 0 && socket_type(socket) == Ok(SocketType::STREAM)).then_some((local, peer))
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::io::Write;
    use std::net::{TcpListener, TcpStream, UdpSocket};
    use std::os::unix::net::UnixStream;

    #[test]
    fn tcp_connection_is_idle_only_with_both_ends_held_and_empty_send_queues() {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let mut client = TcpStream::connect(listener.local_addr().unwrap()).unwrap();
        let ends: [OwnedFd; 2] = [listener.accept().unwrap().0.into(), client.try_clone().unwrap().into()];
        let is_idle = |held_sockets| is_idle_internal_socket(&ends[0], held_sockets, &BTreeSet::new(), true);
        assert!(is_idle(&ends) && !is_idle(&ends[..1]));
        client.set_nonblocking(true).unwrap();
        while client.write(&[0; 1 << 16]).is_ok() {}
        assert!(!is_idle(&ends));
    }

    #[test]
    fn listener_and_unix_socket_are_internal_only_if_the_network_is_isolated() {
        let pids = BTreeSet::from([std::process::id()]);
        let check = |socket: OwnedFd| [true, false].map(|flag| is_idle_internal_socket(&socket, &[], &pids, flag));
        assert_eq!(check(TcpListener::bind("127.0.0.1:0").unwrap().into()), [true, false]);
        assert_eq!(check(UnixStream::pair().unwrap().0.into()), [true, false]);
        assert_eq!(check(UdpSocket::bind("127.0.0.1:0").unwrap().into()), [false, false]);
    }
}
