//! `login-failed`, `not-authorized` and `missing-topic`.

use std::time::{Duration, Instant};

use super::library::Library;
use super::{Grade, Rule, Symptom, advice, times};
use crate::filters::doctor::Name;
use crate::filters::doctor::ledger::{Client, Ledger, Refusal};
use crate::filters::doctor::recent::WINDOW;
use crate::wire::{Api, ErrorCode};

/// A topic that is being created is unknown for less than this.
const CREATION: Duration = Duration::from_secs(10);
/// A client that has had no connection for this long is not merely changing brokers.
const GONE: Duration = Duration::from_secs(3);

pub(super) fn login_failed(
    id: &Name,
    client: &Client,
    library: Library,
    now: Instant,
) -> Option<Symptom> {
    let (failures, login) = (&client.recent.failed_logins, client.failed_login.as_ref()?);
    let count = Some(failures.sum(now)).filter(|&count| count > 0)?;
    let evidence = format!(
        "Its {} login{} was refused {} in {:.0} s, with {}.",
        login.mechanism.as_deref().unwrap_or("SASL"),
        login.user.as_ref().map_or(String::new(), |user| format!(" as {user}")),
        times(count),
        failures.seconds(now),
        login.code
    );
    let symptom = Symptom::new(Rule::LoginFailed, Grade::Begins, id, library, evidence);
    let fix = match login.code {
        ErrorCode::UNSUPPORTED_SASL_MECHANISM => {
            format!("Set {} to a mechanism that the brokers offer.", advice::mechanism(library))
        }
        ErrorCode::ILLEGAL_SASL_STATE => {
            "Turn SASL off in the client: weir logs in for it, or the broker wants no login.".into()
        }
        _ => return Some(symptom),
    };
    Some(Symptom { fix, ..symptom })
}

pub(super) fn refused(
    ledger: &Ledger,
    id: &Name,
    client: &Client,
    library: Library,
    now: Instant,
) -> impl Iterator<Item = Symptom> {
    client.refusals.iter().filter_map(move |(&(code, (ref topic, ref group)), refusal)| {
        let symptom = if code == ErrorCode::UNKNOWN_TOPIC_OR_PARTITION {
            let grade = missing(ledger, topic.as_ref()?, client, refusal, now)?;
            let evidence = format!(
                "It was told {} in {:.0} s that the topic does not exist.",
                times(refusal.count),
                (now - refusal.seen.first).as_secs_f64().max(1.0)
            );
            Symptom::new(Rule::MissingTopic, grade, id, library, evidence)
        } else if refusal.seen.idle(now) < WINDOW {
            let evidence = format!(
                "Its {} was refused with {code}, {} in {:.0} s.",
                refusal.api,
                times(refusal.count),
                refusal.seen.span().as_secs_f64().max(1.0)
            );
            let symptom = Symptom::new(Rule::NotAuthorized, Grade::Begins, id, library, evidence);
            Symptom { fix: grant(code, refusal.api, client), ..symptom }
        } else {
            return None;
        };
        Some(symptom.about(topic.as_ref(), group.as_ref()))
    })
}

/// Asking once is no fault: tools check whether a topic exists, and clients race its creation.
fn missing(
    ledger: &Ledger,
    topic: &Name,
    client: &Client,
    refusal: &Refusal,
    now: Instant,
) -> Option<Grade> {
    let listing = ledger.listings.get(topic);
    let is_connected = client.open_connections > 0;
    if listing.is_some_and(|listing| listing.at >= refusal.seen.last)
        || (!is_connected && refusal.seen.idle(now) >= WINDOW)
    {
        return None;
    }
    let administers = [Api::CREATE_TOPICS, Api::DELETE_TOPICS, Api::DESCRIBE_CONFIGS];
    let wants_it = listing.is_none() && !administers.into_iter().any(|api| client.has_sent(api));
    let keeps_asking = refusal.seen.span() >= CREATION;
    // librdkafka's consumer asks at its start, and then waits five minutes.
    let waits = client.has_sent(Api::FIND_COORDINATOR) && now - refusal.seen.first >= CREATION;
    let gave_up = !is_connected && (ledger.is_final || now - client.connected_at >= GONE);
    (keeps_asking || (wants_it && (waits || gave_up))).then_some(Grade::Begins)
}

fn grant(code: ErrorCode, api: Api, client: &Client) -> String {
    let right = match (code, api) {
        (ErrorCode::GROUP_AUTHORIZATION_FAILED, _) => "Read on the group",
        (ErrorCode::TRANSACTIONAL_ID_AUTHORIZATION_FAILED, _) => "Write on its transactional id",
        (ErrorCode::CLUSTER_AUTHORIZATION_FAILED, _) => "Write on a topic",
        (_, Api::PRODUCE | Api::ADD_PARTITIONS_TO_TXN) => "Write on the topic",
        (_, Api::FETCH | Api::SHARE_FETCH | Api::OFFSET_COMMIT) => "Read on the topic",
        (_, Api::METADATA) => "Read or Write on the topic",
        _ => "that operation on the topic",
    };
    let user = client.user.as_ref().map_or("its principal".into(), |user| format!("User:{user}"));
    format!(
        "Check the name. If weir's log has this refusal, mend its --access-rules or --read-only \
         as the line says. If not, allow {user} {right} with kafka-acls --add."
    )
}
