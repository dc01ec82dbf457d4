//! What a lane has made and its sink has not taken yet.

use std::io::{self, IoSlice};

use super::buffer::{Buffer, SCRATCH, SCRATCH_BYTES};
use super::lane::Ends;
use super::{Pipe, Socket};

/// The first four fields go in their order.
#[derive(Debug)]
pub(super) struct Output<S: Socket> {
    pub pipe: Option<S::Pipe>,
    /// Bytes that the session has passed, and that are still in the source.
    to_splice: u32,
    /// Bytes in the source that the lane has a copy of, or no more use for.
    to_discard: u32,
    unwritten: Buffer,
    /// Bytes in the sink's TLS buffer, at most.
    encrypted: usize,
    /// The sink has no room for bytes that are still in the source.
    awaits_room: bool,
    pub sink: Sink,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Sink {
    Open,
    JustFailed,
    /// From now on the lane throws its output away.
    Gone,
}

impl<S: Socket> Output<S> {
    pub fn new(sink: Sink) -> Self {
        Self {
            pipe: None,
            to_splice: 0,
            to_discard: 0,
            unwritten: Buffer::default(),
            encrypted: 0,
            awaits_room: false,
            sink,
        }
    }

    /// Has the source's next bytes spliced, and those after them replaced. Nothing else may be waiting.
    pub fn plan(&mut self, pipe: S::Pipe, spliced: usize, replaced: usize, with: Vec<u8>) {
        self.pipe = if spliced > 0 { Some(pipe) } else { pipe.keep_if_filled() };
        (self.to_splice, self.to_discard) = (spliced as u32, replaced as u32);
        self.unwritten = with.into();
    }

    pub fn memory(&self) -> usize {
        let pipe = self.pipe.as_ref().map_or(0, Pipe::memory);
        self.unwritten.capacity() + pipe + self.encrypted
    }

    /// Writes what the sink takes, and keeps the rest. Nothing else may be waiting.
    pub fn write(&mut self, mut pieces: &mut [IoSlice<'_>], ends: &mut Ends<'_, '_, S>) {
        if self.sink == Sink::Open {
            let length = length_of(pieces);
            match ends.sink.write(&mut pieces, ends.cx) {
                Ok(()) if ends.sink.is_encrypted() => self.encrypted = length,
                Ok(()) => self.unwritten = Buffer::joining(pieces),
                Err(_) => self.fail(),
            }
        }
    }

    /// Writes what a plaintext sink takes, keeps nothing, and returns how much that was.
    pub fn offer(&mut self, bytes: &[u8], ends: &mut Ends<'_, '_, S>) -> usize {
        let written = write_some(bytes, ends).inspect_err(|_| self.fail());
        self.awaits_room = written.as_ref().is_ok_and(|&written| written < bytes.len());
        written.unwrap_or(0)
    }

    /// Whether the sink may be too full for a TLS record. If so, the lane waits for room.
    pub fn lacks_room(&mut self, sink: &S) -> bool {
        self.awaits_room = self.sink == Sink::Open && !sink.has_room();
        self.awaits_room
    }

    pub fn is_flushed(&self) -> bool {
        self.pipe.is_none() && self.memory() == 0 && self.to_discard == 0 && !self.awaits_room
    }

    pub fn flush(&mut self, ends: &mut Ends<'_, '_, S>) {
        if !self.is_flushed() && self.try_flush(ends).is_err() {
            self.fail();
            // The source may have failed too, which its next read shows.
            let _ = self.discard(ends.source);
        }
    }

    fn try_flush(&mut self, ends: &mut Ends<'_, '_, S>) -> io::Result<()> {
        let mut written = self.drain_pipe(ends)?;
        if self.pipe.is_none() {
            self.discard(ends.source)?;
            if self.awaits_room {
                self.awaits_room = ends.sink.poll_room(ends.cx)?.is_pending();
            } else if !self.unwritten.is_empty() {
                written = write_some(self.unwritten.bytes(), ends)?;
                self.unwritten.advance(written);
            } else if self.encrypted > 0 && ends.sink.poll_flush(ends.cx)?.is_ready() {
                written = std::mem::take(&mut self.encrypted);
            }
        }
        if written > 0 {
            ends.work.add(0);
        }
        Ok(())
    }

    /// Returns how much the sink took.
    fn drain_pipe(&mut self, ends: &mut Ends<'_, '_, S>) -> io::Result<usize> {
        let Some(pipe) = &mut self.pipe else { return Ok(0) };
        let mut written = pipe.drain(ends.sink, ends.cx)?;
        while pipe.is_empty() && self.to_splice > 0 {
            match pipe.fill(ends.source, self.to_splice as usize)? {
                // Nothing may follow a frame that has lost bytes, so this fails the sink.
                0 => return Err(io::ErrorKind::UnexpectedEof.into()),
                length => self.to_splice -= length as u32,
            }
            written += pipe.drain(ends.sink, ends.cx)?;
        }
        self.pipe = self.pipe.take().and_then(Pipe::keep_if_filled);
        Ok(written)
    }

    fn discard(&mut self, source: &mut S) -> io::Result<()> {
        let mut left = std::mem::take(&mut self.to_discard) as usize;
        while left > 0 {
            let length = left.min(SCRATCH_BYTES);
            SCRATCH.with_borrow_mut(|scratch| source.discard(&mut scratch[..length]))?;
            left -= length;
        }
        Ok(())
    }

    fn fail(&mut self) {
        let to_discard = self.to_splice + self.to_discard;
        *self = Self { to_discard, ..Self::new(Sink::JustFailed) };
    }
}

fn write_some<S: Socket>(bytes: &[u8], ends: &mut Ends<'_, '_, S>) -> io::Result<usize> {
    let mut pieces = &mut [IoSlice::new(bytes)][..];
    ends.sink.write(&mut pieces, ends.cx)?;
    Ok(bytes.len() - length_of(pieces))
}

fn length_of(pieces: &[IoSlice<'_>]) -> usize {
    pieces.iter().map(|piece| piece.len()).sum()
}
