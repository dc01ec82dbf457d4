//! A web server for one request a connection.

use std::io::{self, BufRead, BufReader, Read};
use std::net::SocketAddr;
use std::sync::Arc;

use rustls::ServerConfig;

use super::server::{Duplex, accept_tls, serve};

/// `answer` turns a request, as text, into a status code and a body.
pub fn serve_http(
    tls: Option<Arc<ServerConfig>>,
    answer: impl Fn(String) -> (u16, String) + Send + Sync + 'static,
) -> SocketAddr {
    serve(move |socket| match &tls {
        Some(config) => exchange(accept_tls(config.clone(), socket)?, &answer),
        None => exchange(socket, &answer),
    })
}

fn exchange(stream: impl Duplex, answer: impl Fn(String) -> (u16, String)) -> io::Result<()> {
    let (mut stream, mut request) = (BufReader::new(stream), String::new());
    while stream.read_line(&mut request)? > "\r\n".len() {}
    let length = header(&request, "content-length").map_or(0, |length| length.parse().unwrap());
    stream.by_ref().take(length).read_to_string(&mut request)?;

    let (status, body) = answer(request);
    let reply = format!("HTTP/1.1 {status} X\r\nContent-Length: {}\r\n\r\n{body}", body.len());
    stream.get_mut().write_all(reply.as_bytes())?;
    stream.get_mut().flush()
}

pub fn header<'a>(request: &'a str, name: &str) -> Option<&'a str> {
    let mut fields = request.lines().filter_map(|line| line.split_once(": "));
    fields.find(|(key, _)| key.eq_ignore_ascii_case(name)).map(|(_, value)| value)
}
