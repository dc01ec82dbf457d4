//! Which topic has an id, for decisions that must be exact.
//!
//! Kafka never gives an id to a second topic, so a name that a broker has told stays true.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use dashmap::DashMap;
use tokio::sync::Notify;

use crate::lock::lock;
use crate::wire::{FieldName, Value};

type Id = [u8; 16];

/// With more, all are forgotten and asked for again.
const MOST_NAMES: usize = 32 * 1024;
/// Clients choose these ids, so any more are taken for missing.
const MOST_QUESTIONS: usize = 1024;
/// A new topic takes a moment to reach every broker.
const MISSING_FOR: Duration = Duration::from_secs(1);

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Lookup {
    Named(Arc<[u8]>),
    /// The cluster is being asked.
    Pending,
    Missing,
}

#[derive(Debug, Default)]
pub(crate) struct Catalog {
    names: DashMap<Id, Arc<[u8]>>,
    /// With the time at which the cluster did not know it, once it has been asked.
    questions: Mutex<HashMap<Id, Option<Instant>>>,
    pub has_questions: Notify,
}

impl Catalog {
    pub fn look_up(&self, id: Id, now: Instant) -> Lookup {
        if let Some(name) = self.names.get(&id) {
            return Lookup::Named(name.clone());
        }
        let mut questions = lock(&self.questions);
        match questions.get(&id) {
            Some(None) => return Lookup::Pending,
            Some(Some(asked)) if now < *asked + MISSING_FOR => return Lookup::Missing,
            None if id == [0; 16] || questions.len() >= MOST_QUESTIONS => return Lookup::Missing,
            _ => questions.insert(id, None),
        };
        self.has_questions.notify_one();
        Lookup::Pending
    }

    /// Takes a topic's entry in a broker's reply.
    pub fn learn(&self, topic: Value<'_>) {
        let id = topic.topic_id().filter(|id| *id != [0; 16] && !self.names.contains_key(id));
        if let Some((id, name)) = id.zip(topic.get(FieldName::Name).bytes())
            && topic.get(FieldName::ErrorCode).int() == Some(0)
        {
            if self.names.len() >= MOST_NAMES {
                self.names.clear();
            }
            self.names.insert(id, name.into());
        }
    }

    /// Some of the ids that the cluster is to be asked for.
    pub fn questions(&self, most: usize, now: Instant) -> Vec<Id> {
        let mut questions = lock(&self.questions);
        questions.retain(|_, asked| asked.is_none_or(|asked| now < asked + MISSING_FOR));
        questions
            .iter()
            .filter(|(_, asked)| asked.is_none())
            .map(|(&id, _)| id)
            .take(most)
            .collect()
    }

    /// Those of `ids` that have not been learnt by now are missing.
    pub fn end_questions(&self, ids: &[Id], now: Instant) {
        lock(&self.questions).extend(ids.iter().map(|&id| (id, Some(now))));
    }
}
