//! One login, from the choice of a mechanism to a principal.

use std::net::IpAddr;
use std::sync::Arc;
use std::time::{Duration, Instant};

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use tokio::task::spawn_blocking;
use tokio::time::{sleep, sleep_until};

use super::{Authority, Mechanism};
use crate::registry::{Principal, Proof};
use crate::sasl::scram::Hash;
use crate::sasl::verifier::{Challenged, Greeting, Verifier};
use crate::sasl::{self, oauthbearer};

/// Every refusal waits this long, whatever its cause.
const BEFORE_REFUSAL: Duration = Duration::from_millis(250);
const WRONG: &str = "the user name or the password is wrong";
const MALFORMED: &str = "the message does not fit the mechanism";

pub(super) struct Exchange {
    authority: Arc<Authority>,
    peer: IpAddr,
    mechanism: Mechanism,
    challenged: Option<Box<Challenged>>,
}

/// What answers one of the client's messages.
#[derive(Debug)]
pub(super) enum Step {
    Challenge(String),
    Accept(String, Principal),
    Refuse(Refusal),
}

#[derive(Debug)]
pub(super) struct Refusal {
    pub why: &'static str,
    /// Only if that user exists: people type passwords into the wrong field.
    pub user: Option<String>,
}

impl From<&'static str> for Refusal {
    fn from(why: &'static str) -> Self {
        Self { why, user: None }
    }
}

impl Exchange {
    pub fn new(authority: Arc<Authority>, peer: IpAddr, mechanism: Mechanism) -> Self {
        Self { authority, peer, mechanism, challenged: None }
    }

    pub async fn step(&mut self, message: &[u8]) -> Step {
        let step = match (str::from_utf8(message), self.mechanism) {
            (Err(_), _) => Err(MALFORMED.into()),
            (Ok(message), Mechanism::Plain) => self.plain(message).await,
            (Ok(message), Mechanism::ScramSha256) => self.scram(Hash::Sha256, message).await,
            (Ok(message), Mechanism::ScramSha512) => self.scram(Hash::Sha512, message).await,
            (Ok(message), Mechanism::OauthBearer) => self.bearer(message).await,
        };
        if !matches!(step, Ok(Step::Challenge(_))) {
            self.authority.count(self.mechanism, step.is_ok());
        }
        if step.is_err() {
            sleep(BEFORE_REFUSAL).await;
        }
        step.unwrap_or_else(Step::Refuse)
    }

    async fn plain(&self, message: &str) -> Result<Step, Refusal> {
        let (user, password) = sasl::read_plain(message).ok_or(MALFORMED)?;
        // The turn is booked behind the permit, so that a burst of guesses feels the first failure.
        let permit = self.authority.stretching.clone().acquire_owned().await.ok();
        let turn = self.book(user)?;
        let permit = if turn > Instant::now() {
            drop(permit);
            sleep_until(turn.into()).await;
            self.authority.stretching.clone().acquire_owned().await.ok()
        } else {
            permit
        };
        let (verifier, password) = (self.verifier(user, Hash::Sha256), password.to_owned());
        let checked = spawn_blocking(move || (verifier.accepts(&password), permit)).await;
        let (is_right, _permit) = checked.unwrap_or_default();
        self.conclude(user, is_right.then(String::new))
    }

    async fn scram(&mut self, hash: Hash, message: &str) -> Result<Step, Refusal> {
        if let Some(challenged) = self.challenged.take() {
            sleep_until(self.book(challenged.user())?.into()).await;
            return self.conclude(challenged.user(), challenged.verify(message));
        }
        let greeting = Greeting::read(message).ok_or(MALFORMED)?;
        let nonce = sasl::random().ok_or("weir could not get random bytes")?;
        let verifier = self.verifier(&greeting.user, hash);
        let challenged = greeting.challenge(verifier, &BASE64_URL_SAFE_NO_PAD.encode(nonce));
        Ok(Step::Challenge(self.challenged.insert(challenged.into()).challenge.clone()))
    }

    async fn bearer(&self, message: &str) -> Result<Step, Refusal> {
        let (token, acts_as) = oauthbearer::read_first_message(message).ok_or(MALFORMED)?;
        let principal = self.authority.issuer.as_ref().ok_or(MALFORMED)?.verify(token).await?;
        if acts_as.is_some_and(|name| name != &*principal.name) {
            return Err("the token is not of the user that the client asks to act as".into());
        }
        Ok(Step::Accept(String::new(), principal))
    }

    fn verifier(&self, user: &str, hash: Hash) -> Verifier {
        self.authority.users().verifier(user, hash)
    }

    fn book(&self, user: &str) -> Result<Instant, Refusal> {
        let turn = self.authority.pace.book((self.peer, user), Instant::now());
        turn.ok_or_else(|| self.refusal("too many logins have failed: try again later", user))
    }

    /// `last_message` is there if the password was right.
    fn conclude(&self, user: &str, last_message: Option<String>) -> Result<Step, Refusal> {
        let Some(message) = last_message else {
            self.authority.pace.fail((self.peer, user), Instant::now());
            return Err(self.refusal(WRONG, user));
        };
        self.authority.pace.succeed((self.peer, user));
        Ok(Step::Accept(message, Principal { name: user.into(), proof: Proof::Password }))
    }

    fn refusal(&self, why: &'static str, user: &str) -> Refusal {
        Refusal { why, user: self.authority.users().has(user).then(|| user.to_owned()) }
    }
}
