//! Kafka's error codes and their names.

use std::fmt;

use super::generated::ERRORS;

/// An error code. Any value may arrive.
///
/// There is a generated constant for each, such as [`ErrorCode::NOT_COORDINATOR`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct ErrorCode(pub i16);

impl ErrorCode {
    /// Every code of the latest Kafka with its name, in rising order.
    pub fn all() -> impl Iterator<Item = (Self, &'static str)> {
        ERRORS.iter().copied()
    }
}

/// Kafka's own spelling, which is what people search for.
impl fmt::Display for ErrorCode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match Self::all().find(|(code, _)| code == self) {
            Some((_, name)) => f.write_str(name),
            None => write!(f, "ERROR_{}", self.0),
        }
    }
}

#[cfg(test)]
mod tests {
    use kafka_protocol::ResponseError;

    use super::*;

    #[test]
    fn the_names_agree_with_kafka_protocol() {
        for code in -1..200 {
            let Some(error) = ResponseError::try_from_code(code) else { continue };
            if !matches!(error, ResponseError::Unknown(_)) {
                let name = ErrorCode(code).to_string().replace('_', "");
                assert_eq!(name, format!("{error:?}").to_uppercase());
            }
        }
        assert_eq!(ErrorCode(250).to_string(), "ERROR_250");
    }
}
