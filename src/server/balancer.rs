//! `--listen-proxy-protocol`: learns a client's address from the header that a load balancer sends.

use std::net::SocketAddr;
use std::time::Duration;

use ppp::{HeaderResult, v1, v2};
use tokio::io::{AsyncRead, AsyncReadExt};
use tokio::time::timeout;

use super::opening::left_without_a_byte;
use crate::metrics::CloseReason;
use crate::session::Close;

/// A balancer sends its header as soon as it has connected.
const DEADLINE: Duration = Duration::from_secs(5);
/// Enough to tell the versions apart, and less than any header or Kafka request.
const START: usize = 12;
const LONGEST_LINE: usize = 107;

/// Reads the header and not a byte more. It gives `balancer` itself for a health check.
pub(super) async fn client_behind(
    socket: &mut (impl AsyncRead + Unpin),
    balancer: SocketAddr,
) -> Result<SocketAddr, Close> {
    let mut header = Vec::new();
    let client = match timeout(DEADLINE, read_header(socket, &mut header)).await {
        Ok(None) if header.is_empty() => return Err(left_without_a_byte()),
        Ok(Some(())) => source(&header),
        _ => None,
    };
    let client = client.ok_or_else(|| {
        let cause = "the load balancer sent no valid PROXY header: turn that on in it, or take its address out of --listen-proxy-protocol";
        Close::new(CloseReason::ClientHandshake, cause)
    })?;
    // weir trusts loopback to be private, which another machine's is not.
    let is_local = |address: &SocketAddr| address.ip().to_canonical().is_loopback();
    Ok(client.filter(|client| !is_local(client) || is_local(&balancer)).unwrap_or(balancer))
}

async fn read_header(socket: &mut (impl AsyncRead + Unpin), header: &mut Vec<u8>) -> Option<()> {
    let mut more = async |header: &mut Vec<u8>, length: usize| {
        let read = (&mut *socket).take(length as u64).read_to_end(header).await;
        (read.ok()? == length).then_some(())
    };
    more(header, START).await?;
    if header == v2::PROTOCOL_PREFIX {
        more(header, 4).await?;
        let length = u16::from_be_bytes(*header.last_chunk()?);
        return more(header, length.into()).await;
    }
    while header.starts_with(b"PROXY ") && !header.ends_with(b"\n") && header.len() < LONGEST_LINE {
        more(header, 1).await?;
    }
    // The parser cuts text at byte positions.
    header.is_ascii().then_some(())
}

/// `Some(None)` for a valid header that names no client.
fn source(header: &[u8]) -> Option<Option<SocketAddr>> {
    let of_v4 = |it: v1::IPv4| SocketAddr::from((it.source_address, it.source_port));
    let of_v6 = |it: v1::IPv6| SocketAddr::from((it.source_address, it.source_port));
    Some(match HeaderResult::parse(header) {
        HeaderResult::V1(header) => match header.ok()?.addresses {
            v1::Addresses::Tcp4(pair) => Some(of_v4(pair)),
            v1::Addresses::Tcp6(pair) => Some(of_v6(pair)),
            v1::Addresses::Unknown => None,
        },
        HeaderResult::V2(header) => match header.ok().map(|it| (it.command, it.addresses))? {
            (v2::Command::Proxy, v2::Addresses::IPv4(pair)) => Some(of_v4(pair)),
            (v2::Command::Proxy, v2::Addresses::IPv6(pair)) => Some(of_v6(pair)),
            _ => None,
        },
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    const BALANCER: &str = "10.0.0.1:1";
    const LINE: &[u8] = b"PROXY TCP4 192.0.2.7 10.0.0.2 7000 9092\r\n";

    fn binary(command: u8) -> Vec<u8> {
        let rest = [command, 0x11, 0, 16, 192, 0, 2, 7, 10, 0, 0, 2, 0x1B, 0x58, 0, 1, 4, 0, 1, 0];
        [v2::PROTOCOL_PREFIX, &rest].concat()
    }

    async fn read(header: &[u8]) -> Option<String> {
        let bytes = [header, b"kafka"].concat();
        let mut rest = &bytes[..];
        let client = client_behind(&mut rest, BALANCER.parse().unwrap()).await.ok()?;
        assert!(rest.ends_with(b"kafka"));
        Some(format!("{client} {}", rest.len() - 5))
    }

    #[tokio::test]
    async fn each_version_gives_the_client_and_leaves_its_bytes() {
        for (header, client) in [
            (LINE, "192.0.2.7:7000"),
            (b"PROXY TCP6 2001:db8::7 ::1 7000 9092\r\n", "[2001:db8::7]:7000"),
            (b"PROXY TCP4 127.0.0.1 10.0.0.2 7000 9092\r\n", BALANCER),
            (b"PROXY UNKNOWN\r\n", BALANCER),
            (&binary(0x21), "192.0.2.7:7000"),
            (&binary(0x20), BALANCER),
        ] {
            assert_eq!(read(header).await, Some(format!("{client} 0")));
        }
    }

    #[tokio::test]
    async fn a_header_that_is_cut_or_damaged_causes_no_panic() {
        for header in [LINE.to_vec(), binary(0x21)] {
            for at in 0..header.len() {
                assert!(
                    client_behind(&mut &header[..at], BALANCER.parse().unwrap()).await.is_err()
                );
                for byte in [0, b' ', b'\r', b'\n', 0xC3] {
                    let mut damaged = header.clone();
                    damaged[at] = byte;
                    let outcome = client_behind(&mut &damaged[..], BALANCER.parse().unwrap()).await;
                    assert!(outcome.is_err() || at >= 5 || damaged == header);
                }
            }
        }
    }
}
