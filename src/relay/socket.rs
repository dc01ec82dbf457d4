//! What the relay needs of its two sockets. Tests and fuzzers give it ones that live in memory.

use std::fmt::Debug;
use std::io::{self, IoSlice};
use std::task::{Context, Poll};
use std::time::Instant;

/// No method waits. One that cannot finish has the task woken when it can.
pub(crate) trait Socket: Debug + Sized {
    type Pipe: Pipe<Self>;

    fn is_encrypted(&self) -> bool;

    /// Takes at most `limit` bytes. TLS rounds that to whole records.
    fn poll_read(
        &mut self,
        into: &mut [u8],
        limit: usize,
        cx: &mut Context<'_>,
    ) -> Poll<io::Result<usize>>;

    /// Copies plaintext bytes and leaves them in the socket.
    fn poll_peek(&mut self, into: &mut [u8], cx: &mut Context<'_>) -> Poll<io::Result<usize>>;

    /// Whether [`Socket::peek_at`] and [`Socket::wake_at`] are likely to work.
    fn has_queue_options() -> bool;

    /// Tells `survey` how many plaintext bytes wait in the socket, if any do. It returns how many
    /// of them are now spoken for, and must be taken out without waiting.
    fn poll_survey(&self, cx: &mut Context<'_>, survey: impl FnOnce(usize) -> usize) -> Poll<()>;

    /// Fills `into` with bytes that have arrived, from `place` bytes into the socket's queue.
    fn peek_at(&self, place: usize, into: &mut [u8]) -> io::Result<()>;

    /// Has the socket count as readable only once this many bytes wait, or no more can arrive.
    fn wake_at(&mut self, bytes: u32) -> io::Result<()>;

    /// Takes bytes that were peeked at out of the socket, as many as `scratch` holds.
    fn discard(&mut self, scratch: &mut [u8]) -> io::Result<()>;

    /// Writes what the socket takes, and leaves the rest in `pieces`. TLS takes everything, and
    /// holds it until [`Socket::poll_flush`].
    fn write(&mut self, pieces: &mut &mut [IoSlice<'_>], cx: &mut Context<'_>) -> io::Result<()>;

    fn poll_flush(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<()>>;

    /// Whether a write of some size would be taken. If not, [`Socket::poll_room`] waits for that.
    fn has_room(&self) -> bool;

    fn poll_room(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<()>>;

    /// If the peer has closed its end, even with bytes unread, says whether that was a reset.
    fn hang_up(&self) -> Option<bool>;
}

/// Carries bytes between two plaintext sockets without weir seeing them.
pub(crate) trait Pipe<S>: Debug + Sized {
    /// The least memory that one takes while it holds bytes.
    const BYTES: usize;
    /// Fewer bytes than this are cheaper to copy.
    const PAYS_FROM: usize;
    /// The same where heads are peeked at, so that one splice takes them and their records.
    const PAYS_WITH_HEADS_FROM: usize;

    /// An empty pipe, if one can be had.
    fn take(now: Instant) -> Option<Self>;

    fn memory(&self) -> usize;

    fn is_empty(&self) -> bool;

    /// Gives an empty pipe back.
    fn keep_if_filled(self) -> Option<Self>;

    /// The pipe must be empty.
    fn poll_fill(
        &mut self,
        source: &mut S,
        most: usize,
        cx: &mut Context<'_>,
    ) -> Poll<io::Result<usize>>;

    /// The same for bytes that are known to have arrived.
    fn fill(&mut self, source: &mut S, most: usize) -> io::Result<usize>;

    /// Returns how much the sink took.
    fn drain(&mut self, sink: &mut S, cx: &mut Context<'_>) -> io::Result<usize>;
}
