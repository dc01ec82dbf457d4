//! `weir check` through TLS and a login.

use std::process::Command;

use super::stage::*;

#[test]
fn check_passes_every_stage_or_stops_at_a_wrong_password() {
    for (password, code, verdicts) in
        [(PASSWORD, 0, "ok ok ok ok ok ok"), ("not-the-password", 1, "ok ok ok FAILED - -")]
    {
        let output = Command::new(proto_tests::weir::binary())
            .args(["check", "--upstream", &STAGE.seed(SASL)])
            .args(["--upstream-tls", "--upstream-ca", &STAGE.ca.file])
            .args(["--upstream-sasl", "scram-sha-512", "--upstream-username", "app"])
            .env_clear()
            .env("WEIR_UPSTREAM_PASSWORD", password)
            .output()
            .unwrap();
        let text = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
        assert_eq!(output.status.code(), Some(code), "{text}");
        assert!(text.split_whitespace().collect::<Vec<_>>().join(" ").contains(verdicts), "{text}");
        assert!(text.contains("--upstream-ca expires at") && !text.contains(password), "{text}");
    }
}
