//! `frequent-commits`, `rebalance-loop` and `stuck-consumer`.

use std::time::{Duration, Instant};

use super::library::Library;
use super::{Count, Grade, Rule, Symptom, advice, grade, library_of};
use crate::filters::doctor::Name;
use crate::filters::doctor::ledger::{Group, Lag, Ledger, Member};
use crate::filters::doctor::notes::Lapse;

const COMMITS: f64 = 200.0;
const COMMITS_A_SECOND: f64 = 15.0;
const RECORDS_A_COMMIT: f64 = 2.0;

const LEAVES: u32 = 2;
/// A coordinator that fails over may drop a healthy member, so this takes one more.
const EVICTIONS: u32 = 3;

const STUCK: Duration = Duration::from_secs(20);
const NOT_FETCHING: Duration = Duration::from_secs(15);
/// The same for a consumer that still fetches, while its habit of committing is not known.
const STUCK_UNKNOWN: Duration = Duration::from_secs(120);
const HEARD_FROM: Duration = Duration::from_secs(10);
const PREFETCHED: u64 = 100;
/// Five times what librdkafka fetches ahead, so an application that was sent more is polling.
const MOST_PREFETCHED: u64 = 500_000;

pub(super) fn of_group(
    ledger: &Ledger,
    name: &Name,
    group: &Group,
    now: Instant,
) -> impl Iterator<Item = Symptom> {
    let by_member = group.members.values().flat_map(move |member| {
        let library = library_of(ledger, &member.client);
        let found = [commits(member, library, now), stuck(ledger, group, member, library, now)];
        found.into_iter().flatten().map(move |it| it.about(member.topic.as_ref(), Some(name)))
    });
    let loops = group.lapses.iter().filter_map(move |(client, lapsed)| {
        let symptom = rebalances(client, lapsed.lapse, library_of(ledger, client), now - lapsed.at);
        let members = group.members.values().filter(|member| member.client == *client);
        let topic = members.filter_map(|member| member.topic.as_ref()).next();
        Some(symptom?.about(topic, Some(name)))
    });
    by_member.chain(loops)
}

fn commits(member: &Member, library: Library, now: Instant) -> Option<Symptom> {
    let commits = member.commits.sum(now) as f64;
    let records = member.committed_records.sum(now) as f64 / commits.max(1.0);
    let grade = grade(|share| {
        commits >= COMMITS * share
            && member.commits.rate(now) >= COMMITS_A_SECOND * share
            && records <= RECORDS_A_COMMIT / share
    })?;
    let evidence = format!(
        "It committed {} times in {:.0} s, and moved on by {records:.1} records each time.",
        Count(commits as u64),
        member.commits.seconds(now)
    );
    Some(Symptom::new(Rule::FrequentCommits, grade, &member.client, library, evidence))
}

fn rebalances(client: &Name, lapse: Lapse, library: Library, age: Duration) -> Option<Symptom> {
    let Lapse { streak, was_evicted, cycle, poll_interval } = lapse;
    if streak < if was_evicted { EVICTIONS } else { LEAVES } || age > cycle * 2 {
        return None;
    }
    let cause = match was_evicted {
        true => "It fell silent, was dropped from the group".to_owned(),
        false => {
            let millis = Count(poll_interval.as_millis() as u64);
            format!("It went over its poll interval of {millis} ms, left the group")
        }
    };
    let evidence = format!(
        "{cause} and joined again, {streak} times in a row, the last after {:.0} s. \
         Each time, the group rebalances and what was not committed is read again.",
        cycle.as_secs_f64()
    );
    let symptom = Symptom::new(Rule::RebalanceLoop, Grade::Begins, client, library, evidence);
    if was_evicted {
        let fix = format!("Find what stalls the process, or raise {}.", advice::session(library));
        return Some(Symptom { fix, ..symptom });
    }
    Some(symptom)
}

/// Most libraries stop fetching when their application stops polling, which tells a stuck consumer
/// from one that commits seldom or never. librdkafka fetches on, so only its habit can tell.
fn stuck(
    ledger: &Ledger,
    group: &Group,
    member: &Member,
    library: Library,
    now: Instant,
) -> Option<Symptom> {
    let client = ledger.clients.get(&member.client).filter(|it| it.open_connections > 0)?;
    let (waited, Lag { committed, fetch, has_offsets, .. }) =
        (now - member.waiting_since?, member.lag);
    let (silence, sent) = (now - client.fetching_at?, committed.saturating_sub(fetch));
    let patience = group.usual_wait.map(|usual| STUCK.max(usual * 3));
    let prefetches = library == Library::Librdkafka
        && has_offsets
        && (PREFETCHED..MOST_PREFETCHED).contains(&sent);
    let is_stuck = match silence >= NOT_FETCHING {
        true => waited >= patience.unwrap_or(STUCK),
        false => prefetches && waited >= patience.unwrap_or(STUCK_UNKNOWN),
    };
    let is_member = member.sends_heartbeats && member.seen.idle(now) < HEARD_FROM;
    let is_excused = member.has_left || ledger.outage_at.is_some_and(|at| now - at < STUCK);
    let grade = if is_member && !is_excused { Grade::Begins } else { Grade::Sustains };
    is_stuck.then(|| {
        let activity = match silence >= NOT_FETCHING {
            true => format!("It has not fetched for {} s.", silence.as_secs()),
            false => format!("Its library still fetches, so its fetch lag is {}.", Count(fetch)),
        };
        let evidence = format!(
            "It has made no progress for {} s, and its committed lag is {} records. {activity}",
            waited.as_secs(),
            Count(committed)
        );
        Symptom::new(Rule::StuckConsumer, grade, &member.client, library, evidence)
    })
}
