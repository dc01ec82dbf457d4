//! What a broker or a token endpoint says while weir logs in, and a client while it does.

use std::sync::LazyLock;
use std::time::SystemTime;

use crate::auth::read_key_set;
use crate::auth::users::{Users, check_name};
use crate::net::login::read_token;
use crate::sasl::replies::{AuthenticateReply, HandshakeReply, authenticate_version};
use crate::sasl::scram::{Challenge, Hash, Keys, Opening};
use crate::sasl::verifier::{Greeting, Verifier};
use crate::sasl::{self, oauthbearer};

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

    let text = String::from_utf8_lossy(input);
    check_as_a_clients(&text);
    assert!(read_key_set(input).is_none_or(|keys| keys.len() < input.len()));
    oauthbearer::expiry(&text);
    if let Ok(reply) = serde_json::from_slice(input)
        && let Ok(token) = read_token(&reply, SystemTime::now())
    {
        let message = oauthbearer::first_message(token.text.expose(), &[]);
        assert_eq!(message.matches('\x01').count(), 3);
    }
}

fn check_as_a_clients(text: &str) {
    let nobody = || Verifier::of_nobody(Hash::Sha256);
    let greeting = Greeting::read(text).or_else(|| Greeting::read("n,,n=user,r=nonce"));
    let challenged = greeting.expect("the second is valid").challenge(nobody(), "+");
    assert_eq!(challenged.verify(text), None, "a guess passed for a proof");
    if let Some((user, password)) = sasl::read_plain(text) {
        assert!(text.ends_with(&sasl::plain(user, password)));
    }
    if let Some((token, _)) = oauthbearer::read_first_message(text) {
        assert!(!token.contains('\x01'));
    }
    if let Ok(users) = Users::parse(text.as_bytes()) {
        assert!(users.names().all(|name| check_name(name).is_ok()));
    }
}

fn opening() -> Opening {
    Opening::new("user", "nonce".to_owned(), &[])
}
