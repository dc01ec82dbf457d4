//! One token for all connections, renewed well before it runs out.

use std::io;
use std::thread;
use std::time::{Duration, SystemTime};

use anyhow::{Result, anyhow, ensure};
use tokio::sync::{oneshot, watch};
use tokio::time::{Instant, sleep, sleep_until, timeout};
use tracing::{debug, warn};

use crate::net::secrets::Secret;
use crate::net::tls::timestamp;

const ISSUE_DEADLINE: Duration = Duration::from_secs(15);
const SHORTEST_PAUSE: Duration = Duration::from_millis(500);
const LONGEST_PAUSE: Duration = Duration::from_secs(30);

/// The share of its life after which a token is renewed. It is below the 80% at which connections
/// log in again, so that they find the new one.
const RENEW_AFTER: f64 = 2.0 / 3.0;

/// For a token that does not say.
const ASSUMED_LIFETIME: Duration = Duration::from_secs(600);

#[derive(Clone, PartialEq)]
pub(crate) struct Token {
    pub text: Secret,
    /// By the wall clock, which goes on while a laptop sleeps.
    pub expires: Option<SystemTime>,
}

impl Token {
    /// `None` once it has expired.
    fn time_left(&self) -> Option<Duration> {
        self.expires.map_or(Some(ASSUMED_LIFETIME), |at| at.duration_since(SystemTime::now()).ok())
    }
}

#[derive(Default)]
struct State {
    token: Option<Token>,
    /// Why the last attempt failed, if it did.
    failure: Option<String>,
    /// A connection cannot use `token`.
    is_wanted: bool,
}

impl State {
    fn live_token(&self) -> Option<&Token> {
        self.token.as_ref().filter(|token| token.time_left().is_some())
    }

    fn answer(&self) -> Option<Result<Token, String>> {
        self.live_token().cloned().map(Ok).or_else(|| self.failure.clone().map(Err))
    }
}

pub(super) struct Tokens {
    state: watch::Sender<State>,
    _stop_on_drop: oneshot::Sender<()>,
}

impl Tokens {
    /// Nothing is asked of `issue` until a token is wanted. It runs on a thread of its own, because
    /// the AWS SDK reads files with blocking calls. Its errors follow "needs a token, but".
    pub fn new(issue: impl AsyncFnMut() -> Result<Token> + Send + 'static) -> io::Result<Self> {
        let state = watch::Sender::new(State::default());
        let (stop_on_drop, stopped) = oneshot::channel();
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let shared = state.clone();
        thread::Builder::new().name("weir-tokens".into()).spawn(move || {
            runtime.block_on(async {
                tokio::select! {
                    () = keep_fresh(issue, &shared) => {}
                    _ = stopped => {}
                }
            });
        })?;
        Ok(Self { state, _stop_on_drop: stop_on_drop })
    }

    /// Waits only when there is neither a live token nor a failure to report.
    pub async fn current(&self) -> Result<Token, String> {
        let mut changes = self.state.subscribe();
        loop {
            let mut answer = None;
            self.state.send_if_modified(|state| {
                answer = state.answer();
                answer.is_none() && !std::mem::replace(&mut state.is_wanted, true)
            });
            if let Some(answer) = answer {
                return answer;
            }
            // `self` holds a sender, so the channel stays open.
            let _ = changes.changed().await;
        }
    }

    /// Asks for another token ahead of time, since a broker has refused this one.
    pub fn replace(&self, refused: &Token) {
        self.state.send_if_modified(|state| {
            let is_current = state.token.as_ref() == Some(refused);
            state.is_wanted |= is_current;
            is_current
        });
    }
}

async fn keep_fresh(mut issue: impl AsyncFnMut() -> Result<Token>, state: &watch::Sender<State>) {
    let mut demand = state.subscribe();
    let mut wanted = async || drop(demand.wait_for(|state| state.is_wanted).await);
    let mut backoff = Backoff::default();
    wanted().await;
    loop {
        match attempt(&mut issue).await {
            Ok((token, life)) => {
                debug!("got a token that lasts {}s", life.as_secs());
                let due = Instant::now() + life.mul_f64(RENEW_AFTER).max(SHORTEST_PAUSE);
                state.send_replace(State { token: Some(token), failure: None, is_wanted: false });
                // Brokers that refuse every token must not turn into a flood on the issuer.
                let wanted_early = async {
                    sleep(backoff.next()).await;
                    wanted().await;
                };
                tokio::select! {
                    () = sleep_until(due) => backoff = Backoff::default(),
                    () = wanted_early => {}
                }
            }
            Err(error) => {
                let failure = format!("{error:#}");
                state.send_modify(|state| {
                    // Without a live token, the connections that fail report this themselves.
                    if state.live_token().is_some() && state.failure.as_ref() != Some(&failure) {
                        warn!("weir keeps its token and will try again to renew it, as {failure}");
                    }
                    state.failure = Some(failure);
                });
                sleep(backoff.next()).await;
            }
        }
    }
}

async fn attempt(issue: &mut impl AsyncFnMut() -> Result<Token>) -> Result<(Token, Duration)> {
    let issued = timeout(ISSUE_DEADLINE, issue()).await;
    let token =
        issued.map_err(|_| anyhow!("none was issued within {}s", ISSUE_DEADLINE.as_secs()))??;
    let life = token.time_left().unwrap_or_default();
    ensure!(
        !life.is_zero(),
        "the one just issued expired at {}: check this machine's clock",
        timestamp(token.expires.unwrap_or(SystemTime::UNIX_EPOCH))
    );
    // Also keeps the timer's arithmetic from overflowing.
    Ok((token, life.min(Duration::from_secs(24 * 60 * 60))))
}

#[derive(Default)]
struct Backoff(Duration);

impl Backoff {
    /// Jitter keeps a fleet of sidecars from coming back all at once.
    fn next(&mut self) -> Duration {
        self.0 = (self.0 * 2).clamp(SHORTEST_PAUSE, LONGEST_PAUSE);
        self.0.mul_f64(1.0 - fastrand::f64() / 4.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn numbered(lifetime: Duration) -> Tokens {
        let mut count = 0;
        let issue = async move || {
            count += 1;
            let expires = Some(SystemTime::now() + lifetime);
            Ok(Token { text: Secret::new(&count.to_string()), expires })
        };
        Tokens::new(issue).unwrap()
    }

    #[tokio::test]
    async fn a_token_is_shared_until_a_broker_refuses_it() {
        let tokens = numbered(Duration::from_secs(3600));
        let (first, second) = tokio::join!(tokens.current(), tokens.current());
        let first = first.unwrap();
        assert_eq!((first.text.expose(), second.unwrap().text.expose()), ("1", "1"));

        tokens.replace(&first);
        let mut changes = tokens.state.subscribe();
        drop(changes.wait_for(|state| state.token.as_ref() != Some(&first)).await);
        assert_eq!(tokens.current().await.unwrap().text.expose(), "2");

        tokens.replace(&first);
        assert!(!tokens.state.borrow().is_wanted, "a late refusal spares the new token");
    }

    #[tokio::test]
    async fn a_token_that_arrives_expired_blames_the_clock() {
        let failure = numbered(Duration::ZERO).current().await.err().unwrap();
        assert!(failure.contains("check this machine's clock"), "{failure}");
    }

    #[test]
    fn pauses_double_up_to_a_limit() {
        let mut backoff = Backoff::default();
        for most in [0.5, 1.0, 2.0, 4.0, 8.0, 16.0, 30.0, 30.0] {
            let pause = backoff.next().as_secs_f64();
            assert!((most * 0.75..=most).contains(&pause), "{pause} for {most}");
        }
    }
}
