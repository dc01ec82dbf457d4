//! An HTTP proxy that takes `CONNECT` from one user, to the places that it knows.

use std::io::{BufRead, BufReader, Write};
use std::net::SocketAddr;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;

use super::checks::SECRET;
use super::http::header;
use super::server::{relay, serve};

pub fn http_proxy(places: Vec<(String, SocketAddr)>) -> SocketAddr {
    let login = format!("Basic {}", BASE64_STANDARD.encode(format!("me:{SECRET}")));
    serve(move |mut client| {
        let (mut reader, mut request) = (BufReader::new(&client), String::new());
        while reader.read_line(&mut request)? > "\r\n".len() {}
        let place =
            places.iter().find(|(name, _)| request.starts_with(&format!("CONNECT {name} ")));
        let status = match place {
            _ if header(&request, "proxy-authorization") != Some(&login) => 407,
            None => 403,
            Some(&(_, addr)) => {
                client.write_all(b"HTTP/1.0 200 Connection established\r\nVia: test\r\n\r\n")?;
                return relay(&client, addr);
            }
        };
        write!(client, "HTTP/1.1 {status} No\r\nContent-Length: 0\r\n\r\n")
    })
}
