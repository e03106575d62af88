//! Decides and records the socket calls of one run.

use super::recorder::Recorder;
use super::tracee::{ArgumentError, Response, Tracee};
use crate::platform::linux::sockets::duplicate_descriptor;
use crate::sandbox::SandboxPolicy;
use crate::trace::{Endpoint, Operation, RefusalTarget};
use rustix::io::Errno;
use rustix::net::SocketAddrUnix;
use std::collections::{BTreeSet, HashSet};
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr, SocketAddrV6, UdpSocket};
use std::os::fd::OwnedFd;

#[derive(Clone, PartialEq, Eq, Debug)]
pub enum SocketAddress {
    Ip(SocketAddr),
    Path(Vec<u8>),
    Abstract(Vec<u8>),
}

impl SocketAddress {
    /// Reads a `sockaddr`. Returns `None` for a null, truncated or unnamed address, and for other families.
    pub fn read(tracee: Tracee, address: u64, length: u32) -> Result<Option<SocketAddress>, ArgumentError> {
        let mut buffer = [0; size_of::<libc::sockaddr_storage>()];
        let Some(bytes) = buffer.get_mut(..length as usize).filter(|_| address != 0) else { return Ok(None) };
        tracee.read_memory(address, bytes)?;
        Ok(SocketAddress::from_bytes(bytes))
    }

    fn from_bytes(bytes: &[u8]) -> Option<SocketAddress> {
        let (family, data) = bytes.split_first_chunk()?;
        let port = data.first_chunk().map(|port| u16::from_be_bytes(*port));
        Some(match (i32::from(u16::from_ne_bytes(*family)), data) {
            (libc::AF_INET, _) => SocketAddress::Ip((Ipv4Addr::from(*data.get(2..)?.first_chunk()?), port?).into()),
            (libc::AF_INET6, _) => {
                let ip = Ipv6Addr::from(*data.get(6..)?.first_chunk::<16>()?);
                let scope_id = data[22..].first_chunk().map_or(0, |id| u32::from_ne_bytes(*id));
                SocketAddress::Ip(SocketAddrV6::new(ip, port?, 0, scope_id).into())
            }
            (libc::AF_UNIX, [0, name @ ..]) => SocketAddress::Abstract(name.into()),
            (libc::AF_UNIX, [_, ..]) => SocketAddress::Path(data.split(|byte| *byte == 0).next()?.into()),
            _ => return None,
        })
    }
}

/// A socket of a traced thread.
#[derive(Clone, Copy)]
pub struct TracedSocket {
    pub tracee: Tracee,
    pub descriptor: i32,
}

impl TracedSocket {
    /// Returns the local endpoint for `port`, or `None` if the protocol is neither TCP nor UDP.
    fn to_endpoint(self, port: u16) -> Result<Option<Endpoint>, ArgumentError> {
        let (link, mut name) = (self.tracee.format_descriptor_link(self.descriptor), [0; 32]);
        match rustix::fs::getxattr(link, "system.sockprotoname", &mut name) {
            Ok(_) if name.starts_with(b"TCP") || name.starts_with(b"MPTCP") => Ok(Some(Endpoint::Tcp(port))),
            Ok(_) => Ok(name.starts_with(b"UDP").then_some(Endpoint::Udp(port))),
            Err(Errno::ACCESS | Errno::PERM) => Err(ArgumentError::Unreadable),
            Err(_) => Err(ArgumentError::Invalid),
        }
    }

    fn read_inode(self) -> Option<u64> {
        let target = self.tracee.read_descriptor_target(self.descriptor).ok()?;
        target.to_str()?.strip_prefix("socket:[")?.strip_suffix(']')?.parse().ok()
    }

    fn duplicate(self) -> Option<OwnedFd> {
        duplicate_descriptor(self.tracee.read_process_id()?, self.descriptor as u32).ok()
    }
}

pub struct NetworkGuard {
    allow_fixed_ports: bool,
    allowed_endpoints: Option<BTreeSet<Endpoint>>,
    /// The endpoints that the run has bound, including those that it has closed since.
    own_endpoints: HashSet<Endpoint>,
    /// The inodes of the run's sockets whose port the supervisor has not observed.
    unresolved_inodes: HashSet<u64>,
    /// The endpoints of other processes that the run has been allowed to use.
    external_endpoints: HashSet<Endpoint>,
}

impl NetworkGuard {
    pub fn new(policy: &SandboxPolicy) -> NetworkGuard {
        NetworkGuard {
            allow_fixed_ports: policy.allow_fixed_ports,
            allowed_endpoints: policy.allowed_endpoints.clone(),
            own_endpoints: HashSet::new(),
            unresolved_inodes: HashSet::new(),
            external_endpoints: HashSet::new(),
        }
    }

    /// The supervisor binds a duplicate of the socket itself, because it cannot observe the result of a continued call.
    pub fn handle_ip_bind(
        &mut self,
        socket: TracedSocket,
        address: SocketAddr,
        recorder: &mut Recorder,
    ) -> Result<Response, ArgumentError> {
        let Some(endpoint) = socket.to_endpoint(address.port())? else { return Ok(Response::Continue) };
        // A common way to find a free port is to bind port 0, close the socket, and bind the assigned port.
        if address.port() != 0 && !self.is_own_endpoint(&endpoint) {
            if !address.ip().is_multicast() && !is_local_address(address) {
                return Ok(Response::Fail(Errno::ADDRNOTAVAIL));
            }
            if let Some(refusal) = self.check_fixed_endpoint(endpoint, recorder) {
                return Ok(refusal);
            }
        }
        let Some(duplicate) = socket.duplicate() else {
            self.unresolved_inodes.extend(socket.read_inode());
            return Ok(Response::Continue);
        };
        if let Err(errno) = rustix::net::bind(&duplicate, &address) {
            return Ok(Response::Fail(errno));
        }
        if let Some(bound) = rustix::net::getsockname(&duplicate).ok().and_then(|name| SocketAddr::try_from(name).ok())
        {
            self.own_endpoints.extend(socket.to_endpoint(bound.port())?);
        }
        Ok(Response::Succeed)
    }

    pub fn handle_abstract_bind(&mut self, socket: TracedSocket, name: &[u8], recorder: &mut Recorder) -> Response {
        let endpoint = to_abstract_endpoint(name);
        if let Some(refusal) = self.check_fixed_endpoint(endpoint.clone(), recorder) {
            return refusal;
        }
        let bind = |duplicate| rustix::net::bind(duplicate, &SocketAddrUnix::new_abstract_name(name)?);
        let response = match socket.duplicate().map(bind) {
            Some(Err(errno)) => return Response::Fail(errno),
            Some(Ok(())) => Response::Succeed,
            None => Response::Continue,
        };
        self.own_endpoints.insert(endpoint);
        response
    }

    /// Returns the response if binding `endpoint` is refused.
    fn check_fixed_endpoint(&self, endpoint: Endpoint, recorder: &mut Recorder) -> Option<Response> {
        if !self.allow_fixed_ports {
            return Some(recorder.refuse_call(Operation::Bind, RefusalTarget::Endpoint(endpoint)));
        }
        recorder.record_bound_endpoint(endpoint);
        None
    }

    pub fn handle_ip_connect(
        &mut self,
        socket: TracedSocket,
        address: SocketAddr,
        recorder: &mut Recorder,
    ) -> Result<Response, ArgumentError> {
        // `getaddrinfo` connects a UDP socket to port 0 to select a source address, and sends nothing.
        let Some(endpoint) = socket.to_endpoint(address.port())?.filter(|_| address.port() != 0) else {
            return Ok(Response::Continue);
        };
        if matches!(endpoint, Endpoint::Udp(_)) {
            // This call binds an unbound socket implicitly, and the peer may reply to that port.
            self.unresolved_inodes.extend(socket.read_inode());
        }
        if !is_local_address(address) {
            recorder.record_endpoint(Endpoint::Remote(address));
            return Ok(Response::Continue);
        }
        Ok(self.handle_local_connect(endpoint, recorder))
    }

    pub fn handle_local_connect(&mut self, endpoint: Endpoint, recorder: &mut Recorder) -> Response {
        if self.external_endpoints.contains(&endpoint) || self.is_own_endpoint(&endpoint) {
            return Response::Continue;
        }
        if self.allowed_endpoints.as_ref().is_none_or(|allowed| allowed.contains(&endpoint)) {
            self.external_endpoints.insert(endpoint.clone());
            recorder.record_endpoint(endpoint);
            return Response::Continue;
        }
        if list_bound_inodes(&endpoint).is_none_or(|inodes| !inodes.is_empty()) {
            return recorder.refuse_call(Operation::Connect, RefusalTarget::Endpoint(endpoint));
        }
        // No process has bound the port, so a datagram is discarded and a connection fails.
        let response =
            if let Endpoint::Udp(_) = endpoint { Response::Continue } else { Response::Fail(Errno::CONNREFUSED) };
        recorder.record_endpoint(endpoint);
        response
    }

    fn is_own_endpoint(&mut self, endpoint: &Endpoint) -> bool {
        let is_unresolved = |inode: &u64| self.unresolved_inodes.contains(inode);
        if !self.own_endpoints.contains(endpoint)
            && !self.unresolved_inodes.is_empty()
            && list_bound_inodes(endpoint).is_some_and(|inodes| inodes.iter().any(is_unresolved))
        {
            self.own_endpoints.insert(endpoint.clone());
        }
        self.own_endpoints.contains(endpoint)
    }
}

pub fn to_abstract_endpoint(name: &[u8]) -> Endpoint {
    Endpoint::AbstractUnix(name.escape_ascii().to_string())
}

/// Whether `address` belongs to this machine. Only such an address, or a multicast one, can be bound.
fn is_local_address(mut address: SocketAddr) -> bool {
    let ip = address.ip().to_canonical();
    address.set_port(0);
    ip.is_loopback() || ip.is_unspecified() || !ip.is_multicast() && UdpSocket::bind(address).is_ok()
}

/// Returns the inodes of the listening TCP sockets or the UDP sockets on a local port, or `None` if they are unknown.
fn list_bound_inodes(endpoint: &Endpoint) -> Option<Vec<u64>> {
    const TCP_LISTEN: &str = "0A";
    let (protocol, port) = match endpoint {
        Endpoint::Tcp(port) => ("tcp", port),
        Endpoint::Udp(port) => ("udp", port),
        _ => return None,
    };
    // The second table is absent if IPv6 is disabled.
    let table = std::fs::read_to_string(format!("/proc/net/{protocol}")).ok()?
        + &std::fs::read_to_string(format!("/proc/net/{protocol}6")).unwrap_or_default();
    let port_suffix = format!(":{port:04X}");
    let parse_row = |row: &str| {
        let [_, local_address, _, state, _, _, _, _, _, inode, ..] = row.split_whitespace().collect::<Vec<_>>()[..]
        else {
            return None;
        };
        inode
            .parse()
            .ok()
            .filter(|_| local_address.ends_with(&port_suffix) && (protocol == "udp" || state == TCP_LISTEN))
    };
    Some(table.lines().filter_map(parse_row).collect())
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::net::TcpListener;
    use std::os::fd::AsRawFd;

    /// This is the only way to identify a run's own ports where `pidfd_getfd` is denied.
    #[test]
    fn own_listener_is_identified_by_its_inode() {
        let listeners = [(); 2].map(|()| TcpListener::bind("127.0.0.1:0").unwrap());
        let endpoints = listeners.each_ref().map(|listener| Endpoint::Tcp(listener.local_addr().unwrap().port()));
        let socket =
            TracedSocket { tracee: Tracee { thread_id: std::process::id() }, descriptor: listeners[0].as_raw_fd() };
        let mut guard = NetworkGuard::new(&SandboxPolicy::default());
        guard.unresolved_inodes.extend(socket.read_inode());
        assert_eq!(endpoints.map(|endpoint| guard.is_own_endpoint(&endpoint)), [true, false]);
    }
}
