//! What must hold whenever weir is refused, or refuses.

use proto_tests::wait::wait_until;
use proto_tests::weir::{Launch, Weir};

use super::client::Caller;
use super::issuer::token_header;

/// Every password in these tests contains this.
pub const SECRET: &str = "hunter2";

/// Has weir say all that it can, so that a leak would show.
pub fn talkative(weir: Launch) -> Launch {
    weir.flags("--log-level trace")
}

#[track_caller]
pub fn assert_no_secret(weir: &Weir) {
    let routes = ["/readyz", "/metrics", "/status"].map(|route| weir.get(route).1).concat();
    assert_no_secret_in(&(routes + &weir.log().text()));
}

#[track_caller]
fn assert_no_secret_in(text: &str) {
    for secret in [SECRET, &token_header(), "PRIVATE KEY", "X-Amz-Signature"] {
        assert!(!text.contains(secret), "{secret} shows in:\n{text}");
    }
}

/// Checks that /readyz and one warning give `words`, and that a client is not left waiting.
#[track_caller]
pub fn assert_not_ready(weir: Launch, words: &[&str]) -> Weir {
    let weir = talkative(weir).start_unready();
    wait_until(&format!("/readyz to say {words:?}"), || {
        let (status, why) = weir.get("/readyz");
        assert_eq!(status, 503, "{why}");
        words.iter().all(|word| why.contains(word))
    });
    let warning = [words, &["WARN", "not ready"]].concat();
    weir.log().wait_for_line(&warning);
    Caller::plaintext(weir.addr()).expect_refusal();
    assert_eq!(weir.log().lines_with(&warning).len(), 1, "the mistake gets one line");
    assert_no_secret(&weir);
    weir
}

/// Checks that weir stops at once over a wrong setting, with a line that gives `words`.
#[track_caller]
pub fn assert_stops(weir: Launch, words: &[&str]) {
    let mut weir = weir.spawn();
    assert_eq!(weir.wait_for_exit().code(), Some(2));
    assert_ne!(weir.log().lines_with(words).len(), 0, "lines with {words:?}");
    assert_no_secret_in(&weir.log().text());
}

/// Makes a new connection, and checks that a broker answers on it.
#[track_caller]
pub fn assert_serves(weir: &Weir) {
    assert_ne!(Caller::plaintext(weir.addr()).brokers().unwrap().len(), 0);
}
