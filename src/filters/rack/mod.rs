//! `--rack`: puts weir's rack into fetches that have none, so that brokers send each consumer to
//! the replica beside it (KIP-392).

mod redirects;

use std::collections::BTreeSet;
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use tracing::warn;

use self::redirects::Redirects;
use super::{Feature, FilterSettings};
use crate::admin::{Page, Report};
use crate::cluster::Cluster;
use crate::log_limit::LogLimit;
use crate::metrics::{Figure, Metrics};
use crate::registry::ConnectionMetrics;
use crate::session::filter::{Attached, Filter, Follow, Objection, Patch, Reply, Request, Verdict};
use crate::session::{Edits, Shared};
use crate::wire::fetch::{self, FetchRequest, RACKS_SINCE};
use crate::wire::{Api, Landmark, Writer};

const LONGEST_NAME: usize = 128;
/// A client that was taken to ignore redirects may only have found its replica in trouble.
const TRY_AGAIN: Duration = Duration::from_secs(600);
const LOOK_AGAIN: Duration = Duration::from_secs(5);
const SOURCES: [&str; 3] = ["same_rack", "other_rack", "no_rack"];

#[derive(Clone, Debug, clap::Args)]
#[command(next_help_heading = "Racks")]
pub(super) struct RackSettings {
    /// Have consumers read from replicas with this broker.rack, unless they name a rack themselves
    #[arg(long, value_name = "NAME", value_parser = rack_name)]
    rack: Option<String>,
}

fn rack_name(text: &str) -> Result<String, String> {
    let name = Some(text.trim()).filter(|name| (1..=LONGEST_NAME).contains(&name.len()));
    name.map(str::to_owned)
        .ok_or_else(|| format!("give a broker.rack of up to {LONGEST_NAME} bytes"))
}

#[derive(Debug, Default)]
pub(super) struct Rack {
    name: Option<String>,
    /// In the order of [`SOURCES`].
    fetched_bytes: [Figure; 3],
    ignored: Figure,
    first_consumer: OnceLock<()>,
    log: LogLimit<3>,
}

impl Rack {
    pub fn new(settings: &RackSettings) -> Self {
        Self { name: settings.rack.clone(), ..Self::default() }
    }
}

impl Feature for Rack {
    fn configure(&self, _: &FilterSettings) {}

    fn misfit(&self, cluster: &Cluster) -> Option<String> {
        let (name, brokers) = (self.name.as_deref()?, cluster.listed_brokers());
        let racks = BTreeSet::from_iter(brokers.iter().map(|broker| broker.rack()));
        let others =
            Vec::from_iter(racks.iter().map(|rack| &**rack).filter(|rack| !rack.is_empty()));
        (!brokers.is_empty() && !racks.contains(name)).then(|| match others.join(", ").as_str() {
            "" => format!(
                "no broker has a rack, so --rack {name} does nothing: set broker.rack on them"
            ),
            others => format!("no broker has the rack {name}: set --rack to one of {others}"),
        })
    }
}

impl Report for Rack {
    fn write_metrics(&self, page: &mut Page, _: &Metrics) {
        page.counter(
            "weir_rack_fetched_bytes_total",
            "Bytes of Fetch replies, by the broker's rack beside --rack.",
        );
        for (source, bytes) in
            SOURCES.iter().zip(&self.fetched_bytes).filter(|_| self.name.is_some())
        {
            page.sample(&[("from", source)], bytes.get());
        }
        page.counter("weir_rack_ignored_total", "Times that a client ignored its redirects.");
        page.sample(&[], self.ignored.get());
    }
}

impl Filter for Rack {
    fn wants(&self, api: Api) -> bool {
        self.name.is_some() && api == Api::FETCH
    }

    fn attach(
        self: Arc<Self>,
        shared: &Arc<Shared>,
        connection: &Arc<ConnectionMetrics>,
        now: Instant,
    ) -> Box<dyn Attached> {
        self.first_consumer
            .get_or_init(|| self.misfit(&shared.cluster).iter().for_each(|why| warn!("{why}")));
        Box::new(Steering {
            filter: self,
            shared: shared.clone(),
            connection: connection.clone(),
            redirects: Redirects::default(),
            adds_from: now,
            has_added: false,
            source: None,
            now,
        })
    }
}

#[derive(Debug)]
struct Steering {
    filter: Arc<Rack>,
    shared: Arc<Shared>,
    connection: Arc<ConnectionMetrics>,
    redirects: Redirects,
    adds_from: Instant,
    /// To the latest fetch. Redirects for a client's own rack are not weir's to judge.
    has_added: bool,
    /// The broker's place in [`SOURCES`], and until when that is believed.
    source: Option<(usize, Instant)>,
    /// When the reply that is passing began.
    now: Instant,
}

impl Steering {
    fn may_add(&self, request: &Request<'_>) -> bool {
        request.head.version >= RACKS_SINCE && request.now >= self.adds_from
    }

    fn find_source(&self) -> usize {
        let (id, brokers) = (self.connection.broker.get().copied(), self.shared.cluster.brokers());
        let rack = brokers.iter().find(|broker| broker.id == id).map(|broker| broker.rack());
        match rack.as_deref().unwrap_or_default() {
            "" => 2,
            rack => usize::from(Some(rack) != self.filter.name.as_deref()),
        }
    }

    fn give_up(&mut self) {
        (self.adds_from, self.has_added) = (self.now + TRY_AGAIN, false);
        self.redirects = Redirects::default();
        self.filter.ignored.add(1);
        if let Some(left_out) = self.filter.log.admit(self.now) {
            let (peer, client_id) =
                (self.connection.peer, self.connection.client_id.get().map(|id| &**id));
            warn!(%peer, client_id, left_out, "a client does not go to the replica in weir's rack, so it reads from the leader");
        }
    }
}

impl Attached for Steering {
    fn judge(&mut self, request: &Request<'_>) -> Result<Verdict, Objection> {
        Ok(if self.may_add(request) { Verdict::PreferWhole } else { Verdict::Forward })
    }

    fn admit(&mut self, request: &Request<'_>, edits: &mut Edits) -> Result<Follow, Objection> {
        // One that is malformed, or that there was no memory to hold, goes on as it is.
        let whole = request.whole().ok().filter(|_| self.may_add(request));
        let asked = whole.and_then(|frame| FetchRequest::read(&request.head, frame).ok());
        let span = asked.filter(|asked| !asked.is_from_replica).and_then(|asked| asked.empty_rack);
        self.has_added = span.is_some();
        if let (Some(span), Some(name)) = (span, &self.filter.name) {
            let mut field = Writer::new(fetch::is_flexible(request.head.version));
            field.string(name.as_bytes());
            edits.replace(span, field.into_bytes());
        }
        Ok(Follow::REPLY)
    }

    fn begin_reply(&mut self, reply: &Reply, _: bool) {
        self.now = reply.now;
        let known = self.source.filter(|&(_, until)| reply.now < until);
        let (source, _) = *self
            .source
            .insert(known.unwrap_or_else(|| (self.find_source(), reply.now + LOOK_AGAIN)));
        self.filter.fetched_bytes[source].add(reply.size as u64);
    }

    fn reply_landmark(&mut self, &landmark: &Landmark<'_>) -> Result<Option<Patch>, Objection> {
        if self.has_added && self.redirects.shows_ignoring(landmark, self.now) {
            self.give_up();
        }
        Ok(None)
    }
}
