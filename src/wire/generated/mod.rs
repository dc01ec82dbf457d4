//! Facts from Kafka's message schemas. A test in proto-tests writes these files and checks them.

#[rustfmt::skip]
mod apis;
#[rustfmt::skip]
mod errors;

pub(super) use apis::APIS;
pub(super) use errors::ERRORS;
