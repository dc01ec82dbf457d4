//! Shows the session only the heads among the bytes that wait in a socket, so that all of them can
//! then be spliced. A Fetch over many partitions would otherwise be copied in and out for its heads.

use super::Socket;
use crate::session::{Moment, Pass, Session, Side, Stop};

/// Enough for a request's head, or a partition's, and the header of the batch that follows.
const FIRST_PEEK: usize = 512;
/// Where heads are closer than this, one long peek costs less than a short one for each.
const WORTH_SKIPPING: usize = 4 * 1024;
const PEEK_GROWTH: usize = 8;

/// What the session made of the bytes that wait in a source.
#[derive(Debug, Default)]
pub(super) struct Survey {
    /// The first this many bytes go on as they are.
    pub unchanged: usize,
    /// Set if the bytes after those could not stay in the source.
    pub taken: Option<Taken>,
    /// This socket cannot peek past its first byte.
    pub is_unsupported: bool,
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
    pub fn of(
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
            }
            let left = most - survey.unchanged;
            if left == 0 {
                return survey;
            }
            window = if skipped < WORTH_SKIPPING { window * PEEK_GROWTH } else { 0 };
            window = window.clamp(FIRST_PEEK, scratch.len());
            let input = &mut scratch[..window.min(left)];
            if source.peek_at(survey.unchanged, input).is_err() {
                return Self { is_unsupported: true, ..survey };
            }

            let mut pass = Pass::new(input).behind_output_if(survey.unchanged > 0);
            let stop = session.pass(from, &mut pass, moment);
            if pass.is_edited() || stop == Stop::Paused {
                let output = pass.output().collect::<Vec<_>>().concat();
                let unconsumed = input[pass.consumed()..].to_vec();
                let taken = Some(Taken { length: input.len(), output, unconsumed, stop });
                return Self { taken, ..survey };
            }
            survey.unchanged += pass.consumed();
            let lacks_bytes = pass.consumed() == 0 || input.len() == left;
            if stop == Stop::Again || lacks_bytes {
                return survey;
            }
        }
    }

    /// How many of the source's bytes are spoken for.
    pub fn length(&self) -> usize {
        self.unchanged + self.taken.as_ref().map_or(0, |taken| taken.length)
    }
}
