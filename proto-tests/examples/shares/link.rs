//! A long link: a relay that delays what passes, in both directions.

use std::io;
use std::net::SocketAddr;
use std::time::Duration;

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::tcp::{ReadHalf, WriteHalf};
use tokio::net::{TcpListener, TcpStream};
use tokio::runtime::Runtime;
use tokio::sync::mpsc;
use tokio::time::{Instant, sleep_until};

const ONE_WAY: Duration = Duration::from_millis(25);
const PIECE_BYTES: usize = 256 * 1024;
/// More than a connection has in flight, so that the link adds delay and no limit.
const PIECES_ON_THE_WAY: usize = 256;

/// Closes when dropped.
pub struct Link {
    pub addr: SocketAddr,
    _runtime: Runtime,
}

impl Link {
    pub fn open(addr: SocketAddr, broker: SocketAddr) -> io::Result<Self> {
        let runtime =
            tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build()?;
        let listener = runtime.block_on(TcpListener::bind(addr))?;
        runtime.spawn(async move {
            while let Ok((client, _)) = listener.accept().await {
                tokio::spawn(relay(client, broker));
            }
        });
        Ok(Self { addr, _runtime: runtime })
    }
}

async fn relay(mut client: TcpStream, broker: SocketAddr) -> io::Result<()> {
    let mut broker = TcpStream::connect(broker).await?;
    client.set_nodelay(true)?;
    broker.set_nodelay(true)?;
    let ((from_client, to_client), (from_broker, to_broker)) = (client.split(), broker.split());
    tokio::try_join!(delay(from_client, to_broker), delay(from_broker, to_client)).map(drop)
}

async fn delay(mut from: ReadHalf<'_>, mut to: WriteHalf<'_>) -> io::Result<()> {
    let (departures, mut arrivals) = mpsc::channel(PIECES_ON_THE_WAY);
    let reading = async move {
        loop {
            let mut piece = Vec::with_capacity(PIECE_BYTES);
            let has_ended = from.read_buf(&mut piece).await? == 0;
            if has_ended || departures.send((Instant::now() + ONE_WAY, piece)).await.is_err() {
                return Ok(());
            }
        }
    };
    let writing = async {
        while let Some((due, piece)) = arrivals.recv().await {
            sleep_until(due).await;
            to.write_all(&piece).await?;
        }
        to.shutdown().await
    };
    tokio::try_join!(reading, writing).map(drop)
}
