//! What one watcher asks for, and the lines that wait for it.

use std::sync::Mutex;
use std::task::Waker;

use serde::Serialize;

use crate::admin::exchange::{Gap, Selection};
use crate::lock::lock;
use crate::pattern::matches;
use crate::wire::Api;

/// Lines beyond this are dropped, so that a slow watcher holds nothing up.
const MOST_WAITING_BYTES: usize = 256 * 1024;

#[derive(Debug)]
pub(super) struct Watcher {
    pub selection: Selection,
    /// `None` once it has left. Requests in flight may still know it.
    queue: Mutex<Option<Queue>>,
}

#[derive(Debug, Default)]
struct Queue {
    lines: Vec<u8>,
    /// Lines that were dropped since these were last taken.
    lost: u64,
    reader: Option<Waker>,
}

impl Watcher {
    pub fn new(selection: Selection) -> Self {
        Self { selection, queue: Mutex::new(Some(Queue::default())) }
    }

    pub fn wants(&self, api: Api) -> bool {
        self.selection.apis.is_empty() || self.selection.apis.contains(&api)
    }

    pub fn wants_client(&self, id: &str) -> bool {
        self.selection.clients.is_empty() || fits(&self.selection.clients, id)
    }

    /// Queues a line, which `None` says could not be made. Returns whether it was lost.
    pub fn offer(&self, line: Option<&impl Serialize>) -> bool {
        let mut queue = lock(&self.queue);
        let Some(queue) = &mut *queue else { return false };
        let line = line.filter(|_| queue.lines.len() < MOST_WAITING_BYTES);
        match line {
            Some(line) => queue.push(line),
            None => queue.lost += 1,
        }
        queue.reader.take().into_iter().for_each(Waker::wake);
        line.is_none()
    }

    /// Returns all that waits, or else has `reader` woken when something does.
    pub fn take_lines(&self, reader: &Waker) -> Option<Vec<u8>> {
        let mut queue = lock(&self.queue);
        let queue = queue.as_mut()?;
        if let lost @ 1.. = std::mem::take(&mut queue.lost) {
            queue.push(&Gap { lost });
        }
        if queue.lines.is_empty() {
            queue.reader = Some(reader.clone());
            return None;
        }
        Some(std::mem::take(&mut queue.lines))
    }

    pub fn leave(&self) {
        *lock(&self.queue) = None;
    }
}

impl Queue {
    fn push(&mut self, line: &impl Serialize) {
        // Strings, numbers and lists of them always serialise.
        let _ = serde_json::to_writer(&mut self.lines, line);
        self.lines.push(b'\n');
    }
}

pub(super) fn fits(patterns: &[String], name: &str) -> bool {
    patterns.iter().any(|pattern| matches(pattern, name))
}
