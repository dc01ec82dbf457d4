//! Three things that go wrong, and whether `weir top` and the metrics point at the right one.

use std::collections::VecDeque;
use std::thread::sleep;
use std::time::Duration;

use proto_tests::weir::binary;
use proto_tests::wire::samples::{self, KIB, PRODUCE_VERSION};

use crate::stage::{Repeating, Stage, has_line};
use crate::terminal::Terminal;

/// A well-behaved producer on broker 1.
fn bystander(stage: &Stage) -> Repeating {
    let mut link = stage.link("bystander");
    Repeating::start(move || {
        link.round_trip(KIB);
        sleep(Duration::from_millis(20));
    })
}

/// Keeps more requests queued than the high mark allows, at a broker that works steadily.
fn flood(stage: &Stage) -> Repeating {
    let (mut link, mut queued) = (stage.link("backfill"), VecDeque::new());
    let produce = samples::produce(KIB);
    Repeating::start(move || {
        while queued.len() < 32 {
            let request = link.compose(PRODUCE_VERSION, &produce);
            link.client.write(&request.frame);
            queued.push_back(request);
        }
        let oldest = queued.pop_front().unwrap();
        link.broker.expect(&oldest);
        sleep(Duration::from_millis(2));
        link.acknowledge(&oldest);
    })
}

/// The lines of the verdict, which lie between the first two blank lines.
fn verdict(table: &str) -> Vec<&str> {
    table.split("\n\n").nth(1).unwrap().lines().collect()
}

#[test]
fn healthy_traffic_blames_nobody() {
    let stage = Stage::new("");
    let _bystander = bystander(&stage);
    let table = stage.top_showing(&["Nothing is held up"]);
    assert!(has_line(&table, &["bystander", "scripted 1.0", "B/s"]));
    assert!(!table.contains(['\x1b', '█', '░']), "a pipe gets a plain table");
}

#[test]
fn a_slow_broker() {
    let stage = Stage::new("--in-flight-requests-high 4");
    let _bystander = bystander(&stage);
    let mut link = stage.link_to(2, "checkout");
    let produces = link.pipeline(8, KIB);

    let table = stage.top_showing(&["BROKER", "broker 2 is slow", "Produce"]);
    assert!(!has_line(&table, &["APPLICATION"]));
    assert!(has_line(&table, &["checkout", "100% requests_in_flight"]));
    let metrics = stage.weir.metrics();
    assert!(metrics.sum("weir_broker_oldest_request_seconds", &[("broker", "2")]) >= 1.0);

    // Once it answers, the time is booked to the broker and the wait behind it to weir.
    for produce in &produces {
        link.broker.expect(produce);
        link.acknowledge(produce);
    }
    let metrics = stage.weir.metrics().0;
    let slower_than_a_second = |family: &str| {
        let count = |bound: &str| -> u32 {
            let series = format!("{family}_bucket{{broker=\"2\",api=\"Produce\",le=\"{bound}\"}} ");
            metrics.lines().find_map(|line| line.strip_prefix(&series)).unwrap().parse().unwrap()
        };
        count("+Inf") - count("1")
    };
    assert!(slower_than_a_second("weir_request_broker_seconds") >= 4);
    assert!(slower_than_a_second("weir_request_paused_seconds") >= 1);
}

#[test]
fn a_consumer_that_stopped_reading() {
    let stage = Stage::new("");
    let _bystander = bystander(&stage);
    let mut link = stage.link_to(2, "indexer");
    link.stop_reading();

    let table = stage.top_showing(&["APPLICATION", "indexer is not reading its replies"]);
    assert!(
        !has_line(&table, &["broker 2 is"]) && !has_line(&table, &["APPLICATION", "bystander"])
    );
    stage.expect_paused("indexer", "client_not_reading");
    assert_eq!(stage.weir.metric("weir_broker_oldest_request_seconds", &[("broker", "2")]), 0.0);
    assert!(
        stage.weir.metric("weir_paused_seconds_total", &[("reason", "client_not_reading")]) > 0.0
    );
}

#[test]
fn a_flooding_producer() {
    let stage = Stage::new("--in-flight-requests-high 8");
    let _traffic = (bystander(&stage), flood(&stage));

    let table =
        stage.top_showing(&["APPLICATION", "backfill sends faster than the brokers take it"]);
    assert!(!verdict(&table).iter().any(|line| line.contains("bystander")));
    let of = |name, client| stage.weir.metric(name, &[("client_id", client)]);
    assert!(of("weir_client_bytes_total", "backfill") > of("weir_client_bytes_total", "bystander"));
    assert!(of("weir_client_paused_seconds_total", "backfill") > 0.1);
    assert_eq!(of("weir_client_paused_seconds_total", "bystander"), 0.0);
}

#[test]
fn on_a_terminal_top_is_live_sorts_resizes_and_cleans_up() {
    let stage = Stage::new("--in-flight-requests-high 8");
    let _traffic = bystander(&stage);
    let top = format!("{} top {} --interval 200ms", binary().display(), stage.weir.admin_addr());
    let script = format!(
        "a=$(stty -g); {top}; echo \"exit $? $(test $a = $(stty -g) && echo sane)\"; read _"
    );
    let terminal = Terminal::open(130, 24, &script);
    terminal.wait_for("a sparkline", |screen| has_line(screen, &["to brokers", "█"]));

    let mut stuck = stage.link_to(2, "a-stuck-one");
    stuck.pipeline(9, KIB);
    let comes_first = |screen: &str, first, second| {
        let rows = screen.split_once("CLIENT").map_or("", |(_, rows)| rows);
        rows.find(first).zip(rows.find(second)).is_some_and(|(first, second)| first < second)
    };
    terminal.wait_for("a full gauge, below the busy client", |screen| {
        has_line(screen, &["a-stuck-one", "██████ 8"])
            && comes_first(screen, "bystander", "a-stuck")
    });
    terminal.tell(&["send-keys", "s", "s"]);
    terminal.wait_for("the new order", |screen| {
        screen.contains("sort: in-flight") && comes_first(screen, "a-stuck", "bystander")
    });

    terminal.tell(&["resize-window", "-x", "80", "-y", "24"]);
    terminal.wait_for("a narrower table", |screen| {
        !screen.contains("TREND") && has_line(screen, &["a-stuck-one", "requests_in_flight"])
    });
    terminal.tell(&["send-keys", "/", "S", "T", "U", "C", "K", "Enter"]);
    terminal.wait_for("the filtered rows", |screen| {
        screen.contains("a-stuck-one") && !screen.contains("bystander")
    });
    terminal.tell(&["send-keys", "4"]);
    terminal.wait_for("the brokers, filtered", |screen| screen.contains("Nothing matches"));
    terminal.tell(&["send-keys", "Escape"]);
    terminal.wait_for("all brokers", |screen| has_line(screen, &["127.0.0.1", " up "]));
    terminal.tell(&["send-keys", "q"]);
    terminal.wait_for("the shell's own screen", |screen| screen.trim() == "exit 0 sane");
}

#[test]
fn a_terminal_that_gives_no_size_is_drawn_on() {
    let stage = Stage::new("");
    let _traffic = bystander(&stage);
    let top = format!("{} top {} --interval 200ms", binary().display(), stage.weir.admin_addr());
    let terminal = Terminal::open(80, 24, &format!("stty rows 0 cols 0; {top} --view connection"));
    terminal.wait_for("the table and the keys", |screen| {
        has_line(screen, &["bystander", "/s"]) && screen.contains("q quit")
    });
}

#[test]
fn a_pipe_gets_the_view_and_the_rows_that_it_asks_for() {
    let stage = Stage::new("");
    let _links = [stage.link("twice"), stage.link_to(2, "twice"), stage.link("other")];
    let rows = |flags| -> Vec<String> {
        let table = stage.top(flags);
        table.rsplit("\n\n").next().unwrap().lines().skip(1).map(str::to_owned).collect()
    };
    assert_eq!(rows("--filter TWICE").len(), 2);
    let grouped = rows("--view clients --filter twice");
    assert!(grouped.len() == 1 && has_line(&grouped[0], &["twice", " 2 "]), "{grouped:?}");
}
