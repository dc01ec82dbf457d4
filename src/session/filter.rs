//! What a feature implements to take part in connections. docs/architecture.md has an example.

use std::borrow::Cow;
use std::fmt::Debug;
use std::sync::Arc;
use std::time::Instant;

use super::{Close, Edits, Shared, Side};
use crate::cluster::rewrite::RewriteError;
use crate::flow::{Account, Pause};
use crate::registry::ConnectionMetrics;
use crate::wire::{Api, Landmark, Malformed, ReadError, Reader, RequestHead};

/// The most of a request that weir waits for memory to hold, so that a filter can judge it.
pub(crate) const LONGEST_HELD: usize = 1024 * 1024;

/// A feature's part that all connections share. Its answers are read anew at each reload, and
/// when it calls [`Shared::ask_filters_again`].
pub(crate) trait Filter: Debug + Send + Sync {
    /// Whether it must see requests of this API. One that no filter wants costs a look-up.
    fn wants(&self, api: Api) -> bool;

    /// Whether clients are not to be told that the broker has this API.
    fn hides(&self, _api: Api) -> bool {
        false
    }

    /// The newest version of this API that clients may be offered.
    fn last_version(&self, _api: Api) -> i16 {
        i16::MAX
    }

    /// Whether it keeps some requests from the broker, so that a client gains by deceiving it.
    fn is_guard(&self) -> bool {
        false
    }

    /// Whether a reload attaches it to open connections at once, and not at their next request.
    fn wants_open_connections(&self) -> bool {
        false
    }

    /// Called at the first request of a connection that it wants.
    fn attach(
        self: Arc<Self>,
        shared: &Arc<Shared>,
        connection: &Arc<ConnectionMetrics>,
        now: Instant,
    ) -> Box<dyn Attached>;
}

/// A feature's part in one connection. It does no I/O, and every method is optional.
///
/// A request is judged, perhaps several times, and then admitted once. The filter is told of the
/// rest of that exchange only if it asks to [`Follow`] it. Replies come in the order of requests.
#[expect(unused_variables)]
pub(crate) trait Attached: Debug + Send {
    /// Decides on a request whose head has arrived. [`ReadError::Short`] asks for more of it.
    fn judge(&mut self, request: &Request<'_>) -> Result<Verdict, Objection> {
        Ok(Verdict::Forward)
    }

    /// The request goes ahead. It shows the edits of the filters before this one.
    fn admit(&mut self, request: &Request<'_>, edits: &mut Edits) -> Result<Follow, Objection> {
        Ok(Follow::NOTHING)
    }

    /// Returns new bytes for the end of the landmark, if the broker must not see it as it is.
    fn request_landmark(&mut self, landmark: &Landmark<'_>) -> Result<Option<Patch>, Objection> {
        Ok(None)
    }

    /// Returns the answer, if this filter swallowed the request.
    fn end_request(&mut self) -> Option<LocalReply> {
        None
    }

    /// Decides how a reply goes on, and is asked again as more of it has `arrived`.
    fn judge_reply(&mut self, reply: &Reply, arrived: &[u8]) -> Handling {
        Handling::Stream
    }

    /// `is_held` says that the reply is held as this filter asked, so `edit_reply` will follow.
    fn begin_reply(&mut self, reply: &Reply, is_held: bool) {}

    /// A reply of this version with only the entries that `edit_reply` will add. Earlier filters
    /// are shown its landmarks, so that they know all that the client is told.
    fn added_entries(&self) -> Option<(i16, &[u8])> {
        None
    }

    /// Returns new bytes for the end of the landmark, if the client must not see it as it is.
    fn reply_landmark(&mut self, landmark: &Landmark<'_>) -> Result<Option<Patch>, Objection> {
        Ok(None)
    }

    /// Changes a held reply, which already has weir's addresses and all patches.
    fn edit_reply(&mut self, frame: &[u8], edits: &mut Edits) -> Result<(), Objection> {
        Ok(())
    }

    fn end_reply(&mut self) {}

    /// How many of the coming record bytes may be spliced, and so never be a landmark.
    fn opaque(&self, from: Side) -> usize {
        usize::MAX
    }

    /// That many bytes have been spliced.
    fn bypass(&mut self, from: Side, length: usize) {}

    /// The settings may have changed.
    fn reload(&mut self, now: Instant) {}

    /// Why the connection must end. After a reload it ends at once, and after a request that this
    /// filter followed, once the replies in flight have come.
    fn dismissal(&self) -> Option<Close> {
        None
    }

    /// The client has closed its end. What it sent may still be on its way.
    fn client_left(&mut self) {}

    /// A request of weir's own to end the connection with, so that the broker frees something.
    fn farewell(&mut self) -> Option<Vec<u8>> {
        None
    }

    /// Whether there may be a farewell, once the replies in flight have come.
    fn has_farewell(&self) -> bool {
        false
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Request<'a> {
    pub head: RequestHead<'a>,
    /// Of the whole frame, its length included.
    pub size: usize,
    /// The start of the frame, or all of it.
    pub arrived: &'a [u8],
    /// No earlier request awaits its reply.
    pub is_alone: bool,
    pub now: Instant,
}

impl<'a> Request<'a> {
    pub fn whole(&self) -> Result<&'a [u8], ReadError> {
        self.arrived.get(..self.size).ok_or(ReadError::Short)
    }

    /// Reads from the start of the body. Its positions are those that [`Edits`] takes.
    pub fn body(&self) -> Result<Reader<'a>, ReadError> {
        let RequestHead { api, version, ref body, .. } = self.head;
        let mut reader = Reader::partial(self.arrived, self.size, api.is_flexible(version));
        reader.skip(body.position())?;
        if api.version_cap().is_none() {
            reader.skip_tags()?;
        }
        Ok(reader)
    }
}

#[derive(Debug)]
pub(crate) enum Verdict {
    Forward,
    /// Forward, but only once it has all arrived, if memory can be spared for that.
    PreferWhole,
    /// Keep it at the gate, and judge it again by that time.
    Wait(Pause, Instant),
    /// The broker and later filters never see the request, and the client gets this in its order.
    Answer(LocalReply),
    /// The same for a request of any size: follow it, and answer at its end.
    Swallow,
}

/// Which frames of an exchange a filter is told of, with their landmarks.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Follow {
    pub request: bool,
    pub reply: bool,
    /// No part of the request may go on unless the filter has seen its landmarks.
    pub is_strict: bool,
}

impl Follow {
    pub const NOTHING: Self = Self { request: false, reply: false, is_strict: false };
    pub const REQUEST: Self = Self { request: true, ..Self::NOTHING };
    pub const REPLY: Self = Self { reply: true, ..Self::NOTHING };
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Reply {
    pub api: Api,
    pub version: i16,
    /// Of the whole frame, its length included.
    pub size: usize,
    /// When its request was admitted.
    pub sent: Instant,
    pub now: Instant,
}

#[derive(Debug)]
pub(crate) enum Handling {
    Stream,
    /// Keep it from the client, with all behind it, and judge it again by that time.
    Wait(Pause, Instant),
    Close(Close),
    /// Hold it to be edited if memory can be spared for it and `extra` bytes, or else stream it.
    PreferWhole {
        extra: usize,
    },
    /// Hold it to be edited, waiting for memory if need be.
    Whole,
    /// Hold this many bytes, so that the fields which end within them can be edited.
    Start(usize),
}

/// Bytes that replace as many others, so that a frame's length stays true.
pub(crate) type Patch = Cow<'static, [u8]>;

/// A reply that weir gives itself.
#[derive(Debug)]
pub(crate) struct LocalReply {
    pub frame: Vec<u8>,
    /// Pays for a reply whose length the client can choose, until it has gone out.
    pub _memory: Option<Account>,
}

impl From<Vec<u8>> for LocalReply {
    fn from(frame: Vec<u8>) -> Self {
        Self { frame, _memory: None }
    }
}

/// Why a frame cannot go on. The session names the side that sent a malformed one.
#[derive(Debug)]
pub(crate) enum Objection {
    Read(ReadError),
    Close(Close),
}

impl From<ReadError> for Objection {
    fn from(error: ReadError) -> Self {
        Self::Read(error)
    }
}

impl From<Malformed> for Objection {
    fn from(why: Malformed) -> Self {
        Self::Read(why.into())
    }
}

impl From<Close> for Objection {
    fn from(close: Close) -> Self {
        Self::Close(close)
    }
}

impl From<RewriteError> for Objection {
    fn from(error: RewriteError) -> Self {
        match error {
            RewriteError::Read(error) => Self::Read(error),
            RewriteError::Cluster(error) => Self::Close(error.into()),
        }
    }
}
