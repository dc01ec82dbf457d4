//! Payload through TLS. Left to itself, rustls reads its socket 4 KiB at a time.

use std::io::{self, IoSlice, Read, Write};
use std::pin::Pin;
use std::task::{Context, Poll};

use rustls::ConnectionCommon;
use tokio::io::AsyncWrite;
use tokio_rustls::TlsStream::{Client, Server};

use super::stream::poll_read_tcp;
use crate::net::tls::{RecordSocket, TlsStream};

/// 16 KiB of plaintext, and the most that encryption may add.
pub(super) const LONGEST_RECORD: usize = 18 * 1024;
/// rustls allocates each record. glibc hands memory back to the kernel once 128 KiB is free, and
/// faulting it in again costs more than encrypting does.
const ENCRYPTED_AT_ONCE: usize = 96 * 1024;

pub(super) fn poll_read(
    stream: &mut TlsStream,
    into: &mut [u8],
    limit: usize,
    cx: &mut Context<'_>,
) -> Poll<io::Result<usize>> {
    match stream {
        Client(stream) => {
            let (socket, tls) = stream.get_mut();
            poll_decrypt(socket, tls, into, limit, cx)
        }
        Server(stream) => {
            let (socket, tls) = stream.get_mut();
            poll_decrypt(socket, tls, into, limit, cx)
        }
    }
}

/// Takes all of `pieces`, and queues what the socket does not. The lane bounds that, by writing
/// nothing more until it is flushed.
pub(super) fn encrypt(
    stream: &mut TlsStream,
    mut pieces: &mut [IoSlice<'_>],
    cx: &mut Context<'_>,
) -> io::Result<()> {
    loop {
        let queued = match stream {
            Client(stream) => queue(stream.get_mut().1, pieces)?,
            Server(stream) => queue(stream.get_mut().1, pieces)?,
        };
        IoSlice::advance_slices(&mut pieces, queued);
        if pieces.is_empty() {
            return Ok(());
        }
        // If the socket is full, the rest queues behind.
        let _ = Pin::new(&mut *stream).poll_flush(cx)?;
    }
}

/// Encrypts the start of `pieces`, and returns how much that was. Small pieces share a record.
fn queue<Data>(tls: &mut ConnectionCommon<Data>, pieces: &[IoSlice<'_>]) -> io::Result<usize> {
    let mut length = 0;
    let fitting = pieces.iter().take_while(|piece| {
        length += piece.len();
        length <= ENCRYPTED_AT_ONCE
    });
    tls.set_buffer_limit(None);
    let queued = match (fitting.count(), pieces) {
        (0, [long, ..]) => tls.writer().write(&long[..ENCRYPTED_AT_ONCE])?,
        (count, _) => tls.writer().write_vectored(&pieces[..count])?,
    };
    if queued == 0 { Err(io::ErrorKind::WriteZero.into()) } else { Ok(queued) }
}

/// Reads up to `limit` bytes. A small `limit` means that memory is short, and then the read goes on
/// to the end of a record, so that rustls keeps no part of one. All that is read is decrypted at
/// once, so nothing that could go on hides in TLS while weir waits.
fn poll_decrypt<Data>(
    socket: &mut RecordSocket,
    tls: &mut ConnectionCommon<Data>,
    into: &mut [u8],
    limit: usize,
    cx: &mut Context<'_>,
) -> Poll<io::Result<usize>> {
    let (mut filled, mut unread) = (0, 0..0);
    let reads_in_bulk = limit > LONGEST_RECORD;
    loop {
        let state = match tls.process_new_packets() {
            Ok(state) => state,
            // rustls repeats its error on the next call, after the good bytes have gone on.
            Err(_) if filled > 0 => return Poll::Ready(Ok(filled)),
            Err(error) => {
                return Poll::Ready(Err(io::Error::new(io::ErrorKind::InvalidData, error)));
            }
        };
        if state.plaintext_bytes_to_read() > 0 {
            let free = if unread.is_empty() { filled..into.len() } else { filled..unread.start };
            filled += tls.reader().read(&mut into[free])?;
        }
        if state.peer_has_closed() {
            return Poll::Ready(Ok(filled));
        }
        if unread.is_empty() {
            let wanted = match socket.rest_of_record() {
                _ if reads_in_bulk && filled > 0 => return Poll::Ready(Ok(filled)),
                None if filled > 0 => {
                    shrink_buffer(tls);
                    return Poll::Ready(Ok(filled));
                }
                Some(rest) if !reads_in_bulk => rest,
                _ => limit,
            };
            // Ciphertext shares `into`. Plaintext is shorter, so it never catches up if it starts
            // a record behind: the one that began before this read.
            let start = into.len().min(filled + LONGEST_RECORD);
            unread = match poll_read_tcp(socket, &mut into[start..], wanted, cx) {
                Poll::Ready(Ok(length @ 1..)) => start..start + length,
                _ if filled > 0 => return Poll::Ready(Ok(filled)),
                Poll::Pending if socket.rest_of_record().is_none() => {
                    shrink_buffer(tls);
                    return Poll::Pending;
                }
                // Frames show whether an end with no close_notify cut anything.
                end_or_wait => return end_or_wait,
            };
        }
        unread.start += tls.read_tls(&mut &into[unread.clone()])?;
    }
}

/// rustls keeps the buffer that a large record needed until it next tries to read, so let it try.
fn shrink_buffer<Data>(tls: &mut ConnectionCommon<Data>) {
    struct NothingYet;
    impl Read for NothingYet {
        fn read(&mut self, _: &mut [u8]) -> io::Result<usize> {
            Err(io::ErrorKind::WouldBlock.into())
        }
    }
    let _ = tls.read_tls(&mut NothingYet);
}

#[cfg(test)]
mod tests {
    use std::future::poll_fn;
    use std::sync::Arc;

    use rustls::{ClientConfig, RootCertStore, ServerConfig};
    use tokio::io::AsyncWriteExt;
    use tokio::net::{TcpListener, TcpStream};
    use tokio_rustls::{TlsAcceptor, TlsConnector};

    use super::*;
    use crate::relay::buffer::SCRATCH_BYTES;

    async fn connected() -> (TlsStream, impl AsyncWrite + Unpin) {
        let own = rcgen::generate_simple_self_signed(["broker".to_owned()]).unwrap();
        let mut roots = RootCertStore::empty();
        roots.add(own.cert.der().clone()).unwrap();
        let client = ClientConfig::builder().with_root_certificates(roots).with_no_client_auth();
        let server = ServerConfig::builder().with_no_client_auth();
        let server = server.with_single_cert(vec![own.cert.into()], own.signing_key.into());

        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let socket = TcpStream::connect(listener.local_addr().unwrap()).await.unwrap();
        let accepted = listener.accept().await.unwrap().0;
        let (reader, writer) = tokio::join!(
            TlsConnector::from(Arc::new(client))
                .connect("broker".try_into().unwrap(), RecordSocket::new(socket)),
            TlsAcceptor::from(Arc::new(server.unwrap())).accept(accepted),
        );
        (reader.unwrap().into(), writer.unwrap())
    }

    #[tokio::test]
    async fn each_read_gives_all_that_it_decrypted_wherever_it_cuts_a_record() {
        let (mut reader, mut writer) = connected().await;
        let mut random = fastrand::Rng::with_seed(1);
        let mut sent = vec![0; 8 << 20];
        random.fill(&mut sent);

        let (mut rest, mut lengths) = (&sent[..], random.fork());
        let write = async move {
            while !rest.is_empty() {
                let length = lengths.choice([1, 60, 5000, 16_384, 100_000]).unwrap();
                writer.write_all(rest.split_off(..length.min(rest.len())).unwrap()).await.unwrap();
            }
            writer.shutdown().await.unwrap();
        };
        let read = async {
            let (mut received, mut into) = (Vec::new(), vec![0; SCRATCH_BYTES]);
            loop {
                let limit = random.choice([1024, LONGEST_RECORD + 1, 50_000, usize::MAX]).unwrap();
                match poll_fn(|cx| poll_read(&mut reader, &mut into, limit, cx)).await.unwrap() {
                    0 => return received,
                    length => received.extend_from_slice(&into[..length]),
                }
                let Client(stream) = &mut reader else { unreachable!() };
                let state = stream.get_mut().1.process_new_packets().unwrap();
                assert_eq!(state.plaintext_bytes_to_read(), 0);
            }
        };
        assert!(tokio::join!(write, read).1 == sent);
    }
}
