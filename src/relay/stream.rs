//! Payload reads and writes on a TCP socket, with or without TLS.

use std::io::{self, IoSlice};
use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::ioctl_fionread;
use rustix::net::{RecvFlags, recv};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, Interest, ReadBuf};
use tokio::time::timeout;

use super::splice::KernelPipe;
use super::{Socket, queue, tls};
use crate::net::{Stream, has_hung_up};

/// How long a peer has to take its last bytes and close its end.
const LINGER: Duration = Duration::from_secs(2);

impl Socket for Stream {
    type Pipe = KernelPipe;

    fn is_encrypted(&self) -> bool {
        matches!(self, Self::Tls(_))
    }

    fn poll_read(
        &mut self,
        into: &mut [u8],
        limit: usize,
        cx: &mut Context<'_>,
    ) -> Poll<io::Result<usize>> {
        match self {
            Self::Plain(tcp) => poll_read_tcp(tcp, into, limit, cx),
            Self::Tls(stream) => tls::poll_read(stream, into, limit, cx),
        }
    }

    fn poll_peek(&mut self, into: &mut [u8], cx: &mut Context<'_>) -> Poll<io::Result<usize>> {
        queue::rewind(self.tcp())?;
        self.tcp().poll_peek(cx, &mut ReadBuf::new(into))
    }

    fn has_queue_options() -> bool {
        queue::is_supported()
    }

    fn poll_survey(&self, cx: &mut Context<'_>, survey: impl FnOnce(usize) -> usize) -> Poll<()> {
        let tcp = self.tcp();
        // Errors and the end of the stream are left for a read to find.
        let _ = ready!(tcp.poll_read_ready(cx));
        let _ = tcp.try_io(Interest::READABLE, || match ioctl_fionread(tcp)? as usize {
            0 => Ok(()),
            // WouldBlock marks the socket as empty until more arrives, which saves asking again.
            waiting => {
                if survey(waiting) < waiting {
                    Ok(())
                } else {
                    Err(io::ErrorKind::WouldBlock.into())
                }
            }
        });
        Poll::Ready(())
    }

    fn peek_at(&self, place: usize, into: &mut [u8]) -> io::Result<()> {
        queue::peek_at(self.tcp(), place, into)
    }

    fn wake_at(&mut self, bytes: u32) -> io::Result<()> {
        queue::wake_at(self.tcp(), bytes)
    }

    fn discard(&mut self, scratch: &mut [u8]) -> io::Result<()> {
        // Linux can drop them without copying them a second time.
        #[cfg(target_os = "linux")]
        let flags = RecvFlags::TRUNC;
        #[cfg(not(target_os = "linux"))]
        let flags = RecvFlags::empty();
        let mut left = scratch.len();
        while left > 0 {
            match recv(self.tcp(), &mut scratch[..left], flags)? {
                (0, _) => return Err(io::ErrorKind::UnexpectedEof.into()),
                (length, _) => left -= length,
            }
        }
        Ok(())
    }

    fn write(&mut self, pieces: &mut &mut [IoSlice<'_>], cx: &mut Context<'_>) -> io::Result<()> {
        let mut tcp = match self {
            Self::Plain(tcp) => Pin::new(tcp),
            Self::Tls(stream) => return tls::encrypt(stream, std::mem::take(pieces), cx),
        };
        while !pieces.is_empty() {
            let written = match &**pieces {
                [bytes] => tcp.as_mut().poll_write(cx, bytes)?,
                several => tcp.as_mut().poll_write_vectored(cx, several)?,
            };
            match written {
                Poll::Ready(0) => return Err(io::ErrorKind::WriteZero.into()),
                Poll::Ready(length) => IoSlice::advance_slices(pieces, length),
                Poll::Pending => break,
            }
        }
        Ok(())
    }

    fn poll_flush(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(self.io()).poll_flush(cx)
    }

    /// Linux calls a socket writable while a third of its buffer is free.
    fn has_room(&self) -> bool {
        let tcp = self.tcp();
        // tokio's own flag stays set until a call fails, so this asks the kernel, and clears it on a no.
        let ask = || match poll(&mut [PollFd::new(tcp, PollFlags::OUT)], Some(&Timespec::default()))
        {
            Ok(0) => Err(io::ErrorKind::WouldBlock.into()),
            // If the socket has failed, the write will say so.
            _ => Ok(()),
        };
        tcp.try_io(Interest::WRITABLE, ask).is_ok()
    }

    fn poll_room(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.tcp().poll_write_ready(cx)
    }

    fn hang_up(&self) -> Option<bool> {
        has_hung_up(self).then(|| !matches!(self.tcp().take_error(), Ok(None)))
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

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use tokio::net::{TcpListener, TcpStream};

    use super::*;

    fn is_readable_within(source: &Stream, seconds: i64) -> bool {
        let wait = Timespec { tv_sec: seconds, tv_nsec: 0 };
        poll(&mut [PollFd::new(source.tcp(), PollFlags::IN)], Some(&wait)).unwrap() > 0
    }

    #[tokio::test]
    async fn a_socket_is_readable_once_the_awaited_bytes_are_there_or_cannot_come() {
        for rest in [&b"ords"[..], b""] {
            let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
            let mut peer = TcpStream::connect(listener.local_addr().unwrap()).await.unwrap();
            let mut source = Stream::Plain(listener.accept().await.unwrap().0);
            peer.write_all(b"rec").await.unwrap();
            assert!(is_readable_within(&source, 30));

            source.wake_at(7).unwrap();
            assert!(!is_readable_within(&source, 0));

            if rest.is_empty() { peer.shutdown().await } else { peer.write_all(rest).await }
                .unwrap();
            assert!(is_readable_within(&source, 30));
        }
    }
}
