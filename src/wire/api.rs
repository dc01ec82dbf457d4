//! The table of Kafka's APIs, and which of them weir looks into.

use std::fmt;

/// An API key. Any value may arrive: weir forwards the ones that it does not know.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Api(pub i16);

impl Api {
    pub const PRODUCE: Self = Self(0);
    pub const FETCH: Self = Self(1);
    pub const LIST_OFFSETS: Self = Self(2);
    pub const METADATA: Self = Self(3);
    pub const CONTROLLED_SHUTDOWN: Self = Self(7);
    pub const FIND_COORDINATOR: Self = Self(10);
    pub const JOIN_GROUP: Self = Self(11);
    pub const SYNC_GROUP: Self = Self(14);
    pub const SASL_HANDSHAKE: Self = Self(17);
    pub const API_VERSIONS: Self = Self(18);
    pub const CREATE_TOPICS: Self = Self(19);
    pub const DELETE_TOPICS: Self = Self(20);
    pub const DELETE_RECORDS: Self = Self(21);
    pub const SASL_AUTHENTICATE: Self = Self(36);
    pub const CREATE_PARTITIONS: Self = Self(37);
    pub const ELECT_LEADERS: Self = Self(43);
    pub const DESCRIBE_CLUSTER: Self = Self(60);
    pub const SHARE_FETCH: Self = Self(78);
    pub const SHARE_ACKNOWLEDGE: Self = Self(79);

    /// How many values [`Api::slot`] takes: one for each known API and one for all others.
    pub const SLOTS: usize = NAMES.len() + 1;

    /// A dense index, for tables of counters.
    pub fn slot(self) -> usize {
        usize::try_from(self.0).map_or(NAMES.len(), |key| key.min(NAMES.len()))
    }

    pub fn in_slot(slot: usize) -> Self {
        Self(slot as i16)
    }

    pub fn slot_name(slot: usize) -> &'static str {
        NAMES.get(slot).copied().unwrap_or("Unknown")
    }

    pub fn is_known(self) -> bool {
        self.slot() < NAMES.len()
    }

    /// For the APIs that weir parses, the first flexible version and the last version it knows.
    fn parsed_versions(self) -> Option<(i16, i16)> {
        Some(match self {
            Self::PRODUCE => (9, 13),
            Self::FETCH => (12, 18),
            Self::METADATA => (9, 13),
            Self::FIND_COORDINATOR => (3, 6),
            Self::SASL_HANDSHAKE => (i16::MAX, 1),
            Self::API_VERSIONS => (3, 5),
            Self::DESCRIBE_CLUSTER | Self::SHARE_FETCH | Self::SHARE_ACKNOWLEDGE => (0, 2),
            _ => return None,
        })
    }

    /// The last version that weir can parse, or `None` if every version passes unread.
    pub fn version_cap(self) -> Option<i16> {
        self.parsed_versions().map(|(_, last)| last)
    }

    /// Whether a parsed API has compact lengths and tagged fields at `version`.
    pub fn is_flexible(self, version: i16) -> bool {
        self.parsed_versions().is_some_and(|(first_flexible, _)| version >= first_flexible)
    }

    /// Whether a healthy broker may sit on this request, and so on all that is behind it.
    pub fn may_park(self) -> bool {
        matches!(
            self,
            Self::FETCH
                | Self::SHARE_FETCH
                | Self::JOIN_GROUP
                | Self::SYNC_GROUP
                | Self::LIST_OFFSETS
                | Self::CREATE_TOPICS
                | Self::DELETE_TOPICS
                | Self::DELETE_RECORDS
                | Self::CREATE_PARTITIONS
                | Self::ELECT_LEADERS
        )
    }
}

impl fmt::Display for Api {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match NAMES.get(self.slot()) {
            Some(name) => f.write_str(name),
            None => write!(f, "API {}", self.0),
        }
    }
}

/// Every API of Kafka 4.4, by key. Add one only after checking its reply for broker addresses.
#[rustfmt::skip]
const NAMES: [&str; 95] = [
    "Produce", "Fetch", "ListOffsets", "Metadata", "LeaderAndIsr", "StopReplica", "UpdateMetadata",
    "ControlledShutdown", "OffsetCommit", "OffsetFetch", "FindCoordinator", "JoinGroup",
    "Heartbeat", "LeaveGroup", "SyncGroup", "DescribeGroups", "ListGroups", "SaslHandshake",
    "ApiVersions", "CreateTopics", "DeleteTopics", "DeleteRecords", "InitProducerId",
    "OffsetForLeaderEpoch", "AddPartitionsToTxn", "AddOffsetsToTxn", "EndTxn", "WriteTxnMarkers",
    "TxnOffsetCommit", "DescribeAcls", "CreateAcls", "DeleteAcls", "DescribeConfigs",
    "AlterConfigs", "AlterReplicaLogDirs", "DescribeLogDirs", "SaslAuthenticate",
    "CreatePartitions", "CreateDelegationToken", "RenewDelegationToken", "ExpireDelegationToken",
    "DescribeDelegationToken", "DeleteGroups", "ElectLeaders", "IncrementalAlterConfigs",
    "AlterPartitionReassignments", "ListPartitionReassignments", "OffsetDelete",
    "DescribeClientQuotas", "AlterClientQuotas", "DescribeUserScramCredentials",
    "AlterUserScramCredentials", "Vote", "BeginQuorumEpoch", "EndQuorumEpoch", "DescribeQuorum",
    "AlterPartition", "UpdateFeatures", "Envelope", "FetchSnapshot", "DescribeCluster",
    "DescribeProducers", "BrokerRegistration", "BrokerHeartbeat", "UnregisterBroker",
    "DescribeTransactions", "ListTransactions", "AllocateProducerIds", "ConsumerGroupHeartbeat",
    "ConsumerGroupDescribe", "ControllerRegistration", "GetTelemetrySubscriptions", "PushTelemetry",
    "AssignReplicasToDirs", "ListConfigResources", "DescribeTopicPartitions", "ShareGroupHeartbeat",
    "ShareGroupDescribe", "ShareFetch", "ShareAcknowledge", "AddRaftVoter", "RemoveRaftVoter",
    "UpdateRaftVoter", "InitializeShareGroupState", "ReadShareGroupState", "WriteShareGroupState",
    "DeleteShareGroupState", "ReadShareGroupStateSummary", "StreamsGroupHeartbeat",
    "StreamsGroupDescribe", "DescribeShareGroupOffsets", "AlterShareGroupOffsets",
    "DeleteShareGroupOffsets", "StreamsGroupTopologyDescriptionUpdate", "UnregisterController",
];

#[cfg(test)]
mod tests {
    use kafka_protocol::messages::ApiKey;

    use super::*;

    #[test]
    fn the_table_agrees_with_kafka_protocol() {
        for key in ApiKey::iter() {
            let api = Api(key as i16);
            assert_eq!(api.to_string(), format!("{key:?}"));
            let Some(cap) = api.version_cap() else { continue };
            let versions = key.valid_versions();
            assert!(cap >= versions.max, "{api}");
            for version in versions.min..=versions.max {
                assert_eq!(api.is_flexible(version), key.request_header_version(version) == 2);
            }
        }
    }
}
