//! Names into addresses, through the system's resolver, which blocks.

use std::io;
use std::net::{SocketAddr, ToSocketAddrs};

use tokio::sync::Semaphore;
use tokio::task::spawn_blocking;

use crate::address::HostPort;

/// Half of the blocking threads, so that metrics and reloads go on while DNS is silent.
static LOOK_UPS: Semaphore = Semaphore::const_new(8);

pub(crate) async fn resolve(address: &HostPort) -> io::Result<Vec<SocketAddr>> {
    if let Ok(ip) = address.host.parse() {
        return Ok(vec![SocketAddr::new(ip, address.port)]);
    }
    let name = (address.host.clone(), address.port);
    in_turn(&LOOK_UPS, move || Ok(name.to_socket_addrs()?.collect())).await
}

/// A blocking job runs even if its caller has given up, so the queue for a turn is kept out here.
async fn in_turn<T: Send + 'static>(
    turns: &'static Semaphore,
    job: impl FnOnce() -> io::Result<T> + Send + 'static,
) -> io::Result<T> {
    let turn = turns.acquire().await.map_err(io::Error::other)?;
    let job = spawn_blocking(move || {
        let _turn = turn;
        job()
    });
    job.await?
}

#[cfg(test)]
mod tests {
    use std::sync::mpsc;
    use std::time::Duration;

    use tokio::time::timeout;

    use super::*;

    #[tokio::test]
    async fn look_ups_that_are_given_up_leave_no_queue() {
        static ONE: Semaphore = Semaphore::const_new(1);
        let (answer, silence) = mpsc::channel::<()>();
        let silent = in_turn(&ONE, move || Ok(silence.recv()));
        assert!(timeout(Duration::ZERO, silent).await.is_err());

        let (ran, runs) = mpsc::channel();
        let queued = in_turn(&ONE, move || Ok(ran.send(())));
        assert!(timeout(Duration::ZERO, queued).await.is_err());
        drop(answer);
        assert_eq!(in_turn(&ONE, || Ok(7)).await.unwrap(), 7);
        assert!(runs.recv().is_err(), "the job that was given up has run");
    }
}
