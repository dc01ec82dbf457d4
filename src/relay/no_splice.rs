//! Only Linux can splice. Elsewhere no pipe can be had, and lanes copy.

use std::io;
use std::task::{Context, Poll};
use std::time::Instant;

use super::Pipe;
use crate::net::Stream;

#[derive(Debug)]
pub(crate) enum KernelPipe {}

impl Pipe<Stream> for KernelPipe {
    const BYTES: usize = usize::MAX;
    const PAYS_FROM: usize = usize::MAX;
    const PAYS_WITH_HEADS_FROM: usize = usize::MAX;

    fn take(_now: Instant) -> Option<Self> {
        None
    }

    fn memory(&self) -> usize {
        match *self {}
    }

    fn is_empty(&self) -> bool {
        match *self {}
    }

    fn keep_if_filled(self) -> Option<Self> {
        match self {}
    }

    fn poll_fill(
        &mut self,
        _: &mut Stream,
        _: usize,
        _: &mut Context<'_>,
    ) -> Poll<io::Result<usize>> {
        match *self {}
    }

    fn fill(&mut self, _: &mut Stream, _: usize) -> io::Result<usize> {
        match *self {}
    }

    fn drain(&mut self, _: &mut Stream, _: &mut Context<'_>) -> io::Result<usize> {
        match *self {}
    }
}
