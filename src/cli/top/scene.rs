//! Statuses for the tests to draw.

use super::activity::Activity;
use crate::admin::status::{Broker, Connection, Share, Status, Watermarks};
use crate::admin::usage::{Client, Finding, Group, GroupTopic, Records, Topic};

const MIB: u64 = 1 << 20;

/// The activity between seconds 1 and 2 at a weir with two brokers.
pub(super) fn activity(fill: impl Fn(&mut Status, u64)) -> Activity {
    let mut activity = Activity::new(status(1, &fill));
    activity.advance(status(2, &fill));
    activity
}

pub(super) fn status(second: u64, fill: impl Fn(&mut Status, u64)) -> Status {
    let broker = |id| Broker {
        id: Some(id),
        address: format!("kafka-{id}:9092"),
        health: "up".into(),
        ..Broker::default()
    };
    let mut status = Status {
        version: "1.2.3".into(),
        state: "ready".into(),
        uptime_seconds: second as f64,
        buffer_memory: Share { used_bytes: MIB, limit_bytes: 64 * MIB },
        watermarks: Watermarks { requests_high: 8, bytes_high: MIB, ..Watermarks::default() },
        brokers: vec![broker(1), broker(2)],
        ..Status::default()
    };
    fill(&mut status, second);
    status
}

pub(super) fn connection(id: u64, client: &str, broker: i32) -> Connection {
    Connection { id, client_id: Some(client.into()), broker: Some(broker), ..Connection::default() }
}

/// A flooding producer, a producer that is made anew for each message, and a stuck consumer.
pub(super) fn shop(status: &mut Status, second: u64) {
    let backfill = |id, broker| Connection {
        requests: 400 * second,
        bytes_to_broker: 3 * MIB * second,
        in_flight_requests: 8,
        paused_seconds: 0.9 * second as f64,
        last_paused_by: vec!["requests_in_flight".into()],
        ..connection(id, "backfill", broker)
    };
    let invoicer = Connection {
        requests: 10 * second,
        bytes_to_client: 601 * 1024 * second,
        lag: Some(120),
        ..connection(3, "invoicer", 1)
    };
    status.connections = vec![backfill(1, 1), backfill(2, 2), invoicer];
    status.bytes_to_brokers = 6 * MIB * second;
    status.clients = vec![
        Client {
            client_id: "checkout".into(),
            user: Some("shop".into()),
            new_connections: 20 * second,
            requests: [("InitProducerId".into(), 10 * second)].into(),
            ..Client::default()
        },
        Client {
            client_id: "invoicer".into(),
            groups: vec!["billing".into()],
            ..Client::default()
        },
    ];
    let (fetch_lag, committed_lag) = (Some(120), Some(1900));
    status.topics = vec![Topic {
        topic: "orders".into(),
        produced: Records {
            bytes: 6 * MIB * second,
            records: 8000 * second,
            batches: 800 * second,
            batch_bytes: [("zstd".into(), 6 * MIB * second)].into(),
        },
        fetch_lag,
        committed_lag,
        ..Topic::default()
    }];
    status.groups = vec![Group {
        group: "billing".into(),
        fetch_lag,
        committed_lag,
        topics: vec![GroupTopic { topic: "orders".into(), fetch_lag, committed_lag }],
        clients: vec!["invoicer".into()],
        ..Group::default()
    }];
    let finding = |rule: &str, client: &str, evidence: &str, fix: &str| Finding {
        rule: rule.into(),
        client_id: Some(client.into()),
        evidence: evidence.into(),
        fix: fix.into(),
        lasted_seconds: 12.0,
        ..Finding::default()
    };
    let churn = finding(
        "producer-churn",
        "checkout",
        "It made 100 producers in 10 s, and each of them sent only one record.",
        "Make one producer when the application starts, and share it among all of its threads.",
    );
    let stuck = finding("stuck-consumer", "invoicer", "It is 1900 behind.", "Keep calling poll().");
    let storm = finding("metadata-storm", "checkout", "It asked 900 times.", "Ask less often.");
    status.findings = vec![
        churn,
        Finding { group: Some("billing".into()), ..stuck },
        Finding { until: Some("2026-01-05T09:14:00Z".into()), ..storm },
    ];
}

pub(super) fn has_line(text: &str, words: &[&str]) -> bool {
    text.lines().any(|line| words.iter().all(|word| line.contains(word)))
}
