//! A weir's shared state, from flags.

use std::sync::Arc;

use clap::Parser;

use crate::cluster::Cluster;
use crate::filters::{FilterSettings, Filters};
use crate::flow::{FlowSettings, Memory};
use crate::net::secrets::Watcher;
use crate::session::{Rules, Shared};

/// The settings that reach a session.
#[derive(Parser)]
#[command(no_binary_name = true)]
pub struct Flags {
    #[command(flatten)]
    flow: FlowSettings,
    #[command(flatten)]
    filters: FilterSettings,
}

impl Flags {
    pub fn new(flags: &str) -> Self {
        Self::of(flags.split_whitespace())
    }

    pub fn of<'a>(words: impl IntoIterator<Item = &'a str>) -> Self {
        Self::parse_from(words)
    }

    /// What a reload to these flags gives.
    pub fn rules(&self, filters: &Filters) -> Rules {
        Rules::new(&self.flow, filters.configure(&self.filters), false)
    }

    pub fn start(&self, advertised_host: &str) -> (Arc<Shared>, Filters) {
        let cluster = Cluster::for_tests(advertised_host, self.flow.produce_budget().ceiling);
        let mut watcher = Watcher::default();
        let filters = Filters::new(&self.filters, None, &mut watcher).expect("the files are valid");
        watcher.start().expect("a thread can start");
        (Shared::new(cluster, Memory::new(self.flow.buffer_memory), self.rules(&filters)), filters)
    }

    pub fn shared(&self, advertised_host: &str) -> Arc<Shared> {
        self.start(advertised_host).0
    }
}
