//! What the operator's limits and `--read-only` make of a request. Without them, none of it runs.

use super::in_flight::Answer;
use super::screening::bad_request;
use super::{Close, Pass, Session, Step, Turn};
use crate::wire::{ReadError, RequestHead};

/// The most of a request that is held to judge it.
const LONGEST_HELD: usize = 1024 * 1024;

#[derive(Debug)]
pub(super) enum Ruling {
    Pass,
    Patch(Patch),
    /// weir gives this reply, and the broker never sees the request.
    Answer(Answer),
    /// The request is not to be admitted now.
    Stop(Step),
}

/// A change to bytes of a request that have arrived.
#[derive(Debug)]
pub(super) struct Patch {
    pub at: usize,
    pub replaces: usize,
    pub bytes: Vec<u8>,
}

#[derive(Debug, thiserror::Error)]
pub(super) enum Objection {
    #[error(transparent)]
    Read(#[from] ReadError),
    #[error("{0}")]
    Close(Close),
}

impl Session {
    pub(super) fn judge(
        &mut self,
        head: &RequestHead<'_>,
        size: usize,
        pass: &mut Pass<'_>,
        turn: Turn<'_>,
    ) -> Result<Ruling, Close> {
        // A version that weir cannot parse never reaches the broker.
        let is_too_new = head.api.version_cap().is_some_and(|cap| head.version > cap);
        if is_too_new || (self.rules.limits.is_none() && !self.rules.read_only) {
            return Ok(Ruling::Pass);
        }
        if self.rules.limits.is_some()
            && let Some(reason) = self.await_limits(head.api, size, turn.now)?
        {
            self.requests.hold.release();
            return Ok(Ruling::Stop(Step::Wait(reason)));
        }
        let ruling = match self.keep_read_only(head, size, pass) {
            Ok(Ruling::Pass) => self.cap_fetch(head).map_err(Objection::from),
            other => other,
        };
        let most = size.min(LONGEST_HELD);
        match ruling {
            Ok(ruling) => Ok(ruling),
            Err(Objection::Close(close)) => Err(close),
            Err(Objection::Read(ReadError::Malformed(why))) => Err(bad_request(why.0)),
            Err(Objection::Read(ReadError::Short)) if pass.rest().len() < most => {
                Ok(Ruling::Stop(self.requests.hold.reserve(most, pass, turn.waker)))
            }
            Err(Objection::Read(ReadError::Short)) => Err(bad_request("it is too long to check")),
        }
    }

    /// Sends the start of the request that was just admitted, up to the end of `patch`.
    pub(super) fn apply(&mut self, patch: &Patch, pass: &mut Pass<'_>, turn: Turn<'_>) {
        let length = pass.forward(patch.at) + pass.replace(patch.replaces, &patch.bytes);
        self.advance_request(length, turn.now);
    }
}
