//! Kafka frames, encoded by kafka-protocol so that they share no code with weir's own parser.

pub mod samples;

use std::fmt;
use std::io::{self, Read};

use bytes::{BufMut, Bytes, BytesMut};
use kafka_protocol::messages::{RequestHeader, ResponseHeader};
use kafka_protocol::protocol::{self, Decodable, Encodable, HeaderVersion, StrBytes};

/// A whole request frame, with its length, and the fields of its header.
#[derive(Clone, PartialEq, Eq)]
pub struct Request {
    pub frame: Bytes,
    pub key: i16,
    pub version: i16,
    pub correlation_id: i32,
    pub client_id: String,
}

impl Request {
    pub fn new<R: protocol::Request>(version: i16, id: i32, client_id: &str, body: &R) -> Self {
        let header = RequestHeader::default()
            .with_request_api_key(R::KEY)
            .with_request_api_version(version)
            .with_correlation_id(id)
            .with_client_id(Some(text(client_id)));
        let frame = encode(&header, R::header_version(version), body, version);
        Self { frame, key: R::KEY, version, correlation_id: id, client_id: client_id.to_owned() }
    }

    /// A request whose bytes after the client id are `rest`.
    pub fn raw(key: i16, version: i16, id: i32, client_id: &str, rest: &[u8]) -> Self {
        let mut contents = Vec::new();
        contents.put_i16(key);
        contents.put_i16(version);
        contents.put_i32(id);
        contents.put_i16(client_id.len() as i16);
        contents.put_slice(client_id.as_bytes());
        contents.put_slice(rest);
        Self {
            frame: frame(&contents),
            key,
            version,
            correlation_id: id,
            client_id: client_id.to_owned(),
        }
    }

    /// The answer to this request whose bytes after the correlation id are `rest`.
    pub fn raw_reply(&self, rest: &[u8]) -> Bytes {
        frame(&[&self.correlation_id.to_be_bytes(), rest].concat())
    }

    /// Reads the header from a frame, or from as much of one as holds the client id.
    pub fn parse(frame: Bytes) -> Option<Self> {
        // Header v1 is a prefix of v2, and needs no table of known APIs.
        let header = RequestHeader::decode(&mut frame.get(4..)?, 1).ok()?;
        Some(Self {
            frame,
            key: header.request_api_key,
            version: header.request_api_version,
            correlation_id: header.correlation_id,
            client_id: header.client_id.unwrap_or_default().to_string(),
        })
    }

    /// The frame that answers this request with `body`.
    pub fn reply<R: Encodable + HeaderVersion>(&self, body: &R) -> Bytes {
        let header = ResponseHeader::default().with_correlation_id(self.correlation_id);
        encode(&header, R::header_version(self.version), body, self.version)
    }

    /// Decodes the answer to this request, which must fill its frame exactly.
    #[track_caller]
    pub fn decode_reply<R: Decodable + HeaderVersion>(&self, frame: Bytes) -> R {
        let mut rest = frame.slice(4..);
        let header = ResponseHeader::decode(&mut rest, R::header_version(self.version));
        assert_eq!(header.expect("a reply header").correlation_id, self.correlation_id);
        let body = R::decode(&mut rest, self.version).expect("a well-formed reply");
        assert!(rest.is_empty(), "{} stray bytes end the reply to {self:?}", rest.len());
        body
    }
}

/// Leaves out the frame, which may be megabytes long.
impl fmt::Debug for Request {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { frame, key, version, correlation_id, .. } = self;
        write!(f, "request {correlation_id} (key {key} v{version}, {} bytes)", frame.len())
    }
}

/// Puts a length in front of `contents`.
pub fn frame(contents: &[u8]) -> Bytes {
    [&(contents.len() as u32).to_be_bytes(), contents].concat().into()
}

/// Reads one frame, with its length.
pub fn read_frame(mut stream: impl Read) -> io::Result<Bytes> {
    let mut length = [0; 4];
    stream.read_exact(&mut length)?;
    let mut frame = vec![0; 4 + u32::from_be_bytes(length) as usize];
    frame[..4].copy_from_slice(&length);
    stream.read_exact(&mut frame[4..])?;
    Ok(frame.into())
}

pub fn text(text: impl ToString) -> StrBytes {
    StrBytes::from_string(text.to_string())
}

fn encode(
    header: &impl Encodable,
    header_version: i16,
    body: &impl Encodable,
    version: i16,
) -> Bytes {
    let mut frame = BytesMut::new();
    frame.put_u32(0);
    header.encode(&mut frame, header_version).expect("the header suits its version");
    body.encode(&mut frame, version).expect("the message suits its version");
    let length = frame.len() as u32 - 4;
    frame[..4].copy_from_slice(&length.to_be_bytes());
    frame.freeze()
}
