//! The rules, which are pure: the ledger and the time go in, and symptoms come out.
//!
//! docs/doctor.md gives each threshold. A false alarm costs more than a miss.

mod advice;
mod consumers;
mod library;
mod producers;
mod refusals;
mod requests;

use std::fmt;
use std::time::Instant;

use super::Name;
use super::ledger::Ledger;
use library::Library;

/// A leak may have ten thousand names, and this many make its point.
pub(super) const MOST_FOR_A_RULE: usize = 32;

macro_rules! rules {
    ($($variant:ident = $name:literal,)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
        pub(super) enum Rule {
            $($variant,)*
        }

        impl Rule {
            pub const ALL: [Self; [$($name),*].len()] = [$(Self::$variant),*];

            pub fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => $name,)*
                }
            }
        }
    };
}

// From the gravest down, which is the order in which findings are shown.
rules! {
    LoginFailed = "login-failed",
    NotAuthorized = "not-authorized",
    MissingTopic = "missing-topic",
    StuckConsumer = "stuck-consumer",
    RebalanceLoop = "rebalance-loop",
    ProducerChurn = "producer-churn",
    LongTransaction = "long-transaction",
    Throttled = "throttled",
    FrequentCommits = "frequent-commits",
    MetadataStorm = "metadata-storm",
    BusyPolling = "busy-polling",
    HotPartition = "hot-partition",
    TinyBatches = "tiny-batches",
    Uncompressed = "uncompressed",
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Symptom {
    pub rule: Rule,
    pub grade: Grade,
    pub client: Name,
    pub topic: Option<Name>,
    pub group: Option<Name>,
    pub evidence: String,
    pub fix: String,
}

/// A finding begins at a threshold and goes on down to half of it, so that it holds steady.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Grade {
    Sustains,
    Begins,
}

/// `test` is given the share of each threshold that must be reached.
fn grade(test: impl Fn(f64) -> bool) -> Option<Grade> {
    if test(1.0) { Some(Grade::Begins) } else { test(0.5).then_some(Grade::Sustains) }
}

impl Symptom {
    fn new(rule: Rule, grade: Grade, client: &Name, library: Library, evidence: String) -> Self {
        let (client, fix) = (client.clone(), advice::fix(rule, library));
        Self { rule, grade, client, topic: None, group: None, evidence, fix }
    }

    fn about(self, topic: Option<&Name>, group: Option<&Name>) -> Self {
        Self { topic: topic.cloned(), group: group.cloned(), ..self }
    }

    /// Whether another symptom of this rule and client is a finding apart if its topic differs.
    /// In the other rules the topic is only the chief one of several.
    pub fn is_by_topic(&self) -> bool {
        use Rule::{HotPartition, MissingTopic, NotAuthorized, Uncompressed};
        matches!(self.rule, MissingTopic | NotAuthorized | HotPartition | Uncompressed)
    }
}

pub(super) fn symptoms(ledger: &Ledger, now: Instant) -> impl Iterator<Item = Symptom> {
    let by_client = ledger.clients.iter().flat_map(move |(id, client)| {
        let library = Library::of(id, client.software.as_deref());
        let single = [
            refusals::login_failed(id, client, library, now),
            producers::churn(id, &client.births, library, now),
            producers::tiny_batches(id, client, library, now),
            requests::throttled(id, client, library, now),
            requests::metadata_storm(ledger, id, client, library, now),
            requests::busy_polling(id, client, library, now),
        ];
        let refused = refusals::refused(ledger, id, client, library, now);
        let uncompressed = producers::uncompressed(id, client, library, now);
        single.into_iter().flatten().chain(refused).chain(uncompressed)
    });
    let by_family = ledger.families.iter().filter_map(move |(pattern, family)| {
        let library = Library::of(pattern, family.software.as_deref());
        producers::churn(pattern, &family.births, library, now)
    });
    let by_topic = ledger.topics.iter();
    let by_topic = by_topic.filter_map(move |(name, it)| producers::hot(ledger, name, it, now));
    let open = ledger.transactions.iter();
    let open = open.filter_map(move |(id, it)| producers::long_transaction(ledger, id, it, now));
    let by_group = ledger.groups.iter();
    let by_group = by_group.flat_map(move |(name, it)| consumers::of_group(ledger, name, it, now));
    by_client.chain(by_family).chain(by_topic).chain(open).chain(by_group)
}

fn library_of(ledger: &Ledger, id: &Name) -> Library {
    Library::of(id, ledger.clients.get(id).and_then(|client| client.software.as_deref()))
}

/// A number with its thousands set apart.
struct Count(u64);

impl fmt::Display for Count {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0 {
            ..1000 => write!(f, "{}", self.0),
            number => write!(f, "{},{:03}", Self(number / 1000), number % 1000),
        }
    }
}

fn times(count: u64) -> String {
    if count == 1 { "once".to_owned() } else { format!("{} times", Count(count)) }
}
