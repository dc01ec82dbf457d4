//! What all sessions share.

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use super::Chain;
use crate::cluster::Cluster;
use crate::flow::{FlowSettings, Marks, Memory, Pauses, PrioritySettings};
use crate::lock::lock;
use crate::metrics::Metrics;
use crate::registry::Registry;
use crate::wire::Api;

/// The settings that sessions consult as they run.
#[derive(Clone, Debug)]
pub(crate) struct Rules {
    pub request_marks: Marks,
    pub byte_marks: Marks,
    pub max_request_size: usize,
    pub request_deadline: Duration,
    pub advertise_unknown_apis: bool,
    pub priorities: PrioritySettings,
    pub filters: Chain,
    /// Every connection is to close between requests.
    pub shutting_down: bool,
}

impl Rules {
    pub fn new(flow: &FlowSettings, filters: Chain, advertise_unknown_apis: bool) -> Self {
        Self {
            request_marks: flow.request_marks(),
            byte_marks: flow.byte_marks(),
            max_request_size: flow.max_request_size,
            request_deadline: flow.request_deadline,
            advertise_unknown_apis,
            priorities: flow.priorities.clone(),
            filters,
            shutting_down: false,
        }
    }

    /// The newest version that clients are told of, or `None` for an API that they are not.
    pub fn offers(&self, api: Api) -> Option<i16> {
        let last = self.filters.last_offered(api)?.min(api.version_cap().unwrap_or(i16::MAX));
        (self.advertise_unknown_apis || api.is_known()).then_some(last)
    }
}

#[derive(Debug)]
pub(crate) struct Shared {
    pub cluster: Cluster,
    pub memory: Memory,
    pub metrics: Metrics,
    pub pauses: Pauses,
    pub registry: Arc<Registry>,
    rules: Mutex<Arc<Rules>>,
    /// Lets a session see, without a lock, that its copy of the rules is current.
    generation: AtomicU32,
}

impl Shared {
    pub fn new(cluster: Cluster, memory: Memory, rules: Rules) -> Arc<Self> {
        Arc::new(Self {
            cluster,
            memory,
            metrics: Metrics::default(),
            pauses: Pauses::default(),
            registry: Arc::default(),
            rules: Mutex::new(Arc::new(rules)),
            generation: AtomicU32::new(0),
        })
    }

    pub(super) fn generation(&self) -> u32 {
        self.generation.load(Acquire)
    }

    pub fn rules(&self) -> (u32, Arc<Rules>) {
        let rules = lock(&self.rules);
        (self.generation(), rules.clone())
    }

    /// For a filter whose answers have changed without a reload.
    pub fn ask_filters_again(&self) {
        self.change_rules(|_| {});
    }

    /// Changes the rules, and wakes every connection to take them up.
    pub fn change_rules(&self, change: impl FnOnce(&mut Rules)) {
        let mut rules = lock(&self.rules);
        let changed = Arc::make_mut(&mut rules);
        change(changed);
        // They are asked under the lock, so that an older answer never replaces a newer one.
        changed.filters = changed.filters.renewed();
        self.generation.store(self.generation().wrapping_add(1), Release);
        drop(rules);
        self.registry.connections.iter().for_each(|connection| connection.waker.wake_by_ref());
    }
}
