//! The little of DER that Kerberos uses: sequences whose fields are numbered.

use std::time::SystemTime;

use x509_parser::asn1_rs::{Any, Class, FromDer};

use crate::net::tls::timestamp;

fn tagged(tag: u8, body: &[u8]) -> Vec<u8> {
    let length = body.len().to_be_bytes();
    let digits = &length[length.iter().take_while(|&&byte| byte == 0).count()..];
    match u8::try_from(body.len()) {
        Ok(short @ ..0x80) => [&[tag, short], body].concat(),
        _ => [&[tag, 0x80 | digits.len() as u8], digits, body].concat(),
    }
}

pub(super) fn application(number: u8, body: &[u8]) -> Vec<u8> {
    tagged(0x60 | number, body)
}

pub(super) fn list(items: impl IntoIterator<Item = Vec<u8>>) -> Vec<u8> {
    tagged(0x30, &Vec::from_iter(items).concat())
}

pub(super) fn fields(fields: impl IntoIterator<Item = (u8, Vec<u8>)>) -> Vec<u8> {
    list(fields.into_iter().map(|(number, value)| tagged(0xA0 | number, &value)))
}

pub(super) fn integer(value: u32) -> Vec<u8> {
    let length = (u32::BITS - value.leading_zeros()) as usize / 8 + 1;
    tagged(0x02, &u64::from(value).to_be_bytes()[8 - length..])
}

pub(super) fn flags(bits: u32) -> Vec<u8> {
    tagged(0x03, &[&[0][..], &bits.to_be_bytes()].concat())
}

pub(super) fn octets(bytes: &[u8]) -> Vec<u8> {
    tagged(0x04, bytes)
}

pub(super) fn text(text: &str) -> Vec<u8> {
    tagged(0x1B, text.as_bytes())
}

pub(super) fn time(time: SystemTime) -> Vec<u8> {
    tagged(0x18, timestamp(time).replace(['-', ':', 'T'], "").as_bytes())
}

/// One value, with its tag and length. Every reading gives `None` for a malformed one.
#[derive(Clone, Copy)]
pub(super) struct Der<'a>(pub &'a [u8]);

impl<'a> Der<'a> {
    fn parse(self) -> Option<Any<'a>> {
        Some(Any::from_der(self.0).ok()?.1)
    }

    pub fn bytes(self) -> Option<&'a [u8]> {
        Some(self.parse()?.data)
    }

    /// What this application tag wraps.
    pub fn application(self, number: u32) -> Option<Self> {
        let any = self
            .parse()
            .filter(|any| any.class() == Class::Application && any.tag().0 == number)?;
        Some(Self(any.data))
    }

    pub fn items(self) -> impl Iterator<Item = Self> {
        let mut rest = self.bytes().unwrap_or_default();
        std::iter::from_fn(move || {
            let item;
            (item, rest) = rest.split_at(rest.len() - Any::from_der(rest).ok()?.0.len());
            Some(Self(item))
        })
    }

    pub fn field(self, number: u32) -> Option<Self> {
        Some(Self(self.items().filter_map(Self::parse).find(|any| any.tag().0 == number)?.data))
    }

    pub fn integer(self) -> Option<u32> {
        self.parse()?.as_u32().ok()
    }

    pub fn text(self) -> Option<String> {
        Some(str::from_utf8(self.bytes()?).ok()?.to_owned())
    }

    pub fn time(self) -> Option<SystemTime> {
        let text = self.text()?;
        let part = |at: usize| text.get(at..at + 2);
        let (date, clock) =
            ([text.get(..4)?, part(4)?, part(6)?], [part(8)?, part(10)?, part(12)?]);
        humantime::parse_rfc3339(&format!("{}T{}Z", date.join("-"), clock.join(":"))).ok()
    }
}
