use std::future::poll_fn;
use std::sync::Arc;
use std::time::Duration;

use rustix::io::ioctl_fionread;
use rustls::ProtocolVersion::TLSv1_3;
use rustls::{ClientConfig, RootCertStore, ServerConfig, SupportedProtocolVersion};
use tokio::io::AsyncWriteExt;
use tokio::net::{TcpListener, TcpStream};
use tokio::task::yield_now;
use tokio::time::timeout;
use tokio_rustls::{TlsAcceptor, TlsConnector, server};

use super::*;
use crate::net::tls::{explain_break, provider};
use crate::relay::buffer::SCRATCH_BYTES;

const PATIENCE: Duration = Duration::from_secs(30);

/// weir's end, and a broker's that has sent this many session tickets.
async fn connected(
    version: &'static SupportedProtocolVersion,
    tickets: usize,
) -> (TlsStream, server::TlsStream<TcpStream>) {
    let own = rcgen::generate_simple_self_signed(["broker".to_owned()]).unwrap();
    let mut roots = RootCertStore::empty();
    roots.add(own.cert.der().clone()).unwrap();
    let client = ClientConfig::builder_with_provider(provider())
        .with_safe_default_protocol_versions()
        .unwrap()
        .with_root_certificates(roots)
        .with_no_client_auth();
    let mut server = ServerConfig::builder_with_provider(provider())
        .with_protocol_versions(&[version])
        .unwrap()
        .with_no_client_auth()
        .with_single_cert(vec![own.cert.into()], own.signing_key.into())
        .unwrap();
    server.send_tls13_tickets = tickets;

    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let socket = TcpStream::connect(listener.local_addr().unwrap()).await.unwrap();
    let accepted = listener.accept().await.unwrap().0;
    let (weir, broker) = tokio::join!(
        TlsConnector::from(Arc::new(client))
            .connect("broker".try_into().unwrap(), RecordSocket::new(socket)),
        TlsAcceptor::from(Arc::new(server)).accept(accepted),
    );
    (weir.unwrap().into(), broker.unwrap())
}

async fn await_arrival(weir: &TlsStream, bytes: usize) {
    let arrival = async {
        while ioctl_fionread(weir.get_ref().0.tcp()).unwrap() < bytes as u64 {
            yield_now().await;
        }
    };
    timeout(PATIENCE, arrival).await.unwrap();
}

async fn read(weir: &mut TlsStream, into: &mut [u8], limit: usize) -> io::Result<usize> {
    timeout(PATIENCE, poll_fn(|cx| poll_read(weir, into, limit, cx))).await.unwrap()
}

async fn write_in_pieces(mut broker: server::TlsStream<TcpStream>, mut bytes: &[u8]) {
    let mut random = fastrand::Rng::with_seed(1);
    while !bytes.is_empty() {
        let length = random.choice([1, 60, 5000, 16_384, 100_000]).unwrap().min(bytes.len());
        broker.write_all(bytes.split_off(..length).unwrap()).await.unwrap();
        if random.u8(..10) == 0 && broker.get_ref().1.protocol_version() == Some(TLSv1_3) {
            broker.get_mut().1.refresh_traffic_keys().unwrap();
        }
    }
    broker.shutdown().await.unwrap();
}

async fn read_in_pieces(mut weir: TlsStream) -> Vec<u8> {
    let mut random = fastrand::Rng::with_seed(2);
    let (mut received, mut into) = (Vec::new(), vec![0; SCRATCH_BYTES]);
    loop {
        let limit = random.choice([1024, LONGEST_RECORD + 1, 50_000, usize::MAX]).unwrap();
        match read(&mut weir, &mut into, limit).await.unwrap() {
            0 => return received,
            length => received.extend_from_slice(&into[..length]),
        }
        let Client(stream) = &mut weir else { unreachable!() };
        let state = stream.get_mut().1.process_new_packets().unwrap();
        assert_eq!(state.plaintext_bytes_to_read(), 0, "plaintext was left in TLS");
    }
}

#[tokio::test]
async fn each_read_gives_all_that_it_decrypted_wherever_it_cuts_a_record() {
    let mut sent = vec![0; 8 << 20];
    fastrand::Rng::with_seed(3).fill(&mut sent);
    for version in rustls::ALL_VERSIONS {
        let (weir, broker) = connected(version, 2).await;
        let ((), received) = tokio::join!(write_in_pieces(broker, &sent), read_in_pieces(weir));
        assert!(received == sent, "{version:?}");
    }
}

#[tokio::test]
async fn a_peer_that_sends_only_tickets_cannot_keep_the_thread() {
    let (mut weir, mut broker) = connected(&rustls::version::TLS13, 800).await;
    broker.shutdown().await.unwrap();
    let mut into = vec![0; 2 * LONGEST_RECORD];
    await_arrival(&weir, into.len()).await;

    let error = read(&mut weir, &mut into, usize::MAX).await.unwrap_err();
    assert_eq!(explain_break(&error), "broke off TLS: it kept sending records with no data");
}

#[tokio::test]
async fn the_bytes_before_a_damaged_record_go_on_and_then_it_is_reported() {
    let (mut weir, mut broker) = connected(&rustls::version::TLS13, 0).await;
    let damaged = [&[23, 3, 3, 0, 100][..], &[0; 100]].concat();
    broker.write_all(b"records").await.unwrap();
    broker.get_mut().0.write_all(&damaged).await.unwrap();
    await_arrival(&weir, damaged.len()).await;

    let mut into = vec![0; SCRATCH_BYTES];
    let length = read(&mut weir, &mut into, usize::MAX).await.unwrap();
    assert_eq!(&into[..length], b"records");
    let error = read(&mut weir, &mut into, usize::MAX).await.unwrap_err();
    assert_eq!(error.kind(), io::ErrorKind::InvalidData);
}
