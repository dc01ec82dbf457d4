//! Clients that repeat one exchange.

use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use socket2::SockRef;
use tokio::io::AsyncWriteExt;
use tokio::net::{TcpSocket, TcpStream};

use crate::broker::read_frame;
use crate::exchange::Exchange;

pub struct Connection {
    stream: TcpStream,
    exchange: Arc<Exchange>,
    next_request: u32,
    next_reply: u32,
}

impl Connection {
    pub async fn open(addr: SocketAddr, exchange: Arc<Exchange>) -> Result<Self> {
        let socket = TcpSocket::new_v4()?;
        socket.set_nodelay(true)?;
        // It closes with a reset, so that thousands in TIME_WAIT do not slow the next run.
        SockRef::from(&socket).set_linger(Some(Duration::ZERO))?;
        let stream = socket.connect(addr).await?;
        // Neighbours start at different ids, and so carry different payloads.
        let first = fastrand::u32(..1 << 20);
        Ok(Self { stream, exchange, next_request: first, next_reply: first })
    }

    pub async fn send(&mut self) -> Result<()> {
        self.exchange.requests.send(&mut self.stream, self.next_request).await?;
        self.next_request += 1;
        Ok(())
    }

    /// Reads every outstanding reply.
    pub async fn receive(&mut self) -> Result<()> {
        let exchange = Arc::clone(&self.exchange);
        let mut reader = exchange.replies.as_ref().context("no reply will come")?.reader();
        while self.next_reply != self.next_request {
            let finished = reader.read(&mut self.stream).await?;
            self.note_replies(&finished)?;
        }
        Ok(())
    }

    /// Waits for a reply to begin, and leaves it unread.
    pub async fn await_first_byte(&mut self) -> Result<()> {
        ensure!(self.stream.peek(&mut [0]).await? == 1, "the connection closed");
        Ok(())
    }

    /// Fails if the proxy has closed the connection or said anything on it.
    pub fn ensure_quiet(&self) -> Result<()> {
        let read = self.stream.try_read(&mut [0]);
        let quiet = read.is_err_and(|error| error.kind() == std::io::ErrorKind::WouldBlock);
        ensure!(quiet, "an idle connection did not stay open and silent");
        Ok(())
    }

    /// Keeps `depth` requests in flight until the connection fails, counting the replies.
    pub async fn pipeline(mut self, depth: u32, replies: Arc<AtomicU64>) -> Result<()> {
        let exchange = Arc::clone(&self.exchange);
        let mut reader = exchange.replies.as_ref().context("no reply will come")?.reader();
        loop {
            while self.next_request - self.next_reply < depth {
                self.send().await?;
            }
            let finished = reader.read(&mut self.stream).await?;
            self.note_replies(&finished)?;
            replies.fetch_add(finished.len() as u64, Relaxed);
        }
    }

    /// Connects, asks ApiVersions, makes one exchange and closes, until that fails.
    pub async fn visits(
        addr: SocketAddr,
        exchange: Arc<Exchange>,
        done: Arc<AtomicU64>,
    ) -> Result<()> {
        loop {
            let mut connection = Self::open(addr, Arc::clone(&exchange)).await?;
            SockRef::from(&connection.stream).set_linger(None)?;
            connection.stream.write_all(&exchange.greeting).await?;
            read_frame(&mut connection.stream).await?;
            connection.send().await?;
            connection.receive().await?;
            done.fetch_add(1, Relaxed);
        }
    }

    /// Times one request after another for `span`, resting for `gap` after each. Sorted.
    pub async fn round_trips(&mut self, span: Duration, gap: Duration) -> Result<Vec<Duration>> {
        let (mut times, end) = (Vec::new(), Instant::now() + span);
        while Instant::now() < end {
            let start = Instant::now();
            self.send().await?;
            self.receive().await?;
            times.push(start.elapsed());
            if !gap.is_zero() {
                tokio::time::sleep(gap).await;
            }
        }
        times.sort();
        Ok(times)
    }

    fn note_replies(&mut self, ids: &[u32]) -> Result<()> {
        for &id in ids {
            ensure!(id == self.next_reply, "reply {id} came in place of {}", self.next_reply);
            self.next_reply += 1;
        }
        Ok(())
    }
}
