//! The lines of a properties file, as Java and librdkafka read them and as people save them.

use std::str::Chars;

/// One `name=value`, with its continuation lines joined.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Line {
    pub number: usize,
    /// In lower case, with dots between its words.
    pub name: String,
    /// The name as the file has it.
    pub written: String,
    /// Still with its backslashes and quotes.
    pub raw: String,
}

pub(super) fn lines(text: &str) -> Vec<Line> {
    let text = text.replace("\r\n", "\n");
    let mut physical = text.split(['\n', '\r']).map(trim).zip(1..).peekable();
    let mut lines = Vec::new();
    while let Some((first, number)) = physical.next() {
        if first.is_empty() || first.starts_with(['#', '!', ';']) {
            continue;
        }
        let first = first.strip_prefix("export ").map_or(first, trim);
        let name_end = first.find(|c: char| c.is_whitespace() || "=:\\".contains(c));
        let (name, rest) = first.split_at(name_end.unwrap_or(first.len()));
        let (written, name) = (name.to_owned(), canonical(name));

        let mut rest = rest.to_owned();
        while !is_librdkafkas_secret(&name) && continues(&rest) {
            // A stray backslash must not swallow a setting, or put a secret where it is shown.
            // The options of a JAAS line look like settings, and are checked on their own.
            let is_jaas = name.ends_with("sasl.jaas.config");
            if !is_jaas && physical.peek().is_some_and(|next| is_setting(next.0)) {
                break;
            }
            rest.pop();
            rest.push_str(physical.next().map_or("", |(line, _)| line));
        }
        let rest = trim(&rest);
        let mut raw = rest.strip_prefix(['=', ':']).map_or(rest, trim).to_owned();
        // PEM is often pasted in without a backslash on each line, and may be a chain of blocks.
        while raw.contains("-----BEGIN ")
            && let Some((line, _)) =
                physical.next_if(|(line, _)| is_open(&raw) || line.starts_with("-----BEGIN "))
        {
            raw.push('\n');
            raw.push_str(line.trim_end_matches('\\'));
        }
        lines.push(Line { number, name, written, raw });
    }
    lines
}

pub(super) fn canonical(name: &str) -> String {
    unquote(name).to_lowercase().replace(['_', '-'], ".")
}

/// Replaces each `${…}` for whose inside `look_up` has a value.
pub(super) fn fill_in(text: &str, mut look_up: impl FnMut(&str) -> Option<String>) -> String {
    let mut pieces = text.split("${");
    let mut filled = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        match piece.split_once('}').and_then(|(inside, rest)| Some((look_up(inside)?, rest))) {
            Some((value, rest)) => filled.extend([&value, rest]),
            None => filled.extend(["${", piece]),
        }
    }
    filled
}

/// A byte order mark can stand on any line, once two files have been joined.
fn trim(text: &str) -> &str {
    text.trim_matches(|c: char| c.is_whitespace() || "\u{feff}\u{200b}\u{1a}".contains(c))
}

fn continues(line: &str) -> bool {
    line.bytes().rev().take_while(|&byte| byte == b'\\').count() % 2 == 1
}

/// In these, a last backslash is part of the value.
fn is_librdkafkas_secret(name: &str) -> bool {
    matches!(name, "sasl.password" | "sasl.oauthbearer.client.secret")
}

fn is_setting(line: &str) -> bool {
    let name = line.split_once('=').map_or("", |(name, _)| name.trim_end());
    name.contains('.') && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'.')
}

fn is_open(pem: &str) -> bool {
    pem.rfind("-----BEGIN ") > pem.rfind("-----END ")
}

pub(super) fn unquote(value: &str) -> &str {
    let pairs = [('"', '"'), ('\'', '\''), ('“', '”'), ('‘', '’')];
    let inner = |(open, close): (char, char)| value.strip_prefix(open)?.strip_suffix(close);
    pairs.into_iter().find_map(inner).unwrap_or(value)
}

/// Resolves backslashes as `java.util.Properties` does. `None` for a broken `\uXXXX`.
pub(super) fn unescape(raw: &str) -> Option<String> {
    let mut units = Vec::new();
    let mut chars = raw.chars();
    while let Some(c) = chars.next() {
        let c = match c {
            '\\' => match chars.next() {
                Some('u') => {
                    units.push(code_unit(&mut chars)?);
                    continue;
                }
                Some(escaped) => control_character(escaped),
                None => break,
            },
            c => c,
        };
        units.extend_from_slice(c.encode_utf16(&mut [0; 2]));
    }
    String::from_utf16(&units).ok()
}

fn code_unit(chars: &mut Chars) -> Option<u16> {
    (0..4).try_fold(0, |unit, _| Some(unit * 16 + chars.next()?.to_digit(16)? as u16))
}

/// What a letter stands for after a backslash.
pub(super) fn control_character(escaped: char) -> char {
    match escaped {
        'n' => '\n',
        'r' => '\r',
        't' => '\t',
        'f' => '\x0c',
        other => other,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(text: &str) -> Vec<String> {
        lines(text)
            .iter()
            .map(|line| format!("{} {}={}", line.number, line.name, line.raw))
            .collect()
    }

    #[test]
    fn every_separator_and_line_ending_is_read() {
        let text = "a=1\r\n  B : 2 \rc 3\n\n# no\n! no\nexport D_E==4\nf";
        assert_eq!(read(text), ["1 a=1", "2 b=2", "3 c=3", "7 d.e==4", "8 f="]);
    }

    #[test]
    fn an_odd_backslash_continues_a_line_but_not_a_comment() {
        let text = "a=1 \\ \r\n   2\\\n#3\n# no \\\nb=4\\\\\nsasl.password=5\\\nc=\\";
        assert_eq!(read(text), ["1 a=1 2#3", "5 b=4\\\\", "6 sasl.password=5\\", "7 c="]);
    }

    #[test]
    fn a_stray_backslash_swallows_no_setting() {
        assert_eq!(read("a.b=1\\\nc.d = 2,\\\ne=3"), ["1 a.b=1\\", "2 c.d=2,e=3"]);
        assert_eq!(read("sasl.jaas.config=M \\\na.b=1"), ["1 sasl.jaas.config=M a.b=1"]);
        assert_eq!(read("x.sasl.jaas.config=M \\\na.b=1"), ["1 x.sasl.jaas.config=M a.b=1"]);
    }

    #[test]
    fn pasted_pem_needs_no_backslashes() {
        let chain = ["-----BEGIN X-----\nYQ==\n-----END X-----"; 2].join("\n");
        assert_eq!(read(&format!("a={chain}\nb=2")), [format!("1 a={chain}"), "7 b=2".to_owned()]);
    }

    #[test]
    fn escapes_are_javas() {
        assert_eq!(unescape(r"a\:b\\c\n\u00e4\ud83d\ude00").unwrap(), "a:b\\c\nä😀");
        assert_eq!(unescape(r"C:\users"), None);
    }
}
