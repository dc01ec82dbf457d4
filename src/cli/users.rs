//! `weir users`: edits the file of `--listen-users`.

use std::fs;
use std::io::{self, ErrorKind, IsTerminal, Read, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use termion::input::TermRead;

use super::print;
use crate::auth::users::{self, Users};
use crate::net::secrets::{Files, Source};
use crate::text;

const VARIABLE: &str = "WEIR_LISTEN_USERS";
const LONGEST_PASSWORD: u64 = 4096;

pub(super) const EXAMPLES: &str = "\
Examples:
  weir users add checkout --file users       Ask for the password
  weir users add checkout --file users < F   Read it from a file or a pipe
  weir users add checkout >> users           Print the line
  weir users remove checkout --file users    A running weir cuts the user off";

#[derive(Clone, Debug, clap::Args)]
pub(super) struct UsersFlags {
    #[command(subcommand)]
    action: Action,

    /// The file of --listen-users [default: WEIR_LISTEN_USERS]
    #[arg(long, alias = "listen-users", value_name = "FILE", global = true)]
    file: Option<PathBuf>,
}

#[derive(Clone, Debug, clap::Subcommand)]
enum Action {
    /// Add a user or change its password, which is read from standard input. With no file, print
    /// the line
    Add { name: String },
    /// Remove a user
    Remove { name: String },
    /// Print the users' names
    List,
}

pub(super) fn run(UsersFlags { action, file }: UsersFlags) -> Result<()> {
    let from_variable = || std::env::var_os(VARIABLE).filter(|it| !it.is_empty()).map(Into::into);
    let file: Option<PathBuf> = file.or_else(from_variable);
    let needed = || file.as_deref().context("name the file: add --file FILE");
    match action {
        Action::Add { name } => {
            users::check_name(&name)?;
            let line = users::line_for(&name, &password()?)? + "\n";
            file.as_deref().map_or_else(|| print(&line), |file| replace(file, &name, Some(&line)))
        }
        Action::Remove { name } => replace(needed()?, &name, None),
        Action::List => {
            let users = Users::parse(&Files::default().read(needed()?)?);
            let users = users.context(needed()?.display().to_string())?;
            print(&users.names().flat_map(|name| [name, "\n"]).collect::<String>())
        }
    }
}

fn password() -> Result<String> {
    let mut input = io::stdin();
    let typed = if input.is_terminal() {
        let mut ask = |prompt| {
            eprint!("{prompt}");
            let typed = input.read_passwd(&mut termion::get_tty()?);
            eprintln!();
            typed?.context("no password was given")
        };
        let first = ask("Password: ")?;
        ensure!(first == ask("Again: ")?, "the two passwords differ");
        first
    } else {
        let mut bytes = Vec::new();
        input.take(LONGEST_PASSWORD + 1).read_to_end(&mut bytes)?;
        ensure!(bytes.len() as u64 <= LONGEST_PASSWORD, "the password is too long");
        text::decode(&bytes).into_owned()
    };
    let password = Files::default().only_line(&Source::fixed("the password", &typed))?;
    let password = password.expose();
    if password != password.trim() {
        eprintln!("warning: the password begins or ends with a space, which is part of it");
    }
    Ok(password.to_owned())
}

/// Puts `line` in the place of the user's, or at the end. The other lines stay.
fn replace(path: &Path, name: &str, line: Option<&str>) -> Result<()> {
    let shown = path.display();
    let old = match fs::read(path) {
        Err(error) if error.kind() == ErrorKind::NotFound && line.is_some() => Vec::new(),
        read => read.with_context(|| format!("cannot read {shown}"))?,
    };
    let has_user = Users::parse(&old).context(shown.to_string())?.has(name);
    ensure!(has_user || line.is_some(), "{shown} has no user {name}");
    let edit = |old: &str| match users::split(old) {
        Some((user, _)) if user == name => line.unwrap_or_default().to_owned(),
        _ => format!("{old}\n"),
    };
    let mut new: String = text::decode(&old).lines().map(edit).collect();
    new += line.filter(|_| !has_user).unwrap_or_default();
    write_at_once(path, &new).with_context(|| format!("cannot write {shown}"))?;
    if has_user && line.is_some() {
        eprintln!("{name} was a user already, and has the new password");
    }
    Ok(())
}

/// A running weir must never read half a file. A new one is readable by its owner alone.
fn write_at_once(path: &Path, contents: &str) -> io::Result<()> {
    use std::os::unix::fs::{MetadataExt, fchown};
    let path = path.canonicalize().or_else(|_| std::path::absolute(path))?;
    let mut file = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(&path))?;
    if let Ok(old) = path.metadata() {
        // weir may run as another user, who must still be able to read it.
        fchown(file.as_file(), Some(old.uid()), Some(old.gid()))?;
        file.as_file().set_permissions(old.permissions())?;
    }
    file.write_all(contents.as_bytes())?;
    file.as_file().sync_all()?;
    file.persist(path)?;
    Ok(())
}
