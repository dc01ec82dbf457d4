//! Checks the budget's own source under every interleaving that loom can make. A lost wake-up
//! shows as a deadlock.

#[expect(dead_code, reason = "the model uses only the parts that synchronise")]
#[path = "../src/flow/budget.rs"]
mod budget;
#[path = "../src/flow/fair.rs"]
mod fair;

mod sync {
    pub use loom::sync::atomic::AtomicUsize;
    pub use loom::sync::{Mutex, MutexGuard};
}

use std::sync::Arc;
use std::task::{Wake, Waker};

use budget::{Account, Budget};
use fair::Claimant;
use loom::sync::{Condvar, Mutex};
use loom::thread;

/// Unlike a parked thread, it never wakes by itself.
#[derive(Default)]
struct Signal(Mutex<bool>, Condvar);

impl Wake for Signal {
    fn wake(self: Arc<Self>) {
        *self.0.lock().unwrap() = true;
        self.1.notify_one();
    }
}

fn take_when_free(budget: Arc<Budget>, amount: usize) {
    let (mut account, signal) = (Account::new(budget), Arc::new(Signal::default()));
    let waker = Waker::from(signal.clone());
    if !account.poll_take(amount, &waker) {
        let mut woken = signal.0.lock().unwrap();
        while !*woken {
            woken = signal.1.wait(woken).unwrap();
        }
        drop(woken);
        assert!(account.poll_take(amount, &waker), "woken with nothing to take");
    }
    assert_eq!(account.held(), amount);
}

/// Runs `others` while a holder of the whole budget gives it back in two parts.
fn beside_a_release(others: &'static [fn(Arc<Budget>)]) {
    let mut model = loom::model::Builder::new();
    model.preemption_bound = Some(3);
    model.check(move || {
        let budget = Budget::new(2);
        let mut holder = Account::new(budget.clone());
        assert!(holder.try_take(2));
        let spawn = |&other: &fn(Arc<Budget>)| {
            let budget = budget.clone();
            thread::spawn(move || other(budget))
        };
        let threads: Vec<_> = others.iter().map(spawn).collect();
        holder.give(1);
        holder.give(1);
        threads.into_iter().for_each(|thread| thread.join().unwrap());

        assert_eq!(budget.used(), 0);
        assert!(holder.try_take(2), "the queue's flag outlived the queue");
    });
}

#[test]
fn a_release_between_the_failed_try_and_the_registration_is_seen() {
    beside_a_release(&[|budget| take_when_free(budget, 2)]);
}

#[test]
fn two_waiters_are_both_served() {
    beside_a_release(&[|budget| take_when_free(budget, 2), |budget| take_when_free(budget, 1)]);
}

#[test]
fn a_cancelled_waiter_passes_its_turn_on() {
    beside_a_release(&[
        |budget| _ = Account::new(budget).poll_take(2, Waker::noop()),
        |budget| take_when_free(budget, 1),
    ]);
}

#[test]
fn a_waiter_is_served_when_the_window_opens() {
    beside_a_release(&[
        |budget| {
            budget.set_window(0);
            budget.set_window(1);
        },
        |budget| take_when_free(budget, 2),
    ]);
}

#[test]
fn jumping_the_queue_takes_the_bytes_once_and_passes_the_turn_on() {
    beside_a_release(&[
        |budget| {
            let claimant = Claimant { client: "late", connection: 1, weight: 1 };
            let mut account = Account::new(budget);
            if account.poll_take_as(Some(claimant), 1, Waker::noop()) || account.jump_queue() {
                assert_eq!(account.held(), 1);
            }
        },
        |budget| take_when_free(budget, 2),
    ]);
}
