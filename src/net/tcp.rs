//! Plain sockets.

use std::io;
use std::net::{IpAddr, SocketAddr};
use std::os::fd::AsFd;
use std::time::Duration;

use socket2::{SockRef, TcpKeepalive};
use tokio::net::{TcpSocket, TcpStream};

use super::race::first_success;
use super::resolve;
use crate::address::HostPort;

/// Finds a vanished peer in about two minutes, and stays inside NAT gateways' idle limits.
const KEEPALIVE: TcpKeepalive = TcpKeepalive::new()
    .with_time(Duration::from_secs(60))
    .with_interval(Duration::from_secs(10))
    .with_retries(6);

/// Resolves the name afresh, and takes the first of its addresses that answers.
pub(crate) async fn connect(address: &HostPort) -> io::Result<TcpStream> {
    connect_to_any(resolve(address).await?).await
}

async fn connect_to_any(addresses: Vec<SocketAddr>) -> io::Result<TcpStream> {
    let socket = first_success(addresses.into_iter().map(connect_to)).await;
    let no_address = || io::Error::other("its name has no address");
    socket.map_err(|mut errors| errors.pop().unwrap_or_else(no_address))
}

async fn connect_to(address: SocketAddr) -> io::Result<TcpStream> {
    socket_for(address)?.connect(address).await
}

/// A socket to connect to `address`, or to listen on it.
pub(crate) fn socket_for(address: SocketAddr) -> io::Result<TcpSocket> {
    let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
    skip_pacing_on_loopback(&socket, address.ip());
    configure(&socket);
    Ok(socket)
}

/// Loopback has no congestion to control, but where BBR is the system's default it still sets a
/// timer for every burst, which can be a third of the cost of a large frame. Reno sets none, and
/// any process may choose it.
#[cfg(target_os = "linux")]
pub(crate) fn skip_pacing_on_loopback(socket: &impl AsFd, peer: IpAddr) {
    if peer.to_canonical().is_loopback() {
        let _ = SockRef::from(socket).set_tcp_congestion(b"reno");
    }
}

#[cfg(not(target_os = "linux"))]
pub(crate) fn skip_pacing_on_loopback(_: &impl AsFd, _: IpAddr) {}

pub(super) fn configure(socket: &impl AsFd) {
    let socket = SockRef::from(socket);
    // These fail only on a socket that is already reset, which its first read reports.
    let _ = socket.set_tcp_nodelay(true);
    let _ = socket.set_tcp_keepalive(&KEEPALIVE);
}

/// Keeps each of a socket's two kernel buffers to `bytes`, where it would grow by itself.
pub(crate) fn cap_buffers(socket: &TcpStream, bytes: usize) {
    // Linux doubles what it is asked for, to cover its own bookkeeping.
    let asked = if cfg!(target_os = "linux") { bytes / 2 } else { bytes };
    let socket = SockRef::from(socket);
    let _ = socket.set_recv_buffer_size(asked);
    let _ = socket.set_send_buffer_size(asked);
}

#[cfg(test)]
mod tests {
    use tokio::net::TcpListener;

    use super::*;

    #[cfg(target_os = "linux")]
    #[tokio::test]
    async fn only_loopback_leaves_the_systems_congestion_control() {
        let algorithm = |socket: TcpSocket| SockRef::from(&socket).tcp_congestion().unwrap();
        let for_address = |address: &str| algorithm(socket_for(address.parse().unwrap()).unwrap());
        assert!(for_address("127.0.0.1:1").starts_with(b"reno"));
        assert_eq!(for_address("0.0.0.0:1"), algorithm(TcpSocket::new_v4().unwrap()));
    }

    #[cfg(target_os = "linux")]
    #[tokio::test]
    async fn both_ends_have_no_delay_and_keepalives() {
        let address = "127.0.0.1:0".parse().unwrap();
        let socket = socket_for(address).unwrap();
        socket.bind(address).unwrap();
        let listener = socket.listen(1).unwrap();
        let dialled = connect_to(listener.local_addr().unwrap()).await.unwrap();
        for end in [listener.accept().await.unwrap().0, dialled] {
            let end = SockRef::from(&end);
            assert!(end.tcp_nodelay().unwrap() && end.keepalive().unwrap());
            assert_eq!(end.tcp_keepalive_time().unwrap(), Duration::from_secs(60));
        }
    }

    #[tokio::test]
    async fn every_answer_for_a_name_is_tried() {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let not_listening = TcpSocket::new_v4().unwrap();
        not_listening.bind("127.0.0.1:0".parse().unwrap()).unwrap();
        let (live, dead) = (listener.local_addr().unwrap(), not_listening.local_addr().unwrap());

        for answers in [vec![dead, live], vec![live, dead]] {
            assert_eq!(connect_to_any(answers).await.unwrap().peer_addr().unwrap(), live);
        }
        let error = connect_to_any(vec![dead]).await.unwrap_err();
        assert_eq!(error.kind(), io::ErrorKind::ConnectionRefused);
    }
}
