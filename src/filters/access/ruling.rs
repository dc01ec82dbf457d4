//! What each API needs. It follows what Kafka's own authorizer asks for.

use super::checker::Use::{self, Alter, Configs, Read, See, Write};
use crate::wire::Api;
use crate::wire::FieldName::{self, *};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Ruling {
    /// It names nothing, and changes nothing.
    Open,
    Cluster,
    Named(Terms),
}

/// A request always needs the right to the transactional id and the group among its own fields.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct Terms {
    /// Paths to topics, any one of which fails the whole request.
    pub all_of: &'static [(&'static [FieldName], Use)],
    pub parts: Option<Parts>,
    /// Its reply can name what the request did not.
    pub has_listing: bool,
}

/// A list whose entries are refused one by one.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Parts {
    pub asked: FieldName,
    pub answered: FieldName,
    /// Of the entries that are topics.
    pub usage: Use,
}

/// `None` for a request that never passes. A test fails when an API for clients has no ruling.
pub(super) fn of(api: Api, version: i16) -> Option<Ruling> {
    api.last_laid_out().filter(|&last| version <= last)?;
    let whole = Terms::default();
    let listing = Terms { has_listing: true, ..whole };
    let parts = |asked, answered, usage| Some(Parts { asked, answered, usage });
    let each = |asked, answered, usage| Terms { parts: parts(asked, answered, usage), ..whole };
    let each_listed = |asked, answered| Terms { parts: parts(asked, answered, See), ..listing };

    Some(Ruling::Named(match (api, version) {
        (Api::PRODUCE, _) => each(TopicData, Responses, Write),
        (Api::FETCH | Api::SHARE_FETCH | Api::SHARE_ACKNOWLEDGE, _) => {
            each(Topics, Responses, Read)
        }
        (Api::LIST_OFFSETS | Api::OFFSET_FOR_LEADER_EPOCH, _) => each(Topics, Topics, See),
        (Api::METADATA | Api::DESCRIBE_TOPIC_PARTITIONS, _) => each_listed(Topics, Topics),
        (Api::DESCRIBE_PRODUCERS, _) => each(Topics, Topics, Read),

        (Api::CREATE_TOPICS | Api::DELETE_RECORDS, _) => each(Topics, Topics, Alter),
        (Api::CREATE_PARTITIONS, _) => each(Topics, Results, Alter),
        (Api::DELETE_TOPICS, ..6) => each(TopicNames, Responses, Alter),
        (Api::DELETE_TOPICS, _) => each(Topics, Responses, Alter),
        (Api::DESCRIBE_CONFIGS, _) => each(Resources, Results, Configs),
        (Api::ALTER_CONFIGS | Api::INCREMENTAL_ALTER_CONFIGS, _) => {
            each(Resources, Responses, Alter)
        }

        (Api::FIND_COORDINATOR, ..4) => whole,
        (Api::FIND_COORDINATOR, _) => each(CoordinatorKeys, Coordinators, See),
        (Api::JOIN_GROUP | Api::SYNC_GROUP | Api::HEARTBEAT | Api::LEAVE_GROUP, _) => whole,
        (Api::OFFSET_COMMIT | Api::OFFSET_DELETE, _) => each(Topics, Topics, Read),
        (Api::OFFSET_FETCH, ..8) => each_listed(Topics, Topics),
        (Api::OFFSET_FETCH | Api::DESCRIBE_SHARE_GROUP_OFFSETS, _) => each_listed(Groups, Groups),
        (Api::LIST_GROUPS | Api::LIST_TRANSACTIONS, _) => listing,
        (Api::DESCRIBE_GROUPS, _) => each(Groups, Groups, See),
        (Api::DELETE_GROUPS, _) => each(GroupsNames, Results, See),
        (
            Api::CONSUMER_GROUP_DESCRIBE | Api::SHARE_GROUP_DESCRIBE | Api::STREAMS_GROUP_DESCRIBE,
            _,
        ) => each_listed(GroupIds, Groups),
        (Api::ALTER_SHARE_GROUP_OFFSETS | Api::DELETE_SHARE_GROUP_OFFSETS, _) => {
            each(Topics, Responses, Read)
        }
        // The broker resolves a regular expression with weir's rights, so assignments are listings.
        (Api::CONSUMER_GROUP_HEARTBEAT | Api::SHARE_GROUP_HEARTBEAT, _) => {
            Terms { all_of: &[(&[SubscribedTopicNames], See)], ..listing }
        }
        (Api::STREAMS_GROUP_HEARTBEAT, _) => Terms { all_of: TOPOLOGY, ..listing },
        (Api::STREAMS_GROUP_TOPOLOGY_DESCRIPTION_UPDATE, _) => whole,

        (Api::INIT_PRODUCER_ID | Api::ADD_OFFSETS_TO_TXN | Api::END_TXN, _) => whole,
        (Api::ADD_PARTITIONS_TO_TXN, ..4) => {
            each(V3AndBelowTopics, ResultsByTopicV3AndBelow, Write)
        }
        (Api::TXN_OFFSET_COMMIT, _) => each(Topics, Topics, Read),
        (Api::DESCRIBE_TRANSACTIONS, _) => each_listed(TransactionalIds, TransactionStates),

        _ if is_open(api) => return Some(Ruling::Open),
        _ if is_about_the_cluster(api) => return Some(Ruling::Cluster),
        _ => return None,
    }))
}

/// The broker creates a topology's internal topics, with weir's rights.
const TOPOLOGY: &[(&[FieldName], Use)] = &[
    (&[Topology, Subtopologies, SourceTopics], See),
    (&[Topology, Subtopologies, RepartitionSinkTopics], See),
    (&[Topology, Subtopologies, RepartitionSourceTopics], Alter),
    (&[Topology, Subtopologies, StateChangelogTopics], Alter),
];

#[rustfmt::skip]
fn is_open(api: Api) -> bool {
    matches!(
        api,
        Api::API_VERSIONS | Api::SASL_HANDSHAKE | Api::SASL_AUTHENTICATE | Api::DESCRIBE_CLUSTER
        | Api::GET_TELEMETRY_SUBSCRIPTIONS | Api::PUSH_TELEMETRY
    )
}

#[rustfmt::skip]
fn is_about_the_cluster(api: Api) -> bool {
    matches!(
        api,
        Api::DESCRIBE_ACLS | Api::CREATE_ACLS | Api::DELETE_ACLS | Api::DESCRIBE_CLIENT_QUOTAS
        | Api::ALTER_CLIENT_QUOTAS | Api::DESCRIBE_USER_SCRAM_CREDENTIALS
        | Api::ALTER_USER_SCRAM_CREDENTIALS | Api::LIST_CONFIG_RESOURCES | Api::DESCRIBE_LOG_DIRS
        | Api::ALTER_REPLICA_LOG_DIRS | Api::ELECT_LEADERS | Api::ALTER_PARTITION_REASSIGNMENTS
        | Api::LIST_PARTITION_REASSIGNMENTS | Api::UPDATE_FEATURES | Api::DESCRIBE_QUORUM
        | Api::ADD_RAFT_VOTER | Api::REMOVE_RAFT_VOTER | Api::UNREGISTER_BROKER
        | Api::UNREGISTER_CONTROLLER
        // A token would carry weir's own identity.
        | Api::CREATE_DELEGATION_TOKEN | Api::RENEW_DELEGATION_TOKEN
        | Api::EXPIRE_DELEGATION_TOKEN | Api::DESCRIBE_DELEGATION_TOKEN
        // Brokers send these to each other, as they do AddPartitionsToTxn from v4.
        | Api::ADD_PARTITIONS_TO_TXN | Api::WRITE_TXN_MARKERS | Api::INITIALIZE_SHARE_GROUP_STATE
        | Api::READ_SHARE_GROUP_STATE | Api::WRITE_SHARE_GROUP_STATE
        | Api::DELETE_SHARE_GROUP_STATE | Api::READ_SHARE_GROUP_STATE_SUMMARY
    )
}
