//! Notices a rebalance under the new group protocol (KIP-848), which has no SyncGroup.

use super::{Api, REPLY_HEAD_BYTES, ReadError, Reader};

/// The member epoch in a heartbeat's reply. It changes once the consumer has given up partitions.
pub(crate) fn member_epoch(api: Api, arrived: &[u8], size: usize) -> Option<i32> {
    let mut reader = Reader::partial(arrived, size, true);
    let read = || -> Result<i32, ReadError> {
        reader.skip(REPLY_HEAD_BYTES)?;
        reader.skip_tags()?;
        let (_throttle, _error) = (reader.i32()?, reader.i16()?);
        let (_message, _member) = (reader.string()?, reader.string()?);
        reader.i32()
    };
    (api == Api::CONSUMER_GROUP_HEARTBEAT).then(read)?.ok()
}
