//! Shows the session only the heads among the bytes that wait in a socket, so that all of them can
//! then be spliced. Large records would otherwise be copied in and out for the heads between them.

use std::task::{Context, Poll, ready};

use super::buffer::SCRATCH;
use super::lane::Ends;
use super::{Pipe, Socket};
use crate::session::{Moment, Pass, Session, Side, Stop};

/// Enough for a request's head, or a partition's, and the header of the batch that follows.
const FIRST_PEEK: usize = 512;
/// Where heads are closer than this, one long peek costs less than a short one for each.
const WORTH_SKIPPING: usize = 28 * 1024;
const PEEK_GROWTH: usize = 8;
/// A lane stops asking how much has arrived after finding little this many times in a row.
const TRIES_IN_VAIN: u8 = 4;
/// A long peek copies bytes in. From this many, its splice still pays by not copying them out.
const BULK: usize = 128 * 1024;
/// After finding close heads in fewer, or among edits, it copies this many long reads.
const READS_WHEN_DENSE: u8 = 64;

/// Decides which of a lane's reads begin with a survey.
#[derive(Debug)]
pub(super) struct Surveyor {
    /// `None` if the source cannot be surveyed.
    tries_left: Option<u8>,
    reads_to_copy: u8,
}

impl Surveyor {
    pub fn new<S: Socket>() -> Self {
        Self { tries_left: S::has_queue_options().then_some(0), reads_to_copy: 0 }
    }

    pub fn is_able(&self) -> bool {
        self.tries_left.is_some()
    }

    pub fn prefers_copying(&self) -> bool {
        self.reads_to_copy > 0
    }

    /// One long read suggests that more will follow.
    pub fn note_read<S: Socket>(&mut self, length: usize, rest_of_frame: usize) {
        if length >= S::Pipe::PAYS_WITH_HEADS_FROM {
            let is_long = rest_of_frame >= S::Pipe::PAYS_FROM;
            self.reads_to_copy = if is_long { 0 } else { self.reads_to_copy.saturating_sub(1) };
            if !self.prefers_copying() {
                self.allow(TRIES_IN_VAIN);
            }
        }
    }

    /// Surveys up to `most` bytes if enough are waiting, and returns a pipe to splice them through.
    pub fn poll<S: Socket>(
        &mut self,
        from: Side,
        most: usize,
        ends: &mut Ends<'_, '_, S>,
    ) -> Poll<Option<(S::Pipe, Survey)>> {
        let Some(tries @ 1..) = self.tries_left else { return Poll::Ready(None) };
        let Ends { source, session, now, cx, .. } = ends;
        let (moment, mut found) = (Moment { now: *now, waker: cx.waker() }, None);
        ready!(source.poll_survey(&mut Context::from_waker(moment.waker), |waiting| {
            let is_worthwhile = waiting >= S::Pipe::PAYS_WITH_HEADS_FROM;
            self.allow(if is_worthwhile { TRIES_IN_VAIN } else { tries - 1 });
            let Some(pipe) = is_worthwhile.then(|| S::Pipe::take(*now)).flatten() else { return 0 };
            let survey = SCRATCH.with_borrow_mut(|scratch| {
                Survey::of(&**source, waiting.min(most), (session, from), moment, scratch)
            });
            let is_bulk =
                !survey.is_edited && survey.unchanged + session.rest_of_frame(from) >= BULK;
            if survey.is_unsupported {
                self.tries_left = None;
            } else if !is_bulk && survey.is_denser_than(S::Pipe::PAYS_WITH_HEADS_FROM) {
                self.reads_to_copy = READS_WHEN_DENSE;
                self.allow(0);
            }
            found.insert((pipe, survey)).1.length()
        }));
        Poll::Ready(found)
    }

    fn allow(&mut self, tries: u8) {
        self.tries_left = self.tries_left.and(Some(tries));
    }
}

/// What the session made of the bytes that wait in a source.
#[derive(Debug, Default)]
pub(super) struct Survey {
    /// The first this many bytes go on as they are.
    pub unchanged: usize,
    /// Set if the bytes after those could not stay in the source.
    pub taken: Option<Taken>,
    is_edited: bool,
    /// This socket cannot peek past its first byte.
    is_unsupported: bool,
    peeks: usize,
    longest_skip: usize,
}

/// Bytes that were edited, or that wait at the gate. They are dealt with as if they had been read.
#[derive(Debug)]
pub(super) struct Taken {
    pub length: usize,
    pub output: Vec<u8>,
    pub unconsumed: Vec<u8>,
    pub stop: Stop,
}

impl Survey {
    /// Goes through the first `most` bytes of `source`, which have all arrived.
    fn of(
        source: &impl Socket,
        most: usize,
        (session, from): (&mut Session, Side),
        moment: Moment<'_>,
        scratch: &mut [u8],
    ) -> Self {
        let (mut survey, mut window) = (Self::default(), 0);
        loop {
            let skipped = session.opaque(from).min(most - survey.unchanged);
            if skipped > 0 {
                session.bypass(from, skipped, moment.now);
                survey.unchanged += skipped;
                survey.longest_skip = survey.longest_skip.max(skipped);
            }
            let left = most - survey.unchanged;
            if left == 0 {
                return survey;
            }
            window = if skipped < WORTH_SKIPPING { window * PEEK_GROWTH } else { 0 };
            window = window.clamp(FIRST_PEEK, scratch.len());
            let input = &mut scratch[..window.min(left)];
            survey.peeks += 1;
            if source.peek_at(survey.unchanged, input).is_err() {
                return Self { is_unsupported: true, ..survey };
            }

            let mut pass = Pass::new(input).behind_output_if(survey.unchanged > 0);
            let stop = session.pass(from, &mut pass, moment);
            if pass.is_edited() || stop == Stop::Paused {
                let output = pass.output().collect::<Vec<_>>().concat();
                let unconsumed = input[pass.consumed()..].to_vec();
                let taken = Some(Taken { length: input.len(), output, unconsumed, stop });
                return Self { taken, is_edited: pass.is_edited(), ..survey };
            }
            survey.unchanged += pass.consumed();
            let lacks_bytes = pass.consumed() == 0 || input.len() == left;
            if stop == Stop::Again || lacks_bytes {
                return survey;
            }
        }
    }

    /// Whether it met a second head, or an edit, with no gap of this many bytes before that.
    fn is_denser_than(&self, gap: usize) -> bool {
        (self.peeks > 1 || self.is_edited) && self.longest_skip < gap
    }

    /// How many of the source's bytes are spoken for.
    pub fn length(&self) -> usize {
        self.unchanged + self.taken.as_ref().map_or(0, |taken| taken.length)
    }
}
