//! One direction of a connection: read, let the session decide, write.
//!
//! Bytes go through the thread's scratch buffer or pipe, and a lane owns memory only for those
//! that cannot go on at once. It reads no more until they have gone.

use std::io;
use std::ops::ControlFlow::{self, Break, Continue};
use std::task::{Context, Poll};
use std::time::Instant;

use super::buffer::{Buffer, SCRATCH, SCRATCH_BYTES};
use super::doze::Doze;
use super::output::{Output, Sink};
use super::survey::Surveyor;
use super::tls::LONGEST_RECORD;
use super::{Pipe, Socket};
use crate::flow::{Backlog, Headroom, Memory};
use crate::net::tls::explain_break;
use crate::session::{Event, Moment, Pass, Session, Side, Stop};

/// What is left of a read is copied in front of the next one, up to this size.
const CARRIED_BYTES: usize = 1024;
/// After a large body comes a head, and then probably a body that should not be copied.
const READ_AFTER_SPLICE: usize = 512;
const READ_WHEN_TIGHT: usize = 16 * 1024;
const LEAST_READ: usize = 1024;
/// Kafka's default limits put many frames just over 1 MiB. Their ends should not need another turn.
const LONGEST_SURVEY: usize = 1280 * 1024;

/// How much a lane has done in this wake-up, in bytes and their equal in system calls.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Work(usize);

impl Work {
    const PER_STEP: usize = 16 * 1024;
    const PER_WAKE_UP: usize = 1024 * 1024;

    pub fn add(&mut self, bytes: usize) {
        self.0 += Self::PER_STEP + bytes;
    }

    pub fn is_begun(self) -> bool {
        self.0 > 0
    }

    pub fn is_spent(self) -> bool {
        self.0 >= Self::PER_WAKE_UP
    }
}

/// All that a lane works with during one wake-up.
pub(super) struct Ends<'a, 'w, S> {
    pub source: &'a mut S,
    pub sink: &'a mut S,
    pub session: &'a mut Session,
    pub work: &'a mut Work,
    pub now: Instant,
    pub cx: &'a mut Context<'w>,
}

/// Where a lane came to rest.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Rest {
    AtGate,
    /// On a socket, at the end of its share of the thread, or for good.
    Elsewhere,
}

type Flow = Result<ControlFlow<Rest>, Event>;

#[derive(Debug)]
pub(super) struct Lane<S: Socket> {
    from: Side,
    stop: Stop,
    unconsumed: Buffer,
    output: Output<S>,
    pace: Pace,
    surveyor: Surveyor,
    doze: Doze,
    backlog: Backlog,
}

/// What the last bytes suggest about the next.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Pace {
    Copying,
    Splicing,
    /// Only a few bytes have come since a large body.
    AwaitingHead,
}

impl<S: Socket> Lane<S> {
    pub fn new(from: Side, memory: &Memory) -> Self {
        Self {
            from,
            stop: Stop::Hungry,
            unconsumed: Buffer::default(),
            output: Output::new(Sink::Open),
            pace: Pace::Copying,
            surveyor: Surveyor::new::<S>(),
            doze: Doze::AWAKE,
            backlog: memory.backlog(),
        }
    }

    /// Moves bytes until it must wait, with a waker registered for whatever that is.
    pub fn pump(&mut self, ends: &mut Ends<'_, '_, S>) -> Rest {
        loop {
            match self.step(ends) {
                Ok(Continue(())) => {}
                Ok(Break(rest)) => {
                    let held = ends.session.held(self.from);
                    let kept = self.unconsumed.capacity().saturating_sub(held);
                    self.backlog.set(kept + self.output.memory());
                    return rest;
                }
                Err(event) => ends.session.report(self.from, event, ends.now),
            }
        }
    }

    /// Ends a wake-up, and returns whether the source will sit on bytes that arrive. After one that
    /// only a timer caused, it will not.
    pub fn doze(&mut self, source: &mut S, session: &Session, work: Work, is_due: bool) -> bool {
        if work.is_begun() {
            self.doze.until(self.promised(source, session), source);
        } else if is_due {
            self.end_doze(source);
        }
        self.doze.is_on()
    }

    pub fn end_doze(&mut self, source: &mut S) {
        self.doze.until(0, source);
    }

    /// How much of its frame the source has yet to give, if the lane can sleep until then.
    fn promised(&self, source: &S, session: &Session) -> usize {
        // A lane that copies because heads are close together gains nothing from larger steps.
        if !S::has_queue_options() || self.surveyor.prefers_copying() {
            return 0;
        }
        // rustls may already hold most of a record, which the socket will not deliver again.
        let in_tls = if source.is_encrypted() { LONGEST_RECORD } else { 0 };
        session.rest_of_frame(self.from).saturating_sub(self.unconsumed.bytes().len() + in_tls)
    }

    fn step(&mut self, ends: &mut Ends<'_, '_, S>) -> Flow {
        self.output.flush(ends);
        ends.session.set_output_waiting(self.from, !self.output.is_flushed(), ends.now);
        if self.output.sink == Sink::JustFailed {
            self.output.sink = Sink::Gone;
            return Err(Event::SinkFailed);
        }
        if ends.session.has_ended(self.from) {
            self.unconsumed = Buffer::default();
            return Ok(Break(Rest::Elsewhere));
        }
        if !self.output.is_flushed() || ends.work.is_spent() {
            return Ok(Break(Rest::Elsewhere));
        }
        if self.stop != Stop::Hungry
            || (self.from == Side::Broker && ends.session.has_local_reply())
        {
            return self.pass_unconsumed(ends);
        }
        if !ends.session.gate(self.from).is_open() {
            return Ok(Break(Rest::AtGate));
        }
        let opaque = ends.session.opaque(self.from);
        match ends.session.shared().memory.headroom() {
            Headroom::Ample(limit) if self.can_survey(ends) => {
                self.survey(limit, ends).unwrap_or_else(|| self.copy(limit, ends))
            }
            Headroom::Ample(limit) => {
                self.splice(limit, ends).unwrap_or_else(|| self.copy(limit, ends))
            }
            _ if opaque > LEAST_READ && self.is_direct(ends) => self.copy_what_fits(opaque, ends),
            // TLS gives a whole record or nothing, so it stays in the socket until it can go on.
            _ if ends.source.is_encrypted() && self.output.lacks_room(ends.sink) => {
                Ok(Continue(()))
            }
            Headroom::Tight => self.copy(opaque.clamp(LEAST_READ, READ_WHEN_TIGHT), ends),
            Headroom::None => self.copy(LEAST_READ, ends),
        }
    }

    /// Whether opaque bytes leave just as they come.
    fn is_direct(&self, ends: &Ends<'_, '_, S>) -> bool {
        !ends.source.is_encrypted() && !ends.sink.is_encrypted() && self.output.sink == Sink::Open
    }

    /// Takes from the source only what the sink has accepted, which needs no memory at all.
    fn copy_what_fits(&mut self, opaque: usize, ends: &mut Ends<'_, '_, S>) -> Flow {
        SCRATCH.with_borrow_mut(|scratch| {
            let window = &mut scratch[..opaque.min(SCRATCH_BYTES)];
            let length = match arrived(ends.source.poll_peek(window, ends.cx))? {
                Continue(length) => length,
                Break(rest) => return Ok(Break(rest)),
            };
            let taken = self.output.offer(&window[..length], ends);
            // They have gone out, so reading them again later would send them twice.
            ends.source
                .discard(&mut window[..taken])
                .map_err(|_| Event::Ended { is_reset: true })?;
            self.note_bypass(taken, ends);
            Ok(Continue(()))
        })
    }

    fn note_bypass(&mut self, length: usize, ends: &mut Ends<'_, '_, S>) {
        ends.work.add(length);
        ends.session.bypass(self.from, length, ends.now);
        ends.session.count(self.from, length);
        // The end of a frame may close the gate or free the way for a local reply.
        self.stop = Stop::Again;
    }

    fn can_survey(&self, ends: &Ends<'_, '_, S>) -> bool {
        self.surveyor.is_able() && self.is_direct(ends) && ends.session.trusts_peeks(self.from)
    }

    /// Lets the session peek at what has arrived and has it all spliced, if there is enough of it.
    fn survey(&mut self, limit: usize, ends: &mut Ends<'_, '_, S>) -> Option<Flow> {
        if !self.unconsumed.is_empty() || limit < S::Pipe::BYTES {
            return None;
        }
        let Poll::Ready(found) = self.surveyor.poll(self.from, limit.min(LONGEST_SURVEY), ends)
        else {
            return Some(Ok(Break(Rest::Elsewhere)));
        };
        let (pipe, survey) = found?;
        let (length, mut output, mut stop) = (survey.length(), Vec::new(), Stop::Again);
        if let Some(taken) = survey.taken {
            (output, self.unconsumed, stop) = (taken.output, taken.unconsumed.into(), taken.stop);
        }
        ends.session.count(self.from, survey.unchanged + output.len());
        self.output.plan(pipe, survey.unchanged, length - survey.unchanged, output);
        if length == 0 && !ends.session.has_ended(self.from) {
            return None;
        }
        ends.work.add(length);
        self.stop = stop;
        Some(Ok(Continue(())))
    }

    /// Moves opaque bytes from socket to socket inside the kernel, if that can be done and pays.
    fn splice(&mut self, limit: usize, ends: &mut Ends<'_, '_, S>) -> Option<Flow> {
        let opaque = ends.session.opaque(self.from);
        let least =
            if self.pace == Pace::Splicing { READ_AFTER_SPLICE } else { S::Pipe::PAYS_FROM };
        if opaque < least || limit < S::Pipe::BYTES || !self.is_direct(ends) {
            return None;
        }
        let mut pipe = S::Pipe::take(ends.now)?;
        self.pace = Pace::Splicing;
        let filled = pipe.poll_fill(ends.source, opaque.min(limit), ends.cx);
        self.output.pipe = pipe.keep_if_filled();
        Some(arrived(filled).map(|flow| flow.map_continue(|length| self.note_bypass(length, ends))))
    }

    fn copy(&mut self, limit: usize, ends: &mut Ends<'_, '_, S>) -> Flow {
        let expects_head =
            self.pace != Pace::Copying && ends.session.opaque(self.from) < READ_AFTER_SPLICE;
        let limit = if expects_head { READ_AFTER_SPLICE } else { limit };
        SCRATCH.with_borrow_mut(|scratch| {
            let carried =
                Some(self.unconsumed.bytes()).filter(|bytes| bytes.len() <= CARRIED_BYTES);
            let start = carried.map_or(0, <[u8]>::len);
            let read = ends.source.poll_read(&mut scratch[start..], limit, ends.cx);
            let length = match arrived(read)? {
                Continue(length) => length,
                Break(rest) => return Ok(Break(rest)),
            };
            ends.work.add(length);
            self.pace =
                if expects_head && length < limit { Pace::AwaitingHead } else { Pace::Copying };
            let Some(carried) = carried else {
                self.unconsumed.append(&scratch[..length]);
                return self.pass_unconsumed(ends);
            };
            scratch[..start].copy_from_slice(carried);
            let input = &scratch[..start + length];
            let (consumed, flow) = self.pass(input, ends);
            self.surveyor.note_read::<S>(length, ends.session.rest_of_frame(self.from));
            self.unconsumed = Buffer::default();
            self.unconsumed.append(&input[consumed..]);
            flow
        })
    }

    fn pass_unconsumed(&mut self, ends: &mut Ends<'_, '_, S>) -> Flow {
        let mut input = std::mem::take(&mut self.unconsumed);
        let (consumed, flow) = self.pass(input.bytes(), ends);
        input.advance(consumed);
        self.unconsumed = input;
        flow
    }

    /// Returns how much of `input` was consumed.
    fn pass(&mut self, input: &[u8], ends: &mut Ends<'_, '_, S>) -> (usize, Flow) {
        let mut pass = Pass::new(input);
        let moment = Moment { now: ends.now, waker: ends.cx.waker() };
        self.stop = ends.session.pass(self.from, &mut pass, moment);
        if pass.has_output() {
            ends.work.add(0);
            ends.session.count(self.from, pass.output().map(<[u8]>::len).sum());
            pass.with_output(|pieces| self.output.write(pieces, ends));
        }
        let is_at_gate = self.stop == Stop::Paused && !pass.has_output();
        let flow = Ok(if is_at_gate { Break(Rest::AtGate) } else { Continue(()) });
        (pass.consumed(), flow)
    }
}

/// Sorts the outcome of a read.
fn arrived(read: Poll<io::Result<usize>>) -> Result<ControlFlow<Rest, usize>, Event> {
    match read {
        Poll::Pending => Ok(Break(Rest::Elsewhere)),
        Poll::Ready(Ok(0)) => Err(Event::Ended { is_reset: false }),
        Poll::Ready(Ok(length)) => Ok(Continue(length)),
        Poll::Ready(Err(error)) if error.kind() == io::ErrorKind::InvalidData => {
            Err(Event::BrokeOffTls(explain_break(&error)))
        }
        Poll::Ready(Err(_)) => Err(Event::Ended { is_reset: true }),
    }
}
