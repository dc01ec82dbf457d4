//! The socket under TLS.

use std::io::{self, IoSlice};
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::net::TcpStream;

/// A type, a version, and two bytes of length.
const HEADER_BYTES: usize = 5;

/// Knows where the TLS record that is being read ends, which rustls does not tell. A reader that
/// stops there leaves rustls holding nothing.
#[derive(Debug)]
pub(crate) struct RecordSocket {
    tcp: TcpStream,
    position: Position,
    /// Set by every read of some bytes. A reader clears it once rustls has nothing left to give or
    /// to report from them.
    pub has_news: bool,
}

impl RecordSocket {
    /// No byte of TLS may have been read from `tcp` yet.
    pub fn new(tcp: TcpStream) -> Self {
        Self { tcp, position: Position::default(), has_news: false }
    }

    pub fn tcp(&self) -> &TcpStream {
        &self.tcp
    }

    /// Bytes still to read of the current record, or of its header. `None` between records.
    pub fn rest_of_record(&self) -> Option<usize> {
        self.position.rest_of_record()
    }
}

#[derive(Debug, Default)]
struct Position {
    header_read: usize,
    /// The last two bytes of the header so far, which in the end are the record's length.
    length: u16,
    body_left: usize,
}

impl Position {
    fn advance(&mut self, mut bytes: &[u8]) {
        loop {
            let body;
            (body, bytes) = bytes.split_at(self.body_left.min(bytes.len()));
            self.body_left -= body.len();
            let Some(&byte) = bytes.split_off_first() else { return };
            self.length = self.length << 8 | u16::from(byte);
            self.header_read += 1;
            if self.header_read == HEADER_BYTES {
                *self = Self { body_left: self.length.into(), ..Self::default() };
            }
        }
    }

    fn rest_of_record(&self) -> Option<usize> {
        match (self.header_read, self.body_left) {
            (0, 0) => None,
            (0, left) => Some(left),
            (read, _) => Some(HEADER_BYTES - read),
        }
    }
}

impl AsyncRead for RecordSocket {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        let start = buffer.filled().len();
        ready!(Pin::new(&mut self.tcp).poll_read(cx, buffer))?;
        self.position.advance(&buffer.filled()[start..]);
        self.has_news |= buffer.filled().len() > start;
        Poll::Ready(Ok(()))
    }
}

impl AsyncWrite for RecordSocket {
    fn poll_write(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.tcp).poll_write(cx, bytes)
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        pieces: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.tcp).poll_write_vectored(cx, pieces)
    }

    fn is_write_vectored(&self) -> bool {
        self.tcp.is_write_vectored()
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.tcp).poll_flush(cx)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.tcp).poll_shutdown(cx)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_end_of_each_record_is_known_however_the_bytes_are_split() {
        let (mut stream, mut rest_after) = (Vec::new(), Vec::new());
        for length in [300_u16, 0, 1, 16_401] {
            stream.extend([23, 3, 3].into_iter().chain(length.to_be_bytes()));
            stream.resize(stream.len() + usize::from(length), 23);
            rest_after.extend((1..HEADER_BYTES).rev().chain((0..=length.into()).rev()));
        }
        for piece in [1, 2, 3, 7, 305, 4096, stream.len()] {
            let (mut position, mut read) = (Position::default(), 0);
            for bytes in stream.chunks(piece) {
                position.advance(bytes);
                read += bytes.len();
                let expected = Some(rest_after[read - 1]).filter(|&rest| rest > 0);
                assert_eq!(position.rest_of_record(), expected, "{read} bytes, {piece} at a time");
            }
        }
    }
}
