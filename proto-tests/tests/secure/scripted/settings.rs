//! Settings that would give away a secret or an identity, or do less than they seem to.

use proto_tests::pki::Folder;
use proto_tests::weir::{Launch, Weir};

use crate::parts::broker::Broker;
use crate::parts::checks::{SECRET, assert_serves, assert_stops};
use crate::parts::server::silence;

fn weir(flags: &str) -> Launch {
    Weir::upstream(Broker::admitting_anyone().addr).flags(flags)
}

#[test]
fn weir_will_not_lend_its_login_to_a_network() {
    let weir = weir("--upstream-sasl plain --upstream-username app --advertise localhost");
    let listen = format!("--listen 0.0.0.0:{}", weir.addr().port());
    let weir = weir.flags(listen).env("WEIR_UPSTREAM_PASSWORD", SECRET);
    assert_stops(weir, &["--listen-client-ca", "--allow-unauthenticated-clients"]);
}

#[test]
fn no_flag_or_key_takes_a_secret() {
    let (folder, mute) = (Folder::default(), silence());
    let config = folder.write("weir.toml", "upstream-password = \"hunter2\"");
    let oauth = "--upstream-sasl oauthbearer --upstream-oauth-url";
    for (flags, fix) in [
        ("--upstream-password hunter2".to_owned(), "--upstream-password-file"),
        ("--upstream-password=hunter2".to_owned(), "--upstream-password-file"),
        (format!("--config {config}"), "password-file"),
        (format!("--upstream-proxy socks5://me:hunter2@{mute}"), "--upstream-proxy-password-file"),
        (
            format!("{oauth} https://app:hunter2@{mute}/token"),
            "--upstream-oauth-client-secret-file",
        ),
    ] {
        assert_stops(weir(&flags), &["upstream", fix]);
    }
}

#[test]
fn a_setting_that_would_do_nothing_is_refused() {
    for (flags, fix) in [
        ("--upstream-ca ca.pem", "add --upstream-tls"),
        ("--upstream-tls --upstream-key key.pem", "add --upstream-cert"),
        ("--upstream-tls --upstream-skip-name-check", "add --upstream-ca"),
        ("--upstream-username app", "set --upstream-sasl to plain"),
        ("--upstream-sasl plain --upstream-aws-role r", "set --upstream-sasl to aws-msk-iam"),
        ("--upstream-sasl plain", "add --upstream-username"),
        ("--upstream-sasl plain --upstream-username app", "WEIR_UPSTREAM_PASSWORD"),
        ("--upstream-sasl oauthbearer", "add --upstream-oauth-url"),
        (
            "--upstream-sasl oauthbearer --upstream-oauth-token-file t --upstream-oauth-scope s",
            "remove one",
        ),
        ("--listen-client-ca ca.pem", "add --listen-cert"),
        ("--listen-sni b{id}.weir.test", "add --listen-cert"),
        ("--listen-sni weir.test", "{id}"),
        ("--upstream-map a.test:1=b.test:2,A.test:1=c.test:3", "twice"),
    ] {
        assert_stops(weir(flags), &[fix]);
    }
    assert_stops(weir("").env("WEIR_UPSTREAM_PASSWORD", SECRET), &["set --upstream-sasl"]);
}

#[test]
fn a_properties_file_that_cannot_be_honoured_stops_weir() {
    let folder = Folder::default();
    let file = "security.protocol=SASL_SSL\nsasl.password=hunter2\nsasl.mechanisms=DIGEST-MD5";
    let weir = weir("--upstream-properties").args([folder.write("kcat.conf", file)]);
    assert_stops(weir, &["kcat.conf: line 3", "sasl.mechanisms", "use PLAIN"]);
}

#[test]
fn a_latin_1_comment_does_not_change_the_password_that_is_sent() {
    let (broker, folder) = (Broker::admitting_anyone(), Folder::default());
    let settings = "security.protocol=sasl_plaintext\nsasl.mechanisms=PLAIN\n\
                    sasl.username=a\nsasl.password=pässword";
    let file = folder.write("kcat.conf", [b"# caf\xe9\n", settings.as_bytes()].concat());
    assert_serves(&Weir::upstream(broker.addr).args(["--upstream-properties", &file]).start());
    assert_eq!(broker.script().sasl_messages[0], "\0a\0pässword");
}

#[test]
fn a_space_after_a_password_is_sent_and_warned_of() {
    let (broker, folder) = (Broker::admitting_anyone(), Folder::default());
    let login = "--upstream-sasl plain --upstream-username a --upstream-password-file";
    let file = folder.write("password", "b \n");
    let weir = Weir::upstream(broker.addr).flags(login).args([&file]).start();
    weir.log().wait_for_line(&["WARN", &file, "ends with a space"]);
    assert_eq!(broker.script().sasl_messages[0], "\0a\0b ");
}

#[test]
fn a_secret_can_come_through_a_pipe() {
    let broker = Broker::admitting_anyone();
    let file =
        "security.protocol=sasl_plaintext\nsasl.mechanisms=PLAIN\nsasl.username=a\nsasl.password=b";
    let script = r#"exec "$0" "$@" --upstream-properties <(echo "$FILE")"#;
    let weir = Weir::upstream(broker.addr).through(["bash", "-c", script]).env("FILE", file);
    assert_serves(&weir.start());
    assert_eq!(broker.script().sasl_messages[0], "\0a\0b");
}
