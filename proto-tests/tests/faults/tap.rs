//! A hop on loopback that passes frames on until it is told to break its connections.

use std::net::SocketAddr;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use socket2::SockRef;
use tokio::io::{self, AsyncReadExt, AsyncWriteExt};
use tokio::net::tcp::{ReadHalf, WriteHalf};
use tokio::net::{TcpListener, TcpStream};
use tokio::runtime::{Builder, Runtime};
use tokio::sync::watch;
use tokio::time::sleep;

/// A reset destroys what is unread, so the start of a cut frame gets this long to be read.
const BEFORE_RESET: Duration = Duration::from_millis(30);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Frame {
    Request,
    Reply,
}

/// What a tap takes for a frame.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Framing {
    Kafka,
    TlsRecords,
}

impl Framing {
    async fn read(self, from: &mut ReadHalf<'_>) -> io::Result<Vec<u8>> {
        // Each header ends with the length of what follows it.
        let (header, length_at) = if self == Self::Kafka { (4, 0) } else { (5, 3) };
        let mut frame = vec![0; header];
        from.read_exact(&mut frame).await?;
        let length = frame[length_at..].iter().fold(0, |sum, &byte| sum << 8 | usize::from(byte));
        frame.resize(header + length, 0);
        from.read_exact(&mut frame[header..]).await?;
        Ok(frame)
    }

    /// TLS splits a large Kafka frame, so there a cut takes one of its large records.
    fn least(self, cut: &Cut) -> usize {
        if self == Self::Kafka { cut.at_least } else { cut.at_least.min(8000) }
    }
}

/// Resets the connection inside the next such frame.
#[derive(Clone, Copy, Debug)]
pub struct Cut {
    pub frame: Frame,
    pub at_least: usize,
    /// The part of the frame that gets through, from 0 to 1.
    pub part: f64,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Order {
    Silence,
    Reset,
}

pub struct Tap {
    state: Arc<State>,
    _runtime: Runtime,
}

struct State {
    framing: Framing,
    cut: Mutex<Option<Cut>>,
    /// An order binds the connections that are open when it is given.
    orders: watch::Sender<Order>,
    accepted: AtomicUsize,
}

impl Tap {
    /// Each address leads to its targets in turn, and passes over those that refuse.
    pub fn open(
        framing: Framing,
        ways: impl IntoIterator<Item = (SocketAddr, Vec<SocketAddr>)>,
    ) -> Self {
        let runtime = Builder::new_multi_thread().worker_threads(1).enable_all().build().unwrap();
        let orders = watch::Sender::new(Order::Reset);
        let state = Arc::new(State { framing, cut: Mutex::default(), orders, accepted: 0.into() });
        for (addr, targets) in ways {
            let listener = runtime.block_on(TcpListener::bind(addr)).expect("bind the tap");
            runtime.spawn(Arc::clone(&state).accept(listener, targets));
        }
        Self { state, _runtime: runtime }
    }

    pub fn cut(&self, cut: Cut) {
        *self.state.cut.lock().unwrap() = Some(cut);
    }

    pub fn has_cut(&self) -> bool {
        self.state.cut.lock().unwrap().is_none()
    }

    /// The open connections carry nothing more, not even a close. New ones work.
    pub fn silence(&self) {
        self.state.orders.send(Order::Silence).expect("connections to silence");
    }

    pub fn reset(&self) {
        self.state.orders.send(Order::Reset).expect("connections to reset");
    }
}

impl State {
    async fn accept(self: Arc<Self>, listener: TcpListener, targets: Vec<SocketAddr>) {
        loop {
            let (near, _) = listener.accept().await.expect("accept a connection");
            let mut targets = targets.clone();
            let first = self.accepted.fetch_add(1, Relaxed) % targets.len();
            targets.rotate_left(first);
            tokio::spawn(Arc::clone(&self).serve(near, targets));
        }
    }

    async fn serve(
        self: Arc<Self>,
        mut near: TcpStream,
        targets: Vec<SocketAddr>,
    ) -> io::Result<()> {
        let mut orders = self.orders.subscribe();
        let mut far = TcpStream::connect(&targets[..]).await?;
        near.set_nodelay(true)?;
        far.set_nodelay(true)?;
        let ((from_near, to_near), (from_far, to_far)) = (near.split(), far.split());
        let both_ways = async {
            tokio::try_join!(
                self.carry(Frame::Request, from_near, to_far),
                self.carry(Frame::Reply, from_far, to_near)
            )
        };
        let is_ordered = tokio::select! {
            carried = both_ways => if carried.is_ok() { return Ok(()) } else { false },
            _ = orders.changed() => true,
        };
        if is_ordered {
            orders.wait_for(|&order| order == Order::Reset).await.expect("the tap is open");
        }
        SockRef::from(&near).set_linger(Some(Duration::ZERO))?;
        SockRef::from(&far).set_linger(Some(Duration::ZERO))
    }

    /// Fails if the connection is to be reset.
    async fn carry(
        &self,
        kind: Frame,
        mut from: ReadHalf<'_>,
        mut to: WriteHalf<'_>,
    ) -> io::Result<()> {
        while from.peek(&mut [0]).await? > 0 {
            let frame = self.framing.read(&mut from).await?;
            let is_meant =
                |cut: &mut Cut| cut.frame == kind && frame.len() >= self.framing.least(cut);
            let cut = self.cut.lock().unwrap().take_if(is_meant);
            if let Some(Cut { part, .. }) = cut {
                to.write_all(&frame[..1 + ((frame.len() - 2) as f64 * part) as usize]).await?;
                sleep(BEFORE_RESET).await;
                return Err(io::ErrorKind::ConnectionReset.into());
            }
            to.write_all(&frame).await?;
        }
        to.shutdown().await
    }
}
