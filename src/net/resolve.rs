//! Names into addresses, through the system's resolver, which blocks.

use std::collections::HashMap;
use std::io;
use std::net::{SocketAddr, ToSocketAddrs};
use std::sync::{Arc, LazyLock, Mutex};

use tokio::sync::{Semaphore, watch};
use tokio::task::spawn_blocking;

use crate::address::HostPort;
use crate::lock::lock;

/// Half of the blocking threads, so that metrics and reloads go on while DNS is silent.
static RESOLVER: LazyLock<Resolver> = LazyLock::new(|| Resolver::new(8));

type Answer = Result<Vec<SocketAddr>, Arc<io::Error>>;

struct Resolver {
    permits: Semaphore,
    /// Callers share the look-up under way, so a name that gets no answer holds only one permit.
    under_way: Mutex<HashMap<HostPort, watch::Receiver<Option<Answer>>>>,
}

pub(crate) async fn resolve(address: &HostPort) -> io::Result<Vec<SocketAddr>> {
    if let Ok(ip) = address.host.parse() {
        return Ok(vec![SocketAddr::new(ip, address.port)]);
    }
    let name = (address.host.clone(), address.port);
    RESOLVER.resolve(address, move || Ok(name.to_socket_addrs()?.collect())).await
}

impl Resolver {
    fn new(permits: usize) -> Self {
        Self { permits: Semaphore::new(permits), under_way: Mutex::default() }
    }

    async fn resolve(
        &'static self,
        name: &HostPort,
        look_up: impl FnOnce() -> io::Result<Vec<SocketAddr>> + Send + 'static,
    ) -> io::Result<Vec<SocketAddr>> {
        let begin = || {
            let ((publish, answer), name) = (watch::channel(None), name.clone());
            tokio::spawn(async move {
                let _permit = self.permits.acquire().await;
                let found = spawn_blocking(look_up).await.map_err(io::Error::other).flatten();
                lock(&self.under_way).remove(&name);
                publish.send_replace(Some(found.map_err(Arc::new)));
            });
            answer
        };
        let mut answer = lock(&self.under_way).entry(name.clone()).or_insert_with(begin).clone();
        let answer = answer.wait_for(Option::is_some).await.map_err(io::Error::other)?.clone();
        answer.unwrap_or(Ok(Vec::new())).map_err(|error| io::Error::new(error.kind(), error))
    }
}

#[cfg(test)]
mod tests {
    use std::sync::mpsc;
    use std::time::Duration;

    use tokio::time::timeout;

    use super::*;

    #[tokio::test]
    async fn a_crowd_behind_a_silent_name_leaves_turns_for_other_names_and_no_queue() {
        static TWO: LazyLock<Resolver> = LazyLock::new(|| Resolver::new(2));
        let (silent, healthy) = ("silent:1".parse().unwrap(), "healthy:1".parse().unwrap());
        let (answer, silence) = mpsc::channel();
        let first = TWO.resolve(&silent, move || Ok(silence.recv().unwrap()));
        assert!(timeout(Duration::ZERO, first).await.is_err());

        let (ran, runs) = mpsc::channel();
        for ran in vec![ran; 20] {
            let next = TWO.resolve(&silent, move || Ok(ran.send(()).map(|()| vec![]).unwrap()));
            assert!(timeout(Duration::ZERO, next).await.is_err());
        }
        let found: Vec<SocketAddr> = vec!["127.0.0.1:1".parse().unwrap()];
        let told = found.clone();
        assert_eq!(TWO.resolve(&healthy, || Ok(told)).await.unwrap(), found);
        answer.send(found.clone()).unwrap();
        assert_eq!(TWO.resolve(&silent, || Ok(vec![])).await.unwrap(), found);
        assert!(runs.recv().is_err(), "a look-up that was given up has run");
    }
}
