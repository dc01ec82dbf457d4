//! Neither TLS's buffers nor a login's pause may lose a byte.

use std::thread;
use std::time::Duration;

use proto_tests::pki::Authority;
use proto_tests::wait::wait_until;
use proto_tests::weir::{Launch, Weir};
use proto_tests::wire::samples::{self, FETCH_VERSION, KIB, MIB, PRODUCE_VERSION};
use proto_tests::wire::{Request, read_frame};

use crate::parts::broker::{Broker, admit};
use crate::parts::checks::SECRET;
use crate::parts::client::Caller;

/// TLS on both sides.
fn encrypted(ca: &Authority, broker: &Broker, weir: impl FnOnce(Launch) -> Launch) -> Weir {
    let own = ca.issue(&["127.0.0.1"]);
    broker.script().tls = Some(own.server(None));
    let flags = ["--upstream-tls", "--upstream-ca", &ca.file, "--listen-cert", &own.file];
    weir(Weir::upstream(broker.addr).args(flags)).start()
}

fn connect(weir: &Weir, ca: &Authority) -> Caller {
    Caller::tls(weir.broker_addr(1), "127.0.0.1", ca.client(None))
}

#[test]
fn unacknowledged_records_arrive_though_their_client_left_while_a_login_was_due() {
    let (ca, broker) = (Authority::new("CA"), Broker::judging(|_| admit(1200)));
    let weir = encrypted(&ca, &broker, |weir| {
        weir.flags("--upstream-sasl plain --upstream-username app")
            .env("WEIR_UPSTREAM_PASSWORD", SECRET)
    });
    let mut client = connect(&weir, &ca);
    client.brokers().unwrap();
    broker.script().forwarded.clear();
    thread::sleep(Duration::from_millis(1200));

    let produce = |id| samples::produce(id as usize * 700).with_acks(0);
    let sent: Vec<_> =
        (1..50).map(|id| Request::new(PRODUCE_VERSION, id, "leaving", &produce(id))).collect();
    sent.iter().for_each(|request| client.0.write_all(&request.frame).unwrap());
    client.0.flush().unwrap();
    drop(client);

    wait_until("every record", || broker.script().forwarded.len() == sent.len());
    assert_eq!(broker.script().forwarded, sent);
}

#[test]
fn a_late_answer_to_acks_0_does_not_fail_the_next_login() {
    let broker = Broker::judging(|_| admit(1200));
    broker.script().answers_acks_0 = true;
    let weir = Weir::upstream(broker.addr).flags("--upstream-sasl plain --upstream-username app");
    let weir = weir.env("WEIR_UPSTREAM_PASSWORD", SECRET).start();
    let mut client = Caller::plaintext(weir.broker_addr(1));
    for id in 1..=2 {
        let produce = Request::new(PRODUCE_VERSION, id, "app", &samples::produce(KIB).with_acks(0));
        client.0.write_all(&produce.frame).unwrap();
        wait_until("the record", || broker.script().forwarded.contains(&produce));
        thread::sleep(Duration::from_millis(1200));
    }
}

#[test]
fn stalled_readers_hold_little_and_resume_intact() {
    const REPLY: usize = 16 * MIB;
    let (ca, broker) = (Authority::new("CA"), Broker::plaintext());
    broker.script().fetch_reply_size = REPLY;
    let weir =
        encrypted(&ca, &broker, |weir| weir.flags("--buffer-memory 256KiB --socket-buffer 256KiB"));
    let fetch = Request::new(FETCH_VERSION, 1, "stalled", &samples::fetch(1));
    let readers = [(); 3].map(|()| {
        let mut reader = connect(&weir, &ca);
        reader.0.write_all(&fetch.frame).and_then(|()| reader.0.flush()).unwrap();
        reader
    });
    weir.wait_for_metric("weir_paused_connections", &[("reason", "client_not_reading")], 3.0);
    let held = weir.metric("weir_buffer_memory_used_bytes", &[]) as usize;
    assert!((1..=256 * KIB).contains(&held), "TLS's buffers count, and {held} bytes are held");
    connect(&weir, &ca).brokers().unwrap();

    fastrand::seed(0);
    let expected = fetch.reply(&samples::fetch_reply(1, REPLY));
    for mut reader in readers {
        assert!(read_frame(&mut reader.0).unwrap() == expected, "the reply is intact");
    }
    weir.wait_for_metric("weir_buffer_memory_used_bytes", &[], 0.0);
}
