//! Says whether a broker, an application or weir is what holds traffic up.

use std::collections::{BTreeMap, BTreeSet};

use super::activity::{Activity, BrokerActivity, ConnectionActivity};
use super::errors;
use super::figures::{byte_rate, count, percent, time};
use super::verdict::{Culprit, Verdict};
use crate::admin::status::{Awaited, Connection};
use crate::flow::Pause;

const SLOW_MEAN_SECONDS: f64 = 0.5;
const SLOW_REQUEST_SECONDS: f64 = 1.0;
/// A broker holds a fetch for its max wait, and delays its answer to a wrong password on purpose.
const SLOW_HELD_SECONDS: f64 = 10.0;
/// The part of a period that a connection must spend paused to be worth a line.
const OFTEN: f64 = 0.25;
/// A broker that answers one connection this often is working: the client's own queue is the wait.
const BRISK_REQUESTS: f64 = 10.0;
const BUSY_CPU: f64 = 0.9;

const BACKPRESSURE: [Pause; 4] =
    [Pause::RequestsInFlight, Pause::BytesInFlight, Pause::ProduceBudget, Pause::BrokerNotReading];

pub(super) fn findings(activity: &Activity) -> Vec<Verdict> {
    let brokers = activity.brokers.iter().flat_map(|broker| of_broker(broker, activity));
    let mut findings: Vec<_> = brokers.map(|text| Verdict::new(Culprit::Broker, text)).collect();

    findings.extend(activity.brokers.iter().filter_map(|broker| throttling(broker, activity)));

    let mut clients = BTreeMap::<_, Vec<_>>::new();
    for connection in &activity.connections {
        clients.entry(connection.client()).or_default().push(connection);
    }
    for (client, connections) in clients {
        findings.extend(of_client(client, &connections, activity));
    }
    findings.extend(errors::of_clients(activity));
    findings.extend(of_weir(activity).map(|text| Verdict::new(Culprit::Weir, text)));
    findings
}

/// The oldest request that the broker should have answered by now, if it is to blame for that.
pub(super) fn longest_wait<'a>(
    broker: &BrokerActivity,
    activity: &'a Activity,
) -> Option<&'a Awaited> {
    let blameless = activity.connections_to(&broker.now).filter(|c| !clears_the_broker(c));
    let requests = blameless.filter_map(|connection| due_request(&connection.now));
    requests.max_by(|a, b| a.seconds.total_cmp(&b.seconds))
}

fn due_request(connection: &Connection) -> Option<&Awaited> {
    connection.oldest_request.as_ref().filter(|request| match request.api.as_str() {
        "Fetch" => {
            let max_wait = connection.fetch_wait_seconds + SLOW_REQUEST_SECONDS;
            request.seconds >= SLOW_HELD_SECONDS.max(max_wait)
        }
        "SaslAuthenticate" => request.seconds >= SLOW_HELD_SECONDS,
        _ => !request.may_park,
    })
}

fn of_broker(broker: &BrokerActivity, activity: &Activity) -> Vec<String> {
    let name = broker.name();
    let mut found = Vec::new();
    if let Some(failure) = broker.now.failure.as_ref().filter(|_| broker.now.health != "left") {
        found.push(format!("{name}: {failure}"));
    }
    let is_mean_fair = !activity.connections_to(&broker.now).any(clears_the_broker);
    let mean = broker.reply_seconds.filter(|&mean| mean >= SLOW_MEAN_SECONDS && is_mean_fair);
    let oldest = longest_wait(broker, activity).filter(|one| one.seconds >= SLOW_REQUEST_SECONDS);
    if let Some(Awaited { api, seconds, .. }) = oldest {
        found.push(format!("{name} is slow: it has not answered a {api} for {}", time(*seconds)));
    } else if let Some(mean) = mean {
        found.push(format!("{name} is slow: its replies take {}", time(mean)));
    }
    found.extend(errors::of_broker(broker, activity));
    found
}

/// A quota is a limit that somebody set, and no sign of a sick broker.
fn throttling(broker: &BrokerActivity, activity: &Activity) -> Option<Verdict> {
    let throttled = activity.connections_to(&broker.now).filter(|c| c.was_throttled);
    let clients: BTreeSet<_> = throttled.map(ConnectionActivity::client).collect();
    let clients = Vec::from_iter(clients);
    let who = match clients.join(", ") {
        named if !named.is_empty() => named,
        _ if broker.throttled_seconds > 0.0 => "a client".to_owned(),
        _ => return None,
    };
    let text =
        format!("{} is throttling {who}: raise the quota there, or send less", broker.name());
    Some(Verdict::new(Culprit::Limit, text).covering("throttled", &clients, None))
}

fn of_client(
    client: &str,
    connections: &[&ConnectionActivity],
    activity: &Activity,
) -> Vec<Verdict> {
    let any = |test: fn(&ConnectionActivity) -> bool| connections.iter().any(|c| test(c));
    let sent: f64 = connections.iter().map(|connection| connection.to_broker).sum();
    let received: f64 = connections.iter().map(|connection| connection.to_client).sum();
    let stuck =
        |text| Verdict::new(Culprit::Application, text).covering("stuck-consumer", &[client], None);
    let mut found = Vec::new();
    if any(|connection| is_not_reading(connection) && connection.paused >= OFTEN) {
        found.push(stuck(format!("{client} is not reading its replies")));
    }
    // A reply that fits the socket's buffer pauses nothing, however long it lies there.
    let idle = connections.iter().filter(|c| {
        let is_held = !c.now.paused_by.is_empty() || c.was_throttled;
        c.requests == 0.0 && c.now.in_flight_requests == 0 && !is_held
    });
    if let lag @ 1.. = idle.filter_map(|c| c.now.lag).fold(0, u64::saturating_add) {
        let text = format!("{client} is not fetching, with {} records waiting", count(lag as f64));
        found.push(stuck(text));
    }
    // A background client fills its pipeline because weir holds it back, which has its own line.
    if any(is_flooding) && !any(|connection| connection.is_paused_by(&[Pause::Background])) {
        let all = activity.to_brokers.back().map_or(sent, |all| all.max(sent));
        let (rate, share) = (byte_rate(sent), percent(sent / all));
        let text = format!(
            "{client} sends faster than the brokers take it: {rate}, {share} of all that is sent"
        );
        found.push(Verdict::new(Culprit::Application, text));
    }
    if any(|connection| connection.paused >= OFTEN) {
        found.extend(
            gives_way(client, connections, activity).map(|text| Verdict::new(Culprit::Limit, text)),
        );
    }
    if any(|connection| connection.is_paused_by(&[Pause::RateLimit])) {
        let rate = byte_rate(sent.max(received));
        found.push(Verdict::new(
            Culprit::Limit,
            format!("{client} is held to its rate limit, at {rate}"),
        ));
    }
    if any(|connection| connection.is_paused_by(&[Pause::ChurnLimit])) {
        let text = format!("{client} is held to its limit on new producers or connections");
        found.push(Verdict::new(Culprit::Limit, text));
    }
    if any(|connection| connection.is_paused_by(&[Pause::ConnectionLimit])) {
        found.push(Verdict::new(Culprit::Limit, format!("{client} is over its connection limit")));
    }
    found
}

/// To whom fair shares or its priority make a client give way, at each broker.
fn gives_way(
    client: &str,
    connections: &[&ConnectionActivity],
    activity: &Activity,
) -> impl Iterator<Item = String> {
    activity.brokers.iter().filter_map(move |broker| {
        let name = broker.name();
        let mut own = connections.iter().filter(|c| c.now.broker == broker.now.id);
        if own.any(|connection| connection.is_paused_by(&[Pause::Background])) {
            let queue = time(broker.now.queue_delay_seconds?);
            return Some(format!(
                "{client} is background, and yields to {name}'s queue of {queue}"
            ));
        }
        let passed = broker.held_back.iter().filter(|pair| pair.client_id == client);
        let others: Vec<_> = passed.map(|pair| pair.for_client_id.as_str()).collect();
        (!others.is_empty())
            .then(|| format!("{client} is held back at {name} for {}", others.join(", ")))
    })
}

fn of_weir(activity: &Activity) -> impl Iterator<Item = String> {
    let waits_for = |reason| {
        activity.connections.iter().any(|c| c.paused >= OFTEN && c.is_paused_by(&[reason]))
    };
    let is_busy = activity.cpu.is_some_and(|cpu| cpu >= BUSY_CPU);
    let lines = [
        (is_busy, "weir's threads are fully busy: give it more CPU, and raise --threads"),
        (waits_for(Pause::Memory), "connections wait for memory: raise --buffer-memory"),
    ];
    let found = lines.into_iter().filter(|&(holds, _)| holds).map(|(_, text)| text.to_owned());
    let reason = activity.status.not_ready_reason.as_ref();
    let is_explained = activity.brokers.iter().any(|broker| broker.now.failure.is_some());
    found.chain(reason.filter(|_| !is_explained).map(|why| format!("not ready: {why}")))
}

fn is_not_reading(connection: &ConnectionActivity) -> bool {
    connection.is_paused_by(&[Pause::ClientNotReading])
}

fn is_flooding(connection: &ConnectionActivity) -> bool {
    connection.paused >= OFTEN
        && connection.requests >= BRISK_REQUESTS
        && connection.is_paused_by(&BACKPRESSURE)
}

/// Its wait is its own doing, or that of a fault which weir injects.
fn clears_the_broker(connection: &ConnectionActivity) -> bool {
    connection.is_paused_by(&[Pause::Fault])
        || is_not_reading(connection)
        || is_flooding(connection)
        || connection.was_throttled
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::admin::status::{Broker, ClosedConnection, ErrorCount, Status};

    type Finding = (Culprit, String);

    /// The findings for one connection to broker 1, over one second.
    fn found(change: impl Fn(&mut Status, u64)) -> Vec<Finding> {
        let [before, after] = [1, 2].map(|second| {
            let (client_id, broker) = (Some("app".to_owned()), Some(1));
            let mut status = Status {
                uptime_seconds: second as f64,
                brokers: vec![Broker { id: broker, ..Broker::default() }],
                connections: vec![Connection { client_id, broker, ..Connection::default() }],
                ..Status::default()
            };
            change(&mut status, second);
            status
        });
        let mut activity = Activity::new(before);
        activity.advance(after);
        findings(&activity).into_iter().map(|verdict| (verdict.culprit, verdict.text)).collect()
    }

    fn culprits(change: impl Fn(&mut Status, u64)) -> Vec<Culprit> {
        found(change).into_iter().map(|(culprit, _)| culprit).collect()
    }

    fn awaited(api: &str, seconds: f64) -> Option<Awaited> {
        Some(Awaited { api: api.to_owned(), seconds, may_park: api != "Produce" })
    }

    #[test]
    fn a_long_poll_or_a_rebalance_is_no_slow_broker() {
        for (api, seconds, is_slow) in
            [("Fetch", 5.0, false), ("JoinGroup", 200.0, false), ("Fetch", 20.0, true)]
        {
            let found = found(|s, _| s.connections[0].oldest_request = awaited(api, seconds));
            assert_eq!(found.len(), usize::from(is_slow), "{api}");
        }
    }

    #[test]
    fn a_full_pipeline_is_the_brokers_fault_only_if_it_moves_slowly() {
        for (requests, culprit) in [(2, Culprit::Broker), (500, Culprit::Application)] {
            let found = culprits(|status, second| {
                let connection = &mut status.connections[0];
                connection.requests = requests * second;
                connection.paused_seconds = 0.9 * second as f64;
                connection.last_paused_by = vec!["bytes_in_flight".into()];
                connection.oldest_request = awaited("Produce", 2.0);
            });
            assert_eq!(found, [culprit]);
        }
    }

    #[test]
    fn a_background_client_that_yields_is_no_flood() {
        let found = culprits(|status, second| {
            status.brokers[0].queue_delay_seconds = Some(0.02);
            let connection = &mut status.connections[0];
            connection.requests = 500 * second;
            connection.paused_seconds = 0.9 * second as f64;
            connection.last_paused_by = vec!["bytes_in_flight".into(), "background".into()];
        });
        assert_eq!(found, [Culprit::Limit]);
    }

    #[test]
    fn a_reply_that_is_not_being_read_is_not_the_brokers_fault() {
        let found = culprits(|status, _| {
            status.connections[0].paused_by = vec!["client_not_reading".into()];
            status.connections[0].oldest_request = awaited("Produce", 30.0);
        });
        assert_eq!(found, [Culprit::Application]);
    }

    #[test]
    fn a_wait_that_weir_imposes_is_not_the_brokers_fault() {
        let held =
            culprits(|status, _| status.connections[0].paused_by = vec!["churn_limit".into()]);
        assert_eq!(held, [Culprit::Limit]);

        let delayed = culprits(|status, _| {
            status.connections[0].paused_by = vec!["fault".into()];
            status.connections[0].oldest_request = awaited("Produce", 30.0);
        });
        assert_eq!(delayed, []);
    }

    #[test]
    fn a_fetch_is_late_only_after_the_clients_own_max_wait() {
        for (seconds, expected) in [(30.5, &[][..]), (31.5, &[Culprit::Broker])] {
            let found = culprits(|status, _| {
                status.connections[0].fetch_wait_seconds = 30.0;
                status.connections[0].oldest_request = awaited("Fetch", seconds);
            });
            assert_eq!(found, expected);
        }
    }

    #[test]
    fn a_quota_is_neither_a_slow_broker_nor_a_stuck_consumer() {
        for oldest in [awaited("Produce", 20.0), None] {
            let found = found(|status, _| {
                let connection = &mut status.connections[0];
                (connection.throttled, connection.lag) = (true, Some(50));
                connection.oldest_request = oldest.clone();
            });
            let line = "broker 1 is throttling app: raise the quota there, or send less";
            assert_eq!(found, [(Culprit::Limit, line.to_owned())]);
        }
    }

    #[test]
    fn of_two_seeds_only_the_slow_one_is_blamed() {
        let found = found(|status, _| {
            let seed = |address: &str| Broker { address: address.into(), ..Broker::default() };
            status.brokers = vec![seed("lb-a:9092"), seed("lb-b:9092")];
            let connection = &mut status.connections[0];
            (connection.broker, connection.seed) = (None, Some("lb-b:9092".into()));
            connection.oldest_request = awaited("Produce", 5.0);
        });
        assert!(matches!(&found[..], [(_, line)] if line.starts_with("seed lb-b:9092 is slow")));
    }

    fn errors(api: &str, error: &str, count: u64) -> Vec<ErrorCount> {
        vec![ErrorCount { api: api.into(), error: error.into(), topic: Some("t".into()), count }]
    }

    #[test]
    fn an_error_is_blamed_on_whoever_caused_it() {
        for (api, error, expected) in [
            ("Produce", "CORRUPT_MESSAGE", &[Culprit::Application][..]),
            ("Fetch", "CORRUPT_MESSAGE", &[Culprit::Broker]),
            ("Fetch", "OFFSET_OUT_OF_RANGE", &[Culprit::Application]),
            ("Produce", "KAFKA_STORAGE_ERROR", &[Culprit::Broker]),
        ] {
            let found = culprits(|status, second| {
                status.brokers[0].errors.insert(error.into(), second);
                status.connections[0].errors = errors(api, error, second);
            });
            assert_eq!(found, expected, "{api} {error}");
        }
    }

    #[test]
    fn a_connection_that_closes_is_blamed_only_for_new_errors() {
        for (count, lines) in [(1, 0), (2, 1)] {
            let found = found(|status, second| {
                status.connections[0].errors = errors("Produce", "MESSAGE_TOO_LARGE", 1);
                if second == 2 {
                    let Connection { id, client_id, .. } = status.connections.remove(0);
                    let errors = errors("Produce", "MESSAGE_TOO_LARGE", count);
                    status.closed_connections = vec![ClosedConnection { id, client_id, errors }];
                }
            });
            let is_named = |(_, line): &Finding| line.starts_with("app gets MESSAGE_TOO_LARGE for");
            assert!(found.len() == lines && found.iter().all(is_named), "{found:?}");
        }
    }

    #[test]
    fn a_mistake_whose_client_is_forgotten_is_still_not_the_brokers() {
        let found = culprits(|status, second| {
            status.brokers[0].errors.insert("INVALID_RECORD".into(), second);
        });
        assert_eq!(found, [Culprit::Application]);
    }

    #[test]
    fn weir_owns_up_to_a_lack_of_cpu() {
        for (threads, expected) in [(1, &[Culprit::Weir][..]), (2, &[])] {
            let found = culprits(|status, second| {
                (status.threads, status.cpu_seconds) = (threads, Some(second as f64));
            });
            assert_eq!(found, expected);
        }
    }
}
