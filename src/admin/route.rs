//! What a feature is given, and gives back, when it serves a route of its own.

use std::convert::Infallible;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use bytes::Bytes;
use hyper::body::{Body, Frame};
use hyper::{Request, StatusCode};

use super::TEXT;
use crate::session::Shared;

pub(crate) struct Call<'a> {
    /// With its whole body.
    pub request: Request<Bytes>,
    /// Both ends are on loopback, and `Host` is no name that a web page could have chosen.
    pub is_local: bool,
    /// Whether `--admin-remote-status` is on.
    pub remote_status: bool,
    pub shared: &'a Arc<Shared>,
}

pub(crate) enum Answer {
    Whole {
        status: StatusCode,
        content_type: &'static str,
        body: String,
    },
    /// Plain text that takes long to write, which is done away from the threads that relay.
    Slow(Box<dyn FnOnce() -> String + Send>),
    /// It has no deadline, and only a few may be open at once.
    Stream {
        content_type: &'static str,
        feed: Box<dyn Feed>,
    },
}

impl Answer {
    /// One line of plain text.
    pub fn text(status: StatusCode, line: impl std::fmt::Display) -> Self {
        Self::Whole { status, content_type: TEXT, body: format!("{line}\n") }
    }
}

/// The body of a streaming answer. It is asked for more only as fast as the caller reads.
///
/// It is dropped when a write finds the caller gone, so it should not stay silent for long.
pub(crate) trait Feed: Send {
    fn poll_next(&mut self, cx: &mut Context<'_>) -> Poll<Option<Bytes>>;
}

pub(super) struct FeedBody(pub Box<dyn Feed>);

impl Body for FeedBody {
    type Data = Bytes;
    type Error = Infallible;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, Infallible>>> {
        self.0.poll_next(cx).map(|bytes| Some(Ok(Frame::data(bytes?))))
    }
}
