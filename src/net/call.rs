//! weir's own requests to a broker, one at a time, on a connection with nothing in flight.

use std::io;

use tokio::io::{AsyncReadExt, AsyncWriteExt};

use super::Stream;
use super::tls::{TlsError, explain_read_error};
use crate::wire::{self, LENGTH_BYTES, Malformed, NotAReply, OwnRequest, ReadError};

const LONGEST_REPLY: usize = 1024 * 1024;

/// Each is a sentence whose subject is the broker.
#[derive(Debug, thiserror::Error)]
pub(crate) enum CallError {
    #[error("closed the connection without answering")]
    Closed,
    #[error("failed to answer: {0}")]
    Io(io::Error),
    #[error(transparent)]
    Tls(TlsError),
    #[error(transparent)]
    NotAReply(#[from] NotAReply),
    #[error("sent a malformed reply: {0}")]
    Malformed(#[from] ReadError),
}

impl From<io::Error> for CallError {
    fn from(error: io::Error) -> Self {
        use io::ErrorKind::{BrokenPipe, ConnectionReset, UnexpectedEof};
        match error.kind() {
            UnexpectedEof | ConnectionReset | BrokenPipe => Self::Closed,
            _ => explain_read_error(&error).map_or(Self::Io(error), Self::Tls),
        }
    }
}

/// Returns the reply's whole frame. The caller sets the deadline.
pub(crate) async fn call(stream: &mut Stream, request: OwnRequest) -> Result<Vec<u8>, CallError> {
    let frame = ask(stream, request).await?;
    if !is_own(&frame) {
        return Err(ReadError::from(Malformed("its correlation id is wrong")).into());
    }
    Ok(frame)
}

/// The same on a connection that a client has used. Event Hubs answers acks=0, so such replies,
/// which nobody awaits, may come first.
pub(crate) async fn call_past_strays(
    stream: &mut Stream,
    request: OwnRequest,
) -> Result<Vec<u8>, CallError> {
    let mut frame = ask(stream, request).await?;
    while !is_own(&frame) {
        frame = read_frame(stream, Ok(())).await?;
    }
    Ok(frame)
}

/// Returns the next frame, whatever it answers.
async fn ask(stream: &mut Stream, request: OwnRequest) -> Result<Vec<u8>, CallError> {
    let (io, request) = (stream.io(), request.into_frame());
    let sent = async { io.write_all(&request).await.and(io.flush().await) }.await;
    read_frame(stream, sent).await
}

async fn read_frame(stream: &mut Stream, sent: io::Result<()>) -> Result<Vec<u8>, CallError> {
    let (io, mut prefix) = (stream.io(), [0; LENGTH_BYTES]);
    // A broker that has already hung up may have said why, in a TLS alert.
    io.read_exact(&mut prefix).await.and(sent)?;
    let size = wire::reply_size(prefix)?;
    if size > LONGEST_REPLY {
        return Err(NotAReply::Length(i32::from_be_bytes(prefix)).into());
    }
    let mut frame = prefix.to_vec();
    io.take((size - LENGTH_BYTES) as u64).read_to_end(&mut frame).await?;
    if frame.len() < size {
        return Err(CallError::Closed);
    }
    Ok(frame)
}

fn is_own(frame: &[u8]) -> bool {
    frame[LENGTH_BYTES..].starts_with(&OwnRequest::CORRELATION_ID.to_be_bytes())
}
