//! The error codes that a client brings on itself, and what to do about each.

use crate::wire::ErrorCode as E;

const TOO_LARGE: &str = "send smaller batches, or raise the topic's max.message.bytes";
const NO_TOPIC: &str = "create the topic, or correct its name";
const LOST_PLACE: &str = "an earlier batch was refused or has expired, so see the producer's log";
const FENCED: &str = "its transaction timed out, or another producer has its transactional.id";

/// The WeirBrokerErrors alert leaves out the same codes.
const MISTAKES: &[(E, &str)] = &[
    (E::OFFSET_OUT_OF_RANGE, "the log lacks that offset, so check retention and auto.offset.reset"),
    (E::CORRUPT_MESSAGE, "its batch is damaged, or lacks the key that a compacted topic needs"),
    (E::UNKNOWN_TOPIC_OR_PARTITION, NO_TOPIC),
    (E::INVALID_FETCH_SIZE, "correct its fetch sizes"),
    (E::MESSAGE_TOO_LARGE, TOO_LARGE),
    (E::INVALID_TOPIC_EXCEPTION, "use a legal name that is not one of Kafka's internal topics"),
    (E::RECORD_LIST_TOO_LARGE, "send smaller batches, or raise the topic's segment.bytes"),
    (E::INVALID_REQUIRED_ACKS, "set acks to 0, 1 or all"),
    (E::INCONSISTENT_GROUP_PROTOCOL, "give the group's members an assignment strategy in common"),
    (E::INVALID_GROUP_ID, "set its group.id"),
    (E::INVALID_SESSION_TIMEOUT, "keep session.timeout.ms within the broker's bounds"),
    (E::TOPIC_AUTHORIZATION_FAILED, "give its user an ACL for the topic"),
    (E::GROUP_AUTHORIZATION_FAILED, "give its user an ACL for the group"),
    (E::CLUSTER_AUTHORIZATION_FAILED, "give its user an ACL to write"),
    (E::INVALID_TIMESTAMP, "correct its clock, or the timestamps of its records"),
    (E::UNSUPPORTED_SASL_MECHANISM, "set sasl.mechanism to one that the broker offers"),
    (E::ILLEGAL_SASL_STATE, "it logs in where no login is expected, so check security.protocol"),
    (E::UNSUPPORTED_VERSION, "it uses a feature that the cluster lacks or has turned off"),
    (E::INVALID_REQUEST, "the broker's log says what is wrong with its request"),
    (E::UNSUPPORTED_FOR_MESSAGE_FORMAT, "it uses a feature that the topic's record format lacks"),
    (E::POLICY_VIOLATION, "its request breaks a policy of the cluster"),
    (E::OUT_OF_ORDER_SEQUENCE_NUMBER, LOST_PLACE),
    (E::DUPLICATE_SEQUENCE_NUMBER, "it sent a batch again that the broker already has"),
    (E::INVALID_PRODUCER_EPOCH, FENCED),
    (E::INVALID_TXN_STATE, "it wrote outside an open transaction"),
    (E::INVALID_PRODUCER_ID_MAPPING, "its transactional.id has expired, so restart the producer"),
    (E::INVALID_TRANSACTION_TIMEOUT, "lower transaction.timeout.ms to the broker's maximum"),
    (E::TRANSACTIONAL_ID_AUTHORIZATION_FAILED, "give its user an ACL for its transactional.id"),
    (E::SASL_AUTHENTICATION_FAILED, "correct its user name, password or token"),
    (E::UNKNOWN_PRODUCER_ID, LOST_PLACE),
    (E::UNSUPPORTED_COMPRESSION_TYPE, "upgrade the client, or use another compression.type"),
    (E::GROUP_MAX_SIZE_REACHED, "run fewer members, or raise the broker's limit on groups"),
    (E::FENCED_INSTANCE_ID, "give each member its own group.instance.id"),
    (E::INVALID_RECORD, "a record breaks the topic's rules, such as having no key if compacted"),
    (E::PRODUCER_FENCED, FENCED),
    (E::UNKNOWN_TOPIC_ID, "the topic was deleted or made again, so check that it exists"),
    (E::UNRELEASED_INSTANCE_ID, "give each member its own group.instance.id"),
    (E::UNSUPPORTED_ASSIGNOR, "set group.remote.assignor to one that the broker has"),
    (E::TRANSACTION_ABORTABLE, "it must abort its transaction and try again"),
    (E::INVALID_RECORD_STATE, "it acknowledged a record too late, or twice"),
    (E::INVALID_REGULAR_EXPRESSION, "correct the pattern that it subscribes to"),
];

/// The fix, if `error` in a reply to `api` is the client's own doing.
pub(super) fn advice(api: &str, error: &str) -> Option<&'static str> {
    let (code, _) = E::all().find(|&(_, name)| name == error)?;
    // Records that are damaged on the way out come from the broker's disk.
    if code == E::CORRUPT_MESSAGE && api.ends_with("Fetch") {
        return None;
    }
    MISTAKES.iter().find(|&&(mistake, _)| mistake == code).map(|&(_, advice)| advice)
}

/// The doctor's rule that reports the same mistake.
pub(super) fn doctors_rule(error: &str) -> Option<&'static str> {
    match error {
        "UNKNOWN_TOPIC_OR_PARTITION" | "UNKNOWN_TOPIC_ID" => Some("missing-topic"),
        "SASL_AUTHENTICATION_FAILED" | "UNSUPPORTED_SASL_MECHANISM" | "ILLEGAL_SASL_STATE" => {
            Some("login-failed")
        }
        _ => error.ends_with("_AUTHORIZATION_FAILED").then_some("not-authorized"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_alert_leaves_out_the_same_codes() {
        let codes: Vec<_> = MISTAKES.iter().map(|(code, _)| code.0.to_string()).collect();
        let alerts = concat!(env!("CARGO_MANIFEST_DIR"), "/deploy/prometheus/alerts.yml");
        let filter = format!("code!~\"{}\"", codes.join("|"));
        assert!(std::fs::read_to_string(alerts).unwrap().contains(&filter), "{filter}");
    }
}
