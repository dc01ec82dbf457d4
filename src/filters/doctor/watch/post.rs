//! The doctor's place in a connection. A [`Watch`] is there only while it has something to follow,
//! since most connections of a gateway are idle.

use std::time::{Duration, Instant};

use super::{Watch, is_read_whole};
use crate::filters::doctor::notes::Notebook;
use crate::session::Edits;
use crate::session::filter::{
    Attached, Follow, Handling, Objection, Patch, Reply, Request, Verdict,
};
use crate::wire::{Api, Landmark};

/// Longer requests and replies stream, and only their errors are noted.
const LONGEST_READ: usize = 512 * 1024;

/// A producer that closes this soon, with no more records than this, was hardly worth its start.
const SHORT_LIFE: Duration = Duration::from_secs(10);
const FEW_RECORDS: u8 = 20;

/// It has either the notebook, or the watch that has borrowed it.
#[derive(Debug)]
pub(in crate::filters::doctor) struct Post {
    notebook: Option<Notebook>,
    watch: Option<Box<Watch>>,
    /// When the first and the latest exchange began, in microseconds of the connection's life.
    first: u32,
    latest: u32,
    replies_due: u32,
    /// Those that earlier watches counted, as far as a byte holds them.
    records: u8,
}

impl Post {
    pub fn new(notebook: Notebook, now: Instant) -> Self {
        notebook.write(now, |notes| notes.conduct.is_new = true);
        let first = age(&notebook, now);
        Self {
            notebook: Some(notebook),
            watch: None,
            first,
            latest: first,
            replies_due: 0,
            records: 0,
        }
    }

    fn watch(&mut self, now: Instant) -> Option<&mut Watch> {
        if let Some(notebook) = self.notebook.take() {
            self.watch = Some(Box::new(Watch::new(notebook, now)));
        }
        self.watch.as_deref_mut()
    }

    fn end_watch_if_idle(&mut self) {
        if self.replies_due == 0 && !self.watch.as_deref().is_some_and(Watch::remembers) {
            self.end_watch();
        }
    }

    fn end_watch(&mut self) {
        if let Some(watch) = self.watch.take() {
            self.records =
                self.records.saturating_add(watch.produces.records.try_into().unwrap_or(u8::MAX));
            self.latest = age(&watch.notebook, watch.now);
            self.notebook = Some(watch.notebook);
        }
    }
}

fn age(notebook: &Notebook, now: Instant) -> u32 {
    now.saturating_duration_since(notebook.connection.opened)
        .as_micros()
        .try_into()
        .unwrap_or(u32::MAX)
}

impl Attached for Post {
    fn judge(&mut self, request: &Request<'_>) -> Result<Verdict, Objection> {
        let wants_whole = is_read_whole(request.head.api) && request.size <= LONGEST_READ;
        Ok(if wants_whole { Verdict::PreferWhole } else { Verdict::Forward })
    }

    fn admit(&mut self, request: &Request<'_>, edits: &mut Edits) -> Result<Follow, Objection> {
        let Some(watch) = self.watch(request.now) else { return Ok(Follow::NOTHING) };
        let follow = watch.admit(request, edits)?;
        if follow.reply {
            self.replies_due = self.replies_due.saturating_add(request.head.expects_reply.into());
        } else {
            self.end_watch_if_idle();
        }
        Ok(follow)
    }

    fn request_landmark(&mut self, landmark: &Landmark<'_>) -> Result<Option<Patch>, Objection> {
        self.watch.as_mut().map_or(Ok(None), |watch| watch.request_landmark(landmark))
    }

    fn judge_reply(&mut self, reply: &Reply, _: &[u8]) -> Handling {
        if matches!(reply.api, Api::SYNC_GROUP | Api::OFFSET_FETCH) && reply.size <= LONGEST_READ {
            return Handling::PreferWhole { extra: 0 };
        }
        Handling::Stream
    }

    fn begin_reply(&mut self, reply: &Reply, is_held: bool) {
        self.watch(reply.now).into_iter().for_each(|watch| watch.begin_reply(reply, is_held));
    }

    fn reply_landmark(&mut self, landmark: &Landmark<'_>) -> Result<Option<Patch>, Objection> {
        self.watch.as_mut().map_or(Ok(None), |watch| watch.reply_landmark(landmark))
    }

    fn edit_reply(&mut self, frame: &[u8], edits: &mut Edits) -> Result<(), Objection> {
        self.watch.as_mut().map_or(Ok(()), |watch| watch.edit_reply(frame, edits))
    }

    fn end_reply(&mut self) {
        let Some(watch) = &mut self.watch else { return };
        watch.end_reply();
        self.replies_due = self.replies_due.saturating_sub(1);
        self.end_watch_if_idle();
    }
}

impl Drop for Post {
    fn drop(&mut self) {
        self.end_watch();
        let Some(notebook) = &self.notebook else { return };
        let opened = notebook.connection.opened;
        let [first, latest] =
            [self.first, self.latest].map(|age| opened + Duration::from_micros(age.into()));
        let is_short =
            self.latest < u32::MAX && latest - first < SHORT_LIFE && opened.elapsed() < SHORT_LIFE;
        if is_short && (1..=FEW_RECORDS).contains(&self.records) {
            notebook.write(latest, |notes| notes.conduct.short_life = Some(first..latest));
        }
    }
}
