//! `/tap`: a live line for each request and its reply, for as long as somebody watches.

mod batches;
mod connection;
mod draft;
mod watcher;

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll};
use std::time::{Duration, Instant};

use bytes::Bytes;
use hyper::{Method, StatusCode};
use tokio::sync::Semaphore;
use tokio::time::{Interval, MissedTickBehavior, interval};

use super::{Feature, FilterSettings};
use crate::admin::exchange::{LINES_TYPE, Selection};
use crate::admin::{Answer, Call, Feed, Page, Report};
use crate::lock::lock;
use crate::metrics::Metrics;
use crate::registry::ConnectionMetrics;
use crate::session::Shared;
use crate::session::filter::{Attached, Filter};
use crate::wire::Api;
use connection::Tapped;
use watcher::Watcher;

/// For the lines of all requests that await their replies.
const DRAFT_MEMORY: usize = 8 << 20;
/// Only a write shows that a watcher has left, so an idle one is sent empty lines.
const HEARTBEAT: Duration = Duration::from_millis(250);

#[derive(Debug)]
pub(super) struct Tap {
    watchers: Mutex<Vec<Arc<Watcher>>>,
    draft_memory: Arc<Semaphore>,
    lost_lines: AtomicU64,
}

impl Default for Tap {
    fn default() -> Self {
        let draft_memory = Arc::new(Semaphore::new(DRAFT_MEMORY));
        Self { watchers: Mutex::default(), draft_memory, lost_lines: AtomicU64::new(0) }
    }
}

impl Tap {
    fn watchers_of(&self, api: Api, client_id: &str) -> Vec<Arc<Watcher>> {
        let fits = |watcher: &&Arc<Watcher>| watcher.wants(api) && watcher.wants_client(client_id);
        lock(&self.watchers).iter().filter(fits).cloned().collect()
    }

    fn change_watchers(&self, shared: &Shared, change: impl FnOnce(&mut Vec<Arc<Watcher>>)) {
        change(&mut lock(&self.watchers));
        shared.ask_filters_again();
    }
}

impl Feature for Tap {
    fn configure(&self, _: &FilterSettings) {}
}

impl Filter for Tap {
    fn wants(&self, api: Api) -> bool {
        lock(&self.watchers).iter().any(|watcher| watcher.wants(api))
    }

    fn attach(
        self: Arc<Self>,
        shared: &Arc<Shared>,
        connection: &Arc<ConnectionMetrics>,
        _: Instant,
    ) -> Box<dyn Attached> {
        Box::new(Tapped::new(self, shared.clone(), connection.clone()))
    }
}

impl Report for Tap {
    fn write_metrics(&self, page: &mut Page, _: &Metrics) {
        page.gauge("weir_tap_watchers", "Open requests for /tap.");
        page.sample(&[], lock(&self.watchers).len());
        page.counter("weir_tap_lost_lines_total", "Lines that a watcher of /tap was not sent.");
        page.sample(&[], self.lost_lines.load(Relaxed));
    }

    fn routes(&self) -> &'static [&'static str] {
        &["/tap"]
    }

    fn answer(self: Arc<Self>, call: Call<'_>) -> Answer {
        if call.request.method() != Method::GET {
            return Answer::text(StatusCode::METHOD_NOT_ALLOWED, "use GET");
        } else if !call.is_local && !call.remote_status {
            let why = "/tap is for loopback only: run weir with --admin-remote-status";
            return Answer::text(StatusCode::FORBIDDEN, why);
        }
        let watcher = match Selection::from_query(call.request.uri().query().unwrap_or_default()) {
            Ok(selection) => Arc::new(Watcher::new(selection)),
            Err(why) => return Answer::text(StatusCode::BAD_REQUEST, why),
        };
        self.change_watchers(call.shared, |watchers| watchers.push(watcher.clone()));
        let mut heartbeat = interval(HEARTBEAT);
        heartbeat.set_missed_tick_behavior(MissedTickBehavior::Delay);
        let feed = Box::new(Watch { tap: self, shared: call.shared.clone(), watcher, heartbeat });
        Answer::Stream { content_type: LINES_TYPE, feed }
    }
}

/// A watcher's place among the others, and its lines as the admin port takes them.
struct Watch {
    tap: Arc<Tap>,
    shared: Arc<Shared>,
    watcher: Arc<Watcher>,
    heartbeat: Interval,
}

impl Feed for Watch {
    fn poll_next(&mut self, cx: &mut Context<'_>) -> Poll<Option<Bytes>> {
        if let Some(lines) = self.watcher.take_lines(cx.waker()) {
            self.heartbeat.reset();
            return Poll::Ready(Some(lines.into()));
        }
        self.heartbeat.poll_tick(cx).map(|_| Some(Bytes::from_static(b"\n")))
    }
}

impl Drop for Watch {
    fn drop(&mut self) {
        self.watcher.leave();
        let is_other = |other: &Arc<Watcher>| !Arc::ptr_eq(other, &self.watcher);
        self.tap.change_watchers(&self.shared, |watchers| watchers.retain(is_other));
    }
}
