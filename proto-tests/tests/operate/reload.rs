//! Changing settings while weir runs.

use proto_tests::process::Signal;
use proto_tests::wait::wait_until;
use proto_tests::weir::Launch;
use proto_tests::wire::samples::KIB;

use crate::stage::{ConfigMap, Stage};

#[test]
fn a_swapped_symlink_moves_the_marks_of_an_open_connection() {
    let mut config = ConfigMap::new("in-flight-requests-high = 2");
    let stage = Stage::new(&config.flag());
    let mut link = stage.link("app");
    let produces = link.pipeline(8, KIB);
    link.broker.expect_only(&produces[..2]);

    config.swap("in-flight-requests-high = 5");
    link.broker.expect_only(&produces[2..5]);
    stage.weir.log().wait_for_line(&["were reloaded", "in-flight-requests-high"]);
}

#[test]
fn a_file_that_is_edited_in_place_changes_the_log_level() {
    let config = ConfigMap::new("log-level = 'warn'");
    let stage = Stage::new(&config.flag());
    drop(stage.link("before"));
    stage.weir.wait_for_metric("weir_connections_open", &[], 0.0);

    std::fs::write(config.path(), "log-level = 'debug'").unwrap();
    stage.weir.log().wait_for_line(&["were reloaded", "log-level"]);
    drop(stage.link("after"));
    stage.weir.log().wait_for_line(&["DEBUG", "client_closed", "after"]);
    assert_eq!(stage.weir.log().lines_with(&["client_closed", "before"]), [""; 0]);
}

#[test]
fn a_bad_file_is_reported_and_none_of_it_is_taken() {
    let mut config = ConfigMap::new("in-flight-requests-high = 2");
    let stage = Stage::new(&config.flag());
    for (bad, complaint) in [
        ("in-flight-requests-high = ", "line 1 is not TOML"),
        ("in-flight-requests-high = 9\nlimit-fetch-rate = 'fast'", "limit-fetch-rate"),
        ("in-flight-requests-high = 9\nin-flight-requests-low = 9", "must be below"),
        ("", "the file is empty"),
    ] {
        config.swap(bad);
        stage.weir.process().signal(Signal::HUP);
        stage.weir.log().wait_for_line(&["WARN", "the old ones stay", complaint]);
        assert_eq!(stage.status()["watermarks"]["requests_high"], 2);
    }
    std::fs::remove_file(config.path().canonicalize().unwrap()).unwrap();
    stage.weir.log().wait_for_line(&["the old ones stay", "cannot read"]);
    assert_eq!(stage.weir.metric("weir_config_last_reload_successful", &[]), 0.0);

    config.apply(&stage.weir, "in-flight-requests-high = 9");
    stage.weir.wait_for_metric("weir_config_last_reload_successful", &[], 1.0);
    assert_eq!(stage.status()["watermarks"]["requests_high"], 9);
}

#[test]
fn a_file_that_sets_nothing_does_not_lift_read_only() {
    let mut config = ConfigMap::new("read-only = true");
    let stage = Stage::new(&config.flag());
    let blanks: [&[u8]; 7] = [
        b"\n",
        b"",
        b" \t\r\n",
        b"\xEF\xBB\xBF",
        b"\xFF\xFE\r\0\n\0",
        b"\xC2\xA0",
        b"# Generated\n",
    ];
    let refusals = || stage.weir.log().lines_with(&["the old ones stay"]).len();
    for blank in blanks {
        let before = refusals();
        std::fs::write(config.path(), blank).unwrap();
        stage.weir.process().signal(Signal::HUP);
        wait_until(&format!("{blank:?} to be refused"), || refusals() > before);
        assert_eq!(stage.status()["read_only"], true, "{blank:?}");
    }
    let mut link = stage.link("app");
    link.produce(KIB);
    link.client.read_frame();
    link.broker.expect_only(&[]);

    config.apply(&stage.weir, "read-only = false");
    assert_eq!(stage.status()["read_only"], false);
}

#[test]
fn a_key_that_cannot_take_effect_is_warned_of() {
    let mut config = ConfigMap::new("");
    let stage = Stage::new(&format!("{} --in-flight-requests-high 3", config.flag()));
    config.apply(&stage.weir, "in-flight-requests-high = 9\nbuffer-memory = '1MiB'");
    stage.weir.log().wait_for_line(&["WARN", "`in-flight-requests-high`", "a flag sets it"]);
    stage.weir.log().wait_for_line(&["WARN", "`buffer-memory`", "restarted"]);
    assert_eq!(stage.status()["watermarks"]["requests_high"], 3);
}

#[test]
fn properties_that_came_through_a_pipe_do_not_stop_a_reload() {
    let mut config = ConfigMap::new("");
    let script = r#"exec "$0" "$@" --upstream-properties <(echo bootstrap.servers=127.0.0.1:1)"#;
    let launch = Launch::default().flags(config.flag()).through(["bash", "-c", script]);
    let weir = launch.start_unready();
    config.swap("in-flight-requests-high = 9");
    weir.log().wait_for_line(&["were reloaded", "in-flight-requests-high"]);
}

#[test]
fn sighup_with_no_file_harms_nothing() {
    let stage = Stage::new("");
    let mut link = stage.link("app");
    stage.weir.process().signal(Signal::HUP);
    stage.weir.log().wait_for_line(&["nothing to reload", "--config"]);
    link.round_trip(KIB);
}
