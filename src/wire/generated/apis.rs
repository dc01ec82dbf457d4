//! Every API's key, name and versions.
//!
//! Generated from Kafka 4.4.0 and 3.9.1. Do not edit, but run:
//! `REGENERATE=1 proto-tests/run --test real generated_tables`

use crate::wire::Api;

#[allow(dead_code, reason = "weir does not single out every API")]
impl Api {
    pub const PRODUCE: Self = Self(0);
    pub const FETCH: Self = Self(1);
    pub const LIST_OFFSETS: Self = Self(2);
    pub const METADATA: Self = Self(3);
    pub const LEADER_AND_ISR: Self = Self(4);
    pub const STOP_REPLICA: Self = Self(5);
    pub const UPDATE_METADATA: Self = Self(6);
    pub const CONTROLLED_SHUTDOWN: Self = Self(7);
    pub const OFFSET_COMMIT: Self = Self(8);
    pub const OFFSET_FETCH: Self = Self(9);
    pub const FIND_COORDINATOR: Self = Self(10);
    pub const JOIN_GROUP: Self = Self(11);
    pub const HEARTBEAT: Self = Self(12);
    pub const LEAVE_GROUP: Self = Self(13);
    pub const SYNC_GROUP: Self = Self(14);
    pub const DESCRIBE_GROUPS: Self = Self(15);
    pub const LIST_GROUPS: Self = Self(16);
    pub const SASL_HANDSHAKE: Self = Self(17);
    pub const API_VERSIONS: Self = Self(18);
    pub const CREATE_TOPICS: Self = Self(19);
    pub const DELETE_TOPICS: Self = Self(20);
    pub const DELETE_RECORDS: Self = Self(21);
    pub const INIT_PRODUCER_ID: Self = Self(22);
    pub const OFFSET_FOR_LEADER_EPOCH: Self = Self(23);
    pub const ADD_PARTITIONS_TO_TXN: Self = Self(24);
    pub const ADD_OFFSETS_TO_TXN: Self = Self(25);
    pub const END_TXN: Self = Self(26);
    pub const WRITE_TXN_MARKERS: Self = Self(27);
    pub const TXN_OFFSET_COMMIT: Self = Self(28);
    pub const DESCRIBE_ACLS: Self = Self(29);
    pub const CREATE_ACLS: Self = Self(30);
    pub const DELETE_ACLS: Self = Self(31);
    pub const DESCRIBE_CONFIGS: Self = Self(32);
    pub const ALTER_CONFIGS: Self = Self(33);
    pub const ALTER_REPLICA_LOG_DIRS: Self = Self(34);
    pub const DESCRIBE_LOG_DIRS: Self = Self(35);
    pub const SASL_AUTHENTICATE: Self = Self(36);
    pub const CREATE_PARTITIONS: Self = Self(37);
    pub const CREATE_DELEGATION_TOKEN: Self = Self(38);
    pub const RENEW_DELEGATION_TOKEN: Self = Self(39);
    pub const EXPIRE_DELEGATION_TOKEN: Self = Self(40);
    pub const DESCRIBE_DELEGATION_TOKEN: Self = Self(41);
    pub const DELETE_GROUPS: Self = Self(42);
    pub const ELECT_LEADERS: Self = Self(43);
    pub const INCREMENTAL_ALTER_CONFIGS: Self = Self(44);
    pub const ALTER_PARTITION_REASSIGNMENTS: Self = Self(45);
    pub const LIST_PARTITION_REASSIGNMENTS: Self = Self(46);
    pub const OFFSET_DELETE: Self = Self(47);
    pub const DESCRIBE_CLIENT_QUOTAS: Self = Self(48);
    pub const ALTER_CLIENT_QUOTAS: Self = Self(49);
    pub const DESCRIBE_USER_SCRAM_CREDENTIALS: Self = Self(50);
    pub const ALTER_USER_SCRAM_CREDENTIALS: Self = Self(51);
    pub const VOTE: Self = Self(52);
    pub const BEGIN_QUORUM_EPOCH: Self = Self(53);
    pub const END_QUORUM_EPOCH: Self = Self(54);
    pub const DESCRIBE_QUORUM: Self = Self(55);
    pub const ALTER_PARTITION: Self = Self(56);
    pub const UPDATE_FEATURES: Self = Self(57);
    pub const ENVELOPE: Self = Self(58);
    pub const FETCH_SNAPSHOT: Self = Self(59);
    pub const DESCRIBE_CLUSTER: Self = Self(60);
    pub const DESCRIBE_PRODUCERS: Self = Self(61);
    pub const BROKER_REGISTRATION: Self = Self(62);
    pub const BROKER_HEARTBEAT: Self = Self(63);
    pub const UNREGISTER_BROKER: Self = Self(64);
    pub const DESCRIBE_TRANSACTIONS: Self = Self(65);
    pub const LIST_TRANSACTIONS: Self = Self(66);
    pub const ALLOCATE_PRODUCER_IDS: Self = Self(67);
    pub const CONSUMER_GROUP_HEARTBEAT: Self = Self(68);
    pub const CONSUMER_GROUP_DESCRIBE: Self = Self(69);
    pub const CONTROLLER_REGISTRATION: Self = Self(70);
    pub const GET_TELEMETRY_SUBSCRIPTIONS: Self = Self(71);
    pub const PUSH_TELEMETRY: Self = Self(72);
    pub const ASSIGN_REPLICAS_TO_DIRS: Self = Self(73);
    pub const LIST_CONFIG_RESOURCES: Self = Self(74);
    pub const DESCRIBE_TOPIC_PARTITIONS: Self = Self(75);
    pub const SHARE_GROUP_HEARTBEAT: Self = Self(76);
    pub const SHARE_GROUP_DESCRIBE: Self = Self(77);
    pub const SHARE_FETCH: Self = Self(78);
    pub const SHARE_ACKNOWLEDGE: Self = Self(79);
    pub const ADD_RAFT_VOTER: Self = Self(80);
    pub const REMOVE_RAFT_VOTER: Self = Self(81);
    pub const UPDATE_RAFT_VOTER: Self = Self(82);
    pub const INITIALIZE_SHARE_GROUP_STATE: Self = Self(83);
    pub const READ_SHARE_GROUP_STATE: Self = Self(84);
    pub const WRITE_SHARE_GROUP_STATE: Self = Self(85);
    pub const DELETE_SHARE_GROUP_STATE: Self = Self(86);
    pub const READ_SHARE_GROUP_STATE_SUMMARY: Self = Self(87);
    pub const STREAMS_GROUP_HEARTBEAT: Self = Self(88);
    pub const STREAMS_GROUP_DESCRIBE: Self = Self(89);
    pub const DESCRIBE_SHARE_GROUP_OFFSETS: Self = Self(90);
    pub const ALTER_SHARE_GROUP_OFFSETS: Self = Self(91);
    pub const DELETE_SHARE_GROUP_OFFSETS: Self = Self(92);
    pub const STREAMS_GROUP_TOPOLOGY_DESCRIPTION_UPDATE: Self = Self(93);
    pub const UNREGISTER_CONTROLLER: Self = Self(94);
}

/// By key: the name, the last version and the first flexible version.
pub(in crate::wire) static APIS: [(&str, i16, Option<i16>); 95] = [
    ("Produce", 13, Some(9)),
    ("Fetch", 18, Some(12)),
    ("ListOffsets", 11, Some(6)),
    ("Metadata", 13, Some(9)),
    ("LeaderAndIsr", 7, Some(4)),
    ("StopReplica", 4, Some(2)),
    ("UpdateMetadata", 8, Some(6)),
    ("ControlledShutdown", 3, Some(3)),
    ("OffsetCommit", 10, Some(8)),
    ("OffsetFetch", 10, Some(6)),
    ("FindCoordinator", 6, Some(3)),
    ("JoinGroup", 9, Some(6)),
    ("Heartbeat", 4, Some(4)),
    ("LeaveGroup", 5, Some(4)),
    ("SyncGroup", 5, Some(4)),
    ("DescribeGroups", 6, Some(5)),
    ("ListGroups", 5, Some(3)),
    ("SaslHandshake", 1, None),
    ("ApiVersions", 5, Some(3)),
    ("CreateTopics", 7, Some(5)),
    ("DeleteTopics", 6, Some(4)),
    ("DeleteRecords", 2, Some(2)),
    ("InitProducerId", 6, Some(2)),
    ("OffsetForLeaderEpoch", 4, Some(4)),
    ("AddPartitionsToTxn", 5, Some(3)),
    ("AddOffsetsToTxn", 4, Some(3)),
    ("EndTxn", 5, Some(3)),
    ("WriteTxnMarkers", 2, Some(1)),
    ("TxnOffsetCommit", 6, Some(3)),
    ("DescribeAcls", 3, Some(2)),
    ("CreateAcls", 3, Some(2)),
    ("DeleteAcls", 3, Some(2)),
    ("DescribeConfigs", 4, Some(4)),
    ("AlterConfigs", 2, Some(2)),
    ("AlterReplicaLogDirs", 2, Some(2)),
    ("DescribeLogDirs", 5, Some(2)),
    ("SaslAuthenticate", 2, Some(2)),
    ("CreatePartitions", 3, Some(2)),
    ("CreateDelegationToken", 3, Some(2)),
    ("RenewDelegationToken", 2, Some(2)),
    ("ExpireDelegationToken", 2, Some(2)),
    ("DescribeDelegationToken", 3, Some(2)),
    ("DeleteGroups", 3, Some(2)),
    ("ElectLeaders", 2, Some(2)),
    ("IncrementalAlterConfigs", 1, Some(1)),
    ("AlterPartitionReassignments", 1, Some(0)),
    ("ListPartitionReassignments", 0, Some(0)),
    ("OffsetDelete", 0, None),
    ("DescribeClientQuotas", 1, Some(1)),
    ("AlterClientQuotas", 1, Some(1)),
    ("DescribeUserScramCredentials", 0, Some(0)),
    ("AlterUserScramCredentials", 0, Some(0)),
    ("Vote", 2, Some(0)),
    ("BeginQuorumEpoch", 1, Some(1)),
    ("EndQuorumEpoch", 1, Some(1)),
    ("DescribeQuorum", 2, Some(0)),
    ("AlterPartition", 3, Some(0)),
    ("UpdateFeatures", 2, Some(0)),
    ("Envelope", 0, Some(0)),
    ("FetchSnapshot", 1, Some(0)),
    ("DescribeCluster", 2, Some(0)),
    ("DescribeProducers", 0, Some(0)),
    ("BrokerRegistration", 4, Some(0)),
    ("BrokerHeartbeat", 2, Some(0)),
    ("UnregisterBroker", 0, Some(0)),
    ("DescribeTransactions", 0, Some(0)),
    ("ListTransactions", 2, Some(0)),
    ("AllocateProducerIds", 0, Some(0)),
    ("ConsumerGroupHeartbeat", 1, Some(0)),
    ("ConsumerGroupDescribe", 1, Some(0)),
    ("ControllerRegistration", 0, Some(0)),
    ("GetTelemetrySubscriptions", 0, Some(0)),
    ("PushTelemetry", 0, Some(0)),
    ("AssignReplicasToDirs", 0, Some(0)),
    ("ListConfigResources", 1, Some(0)),
    ("DescribeTopicPartitions", 0, Some(0)),
    ("ShareGroupHeartbeat", 1, Some(0)),
    ("ShareGroupDescribe", 1, Some(0)),
    ("ShareFetch", 2, Some(0)),
    ("ShareAcknowledge", 2, Some(0)),
    ("AddRaftVoter", 1, Some(0)),
    ("RemoveRaftVoter", 0, Some(0)),
    ("UpdateRaftVoter", 0, Some(0)),
    ("InitializeShareGroupState", 0, Some(0)),
    ("ReadShareGroupState", 0, Some(0)),
    ("WriteShareGroupState", 1, Some(0)),
    ("DeleteShareGroupState", 0, Some(0)),
    ("ReadShareGroupStateSummary", 1, Some(0)),
    ("StreamsGroupHeartbeat", 1, Some(0)),
    ("StreamsGroupDescribe", 1, Some(0)),
    ("DescribeShareGroupOffsets", 1, Some(0)),
    ("AlterShareGroupOffsets", 0, Some(0)),
    ("DeleteShareGroupOffsets", 0, Some(0)),
    ("StreamsGroupTopologyDescriptionUpdate", 0, Some(0)),
    ("UnregisterController", 0, Some(0)),
];
