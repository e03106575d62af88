//! The policy for sockets. Every peer is a mock that the test itself binds.

use crate::fixture::Fixture;
use faultseed_exec::{Endpoint, SandboxPolicy};
use std::net::{TcpListener, UdpSocket};
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixDatagram, UnixListener};

crate::list_tests![
    own_endpoints_are_always_allowed,
    endpoint_of_another_process_must_be_allowed,
    fixed_port_must_be_allowed,
    failed_bind_does_not_make_a_port_own,
    connection_to_closed_port_is_not_a_refusal,
];

fn own_endpoints_are_always_allowed() {
    let fixture = Fixture::new();
    let steps = [
        "tcp-rebind-and-connect",
        "udp-reply-to-unbound-client",
        "unix-bind $TMPDIR/socket",
        "unix-connect $TMPDIR/socket",
        "unix-bind work/inside/socket",
        "in-grandchild unix-connect work/inside/socket",
    ];
    assert!(fixture.assert_allowed(&fixture.create_policy(), &steps).endpoints.is_empty());
}

fn endpoint_of_another_process_must_be_allowed() {
    let fixture = Fixture::new();
    let (tcp, udp) = (TcpListener::bind("127.0.0.1:0").unwrap(), UdpSocket::bind("127.0.0.1:0").unwrap());
    let (tcp_address, udp_address) = (tcp.local_addr().unwrap(), udp.local_addr().unwrap());
    let [stream_path, datagram_path] = ["outside/stream", "outside/datagram"].map(|path| fixture.root.join(path));
    let name = format!("faultseed-test-{}", std::process::id());
    let _mocks = (
        UnixListener::bind(&stream_path).unwrap(),
        UnixDatagram::bind(&datagram_path).unwrap(),
        UnixListener::bind_addr(&SocketAddr::from_abstract_name(&name).unwrap()).unwrap(),
    );
    for (step, endpoint) in [
        (format!("tcp-connect {tcp_address}"), Endpoint::Tcp(tcp_address.port())),
        (format!("udp-send {udp_address}"), Endpoint::Udp(udp_address.port())),
        (format!("udp-sendmsg {udp_address}"), Endpoint::Udp(udp_address.port())),
        ("unix-connect work/inside/exit/../stream".into(), Endpoint::Unix(stream_path.into())),
        ("unix-send outside/datagram".into(), Endpoint::Unix(datagram_path.into())),
        (format!("abstract-connect {name}"), Endpoint::AbstractUnix(name.clone())),
    ] {
        let expected = format!("connect to {endpoint}").replace(&format!("{}/", fixture.root), "");
        fixture.assert_refused(&fixture.create_policy(), &[&step], &expected);
        for allowed_endpoints in [None, Some([endpoint.clone()].into())] {
            let trace =
                fixture.assert_allowed(&SandboxPolicy { allowed_endpoints, ..fixture.create_policy() }, &[&step]);
            assert_eq!((trace.endpoints, trace.bound_endpoints), ([endpoint.clone()].into(), [].into()));
        }
    }
}

fn fixed_port_must_be_allowed() {
    let fixture = Fixture::new();
    let address = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    let name = format!("faultseed-test-{}", std::process::id());
    for (kind, target, endpoint) in [
        ("tcp", address.to_string(), Endpoint::Tcp(address.port())),
        ("abstract", name.clone(), Endpoint::AbstractUnix(name)),
    ] {
        let (bind, connect) = (format!("{kind}-bind {target}"), format!("{kind}-connect {target}"));
        fixture.assert_refused(&fixture.create_policy(), &[&bind], &format!("bind {endpoint}"));
        let policy = SandboxPolicy { allow_fixed_ports: true, ..fixture.create_policy() };
        let trace = fixture.assert_allowed(&policy, &[&bind, &connect]);
        assert_eq!((trace.endpoints, trace.bound_endpoints), ([endpoint.clone()].into(), [endpoint].into()));
    }
}

fn failed_bind_does_not_make_a_port_own() {
    let fixture = Fixture::new();
    let mock = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = mock.local_addr().unwrap();
    let policy = SandboxPolicy { allow_fixed_ports: true, ..fixture.create_policy() };
    let (errors, _) =
        fixture.run_steps(Some(&policy), &[&format!("tcp-bind {address}"), &format!("tcp-connect {address}")]);
    assert_eq!(errors, [libc::EADDRINUSE, libc::EACCES]);
}

fn connection_to_closed_port_is_not_a_refusal() {
    let fixture = Fixture::new();
    let address = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    let steps = [&format!("tcp-connect {address}"), "unix-connect outside/absent"];
    let (errors, trace) = fixture.run_steps(Some(&fixture.create_policy()), &steps);
    assert_eq!((errors, trace.unwrap().refusals), (vec![libc::ECONNREFUSED, libc::ENOENT], vec![]));
}
