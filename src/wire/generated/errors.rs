//! Every error code and its name.
//!
//! Generated from Kafka 4.4.0 and 3.9.1. Do not edit, but run:
//! `REGENERATE=1 proto-tests/run --test real generated_tables`

use crate::wire::ErrorCode;

#[allow(dead_code, reason = "weir does not single out every error")]
impl ErrorCode {
    pub const UNKNOWN_SERVER_ERROR: Self = Self(-1);
    pub const NONE: Self = Self(0);
    pub const OFFSET_OUT_OF_RANGE: Self = Self(1);
    pub const CORRUPT_MESSAGE: Self = Self(2);
    pub const UNKNOWN_TOPIC_OR_PARTITION: Self = Self(3);
    pub const INVALID_FETCH_SIZE: Self = Self(4);
    pub const LEADER_NOT_AVAILABLE: Self = Self(5);
    pub const NOT_LEADER_OR_FOLLOWER: Self = Self(6);
    pub const REQUEST_TIMED_OUT: Self = Self(7);
    pub const BROKER_NOT_AVAILABLE: Self = Self(8);
    pub const REPLICA_NOT_AVAILABLE: Self = Self(9);
    pub const MESSAGE_TOO_LARGE: Self = Self(10);
    pub const STALE_CONTROLLER_EPOCH: Self = Self(11);
    pub const OFFSET_METADATA_TOO_LARGE: Self = Self(12);
    pub const NETWORK_EXCEPTION: Self = Self(13);
    pub const COORDINATOR_LOAD_IN_PROGRESS: Self = Self(14);
    pub const COORDINATOR_NOT_AVAILABLE: Self = Self(15);
    pub const NOT_COORDINATOR: Self = Self(16);
    pub const INVALID_TOPIC_EXCEPTION: Self = Self(17);
    pub const RECORD_LIST_TOO_LARGE: Self = Self(18);
    pub const NOT_ENOUGH_REPLICAS: Self = Self(19);
    pub const NOT_ENOUGH_REPLICAS_AFTER_APPEND: Self = Self(20);
    pub const INVALID_REQUIRED_ACKS: Self = Self(21);
    pub const ILLEGAL_GENERATION: Self = Self(22);
    pub const INCONSISTENT_GROUP_PROTOCOL: Self = Self(23);
    pub const INVALID_GROUP_ID: Self = Self(24);
    pub const UNKNOWN_MEMBER_ID: Self = Self(25);
    pub const INVALID_SESSION_TIMEOUT: Self = Self(26);
    pub const REBALANCE_IN_PROGRESS: Self = Self(27);
    pub const INVALID_COMMIT_OFFSET_SIZE: Self = Self(28);
    pub const TOPIC_AUTHORIZATION_FAILED: Self = Self(29);
    pub const GROUP_AUTHORIZATION_FAILED: Self = Self(30);
    pub const CLUSTER_AUTHORIZATION_FAILED: Self = Self(31);
    pub const INVALID_TIMESTAMP: Self = Self(32);
    pub const UNSUPPORTED_SASL_MECHANISM: Self = Self(33);
    pub const ILLEGAL_SASL_STATE: Self = Self(34);
    pub const UNSUPPORTED_VERSION: Self = Self(35);
    pub const TOPIC_ALREADY_EXISTS: Self = Self(36);
    pub const INVALID_PARTITIONS: Self = Self(37);
    pub const INVALID_REPLICATION_FACTOR: Self = Self(38);
    pub const INVALID_REPLICA_ASSIGNMENT: Self = Self(39);
    pub const INVALID_CONFIG: Self = Self(40);
    pub const NOT_CONTROLLER: Self = Self(41);
    pub const INVALID_REQUEST: Self = Self(42);
    pub const UNSUPPORTED_FOR_MESSAGE_FORMAT: Self = Self(43);
    pub const POLICY_VIOLATION: Self = Self(44);
    pub const OUT_OF_ORDER_SEQUENCE_NUMBER: Self = Self(45);
    pub const DUPLICATE_SEQUENCE_NUMBER: Self = Self(46);
    pub const INVALID_PRODUCER_EPOCH: Self = Self(47);
    pub const INVALID_TXN_STATE: Self = Self(48);
    pub const INVALID_PRODUCER_ID_MAPPING: Self = Self(49);
    pub const INVALID_TRANSACTION_TIMEOUT: Self = Self(50);
    pub const CONCURRENT_TRANSACTIONS: Self = Self(51);
    pub const TRANSACTION_COORDINATOR_FENCED: Self = Self(52);
    pub const TRANSACTIONAL_ID_AUTHORIZATION_FAILED: Self = Self(53);
    pub const SECURITY_DISABLED: Self = Self(54);
    pub const OPERATION_NOT_ATTEMPTED: Self = Self(55);
    pub const KAFKA_STORAGE_ERROR: Self = Self(56);
    pub const LOG_DIR_NOT_FOUND: Self = Self(57);
    pub const SASL_AUTHENTICATION_FAILED: Self = Self(58);
    pub const UNKNOWN_PRODUCER_ID: Self = Self(59);
    pub const REASSIGNMENT_IN_PROGRESS: Self = Self(60);
    pub const DELEGATION_TOKEN_AUTH_DISABLED: Self = Self(61);
    pub const DELEGATION_TOKEN_NOT_FOUND: Self = Self(62);
    pub const DELEGATION_TOKEN_OWNER_MISMATCH: Self = Self(63);
    pub const DELEGATION_TOKEN_REQUEST_NOT_ALLOWED: Self = Self(64);
    pub const DELEGATION_TOKEN_AUTHORIZATION_FAILED: Self = Self(65);
    pub const DELEGATION_TOKEN_EXPIRED: Self = Self(66);
    pub const INVALID_PRINCIPAL_TYPE: Self = Self(67);
    pub const NON_EMPTY_GROUP: Self = Self(68);
    pub const GROUP_ID_NOT_FOUND: Self = Self(69);
    pub const FETCH_SESSION_ID_NOT_FOUND: Self = Self(70);
    pub const INVALID_FETCH_SESSION_EPOCH: Self = Self(71);
    pub const LISTENER_NOT_FOUND: Self = Self(72);
    pub const TOPIC_DELETION_DISABLED: Self = Self(73);
    pub const FENCED_LEADER_EPOCH: Self = Self(74);
    pub const UNKNOWN_LEADER_EPOCH: Self = Self(75);
    pub const UNSUPPORTED_COMPRESSION_TYPE: Self = Self(76);
    pub const STALE_BROKER_EPOCH: Self = Self(77);
    pub const OFFSET_NOT_AVAILABLE: Self = Self(78);
    pub const MEMBER_ID_REQUIRED: Self = Self(79);
    pub const PREFERRED_LEADER_NOT_AVAILABLE: Self = Self(80);
    pub const GROUP_MAX_SIZE_REACHED: Self = Self(81);
    pub const FENCED_INSTANCE_ID: Self = Self(82);
    pub const ELIGIBLE_LEADERS_NOT_AVAILABLE: Self = Self(83);
    pub const ELECTION_NOT_NEEDED: Self = Self(84);
    pub const NO_REASSIGNMENT_IN_PROGRESS: Self = Self(85);
    pub const GROUP_SUBSCRIBED_TO_TOPIC: Self = Self(86);
    pub const INVALID_RECORD: Self = Self(87);
    pub const UNSTABLE_OFFSET_COMMIT: Self = Self(88);
    pub const THROTTLING_QUOTA_EXCEEDED: Self = Self(89);
    pub const PRODUCER_FENCED: Self = Self(90);
    pub const RESOURCE_NOT_FOUND: Self = Self(91);
    pub const DUPLICATE_RESOURCE: Self = Self(92);
    pub const UNACCEPTABLE_CREDENTIAL: Self = Self(93);
    pub const INCONSISTENT_VOTER_SET: Self = Self(94);
    pub const INVALID_UPDATE_VERSION: Self = Self(95);
    pub const FEATURE_UPDATE_FAILED: Self = Self(96);
    pub const PRINCIPAL_DESERIALIZATION_FAILURE: Self = Self(97);
    pub const SNAPSHOT_NOT_FOUND: Self = Self(98);
    pub const POSITION_OUT_OF_RANGE: Self = Self(99);
    pub const UNKNOWN_TOPIC_ID: Self = Self(100);
    pub const DUPLICATE_BROKER_REGISTRATION: Self = Self(101);
    pub const BROKER_ID_NOT_REGISTERED: Self = Self(102);
    pub const INCONSISTENT_TOPIC_ID: Self = Self(103);
    pub const INCONSISTENT_CLUSTER_ID: Self = Self(104);
    pub const TRANSACTIONAL_ID_NOT_FOUND: Self = Self(105);
    pub const FETCH_SESSION_TOPIC_ID_ERROR: Self = Self(106);
    pub const INELIGIBLE_REPLICA: Self = Self(107);
    pub const NEW_LEADER_ELECTED: Self = Self(108);
    pub const OFFSET_MOVED_TO_TIERED_STORAGE: Self = Self(109);
    pub const FENCED_MEMBER_EPOCH: Self = Self(110);
    pub const UNRELEASED_INSTANCE_ID: Self = Self(111);
    pub const UNSUPPORTED_ASSIGNOR: Self = Self(112);
    pub const STALE_MEMBER_EPOCH: Self = Self(113);
    pub const MISMATCHED_ENDPOINT_TYPE: Self = Self(114);
    pub const UNSUPPORTED_ENDPOINT_TYPE: Self = Self(115);
    pub const UNKNOWN_CONTROLLER_ID: Self = Self(116);
    pub const UNKNOWN_SUBSCRIPTION_ID: Self = Self(117);
    pub const TELEMETRY_TOO_LARGE: Self = Self(118);
    pub const INVALID_REGISTRATION: Self = Self(119);
    pub const TRANSACTION_ABORTABLE: Self = Self(120);
    pub const INVALID_RECORD_STATE: Self = Self(121);
    pub const SHARE_SESSION_NOT_FOUND: Self = Self(122);
    pub const INVALID_SHARE_SESSION_EPOCH: Self = Self(123);
    pub const FENCED_STATE_EPOCH: Self = Self(124);
    pub const INVALID_VOTER_KEY: Self = Self(125);
    pub const DUPLICATE_VOTER: Self = Self(126);
    pub const VOTER_NOT_FOUND: Self = Self(127);
    pub const INVALID_REGULAR_EXPRESSION: Self = Self(128);
    pub const REBOOTSTRAP_REQUIRED: Self = Self(129);
    pub const STREAMS_INVALID_TOPOLOGY: Self = Self(130);
    pub const STREAMS_INVALID_TOPOLOGY_EPOCH: Self = Self(131);
    pub const STREAMS_TOPOLOGY_FENCED: Self = Self(132);
    pub const SHARE_SESSION_LIMIT_REACHED: Self = Self(133);
    pub const GROUP_DELETION_FAILED: Self = Self(134);
    pub const STREAMS_TOPOLOGY_DESCRIPTION_UPDATE_FAILED: Self = Self(135);
    pub const CONTROLLER_ID_NOT_REGISTERED: Self = Self(136);
}

pub(in crate::wire) static ERRORS: &[(ErrorCode, &str)] = &[
    (ErrorCode(-1), "UNKNOWN_SERVER_ERROR"),
    (ErrorCode(0), "NONE"),
    (ErrorCode(1), "OFFSET_OUT_OF_RANGE"),
    (ErrorCode(2), "CORRUPT_MESSAGE"),
    (ErrorCode(3), "UNKNOWN_TOPIC_OR_PARTITION"),
    (ErrorCode(4), "INVALID_FETCH_SIZE"),
    (ErrorCode(5), "LEADER_NOT_AVAILABLE"),
    (ErrorCode(6), "NOT_LEADER_OR_FOLLOWER"),
    (ErrorCode(7), "REQUEST_TIMED_OUT"),
    (ErrorCode(8), "BROKER_NOT_AVAILABLE"),
    (ErrorCode(9), "REPLICA_NOT_AVAILABLE"),
    (ErrorCode(10), "MESSAGE_TOO_LARGE"),
    (ErrorCode(11), "STALE_CONTROLLER_EPOCH"),
    (ErrorCode(12), "OFFSET_METADATA_TOO_LARGE"),
    (ErrorCode(13), "NETWORK_EXCEPTION"),
    (ErrorCode(14), "COORDINATOR_LOAD_IN_PROGRESS"),
    (ErrorCode(15), "COORDINATOR_NOT_AVAILABLE"),
    (ErrorCode(16), "NOT_COORDINATOR"),
    (ErrorCode(17), "INVALID_TOPIC_EXCEPTION"),
    (ErrorCode(18), "RECORD_LIST_TOO_LARGE"),
    (ErrorCode(19), "NOT_ENOUGH_REPLICAS"),
    (ErrorCode(20), "NOT_ENOUGH_REPLICAS_AFTER_APPEND"),
    (ErrorCode(21), "INVALID_REQUIRED_ACKS"),
    (ErrorCode(22), "ILLEGAL_GENERATION"),
    (ErrorCode(23), "INCONSISTENT_GROUP_PROTOCOL"),
    (ErrorCode(24), "INVALID_GROUP_ID"),
    (ErrorCode(25), "UNKNOWN_MEMBER_ID"),
    (ErrorCode(26), "INVALID_SESSION_TIMEOUT"),
    (ErrorCode(27), "REBALANCE_IN_PROGRESS"),
    (ErrorCode(28), "INVALID_COMMIT_OFFSET_SIZE"),
    (ErrorCode(29), "TOPIC_AUTHORIZATION_FAILED"),
    (ErrorCode(30), "GROUP_AUTHORIZATION_FAILED"),
    (ErrorCode(31), "CLUSTER_AUTHORIZATION_FAILED"),
    (ErrorCode(32), "INVALID_TIMESTAMP"),
    (ErrorCode(33), "UNSUPPORTED_SASL_MECHANISM"),
    (ErrorCode(34), "ILLEGAL_SASL_STATE"),
    (ErrorCode(35), "UNSUPPORTED_VERSION"),
    (ErrorCode(36), "TOPIC_ALREADY_EXISTS"),
    (ErrorCode(37), "INVALID_PARTITIONS"),
    (ErrorCode(38), "INVALID_REPLICATION_FACTOR"),
    (ErrorCode(39), "INVALID_REPLICA_ASSIGNMENT"),
    (ErrorCode(40), "INVALID_CONFIG"),
    (ErrorCode(41), "NOT_CONTROLLER"),
    (ErrorCode(42), "INVALID_REQUEST"),
    (ErrorCode(43), "UNSUPPORTED_FOR_MESSAGE_FORMAT"),
    (ErrorCode(44), "POLICY_VIOLATION"),
    (ErrorCode(45), "OUT_OF_ORDER_SEQUENCE_NUMBER"),
    (ErrorCode(46), "DUPLICATE_SEQUENCE_NUMBER"),
    (ErrorCode(47), "INVALID_PRODUCER_EPOCH"),
    (ErrorCode(48), "INVALID_TXN_STATE"),
    (ErrorCode(49), "INVALID_PRODUCER_ID_MAPPING"),
    (ErrorCode(50), "INVALID_TRANSACTION_TIMEOUT"),
    (ErrorCode(51), "CONCURRENT_TRANSACTIONS"),
    (ErrorCode(52), "TRANSACTION_COORDINATOR_FENCED"),
    (ErrorCode(53), "TRANSACTIONAL_ID_AUTHORIZATION_FAILED"),
    (ErrorCode(54), "SECURITY_DISABLED"),
    (ErrorCode(55), "OPERATION_NOT_ATTEMPTED"),
    (ErrorCode(56), "KAFKA_STORAGE_ERROR"),
    (ErrorCode(57), "LOG_DIR_NOT_FOUND"),
    (ErrorCode(58), "SASL_AUTHENTICATION_FAILED"),
    (ErrorCode(59), "UNKNOWN_PRODUCER_ID"),
    (ErrorCode(60), "REASSIGNMENT_IN_PROGRESS"),
    (ErrorCode(61), "DELEGATION_TOKEN_AUTH_DISABLED"),
    (ErrorCode(62), "DELEGATION_TOKEN_NOT_FOUND"),
    (ErrorCode(63), "DELEGATION_TOKEN_OWNER_MISMATCH"),
    (ErrorCode(64), "DELEGATION_TOKEN_REQUEST_NOT_ALLOWED"),
    (ErrorCode(65), "DELEGATION_TOKEN_AUTHORIZATION_FAILED"),
    (ErrorCode(66), "DELEGATION_TOKEN_EXPIRED"),
    (ErrorCode(67), "INVALID_PRINCIPAL_TYPE"),
    (ErrorCode(68), "NON_EMPTY_GROUP"),
    (ErrorCode(69), "GROUP_ID_NOT_FOUND"),
    (ErrorCode(70), "FETCH_SESSION_ID_NOT_FOUND"),
    (ErrorCode(71), "INVALID_FETCH_SESSION_EPOCH"),
    (ErrorCode(72), "LISTENER_NOT_FOUND"),
    (ErrorCode(73), "TOPIC_DELETION_DISABLED"),
    (ErrorCode(74), "FENCED_LEADER_EPOCH"),
    (ErrorCode(75), "UNKNOWN_LEADER_EPOCH"),
    (ErrorCode(76), "UNSUPPORTED_COMPRESSION_TYPE"),
    (ErrorCode(77), "STALE_BROKER_EPOCH"),
    (ErrorCode(78), "OFFSET_NOT_AVAILABLE"),
    (ErrorCode(79), "MEMBER_ID_REQUIRED"),
    (ErrorCode(80), "PREFERRED_LEADER_NOT_AVAILABLE"),
    (ErrorCode(81), "GROUP_MAX_SIZE_REACHED"),
    (ErrorCode(82), "FENCED_INSTANCE_ID"),
    (ErrorCode(83), "ELIGIBLE_LEADERS_NOT_AVAILABLE"),
    (ErrorCode(84), "ELECTION_NOT_NEEDED"),
    (ErrorCode(85), "NO_REASSIGNMENT_IN_PROGRESS"),
    (ErrorCode(86), "GROUP_SUBSCRIBED_TO_TOPIC"),
    (ErrorCode(87), "INVALID_RECORD"),
    (ErrorCode(88), "UNSTABLE_OFFSET_COMMIT"),
    (ErrorCode(89), "THROTTLING_QUOTA_EXCEEDED"),
    (ErrorCode(90), "PRODUCER_FENCED"),
    (ErrorCode(91), "RESOURCE_NOT_FOUND"),
    (ErrorCode(92), "DUPLICATE_RESOURCE"),
    (ErrorCode(93), "UNACCEPTABLE_CREDENTIAL"),
    (ErrorCode(94), "INCONSISTENT_VOTER_SET"),
    (ErrorCode(95), "INVALID_UPDATE_VERSION"),
    (ErrorCode(96), "FEATURE_UPDATE_FAILED"),
    (ErrorCode(97), "PRINCIPAL_DESERIALIZATION_FAILURE"),
    (ErrorCode(98), "SNAPSHOT_NOT_FOUND"),
    (ErrorCode(99), "POSITION_OUT_OF_RANGE"),
    (ErrorCode(100), "UNKNOWN_TOPIC_ID"),
    (ErrorCode(101), "DUPLICATE_BROKER_REGISTRATION"),
    (ErrorCode(102), "BROKER_ID_NOT_REGISTERED"),
    (ErrorCode(103), "INCONSISTENT_TOPIC_ID"),
    (ErrorCode(104), "INCONSISTENT_CLUSTER_ID"),
    (ErrorCode(105), "TRANSACTIONAL_ID_NOT_FOUND"),
    (ErrorCode(106), "FETCH_SESSION_TOPIC_ID_ERROR"),
    (ErrorCode(107), "INELIGIBLE_REPLICA"),
    (ErrorCode(108), "NEW_LEADER_ELECTED"),
    (ErrorCode(109), "OFFSET_MOVED_TO_TIERED_STORAGE"),
    (ErrorCode(110), "FENCED_MEMBER_EPOCH"),
    (ErrorCode(111), "UNRELEASED_INSTANCE_ID"),
    (ErrorCode(112), "UNSUPPORTED_ASSIGNOR"),
    (ErrorCode(113), "STALE_MEMBER_EPOCH"),
    (ErrorCode(114), "MISMATCHED_ENDPOINT_TYPE"),
    (ErrorCode(115), "UNSUPPORTED_ENDPOINT_TYPE"),
    (ErrorCode(116), "UNKNOWN_CONTROLLER_ID"),
    (ErrorCode(117), "UNKNOWN_SUBSCRIPTION_ID"),
    (ErrorCode(118), "TELEMETRY_TOO_LARGE"),
    (ErrorCode(119), "INVALID_REGISTRATION"),
    (ErrorCode(120), "TRANSACTION_ABORTABLE"),
    (ErrorCode(121), "INVALID_RECORD_STATE"),
    (ErrorCode(122), "SHARE_SESSION_NOT_FOUND"),
    (ErrorCode(123), "INVALID_SHARE_SESSION_EPOCH"),
    (ErrorCode(124), "FENCED_STATE_EPOCH"),
    (ErrorCode(125), "INVALID_VOTER_KEY"),
    (ErrorCode(126), "DUPLICATE_VOTER"),
    (ErrorCode(127), "VOTER_NOT_FOUND"),
    (ErrorCode(128), "INVALID_REGULAR_EXPRESSION"),
    (ErrorCode(129), "REBOOTSTRAP_REQUIRED"),
    (ErrorCode(130), "STREAMS_INVALID_TOPOLOGY"),
    (ErrorCode(131), "STREAMS_INVALID_TOPOLOGY_EPOCH"),
    (ErrorCode(132), "STREAMS_TOPOLOGY_FENCED"),
    (ErrorCode(133), "SHARE_SESSION_LIMIT_REACHED"),
    (ErrorCode(134), "GROUP_DELETION_FAILED"),
    (ErrorCode(135), "STREAMS_TOPOLOGY_DESCRIPTION_UPDATE_FAILED"),
    (ErrorCode(136), "CONTROLLER_ID_NOT_REGISTERED"),
];
