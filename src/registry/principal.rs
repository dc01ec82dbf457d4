//! Who a client has proved to be.

use std::time::Instant;

/// The name under which access rules know a client that has proved nothing.
pub(crate) const ANONYMOUS: &str = "anonymous";

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Principal {
    /// Exactly as proved. Make it printable before it is shown.
    pub name: Box<str>,
    pub proof: Proof,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Proof {
    Certificate,
    Password,
    Token { expires: Instant },
}
