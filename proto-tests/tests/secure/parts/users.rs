//! Has a weir take logins from its clients.

use std::net::SocketAddr;
use std::process::Command;
use std::sync::LazyLock;

use proto_tests::clients::Run;
use proto_tests::pki::Folder;
use proto_tests::weir::{self, Launch};

use super::issuer::{AUDIENCE, ISSUER};

/// Of the user `app`. SASLprep would change it.
pub const APP_PASSWORD: &str = "hunter2½";

pub fn with_users(weir: Launch) -> Launch {
    static USERS: LazyLock<Folder> = LazyLock::new(|| {
        let (folder, mut add) = (Folder::default(), Command::new(weir::binary()));
        Run::spawn(
            add.args(["users", "add", "app", "--file", &folder.path("users")]),
            APP_PASSWORD,
        )
        .finish();
        folder
    });
    weir.args(["--listen-users", &USERS.path("users")])
}

pub fn with_tokens(weir: Launch, keys: SocketAddr) -> Launch {
    weir.flags(format!(
        "--listen-oauth-jwks-url http://{keys}/keys --listen-oauth-issuer {ISSUER} \
         --listen-oauth-audience {AUDIENCE}"
    ))
}
