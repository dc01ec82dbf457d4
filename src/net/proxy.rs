//! Asks a proxy to connect a socket onward. Errors are worded to follow the proxy's name, and
//! `setting` is what named the proxy.

use std::io;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use hyper::StatusCode;
use hyper::header::HeaderValue;
use tokio::net::TcpStream;
use tokio_socks::tcp::Socks5Stream;

use crate::address::HostPort;

const WRONG_LOGIN: &str = "refused the login: check its user and password";

pub(super) async fn socks(
    socket: TcpStream,
    target: &HostPort,
    account: Option<(&str, &str)>,
    setting: &str,
) -> Result<TcpStream, String> {
    use tokio_socks::Error::*;
    let target = (target.host.as_str(), target.port);
    let outcome = match account {
        None => Socks5Stream::connect_with_socket(socket, target).await,
        Some((user, password)) => {
            Socks5Stream::connect_with_password_and_socket(socket, target, user, password).await
        }
    };
    outcome.map(Socks5Stream::into_inner).map_err(|error| match error {
        NoAcceptableAuthMethods | AuthorizationRequired | UnknownAuthMethod => {
            format!("wants a login: write {setting} socks5://USER@HOST:PORT")
        }
        PasswordAuthFailure(_) => WRONG_LOGIN.to_owned(),
        InvalidResponseVersion => format!("does not speak SOCKS5: check {setting}"),
        // This is all that `ssh -D` says of a name or port that fails at its end.
        Io(error) if error.kind() == io::ErrorKind::UnexpectedEof => {
            "hung up: check that it speaks SOCKS5, and can resolve and reach the broker".to_owned()
        }
        other => format!("could not reach it: {}", other.to_string().to_lowercase()),
    })
}

pub(super) async fn http(
    socket: TcpStream,
    target: &HostPort,
    authorization: Option<HeaderValue>,
    setting: &str,
) -> Result<TcpStream, String> {
    let has_login = authorization.is_some();
    let answer = super::http::connect(socket, target, authorization).await;
    answer.map_err(|error| error.to_string())?.map_err(|status| match status {
        StatusCode::PROXY_AUTHENTICATION_REQUIRED if has_login => WRONG_LOGIN.to_owned(),
        StatusCode::PROXY_AUTHENTICATION_REQUIRED => {
            format!("wants a login: write {setting} http://USER@HOST:PORT")
        }
        StatusCode::FORBIDDEN | StatusCode::METHOD_NOT_ALLOWED => {
            format!("answered {status}: have it allow CONNECT to port {}", target.port)
        }
        _ => format!("could not reach it: {status}"),
    })
}

pub(super) fn basic((user, password): (&str, &str)) -> Option<HeaderValue> {
    format!("Basic {}", BASE64_STANDARD.encode(format!("{user}:{password}"))).parse().ok()
}
