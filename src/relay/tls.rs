//! Payload through TLS. Left to itself, rustls reads its socket 4 KiB at a time.

use std::cell::RefCell;
use std::io::{self, Read, Write};
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use rustls::ConnectionCommon;
use tokio::io::AsyncWrite;
use tokio::net::TcpStream;
use tokio_rustls::TlsStream;

use super::socket::poll_read_tcp;

/// A read may complete a record of this size that began in an earlier one.
const LONGEST_RECORD: usize = 18 * 1024;
const CIPHERTEXT_BYTES: usize = 128 * 1024;
/// rustls allocates each record. glibc hands memory back to the kernel once 128 KiB is free, and
/// faulting it in again costs more than encrypting does.
const ENCRYPTED_AT_ONCE: usize = 96 * 1024;

thread_local! {
    static CIPHERTEXT: RefCell<Box<[u8]>> = RefCell::new(vec![0; CIPHERTEXT_BYTES].into());
}

pub(super) fn poll_read(
    stream: &mut TlsStream<TcpStream>,
    into: &mut [u8],
    limit: usize,
    cx: &mut Context<'_>,
) -> Poll<io::Result<usize>> {
    match stream {
        TlsStream::Client(stream) => {
            let (tcp, tls) = stream.get_mut();
            poll_decrypt(tcp, tls, into, limit, cx)
        }
        TlsStream::Server(stream) => {
            let (tcp, tls) = stream.get_mut();
            poll_decrypt(tcp, tls, into, limit, cx)
        }
    }
}

/// Takes all of `bytes`, and queues what the socket does not. The lane bounds that, by writing
/// nothing more until it is flushed.
pub(super) fn encrypt(
    stream: &mut TlsStream<TcpStream>,
    bytes: &[u8],
    cx: &mut Context<'_>,
) -> io::Result<()> {
    fn queue<Data>(tls: &mut ConnectionCommon<Data>, bytes: &[u8]) -> io::Result<()> {
        tls.set_buffer_limit(None);
        tls.writer().write_all(bytes)
    }
    for (index, piece) in bytes.chunks(ENCRYPTED_AT_ONCE).enumerate() {
        if index > 0 {
            // If the socket is full, the rest queues behind.
            let _ = Pin::new(&mut *stream).poll_flush(cx)?;
        }
        match stream {
            TlsStream::Client(stream) => queue(stream.get_mut().1, piece)?,
            TlsStream::Server(stream) => queue(stream.get_mut().1, piece)?,
        }
    }
    Ok(())
}

fn poll_decrypt<Data>(
    tcp: &mut TcpStream,
    tls: &mut ConnectionCommon<Data>,
    into: &mut [u8],
    limit: usize,
    cx: &mut Context<'_>,
) -> Poll<io::Result<usize>> {
    // All that is read gets decrypted at once, so nothing hides in TLS while weir waits.
    let limit = limit.min(into.len().saturating_sub(LONGEST_RECORD));
    CIPHERTEXT.with_borrow_mut(|ciphertext| {
        let (mut filled, mut unread) = (0, 0..0);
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
                filled += tls.reader().read(&mut into[filled..])?;
            }
            if state.peer_has_closed() || (unread.is_empty() && filled > 0) {
                return Poll::Ready(Ok(filled));
            }
            if unread.is_empty() {
                unread = 0..ready!(poll_read_tcp(tcp, ciphertext, limit, cx))?;
                // Frames show whether an end with no close_notify cut anything.
                if unread.is_empty() {
                    return Poll::Ready(Ok(0));
                }
            }
            unread.start += tls.read_tls(&mut &ciphertext[unread.clone()])?;
        }
    })
}
