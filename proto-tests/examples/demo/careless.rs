//! An application that makes a new producer for every message, for the doctor to catch.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread::{self, JoinHandle, sleep};
use std::time::Duration;

use proto_tests::clients::Librdkafka;
use proto_tests::weir::Weir;

pub const CLIENT_ID: &str = "checkout";
/// Like the request handlers of a web service.
const THREADS: usize = 4;
const PAUSE: Duration = Duration::from_millis(100);

/// Runs until it is dropped.
pub struct Careless {
    is_over: Arc<AtomicBool>,
    threads: Vec<JoinHandle<()>>,
}

impl Careless {
    pub fn start(weir: &Weir, topic: &'static str) -> Self {
        let is_over = Arc::new(AtomicBool::new(false));
        let handler = |_| {
            let clients = Librdkafka::new(weir.addr()).set("client.id", CLIENT_ID);
            let is_over = Arc::clone(&is_over);
            thread::spawn(move || {
                while !is_over.load(Relaxed) {
                    clients.writer(topic, &[("enable.idempotence", "true")]).write(1);
                    sleep(PAUSE);
                }
            })
        };
        Self { threads: (0..THREADS).map(handler).collect(), is_over }
    }
}

impl Drop for Careless {
    fn drop(&mut self) {
        self.is_over.store(true, Relaxed);
        // A thread that failed has already said why.
        self.threads.drain(..).for_each(|thread| _ = thread.join());
    }
}
