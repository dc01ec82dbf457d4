//! The `--listen-users` file: on each line a name, and then its verifiers.

use std::collections::BTreeMap;

use anyhow::{Context, Result, bail, ensure};

use crate::printable::is_harmless;
use crate::registry::ANONYMOUS;
use crate::sasl::scram::Hash;
use crate::sasl::verifier::Verifier;
use crate::{sasl, text};

const HASHES: [Hash; 2] = [Hash::Sha256, Hash::Sha512];
const LONGEST_NAME: usize = 128;

#[derive(Default)]
pub(crate) struct Users {
    by_name: BTreeMap<String, [Verifier; HASHES.len()]>,
    /// Decoys take after the file's first user, which changes least often.
    first: Option<String>,
}

impl Users {
    pub fn parse(bytes: &[u8]) -> Result<Self> {
        let mut users = Self::default();
        for (number, line) in (1..).zip(text::decode(bytes).lines()) {
            users.add(line).with_context(|| format!("line {number}"))?;
        }
        Ok(users)
    }

    fn add(&mut self, line: &str) -> Result<()> {
        let Some((name, verifiers)) = split(line) else { return Ok(()) };
        ensure!(!text::is_damaged(line), text::DAMAGED);
        let verifiers: Option<Vec<_>> = verifiers.split_whitespace().map(Verifier::parse).collect();
        let verifiers = verifiers.and_then(|all| <[_; HASHES.len()]>::try_from(all).ok());
        let verifiers =
            verifiers.filter(|all| all.each_ref().map(|it| it.hash) == HASHES).context(
                "it is not a name with two verifiers: delete it, and run `weir users add NAME`. \
             The file never holds a password",
            )?;
        check_name(name)?;
        if self.by_name.insert(name.to_owned(), verifiers).is_some() {
            bail!("{name} is on an earlier line too: keep one");
        }
        self.first.get_or_insert_with(|| name.to_owned());
        Ok(())
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.by_name.keys().map(String::as_str)
    }

    pub fn has(&self, name: &str) -> bool {
        self.by_name.contains_key(name)
    }

    /// A name that is not here gets a decoy, so that it fails just as a wrong password does.
    pub(super) fn verifier(&self, name: &str, hash: Hash) -> Verifier {
        let of = |name: &str| self.by_name.get(name)?.iter().find(|it| it.hash == hash).cloned();
        let model = self.first.as_deref().and_then(of).unwrap_or_else(|| Verifier::of_nobody(hash));
        let decoy = model.decoy(name);
        of(name).unwrap_or(decoy)
    }
}

pub(crate) fn line_for(name: &str, password: &str) -> Result<String> {
    check_name(name)?;
    let mut line = name.to_owned();
    for hash in HASHES {
        let salt = sasl::random().context("the system gives no random bytes")?;
        line += &format!(" {}", Verifier::new(hash, password, &salt));
    }
    Ok(line)
}

/// The name on a line, and the rest. `None` for a comment or a blank line.
pub(crate) fn split(line: &str) -> Option<(&str, &str)> {
    let line = Some(line.trim()).filter(|line| !line.is_empty() && !line.starts_with('#'))?;
    Some(line.split_once(char::is_whitespace).unwrap_or((line, "")))
}

pub(crate) fn check_name(name: &str) -> Result<()> {
    ensure!(name != ANONYMOUS, "`{ANONYMOUS}` stands for clients with no login: use another name");
    let is_legal = name.chars().all(|c| is_harmless(c) && !" *".contains(c));
    ensure!(
        is_legal && (1..=LONGEST_NAME).contains(&name.len()) && !name.starts_with('#'),
        "a name has up to {LONGEST_NAME} letters, digits and marks, with no space, no * and no # \
         at its start"
    );
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_as_an_editor_saves_it_is_read_and_a_password_in_it_is_not_quoted() {
        let line = line_for("zoë", "secret").unwrap();
        let file =
            [b"\xef\xbb\xbf# caf\xe9\r\n\r\n\t", line.replace(' ', "\t ").as_bytes(), b" \r\n"]
                .concat();
        let users = Users::parse(&file).unwrap();
        assert!(users.verifier("zoë", Hash::Sha512).accepts("secret"));
        assert!(!users.verifier("zoe", Hash::Sha512).accepts("secret"));

        for (wrong, expected) in [
            ("bob:hunter2", "line 2: it is not a name with two verifiers"),
            ("bob hunter2", "line 2: it is not a name with two verifiers"),
            (&line[..line.len() - 8], "line 2: it is not a name with two verifiers"),
            (&line, "line 2: zoë is on an earlier line too"),
        ] {
            let error = Users::parse(format!("{line}\n{wrong}").as_bytes()).err().unwrap();
            let error = format!("{error:#}");
            assert!(error.starts_with(expected) && !error.contains("hunter2"), "{error}");
        }
    }
}
