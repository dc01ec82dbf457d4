//! Only Linux can splice. Elsewhere no pipe can be had, and lanes copy.

use std::io;
use std::task::{Context, Poll};
use std::time::Instant;

use tokio::net::TcpStream;

/// No memory limit has room for one.
pub(super) const PIPE_BYTES: usize = usize::MAX;

#[derive(Debug)]
pub(super) enum Pipe {}

impl Pipe {
    pub fn take(_now: Instant) -> Option<Self> {
        None
    }

    pub fn memory(&self) -> usize {
        match *self {}
    }

    pub fn keep_if_filled(self) -> Option<Self> {
        match self {}
    }

    pub fn poll_fill(
        &mut self,
        _: &TcpStream,
        _: usize,
        _: &mut Context<'_>,
    ) -> Poll<io::Result<usize>> {
        match *self {}
    }

    pub fn drain(&mut self, _: &TcpStream, _: &mut Context<'_>) -> io::Result<usize> {
        match *self {}
    }
}
