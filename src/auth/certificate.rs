//! The name in a client's certificate.

use x509_parser::extensions::GeneralName;
use x509_parser::objects::{oid_registry, oid2abbrev};
use x509_parser::x509::{AttributeTypeAndValue, X509Name};

use crate::registry::{Principal, Proof};

/// Its SPIFFE id, or else its first DNS name, or else its subject.
pub(crate) fn principal_of(certificate: &[u8]) -> Option<Principal> {
    let (_, certificate) = x509_parser::parse_x509_certificate(certificate).ok()?;
    let extension = certificate.subject_alternative_name().ok().flatten();
    let names = extension.iter().flat_map(|extension| &extension.value.general_names);
    let spiffe = names.clone().find_map(|name| match name {
        GeneralName::URI(uri) if uri.starts_with("spiffe://") => Some(*uri),
        _ => None,
    });
    let dns = names.clone().find_map(|name| match name {
        GeneralName::DNSName(host) => Some(*host),
        _ => None,
    });
    let name = spiffe.or(dns).map_or_else(|| subject(certificate.subject()), str::to_owned);
    (!name.is_empty()).then(|| Principal { name: name.into(), proof: Proof::Certificate })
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
            assert_eq!(&*principal_of(certificate.der()).unwrap().name, expected);
        }
    }
}
