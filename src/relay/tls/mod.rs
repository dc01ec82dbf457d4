//! Payload through TLS. Left to itself, rustls reads its socket 4 KiB at a time.

use std::error::Error;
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
/// once, so nothing that could go on hides in TLS while weir waits. `into` must be several records long.
fn poll_decrypt<Data>(
    socket: &mut RecordSocket,
    tls: &mut ConnectionCommon<Data>,
    into: &mut [u8],
    limit: usize,
    cx: &mut Context<'_>,
) -> Poll<io::Result<usize>> {
    let (mut filled, mut unread, mut taken) = (0, 0..0, 0);
    let reads_in_bulk = limit > LONGEST_RECORD;
    loop {
        // With nothing new, rustls would move a partial record onto itself, which is slow in musl.
        if socket.has_news {
            let state = tls.process_new_packets();
            let free = if unread.is_empty() { filled..into.len() } else { filled..unread.start };
            // This fails only if there is no plaintext.
            filled += tls.reader().read(&mut into[free]).unwrap_or(0);
            match state {
                Ok(state) if !state.peer_has_closed() => {}
                Err(error) if filled == 0 => return Poll::Ready(Err(broken(error))),
                // rustls repeats its error on the next call, after the good bytes have gone on.
                _ => return Poll::Ready(Ok(filled)),
            }
        }
        if unread.is_empty() {
            socket.has_news = false;
            let wanted = match socket.rest_of_record() {
                _ if reads_in_bulk && filled > 0 => return Poll::Ready(Ok(filled)),
                None if filled > 0 => {
                    shrink_buffer(tls);
                    return Poll::Ready(Ok(filled));
                }
                // Endless tickets or key updates would keep the thread here.
                _ if filled == 0 && taken >= into.len() => {
                    return Poll::Ready(Err(broken("it kept sending records with no data")));
                }
                Some(rest) if !reads_in_bulk => rest,
                _ => limit,
            };
            // Ciphertext goes one record's length past the plaintext. Decrypting only shrinks it, and
            // rustls holds at most one earlier record, so plaintext never reaches unread ciphertext.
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
            taken += unread.len();
        }
        unread.start += tls.read_tls(&mut &into[unread.clone()])?;
    }
}

fn broken(why: impl Into<Box<dyn Error + Send + Sync>>) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, why)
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
mod tests;
