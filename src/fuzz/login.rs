//! What a broker or a token endpoint says while weir logs in.

use std::sync::LazyLock;
use std::time::SystemTime;

use crate::net::login::read_token;
use crate::sasl::oauthbearer;
use crate::sasl::replies::{AuthenticateReply, HandshakeReply, authenticate_version};
use crate::sasl::scram::{Challenge, Hash, Keys, Opening};

/// An exchange that awaits the server's proof. Its keys take too long to derive for each input.
static EXCHANGE: LazyLock<(Challenge, Keys)> = LazyLock::new(|| {
    let challenge = opening().read_challenge(b"r=nonce+,s=c2FsdA==,i=4096").expect("it is valid");
    let keys = Keys::derive(Hash::Sha256, "password", &challenge.salt);
    (challenge, keys)
});

/// The same bytes go to every parser. None may accept what would weaken or break out of a login.
pub fn login(input: &[u8]) {
    let _ = HandshakeReply::read(input);
    if let Ok(Some(version)) = authenticate_version(input) {
        assert!((0..=1).contains(&version));
    }
    for reply in (0..=1).flat_map(|version| AuthenticateReply::read(input, version)) {
        assert!(reply.message.len() < input.len());
    }

    let (challenge, keys) = &*EXCHANGE;
    assert!(challenge.verify_server(keys, input).is_err(), "a guess passed for a signature");
    if let Ok(challenge) = opening().read_challenge(input) {
        let proof = challenge.proof(keys);
        assert!(proof.starts_with("c=biws,r=nonce") && proof.split(',').count() == 3);
    }

    oauthbearer::expiry(&String::from_utf8_lossy(input));
    if let Ok(reply) = serde_json::from_slice(input)
        && let Ok(token) = read_token(&reply, SystemTime::now())
    {
        let message = oauthbearer::first_message(token.text.expose(), &[]);
        assert_eq!(message.matches('\x01').count(), 3);
    }
}

fn opening() -> Opening {
    Opening::new("user", "nonce".to_owned(), &[])
}
