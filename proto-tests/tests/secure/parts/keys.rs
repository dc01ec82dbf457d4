//! Has OpenSSL and keytool write keys and stores.

use std::process::Command;

use proto_tests::pki::Folder;

/// Runs a command, in which `OUT` stands for the file whose path is returned.
pub fn make(folder: &Folder, command: &str) -> String {
    let path = folder.path(&fastrand::u64(..).to_string());
    let command = command.replace("OUT", &path);
    let mut words = command.split_whitespace();
    let output = Command::new(words.next().unwrap()).args(words).output().unwrap();
    assert!(output.status.success(), "{command}: {output:?}");
    path
}
