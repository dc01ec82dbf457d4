//! Error replies, beside Kafka's own.

use std::collections::BTreeSet;

use super::samples::{all_versions, for_each_leaf, sample};
use super::with_length;
use crate::wire::schema::Role;
use crate::wire::{Api, ErrorCode, FieldName, Landmark, Message, Value};

fn from_hex(hex: &str) -> Vec<u8> {
    let byte = |at| u8::from_str_radix(&hex[at..at + 2], 16).unwrap();
    with_length(&(0..hex.len()).step_by(2).map(byte).collect::<Vec<_>>())
}

/// Everything but the error messages, of which Kafka gives some and leaves out others.
fn show(value: Value<'_>) -> String {
    let join = |values: &mut dyn Iterator<Item = String>| values.collect::<Vec<_>>().join(", ");
    match (value.int(), value.bytes()) {
        _ if value.field.role == Some(Role::ErrorText) => "_".into(),
        _ if value.is_null() => "null".into(),
        _ if value.is_list => format!("[{}]", join(&mut value.entries().map(show))),
        (Some(number), _) => number.to_string(),
        (_, Some(bytes)) => format!("'{}'", bytes.escape_ascii()),
        _ => {
            let mut fields = value.fields().map(|it| format!("{:?}: {}", it.field.name, show(it)));
            format!("{{{}}}", join(&mut fields))
        }
    }
}

#[test]
fn each_is_the_reply_that_kafka_makes() {
    let lines = include_str!("../generated/error_replies.txt").lines();
    let pairs =
        lines.filter(|line| !line.starts_with("//")).filter_map(|line| line.split_once(' '));
    let (mut checked, mut wrong) = (BTreeSet::new(), String::new());
    for (request, kafkas) in pairs.map(|(request, reply)| (from_hex(request), from_hex(reply))) {
        let request = Message::request(&request).unwrap();
        let Message { api, version, .. } = request;
        let ours =
            request.error_reply(ErrorCode::CLUSTER_AUTHORIZATION_FAILED, None, 1000).unwrap();
        let [ours, kafkas] =
            [&ours, &kafkas].map(|frame| show(Message::reply(api, version, frame).unwrap().body));
        if ours != kafkas {
            wrong += &format!("{api} v{version}\n  weir:  {ours}\n  Kafka: {kafkas}\n");
        }
        checked.insert(api);
    }
    assert!(wrong.is_empty(), "{wrong}");
    assert_eq!(checked, all_versions().map(|(api, _)| api).collect());
}

fn topics_and_partitions(value: Value<'_>) -> Vec<Vec<u8>> {
    let mut found = Vec::new();
    for_each_leaf(value, &mut |leaf| {
        if matches!(leaf.field.role, Some(Role::Topic | Role::TopicId | Role::Partition)) {
            found.push(leaf.raw().to_vec());
        }
    });
    found
}

#[test]
fn a_topics_error_goes_to_each_partition_asked_for_and_nowhere_else() {
    use FieldName::{Groups, TopicData, Topics};
    let code = ErrorCode::NOT_LEADER_OR_FOLLOWER;
    for (api, version) in all_versions() {
        let list = match api {
            Api::PRODUCE => TopicData,
            Api::OFFSET_FETCH if version >= 8 => Groups,
            Api::FETCH | Api::LIST_OFFSETS | Api::OFFSET_COMMIT | Api::OFFSET_FETCH => Topics,
            Api::SHARE_FETCH | Api::SHARE_ACKNOWLEDGE | Api::OFFSET_DELETE => Topics,
            _ => continue,
        };
        let frame = sample((api, version), true, 0);
        let request = Message::request(&frame).unwrap();
        let reply = request.error_reply(code, None, usize::MAX).unwrap();
        let reply = Message::reply(api, version, &reply).unwrap();
        assert_eq!(topics_and_partitions(reply.body), topics_and_partitions(request.get(list)));

        let (mut partitions, mut codes) = (0, 0);
        let walked = reply.walk(|landmark, _| {
            partitions += usize::from(matches!(landmark, Landmark::Partition { .. }));
            if let Landmark::Partition { error, .. } | Landmark::Error { code: error } = landmark {
                codes += usize::from(error == code.0);
            }
        });
        assert!(walked.is_ok() && partitions >= 4);
        assert_eq!(codes, partitions, "{api} v{version}");
    }
}
