//! Random messages, written from the tables.

use fastrand::Rng;

use crate::wire::message::has_marker;
use crate::wire::schema::{Field, Kind, Layouts, untagged};
use crate::wire::{Api, Value, Writer};

/// Every API and version that has a layout.
pub fn all_versions() -> impl Iterator<Item = (Api, i16)> {
    let versions = |api| (0..).map_while(move |it| Layouts::of(api, it).map(|_| (api, it)));
    (0..Api::SLOTS).map(Api::in_slot).flat_map(versions)
}

pub fn sample((api, version): (Api, i16), is_request: bool, seed: u64) -> Vec<u8> {
    let (layouts, flexible) = (Layouts::of(api, version).unwrap(), api.is_flexible(version));
    let (rng, writer) = (Rng::with_seed(seed), Writer::frame(flexible));
    let mut sample = Sample { api, version, rng, writer, is_full: seed == 0 };
    if is_request {
        sample.writer.i16(api.0).i16(version).i32(7).raw(b"\0\x03app");
    } else {
        sample.writer.i32(7);
    }
    if is_request || api.has_reply_header_tags(version) {
        sample.tags();
    }
    sample.members(if is_request { layouts.request } else { layouts.reply });
    sample.writer.into_frame(0)
}

/// Visits every field and entry under `value` that is neither a list nor a struct.
pub fn for_each_leaf<'a>(value: Value<'a>, visit: &mut dyn FnMut(Value<'a>)) {
    if value.is_list || value.field.kind == Kind::Struct {
        value.entries().chain(value.fields()).for_each(|inner| for_each_leaf(inner, visit));
    } else {
        visit(value);
    }
}

struct Sample {
    api: Api,
    version: i16,
    rng: Rng,
    writer: Writer,
    /// Nothing is null or empty, so that every field is reached.
    is_full: bool,
}

impl Sample {
    fn members(&mut self, fields: &'static [Field]) {
        for field in untagged(fields, self.version) {
            if !field.is_list {
                self.single(field);
            } else if self.is_null(field) {
                self.writer.null_array();
            } else {
                let count = if self.is_full { 2 } else { self.rng.usize(..3) };
                self.writer.count(count);
                (0..count).for_each(|_| self.single(field));
            }
        }
        self.tags();
    }

    fn single(&mut self, field: &Field) {
        let is_null = !field.is_list && self.is_null(field);
        let length = if self.rng.u8(..20) == 0 { 130 } else { self.rng.usize(1..8) };
        let text: Vec<u8> = (0..length).map(|_| self.rng.lowercase() as u8).collect();
        match field.kind {
            Kind::Text if is_null => self.writer.null_string(),
            Kind::Text => self.writer.string(&text),
            Kind::Bytes | Kind::Records if is_null => self.writer.null_array(),
            Kind::Bytes | Kind::Records => self.writer.count(length).raw(&text),
            Kind::Struct if is_null => self.writer.raw(&[0xff]),
            Kind::Struct => {
                if has_marker(field, self.version) {
                    self.writer.raw(&[1]);
                }
                self.members(field.members);
                &mut self.writer
            }
            // It may be a boolean.
            Kind::Number(1) => self.writer.raw(&[self.rng.u8(..2)]),
            // An error would end the reply.
            Kind::Number(2) if self.api == Api::API_VERSIONS && field.role.is_some() => {
                self.writer.i16(0)
            }
            Kind::Float => self.writer.raw(&self.rng.f64().to_be_bytes()),
            fixed => {
                let width = usize::from(fixed.width().unwrap());
                self.writer.raw(&self.rng.u128(..).to_be_bytes()[..width])
            }
        };
    }

    fn is_null(&mut self, field: &Field) -> bool {
        field.is_nullable(self.version) && !self.is_full && self.rng.u8(..4) == 0
    }

    fn tags(&mut self) {
        if self.api.is_flexible(self.version) && self.rng.u8(..4) == 0 {
            self.writer.varint(2).tag(90, b"unknown").tag(200, b"");
        } else {
            self.writer.no_tags();
        }
    }
}
