//! Facts from Kafka's message schemas. A test in proto-tests writes these files and checks them.

#[rustfmt::skip]
mod apis;
#[rustfmt::skip]
mod errors;
#[rustfmt::skip]
mod messages;
#[rustfmt::skip]
mod names;

pub(super) use apis::APIS;
pub(super) use errors::ERRORS;
pub(super) use messages::layouts_of;
pub(crate) use names::FieldName;
