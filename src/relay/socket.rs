//! Payload reads and writes on either kind of stream. None of them waits.

use std::io;
use std::pin::{Pin, pin};
use std::task::{Context, Poll, Waker, ready};
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::net::{RecvFlags, recv};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, Interest, ReadBuf};
use tokio::net::TcpStream;
use tokio::time::timeout;

use super::tls;
use crate::net::Stream;

/// How long a peer has to take its last bytes and close its end.
const LINGER: Duration = Duration::from_secs(2);

/// Takes at most `limit` bytes from the socket. TLS rounds that to whole records.
pub(super) fn poll_read(
    stream: &mut Stream,
    into: &mut [u8],
    limit: usize,
    cx: &mut Context<'_>,
) -> Poll<io::Result<usize>> {
    match stream {
        Stream::Plain(tcp) => poll_read_tcp(tcp, into, limit, cx),
        Stream::Tls(stream) => tls::poll_read(stream, into, limit, cx),
    }
}

pub(super) fn poll_read_tcp(
    tcp: &mut (impl AsyncRead + Unpin),
    into: &mut [u8],
    limit: usize,
    cx: &mut Context<'_>,
) -> Poll<io::Result<usize>> {
    let limit = limit.min(into.len());
    let mut buffer = ReadBuf::new(&mut into[..limit]);
    // tokio takes a short read to mean that the socket is empty, which saves asking again.
    ready!(Pin::new(tcp).poll_read(cx, &mut buffer))?;
    Poll::Ready(Ok(buffer.filled().len()))
}

/// Copies bytes and leaves them in the socket.
pub(super) fn poll_peek(
    tcp: &TcpStream,
    into: &mut [u8],
    cx: &mut Context<'_>,
) -> Poll<io::Result<usize>> {
    tcp.poll_peek(cx, &mut ReadBuf::new(into))
}

/// Takes bytes that were peeked at out of the socket, as many as `scratch` holds.
pub(super) fn discard(tcp: &TcpStream, scratch: &mut [u8]) -> io::Result<()> {
    // Linux can drop them without copying them a second time.
    #[cfg(target_os = "linux")]
    let flags = RecvFlags::TRUNC;
    #[cfg(not(target_os = "linux"))]
    let flags = RecvFlags::empty();
    let mut left = scratch.len();
    while left > 0 {
        match recv(tcp, &mut scratch[..left], flags)? {
            (0, _) => return Err(io::ErrorKind::UnexpectedEof.into()),
            (length, _) => left -= length,
        }
    }
    Ok(())
}

/// Returns how much was taken. If that is not all, the task is woken when there is room.
/// TLS takes everything, and holds it until [`poll_flush`].
pub(super) fn write(stream: &mut Stream, bytes: &[u8], cx: &mut Context<'_>) -> io::Result<usize> {
    let tcp = match stream {
        Stream::Plain(tcp) => tcp,
        Stream::Tls(stream) => return tls::encrypt(stream, bytes, cx).map(|()| bytes.len()),
    };
    let mut written = 0;
    while written < bytes.len() {
        match Pin::new(&mut *tcp).poll_write(cx, &bytes[written..])? {
            Poll::Ready(0) => return Err(io::ErrorKind::WriteZero.into()),
            Poll::Ready(length) => written += length,
            Poll::Pending => break,
        }
    }
    Ok(written)
}

/// Whether the kernel calls the socket writable, which Linux does while a third of its buffer is
/// free. tokio's own flag stays set until a write fails, so this asks, and clears that flag on a no.
pub(super) fn has_room(tcp: &TcpStream) -> bool {
    let ask = || match poll(&mut [PollFd::new(tcp, PollFlags::OUT)], Some(&Timespec::default())) {
        Ok(0) => Err(io::ErrorKind::WouldBlock.into()),
        // If the socket has failed, the write will say so.
        _ => Ok(()),
    };
    tcp.try_io(Interest::WRITABLE, ask).is_ok()
}

pub(super) fn poll_flush(stream: &mut Stream, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
    Pin::new(stream.io()).poll_flush(cx)
}

/// Whether the peer has closed its end, even if bytes before that are unread.
pub(super) fn has_hung_up(stream: &Stream) -> bool {
    let ready = pin!(stream.tcp().ready(Interest::READABLE));
    let state = ready.poll(&mut Context::from_waker(Waker::noop()));
    matches!(state, Poll::Ready(Ok(ready)) if ready.is_read_closed())
}

/// Closing a socket with unread input resets it, which can destroy what was last written.
pub(crate) async fn close_gently(mut stream: Stream, last_bytes: &[u8]) {
    let io = stream.io();
    let linger = async {
        io.write_all(last_bytes).await?;
        io.shutdown().await?;
        // Not before there is something to throw away: thousands may be closing at once.
        if io.read(&mut [0]).await? > 0 {
            tokio::io::copy(io, &mut tokio::io::sink()).await?;
        }
        io::Result::Ok(())
    };
    // Whatever the outcome, the socket is closed next.
    let _ = timeout(LINGER, linger).await;
}
