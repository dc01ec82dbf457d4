//! What a lane has made and its sink has not taken yet.

use std::io::{self, IoSlice};

use super::buffer::Buffer;
use super::lane::Ends;
use super::{Pipe, Socket};

#[derive(Debug)]
pub(super) struct Output<S: Socket> {
    unwritten: Buffer,
    pub pipe: Option<S::Pipe>,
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
        Self { unwritten: Buffer::default(), pipe: None, encrypted: 0, awaits_room: false, sink }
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
        self.memory() == 0 && !self.awaits_room
    }

    pub fn flush(&mut self, ends: &mut Ends<'_, '_, S>) {
        if !self.is_flushed() && self.try_flush(ends).is_err() {
            self.fail();
        }
    }

    fn try_flush(&mut self, ends: &mut Ends<'_, '_, S>) -> io::Result<()> {
        let mut written = 0;
        if self.awaits_room {
            self.awaits_room = ends.sink.poll_room(ends.cx)?.is_pending();
        } else if let Some(mut pipe) = self.pipe.take() {
            written = pipe.drain(ends.sink, ends.cx)?;
            self.pipe = pipe.keep_if_filled();
        } else if !self.unwritten.is_empty() {
            written = write_some(self.unwritten.bytes(), ends)?;
            self.unwritten.advance(written);
        } else if ends.sink.poll_flush(ends.cx)?.is_ready() {
            written = std::mem::take(&mut self.encrypted);
        }
        if written > 0 {
            ends.work.add(0);
        }
        Ok(())
    }

    fn fail(&mut self) {
        *self = Self::new(Sink::JustFailed);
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
