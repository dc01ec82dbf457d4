//! The start of a request: all that weir must know before it forwards the first byte.

use super::{Api, LENGTH_BYTES, Malformed, ReadError, Reader};

#[derive(Clone, Debug)]
pub(crate) struct RequestHead<'a> {
    pub api: Api,
    pub version: i16,
    pub correlation_id: i32,
    pub client_id: &'a [u8],
    /// False for a Produce with acks=0.
    pub expects_reply: bool,
    /// Of a SaslHandshake, and otherwise empty.
    pub mechanism: &'a [u8],
    /// At the start of the body, if weir parses this API at this version.
    pub body: Reader<'a>,
}

impl<'a> RequestHead<'a> {
    /// Room for the longest client id and transactional id, and some tagged fields.
    pub const LONGEST: usize = 68 * 1024;

    pub fn read(arrived: &'a [u8], size: usize) -> Result<Self, ReadError> {
        let mut fixed = Reader::partial(arrived, size, false);
        fixed.skip(LENGTH_BYTES)?;
        let (api, version, correlation_id) = (Api(fixed.i16()?), fixed.i16()?, fixed.i32()?);
        if api.0 < 0 || version < 0 {
            return Err(Malformed("the API key or version is negative").into());
        }
        let has_client_id = (api, version) != (Api::CONTROLLED_SHUTDOWN, 0);
        let client_id = if has_client_id { fixed.classic_string()? } else { &[] };

        let mut body = Reader::partial(arrived, size, api.is_flexible(version));
        body.skip(fixed.position())?;
        let (mut expects_reply, mut mechanism) = (true, &[][..]);
        if api.version_cap().is_some_and(|cap| version <= cap) {
            body.skip_tags()?;
            if api == Api::PRODUCE {
                expects_reply = acks(body.clone(), version)? != 0;
            } else if api == Api::SASL_HANDSHAKE {
                mechanism = body.clone().string()?;
            }
        }
        Ok(Self { api, version, correlation_id, client_id, expects_reply, mechanism, body })
    }
}

fn acks(mut body: Reader<'_>, version: i16) -> Result<i16, ReadError> {
    if version >= 3 {
        let _transactional_id = body.string()?;
    }
    body.i16()
}
