//! The proof that no client went round weir.
//!
//! On loopback a leaked broker address works, so a client would follow it and its test would pass.
//! A watched listener therefore advertises a doorman's port, and the doorman asks the kernel which
//! program is behind each connection before passing it on. That relies on neither weir's counters
//! nor a client's own account, and works for any client, with or without TLS.

use std::iter::Sum;
use std::net::SocketAddr;
use std::sync::{Arc, LazyLock, Mutex};

use tokio::io::{self, copy_bidirectional_with_sizes};
use tokio::net::{TcpListener, TcpStream};
use tokio::runtime::Runtime;
use tokio::task::{JoinHandle, spawn_blocking};
use tokio::time::{Duration, sleep};

use super::socket_owner::program_behind;

const BUFFER: usize = 64 * 1024;

static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| Runtime::new().expect("start a runtime"));

/// The connections that were let through to a listener.
#[derive(Clone, Debug, Default)]
pub struct Visits {
    pub by_weir: usize,
    /// The name of the program behind each of the others.
    pub by_others: Vec<String>,
}

impl Visits {
    #[track_caller]
    pub fn assert_all_by_weir(&self) {
        assert!(self.by_others.is_empty(), "reached a broker directly: {:?}", self.by_others);
        assert!(self.by_weir > 0, "weir never connected to this listener");
    }
}

impl Sum for Visits {
    fn sum<I: Iterator<Item = Self>>(all: I) -> Self {
        all.fold(Self::default(), |sum, visits| Self {
            by_weir: sum.by_weir + visits.by_weir,
            by_others: [sum.by_others, visits.by_others].concat(),
        })
    }
}

pub struct Doorman {
    addr: SocketAddr,
    visits: Arc<Mutex<Visits>>,
    accepting: JoinHandle<()>,
}

impl Doorman {
    pub fn open(addr: SocketAddr, broker: SocketAddr) -> Self {
        let listener = RUNTIME.block_on(TcpListener::bind(addr)).expect("bind the doorman's port");
        let visits = Arc::<Mutex<Visits>>::default();
        let book = Arc::clone(&visits);
        let accepting = RUNTIME.spawn(async move {
            loop {
                let (visitor, _) = listener.accept().await.expect("accept a connection");
                tokio::spawn(admit(visitor, broker, Arc::clone(&book)));
            }
        });
        Self { addr, visits, accepting }
    }

    pub fn addr(&self) -> SocketAddr {
        self.addr
    }

    pub fn visits(&self) -> Visits {
        self.visits.lock().unwrap().clone()
    }
}

impl Drop for Doorman {
    fn drop(&mut self) {
        self.accepting.abort();
    }
}

async fn admit(
    mut visitor: TcpStream,
    broker: SocketAddr,
    book: Arc<Mutex<Visits>>,
) -> io::Result<()> {
    // Nothing reaches the broker unrecorded: a visitor that cannot be named is turned away.
    match identify(&visitor).await? {
        program if program == "weir" => book.lock().unwrap().by_weir += 1,
        program => book.lock().unwrap().by_others.push(program),
    }
    let mut broker = TcpStream::connect(broker).await?;
    visitor.set_nodelay(true)?;
    broker.set_nodelay(true)?;
    copy_bidirectional_with_sizes(&mut visitor, &mut broker, BUFFER, BUFFER).await.map(drop)
}

async fn identify(visitor: &TcpStream) -> io::Result<String> {
    let (from, to) = (visitor.peer_addr()?, visitor.local_addr()?);
    // The kernel's table is no snapshot: a read can miss a row while other sockets come and go.
    for _ in 0..5 {
        if let Some(program) = spawn_blocking(move || program_behind(from, to)).await? {
            return Ok(program);
        }
        sleep(Duration::from_millis(10)).await;
    }
    Err(io::Error::other("the visitor has already hung up"))
}
