//! What a lane has made and its sink has not taken yet.

use std::io;

use super::buffer::Buffer;
use super::lane::Link;
use super::socket;
use super::splice::Pipe;
use crate::net::Stream;

#[derive(Debug, Default)]
pub(super) struct Output {
    unwritten: Buffer,
    pub pipe: Option<Pipe>,
    /// Bytes in the sink's TLS buffer, at most.
    encrypted: usize,
    /// The sink has no room for bytes that are still in the source.
    awaits_room: bool,
    pub sink: Sink,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum Sink {
    #[default]
    Open,
    JustFailed,
    Gone,
}

impl Output {
    pub fn memory(&self) -> usize {
        let pipe = self.pipe.as_ref().map_or(0, Pipe::memory);
        self.unwritten.capacity() + pipe + self.encrypted
    }

    /// Writes what the sink takes, and keeps the rest. Nothing else may be waiting.
    pub fn write(&mut self, bytes: &[u8], link: &mut Link<'_, '_>) {
        if self.sink == Sink::Open {
            match socket::write(link.sink, bytes, link.cx) {
                Ok(_) if matches!(link.sink, Stream::Tls(_)) => self.encrypted = bytes.len(),
                Ok(written) => self.unwritten.append(&bytes[written..]),
                Err(_) => self.fail(),
            }
        }
    }

    /// Writes what a plaintext sink takes, keeps nothing, and returns how much that was.
    pub fn offer(&mut self, bytes: &[u8], link: &mut Link<'_, '_>) -> usize {
        let written = socket::write(link.sink, bytes, link.cx).inspect_err(|_| self.fail());
        self.awaits_room = written.as_ref().is_ok_and(|&written| written < bytes.len());
        written.unwrap_or(0)
    }

    /// Whether the sink may be too full for a TLS record. If so, the lane waits for room.
    pub fn lacks_room(&mut self, link: &Link<'_, '_>) -> bool {
        self.awaits_room = self.sink == Sink::Open && !socket::has_room(link.sink.tcp());
        self.awaits_room
    }

    pub fn is_flushed(&self) -> bool {
        self.memory() == 0 && !self.awaits_room
    }

    pub fn flush(&mut self, link: &mut Link<'_, '_>) {
        if !self.is_flushed() && self.try_flush(link).is_err() {
            self.fail();
        }
    }

    fn try_flush(&mut self, link: &mut Link<'_, '_>) -> io::Result<()> {
        let mut written = 0;
        if self.awaits_room {
            self.awaits_room = link.sink.tcp().poll_write_ready(link.cx)?.is_pending();
        } else if let Some(mut pipe) = self.pipe.take() {
            written = pipe.drain(link.sink.tcp(), link.cx)?;
            self.pipe = pipe.keep_if_filled();
        } else if !self.unwritten.is_empty() {
            written = socket::write(link.sink, self.unwritten.bytes(), link.cx)?;
            self.unwritten.advance(written);
        } else if socket::poll_flush(link.sink, link.cx)?.is_ready() {
            written = std::mem::take(&mut self.encrypted);
        }
        if written > 0 {
            link.work.add(0);
        }
        Ok(())
    }

    fn fail(&mut self) {
        *self = Self { sink: Sink::JustFailed, ..Self::default() };
    }
}
