//! The fields of each API that clients use.
//!
//! Generated from Kafka 4.4.0 and 3.9.1. Do not edit, but run:
//! `REGENERATE=1 proto-tests/run --test real generated_tables`

use super::names::FieldName::*;
use crate::wire::Api;
use crate::wire::schema::*;

pub(in crate::wire) fn layouts_of(api: Api) -> Option<Layouts> {
    Some(match api {
        Api::PRODUCE => PRODUCE,
        Api::FETCH => FETCH,
        Api::LIST_OFFSETS => LIST_OFFSETS,
        Api::METADATA => METADATA,
        Api::OFFSET_COMMIT => OFFSET_COMMIT,
        Api::OFFSET_FETCH => OFFSET_FETCH,
        Api::FIND_COORDINATOR => FIND_COORDINATOR,
        Api::JOIN_GROUP => JOIN_GROUP,
        Api::HEARTBEAT => HEARTBEAT,
        Api::LEAVE_GROUP => LEAVE_GROUP,
        Api::SYNC_GROUP => SYNC_GROUP,
        Api::DESCRIBE_GROUPS => DESCRIBE_GROUPS,
        Api::LIST_GROUPS => LIST_GROUPS,
        Api::SASL_HANDSHAKE => SASL_HANDSHAKE,
        Api::API_VERSIONS => API_VERSIONS,
        Api::CREATE_TOPICS => CREATE_TOPICS,
        Api::DELETE_TOPICS => DELETE_TOPICS,
        Api::DELETE_RECORDS => DELETE_RECORDS,
        Api::INIT_PRODUCER_ID => INIT_PRODUCER_ID,
        Api::OFFSET_FOR_LEADER_EPOCH => OFFSET_FOR_LEADER_EPOCH,
        Api::ADD_PARTITIONS_TO_TXN => ADD_PARTITIONS_TO_TXN,
        Api::ADD_OFFSETS_TO_TXN => ADD_OFFSETS_TO_TXN,
        Api::END_TXN => END_TXN,
        Api::WRITE_TXN_MARKERS => WRITE_TXN_MARKERS,
        Api::TXN_OFFSET_COMMIT => TXN_OFFSET_COMMIT,
        Api::DESCRIBE_ACLS => DESCRIBE_ACLS,
        Api::CREATE_ACLS => CREATE_ACLS,
        Api::DELETE_ACLS => DELETE_ACLS,
        Api::DESCRIBE_CONFIGS => DESCRIBE_CONFIGS,
        Api::ALTER_CONFIGS => ALTER_CONFIGS,
        Api::ALTER_REPLICA_LOG_DIRS => ALTER_REPLICA_LOG_DIRS,
        Api::DESCRIBE_LOG_DIRS => DESCRIBE_LOG_DIRS,
        Api::SASL_AUTHENTICATE => SASL_AUTHENTICATE,
        Api::CREATE_PARTITIONS => CREATE_PARTITIONS,
        Api::CREATE_DELEGATION_TOKEN => CREATE_DELEGATION_TOKEN,
        Api::RENEW_DELEGATION_TOKEN => RENEW_DELEGATION_TOKEN,
        Api::EXPIRE_DELEGATION_TOKEN => EXPIRE_DELEGATION_TOKEN,
        Api::DESCRIBE_DELEGATION_TOKEN => DESCRIBE_DELEGATION_TOKEN,
        Api::DELETE_GROUPS => DELETE_GROUPS,
        Api::ELECT_LEADERS => ELECT_LEADERS,
        Api::INCREMENTAL_ALTER_CONFIGS => INCREMENTAL_ALTER_CONFIGS,
        Api::ALTER_PARTITION_REASSIGNMENTS => ALTER_PARTITION_REASSIGNMENTS,
        Api::LIST_PARTITION_REASSIGNMENTS => LIST_PARTITION_REASSIGNMENTS,
        Api::OFFSET_DELETE => OFFSET_DELETE,
        Api::DESCRIBE_CLIENT_QUOTAS => DESCRIBE_CLIENT_QUOTAS,
        Api::ALTER_CLIENT_QUOTAS => ALTER_CLIENT_QUOTAS,
        Api::DESCRIBE_USER_SCRAM_CREDENTIALS => DESCRIBE_USER_SCRAM_CREDENTIALS,
        Api::ALTER_USER_SCRAM_CREDENTIALS => ALTER_USER_SCRAM_CREDENTIALS,
        Api::DESCRIBE_QUORUM => DESCRIBE_QUORUM,
        Api::UPDATE_FEATURES => UPDATE_FEATURES,
        Api::DESCRIBE_CLUSTER => DESCRIBE_CLUSTER,
        Api::DESCRIBE_PRODUCERS => DESCRIBE_PRODUCERS,
        Api::UNREGISTER_BROKER => UNREGISTER_BROKER,
        Api::DESCRIBE_TRANSACTIONS => DESCRIBE_TRANSACTIONS,
        Api::LIST_TRANSACTIONS => LIST_TRANSACTIONS,
        Api::CONSUMER_GROUP_HEARTBEAT => CONSUMER_GROUP_HEARTBEAT,
        Api::CONSUMER_GROUP_DESCRIBE => CONSUMER_GROUP_DESCRIBE,
        Api::GET_TELEMETRY_SUBSCRIPTIONS => GET_TELEMETRY_SUBSCRIPTIONS,
        Api::PUSH_TELEMETRY => PUSH_TELEMETRY,
        Api::LIST_CONFIG_RESOURCES => LIST_CONFIG_RESOURCES,
        Api::DESCRIBE_TOPIC_PARTITIONS => DESCRIBE_TOPIC_PARTITIONS,
        Api::SHARE_GROUP_HEARTBEAT => SHARE_GROUP_HEARTBEAT,
        Api::SHARE_GROUP_DESCRIBE => SHARE_GROUP_DESCRIBE,
        Api::SHARE_FETCH => SHARE_FETCH,
        Api::SHARE_ACKNOWLEDGE => SHARE_ACKNOWLEDGE,
        Api::ADD_RAFT_VOTER => ADD_RAFT_VOTER,
        Api::REMOVE_RAFT_VOTER => REMOVE_RAFT_VOTER,
        Api::INITIALIZE_SHARE_GROUP_STATE => INITIALIZE_SHARE_GROUP_STATE,
        Api::READ_SHARE_GROUP_STATE => READ_SHARE_GROUP_STATE,
        Api::WRITE_SHARE_GROUP_STATE => WRITE_SHARE_GROUP_STATE,
        Api::DELETE_SHARE_GROUP_STATE => DELETE_SHARE_GROUP_STATE,
        Api::READ_SHARE_GROUP_STATE_SUMMARY => READ_SHARE_GROUP_STATE_SUMMARY,
        Api::STREAMS_GROUP_HEARTBEAT => STREAMS_GROUP_HEARTBEAT,
        Api::STREAMS_GROUP_DESCRIBE => STREAMS_GROUP_DESCRIBE,
        Api::DESCRIBE_SHARE_GROUP_OFFSETS => DESCRIBE_SHARE_GROUP_OFFSETS,
        Api::ALTER_SHARE_GROUP_OFFSETS => ALTER_SHARE_GROUP_OFFSETS,
        Api::DELETE_SHARE_GROUP_OFFSETS => DELETE_SHARE_GROUP_OFFSETS,
        Api::STREAMS_GROUP_TOPOLOGY_DESCRIPTION_UPDATE => STREAMS_GROUP_TOPOLOGY_DESCRIPTION_UPDATE,
        Api::UNREGISTER_CONTROLLER => UNREGISTER_CONTROLLER,
        _ => return None,
    })
}

const PRODUCE: Layouts = Layouts { request: &[
    string(TransactionalId).since(3).nullable().or_null().is(Role::Transaction), int16(Acks),
    int32(TimeoutMs),
    record(TopicData, &[
        string(Name).between(0, 12).is(Role::Topic), uuid(TopicId).since(13).is(Role::TopicId),
        record(PartitionData, &[
            int32(Index).is(Role::Partition), records(Records).nullable(),
        ]).list(),
    ]).list(),
], reply: &[
    record(Responses, &[
        string(Name).between(0, 12).is(Role::Topic), uuid(TopicId).since(13).is(Role::TopicId),
        record(PartitionResponses, &[
            int32(Index).is(Role::Partition), int16(ErrorCode).is(Role::Error), int64(BaseOffset),
            int64(LogAppendTimeMs).since(2).or(-1), int64(LogStartOffset).since(5).or(-1),
            record(RecordErrors, &[
                int32(BatchIndex),
                string(BatchIndexErrorMessage).nullable().or_null().is(Role::ErrorText),
            ]).list().since(8),
            string(ErrorMessage).since(8).nullable().or_null().is(Role::ErrorText),
        ]).list(),
    ]).list(),
    int32(ThrottleTimeMs).since(1).is(Role::Throttle),
    record(NodeEndpoints, &[
        int32(NodeId), string(Host), int32(Port), string(Rack).nullable().or_null(),
    ]).list().since(10).tagged(0),
] };

const FETCH: Layouts = Layouts { request: &[
    int32(ReplicaId).between(0, 14).or(-1), int32(MaxWaitMs), int32(MinBytes),
    int32(MaxBytes).since(3).or(0x7fffffff), int8(IsolationLevel).since(4),
    int32(SessionId).since(7), int32(SessionEpoch).since(7).or(-1),
    record(Topics, &[
        string(Topic).between(0, 12).is(Role::Topic), uuid(TopicId).since(13).is(Role::TopicId),
        record(Partitions, &[
            int32(Partition).is(Role::Partition), int32(CurrentLeaderEpoch).since(9).or(-1),
            int64(FetchOffset), int32(LastFetchedEpoch).since(12).or(-1),
            int64(LogStartOffset).since(5).or(-1), int32(PartitionMaxBytes),
        ]).list(),
    ]).list(),
    record(ForgottenTopicsData, &[
        string(Topic).between(7, 12).is(Role::Topic), uuid(TopicId).since(13).is(Role::TopicId),
        int32(Partitions).list().is(Role::Partition),
    ]).list().since(7),
    string(RackId).since(11),
], reply: &[
    int32(ThrottleTimeMs).since(1).is(Role::Throttle), int16(ErrorCode).since(7).is(Role::Error),
    int32(SessionId).since(7),
    record(Responses, &[
        string(Topic).between(0, 12).is(Role::Topic), uuid(TopicId).since(13).is(Role::TopicId),
        record(Partitions, &[
            int32(PartitionIndex).is(Role::Partition), int16(ErrorCode).is(Role::Error),
            int64(HighWatermark), int64(LastStableOffset).since(4).or(-1),
            int64(LogStartOffset).since(5).or(-1),
            record(AbortedTransactions, &[
                int64(ProducerId), int64(FirstOffset),
            ]).list().since(4).nullable(),
            int32(PreferredReadReplica).since(11).or(-1), records(Records).nullable(),
        ]).list(),
    ]).list(),
    record(NodeEndpoints, &[
        int32(NodeId), string(Host), int32(Port), string(Rack).nullable().or_null(),
    ]).list().since(16).tagged(0),
] };

const LIST_OFFSETS: Layouts = Layouts { request: &[
    int32(ReplicaId), int8(IsolationLevel).since(2),
    record(Topics, &[
        string(Name).is(Role::Topic),
        record(Partitions, &[
            int32(PartitionIndex).is(Role::Partition), int32(CurrentLeaderEpoch).since(4).or(-1),
            int64(Timestamp), int32(MaxNumOffsets).between(0, 0).or(1),
        ]).list(),
    ]).list(),
    int32(TimeoutMs).since(10),
], reply: &[
    int32(ThrottleTimeMs).since(2).is(Role::Throttle),
    record(Topics, &[
        string(Name).is(Role::Topic),
        record(Partitions, &[
            int32(PartitionIndex).is(Role::Partition), int16(ErrorCode).is(Role::Error),
            int64(OldStyleOffsets).list().between(0, 0), int64(Timestamp).since(1).or(-1),
            int64(Offset).since(1).or(-1), int32(LeaderEpoch).since(4).or(-1),
        ]).list(),
    ]).list(),
] };

const METADATA: Layouts = Layouts { request: &[
    record(Topics, &[
        uuid(TopicId).since(10).is(Role::TopicId), string(Name).nullable_in(10, 13).is(Role::Topic),
    ]).list().nullable_in(1, 13),
    bool(AllowAutoTopicCreation).since(4).or(1),
    bool(IncludeClusterAuthorizedOperations).between(8, 10),
    bool(IncludeTopicAuthorizedOperations).since(8),
], reply: &[
    int32(ThrottleTimeMs).since(3).is(Role::Throttle),
    record(Brokers, &[
        int32(NodeId), string(Host), int32(Port), string(Rack).since(1).nullable().or_null(),
    ]).list(),
    string(ClusterId).since(2).nullable().or_null(), int32(ControllerId).since(1).or(-1),
    record(Topics, &[
        int16(ErrorCode).is(Role::Error), string(Name).nullable_in(12, 13).is(Role::Topic),
        uuid(TopicId).since(10).is(Role::TopicId), bool(IsInternal).since(1),
        record(Partitions, &[
            int16(ErrorCode).is(Role::Error), int32(PartitionIndex).is(Role::Partition),
            int32(LeaderId), int32(LeaderEpoch).since(7).or(-1), int32(ReplicaNodes).list(),
            int32(IsrNodes).list(), int32(OfflineReplicas).list().since(5),
        ]).list(),
        int32(TopicAuthorizedOperations).since(8).or(-2147483648),
    ]).list(),
    int32(ClusterAuthorizedOperations).between(8, 10).or(-2147483648),
    int16(ErrorCode).since(13).is(Role::Error),
] };

const OFFSET_COMMIT: Layouts = Layouts { request: &[
    string(GroupId).is(Role::Group), int32(GenerationIdOrMemberEpoch).since(1).or(-1),
    string(MemberId).since(1), string(GroupInstanceId).since(7).nullable().or_null(),
    int64(RetentionTimeMs).between(2, 4).or(-1),
    record(Topics, &[
        string(Name).between(0, 9).is(Role::Topic), uuid(TopicId).since(10).is(Role::TopicId),
        record(Partitions, &[
            int32(PartitionIndex).is(Role::Partition), int64(CommittedOffset),
            int64(CommitTimestamp).between(1, 1).or(-1),
            int32(CommittedLeaderEpoch).since(6).or(-1), string(CommittedMetadata).nullable(),
        ]).list(),
    ]).list(),
], reply: &[
    int32(ThrottleTimeMs).since(3).is(Role::Throttle),
    record(Topics, &[
        string(Name).between(0, 9).is(Role::Topic), uuid(TopicId).since(10).is(Role::TopicId),
        record(Partitions, &[
            int32(PartitionIndex).is(Role::Partition), int16(ErrorCode).is(Role::Error),
        ]).list(),
    ]).list(),
] };

const OFFSET_FETCH: Layouts = Layouts { request: &[
    string(GroupId).between(0, 7).is(Role::Group),
    record(Topics, &[
        string(Name).is(Role::Topic), int32(PartitionIndexes).list().is(Role::Partition),
    ]).list().between(0, 7).nullable_in(2, 7),
    record(Groups, &[
        string(GroupId).is(Role::Group), string(MemberId).since(9).nullable().or_null(),
        int32(MemberEpoch).since(9).or(-1),
        record(Topics, &[
            string(Name).between(8, 9).is(Role::Topic), uuid(TopicId).since(10).is(Role::TopicId),
            int32(PartitionIndexes).list().is(Role::Partition),
        ]).list().nullable(),
    ]).list().since(8),
    bool(RequireStable).since(7),
], reply: &[
    int32(ThrottleTimeMs).since(3).is(Role::Throttle),
    record(Topics, &[
        string(Name).is(Role::Topic),
        record(Partitions, &[
            int32(PartitionIndex).is(Role::Partition), int64(CommittedOffset),
            int32(CommittedLeaderEpoch).since(5).or(-1), string(Metadata).nullable(),
            int16(ErrorCode).is(Role::Error),
        ]).list(),
    ]).list().between(0, 7),
    int16(ErrorCode).between(2, 7).is(Role::Error),
    record(Groups, &[
        string(GroupId).is(Role::Group),
        record(Topics, &[
            string(Name).between(8, 9).is(Role::Topic), uuid(TopicId).since(10).is(Role::TopicId),
            record(Partitions, &[
                int32(PartitionIndex).is(Role::Partition), int64(CommittedOffset),
                int32(CommittedLeaderEpoch).or(-1), string(Metadata).nullable(),
                int16(ErrorCode).is(Role::Error),
            ]).list(),
        ]).list(),
        int16(ErrorCode).is(Role::Error),
    ]).list().since(8),
] };

const FIND_COORDINATOR: Layouts = Layouts { request: &[
    string(Key).between(0, 3).is(Role::TypedName), int8(KeyType).since(1).is(Role::NameType),
    string(CoordinatorKeys).list().since(4).is(Role::TypedName),
], reply: &[
    int32(ThrottleTimeMs).since(1).is(Role::Throttle),
    int16(ErrorCode).between(0, 3).is(Role::Error),
    string(ErrorMessage).between(1, 3).nullable().is(Role::ErrorText), int32(NodeId).between(0, 3),
    string(Host).between(0, 3), int32(Port).between(0, 3),
    record(Coordinators, &[
        string(Key).is(Role::TypedName), int32(NodeId), string(Host), int32(Port),
        int16(ErrorCode).is(Role::Error), string(ErrorMessage).nullable().is(Role::ErrorText),
    ]).list().since(4),
] };

const JOIN_GROUP: Layouts = Layouts { request: &[
    string(GroupId).is(Role::Group), int32(SessionTimeoutMs),
    int32(RebalanceTimeoutMs).since(1).or(-1), string(MemberId),
    string(GroupInstanceId).since(5).nullable().or_null(), string(ProtocolType),
    record(Protocols, &[
        string(Name), bytes(Metadata),
    ]).list(),
    string(Reason).since(8).nullable().or_null(),
], reply: &[
    int32(ThrottleTimeMs).since(2).is(Role::Throttle), int16(ErrorCode).is(Role::Error),
    int32(GenerationId).or(-1), string(ProtocolType).since(7).nullable().or_null(),
    string(ProtocolName).nullable_in(7, 9), string(Leader), bool(SkipAssignment).since(9),
    string(MemberId),
    record(Members, &[
        string(MemberId), string(GroupInstanceId).since(5).nullable().or_null(), bytes(Metadata),
    ]).list(),
] };

const HEARTBEAT: Layouts = Layouts { request: &[
    string(GroupId).is(Role::Group), int32(GenerationId), string(MemberId),
    string(GroupInstanceId).since(3).nullable().or_null(),
], reply: &[
    int32(ThrottleTimeMs).since(1).is(Role::Throttle), int16(ErrorCode).is(Role::Error),
] };

const LEAVE_GROUP: Layouts = Layouts { request: &[
    string(GroupId).is(Role::Group), string(MemberId).between(0, 2),
    record(Members, &[
        string(MemberId), string(GroupInstanceId).nullable().or_null(),
        string(Reason).since(5).nullable().or_null(),
    ]).list().since(3),
], reply: &[
    int32(ThrottleTimeMs).since(1).is(Role::Throttle), int16(ErrorCode).is(Role::Error),
    record(Members, &[
        string(MemberId), string(GroupInstanceId).nullable(), int16(ErrorCode).is(Role::Error),
    ]).list().since(3),
] };

const SYNC_GROUP: Layouts = Layouts { request: &[
    string(GroupId).is(Role::Group), int32(GenerationId), string(MemberId),
    string(GroupInstanceId).since(3).nullable().or_null(),
    string(ProtocolType).since(5).nullable().or_null(),
    string(ProtocolName).since(5).nullable().or_null(),
    record(Assignments, &[
        string(MemberId), bytes(Assignment),
    ]).list(),
], reply: &[
    int32(ThrottleTimeMs).since(1).is(Role::Throttle), int16(ErrorCode).is(Role::Error),
    string(ProtocolType).since(5).nullable().or_null(),
    string(ProtocolName).since(5).nullable().or_null(), bytes(Assignment),
] };

const DESCRIBE_GROUPS: Layouts = Layouts { request: &[
    string(Groups).list().is(Role::Group), bool(IncludeAuthorizedOperations).since(3),
], reply: &[
    int32(ThrottleTimeMs).since(1).is(Role::Throttle),
    record(Groups, &[
        int16(ErrorCode).is(Role::Error),
        string(ErrorMessage).since(6).nullable().or_null().is(Role::ErrorText),
        string(GroupId).is(Role::Group), string(GroupState), string(ProtocolType),
        string(ProtocolData),
        record(Members, &[
            string(MemberId), string(GroupInstanceId).since(4).nullable().or_null(),
            string(ClientId), string(ClientHost), bytes(MemberMetadata), bytes(MemberAssignment),
        ]).list(),
        int32(AuthorizedOperations).since(3).or(-2147483648),
    ]).list(),
] };

const LIST_GROUPS: Layouts = Layouts { request: &[
    string(StatesFilter).list().since(4), string(TypesFilter).list().since(5),
], reply: &[
    int32(ThrottleTimeMs).since(1).is(Role::Throttle), int16(ErrorCode).is(Role::Error),
    record(Groups, &[
        string(GroupId).is(Role::Group), string(ProtocolType), string(GroupState).since(4),
        string(GroupType).since(5),
    ]).list(),
] };

const SASL_HANDSHAKE: Layouts = Layouts { request: &[
    string(Mechanism),
], reply: &[
    int16(ErrorCode).is(Role::Error), string(Mechanisms).list(),
] };

const API_VERSIONS: Layouts = Layouts { request: &[
    string(ClientSoftwareName).since(3), string(ClientSoftwareVersion).since(3),
    string(ClusterId).since(5).nullable().or_null(), int32(NodeId).since(5).or(-1),
], reply: &[
    int16(ErrorCode).is(Role::Error),
    record(ApiKeys, &[
        int16(ApiKey), int16(MinVersion), int16(MaxVersion),
    ]).list(),
    int32(ThrottleTimeMs).since(1).is(Role::Throttle),
] };

const CREATE_TOPICS: Layouts = Layouts { request: &[
    record(Topics, &[
        string(Name).is(Role::Topic), int32(NumPartitions), int16(ReplicationFactor),
        record(Assignments, &[
            int32(PartitionIndex).is(Role::Partition), int32(BrokerIds).list(),
        ]).list(),
        record(Configs, &[
            string(Name), string(Value).nullable(),
        ]).list(),
    ]).list(),
    int32(TimeoutMs).or(60000), bool(ValidateOnly).since(1),
], reply: &[
    int32(ThrottleTimeMs).since(2).is(Role::Throttle),
    record(Topics, &[
        string(Name).is(Role::Topic), uuid(TopicId).since(7).is(Role::TopicId),
        int16(ErrorCode).is(Role::Error),
        string(ErrorMessage).since(1).nullable().is(Role::ErrorText),
        int32(NumPartitions).since(5).or(-1), int16(ReplicationFactor).since(5).or(-1),
        record(Configs, &[
            string(Name), string(Value).nullable(), bool(ReadOnly), int8(ConfigSource).or(-1),
            bool(IsSensitive),
        ]).list().since(5).nullable(),
    ]).list(),
] };

const DELETE_TOPICS: Layouts = Layouts { request: &[
    record(Topics, &[
        string(Name).nullable().or_null().is(Role::Topic), uuid(TopicId).is(Role::TopicId),
    ]).list().since(6),
    string(TopicNames).list().between(0, 5).is(Role::Topic), int32(TimeoutMs),
], reply: &[
    int32(ThrottleTimeMs).since(1).is(Role::Throttle),
    record(Responses, &[
        string(Name).nullable_in(6, 6).is(Role::Topic), uuid(TopicId).since(6).is(Role::TopicId),
        int16(ErrorCode).is(Role::Error),
        string(ErrorMessage).since(5).nullable().or_null().is(Role::ErrorText),
    ]).list(),
] };

const DELETE_RECORDS: Layouts = Layouts { request: &[
    record(Topics, &[
        string(Name).is(Role::Topic),
        record(Partitions, &[
            int32(PartitionIndex).is(Role::Partition), int64(Offset),
        ]).list(),
    ]).list(),
    int32(TimeoutMs),
], reply: &[
    int32(ThrottleTimeMs).is(Role::Throttle),
    record(Topics, &[
        string(Name).is(Role::Topic),
        record(Partitions, &[
            int32(PartitionIndex).is(Role::Partition), int64(LowWatermark),
            int16(ErrorCode).is(Role::Error),
        ]).list(),
    ]).list(),
] };

const INIT_PRODUCER_ID: Layouts = Layouts { request: &[
    string(TransactionalId).nullable().is(Role::Transaction), int32(TransactionTimeoutMs),
    int64(ProducerId).since(3).or(-1), int16(ProducerEpoch).since(3).or(-1),
    bool(Enable2Pc).since(6), bool(KeepPreparedTxn).since(6),
], reply: &[
    int32(ThrottleTimeMs).is(Role::Throttle), int16(ErrorCode).is(Role::Error),
    int64(ProducerId).or(-1), int16(ProducerEpoch), int64(OngoingTxnProducerId).since(6).or(-1),
    int16(OngoingTxnProducerEpoch).since(6).or(-1),
] };

const OFFSET_FOR_LEADER_EPOCH: Layouts = Layouts { request: &[
    int32(ReplicaId).since(3).or(-2),
    record(Topics, &[
        string(Topic).is(Role::Topic),
        record(Partitions, &[
            int32(Partition).is(Role::Partition), int32(CurrentLeaderEpoch).since(2).or(-1),
            int32(LeaderEpoch),
        ]).list(),
    ]).list(),
], reply: &[
    int32(ThrottleTimeMs).since(2).is(Role::Throttle),
    record(Topics, &[
        string(Topic).is(Role::Topic),
        record(Partitions, &[
            int16(ErrorCode).is(Role::Error), int32(Partition).is(Role::Partition),
            int32(LeaderEpoch).since(1).or(-1), int64(EndOffset).or(-1),
        ]).list(),
    ]).list(),
] };

const ADD_PARTITIONS_TO_TXN: Layouts = Layouts { request: &[
    record(Transactions, &[
        string(TransactionalId).is(Role::Transaction), int64(ProducerId), int16(ProducerEpoch),
        bool(VerifyOnly),
        record(Topics, &[
            string(Name).is(Role::Topic), int32(Partitions).list().is(Role::Partition),
        ]).list(),
    ]).list().since(4),
    string(V3AndBelowTransactionalId).between(0, 3).is(Role::Transaction),
    int64(V3AndBelowProducerId).between(0, 3), int16(V3AndBelowProducerEpoch).between(0, 3),
    record(V3AndBelowTopics, &[
        string(Name).is(Role::Topic), int32(Partitions).list().is(Role::Partition),
    ]).list().between(0, 3),
], reply: &[
    int32(ThrottleTimeMs).is(Role::Throttle), int16(ErrorCode).since(4).is(Role::Error),
    record(ResultsByTransaction, &[
        string(TransactionalId).is(Role::Transaction),
        record(TopicResults, &[
            string(Name).is(Role::Topic),
            record(ResultsByPartition, &[
                int32(PartitionIndex).is(Role::Partition),
                int16(PartitionErrorCode).is(Role::Error),
            ]).list(),
        ]).list(),
    ]).list().since(4),
    record(ResultsByTopicV3AndBelow, &[
        string(Name).is(Role::Topic),
        record(ResultsByPartition, &[
            int32(PartitionIndex).is(Role::Partition), int16(PartitionErrorCode).is(Role::Error),
        ]).list(),
    ]).list().between(0, 3),
] };

const ADD_OFFSETS_TO_TXN: Layouts = Layouts { request: &[
    string(TransactionalId).is(Role::Transaction), int64(ProducerId), int16(ProducerEpoch),
    string(GroupId).is(Role::Group),
], reply: &[
    int32(ThrottleTimeMs).is(Role::Throttle), int16(ErrorCode).is(Role::Error),
] };

const END_TXN: Layouts = Layouts { request: &[
    string(TransactionalId).is(Role::Transaction), int64(ProducerId), int16(ProducerEpoch),
    bool(Committed),
], reply: &[
    int32(ThrottleTimeMs).is(Role::Throttle), int16(ErrorCode).is(Role::Error),
    int64(ProducerId).since(5).or(-1), int16(ProducerEpoch).since(5).or(-1),
] };

const WRITE_TXN_MARKERS: Layouts = Layouts { request: &[
    record(Markers, &[
        int64(ProducerId), int16(ProducerEpoch), bool(TransactionResult),
        record(Topics, &[
            string(Name).is(Role::Topic), int32(PartitionIndexes).list().is(Role::Partition),
        ]).list(),
        int32(CoordinatorEpoch), int8(TransactionVersion).since(2),
    ]).list(),
], reply: &[
    record(Markers, &[
        int64(ProducerId),
        record(Topics, &[
            string(Name).is(Role::Topic),
            record(Partitions, &[
                int32(PartitionIndex).is(Role::Partition), int16(ErrorCode).is(Role::Error),
            ]).list(),
        ]).list(),
    ]).list(),
] };

const TXN_OFFSET_COMMIT: Layouts = Layouts { request: &[
    string(TransactionalId).is(Role::Transaction), string(GroupId).is(Role::Group),
    int64(ProducerId), int16(ProducerEpoch), int32(GenerationIdOrMemberEpoch).since(3).or(-1),
    string(MemberId).since(3), string(GroupInstanceId).since(3).nullable().or_null(),
    record(Topics, &[
        string(Name).between(0, 5).is(Role::Topic), uuid(TopicId).since(6).is(Role::TopicId),
        record(Partitions, &[
            int32(PartitionIndex).is(Role::Partition), int64(CommittedOffset),
            int32(CommittedLeaderEpoch).since(2).or(-1), string(CommittedMetadata).nullable(),
        ]).list(),
    ]).list(),
], reply: &[
    int32(ThrottleTimeMs).is(Role::Throttle),
    record(Topics, &[
        string(Name).between(0, 5).is(Role::Topic), uuid(TopicId).since(6).is(Role::TopicId),
        record(Partitions, &[
            int32(PartitionIndex).is(Role::Partition), int16(ErrorCode).is(Role::Error),
        ]).list(),
    ]).list(),
] };

const DESCRIBE_ACLS: Layouts = Layouts { request: &[
    int8(ResourceTypeFilter).is(Role::NameType),
    string(ResourceNameFilter).nullable().is(Role::TypedName),
    int8(PatternTypeFilter).since(1).or(3), string(PrincipalFilter).nullable(),
    string(HostFilter).nullable(), int8(Operation), int8(PermissionType),
], reply: &[
    int32(ThrottleTimeMs).is(Role::Throttle), int16(ErrorCode).is(Role::Error),
    string(ErrorMessage).nullable().is(Role::ErrorText),
    record(Resources, &[
        int8(ResourceType).is(Role::NameType), string(ResourceName).is(Role::TypedName),
        int8(PatternType).since(1).or(3),
        record(Acls, &[
            string(Principal), string(Host), int8(Operation), int8(PermissionType),
        ]).list(),
    ]).list(),
] };

const CREATE_ACLS: Layouts = Layouts { request: &[
    record(Creations, &[
        int8(ResourceType).is(Role::NameType), string(ResourceName).is(Role::TypedName),
        int8(ResourcePatternType).since(1).or(3), string(Principal), string(Host), int8(Operation),
        int8(PermissionType),
    ]).list(),
], reply: &[
    int32(ThrottleTimeMs).is(Role::Throttle),
    record(Results, &[
        int16(ErrorCode).is(Role::Error), string(ErrorMessage).nullable().is(Role::ErrorText),
    ]).list(),
] };

const DELETE_ACLS: Layouts = Layouts { request: &[
    record(Filters, &[
        int8(ResourceTypeFilter).is(Role::NameType),
        string(ResourceNameFilter).nullable().is(Role::TypedName),
        int8(PatternTypeFilter).since(1).or(3), string(PrincipalFilter).nullable(),
        string(HostFilter).nullable(), int8(Operation), int8(PermissionType),
    ]).list(),
], reply: &[
    int32(ThrottleTimeMs).is(Role::Throttle),
    record(FilterResults, &[
        int16(ErrorCode).is(Role::Error), string(ErrorMessage).nullable().is(Role::ErrorText),
        record(MatchingAcls, &[
            int16(ErrorCode).is(Role::Error), string(ErrorMessage).nullable().is(Role::ErrorText),
            int8(ResourceType).is(Role::NameType), string(ResourceName).is(Role::TypedName),
            int8(PatternType).since(1).or(3), string(Principal), string(Host), int8(Operation),
            int8(PermissionType),
        ]).list(),
    ]).list(),
] };

const DESCRIBE_CONFIGS: Layouts = Layouts { request: &[
    record(Resources, &[
        int8(ResourceType).is(Role::NameType), string(ResourceName).is(Role::TypedName),
        string(ConfigurationKeys).list().nullable(),
    ]).list(),
    bool(IncludeSynonyms).since(1), bool(IncludeDocumentation).since(3),
], reply: &[
    int32(ThrottleTimeMs).is(Role::Throttle),
    record(Results, &[
        int16(ErrorCode).is(Role::Error), string(ErrorMessage).nullable().is(Role::ErrorText),
        int8(ResourceType).is(Role::NameType), string(ResourceName).is(Role::TypedName),
        record(Configs, &[
            string(Name), string(Value).nullable(), bool(ReadOnly), bool(IsDefault).between(0, 0),
            int8(ConfigSource).since(1).or(-1), bool(IsSensitive),
            record(Synonyms, &[
                string(Name), string(Value).nullable(), int8(Source),
            ]).list().since(1),
            int8(ConfigType).since(3), string(Documentation).since(3).nullable(),
        ]).list(),
    ]).list(),
] };

const ALTER_CONFIGS: Layouts = Layouts { request: &[
    record(Resources, &[
        int8(ResourceType).is(Role::NameType), string(ResourceName).is(Role::TypedName),
        record(Configs, &[
            string(Name), string(Value).nullable(),
        ]).list(),
    ]).list(),
    bool(ValidateOnly),
], reply: &[
    int32(ThrottleTimeMs).is(Role::Throttle),
    record(Responses, &[
        int16(ErrorCode).is(Role::Error), string(ErrorMessage).nullable().is(Role::ErrorText),
        int8(ResourceType).is(Role::NameType), string(ResourceName).is(Role::TypedName),
    ]).list(),
] };

const ALTER_REPLICA_LOG_DIRS: Layouts = Layouts { request: &[
    record(Dirs, &[
        string(Path),
        record(Topics, &[
            string(Name).is(Role::Topic), int32(Partitions).list().is(Role::Partition),
        ]).list(),
    ]).list(),
], reply: &[
    int32(ThrottleTimeMs).is(Role::Throttle),
    record(Results, &[
        string(TopicName).is(Role::Topic),
        record(Partitions, &[
            int32(PartitionIndex).is(Role::Partition), int16(ErrorCode).is(Role::Error),
        ]).list(),
    ]).list(),
] };

const DESCRIBE_LOG_DIRS: Layouts = Layouts { request: &[
    record(Topics, &[
        string(Topic).is(Role::Topic), int32(Partitions).list().is(Role::Partition),
    ]).list().nullable(),
], reply: &[
    int32(ThrottleTimeMs).is(Role::Throttle), int16(ErrorCode).since(3).is(Role::Error),
    record(Results, &[
        int16(ErrorCode).is(Role::Error), string(LogDir),
        record(Topics, &[
            string(Name).is(Role::Topic),
            record(Partitions, &[
                int32(PartitionIndex).is(Role::Partition), int64(PartitionSize), int64(OffsetLag),
                bool(IsFutureKey),
            ]).list(),
        ]).list(),
        int64(TotalBytes).since(4).or(-1), int64(UsableBytes).since(4).or(-1),
        bool(IsCordoned).since(5),
    ]).list(),
] };

const SASL_AUTHENTICATE: Layouts = Layouts { request: &[
    bytes(AuthBytes),
], reply: &[
    int16(ErrorCode).is(Role::Error), string(ErrorMessage).nullable().is(Role::ErrorText),
    bytes(AuthBytes), int64(SessionLifetimeMs).since(1),
] };

const CREATE_PARTITIONS: Layouts = Layouts { request: &[
    record(Topics, &[
        string(Name).is(Role::Topic), int32(Count),
        record(Assignments, &[
            int32(BrokerIds).list(),
        ]).list().nullable(),
    ]).list(),
    int32(TimeoutMs), bool(ValidateOnly),
], reply: &[
    int32(ThrottleTimeMs).is(Role::Throttle),
    record(Results, &[
        string(Name).is(Role::Topic), int16(ErrorCode).is(Role::Error),
        string(ErrorMessage).nullable().or_null().is(Role::ErrorText),
    ]).list(),
] };

const CREATE_DELEGATION_TOKEN: Layouts = Layouts { request: &[
    string(OwnerPrincipalType).since(3).nullable(), string(OwnerPrincipalName).since(3).nullable(),
    record(Renewers, &[
        string(PrincipalType), string(PrincipalName),
    ]).list(),
    int64(MaxLifetimeMs),
], reply: &[
    int16(ErrorCode).is(Role::Error), string(PrincipalType), string(PrincipalName),
    string(TokenRequesterPrincipalType).since(3), string(TokenRequesterPrincipalName).since(3),
    int64(IssueTimestampMs), int64(ExpiryTimestampMs), int64(MaxTimestampMs), string(TokenId),
    bytes(Hmac), int32(ThrottleTimeMs).is(Role::Throttle),
] };

const RENEW_DELEGATION_TOKEN: Layouts = Layouts { request: &[
    bytes(Hmac), int64(RenewPeriodMs),
], reply: &[
    int16(ErrorCode).is(Role::Error), int64(ExpiryTimestampMs),
    int32(ThrottleTimeMs).is(Role::Throttle),
] };

const EXPIRE_DELEGATION_TOKEN: Layouts = Layouts { request: &[
    bytes(Hmac), int64(ExpiryTimePeriodMs),
], reply: &[
    int16(ErrorCode).is(Role::Error), int64(ExpiryTimestampMs),
    int32(ThrottleTimeMs).is(Role::Throttle),
] };

const DESCRIBE_DELEGATION_TOKEN: Layouts = Layouts { request: &[
    record(Owners, &[
        string(PrincipalType), string(PrincipalName),
    ]).list().nullable(),
], reply: &[
    int16(ErrorCode).is(Role::Error),
    record(Tokens, &[
        string(PrincipalType), string(PrincipalName), string(TokenRequesterPrincipalType).since(3),
        string(TokenRequesterPrincipalName).since(3), int64(IssueTimestamp), int64(ExpiryTimestamp),
        int64(MaxTimestamp), string(TokenId), bytes(Hmac),
        record(Renewers, &[
            string(PrincipalType), string(PrincipalName),
        ]).list(),
    ]).list(),
    int32(ThrottleTimeMs).is(Role::Throttle),
] };

const DELETE_GROUPS: Layouts = Layouts { request: &[
    string(GroupsNames).list().is(Role::Group),
], reply: &[
    int32(ThrottleTimeMs).is(Role::Throttle),
    record(Results, &[
        string(GroupId).is(Role::Group), int16(ErrorCode).is(Role::Error),
        string(ErrorMessage).since(3).nullable().or_null().is(Role::ErrorText),
    ]).list(),
] };

const ELECT_LEADERS: Layouts = Layouts { request: &[
    int8(ElectionType).since(1),
    record(TopicPartitions, &[
        string(Topic).is(Role::Topic), int32(Partitions).list().is(Role::Partition),
    ]).list().nullable(),
    int32(TimeoutMs).or(60000),
], reply: &[
    int32(ThrottleTimeMs).is(Role::Throttle), int16(ErrorCode).since(1).is(Role::Error),
    record(ReplicaElectionResults, &[
        string(Topic).is(Role::Topic),
        record(PartitionResult, &[
            int32(PartitionId).is(Role::Partition), int16(ErrorCode).is(Role::Error),
            string(ErrorMessage).nullable().is(Role::ErrorText),
        ]).list(),
    ]).list(),
] };

const INCREMENTAL_ALTER_CONFIGS: Layouts = Layouts { request: &[
    record(Resources, &[
        int8(ResourceType).is(Role::NameType), string(ResourceName).is(Role::TypedName),
        record(Configs, &[
            string(Name), int8(ConfigOperation), string(Value).nullable(),
        ]).list(),
    ]).list(),
    bool(ValidateOnly),
], reply: &[
    int32(ThrottleTimeMs).is(Role::Throttle),
    record(Responses, &[
        int16(ErrorCode).is(Role::Error), string(ErrorMessage).nullable().is(Role::ErrorText),
        int8(ResourceType).is(Role::NameType), string(ResourceName).is(Role::TypedName),
    ]).list(),
] };

const ALTER_PARTITION_REASSIGNMENTS: Layouts = Layouts { request: &[
    int32(TimeoutMs).or(60000), bool(AllowReplicationFactorChange).since(1).or(1),
    record(Topics, &[
        string(Name).is(Role::Topic),
        record(Partitions, &[
            int32(PartitionIndex).is(Role::Partition), int32(Replicas).list().nullable().or_null(),
        ]).list(),
    ]).list(),
], reply: &[
    int32(ThrottleTimeMs).is(Role::Throttle), bool(AllowReplicationFactorChange).since(1).or(1),
    int16(ErrorCode).is(Role::Error), string(ErrorMessage).nullable().is(Role::ErrorText),
    record(Responses, &[
        string(Name).is(Role::Topic),
        record(Partitions, &[
            int32(PartitionIndex).is(Role::Partition), int16(ErrorCode).is(Role::Error),
            string(ErrorMessage).nullable().is(Role::ErrorText),
        ]).list(),
    ]).list(),
] };

const LIST_PARTITION_REASSIGNMENTS: Layouts = Layouts { request: &[
    int32(TimeoutMs).or(60000),
    record(Topics, &[
        string(Name).is(Role::Topic), int32(PartitionIndexes).list().is(Role::Partition),
    ]).list().nullable().or_null(),
], reply: &[
    int32(ThrottleTimeMs).is(Role::Throttle), int16(ErrorCode).is(Role::Error),
    string(ErrorMessage).nullable().is(Role::ErrorText),
    record(Topics, &[
        string(Name).is(Role::Topic),
        record(Partitions, &[
            int32(PartitionIndex).is(Role::Partition), int32(Replicas).list(),
            int32(AddingReplicas).list(), int32(RemovingReplicas).list(),
        ]).list(),
    ]).list(),
] };

const OFFSET_DELETE: Layouts = Layouts { request: &[
    string(GroupId).is(Role::Group),
    record(Topics, &[
        string(Name).is(Role::Topic),
        record(Partitions, &[
            int32(PartitionIndex).is(Role::Partition),
        ]).list(),
    ]).list(),
], reply: &[
    int16(ErrorCode).is(Role::Error), int32(ThrottleTimeMs).is(Role::Throttle),
    record(Topics, &[
        string(Name).is(Role::Topic),
        record(Partitions, &[
            int32(PartitionIndex).is(Role::Partition), int16(ErrorCode).is(Role::Error),
        ]).list(),
    ]).list(),
] };

const DESCRIBE_CLIENT_QUOTAS: Layouts = Layouts { request: &[
    record(Components, &[
        string(EntityType), int8(MatchType), string(Match).nullable(),
    ]).list(),
    bool(Strict),
], reply: &[
    int32(ThrottleTimeMs).is(Role::Throttle), int16(ErrorCode).is(Role::Error),
    string(ErrorMessage).nullable().is(Role::ErrorText),
    record(Entries, &[
        record(Entity, &[
            string(EntityType), string(EntityName).nullable(),
        ]).list(),
        record(Values, &[
            string(Key), float64(Value),
        ]).list(),
    ]).list().nullable(),
] };

const ALTER_CLIENT_QUOTAS: Layouts = Layouts { request: &[
    record(Entries, &[
        record(Entity, &[
            string(EntityType), string(EntityName).nullable(),
        ]).list(),
        record(Ops, &[
            string(Key), float64(Value), bool(Remove),
        ]).list(),
    ]).list(),
    bool(ValidateOnly),
], reply: &[
    int32(ThrottleTimeMs).is(Role::Throttle),
    record(Entries, &[
        int16(ErrorCode).is(Role::Error), string(ErrorMessage).nullable().is(Role::ErrorText),
        record(Entity, &[
            string(EntityType), string(EntityName).nullable(),
        ]).list(),
    ]).list(),
] };

const DESCRIBE_USER_SCRAM_CREDENTIALS: Layouts = Layouts { request: &[
    record(Users, &[
        string(Name),
    ]).list().nullable(),
], reply: &[
    int32(ThrottleTimeMs).is(Role::Throttle), int16(ErrorCode).is(Role::Error),
    string(ErrorMessage).nullable().is(Role::ErrorText),
    record(Results, &[
        string(User), int16(ErrorCode).is(Role::Error),
        string(ErrorMessage).nullable().is(Role::ErrorText),
        record(CredentialInfos, &[
            int8(Mechanism), int32(Iterations),
        ]).list(),
    ]).list(),
] };

const ALTER_USER_SCRAM_CREDENTIALS: Layouts = Layouts { request: &[
    record(Deletions, &[
        string(Name), int8(Mechanism),
    ]).list(),
    record(Upsertions, &[
        string(Name), int8(Mechanism), int32(Iterations), bytes(Salt), bytes(SaltedPassword),
    ]).list(),
], reply: &[
    int32(ThrottleTimeMs).is(Role::Throttle),
    record(Results, &[
        string(User), int16(ErrorCode).is(Role::Error),
        string(ErrorMessage).nullable().is(Role::ErrorText),
    ]).list(),
] };

const DESCRIBE_QUORUM: Layouts = Layouts { request: &[
    record(Topics, &[
        string(TopicName).is(Role::Topic),
        record(Partitions, &[
            int32(PartitionIndex).is(Role::Partition),
        ]).list(),
    ]).list(),
], reply: &[
    int16(ErrorCode).is(Role::Error), string(ErrorMessage).since(2).nullable().is(Role::ErrorText),
    record(Topics, &[
        string(TopicName).is(Role::Topic),
        record(Partitions, &[
            int32(PartitionIndex).is(Role::Partition), int16(ErrorCode).is(Role::Error),
            string(ErrorMessage).since(2).nullable().is(Role::ErrorText), int32(LeaderId),
            int32(LeaderEpoch), int64(HighWatermark),
            record(CurrentVoters, &[
                int32(ReplicaId), uuid(ReplicaDirectoryId).since(2), int64(LogEndOffset),
                int64(LastFetchTimestamp).since(1).or(-1),
                int64(LastCaughtUpTimestamp).since(1).or(-1),
            ]).list(),
            record(Observers, &[
                int32(ReplicaId), uuid(ReplicaDirectoryId).since(2), int64(LogEndOffset),
                int64(LastFetchTimestamp).since(1).or(-1),
                int64(LastCaughtUpTimestamp).since(1).or(-1),
            ]).list(),
        ]).list(),
    ]).list(),
    record(Nodes, &[
        int32(NodeId),
        record(Listeners, &[
            string(Name), string(Host), uint16(Port),
        ]).list(),
    ]).list().since(2),
] };

const UPDATE_FEATURES: Layouts = Layouts { request: &[
    int32(TimeoutMs).or(60000),
    record(FeatureUpdates, &[
        string(Feature), int16(MaxVersionLevel), bool(AllowDowngrade).between(0, 0),
        int8(UpgradeType).since(1).or(1),
    ]).list(),
    bool(ValidateOnly).since(1),
], reply: &[
    int32(ThrottleTimeMs).is(Role::Throttle), int16(ErrorCode).is(Role::Error),
    string(ErrorMessage).nullable().is(Role::ErrorText),
    record(Results, &[
        string(Feature), int16(ErrorCode).is(Role::Error),
        string(ErrorMessage).nullable().is(Role::ErrorText),
    ]).list().between(0, 1),
] };

const DESCRIBE_CLUSTER: Layouts = Layouts { request: &[
    bool(IncludeClusterAuthorizedOperations), int8(EndpointType).since(1).or(1),
    bool(IncludeFencedBrokers).since(2),
], reply: &[
    int32(ThrottleTimeMs).is(Role::Throttle), int16(ErrorCode).is(Role::Error),
    string(ErrorMessage).nullable().or_null().is(Role::ErrorText),
    int8(EndpointType).since(1).or(1), string(ClusterId), int32(ControllerId).or(-1),
    record(Brokers, &[
        int32(BrokerId), string(Host), int32(Port), string(Rack).nullable().or_null(),
        bool(IsFenced).since(2),
    ]).list(),
    int32(ClusterAuthorizedOperations).or(-2147483648),
] };

const DESCRIBE_PRODUCERS: Layouts = Layouts { request: &[
    record(Topics, &[
        string(Name).is(Role::Topic), int32(PartitionIndexes).list().is(Role::Partition),
    ]).list(),
], reply: &[
    int32(ThrottleTimeMs).is(Role::Throttle),
    record(Topics, &[
        string(Name).is(Role::Topic),
        record(Partitions, &[
            int32(PartitionIndex).is(Role::Partition), int16(ErrorCode).is(Role::Error),
            string(ErrorMessage).nullable().or_null().is(Role::ErrorText),
            record(ActiveProducers, &[
                int64(ProducerId), int32(ProducerEpoch), int32(LastSequence).or(-1),
                int64(LastTimestamp).or(-1), int32(CoordinatorEpoch),
                int64(CurrentTxnStartOffset).or(-1),
            ]).list(),
        ]).list(),
    ]).list(),
] };

const UNREGISTER_BROKER: Layouts = Layouts { request: &[
    int32(BrokerId),
], reply: &[
    int32(ThrottleTimeMs).is(Role::Throttle), int16(ErrorCode).is(Role::Error),
    string(ErrorMessage).nullable().is(Role::ErrorText),
] };

const DESCRIBE_TRANSACTIONS: Layouts = Layouts { request: &[
    string(TransactionalIds).list().is(Role::Transaction),
], reply: &[
    int32(ThrottleTimeMs).is(Role::Throttle),
    record(TransactionStates, &[
        int16(ErrorCode).is(Role::Error), string(TransactionalId).is(Role::Transaction),
        string(TransactionState), int32(TransactionTimeoutMs), int64(TransactionStartTimeMs),
        int64(ProducerId), int16(ProducerEpoch),
        record(Topics, &[
            string(Topic).is(Role::Topic), int32(Partitions).list().is(Role::Partition),
        ]).list(),
    ]).list(),
] };

const LIST_TRANSACTIONS: Layouts = Layouts { request: &[
    string(StateFilters).list(), int64(ProducerIdFilters).list(),
    int64(DurationFilter).since(1).or(-1),
    string(TransactionalIdPattern).since(2).nullable().or_null(),
], reply: &[
    int32(ThrottleTimeMs).is(Role::Throttle), int16(ErrorCode).is(Role::Error),
    string(UnknownStateFilters).list(),
    record(TransactionStates, &[
        string(TransactionalId).is(Role::Transaction), int64(ProducerId), string(TransactionState),
    ]).list(),
] };

const CONSUMER_GROUP_HEARTBEAT: Layouts = Layouts { request: &[
    string(GroupId).is(Role::Group), string(MemberId), int32(MemberEpoch),
    string(InstanceId).nullable().or_null(), string(RackId).nullable().or_null(),
    int32(RebalanceTimeoutMs).or(-1),
    string(SubscribedTopicNames).list().nullable().or_null().is(Role::Topic),
    string(SubscribedTopicRegex).since(1).nullable().or_null(),
    string(ServerAssignor).nullable().or_null(),
    record(TopicPartitions, &[
        uuid(TopicId).is(Role::TopicId), int32(Partitions).list().is(Role::Partition),
    ]).list().nullable().or_null(),
], reply: &[
    int32(ThrottleTimeMs).is(Role::Throttle), int16(ErrorCode).is(Role::Error),
    string(ErrorMessage).nullable().or_null().is(Role::ErrorText),
    string(MemberId).nullable().or_null(), int32(MemberEpoch), int32(HeartbeatIntervalMs),
    record(Assignment, &[
        record(TopicPartitions, &[
            uuid(TopicId).is(Role::TopicId), int32(Partitions).list().is(Role::Partition),
        ]).list(),
    ]).nullable().or_null(),
] };

const CONSUMER_GROUP_DESCRIBE: Layouts = Layouts { request: &[
    string(GroupIds).list().is(Role::Group), bool(IncludeAuthorizedOperations),
], reply: &[
    int32(ThrottleTimeMs).is(Role::Throttle),
    record(Groups, &[
        int16(ErrorCode).is(Role::Error),
        string(ErrorMessage).nullable().or_null().is(Role::ErrorText),
        string(GroupId).is(Role::Group), string(GroupState), int32(GroupEpoch),
        int32(AssignmentEpoch), string(AssignorName),
        record(Members, &[
            string(MemberId), string(InstanceId).nullable().or_null(),
            string(RackId).nullable().or_null(), int32(MemberEpoch), string(ClientId),
            string(ClientHost), string(SubscribedTopicNames).list().is(Role::Topic),
            string(SubscribedTopicRegex).nullable().or_null(),
            record(Assignment, &[
                record(TopicPartitions, &[
                    uuid(TopicId).is(Role::TopicId), string(TopicName).is(Role::Topic),
                    int32(Partitions).list().is(Role::Partition),
                ]).list(),
            ]),
            record(TargetAssignment, &[
                record(TopicPartitions, &[
                    uuid(TopicId).is(Role::TopicId), string(TopicName).is(Role::Topic),
                    int32(Partitions).list().is(Role::Partition),
                ]).list(),
            ]),
            int8(MemberType).since(1).or(-1),
        ]).list(),
        int32(AuthorizedOperations).or(-2147483648),
    ]).list(),
] };

const GET_TELEMETRY_SUBSCRIPTIONS: Layouts = Layouts { request: &[
    uuid(ClientInstanceId),
], reply: &[
    int32(ThrottleTimeMs).is(Role::Throttle), int16(ErrorCode).is(Role::Error),
    uuid(ClientInstanceId), int32(SubscriptionId), int8(AcceptedCompressionTypes).list(),
    int32(PushIntervalMs), int32(TelemetryMaxBytes), bool(DeltaTemporality),
    string(RequestedMetrics).list(),
] };

const PUSH_TELEMETRY: Layouts = Layouts { request: &[
    uuid(ClientInstanceId), int32(SubscriptionId), bool(Terminating), int8(CompressionType),
    bytes(Metrics),
], reply: &[
    int32(ThrottleTimeMs).is(Role::Throttle), int16(ErrorCode).is(Role::Error),
] };

const LIST_CONFIG_RESOURCES: Layouts = Layouts { request: &[
    int8(ResourceTypes).list().since(1),
], reply: &[
    int32(ThrottleTimeMs).is(Role::Throttle), int16(ErrorCode).is(Role::Error),
    record(ConfigResources, &[
        string(ResourceName).is(Role::TypedName),
        int8(ResourceType).since(1).or(16).is(Role::NameType),
    ]).list(),
] };

const DESCRIBE_TOPIC_PARTITIONS: Layouts = Layouts { request: &[
    record(Topics, &[
        string(Name).is(Role::Topic),
    ]).list(),
    int32(ResponsePartitionLimit).or(2000),
    record(Cursor, &[
        string(TopicName).is(Role::Topic), int32(PartitionIndex).is(Role::Partition),
    ]).nullable().or_null(),
], reply: &[
    int32(ThrottleTimeMs).is(Role::Throttle),
    record(Topics, &[
        int16(ErrorCode).is(Role::Error), string(Name).nullable().is(Role::Topic),
        uuid(TopicId).is(Role::TopicId), bool(IsInternal),
        record(Partitions, &[
            int16(ErrorCode).is(Role::Error), int32(PartitionIndex).is(Role::Partition),
            int32(LeaderId), int32(LeaderEpoch).or(-1), int32(ReplicaNodes).list(),
            int32(IsrNodes).list(), int32(EligibleLeaderReplicas).list().nullable().or_null(),
            int32(LastKnownElr).list().nullable().or_null(), int32(OfflineReplicas).list(),
        ]).list(),
        int32(TopicAuthorizedOperations).or(-2147483648),
    ]).list(),
    record(NextCursor, &[
        string(TopicName).is(Role::Topic), int32(PartitionIndex).is(Role::Partition),
    ]).nullable().or_null(),
] };

const SHARE_GROUP_HEARTBEAT: Layouts = Layouts { request: &[
    string(GroupId).is(Role::Group), string(MemberId), int32(MemberEpoch),
    string(RackId).nullable().or_null(),
    string(SubscribedTopicNames).list().nullable().or_null().is(Role::Topic),
], reply: &[
    int32(ThrottleTimeMs).is(Role::Throttle), int16(ErrorCode).is(Role::Error),
    string(ErrorMessage).nullable().or_null().is(Role::ErrorText),
    string(MemberId).nullable().or_null(), int32(MemberEpoch), int32(HeartbeatIntervalMs),
    record(Assignment, &[
        record(TopicPartitions, &[
            uuid(TopicId).is(Role::TopicId), int32(Partitions).list().is(Role::Partition),
        ]).list(),
    ]).nullable().or_null(),
] };

const SHARE_GROUP_DESCRIBE: Layouts = Layouts { request: &[
    string(GroupIds).list().is(Role::Group), bool(IncludeAuthorizedOperations),
], reply: &[
    int32(ThrottleTimeMs).is(Role::Throttle),
    record(Groups, &[
        int16(ErrorCode).is(Role::Error),
        string(ErrorMessage).nullable().or_null().is(Role::ErrorText),
        string(GroupId).is(Role::Group), string(GroupState), int32(GroupEpoch),
        int32(AssignmentEpoch), string(AssignorName),
        record(Members, &[
            string(MemberId), string(RackId).nullable().or_null(), int32(MemberEpoch),
            string(ClientId), string(ClientHost),
            string(SubscribedTopicNames).list().is(Role::Topic),
            record(Assignment, &[
                record(TopicPartitions, &[
                    uuid(TopicId).is(Role::TopicId), string(TopicName).is(Role::Topic),
                    int32(Partitions).list().is(Role::Partition),
                ]).list(),
            ]),
        ]).list(),
        int32(AuthorizedOperations).or(-2147483648),
    ]).list(),
] };

const SHARE_FETCH: Layouts = Layouts { request: &[
    string(GroupId).nullable().or_null().is(Role::Group), string(MemberId).nullable(),
    int32(ShareSessionEpoch), int32(MaxWaitMs), int32(MinBytes), int32(MaxBytes).or(0x7fffffff),
    int32(MaxRecords).since(1), int32(BatchSize).since(1), int8(ShareAcquireMode).since(2),
    bool(IsRenewAck).since(2),
    record(Topics, &[
        uuid(TopicId).is(Role::TopicId),
        record(Partitions, &[
            int32(PartitionIndex).is(Role::Partition), int32(PartitionMaxBytes).between(0, 0),
            record(AcknowledgementBatches, &[
                int64(FirstOffset), int64(LastOffset), int8(AcknowledgeTypes).list(),
            ]).list(),
        ]).list(),
    ]).list(),
    record(ForgottenTopicsData, &[
        uuid(TopicId).is(Role::TopicId), int32(Partitions).list().is(Role::Partition),
    ]).list(),
], reply: &[
    int32(ThrottleTimeMs).is(Role::Throttle), int16(ErrorCode).is(Role::Error),
    string(ErrorMessage).nullable().or_null().is(Role::ErrorText),
    int32(AcquisitionLockTimeoutMs).since(1),
    record(Responses, &[
        uuid(TopicId).is(Role::TopicId),
        record(Partitions, &[
            int32(PartitionIndex).is(Role::Partition), int16(ErrorCode).is(Role::Error),
            string(ErrorMessage).nullable().or_null().is(Role::ErrorText),
            int16(AcknowledgeErrorCode).is(Role::Error),
            string(AcknowledgeErrorMessage).nullable().or_null().is(Role::ErrorText),
            record(CurrentLeader, &[
                int32(LeaderId), int32(LeaderEpoch),
            ]),
            records(Records).nullable_in(0, 0),
            record(AcquiredRecords, &[
                int64(FirstOffset), int64(LastOffset), int16(DeliveryCount),
            ]).list(),
        ]).list(),
    ]).list(),
    record(NodeEndpoints, &[
        int32(NodeId), string(Host), int32(Port), string(Rack).nullable().or_null(),
    ]).list(),
] };

const SHARE_ACKNOWLEDGE: Layouts = Layouts { request: &[
    string(GroupId).nullable().or_null().is(Role::Group), string(MemberId).nullable(),
    int32(ShareSessionEpoch), bool(IsRenewAck).since(2),
    record(Topics, &[
        uuid(TopicId).is(Role::TopicId),
        record(Partitions, &[
            int32(PartitionIndex).is(Role::Partition),
            record(AcknowledgementBatches, &[
                int64(FirstOffset), int64(LastOffset), int8(AcknowledgeTypes).list(),
            ]).list(),
        ]).list(),
    ]).list(),
], reply: &[
    int32(ThrottleTimeMs).is(Role::Throttle), int16(ErrorCode).is(Role::Error),
    string(ErrorMessage).nullable().or_null().is(Role::ErrorText),
    int32(AcquisitionLockTimeoutMs).since(2),
    record(Responses, &[
        uuid(TopicId).is(Role::TopicId),
        record(Partitions, &[
            int32(PartitionIndex).is(Role::Partition), int16(ErrorCode).is(Role::Error),
            string(ErrorMessage).nullable().or_null().is(Role::ErrorText),
            record(CurrentLeader, &[
                int32(LeaderId), int32(LeaderEpoch),
            ]),
        ]).list(),
    ]).list(),
    record(NodeEndpoints, &[
        int32(NodeId), string(Host), int32(Port), string(Rack).nullable().or_null(),
    ]).list(),
] };

const ADD_RAFT_VOTER: Layouts = Layouts { request: &[
    string(ClusterId).nullable(), int32(TimeoutMs), int32(VoterId), uuid(VoterDirectoryId),
    record(Listeners, &[
        string(Name), string(Host), uint16(Port),
    ]).list(),
    bool(AckWhenCommitted).since(1).or(1),
], reply: &[
    int32(ThrottleTimeMs).is(Role::Throttle), int16(ErrorCode).is(Role::Error),
    string(ErrorMessage).nullable().is(Role::ErrorText),
] };

const REMOVE_RAFT_VOTER: Layouts = Layouts { request: &[
    string(ClusterId).nullable(), int32(VoterId), uuid(VoterDirectoryId),
], reply: &[
    int32(ThrottleTimeMs).is(Role::Throttle), int16(ErrorCode).is(Role::Error),
    string(ErrorMessage).nullable().is(Role::ErrorText),
] };

const INITIALIZE_SHARE_GROUP_STATE: Layouts = Layouts { request: &[
    string(GroupId).is(Role::Group),
    record(Topics, &[
        uuid(TopicId).is(Role::TopicId),
        record(Partitions, &[
            int32(Partition).is(Role::Partition), int32(StateEpoch), int64(StartOffset),
        ]).list(),
    ]).list(),
], reply: &[
    record(Results, &[
        uuid(TopicId).is(Role::TopicId),
        record(Partitions, &[
            int32(Partition).is(Role::Partition), int16(ErrorCode).is(Role::Error),
            string(ErrorMessage).nullable().or_null().is(Role::ErrorText),
        ]).list(),
    ]).list(),
] };

const READ_SHARE_GROUP_STATE: Layouts = Layouts { request: &[
    string(GroupId).is(Role::Group),
    record(Topics, &[
        uuid(TopicId).is(Role::TopicId),
        record(Partitions, &[
            int32(Partition).is(Role::Partition), int32(LeaderEpoch),
        ]).list(),
    ]).list(),
], reply: &[
    record(Results, &[
        uuid(TopicId).is(Role::TopicId),
        record(Partitions, &[
            int32(Partition).is(Role::Partition), int16(ErrorCode).is(Role::Error),
            string(ErrorMessage).nullable().or_null().is(Role::ErrorText), int32(StateEpoch),
            int64(StartOffset),
            record(StateBatches, &[
                int64(FirstOffset), int64(LastOffset), int8(DeliveryState), int16(DeliveryCount),
            ]).list(),
        ]).list(),
    ]).list(),
] };

const WRITE_SHARE_GROUP_STATE: Layouts = Layouts { request: &[
    string(GroupId).is(Role::Group),
    record(Topics, &[
        uuid(TopicId).is(Role::TopicId),
        record(Partitions, &[
            int32(Partition).is(Role::Partition), int32(StateEpoch), int32(LeaderEpoch),
            int64(StartOffset), int32(DeliveryCompleteCount).since(1).or(-1),
            record(StateBatches, &[
                int64(FirstOffset), int64(LastOffset), int8(DeliveryState), int16(DeliveryCount),
            ]).list(),
        ]).list(),
    ]).list(),
], reply: &[
    record(Results, &[
        uuid(TopicId).is(Role::TopicId),
        record(Partitions, &[
            int32(Partition).is(Role::Partition), int16(ErrorCode).is(Role::Error),
            string(ErrorMessage).nullable().or_null().is(Role::ErrorText),
        ]).list(),
    ]).list(),
] };

const DELETE_SHARE_GROUP_STATE: Layouts = Layouts { request: &[
    string(GroupId).is(Role::Group),
    record(Topics, &[
        uuid(TopicId).is(Role::TopicId),
        record(Partitions, &[
            int32(Partition).is(Role::Partition),
        ]).list(),
    ]).list(),
], reply: &[
    record(Results, &[
        uuid(TopicId).is(Role::TopicId),
        record(Partitions, &[
            int32(Partition).is(Role::Partition), int16(ErrorCode).is(Role::Error),
            string(ErrorMessage).nullable().or_null().is(Role::ErrorText),
        ]).list(),
    ]).list(),
] };

const READ_SHARE_GROUP_STATE_SUMMARY: Layouts = Layouts { request: &[
    string(GroupId).is(Role::Group),
    record(Topics, &[
        uuid(TopicId).is(Role::TopicId),
        record(Partitions, &[
            int32(Partition).is(Role::Partition), int32(LeaderEpoch),
        ]).list(),
    ]).list(),
], reply: &[
    record(Results, &[
        uuid(TopicId).is(Role::TopicId),
        record(Partitions, &[
            int32(Partition).is(Role::Partition), int16(ErrorCode).is(Role::Error),
            string(ErrorMessage).nullable().or_null().is(Role::ErrorText), int32(StateEpoch),
            int32(LeaderEpoch), int64(StartOffset), int32(DeliveryCompleteCount).since(1).or(-1),
        ]).list(),
    ]).list(),
] };

const STREAMS_GROUP_HEARTBEAT: Layouts = Layouts { request: &[
    string(GroupId).is(Role::Group), string(MemberId), int32(MemberEpoch),
    int32(EndpointInformationEpoch), string(InstanceId).nullable().or_null(),
    string(RackId).nullable().or_null(), int32(RebalanceTimeoutMs).or(-1),
    record(Topology, &[
        int32(Epoch),
        record(Subtopologies, &[
            string(SubtopologyId), string(SourceTopics).list().is(Role::Topic),
            string(SourceTopicRegex).list(),
            record(StateChangelogTopics, &[
                string(Name).is(Role::Topic), int32(Partitions), int16(ReplicationFactor),
                record(TopicConfigs, &[
                    string(Key), string(Value),
                ]).list(),
            ]).list(),
            string(RepartitionSinkTopics).list().is(Role::Topic),
            record(RepartitionSourceTopics, &[
                string(Name).is(Role::Topic), int32(Partitions), int16(ReplicationFactor),
                record(TopicConfigs, &[
                    string(Key), string(Value),
                ]).list(),
            ]).list(),
            record(CopartitionGroups, &[
                int16(SourceTopics).list(), int16(SourceTopicRegex).list(),
                int16(RepartitionSourceTopics).list(),
            ]).list(),
        ]).list(),
    ]).nullable().or_null(),
    record(ActiveTasks, &[
        string(SubtopologyId), int32(Partitions).list(),
    ]).list().nullable().or_null(),
    record(StandbyTasks, &[
        string(SubtopologyId), int32(Partitions).list(),
    ]).list().nullable().or_null(),
    record(WarmupTasks, &[
        string(SubtopologyId), int32(Partitions).list(),
    ]).list().nullable().or_null(),
    string(ProcessId).nullable().or_null(),
    record(UserEndpoint, &[
        string(Host), uint16(Port),
    ]).nullable().or_null(),
    record(ClientTags, &[
        string(Key), string(Value),
    ]).list().nullable().or_null(),
    record(TaskOffsets, &[
        string(SubtopologyId), int32(Partition), int64(Offset),
    ]).list().nullable().or_null(),
    record(TaskEndOffsets, &[
        string(SubtopologyId), int32(Partition), int64(Offset),
    ]).list().nullable().or_null(),
    bool(ShutdownApplication),
], reply: &[
    int32(ThrottleTimeMs).is(Role::Throttle), int16(ErrorCode).is(Role::Error),
    string(ErrorMessage).nullable().or_null().is(Role::ErrorText), string(MemberId),
    int32(MemberEpoch), int32(HeartbeatIntervalMs),
    int32(AcceptableRecoveryLagLegacy).between(0, 0), int32(TaskOffsetIntervalMs),
    int64(AcceptableRecoveryLag).since(1).or(-1),
    record(Status, &[
        int8(StatusCode), string(StatusDetail),
    ]).list().nullable(),
    record(ActiveTasks, &[
        string(SubtopologyId), int32(Partitions).list(),
    ]).list().nullable().or_null(),
    record(StandbyTasks, &[
        string(SubtopologyId), int32(Partitions).list(),
    ]).list().nullable().or_null(),
    record(WarmupTasks, &[
        string(SubtopologyId), int32(Partitions).list(),
    ]).list().nullable().or_null(),
    bool(TopologyDescriptionRequired).since(1), int32(EndpointInformationEpoch),
    record(PartitionsByUserEndpoint, &[
        record(UserEndpoint, &[
            string(Host), uint16(Port),
        ]),
        record(ActivePartitions, &[
            string(Topic).is(Role::Topic), int32(Partitions).list().is(Role::Partition),
        ]).list(),
        record(StandbyPartitions, &[
            string(Topic).is(Role::Topic), int32(Partitions).list().is(Role::Partition),
        ]).list(),
    ]).list().nullable().or_null(),
] };

const STREAMS_GROUP_DESCRIBE: Layouts = Layouts { request: &[
    string(GroupIds).list().is(Role::Group), bool(IncludeAuthorizedOperations),
    bool(IncludeTopologyDescription).since(1),
], reply: &[
    int32(ThrottleTimeMs).is(Role::Throttle),
    record(Groups, &[
        int16(ErrorCode).is(Role::Error),
        string(ErrorMessage).nullable().or_null().is(Role::ErrorText),
        string(GroupId).is(Role::Group), string(GroupState), int32(GroupEpoch),
        int32(AssignmentEpoch),
        record(Topology, &[
            int32(Epoch),
            record(Subtopologies, &[
                string(SubtopologyId), string(SourceTopics).list().is(Role::Topic),
                string(RepartitionSinkTopics).list().is(Role::Topic),
                record(StateChangelogTopics, &[
                    string(Name).is(Role::Topic), int32(Partitions), int16(ReplicationFactor),
                    record(TopicConfigs, &[
                        string(Key), string(Value),
                    ]).list(),
                ]).list(),
                record(RepartitionSourceTopics, &[
                    string(Name).is(Role::Topic), int32(Partitions), int16(ReplicationFactor),
                    record(TopicConfigs, &[
                        string(Key), string(Value),
                    ]).list(),
                ]).list(),
            ]).list().nullable().or_null(),
        ]).nullable().or_null(),
        record(Members, &[
            string(MemberId), int32(MemberEpoch), string(InstanceId).nullable().or_null(),
            string(RackId).nullable().or_null(), string(ClientId), string(ClientHost),
            int32(TopologyEpoch), string(ProcessId),
            record(UserEndpoint, &[
                string(Host), uint16(Port),
            ]).nullable().or_null(),
            record(ClientTags, &[
                string(Key), string(Value),
            ]).list(),
            record(TaskOffsets, &[
                string(SubtopologyId), int32(Partition), int64(Offset),
            ]).list(),
            record(TaskEndOffsets, &[
                string(SubtopologyId), int32(Partition), int64(Offset),
            ]).list(),
            record(Assignment, &[
                record(ActiveTasks, &[
                    string(SubtopologyId), int32(Partitions).list(),
                ]).list(),
                record(StandbyTasks, &[
                    string(SubtopologyId), int32(Partitions).list(),
                ]).list(),
                record(WarmupTasks, &[
                    string(SubtopologyId), int32(Partitions).list(),
                ]).list(),
            ]),
            record(TargetAssignment, &[
                record(ActiveTasks, &[
                    string(SubtopologyId), int32(Partitions).list(),
                ]).list(),
                record(StandbyTasks, &[
                    string(SubtopologyId), int32(Partitions).list(),
                ]).list(),
                record(WarmupTasks, &[
                    string(SubtopologyId), int32(Partitions).list(),
                ]).list(),
            ]),
            bool(IsClassic),
        ]).list(),
        int32(AuthorizedOperations).or(-2147483648),
        record(TopologyDescription, &[
            record(Subtopologies, &[
                string(SubtopologyId),
                record(Nodes, &[
                    string(Name), int8(NodeType), string(SourceTopics).list().is(Role::Topic),
                    string(SinkTopic).nullable().or_null().is(Role::Topic), string(Stores).list(),
                    string(Successors).list(),
                ]).list(),
            ]).list(),
            record(GlobalStores, &[
                record(Source, &[
                    string(Name), int8(NodeType), string(SourceTopics).list().is(Role::Topic),
                    string(SinkTopic).nullable().or_null().is(Role::Topic), string(Stores).list(),
                    string(Successors).list(),
                ]),
                record(Processor, &[
                    string(Name), int8(NodeType), string(SourceTopics).list().is(Role::Topic),
                    string(SinkTopic).nullable().or_null().is(Role::Topic), string(Stores).list(),
                    string(Successors).list(),
                ]),
            ]).list(),
        ]).since(1).nullable().or_null(),
        int8(TopologyDescriptionStatus).since(1),
        string(AssignorName).since(1).nullable().or_null(),
    ]).list(),
] };

const DESCRIBE_SHARE_GROUP_OFFSETS: Layouts = Layouts { request: &[
    record(Groups, &[
        string(GroupId).is(Role::Group),
        record(Topics, &[
            string(TopicName).is(Role::Topic), int32(Partitions).list().is(Role::Partition),
        ]).list().nullable(),
    ]).list(),
], reply: &[
    int32(ThrottleTimeMs).is(Role::Throttle),
    record(Groups, &[
        string(GroupId).is(Role::Group),
        record(Topics, &[
            string(TopicName).is(Role::Topic), uuid(TopicId).is(Role::TopicId),
            record(Partitions, &[
                int32(PartitionIndex).is(Role::Partition), int64(StartOffset), int32(LeaderEpoch),
                int64(Lag).since(1).or(-1), int16(ErrorCode).is(Role::Error),
                string(ErrorMessage).nullable().or_null().is(Role::ErrorText),
            ]).list(),
        ]).list(),
        int16(ErrorCode).is(Role::Error),
        string(ErrorMessage).nullable().or_null().is(Role::ErrorText),
    ]).list(),
] };

const ALTER_SHARE_GROUP_OFFSETS: Layouts = Layouts { request: &[
    string(GroupId).is(Role::Group),
    record(Topics, &[
        string(TopicName).is(Role::Topic),
        record(Partitions, &[
            int32(PartitionIndex).is(Role::Partition), int64(StartOffset),
        ]).list(),
    ]).list(),
], reply: &[
    int32(ThrottleTimeMs).is(Role::Throttle), int16(ErrorCode).is(Role::Error),
    string(ErrorMessage).nullable().or_null().is(Role::ErrorText),
    record(Responses, &[
        string(TopicName).is(Role::Topic), uuid(TopicId).is(Role::TopicId),
        record(Partitions, &[
            int32(PartitionIndex).is(Role::Partition), int16(ErrorCode).is(Role::Error),
            string(ErrorMessage).nullable().or_null().is(Role::ErrorText),
        ]).list(),
    ]).list(),
] };

const DELETE_SHARE_GROUP_OFFSETS: Layouts = Layouts { request: &[
    string(GroupId).is(Role::Group),
    record(Topics, &[
        string(TopicName).is(Role::Topic),
    ]).list(),
], reply: &[
    int32(ThrottleTimeMs).is(Role::Throttle), int16(ErrorCode).is(Role::Error),
    string(ErrorMessage).nullable().or_null().is(Role::ErrorText),
    record(Responses, &[
        string(TopicName).is(Role::Topic), uuid(TopicId).is(Role::TopicId),
        int16(ErrorCode).is(Role::Error),
        string(ErrorMessage).nullable().or_null().is(Role::ErrorText),
    ]).list(),
] };

const STREAMS_GROUP_TOPOLOGY_DESCRIPTION_UPDATE: Layouts = Layouts { request: &[
    string(GroupId).is(Role::Group), string(MemberId), int32(TopologyEpoch),
    record(TopologyDescription, &[
        record(Subtopologies, &[
            string(SubtopologyId),
            record(Nodes, &[
                string(Name), int8(NodeType), string(SourceTopics).list().is(Role::Topic),
                string(SinkTopic).nullable().or_null().is(Role::Topic), string(Stores).list(),
                string(Successors).list(),
            ]).list(),
        ]).list(),
        record(GlobalStores, &[
            record(Source, &[
                string(Name), int8(NodeType), string(SourceTopics).list().is(Role::Topic),
                string(SinkTopic).nullable().or_null().is(Role::Topic), string(Stores).list(),
                string(Successors).list(),
            ]),
            record(Processor, &[
                string(Name), int8(NodeType), string(SourceTopics).list().is(Role::Topic),
                string(SinkTopic).nullable().or_null().is(Role::Topic), string(Stores).list(),
                string(Successors).list(),
            ]),
        ]).list(),
    ]),
], reply: &[
    int32(ThrottleTimeMs).is(Role::Throttle), int16(ErrorCode).is(Role::Error),
    string(ErrorMessage).nullable().or_null().is(Role::ErrorText),
] };

const UNREGISTER_CONTROLLER: Layouts = Layouts { request: &[
    int32(ControllerId),
], reply: &[
    int32(ThrottleTimeMs).is(Role::Throttle), int16(ErrorCode).is(Role::Error),
    string(ErrorMessage).nullable().is(Role::ErrorText),
] };
