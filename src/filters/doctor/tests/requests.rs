use super::*;

fn miss(notes: &mut Notes) {
    refuse(notes, Api::METADATA, ErrorCode::UNKNOWN_TOPIC_OR_PARTITION, "odrers");
}

#[test]
fn a_topic_is_missing_if_a_client_keeps_asking_until_it_is_created() {
    let mut practice = Practice::new();
    assert_eq!(practice.repeat(10, miss).found(), "");
    assert_eq!(practice.repeat(1, miss).wait(300).found(), "missing-topic app odrers");
    practice.repeat(1, |notes| list(notes, "odrers", 3));
    assert_eq!(practice.wait(15).found(), "missing-topic app odrers ended");
}

#[test]
fn racing_a_topics_creation_or_checking_for_it_is_no_fault() {
    let mut practice = Practice::new();
    practice.repeat(5, miss).repeat(1, |notes| list(notes, "odrers", 3)).open.clear();
    assert_eq!(practice.wait(60).found(), "");
    assert_eq!(Practice::new().repeat(1, miss).wait(600).found(), "");

    let mut tool = Practice::new();
    tool.repeat(1, |notes| notes.count(Api::DESCRIBE_CONFIGS, 1)).repeat(1, miss).open.clear();
    assert_eq!(tool.wait(60).found(), "");
}

#[test]
fn a_command_that_gives_up_on_a_topic_is_found_out_when_weir_stops() {
    let mut practice = Practice::new();
    practice.open.clear();
    assert_eq!(practice.repeat(1, miss).found(), "");
    practice.ledger.is_final = true;
    assert_eq!(practice.wait(1).found(), "missing-topic app odrers");
}

#[test]
fn one_refusal_is_a_finding_unless_a_tool_tries_the_cluster() {
    let found =
        |api, code, name| Practice::new().repeat(1, |it| refuse(it, api, code, name)).found();
    let denied = found(Api::FETCH, ErrorCode::TOPIC_AUTHORIZATION_FAILED, "pay");
    assert_eq!(denied, "not-authorized app pay");
    assert_eq!(found(Api::DESCRIBE_ACLS, ErrorCode::CLUSTER_AUTHORIZATION_FAILED, ""), "");
}

#[test]
fn metadata_storms_only_with_no_cause() {
    let ask = |notes: &mut Notes| notes.count(Api::METADATA, 10);
    assert_eq!(Practice::new().repeat(16, ask).found(), "metadata-storm app");

    let leaderless = |notes: &mut _| {
        ask(notes);
        refuse(notes, Api::METADATA, ErrorCode::LEADER_NOT_AVAILABLE, "orders");
    };
    assert_eq!(Practice::new().repeat(60, leaderless).wait(60).found(), "");
    let outage = |practice: &mut Practice, _| {
        practice.note(ask);
        practice.ledger.outage_at = Some(practice.now);
    };
    assert_eq!(Practice::new().run(60, outage).wait(60).found(), "");

    let mut crowd = Practice::new();
    crowd.open = vec![(APP.into(), false); 3000];
    assert_eq!(crowd.repeat(60, ask).found(), "");
}

#[test]
fn polling_is_busy_only_if_most_fetches_are_empty() {
    let found = |all, empty| {
        let poll = |notes: &mut Notes| {
            notes.count(Api::FETCH, all);
            notes.conduct.hasty_fetches = empty;
        };
        Practice::new().repeat(60, poll).found()
    };
    assert_eq!([found(90, 90), found(40, 40), found(900, 90)], ["busy-polling app", "", ""]);
}

#[test]
fn a_brush_with_a_quota_is_no_finding() {
    let found =
        |millis| Practice::new().repeat(60, |it| it.conduct.throttled_millis = millis).found();
    assert_eq!([found(50), found(500)], ["", "throttled app"]);
}
