//! Notices a rebalance under the new group protocol (KIP-848), which has no SyncGroup.

use super::{Api, FieldName, Message};

/// The member epoch in a heartbeat's reply. It changes once the consumer has given up partitions.
pub(crate) fn member_epoch(api: Api, arrived: &[u8], size: usize) -> Option<i32> {
    // Every version is the same up to the epoch.
    let read = || Message::reply_through(FieldName::MemberEpoch, (api, 0), arrived, size).ok();
    let epoch = (api == Api::CONSUMER_GROUP_HEARTBEAT).then(read)??.get(FieldName::MemberEpoch);
    epoch.int().map(|epoch| epoch as i32)
}
