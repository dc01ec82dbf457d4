//! Certificate authorities that last for one test.

use std::fs;
use std::sync::Arc;

use rcgen::{
    BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair, date_time_ymd,
};
use rustls::crypto::CryptoProvider;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::server::WebPkiClientVerifier;
use rustls::{ClientConfig, RootCertStore, ServerConfig};
use tempfile::TempDir;

/// Files that go when this is dropped. Their paths hold no white space.
pub struct Folder(TempDir);

impl Default for Folder {
    fn default() -> Self {
        Self(TempDir::new().expect("create a folder"))
    }
}

impl Folder {
    pub fn path(&self, name: &str) -> String {
        self.0.path().join(name).display().to_string()
    }

    /// Replaces the file in one step, and returns its path.
    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) -> String {
        let (draft, path) = (self.path(&format!("{name}.draft")), self.path(name));
        fs::write(&draft, contents).expect("write a file");
        fs::rename(draft, &path).expect("put the file in place");
        path
    }
}

pub struct Authority {
    issuer: CertifiedIssuer<'static, KeyPair>,
    /// The path of its certificate, in PEM.
    pub file: String,
    _folder: Folder,
}

impl Authority {
    pub fn new(name: &str) -> Self {
        let mut params = CertificateParams::default();
        params.distinguished_name.push(DnType::CommonName, name);
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        let issuer = CertifiedIssuer::self_signed(params, new_key()).expect("sign the CA");
        let folder = Folder::default();
        Self { file: folder.write("ca.pem", issuer.pem()), issuer, _folder: folder }
    }

    pub fn pem(&self) -> String {
        self.issuer.pem()
    }

    pub fn key_pem(&self) -> String {
        self.issuer.key().serialize_pem()
    }

    pub fn issue(&self, names: &[&str]) -> Certificate {
        self.issue_for(new_key(), names, Certificate::LAST_YEAR)
    }

    /// It expired as 2021 began.
    pub fn issue_expired(&self, names: &[&str]) -> Certificate {
        self.issue_for(new_key(), names, 2021)
    }

    /// Valid until the start of `year`.
    pub fn issue_for(&self, key: KeyPair, names: &[&str], year: i32) -> Certificate {
        let owned: Vec<String> = names.iter().map(ToString::to_string).collect();
        let mut params = CertificateParams::new(owned).expect("valid names");
        params.distinguished_name.push(DnType::CommonName, names[0]);
        params.not_after = date_time_ymd(year, 1, 1);
        let signed = params.signed_by(&key, &self.issuer).expect("sign a certificate");
        let (folder, pem) = (Folder::default(), key.serialize_pem() + &signed.pem());
        Certificate {
            der: signed.der().clone(),
            file: folder.write("both.pem", &pem),
            cert_file: folder.write("cert.pem", signed.pem()),
            key_file: folder.write("key.pem", key.serialize_pem()),
            pem,
            key,
            _folder: folder,
        }
    }

    /// For a client that trusts this CA, and shows `identity` if it has one.
    pub fn client(&self, identity: Option<&Certificate>) -> Arc<ClientConfig> {
        let builder =
            ClientConfig::builder_with_provider(provider()).with_safe_default_protocol_versions();
        let builder = builder.expect("ring has them").with_root_certificates(self.roots());
        Arc::new(match identity {
            Some(own) => builder.with_client_auth_cert(own.chain(), own.key()).expect("a key pair"),
            None => builder.with_no_client_auth(),
        })
    }

    fn roots(&self) -> Arc<RootCertStore> {
        let mut roots = RootCertStore::empty();
        roots.add(self.issuer.der().clone()).expect("a valid CA");
        Arc::new(roots)
    }
}

pub struct Certificate {
    pub der: CertificateDer<'static>,
    /// The key and then the certificate.
    pub pem: String,
    /// The path of `pem`.
    pub file: String,
    pub cert_file: String,
    pub key_file: String,
    key: KeyPair,
    _folder: Folder,
}

impl Certificate {
    /// When those that are meant to be valid run out.
    pub const LAST_YEAR: i32 = 2100;

    /// For a server that shows this, and with `clients` demands a certificate from that CA.
    pub fn server(&self, clients: Option<&Authority>) -> Arc<ServerConfig> {
        let verifier = clients.map_or_else(WebPkiClientVerifier::no_client_auth, |ca| {
            WebPkiClientVerifier::builder_with_provider(ca.roots(), provider())
                .build()
                .expect("the CA is usable")
        });
        let builder =
            ServerConfig::builder_with_provider(provider()).with_safe_default_protocol_versions();
        let builder = builder.expect("ring has them").with_client_cert_verifier(verifier);
        Arc::new(builder.with_single_cert(self.chain(), self.key()).expect("a key pair"))
    }

    fn chain(&self) -> Vec<CertificateDer<'static>> {
        vec![self.der.clone()]
    }

    fn key(&self) -> PrivateKeyDer<'static> {
        PrivateKeyDer::Pkcs8(self.key.serialize_der().into())
    }
}

#[expect(deprecated, reason = "it is the provider that weir uses")]
fn provider() -> Arc<CryptoProvider> {
    Arc::new(rustls::crypto::ring::default_provider())
}

fn new_key() -> KeyPair {
    KeyPair::generate().expect("generate a key")
}
