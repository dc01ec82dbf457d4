//! Moves bytes between sockets through a pipe, so that they never enter user space.

use std::cell::Cell;
use std::io;
use std::os::fd::OwnedFd;
use std::sync::LazyLock;
use std::task::{Context, Poll, ready};
use std::time::{Duration, Instant};

use rustix::pipe::{PipeFlags, SpliceFlags, fcntl_setpipe_size, pipe_with, splice};
use rustix::process::{Resource, getrlimit};
use tokio::io::Interest;
use tokio::sync::{Semaphore, SemaphorePermit};

use super::Pipe;
use crate::net::Stream;

/// A pipe's size counts pages, and a socket's pages are large, so it can hold more than its size.
const LARGEST_FILL: usize = 1024 * 1024;
/// After descriptors or pipe memory have run out.
const COPY_INSTEAD_FOR: Duration = Duration::from_secs(1);

/// Pipes that stalled peers leave full must not take the descriptors of sockets. They get a
/// sixteenth of them, at two each.
static ALLOWED: LazyLock<Semaphore> = LazyLock::new(|| {
    let descriptors = getrlimit(Resource::Nofile).current.unwrap_or(u64::MAX);
    Semaphore::new(descriptors.min(1 << 20) as usize / 32)
});

thread_local! {
    /// Nearly every pipe is emptied in the wake-up that fills it, so one serves a whole thread.
    static SPARE: Cell<Option<KernelPipe>> = const { Cell::new(None) };
    static FAILED_AT: Cell<Option<Instant>> = const { Cell::new(None) };
}

#[derive(Debug)]
pub(crate) struct KernelPipe {
    reader: OwnedFd,
    writer: OwnedFd,
    filled: usize,
    _allowed: SemaphorePermit<'static>,
}

impl KernelPipe {
    fn open() -> io::Result<Self> {
        let _allowed = ALLOWED.try_acquire().map_err(io::Error::other)?;
        let (reader, writer) = pipe_with(PipeFlags::NONBLOCK | PipeFlags::CLOEXEC)?;
        fcntl_setpipe_size(&writer, Self::BYTES)?;
        Ok(Self { reader, writer, filled: 0, _allowed })
    }
}

impl Pipe<Stream> for KernelPipe {
    /// Larger pipes gain little, and use up the user's allowance of pipe pages.
    const BYTES: usize = 256 * 1024;
    /// Below this, copying is cheaper than the splice's page accounting.
    const PAYS_FROM: usize = 64 * 1024;

    fn take(now: Instant) -> Option<Self> {
        SPARE.take().or_else(|| {
            if FAILED_AT.get().is_some_and(|then| now < then + COPY_INSTEAD_FOR) {
                return None;
            }
            Self::open().inspect_err(|_| FAILED_AT.set(Some(now))).ok()
        })
    }

    fn memory(&self) -> usize {
        self.filled.max(Self::BYTES)
    }

    fn keep_if_filled(self) -> Option<Self> {
        if self.filled > 0 {
            return Some(self);
        }
        SPARE.set(Some(self));
        None
    }

    /// The pipe is empty, so EAGAIN can only mean an empty socket.
    fn poll_fill(
        &mut self,
        source: &mut Stream,
        most: usize,
        cx: &mut Context<'_>,
    ) -> Poll<io::Result<usize>> {
        let (source, most) = (source.tcp(), most.min(LARGEST_FILL));
        loop {
            ready!(source.poll_read_ready(cx))?;
            let fill =
                || Ok(splice(source, None, &self.writer, None, most, SpliceFlags::NONBLOCK)?);
            match source.try_io(Interest::READABLE, fill) {
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => {}
                filled => return Poll::Ready(filled.inspect(|&length| self.filled = length)),
            }
        }
    }

    fn drain(&mut self, sink: &mut Stream, cx: &mut Context<'_>) -> io::Result<usize> {
        let (sink, before) = (sink.tcp(), self.filled);
        while self.filled > 0 && sink.poll_write_ready(cx)?.is_ready() {
            let drain =
                || Ok(splice(&self.reader, None, sink, None, self.filled, SpliceFlags::NONBLOCK)?);
            match sink.try_io(Interest::WRITABLE, drain) {
                Ok(0) => return Err(io::ErrorKind::WriteZero.into()),
                Ok(length) => self.filled -= length,
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => {}
                Err(error) => return Err(error),
            }
        }
        Ok(before - self.filled)
    }
}
