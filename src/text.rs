//! The one place where a file's bytes become text.

use std::borrow::Cow;

/// What to tell the user about a value that [`is_damaged`].
pub(crate) const DAMAGED: &str = "it has a byte that is not UTF-8, so save the file as UTF-8";

/// Reads UTF-8, or the UTF-16 that a byte order mark announces. Any other byte becomes U+FFFD.
pub(crate) fn decode(bytes: &[u8]) -> Cow<'_, str> {
    encoding_rs::UTF_8.decode(bytes).0
}

/// Whether a byte in this part of a file could not be decoded. That matters only in a value that
/// weir uses, where a guess could send the wrong password.
pub(crate) fn is_damaged(text: &str) -> bool {
    text.contains(char::REPLACEMENT_CHARACTER)
}
