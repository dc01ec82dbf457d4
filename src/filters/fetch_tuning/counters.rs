//! What fetch tuning has done.

use crate::admin::Page;
use crate::metrics::Figure;

#[derive(Debug, Default)]
pub(super) struct Counters {
    pub unfollowed: Figure,
    pub waits_shortened: Figure,
    pub reordered: Figure,
    pub incremental: Figure,
    pub replies_filled: Figure,
    pub sessions_opened: Figure,
    pub sessions_refused: Figure,
    pub sessions_lost: Figure,
    pub sessions_closed: Figure,
}

impl Counters {
    pub fn write(&self, page: &mut Page) {
        for (name, help, figure) in [
            (
                "weir_fetch_unfollowed_total",
                "Fetches that weir could not follow.",
                &self.unfollowed,
            ),
            (
                "weir_fetch_shortened_total",
                "Fetches sent with a shorter wait.",
                &self.waits_shortened,
            ),
            ("weir_fetch_reordered_total", "Fetches sent in order of lag.", &self.reordered),
            (
                "weir_fetch_incremental_total",
                "Full fetches sent as their changes.",
                &self.incremental,
            ),
            ("weir_fetch_filled_total", "Incremental replies made full.", &self.replies_filled),
        ] {
            page.counter(name, help);
            page.sample(&[], figure.get());
        }
        page.counter("weir_fetch_sessions_total", "What became of weir's own fetch sessions.");
        for (event, figure) in [
            ("opened", &self.sessions_opened),
            ("refused", &self.sessions_refused),
            ("lost", &self.sessions_lost),
            ("closed", &self.sessions_closed),
        ] {
            page.sample(&[("event", event)], figure.get());
        }
    }
}
