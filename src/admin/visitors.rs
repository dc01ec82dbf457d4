//! The admin port's connections. Scrapes wait in line, and can never keep a health probe out.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use tokio::sync::{Notify, OwnedSemaphorePermit, Semaphore};
use tokio::time::sleep;

use crate::lock::lock;

/// Name look-ups need the blocking threads too.
const MOST_PAGES_AT_ONCE: usize = 2;
/// A page stays in memory until its reader has taken it.
const MOST_UNREAD_PAGES: usize = 16;
/// A stream keeps its connection for as long as its reader likes.
const MOST_STREAMS: usize = 8;
/// How long a visitor has to send its request, or to read its page, before it may be dropped.
const GRACE: Duration = Duration::from_millis(250);
/// The same to send its request, just after another has used up its grace in silence. A health
/// probe that queues behind a silent crowd waits this long for each portful of it.
const GRACE_IN_SILENT_CROWD: Duration = Duration::from_millis(20);
const LOOK_AGAIN: Duration = Duration::from_millis(10);

pub(super) struct Visitors {
    most: usize,
    /// Oldest first.
    present: Mutex<VecDeque<Arc<Visitor>>>,
    writers: Arc<Semaphore>,
    /// When a visitor was last dropped for sending no request.
    last_silence: Mutex<Option<Instant>>,
}

pub(super) struct Visitor {
    /// What it does, and since when.
    activity: Mutex<(Activity, Instant)>,
    pub dropped: Notify,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Activity {
    Asking,
    Queueing,
    Reading,
    Streaming,
}

impl Visitors {
    pub fn new(most: usize) -> Self {
        let writers = Arc::new(Semaphore::new(MOST_PAGES_AT_ONCE));
        Self { most, present: Mutex::default(), writers, last_silence: Mutex::default() }
    }

    /// Waits for room, which a visitor that is slow to ask or to read must make.
    pub async fn admit(&self) -> Arc<Visitor> {
        self.make_room(self.most, |_| true).await;
        let activity = Mutex::new((Activity::Asking, Instant::now()));
        let visitor = Arc::new(Visitor { activity, dropped: Notify::new() });
        lock(&self.present).push_back(visitor.clone());
        visitor
    }

    pub fn leave(&self, visitor: &Arc<Visitor>) {
        lock(&self.present).retain(|other| !Arc::ptr_eq(other, visitor));
    }

    /// Waits for a permit to write a page. `None` if the queue would crowd health probes out.
    pub async fn queue(&self, visitor: &Visitor) -> Option<OwnedSemaphorePermit> {
        {
            let present = lock(&self.present);
            if self.is_crowded(&present) {
                return None;
            }
            visitor.begin(Activity::Queueing);
        }
        let permit = self.writers.clone().acquire_owned().await.ok()?;
        self.make_room(MOST_UNREAD_PAGES, |activity| activity == Activity::Reading).await;
        Some(permit)
    }

    /// Lets a visitor stay for a streaming answer, unless that would crowd others out.
    pub fn stream(&self, visitor: &Visitor) -> bool {
        let present = lock(&self.present);
        let streams = present.iter().filter(|other| other.is_streaming()).count();
        let has_room = streams < MOST_STREAMS.min(self.most / 4) && !self.is_crowded(&present);
        if has_room {
            visitor.begin(Activity::Streaming);
        }
        has_room
    }

    /// Whether only the places that are kept for health probes are left.
    fn is_crowded(&self, present: &VecDeque<Arc<Visitor>>) -> bool {
        let staying = present.iter().filter(|other| other.activity().0 != Activity::Asking);
        staying.count() >= self.most / 4 * 3
    }

    /// Returns once fewer than `most` visitors count.
    async fn make_room(&self, most: usize, counts: impl Fn(Activity) -> bool) {
        while !self.try_to_make_room(most, &counts) {
            sleep(LOOK_AGAIN).await;
        }
    }

    fn try_to_make_room(&self, most: usize, counts: impl Fn(Activity) -> bool) -> bool {
        let mut present = lock(&self.present);
        if present.iter().filter(|visitor| counts(visitor.activity().0)).count() < most {
            return true;
        }
        let mut silence = lock(&self.last_silence);
        let is_crowd_silent = silence.is_some_and(|then| then.elapsed() < GRACE);
        let slowest = present.iter().position(|visitor| {
            let (activity, since) = visitor.activity();
            let grace = match activity {
                Activity::Asking if is_crowd_silent => GRACE_IN_SILENT_CROWD,
                Activity::Asking | Activity::Reading => GRACE,
                Activity::Queueing | Activity::Streaming => return false,
            };
            counts(activity) && since.elapsed() >= grace
        });
        let Some(dropped) = slowest.and_then(|index| present.remove(index)) else { return false };
        if dropped.activity().0 == Activity::Asking {
            *silence = Some(Instant::now());
        }
        dropped.dropped.notify_one();
        true
    }
}

impl Visitor {
    pub fn begin_reading(&self) {
        self.begin(Activity::Reading);
    }

    pub fn is_streaming(&self) -> bool {
        self.activity().0 == Activity::Streaming
    }

    fn begin(&self, activity: Activity) {
        *lock(&self.activity) = (activity, Instant::now());
    }

    fn activity(&self) -> (Activity, Instant) {
        *lock(&self.activity)
    }
}
