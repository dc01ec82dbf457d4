//! A socket and a pipe in memory. They wake nobody: the link polls after every change.

use std::cell::Cell;
use std::collections::VecDeque;
use std::io::{self, IoSlice, Read};
use std::task::{Context, Poll};
use std::time::Instant;

use crate::relay::{Pipe, Socket};

#[derive(Debug, Default)]
pub struct MemorySocket {
    /// What the peer has sent and weir has not read.
    pub incoming: VecDeque<u8>,
    pub written: Vec<u8>,
    /// While the peer does not read, how many more bytes the socket takes.
    pub room: Option<usize>,
    pub is_closed: bool,
    /// The relay treats it as TLS, though its bytes are plain.
    pub is_encrypted: bool,
    /// It is like a socket of a kernel before 6.9.
    pub lacks_peek_offset: bool,
    /// Incoming bytes that weir has read or peeked at.
    pub copied: Cell<usize>,
    pub peeks: Cell<usize>,
    /// Incoming bytes that went into a pipe.
    pub spliced: usize,
    /// How many bytes weir would sleep for, if it has said.
    pub wakes_at: u32,
}

impl MemorySocket {
    fn poll_incoming(&self, most: usize) -> Poll<usize> {
        match self.incoming.len() {
            0 if !self.is_closed => Poll::Pending,
            length => Poll::Ready(length.min(most)),
        }
    }

    fn accept(&mut self, bytes: &[u8]) -> usize {
        let length = bytes.len().min(self.room.unwrap_or(usize::MAX));
        self.written.extend(&bytes[..length]);
        self.room = self.room.map(|room| room - length);
        length
    }
}

impl Socket for MemorySocket {
    type Pipe = MemoryPipe;

    fn is_encrypted(&self) -> bool {
        self.is_encrypted
    }

    fn poll_read(
        &mut self,
        into: &mut [u8],
        limit: usize,
        _: &mut Context<'_>,
    ) -> Poll<io::Result<usize>> {
        self.poll_incoming(limit.min(into.len())).map(|length| {
            *self.copied.get_mut() += length;
            self.incoming.read_exact(&mut into[..length]).map(|()| length)
        })
    }

    fn poll_peek(&mut self, into: &mut [u8], _: &mut Context<'_>) -> Poll<io::Result<usize>> {
        self.poll_incoming(into.len()).map(|_| (&*self.incoming.make_contiguous()).read(into))
    }

    fn has_queue_options() -> bool {
        true
    }

    fn poll_survey(&self, _: &mut Context<'_>, survey: impl FnOnce(usize) -> usize) -> Poll<()> {
        self.poll_incoming(usize::MAX).map(|waiting| _ = (waiting > 0).then(|| survey(waiting)))
    }

    fn peek_at(&self, place: usize, into: &mut [u8]) -> io::Result<()> {
        if self.lacks_peek_offset {
            return Err(io::ErrorKind::Unsupported.into());
        }
        let bytes = self.incoming.range(place..place + into.len());
        into.iter_mut().zip(bytes).for_each(|(copy, &byte)| *copy = byte);
        self.copied.set(self.copied.get() + into.len());
        self.peeks.set(self.peeks.get() + 1);
        Ok(())
    }

    fn wake_at(&mut self, bytes: u32) -> io::Result<()> {
        self.wakes_at = bytes;
        Ok(())
    }

    fn discard(&mut self, scratch: &mut [u8]) -> io::Result<()> {
        self.incoming.read_exact(scratch)
    }

    fn write(&mut self, pieces: &mut &mut [IoSlice<'_>], _: &mut Context<'_>) -> io::Result<()> {
        let written = pieces.iter().map(|piece| self.accept(piece)).sum();
        IoSlice::advance_slices(pieces, written);
        Ok(())
    }

    fn poll_flush(&mut self, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn has_room(&self) -> bool {
        self.room != Some(0)
    }

    fn poll_room(&mut self, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        if self.has_room() { Poll::Ready(Ok(())) } else { Poll::Pending }
    }

    fn hang_up(&self) -> Option<bool> {
        self.is_closed.then_some(false)
    }
}

#[derive(Debug)]
pub struct MemoryPipe(Vec<u8>);

impl MemoryPipe {
    fn take_from(&mut self, source: &mut MemorySocket, length: usize) -> usize {
        self.0.extend(source.incoming.drain(..length));
        source.spliced += length;
        length
    }
}

/// It is small, so that small frames are spliced too.
impl Pipe<MemorySocket> for MemoryPipe {
    const BYTES: usize = 1;
    const PAYS_FROM: usize = 100;
    const PAYS_WITH_HEADS_FROM: usize = 40;

    fn take(_: Instant) -> Option<Self> {
        Some(Self(Vec::new()))
    }

    fn memory(&self) -> usize {
        self.0.len()
    }

    fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    fn keep_if_filled(self) -> Option<Self> {
        (!self.0.is_empty()).then_some(self)
    }

    fn poll_fill(
        &mut self,
        source: &mut MemorySocket,
        most: usize,
        _: &mut Context<'_>,
    ) -> Poll<io::Result<usize>> {
        source.poll_incoming(most).map(|length| Ok(self.take_from(source, length)))
    }

    /// It takes a part at a time, as a real pipe may.
    fn fill(&mut self, source: &mut MemorySocket, most: usize) -> io::Result<usize> {
        Ok(self.take_from(source, most.min(700)))
    }

    fn drain(&mut self, sink: &mut MemorySocket, _: &mut Context<'_>) -> io::Result<usize> {
        let length = sink.accept(&self.0);
        self.0.drain(..length);
        Ok(length)
    }
}
