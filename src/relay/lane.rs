//! One direction of a connection: read, let the session decide, write.
//!
//! Bytes go through the thread's scratch buffer or pipe, and a lane owns memory only for those
//! that cannot go on at once. It reads no more until they have gone.

use std::cell::RefCell;
use std::io;
use std::ops::ControlFlow::{self, Break, Continue};
use std::task::{Context, Poll};
use std::time::Instant;

use super::buffer::Buffer;
use super::output::{Output, Sink};
use super::socket;
use super::splice::{self, Pipe};
use crate::flow::Headroom;
use crate::metrics::Side;
use crate::net::Stream;
use crate::session::{Close, Pass, Session, Stop, Turn};

const SCRATCH_BYTES: usize = 256 * 1024;
/// What is left of a read is copied in front of the next one, up to this size.
const CARRIED_BYTES: usize = 1024;
/// Below this, copying is cheaper than the splice's page accounting.
const SPLICE_FROM: usize = 64 * 1024;
/// After a large body comes a head, and then probably a body that should not be copied.
const READ_AFTER_SPLICE: usize = 512;
const READ_WHEN_TIGHT: usize = 16 * 1024;
const LEAST_READ: usize = 1024;

thread_local! {
    static SCRATCH: RefCell<Box<[u8]>> = RefCell::new(vec![0; SCRATCH_BYTES].into());
}

/// How much a lane has done in this turn, in bytes and their equal in system calls.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Work(usize);

impl Work {
    const PER_STEP: usize = 16 * 1024;
    const PER_TURN: usize = 1024 * 1024;

    pub fn add(&mut self, bytes: usize) {
        self.0 += Self::PER_STEP + bytes;
    }

    pub fn is_begun(self) -> bool {
        self.0 > 0
    }

    pub fn is_spent(self) -> bool {
        self.0 >= Self::PER_TURN
    }
}

/// All that a lane works with during one turn.
pub(super) struct Link<'a, 'w> {
    pub source: &'a mut Stream,
    pub sink: &'a mut Stream,
    pub session: &'a mut Session,
    pub work: &'a mut Work,
    pub now: Instant,
    pub cx: &'a mut Context<'w>,
}

/// Where a lane came to rest.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Rest {
    AtGate,
    /// On a socket, at the end of its turn, or for good.
    Elsewhere,
}

/// Each happens once in a lane's life.
#[derive(Debug)]
pub(super) enum Event {
    SourceEnded {
        is_reset: bool,
    },
    /// TLS found fault with what arrived.
    SourceFailed(io::Error),
    Refused(Close),
    /// From now on the lane throws its output away.
    SinkFailed,
}

type Flow = Result<ControlFlow<Rest>, Event>;

#[derive(Debug)]
pub(super) struct Lane {
    from: Side,
    stop: Stop,
    unconsumed: Buffer,
    output: Output,
    has_ended: bool,
    pace: Pace,
    /// Against the memory limit.
    charged: usize,
}

/// What the last bytes suggest about the next.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Pace {
    Copying,
    Splicing,
    /// Only a few bytes have come since a large body.
    AwaitingHead,
}

impl Lane {
    pub fn new(from: Side) -> Self {
        Self {
            from,
            stop: Stop::Hungry,
            unconsumed: Buffer::default(),
            output: Output::default(),
            has_ended: false,
            pace: Pace::Copying,
            charged: 0,
        }
    }

    pub fn is_flushed(&self) -> bool {
        self.output.is_flushed()
    }

    pub fn has_ended(&self) -> bool {
        self.has_ended
    }

    /// Reads nothing more. Output is still written.
    pub fn end(&mut self) {
        self.has_ended = true;
        self.unconsumed = Buffer::default();
    }

    pub fn release(&mut self, session: &Session) {
        session.shared().memory.recharge(&mut self.charged, 0);
    }

    /// Moves bytes until it must wait, with a waker registered for whatever that is.
    pub fn pump(&mut self, link: &mut Link<'_, '_>) -> Result<Rest, Event> {
        loop {
            let flow = self.step(link);
            if matches!(
                flow,
                Err(Event::SourceEnded { .. } | Event::SourceFailed(_) | Event::Refused(_))
            ) {
                self.end();
            }
            if let Break(rest) = flow? {
                let kept = self.unconsumed.capacity().saturating_sub(link.session.held(self.from));
                link.session
                    .shared()
                    .memory
                    .recharge(&mut self.charged, kept + self.output.memory());
                return Ok(rest);
            }
        }
    }

    fn step(&mut self, link: &mut Link<'_, '_>) -> Flow {
        self.output.flush(link);
        link.session.set_output_waiting(self.from, !self.is_flushed(), link.now);
        if self.output.sink == Sink::JustFailed {
            self.output.sink = Sink::Gone;
            return Err(Event::SinkFailed);
        }
        if !self.is_flushed() || self.has_ended || link.work.is_spent() {
            return Ok(Break(Rest::Elsewhere));
        }
        if self.stop != Stop::Hungry
            || (self.from == Side::Broker && link.session.has_local_reply())
        {
            return self.pass_unconsumed(link);
        }
        if !link.session.gate(self.from).is_open() {
            return Ok(Break(Rest::AtGate));
        }
        let opaque = link.session.opaque(self.from);
        match link.session.shared().memory.headroom() {
            Headroom::Ample(limit) => {
                self.splice(limit, link).unwrap_or_else(|| self.copy(limit, link))
            }
            _ if opaque > LEAST_READ && self.is_direct(link) => self.copy_what_fits(opaque, link),
            // TLS gives a whole record or nothing, so it stays in the socket until it can go on.
            _ if matches!(link.source, Stream::Tls(_)) && self.output.lacks_room(link) => {
                Ok(Continue(()))
            }
            Headroom::Tight => self.copy(opaque.clamp(LEAST_READ, READ_WHEN_TIGHT), link),
            Headroom::None => self.copy(LEAST_READ, link),
        }
    }

    /// Whether opaque bytes leave just as they come.
    fn is_direct(&self, link: &Link<'_, '_>) -> bool {
        matches!((&*link.source, &*link.sink), (Stream::Plain(_), Stream::Plain(_)))
            && self.output.sink == Sink::Open
    }

    /// Takes from the source only what the sink has accepted, which needs no memory at all.
    fn copy_what_fits(&mut self, opaque: usize, link: &mut Link<'_, '_>) -> Flow {
        SCRATCH.with_borrow_mut(|scratch| {
            let window = &mut scratch[..opaque.min(SCRATCH_BYTES)];
            let length = match arrived(socket::poll_peek(link.source.tcp(), window, link.cx))? {
                Continue(length) => length,
                Break(rest) => return Ok(Break(rest)),
            };
            let taken = self.output.offer(&window[..length], link);
            // They have gone out, so reading them again later would send them twice.
            socket::discard(link.source.tcp(), &mut window[..taken])
                .map_err(|_| Event::SourceEnded { is_reset: true })?;
            self.note_bypass(taken, link);
            Ok(Continue(()))
        })
    }

    fn note_bypass(&mut self, length: usize, link: &mut Link<'_, '_>) {
        link.work.add(length);
        link.session.bypass(self.from, length, link.now);
        // The end of a frame may close the gate or free the way for a local reply.
        self.stop = Stop::Again;
    }

    /// Moves opaque bytes from socket to socket inside the kernel, if that can be done and pays.
    fn splice(&mut self, limit: usize, link: &mut Link<'_, '_>) -> Option<Flow> {
        let opaque = link.session.opaque(self.from);
        let least = if self.pace == Pace::Splicing { READ_AFTER_SPLICE } else { SPLICE_FROM };
        if opaque < least || limit < splice::PIPE_BYTES || !self.is_direct(link) {
            return None;
        }
        let mut pipe = Pipe::take(link.now)?;
        self.pace = Pace::Splicing;
        let filled = pipe.poll_fill(link.source.tcp(), opaque.min(limit), link.cx);
        self.output.pipe = pipe.keep_if_filled();
        Some(arrived(filled).map(|flow| flow.map_continue(|length| self.note_bypass(length, link))))
    }

    fn copy(&mut self, limit: usize, link: &mut Link<'_, '_>) -> Flow {
        let expects_head =
            self.pace != Pace::Copying && link.session.opaque(self.from) < READ_AFTER_SPLICE;
        let limit = if expects_head { READ_AFTER_SPLICE } else { limit };
        SCRATCH.with_borrow_mut(|scratch| {
            let carried =
                Some(self.unconsumed.bytes()).filter(|bytes| bytes.len() <= CARRIED_BYTES);
            let start = carried.map_or(0, <[u8]>::len);
            let read = socket::poll_read(link.source, &mut scratch[start..], limit, link.cx);
            let length = match arrived(read)? {
                Continue(length) => length,
                Break(rest) => return Ok(Break(rest)),
            };
            link.work.add(length);
            self.pace =
                if expects_head && length < limit { Pace::AwaitingHead } else { Pace::Copying };
            let Some(carried) = carried else {
                self.unconsumed.append(&scratch[..length]);
                return self.pass_unconsumed(link);
            };
            scratch[..start].copy_from_slice(carried);
            let input = &scratch[..start + length];
            let (consumed, flow) = self.pass(input, link);
            self.unconsumed = Buffer::default();
            self.unconsumed.append(&input[consumed..]);
            flow
        })
    }

    fn pass_unconsumed(&mut self, link: &mut Link<'_, '_>) -> Flow {
        let mut input = std::mem::take(&mut self.unconsumed);
        let (consumed, flow) = self.pass(input.bytes(), link);
        input.advance(consumed);
        self.unconsumed = input;
        flow
    }

    /// Returns how much of `input` was consumed, whatever else happened.
    fn pass(&mut self, input: &[u8], link: &mut Link<'_, '_>) -> (usize, Flow) {
        let mut pass = Pass::new(input);
        let turn = Turn { now: link.now, waker: link.cx.waker() };
        let stop = link.session.pass(self.from, &mut pass, turn);
        let has_output = !pass.output().is_empty();
        if has_output {
            link.work.add(0);
            self.output.write(pass.output(), link);
        }
        let flow = stop.map_err(Event::Refused).map(|stop| {
            self.stop = stop;
            if stop == Stop::Paused && !has_output { Break(Rest::AtGate) } else { Continue(()) }
        });
        (pass.consumed(), flow)
    }
}

/// Sorts the outcome of a read.
fn arrived(read: Poll<io::Result<usize>>) -> Result<ControlFlow<Rest, usize>, Event> {
    match read {
        Poll::Pending => Ok(Break(Rest::Elsewhere)),
        Poll::Ready(Ok(0)) => Err(Event::SourceEnded { is_reset: false }),
        Poll::Ready(Ok(length)) => Ok(Continue(length)),
        Poll::Ready(Err(error)) if error.kind() == io::ErrorKind::InvalidData => {
            Err(Event::SourceFailed(error))
        }
        Poll::Ready(Err(_)) => Err(Event::SourceEnded { is_reset: true }),
    }
}
