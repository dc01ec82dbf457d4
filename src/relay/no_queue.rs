//! weir uses the options on a socket's receive queue only on Linux.

use std::io;
use std::os::fd::AsFd;

pub(super) fn is_supported() -> bool {
    false
}

pub(super) fn peek_at(_: &impl AsFd, _: usize, _: &mut [u8]) -> io::Result<()> {
    Err(io::ErrorKind::Unsupported.into())
}

pub(super) fn rewind(_: &impl AsFd) -> io::Result<()> {
    Ok(())
}

pub(super) fn wake_at(_: &impl AsFd, _: u32) -> io::Result<()> {
    Err(io::ErrorKind::Unsupported.into())
}
