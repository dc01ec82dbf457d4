//! weir's own requests to a broker, one at a time, on a connection with nothing in flight.

use std::io;

use kafka_protocol::messages::RequestHeader;
use kafka_protocol::protocol::{Encodable, Request, StrBytes};
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use super::Stream;
use super::tls::{TlsError, explain_read_error};
use crate::wire::{self, LENGTH_BYTES, Malformed, NotAReply, ReadError, Writer};

const CLIENT_ID: &str = "weir";
/// Just below the ids that Java keeps for its logins, and far from any that a client counts to.
const CORRELATION_ID: i32 = i32::MAX - 8;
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

/// Returns the reply's whole frame, for a [`wire::Reader`]: kafka-protocol's decoder would trust
/// its counts. The caller sets the deadline.
pub(crate) async fn call<R: Request>(
    stream: &mut Stream,
    version: i16,
    request: &R,
) -> Result<Vec<u8>, CallError> {
    let frame = ask(stream, version, request).await?;
    if !is_own(&frame) {
        return Err(ReadError::from(Malformed("its correlation id is wrong")).into());
    }
    Ok(frame)
}

/// The same on a connection that a client has used. Event Hubs answers acks=0, so such replies,
/// which nobody awaits, may come first.
pub(crate) async fn call_past_strays<R: Request>(
    stream: &mut Stream,
    version: i16,
    request: &R,
) -> Result<Vec<u8>, CallError> {
    let mut frame = ask(stream, version, request).await?;
    while !is_own(&frame) {
        frame = read_frame(stream, Ok(())).await?;
    }
    Ok(frame)
}

/// Returns the next frame, whatever it answers.
async fn ask<R: Request>(
    stream: &mut Stream,
    version: i16,
    request: &R,
) -> Result<Vec<u8>, CallError> {
    let (io, request) = (stream.io(), encode(version, request).map_err(io::Error::other)?);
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
    frame[LENGTH_BYTES..].starts_with(&CORRELATION_ID.to_be_bytes())
}

fn encode<R: Request>(version: i16, request: &R) -> anyhow::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    RequestHeader::default()
        .with_request_api_key(R::KEY)
        .with_request_api_version(version)
        .with_correlation_id(CORRELATION_ID)
        .with_client_id(Some(StrBytes::from_static_str(CLIENT_ID)))
        .encode(&mut bytes, R::header_version(version))?;
    request.encode(&mut bytes, version)?;
    let mut frame = Writer::frame(false);
    frame.raw(&bytes);
    Ok(frame.into_frame(0))
}
