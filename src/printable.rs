//! Makes a peer's bytes safe to show.

const LONGEST_LABEL: usize = 128;

/// A stranger's text, made short and harmless for logs, labels and terminals.
pub(crate) fn printable(bytes: &[u8]) -> Box<str> {
    let text = String::from_utf8_lossy(bytes.get(..LONGEST_LABEL).unwrap_or(bytes));
    text.replace(|c| !is_harmless(c), "\u{fffd}").into()
}

pub(crate) fn is_harmless(c: char) -> bool {
    c == ' ' || c.is_ascii_graphic() || c.is_alphanumeric()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_strangers_text_loses_its_controls_and_its_length() {
        assert_eq!(&*printable("café\n\x1b[2J\u{202e}".as_bytes()), "café��[2J�");
        assert_eq!(&*printable(b"\xff"), "�");
        assert_eq!(printable(&[b'a'; 5000]).len(), LONGEST_LABEL);
    }
}
