//! What the doctor made of each careless application.

use serde_json::{Value, json};

use crate::clinic::{BACKLOG, CLINIC, PASSWORD, USER, WITHIN, WRONG_PASSWORD};

/// Checks that this is all that was found of a client, in time, and that it has these words.
#[track_caller]
fn expect(rule: &str, client: &str, (topic, group): (Option<&str>, Option<&str>), words: &[&str]) {
    let found = CLINIC.findings.get(client);
    let found = found.unwrap_or_else(|| panic!("nothing of {client} in {}", CLINIC.status[0]));
    assert!(found.iter().all(|(finding, _)| finding["rule"] == rule), "{found:?}");
    let is_it = |it: &&(Value, _)| it.0["topic"] == json!(topic) && it.0["group"] == json!(group);
    let (finding, delay) = found.iter().find(is_it).unwrap_or_else(|| panic!("{found:?}"));
    assert!(*delay <= WITHIN, "{finding} took {delay:?}");
    let text = format!("{} {}", finding["evidence"], finding["fix"]);
    assert!(words.iter().all(|word| text.contains(word)), "{words:?} are not in {text}");
}

#[track_caller]
fn of_producer(rule: &str, name: &str, words: &[&str]) {
    expect(rule, name, (Some(name), None), words);
}

#[track_caller]
fn of_consumer(rule: &str, name: &str, words: &[&str]) {
    expect(rule, name, (Some(name), Some(name)), words);
}

#[track_caller]
fn entry<'a>(status: &'a Value, list: &str, key: &str, name: &str) -> &'a Value {
    status[list].as_array().unwrap().iter().find(|entry| entry[key] == name).unwrap()
}

#[test]
fn producer_churn() {
    of_producer("producer-churn", "churner", &["connections in", "Create one producer"]);
    let words = ["new producer ids", "KafkaProducer"];
    expect("producer-churn", "producer-*", (Some("java-churner"), None), &words);
}

#[test]
fn frequent_commits() {
    of_consumer("frequent-commits", "committer", &["1.0 records", "enable.auto.offset.store"]);
    of_consumer("frequent-commits", "java-committer", &["1.0 records", "commitAsync"]);
}

#[test]
fn rebalance_loop() {
    for name in ["slow", "slow-848"] {
        of_consumer("rebalance-loop", name, &["6,000 ms", "max.poll.interval.ms"]);
    }
    of_consumer("rebalance-loop", "java-slow", &["6,000 ms", "max.poll.records"]);
    let group = entry(&CLINIC.status[0], "groups", "group", "java-slow");
    assert!(group["reasons"]["consumer poll timeout has expired"].as_u64() >= Some(2), "{group}");
    assert!(group["joins"].as_u64() >= Some(3) && group["leaves"].as_u64() >= Some(2), "{group}");
}

#[test]
fn stuck_consumer() {
    for name in ["sleeper", "sleeper-848"] {
        of_consumer("stuck-consumer", name, &["5,999 records", "fetch lag is 0", "poll()"]);
    }
    of_consumer("stuck-consumer", "java-sleeper", &["has not fetched", "poll()"]);
}

#[test]
fn committed_lag_is_the_brokers_while_fetch_lag_is_zero() {
    assert_eq!(CLINIC.sleepers_lag, BACKLOG as i64 - 1);
    for (list, key) in [("groups", "group"), ("topics", "topic")] {
        let entry = entry(&CLINIC.status[0], list, key, "sleeper");
        assert_eq!([&entry["fetch_lag"], &entry["committed_lag"]], [0, CLINIC.sleepers_lag]);
    }
    let labels = [("group", "sleeper"), ("topic", "sleeper")];
    let lag = CLINIC.metrics[0].sum("weir_group_committed_lag_records", &labels);
    assert_eq!(lag, CLINIC.sleepers_lag as f64);
}

#[test]
fn missing_topic() {
    for client in ["bad-writer", "bad-reader"] {
        expect("missing-topic", client, (Some("odrers"), None), &["does not exist"]);
    }
}

#[test]
fn not_authorized() {
    of_producer("not-authorized", "outsider", &["TOPIC_AUTHORIZATION_FAILED", "User:mallory"]);
    let words = ["GROUP_AUTHORIZATION_FAILED", "Read on the group"];
    expect("not-authorized", "outside-reader", (None, Some("outside-reader")), &words);
}

#[test]
fn login_failed_names_the_user_and_no_password() {
    expect("login-failed", "forgetful", (None, None), &["PLAIN", "as mallory", "sasl.password"]);
    let client = |id| entry(&CLINIC.status[1], "clients", "client_id", id);
    assert_eq!([&client("forgetful")["user"], &client("outsider")["user"]], [USER; 2]);
    assert!(client("forgetful")["failed_logins"].as_u64() > Some(0));
    assert_eq!(client("outsider")["failed_logins"], 0);
    for text in [&CLINIC.status[1].to_string(), &CLINIC.metrics[1].0, &CLINIC.log] {
        assert!(text.contains(USER) && !text.contains(PASSWORD) && !text.contains(WRONG_PASSWORD));
    }
}

#[test]
fn tiny_batches() {
    of_producer("tiny-batches", "dripper", &["1.0 records", "linger.ms"]);
}

#[test]
fn uncompressed() {
    of_producer("uncompressed", "bulky", &["MiB a second", "compression.type"]);
}

#[test]
fn metadata_storm() {
    expect("metadata-storm", "curious", (None, None), &["topic.metadata.refresh.interval.ms"]);
}

#[test]
fn busy_polling() {
    of_producer("busy-polling", "impatient", &["only 40 ms", "fetch.wait.max.ms"]);
}

#[test]
fn throttled() {
    expect("throttled", "greedy", (None, None), &["quota"]);
}

#[test]
fn hot_partition() {
    of_producer("hot-partition", "one-key", &["of the topic's 6 took 100%", "key"]);
}

#[test]
fn long_transaction() {
    of_producer("long-transaction", "dawdler", &["of the 60 s", "transaction.timeout.ms"]);
}

#[test]
fn a_healthy_application_among_them_has_figures_and_no_finding() {
    assert_eq!(CLINIC.findings.get("healthy"), None);
    let client = entry(&CLINIC.status[0], "clients", "client_id", "healthy");
    let number = |pointer| client.pointer(pointer).and_then(Value::as_u64).unwrap_or(0);
    assert!(client["software"].as_str().unwrap().contains("rdkafka"));
    assert_eq!(number("/new_producer_ids"), 1, "{client}");
    assert!(number("/produced/records") >= 200 * number("/requests/EndTxn").max(5), "{client}");
    assert!(number("/produced/batch_bytes/lz4") > 0 && number("/commits") > 0, "{client}");

    let sleeper = entry(&CLINIC.status[0], "topics", "topic", "sleeper");
    assert_eq!(sleeper["fetched"]["records"], BACKLOG, "{sleeper}");
}

#[test]
fn a_finding_is_in_the_command_the_metrics_and_the_log_once() {
    let finding = entry(&CLINIC.json, "findings", "client_id", "one-key");
    assert!(finding["since"].as_str().unwrap().ends_with('Z') && finding["until"].is_null());
    assert!(CLINIC.report.contains("hot-partition  client one-key  topic one-key\n"));
    assert!(CLINIC.report.contains(finding["fix"].as_str().unwrap()));

    let (rule, metrics) = (("rule", "hot-partition"), &CLINIC.metrics[0]);
    assert_eq!(metrics.sum("weir_finding_info", &[rule, ("client_id", "one-key")]), 1.0);
    assert_eq!(metrics.sum("weir_findings", &[rule]), 1.0);
    assert_eq!(metrics.sum("weir_findings_begun_total", &[rule]), 1.0);
    assert_eq!(CLINIC.log.matches("hot-partition").count(), 1, "{}", CLINIC.log);
}
