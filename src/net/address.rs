//! From an address to a socket that listens.

use std::io;
use std::net::{SocketAddr, TcpListener, ToSocketAddrs};

use socket2::{Domain, Socket, Type};

pub(crate) fn resolve(address: impl ToSocketAddrs) -> io::Result<SocketAddr> {
    address.to_socket_addrs()?.next().ok_or_else(|| io::Error::other("the name has no address"))
}

/// Like the standard library's, with a longer queue: after a restart all clients come at once.
pub(crate) fn bind(address: SocketAddr, backlog: i32) -> io::Result<TcpListener> {
    let socket = Socket::new(Domain::for_address(address), Type::STREAM, None)?;
    #[cfg(unix)]
    socket.set_reuse_address(true)?;
    if address.is_ipv6() {
        socket.set_only_v6(false)?;
    }
    socket.bind(&address.into())?;
    socket.listen(backlog)?;
    Ok(socket.into())
}

/// As in Java, that means IPv6 too wherever the host has it.
#[cfg(feature = "migrate")]
pub(crate) fn every_interface(port: u16) -> SocketAddr {
    match Socket::new(Domain::IPV6, Type::STREAM, None) {
        Ok(_) => (std::net::Ipv6Addr::UNSPECIFIED, port).into(),
        Err(_) => (std::net::Ipv4Addr::UNSPECIFIED, port).into(),
    }
}
