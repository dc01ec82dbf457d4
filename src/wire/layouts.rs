//! Where the replies that stream keep their broker addresses.

use super::Api;

/// Where a reply's tail keeps its broker addresses.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Endpoints {
    InTagZero,
    BeforeTags,
}

impl Endpoints {
    pub fn of(api: Api, version: i16) -> Option<Self> {
        match (api, version) {
            (Api::PRODUCE, 10..) | (Api::FETCH, 16..) => Some(Self::InTagZero),
            (Api::SHARE_FETCH | Api::SHARE_ACKNOWLEDGE, _) => Some(Self::BeforeTags),
            _ => None,
        }
    }
}
