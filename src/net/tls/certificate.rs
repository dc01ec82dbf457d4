//! What weir itself reads in a certificate. Chains are webpki's to check.

use std::ops::RangeInclusive;
use std::time::{Duration, SystemTime};

use anyhow::{Result, anyhow};
use x509_parser::certificate::X509Certificate;
use x509_parser::extensions::GeneralName;
use x509_parser::objects::{oid_registry, oid2abbrev};
use x509_parser::time::ASN1Time;
use x509_parser::x509::{AttributeTypeAndValue, X509Name};

pub(crate) struct Certificate<'a>(X509Certificate<'a>);

impl<'a> Certificate<'a> {
    /// An error is worded to follow the name of the file.
    pub fn read(der: &'a [u8]) -> Result<Self> {
        let parsed = x509_parser::parse_x509_certificate(der);
        parsed.map(|(_, it)| Self(it)).map_err(|_| anyhow!("holds a damaged certificate"))
    }

    pub fn lifetime(&self) -> RangeInclusive<SystemTime> {
        let time = |time: ASN1Time| {
            SystemTime::UNIX_EPOCH + Duration::from_secs(time.timestamp().try_into().unwrap_or(0))
        };
        time(self.0.validity().not_before)..=time(self.0.validity().not_after)
    }

    /// As a SubjectPublicKeyInfo.
    pub fn public_key(&self) -> &[u8] {
        self.0.public_key().raw
    }

    /// Its SPIFFE id, or else its first DNS name, or else its subject.
    pub fn holder(&self) -> Option<String> {
        let extension = self.0.subject_alternative_name().ok().flatten();
        let names = extension.iter().flat_map(|extension| &extension.value.general_names);
        let spiffe = names.clone().find_map(|name| match name {
            GeneralName::URI(uri) if uri.starts_with("spiffe://") => Some(*uri),
            _ => None,
        });
        let dns = names.clone().find_map(|name| match name {
            GeneralName::DNSName(host) => Some(*host),
            _ => None,
        });
        let name = spiffe.or(dns).map_or_else(|| subject(self.0.subject()), str::to_owned);
        (!name.is_empty()).then_some(name)
    }
}

/// As RFC 2253 writes it, which is the form in Kafka's own ACLs: `CN=checkout,O=Shop`.
fn subject(name: &X509Name<'_>) -> String {
    let parts = name.iter_rdn().map(|part| Vec::from_iter(part.iter().map(attribute)).join("+"));
    let mut parts = Vec::from_iter(parts);
    parts.reverse();
    parts.join(",")
}

fn attribute(attribute: &AttributeTypeAndValue<'_>) -> String {
    let oid = attribute.attr_type();
    let mut text = oid2abbrev(oid, oid_registry()).map_or_else(|_| oid.to_id_string(), Into::into);
    text.push('=');
    match attribute.as_str() {
        // Otherwise one value could pass for several.
        Ok(value) => value.chars().for_each(|c| {
            text.extend(",+\"\\<>;#".contains(c).then_some('\\').into_iter().chain([c]))
        }),
        Err(_) => {
            text.push('#');
            text.extend(attribute.as_slice().iter().map(|byte| format!("{byte:02x}")));
        }
    }
    text
}

#[cfg(test)]
mod tests {
    use rcgen::{CertificateParams, DistinguishedName, DnType, KeyPair, SanType};

    use super::*;

    #[test]
    fn a_spiffe_id_comes_before_a_dns_name_and_that_before_the_subject() {
        let uri = |text: &str| SanType::URI(text.try_into().unwrap());
        let dns = |text: &str| SanType::DnsName(text.try_into().unwrap());
        for (names, expected) in [
            (vec![dns("a.shop"), uri("spiffe://shop/pay")], "spiffe://shop/pay"),
            (vec![uri("https://shop"), dns("a.shop"), dns("b.shop")], "a.shop"),
            (vec![], "CN=pay\\,O=Bank,O=Shop"),
        ] {
            let mut params = CertificateParams::default();
            (params.subject_alt_names, params.distinguished_name) =
                (names, DistinguishedName::new());
            params.distinguished_name.push(DnType::OrganizationName, "Shop");
            params.distinguished_name.push(DnType::CommonName, "pay,O=Bank");
            let certificate = params.self_signed(&KeyPair::generate().unwrap()).unwrap();
            assert_eq!(Certificate::read(certificate.der()).unwrap().holder().unwrap(), expected);
        }
    }
}
