//! Two options on a socket's receive queue: peeking far into it, and sleeping until it is long.
//!
//! Linux has `SO_PEEK_OFF` for TCP from 6.9, and for IPv6 a little later. Any kernel that has it
//! also ends the wait for `SO_RCVLOWAT` when the window closes, which older ones did not.

use std::io;
use std::os::fd::{AsFd, AsRawFd};
use std::sync::LazyLock;

use libc::{SO_PEEK_OFF, SO_RCVLOWAT, SOL_SOCKET, c_int, socklen_t};
use rustix::net::{AddressFamily, RecvFlags, SocketType, recv, socket};

/// The option is read back, because a sandbox's kernel may accept it and then ignore it.
static IS_SUPPORTED: LazyLock<bool> = LazyLock::new(|| {
    socket(AddressFamily::INET, SocketType::STREAM, None)
        .is_ok_and(|socket| set(&socket, SO_PEEK_OFF, 7).is_ok() && offset(&socket) == Some(7))
});

pub(super) fn is_supported() -> bool {
    *IS_SUPPORTED
}

/// Fills all of `into`, or fails.
pub(super) fn peek_at(socket: &impl AsFd, place: usize, into: &mut [u8]) -> io::Result<()> {
    set(socket, SO_PEEK_OFF, place.try_into().map_err(io::Error::other)?)?;
    let (length, _) = recv(socket, &mut *into, RecvFlags::PEEK)?;
    if length == into.len() { Ok(()) } else { Err(io::ErrorKind::UnexpectedEof.into()) }
}

/// Has an ordinary peek begin at the first unread byte again.
pub(super) fn rewind(socket: &impl AsFd) -> io::Result<()> {
    match is_supported().then(|| set(socket, SO_PEEK_OFF, -1)) {
        Some(Err(error)) if error.raw_os_error() != Some(libc::EOPNOTSUPP) => Err(error),
        _ => Ok(()),
    }
}

pub(super) fn wake_at(socket: &impl AsFd, bytes: u32) -> io::Result<()> {
    set(socket, SO_RCVLOWAT, bytes.try_into().map_err(io::Error::other)?)
}

#[expect(unsafe_code, reason = "no crate that weir uses wraps these options")]
fn set(socket: &impl AsFd, option: c_int, value: c_int) -> io::Result<()> {
    let (socket, length) = (socket.as_fd().as_raw_fd(), size_of::<c_int>() as socklen_t);
    // SAFETY: the socket is borrowed for the call, and the kernel reads `length` bytes of `value`.
    let status =
        unsafe { libc::setsockopt(socket, SOL_SOCKET, option, (&raw const value).cast(), length) };
    if status == 0 { Ok(()) } else { Err(io::Error::last_os_error()) }
}

#[expect(unsafe_code, reason = "no crate that weir uses wraps this option")]
fn offset(socket: &impl AsFd) -> Option<c_int> {
    let socket = socket.as_fd().as_raw_fd();
    let (mut offset, mut length): (c_int, _) = (0, size_of::<c_int>() as socklen_t);
    // SAFETY: the socket is borrowed for the call, and the kernel writes at most `length` bytes.
    let status = unsafe {
        libc::getsockopt(socket, SOL_SOCKET, SO_PEEK_OFF, (&raw mut offset).cast(), &raw mut length)
    };
    (status == 0).then_some(offset)
}
