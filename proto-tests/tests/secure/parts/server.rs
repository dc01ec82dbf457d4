//! What the small servers in these tests share.

use std::io::{self, Read, Write};
use std::net::{Shutdown, SocketAddr, TcpListener, TcpStream};
use std::sync::Arc;
use std::thread;

use rustls::{ServerConfig, ServerConnection, StreamOwned};

pub trait Duplex: Read + Write {}

impl<T: Read + Write> Duplex for T {}

/// Gives each connection a thread, for as long as the tests run.
pub fn serve(handle: impl Fn(TcpStream) -> io::Result<()> + Send + Sync + 'static) -> SocketAddr {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let (addr, handle) = (listener.local_addr().unwrap(), Arc::new(handle));
    thread::spawn(move || {
        for stream in listener.incoming().flatten() {
            let handle = Arc::clone(&handle);
            thread::spawn(move || stream.set_nodelay(true).and_then(|()| handle(stream)));
        }
    });
    addr
}

pub fn accept_tls(
    config: Arc<ServerConfig>,
    mut socket: TcpStream,
) -> io::Result<StreamOwned<ServerConnection, TcpStream>> {
    let mut connection = ServerConnection::new(config).map_err(io::Error::other)?;
    connection.complete_io(&mut socket)?;
    Ok(StreamOwned::new(connection, socket))
}

/// Reads all that arrives, and says nothing.
pub fn silence() -> SocketAddr {
    serve(|mut stream| io::copy(&mut stream, &mut io::sink()).map(drop))
}

/// Copies both ways between `near` and a new connection to `far`.
pub fn relay(near: &TcpStream, far: SocketAddr) -> io::Result<()> {
    let far = &TcpStream::connect(far)?;
    far.set_nodelay(true)?;
    let copy = |mut from: &TcpStream, mut to: &TcpStream| {
        let _ = io::copy(&mut from, &mut to);
        to.shutdown(Shutdown::Write)
    };
    thread::scope(|scope| {
        scope.spawn(|| copy(far, near));
        copy(near, far)
    })
}
