//! Tries candidates in order without letting a silent one hold up the next.

use std::pin::Pin;
use std::task::Poll;
use std::time::Duration;

use tokio::time::sleep;

/// The head start that RFC 8305 gives each attempt.
const HEAD_START: Duration = Duration::from_millis(250);

/// Starts each attempt when the one before has failed or had its head start.
/// Returns the first success, or every error in the order in which they came.
pub(crate) async fn first_success<T, E, F: Future<Output = Result<T, E>>>(
    attempts: impl IntoIterator<Item = F>,
) -> Result<T, Vec<E>> {
    let (mut running, mut errors) = (Vec::new(), Vec::new());
    let mut attempts = attempts.into_iter().peekable();
    loop {
        running.extend(attempts.next().map(Box::pin));
        if running.is_empty() {
            return Err(errors);
        }
        tokio::select! {
            biased;
            outcome = next_finished(&mut running) => match outcome {
                Ok(success) => return Ok(success),
                Err(error) => errors.push(error),
            },
            () = sleep(HEAD_START), if attempts.peek().is_some() => {}
        }
    }
}

fn next_finished<F: Future>(running: &mut Vec<Pin<Box<F>>>) -> impl Future<Output = F::Output> {
    std::future::poll_fn(|cx| {
        for index in 0..running.len() {
            if let Poll::Ready(outcome) = running[index].as_mut().poll(cx) {
                drop(running.remove(index));
                return Poll::Ready(outcome);
            }
        }
        Poll::Pending
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    async fn attempt(outcome: Option<Result<u8, u8>>) -> Result<u8, u8> {
        match outcome {
            Some(outcome) => outcome,
            None => std::future::pending().await,
        }
    }

    #[tokio::test]
    async fn a_live_candidate_wins_behind_silent_and_dead_ones() {
        let outcomes = [None, Some(Err(1)), Some(Ok(2)), Some(Ok(3))];
        assert_eq!(first_success(outcomes.map(attempt)).await, Ok(2));
    }

    #[tokio::test]
    async fn every_error_is_kept() {
        let outcomes = [Some(Err(1)), Some(Err(2))];
        assert_eq!(first_success(outcomes.map(attempt)).await, Err(vec![1, 2]));
    }
}
