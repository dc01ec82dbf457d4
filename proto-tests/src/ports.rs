//! Blocks of free loopback ports that no other test, in this process or another, is given.

use std::fs::File;
use std::net::{Ipv4Addr, SocketAddr, TcpStream};
use std::ops::Range;

/// Above weir's defaults and below the ephemeral range, so no outgoing connection lands here.
const POOL: Range<u16> = 20_000..32_000;

/// [`Ports::LEN`] consecutive ports, reserved until dropped.
#[derive(Debug)]
pub struct Ports {
    first: u16,
    _lock: File,
}

impl Ports {
    pub const LEN: u16 = 20;

    pub fn claim() -> Self {
        let mut blocks: Vec<u16> = POOL.step_by(Self::LEN.into()).collect();
        // A random order keeps one test's lingering clients away from the next test's servers.
        fastrand::shuffle(&mut blocks);
        blocks.into_iter().find_map(Self::try_claim).expect("every block of test ports is in use")
    }

    /// The block that starts at `first`, unless any of it is in use.
    pub fn try_claim(first: u16) -> Option<Self> {
        let user = rustix::process::getuid().as_raw();
        let directory = std::env::temp_dir().join(format!("weir-test-ports-{user}"));
        std::fs::create_dir_all(&directory).expect("create the directory of port locks");
        let lock = File::create(directory.join(first.to_string())).expect("create a port lock");
        lock.try_lock().ok()?;
        (first..first + Self::LEN).all(is_free).then_some(Self { first, _lock: lock })
    }

    pub fn port(&self, index: u16) -> u16 {
        assert!(index < Self::LEN, "a block has only {} ports", Self::LEN);
        self.first + index
    }

    pub fn addr(&self, index: u16) -> SocketAddr {
        loopback(self.port(index))
    }
}

pub fn loopback(port: u16) -> SocketAddr {
    (Ipv4Addr::LOCALHOST, port).into()
}

/// Probes by connecting. A trial listener could live on in a child that another thread is forking.
fn is_free(port: u16) -> bool {
    TcpStream::connect(loopback(port)).is_err()
}
