//! Kafka's APIs, and which of them weir must be able to read.

use std::fmt;

use super::generated::{APIS, layouts_of};

/// An API key. Any value may arrive: weir forwards the ones that it does not know.
///
/// There is a generated constant for each key, such as [`Api::JOIN_GROUP`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Api(pub i16);

impl Api {
    /// How many values [`Api::slot`] takes: one for each known API and one for all others.
    pub const SLOTS: usize = APIS.len() + 1;

    /// A dense index, for tables of counters.
    pub fn slot(self) -> usize {
        usize::try_from(self.0).map_or(APIS.len(), |key| key.min(APIS.len()))
    }

    pub fn in_slot(slot: usize) -> Self {
        Self(slot as i16)
    }

    pub fn slot_name(slot: usize) -> &'static str {
        APIS.get(slot).map_or("Unknown", |&(name, ..)| name)
    }

    pub fn is_known(self) -> bool {
        self.slot() < APIS.len()
    }

    /// The last version that weir can parse, or `None` if every version passes unread.
    ///
    /// These are not generated, because code that is written by hand reads each of these APIs.
    pub fn version_cap(self) -> Option<i16> {
        Some(match self {
            Self::PRODUCE | Self::METADATA => 13,
            Self::FETCH => 18,
            Self::FIND_COORDINATOR => 6,
            Self::SASL_HANDSHAKE => 1,
            Self::API_VERSIONS => 5,
            Self::DESCRIBE_CLUSTER | Self::SHARE_FETCH | Self::SHARE_ACKNOWLEDGE => 2,
            _ => return None,
        })
    }

    /// The last version of which weir has the layout. `None` for an API that is not for clients.
    pub fn last_laid_out(self) -> Option<i16> {
        let &(_, last, _) = APIS.get(self.slot())?;
        layouts_of(self).map(|_| last)
    }

    /// Whether a known API has compact lengths and tagged fields at `version`.
    pub fn is_flexible(self, version: i16) -> bool {
        let first_flexible = APIS.get(self.slot()).and_then(|&(.., first)| first);
        first_flexible.is_some_and(|first| version >= first)
    }

    /// A client must be able to read an ApiVersions reply before it knows the version.
    pub(super) fn has_reply_header_tags(self, version: i16) -> bool {
        self != Self::API_VERSIONS && self.is_flexible(version)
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
        match APIS.get(self.slot()) {
            Some((name, ..)) => f.write_str(name),
            None => write!(f, "API {}", self.0),
        }
    }
}

#[cfg(test)]
mod tests {
    use kafka_protocol::messages::ApiKey;

    use super::*;

    #[test]
    fn the_table_agrees_with_kafka_protocol() {
        for key in ApiKey::iter() {
            let api = Api(key as i16);
            assert_eq!(api.to_string(), format!("{key:?}"));
            let versions = key.valid_versions();
            assert!(api.version_cap().is_none_or(|cap| cap >= versions.max), "{api}");
            for version in versions.min..=versions.max {
                assert_eq!(api.is_flexible(version), key.request_header_version(version) == 2);
            }
        }
    }
}
