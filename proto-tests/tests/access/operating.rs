//! What an operator does with rules and users, and sees of them.

use std::process::Command;

use kafka_protocol::messages::*;
use proto_tests::clients::Run;
use proto_tests::pki::Folder;
use proto_tests::scripted::Client;
use proto_tests::wait::wait_until;
use proto_tests::weir::{self, Weir};
use proto_tests::wire::samples;

use crate::stage::{Gateway, RULES, Topic, USER, call, open_addr, users};

fn produce(client: &mut Client, topic: &Topic) -> i16 {
    let request = samples::produce(0).with_topic_data(vec![topic.records(100, false)]);
    call(client, 9, &request).responses[0].partition_responses[0].error_code
}

fn weir_says(words: &[&str], weir: &Weir) -> String {
    let mut command = Command::new(weir::binary());
    Run::spawn(command.args(words).arg(weir.admin_addr().to_string()), "").finish().join("\n")
}

#[test]
fn the_log_gives_the_rule_that_would_allow_a_refusal_and_a_reload_takes_it_up() {
    let (topic, gateway) = (Topic::create("audit"), Gateway::new(RULES, ""));
    let mut client = gateway.client();
    (0..50).for_each(|_| assert_eq!(produce(&mut client, &topic), 29));
    let words = [
        "refused Produce for topic audit",
        r#"who = "shop" and write = ["audit"]"#,
        "principal=\"shop\"",
    ];
    gateway.weir.log().wait_for_line(&words);
    assert!(gateway.weir.log().lines_with(&words).len() <= 20);
    assert_eq!(gateway.weir.metric("weir_access_refusals_total", &[]), 50.0);

    gateway.change_rules("[[allow]]\nwho = 'shop'\nwrite = ['audit']");
    assert_eq!(produce(&mut client, &topic), 0);
    gateway.files.write("rules", "[[allow]]\nwho = 'shop'\nwirte = []");
    gateway.weir.log().wait_for_line(&["keeps what it had", "line 3", "did you mean `write`?"]);
    assert_eq!(produce(&mut client, &topic), 0);
    gateway.weir.wait_for_metric("weir_files_rejected", &[], 1.0);
    gateway.change_rules(RULES);
    gateway.weir.wait_for_metric("weir_files_rejected", &[], 0.0);
    assert_eq!((produce(&mut client, &topic), topic.stored()), (29, 3));
}

#[test]
fn a_bad_file_stops_weir() {
    let files = Folder::default();
    for (flag, contents, expected) in [
        ("--access-rules", "[[allow]]\nread = ['a']", "line 1: the rule is for nobody"),
        ("--listen-users", "\nshop:hunter2", "line 2: it is not a name with two verifiers"),
    ] {
        let mut weir =
            Weir::upstream("127.0.0.1:1").args([flag, &files.write("file", contents)]).spawn();
        assert_eq!(weir.wait_for_exit().code(), Some(2));
        assert!(weir.log().text().contains(expected), "{}", weir.log().text());
    }
}

#[test]
fn report_mode_refuses_nothing_and_the_doctor_writes_the_rules() {
    let [used, unused] = ["learnt", "not-learnt"].map(Topic::create);
    let learner = Weir::upstream(open_addr()).flags("--access-mode report").start();
    assert_eq!(produce(&mut Client::connect(learner.addr()), &used), 0);
    learner.log().wait_for_line(&["would refuse Produce for topic learnt"]);
    let rules = weir_says(&["doctor", "--rules"], &learner);
    assert!(rules.ends_with("[[allow]]\nwho = \"anonymous\"\nwrite = [\"learnt\"]"), "{rules}");

    let files = Folder::default();
    let guard =
        Weir::upstream(open_addr()).args(["--access-rules", &files.write("rules", rules)]).start();
    let mut client = Client::connect(guard.addr());
    assert_eq!([&used, &unused].map(|topic| produce(&mut client, topic)), [0, 29]);
}

#[test]
fn the_principal_shows_and_limits_and_priorities_match_it() {
    let flags = "--priority principal:shop=background --limit-connections principal:sh*=1";
    let gateway = Gateway::new(RULES, flags);
    let mut first = gateway.client();
    call(&mut first, 12, &MetadataRequest::default());
    let connection = &gateway.weir.status()["connections"][0];
    assert_eq!([&connection["principal"], &connection["priority"]], [USER, "background"]);
    let top = weir_says(&["top", "--once"], &gateway.weir);
    assert!(top.contains("PRINCIPAL") && top.contains(USER), "{top}");

    let mut command = Command::new(weir::binary());
    let mut tap = Run::spawn(command.arg("tap").arg(gateway.weir.admin_addr().to_string()), "");
    let secret = Topic::create("secret-tapped");
    let asked = metadata_request::MetadataRequestTopic::default().with_name(Some(secret.name));
    wait_until("a line with the principal and the refusal", || {
        call(&mut first, 12, &MetadataRequest::default().with_topics(Some(vec![asked.clone()])));
        let words = ["principal=shop", "topic=secret-tapped", "TOPIC_AUTHORIZATION_FAILED"];
        tap.new_lines().iter().any(|line| words.iter().all(|word| line.contains(word)))
    });

    // Another client id does not make it another principal.
    let second = gateway.client();
    second
        .write(&proto_tests::wire::Request::new(12, 1, "other", &MetadataRequest::default()).frame);
    second.expect_closed();
    gateway.weir.log().wait_for_line(&["connection_limit", "principal=\"shop\""]);
}

#[test]
fn a_user_that_is_removed_is_cut_off_while_it_waits() {
    let (topic, gateway) = (Topic::create("read-removed"), Gateway::new(RULES, ""));
    let file = gateway.files.path("users");
    users(&["add", "other", "--file", &file], "secret\r\n");
    assert_eq!(users(&["list", "--file", &file], ""), ["other", USER]);
    assert!(!std::fs::read_to_string(&file).unwrap().contains("secret"));

    let mut client = gateway.client();
    client.send(
        12,
        &samples::fetch(0).with_max_wait_ms(600_000).with_topics(vec![topic.read_from(1, false)]),
    );
    gateway.weir.wait_for_metric("weir_in_flight_requests", &[], 1.0);
    users(&["remove", USER, "--file", &file], "");
    client.expect_closed();
    gateway.weir.log().wait_for_line(&["no longer in --listen-users", "principal=\"shop\""]);
}
