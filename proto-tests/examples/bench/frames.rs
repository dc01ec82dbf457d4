//! Prepared frames, sent and received with as little work as possible: the load and the broker
//! share one core.

use std::cell::RefCell;
use std::future::poll_fn;
use std::io;
use std::pin::Pin;
use std::task::{Poll, ready};

use anyhow::{Result, ensure};
use bytes::{Buf, Bytes};
use proto_tests::wire::samples::KIB;
use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt, ReadBuf};

pub trait Stream: AsyncRead + AsyncWrite + Unpin + Send {}
impl<S: AsyncRead + AsyncWrite + Unpin + Send> Stream for S {}

thread_local! {
    static SCRATCH: RefCell<Vec<u8>> = RefCell::new(vec![0; 256 * KIB]);
}

/// Frames of one shape and length. The correlation id picks which of them is sent or expected.
pub struct Frames {
    variants: Vec<Bytes>,
    /// The bytes up to and including the correlation id.
    head_len: usize,
    check_payload: bool,
}

impl Frames {
    const REQUEST_HEAD: usize = 12;
    const REPLY_HEAD: usize = 8;

    pub fn requests(variants: Vec<Bytes>, check_payload: bool) -> Self {
        Self { variants, head_len: Self::REQUEST_HEAD, check_payload }
    }

    pub fn replies(variants: Vec<Bytes>, check_payload: bool) -> Self {
        Self { variants, head_len: Self::REPLY_HEAD, check_payload }
    }

    pub fn frame_len(&self) -> usize {
        self.variants[0].len()
    }

    /// One write a frame, as Kafka and its clients do.
    pub async fn send(&self, stream: &mut impl Stream, id: u32) -> Result<()> {
        let (frame, id) = (self.variant(id), id.to_be_bytes());
        let mut parts = frame[..self.head_len - 4].chain(&id[..]).chain(&frame[self.head_len..]);
        stream.write_all_buf(&mut parts).await?;
        Ok(stream.flush().await?)
    }

    pub fn reader(&self) -> Reader<'_> {
        Reader { frames: self, head: [0; Self::REQUEST_HEAD], at: 0 }
    }

    fn variant(&self, id: u32) -> &[u8] {
        &self.variants[id as usize % self.variants.len()]
    }
}

/// Follows a stream of [`Frames`] without keeping their bytes.
pub struct Reader<'a> {
    frames: &'a Frames,
    head: [u8; Frames::REQUEST_HEAD],
    /// The offset in the current frame.
    at: usize,
}

impl Reader<'_> {
    /// Reads once, and returns the correlation ids of the frames that this finished.
    pub async fn read(&mut self, stream: &mut impl Stream) -> Result<Vec<u32>> {
        poll_fn(|cx| {
            SCRATCH.with_borrow_mut(|scratch| {
                let mut buffer = ReadBuf::new(scratch);
                ready!(Pin::new(&mut *stream).poll_read(cx, &mut buffer))?;
                Poll::Ready(self.feed(buffer.filled()))
            })
        })
        .await
    }

    /// Like [`Self::read`], for bytes that were read elsewhere.
    pub fn feed(&mut self, mut bytes: &[u8]) -> Result<Vec<u32>> {
        ensure!(!bytes.is_empty(), io::Error::from(io::ErrorKind::UnexpectedEof));
        let (head_len, frame_len) = (self.frames.head_len, self.frames.frame_len());
        let mut finished = Vec::new();
        while !bytes.is_empty() {
            let end = if self.at < head_len { head_len } else { frame_len };
            let piece;
            (piece, bytes) = bytes.split_at(bytes.len().min(end - self.at));
            let span = self.at..self.at + piece.len();
            self.at = span.end % frame_len;

            if span.start < head_len {
                self.head[span].copy_from_slice(piece);
                continue;
            }
            let (before_id, mut id) = self.head[..head_len].split_at(head_len - 4);
            let id = id.get_u32();
            let expected = self.frames.variant(id);
            ensure!(expected.starts_with(before_id), "frame {id} has the wrong head");
            let intact = !self.frames.check_payload || *piece == expected[span.clone()];
            ensure!(intact, "frame {id} differs in bytes {span:?}");
            if self.at == 0 {
                finished.push(id);
            }
        }
        Ok(finished)
    }
}
