//! What either end of a dialogue can do with bytes.

use std::io::{self, ErrorKind, Read, Write};
use std::net::{Shutdown, SocketAddr, TcpStream};
use std::sync::{Arc, Mutex};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use bytes::Bytes;
use socket2::{Domain, Type};

use crate::wait::{PATIENCE, wait_until};
use crate::wire::read_frame;

/// Long enough for weir to forward what it should not. A slow machine can only hide a fault.
const SILENCE: Duration = Duration::from_millis(150);

/// Fixed and small, so that a peer that stops reading pushes back soon.
const KERNEL_BUFFER: usize = 128 * 1024;

/// A connection whose calls panic on failure, or after [`PATIENCE`]. Closed on drop.
pub struct Socket {
    stream: Arc<TcpStream>,
    /// The latest background write. The next write waits for it, so that bytes keep their order.
    writer: Mutex<Option<JoinHandle<()>>>,
}

impl Socket {
    pub(super) fn unconnected() -> io::Result<socket2::Socket> {
        let socket = socket2::Socket::new(Domain::IPV4, Type::STREAM, None)?;
        socket.set_recv_buffer_size(KERNEL_BUFFER)?;
        socket.set_send_buffer_size(KERNEL_BUFFER)?;
        socket.set_tcp_nodelay(true)?;
        Ok(socket)
    }

    pub(super) fn connect(addr: SocketAddr) -> io::Result<Self> {
        let socket = Self::unconnected()?;
        socket.connect(&addr.into())?;
        Ok(Self::new(Arc::new(socket.into())))
    }

    pub(super) fn new(stream: Arc<TcpStream>) -> Self {
        stream.set_read_timeout(Some(PATIENCE)).expect("set a read timeout");
        stream.set_write_timeout(Some(PATIENCE)).expect("set a write timeout");
        Self { stream, writer: Mutex::default() }
    }

    pub fn stream(&self) -> &TcpStream {
        &self.stream
    }

    #[track_caller]
    pub fn write(&self, bytes: &[u8]) {
        self.wait_for_writer();
        self.stream().write_all(bytes).expect("the peer takes what is written");
    }

    /// Writes more than the peer may take at once, for as long as the connection lasts.
    pub fn write_in_background(&self, bytes: impl Into<Bytes>) {
        let (stream, mut rest) = (Arc::clone(&self.stream), bytes.into());
        let mut writer = self.writer.lock().unwrap();
        let earlier = writer.take();
        *writer = Some(thread::spawn(move || {
            earlier.map(JoinHandle::join);
            while !rest.is_empty() {
                match (&*stream).write(&rest) {
                    Ok(written) => rest = rest.slice(written..),
                    Err(error) if error.kind() == ErrorKind::WouldBlock => {}
                    // The test learns of this from what fails to arrive.
                    Err(_) => return,
                }
            }
        }));
    }

    #[track_caller]
    fn wait_for_writer(&self) {
        if let Some(writer) = self.writer.lock().unwrap().take() {
            wait_until("an earlier write to be taken", || writer.is_finished());
        }
    }

    /// Writes until the peer stops taking bytes, and returns how many it took.
    pub fn offer(&self, bytes: &[u8]) -> usize {
        self.wait_for_writer();
        self.stream.set_write_timeout(Some(SILENCE)).expect("set a write timeout");
        let mut taken = 0;
        while let Ok(written @ 1..) = self.stream().write(&bytes[taken..]) {
            taken += written;
        }
        self.stream.set_write_timeout(Some(PATIENCE)).expect("set a write timeout");
        taken
    }

    /// Aborts the connection, as the peer's kernel does when a program dies with bytes unread.
    pub fn reset(&self) {
        // Closing would send EOF first, from `drop`. Disconnecting sends only the reset.
        rustix::net::connect_unspec(&self.stream).expect("disconnect");
    }

    /// Sends EOF and stays open for reading.
    pub fn finish_writing(&self) {
        self.wait_for_writer();
        self.stream.shutdown(Shutdown::Write).expect("the connection is open");
    }

    #[track_caller]
    pub fn read_bytes(&self, count: usize) -> Vec<u8> {
        let mut bytes = vec![0; count];
        self.stream().read_exact(&mut bytes).expect("the bytes arrive");
        bytes
    }

    #[track_caller]
    pub fn read_frame(&self) -> Bytes {
        read_frame(self.stream()).expect("a whole frame arrives")
    }

    /// Reads exactly `expected`, a piece at a time.
    #[track_caller]
    pub fn expect_bytes(&self, expected: &[u8]) {
        let mut buffer = vec![0; expected.len().min(KERNEL_BUFFER)];
        for (index, piece) in expected.chunks(KERNEL_BUFFER).enumerate() {
            let (start, received) = (index * KERNEL_BUFFER, &mut buffer[..piece.len()]);
            if let Err(error) = self.stream().read_exact(received) {
                panic!("{error} after at least {start} of {} bytes", expected.len());
            }
            if received != piece {
                let same = received.iter().zip(piece).take_while(|(a, b)| a == b).count();
                panic!("byte {} of {} differs", start + same, expected.len());
            }
        }
    }

    /// Whether bytes or EOF are waiting to be read.
    pub fn is_readable(&self) -> bool {
        use rustix::net::RecvFlags;
        let peeked =
            rustix::net::recv(&self.stream, &mut [0], RecvFlags::PEEK | RecvFlags::DONTWAIT);
        peeked != Err(rustix::io::Errno::AGAIN)
    }

    /// Checks that the connection stays open and that nothing arrives.
    #[track_caller]
    pub fn expect_silence(&self) {
        Self::expect_silence_on([self]);
    }

    #[track_caller]
    pub fn expect_silence_on<'a>(sockets: impl IntoIterator<Item = &'a Self>) {
        thread::sleep(SILENCE);
        for socket in sockets {
            assert!(!socket.is_readable(), "expected silence, but bytes or EOF arrived");
        }
    }

    /// Returns what arrives before the peer closes or resets the connection.
    #[track_caller]
    pub fn read_until_closed(&self) -> Vec<u8> {
        let mut received = Vec::new();
        match self.stream().read_to_end(&mut received) {
            Err(error) if error.kind() != ErrorKind::ConnectionReset => {
                panic!("the connection stayed open: {error}")
            }
            _ => received,
        }
    }

    /// Checks that the peer closes the connection without another byte.
    #[track_caller]
    pub fn expect_closed(&self) {
        assert_eq!(self.read_until_closed().len(), 0, "bytes arrived before the close");
    }
}

impl Drop for Socket {
    fn drop(&mut self) {
        // Ends any background writer too. It fails only if the peer has already reset.
        let _ = self.stream.shutdown(Shutdown::Both);
    }
}
