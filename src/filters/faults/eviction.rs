//! Makes a group really rebalance, as it does when a member has stalled for too long.
//!
//! The member's heartbeat goes to the broker as its leave. It is then told, truly, that the group
//! does not know it, so it loses its partitions and joins again.

use super::plan::{OnReply, Plan};
use crate::wire::{Api, ErrorCode, FieldName, LENGTH_BYTES, Message, RequestHead, Writer};

const LEAVE_EPOCH: i32 = -1;
/// The first LeaveGroup that can name a static member.
const STATIC_MEMBERS_SINCE: i16 = 3;

/// Returns `None` for any request but the heartbeat of a member that has joined.
pub(super) fn evict(head: &RequestHead<'_>, request: &Message<'_>, size: usize) -> Option<Plan> {
    let edit = match head.api {
        Api::HEARTBEAT => (LENGTH_BYTES..size, leave_group(head, request)?),
        Api::CONSUMER_GROUP_HEARTBEAT => {
            let epoch = request.get(FieldName::MemberEpoch);
            epoch.int().filter(|&epoch| epoch > 0)?;
            (epoch.span(), LEAVE_EPOCH.to_be_bytes().into())
        }
        _ => return None,
    };
    let reply = request.error_reply(ErrorCode::UNKNOWN_MEMBER_ID, None, usize::MAX)?;
    Some(Plan { edits: vec![edit], reply: OnReply::Replace(reply) })
}

fn leave_group(head: &RequestHead<'_>, heartbeat: &Message<'_>) -> Option<Vec<u8>> {
    let text = |name| heartbeat.get(name).bytes();
    let (group, member) = (text(FieldName::GroupId)?, text(FieldName::MemberId)?);
    let instance = text(FieldName::GroupInstanceId);
    let version = if instance.is_some() { STATIC_MEMBERS_SINCE } else { 0 };
    let mut writer = Writer::new(false);
    writer.i16(Api::LEAVE_GROUP.0).i16(version).i32(head.correlation_id).string(head.client_id);
    match instance {
        Some(instance) => writer.string(group).count(1).string(member).string(instance),
        None => writer.string(group).string(member),
    };
    Some(writer.into_bytes())
}
