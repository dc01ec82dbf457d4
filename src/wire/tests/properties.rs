//! What holds for random messages of every API at every version.

use std::fmt::Debug;

use bytes::Bytes;
use kafka_protocol::messages::*;
use kafka_protocol::protocol::{Decodable, Encodable, HeaderVersion, Request};

use super::framed;
use super::samples::{all_versions, for_each_leaf, sample};
use crate::fuzz::{check_message, landmarks};
use crate::wire::schema::{Kind, Layouts, Role};
use crate::wire::{Api, ErrorCode, FieldName, Landmark, Message, Value, Walker};

const SEEDS: u64 = 6;

fn read((api, version): (Api, i16), is_request: bool, frame: &[u8]) -> Message<'_> {
    let read =
        if is_request { Message::request(frame) } else { Message::reply(api, version, frame) };
    read.unwrap_or_else(|why| panic!("{api} v{version}: {why}"))
}

fn for_each_sample(mut check: impl FnMut((Api, i16), bool, Vec<u8>)) {
    for kind in all_versions() {
        for (is_request, seed) in (0..SEEDS).flat_map(|seed| [(true, seed), (false, seed)]) {
            check(kind, is_request, sample(kind, is_request, seed));
        }
    }
}

/// kafka-protocol must read all of the frame, write it back the same, and have each field's value
/// under the field's name.
fn agree<H, B>(message: Message<'_>, frame: &[u8])
where
    H: Decodable + Encodable,
    B: Decodable + Encodable + HeaderVersion + Debug,
{
    let Message { api, version, .. } = message;
    let (mut bytes, of_header) = (Bytes::copy_from_slice(&frame[4..]), B::header_version(version));
    let header = H::decode(&mut bytes, of_header).unwrap();
    let body =
        B::decode(&mut bytes, version).unwrap_or_else(|why| panic!("{api} v{version}: {why}"));
    assert_eq!(framed(&header, of_header, &body, version), frame, "{api} v{version}");

    let shown = format!("{body:?}").replace("Some(", "").replace("true", "1").replace("false", "0");
    let shown = shown.replace(['_', '"'], "").to_lowercase();
    let mut rest = shown.as_str();
    for_each_leaf(message.body, &mut |leaf| {
        let value = match (leaf.field.kind, leaf.int(), leaf.bytes()) {
            (_, Some(number), _) => number.to_string(),
            (Kind::Text, _, Some(text)) => str::from_utf8(text).unwrap().to_lowercase(),
            _ if leaf.is_null() => "none".into(),
            _ => String::new(),
        };
        let name = match (api, leaf.field.name) {
            // Kafka has renamed it since.
            (Api::TXN_OFFSET_COMMIT, FieldName::GenerationIdOrMemberEpoch) => {
                FieldName::GenerationId
            }
            (_, name) => name,
        };
        let name = format!(" {name:?}: ").to_lowercase();
        let field = if leaf.field.is_list { String::new() } else { name };
        let at = rest
            .match_indices(&field)
            .map(|(at, _)| at + field.len())
            .find(|&at| rest[at..].starts_with(&value));
        rest =
            &rest[at.unwrap_or_else(|| panic!("{api} v{version}: no{field}{value} in {rest}"))..];
    });
}

fn check_api<R: Request + Debug>()
where
    R::Response: Debug,
{
    let api = Api(R::KEY);
    for version in R::VERSIONS.min..=R::VERSIONS.max {
        for seed in 0..SEEDS {
            let [asked, answer] = [true, false].map(|it| sample((api, version), it, seed));
            let request = read((api, version), true, &asked);
            agree::<RequestHeader, R>(request, &asked);
            let refusal = request.error_reply(ErrorCode::TOPIC_AUTHORIZATION_FAILED, None, 1 << 20);
            for reply in [answer, refusal.unwrap()] {
                agree::<ResponseHeader, R::Response>(read((api, version), false, &reply), &reply);
            }
        }
    }
}

#[test]
fn every_field_is_where_kafka_protocol_has_it() {
    macro_rules! check {
        ($($request:ident)*) => { [$({ check_api::<$request>(); $request::KEY }),*] };
    }
    let checked = check! {
        ProduceRequest FetchRequest ListOffsetsRequest MetadataRequest OffsetCommitRequest
        OffsetFetchRequest FindCoordinatorRequest JoinGroupRequest HeartbeatRequest
        LeaveGroupRequest SyncGroupRequest DescribeGroupsRequest ListGroupsRequest
        SaslHandshakeRequest ApiVersionsRequest CreateTopicsRequest DeleteTopicsRequest
        DeleteRecordsRequest InitProducerIdRequest OffsetForLeaderEpochRequest
        AddPartitionsToTxnRequest AddOffsetsToTxnRequest EndTxnRequest WriteTxnMarkersRequest
        TxnOffsetCommitRequest DescribeAclsRequest CreateAclsRequest DeleteAclsRequest
        DescribeConfigsRequest AlterConfigsRequest AlterReplicaLogDirsRequest DescribeLogDirsRequest
        SaslAuthenticateRequest CreatePartitionsRequest CreateDelegationTokenRequest
        RenewDelegationTokenRequest ExpireDelegationTokenRequest DescribeDelegationTokenRequest
        DeleteGroupsRequest ElectLeadersRequest IncrementalAlterConfigsRequest
        AlterPartitionReassignmentsRequest ListPartitionReassignmentsRequest OffsetDeleteRequest
        DescribeClientQuotasRequest AlterClientQuotasRequest DescribeUserScramCredentialsRequest
        AlterUserScramCredentialsRequest DescribeQuorumRequest UpdateFeaturesRequest
        DescribeClusterRequest DescribeProducersRequest UnregisterBrokerRequest
        DescribeTransactionsRequest ListTransactionsRequest ConsumerGroupHeartbeatRequest
        ConsumerGroupDescribeRequest GetTelemetrySubscriptionsRequest PushTelemetryRequest
        ListConfigResourcesRequest DescribeTopicPartitionsRequest ShareGroupHeartbeatRequest
        ShareGroupDescribeRequest ShareFetchRequest ShareAcknowledgeRequest AddRaftVoterRequest
        RemoveRaftVoterRequest InitializeShareGroupStateRequest ReadShareGroupStateRequest
        WriteShareGroupStateRequest DeleteShareGroupStateRequest ReadShareGroupStateSummaryRequest
        DescribeShareGroupOffsetsRequest AlterShareGroupOffsetsRequest
        DeleteShareGroupOffsetsRequest
    };
    for key in ApiKey::iter().map(|key| key as i16) {
        assert_eq!(checked.contains(&key), Layouts::of(Api(key), 0).is_some(), "{}", Api(key));
    }
}

/// The fields with a role, as text that a landmark can be put in too.
fn by_role(leaf: Value<'_>) -> Option<String> {
    Some(match leaf.field.role? {
        Role::Topic => format!("topic {:?}", leaf.bytes()?),
        Role::TopicId => format!("id {:?}", leaf.bytes()?),
        Role::Group => format!("group {:?}", leaf.bytes()?),
        Role::Transaction => format!("transaction {:?}", leaf.bytes()?),
        Role::TypedName => format!("typed {:?}", leaf.bytes()?),
        Role::Partition => format!("partition {}", leaf.int()?),
        Role::Error => format!("error {}", leaf.int().filter(|&code| code != 0)?),
        Role::Throttle => format!("throttle {}", leaf.int()?),
        Role::NameType | Role::ErrorText => return None,
    })
}

#[test]
fn the_walker_finds_every_name_and_code_at_its_span() {
    for_each_sample(|kind, is_request, frame| {
        let (message, mut expected, mut found) = (read(kind, is_request, &frame), vec![], vec![]);
        for_each_leaf(message.body, &mut |leaf| {
            expected.extend(by_role(leaf).map(|text| (leaf.span().start, leaf.span().end, text)));
        });
        let is_typed = |start| expected.iter().any(|it| it.0 == start && it.2.starts_with("typed"));
        let walked = message.walk(|landmark, std::ops::Range { start, mut end }| {
            let text = match landmark {
                Landmark::Topic(name)
                | Landmark::Group(name)
                | Landmark::Transaction(name)
                | Landmark::Resource(name)
                    if is_typed(start) =>
                {
                    // The span takes in a type that follows the name.
                    end -= usize::from(!frame[..end].ends_with(name));
                    format!("typed {name:?}")
                }
                Landmark::Topic(name) => format!("topic {name:?}"),
                Landmark::TopicId(id) => format!("id {id:?}"),
                Landmark::Group(name) => format!("group {name:?}"),
                Landmark::Transaction(name) => format!("transaction {name:?}"),
                Landmark::Partition { index, error } => {
                    found.extend((error != 0).then(|| (start + 4, end, format!("error {error}"))));
                    end = start + 4;
                    format!("partition {index}")
                }
                Landmark::Error { code } if code != 0 => format!("error {code}"),
                Landmark::Throttle { millis } => format!("throttle {millis}"),
                _ => return,
            };
            found.push((start, end, text));
        });
        found.sort();
        assert_eq!((walked, found), (Ok(()), expected), "{} v{}", kind.0, kind.1);
    });
}

#[test]
fn lists_and_entries_have_the_spans_of_their_values() {
    fn collect(value: Value<'_>, spans: &mut Vec<std::ops::Range<usize>>) {
        value.fields().for_each(|field| collect(field, spans));
        if value.field.role.is_some() || value.field.kind.width().is_none() {
            for entry in value.entries() {
                collect(entry, spans);
                spans.push(entry.span());
            }
        }
    }
    for_each_sample(|kind, is_request, frame| {
        let (message, mut expected, mut found) = (read(kind, is_request, &frame), vec![], vec![]);
        collect(message.body, &mut expected);
        let mut counted = 0;
        let walked = message.walk(|landmark, span| match landmark {
            Landmark::List { count, .. } => counted += count,
            Landmark::Entry { .. } => found.push(span),
            _ => {}
        });
        assert_eq!((walked, counted, found), (Ok(()), expected.len(), expected));
    });
}

#[test]
fn a_message_reads_the_same_in_pieces_and_safely_when_damaged() {
    let mut rng = fastrand::Rng::with_seed(1);
    for_each_sample(|kind, is_request, mut frame| {
        check_message(kind, is_request, &frame, 1);
        let at = rng.usize(8..frame.len());
        check_message(kind, is_request, &frame[..at], rng.usize(1..40));
        frame[at] = rng.u8(..);
        check_message(kind, is_request, &frame, rng.usize(1..40));
    });
}

#[test]
fn a_walk_to_the_tail_finds_what_a_whole_walk_does() {
    for_each_sample(|(api, version), is_request, frame| {
        let Some(walker) = Walker::new(api, version, frame.len() - 8).filter(|_| !is_request)
        else {
            return;
        };
        let whole = Walker::reply(api, version, frame.len()).unwrap();
        let shown = |(landmark, _): (Landmark<'_>, _)| match landmark {
            Landmark::TopicId(id) => Some(format!("{:?}", Landmark::Topic(&id))),
            Landmark::List { .. } | Landmark::Entry { .. } | Landmark::Broker { .. } => None,
            Landmark::RecordBytes(_) => None,
            Landmark::Partition { error: 0, .. } if api == Api::PRODUCE => None,
            other => Some(format!("{other:?}")),
        };
        let [short, whole] = [landmarks(walker, &frame[8..], 3), landmarks(whole, &frame, 3)]
            .map(|found| found.unwrap().into_iter().filter_map(shown).collect::<Vec<_>>());
        assert_eq!(short, whole, "{api} v{version}");
    });
}
