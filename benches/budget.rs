//! weir's budget against `tokio::sync::Semaphore`: nanoseconds to take and return a lease.

#[expect(dead_code, reason = "only taking and giving are measured")]
#[path = "../src/flow/budget.rs"]
mod budget;
#[path = "../src/flow/fair.rs"]
mod fair;

mod sync {
    pub use std::sync::atomic::AtomicUsize;
    pub use std::sync::{Mutex, MutexGuard};
}

use std::future::poll_fn;
use std::sync::Arc;
use std::task::Poll;
use std::time::Instant;

use budget::{Account, Budget};
use tokio::runtime::Builder;
use tokio::sync::Semaphore;
use tokio::task::{JoinSet, unconstrained, yield_now};

const LEASES: usize = 400_000;
const ROUNDS: usize = 7;

#[derive(Clone, Copy)]
struct Case {
    name: &'static str,
    threads: usize,
    tasks: usize,
    room: usize,
}

impl Case {
    /// Where room is short, a lease is held across a yield so that others must queue.
    async fn hold(self) {
        if self.room < self.tasks {
            yield_now().await;
        }
    }

    fn nanoseconds<F: Future<Output = ()> + Send + 'static>(self, task: impl Fn() -> F) -> f64 {
        let runtime = Builder::new_multi_thread().worker_threads(self.threads).build().unwrap();
        let start = Instant::now();
        runtime.block_on(async {
            (0..self.tasks).map(|_| unconstrained(task())).collect::<JoinSet<_>>().join_all().await
        });
        start.elapsed().as_nanos() as f64 / LEASES as f64
    }

    fn with_budget(self) -> f64 {
        let budget = Budget::new(self.room);
        self.nanoseconds(|| {
            let mut account = Account::new(budget.clone());
            async move {
                for _ in 0..LEASES / self.tasks {
                    let ready = |taken| if taken { Poll::Ready(()) } else { Poll::Pending };
                    poll_fn(|cx| ready(account.poll_take(1, cx.waker()))).await;
                    self.hold().await;
                    account.give(1);
                }
            }
        })
    }

    fn with_semaphore(self) -> f64 {
        let semaphore = Arc::new(Semaphore::new(self.room));
        self.nanoseconds(|| {
            let semaphore = semaphore.clone();
            async move {
                for _ in 0..LEASES / self.tasks {
                    let _lease = semaphore.acquire().await.unwrap();
                    self.hold().await;
                }
            }
        })
    }
}

fn median(mut figures: Vec<f64>) -> f64 {
    figures.sort_by(f64::total_cmp);
    figures[figures.len() / 2]
}

fn main() {
    println!("| Case | weir, ns | Semaphore, ns | Ratio |\n|---|---|---|---|");
    for case in [
        Case { name: "Room, one thread", threads: 1, tasks: 1, room: 1000 },
        Case { name: "Room, two threads", threads: 2, tasks: 2, room: 1000 },
        Case { name: "64 tasks queue for 8 leases, two threads", threads: 2, tasks: 64, room: 8 },
    ] {
        let rounds = (0..ROUNDS).map(|_| (case.with_budget(), case.with_semaphore()));
        let (ours, theirs): (Vec<_>, Vec<_>) = rounds.unzip();
        let ratio = median(ours.iter().zip(&theirs).map(|(a, b)| a / b).collect());
        println!("| {} | {:.0} | {:.0} | {ratio:.2} |", case.name, median(ours), median(theirs));
    }
}
