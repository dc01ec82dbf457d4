//! What each name in a properties file or a JAAS line means to weir.

use Meaning::*;
use Setting::*;

/// A setting that weir takes, whichever client's name it goes by.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Setting {
    Servers,
    Protocol,

    CaFile,
    CaText,
    CaPassword,
    CertFile,
    CertText,
    KeyFile,
    KeyText,
    KeyPassword,
    StorePassword,
    NameCheck,
    TlsVersions,

    Mechanism,
    Jaas,
    Handler,
    Username,
    Password,
    DelegationToken,
    Extensions,
    TokenText,
    TokenFile,
    TokenUrl,
    ClientId,
    ClientSecret,
    Scope,
    Audience,
    TokenCaFile,
    TokenCaText,
    TokenCaPassword,
    AwsProfile,
    AwsRole,
    AwsSession,
    Grant,
    AssertionFile,
    AssertionKeyFile,
    AssertionKeyText,
    AssertionKeyPassword,
    AssertionIssuer,
    AssertionSubject,
    AssertionAudience,
    AssertionSeconds,
    AssertionTemplate,

    KerberosService,
    KerberosPrincipal,
    Keytab,
    UsesKeytab,
    TicketCache,
}

impl Setting {
    pub fn is_for_tls(self) -> bool {
        (CaFile..=TlsVersions).contains(&self)
    }

    pub fn is_for_sasl(self) -> bool {
        (Mechanism..KerberosService).contains(&self)
    }
}

#[derive(Clone, Copy)]
pub(super) enum Meaning {
    Read(Setting),
    /// Tuning, or a fact that weir finds out for itself.
    Harmless,
    /// Harmless with one of these values. The text is the fix for any other.
    Only(&'static [&'static str], &'static str),
    /// The text is the fix.
    Refused(&'static str),
}

const STORE_TYPE: Meaning = Only(&["pem", "pkcs12", "jks"], "export the store as PEM or PKCS#12");
const CIPHERS: Meaning =
    Refused("remove it, since weir offers only ECDHE with AES-GCM or ChaCha20-Poly1305");
pub(super) const OWN_TOKEN: &str =
    "have another program write the token to --upstream-oauth-token-file";

/// A name that ends in a dot stands for all that begin with it. The first match counts.
const PROPERTIES: &[(&str, Meaning)] = &[
    ("bootstrap.servers", Read(Servers)),
    ("metadata.broker.list", Read(Servers)),
    ("security.protocol", Read(Protocol)),
    ("ssl.truststore.location", Read(CaFile)),
    ("ssl.ca.location", Read(CaFile)),
    ("ssl.truststore.certificates", Read(CaText)),
    ("ssl.ca.pem", Read(CaText)),
    ("ssl.truststore.password", Read(CaPassword)),
    ("ssl.keystore.location", Read(CertFile)),
    ("ssl.certificate.location", Read(CertFile)),
    ("ssl.keystore.certificate.chain", Read(CertText)),
    ("ssl.certificate.pem", Read(CertText)),
    ("ssl.key.location", Read(KeyFile)),
    ("ssl.keystore.key", Read(KeyText)),
    ("ssl.key.pem", Read(KeyText)),
    ("ssl.key.password", Read(KeyPassword)),
    ("ssl.keystore.password", Read(StorePassword)),
    ("ssl.endpoint.identification.algorithm", Read(NameCheck)),
    ("ssl.enabled.protocols", Read(TlsVersions)),
    ("ssl.truststore.type", STORE_TYPE),
    ("ssl.keystore.type", STORE_TYPE),
    ("ssl.protocol", Only(&["tls", "tlsv1.2", "tlsv1.3"], "use TLSv1.2 or TLSv1.3")),
    ("ssl.keymanager.algorithm", Harmless),
    ("ssl.trustmanager.algorithm", Only(&["pkix", "sunx509"], "remove it")),
    ("ssl.secure.random.implementation", Harmless),
    ("ssl.client.auth", Harmless),
    ("ssl.cipher.suites", CIPHERS),
    ("ssl.curves.list", CIPHERS),
    ("ssl.sigalgs.list", CIPHERS),
    ("ssl.crl.location", Refused("remove it, since weir does not check revocation lists")),
    (
        "enable.ssl.certificate.verification",
        Only(&["true"], "remove it, and give the brokers' CA in ssl.ca.location"),
    ),
    ("sasl.mechanism", Read(Mechanism)),
    ("sasl.mechanisms", Read(Mechanism)),
    ("sasl.jaas.config", Read(Jaas)),
    ("sasl.login.callback.handler.class", Read(Handler)),
    ("sasl.client.callback.handler.class", Read(Handler)),
    ("sasl.username", Read(Username)),
    ("sasl.password", Read(Password)),
    ("sasl.oauthbearer.token.endpoint.url", Read(TokenUrl)),
    ("sasl.oauthbearer.client.id", Read(ClientId)),
    ("sasl.oauthbearer.client.credentials.client.id", Read(ClientId)),
    ("sasl.oauthbearer.client.secret", Read(ClientSecret)),
    ("sasl.oauthbearer.client.credentials.client.secret", Read(ClientSecret)),
    ("sasl.oauthbearer.scope", Read(Scope)),
    ("sasl.oauthbearer.extensions", Read(Extensions)),
    ("https.ca.location", Read(TokenCaFile)),
    ("https.ca.pem", Read(TokenCaText)),
    ("sasl.oauthbearer.method", Only(&["oidc", "default"], "use oidc")),
    ("sasl.oauthbearer.grant.type", Read(Grant)),
    ("sasl.oauthbearer.metadata.authentication.type", Only(&["none"], OWN_TOKEN)),
    ("sasl.oauthbearer.jwt.retriever.class", Read(Grant)),
    ("sasl.oauthbearer.assertion.file", Read(AssertionFile)),
    ("sasl.oauthbearer.assertion.private.key.file", Read(AssertionKeyFile)),
    ("sasl.oauthbearer.assertion.private.key.pem", Read(AssertionKeyText)),
    ("sasl.oauthbearer.assertion.private.key.passphrase", Read(AssertionKeyPassword)),
    ("sasl.oauthbearer.assertion.claim.iss", Read(AssertionIssuer)),
    ("sasl.oauthbearer.assertion.claim.sub", Read(AssertionSubject)),
    ("sasl.oauthbearer.assertion.claim.aud", Read(AssertionAudience)),
    ("sasl.oauthbearer.assertion.claim.exp.seconds", Read(AssertionSeconds)),
    ("sasl.oauthbearer.assertion.template.file", Read(AssertionTemplate)),
    ("sasl.oauthbearer.assertion.jwt.template.file", Read(AssertionTemplate)),
    ("sasl.oauthbearer.assertion.algorithm", Only(&["rs256", "es256"], "use RS256 or ES256")),
    // weir always sends both claims.
    ("sasl.oauthbearer.assertion.claim.jti.include", Harmless),
    ("sasl.oauthbearer.assertion.claim.nbf.seconds", Harmless),
    ("sasl.oauthbearer.config", Refused(OWN_TOKEN)),
    ("enable.sasl.oauthbearer.unsecure.jwt", Only(&["false"], OWN_TOKEN)),
    ("sasl.oauthbearer.header.urlencode", Harmless),
    ("sasl.oauthbearer.scope.claim.name", Harmless),
    ("sasl.oauthbearer.sub.claim.name", Harmless),
    ("sasl.login.refresh.", Harmless),
    ("sasl.login.retry.", Harmless),
    ("sasl.login.connect.timeout.ms", Harmless),
    ("sasl.login.read.timeout.ms", Harmless),
    // Java's clients know these, but only a broker acts on them.
    ("sasl.oauthbearer.clock.skew.seconds", Harmless),
    ("sasl.oauthbearer.expected.", Harmless),
    ("sasl.oauthbearer.jwks.", Harmless),
    ("sasl.oauthbearer.jwt.validator.class", Harmless),
    ("sasl.enabled.mechanisms", Harmless),
    ("sasl.mechanism.inter.broker.protocol", Harmless),
    ("sasl.mechanism.controller.protocol", Harmless),
    ("sasl.server.", Harmless),
    ("security.inter.broker.protocol", Harmless),
    ("ssl.principal.mapping.rules", Harmless),
    ("ssl.allow.", Harmless),
    // librdkafka's defaults, which a dump of its settings has.
    ("ssl.ca.certificate.stores", Only(&["root"], "give the CA in ssl.ca.location")),
    ("ssl.engine.id", Only(&["dynamic"], "remove it")),
    (
        "ssl.providers",
        Only(&["default", "legacy", "default,legacy", "legacy,default"], "remove it"),
    ),
    ("ssl.provider", Only(&["sunjsse"], "remove it")),
    ("sasl.kerberos.service.name", Read(KerberosService)),
    ("sasl.kerberos.principal", Read(KerberosPrincipal)),
    ("sasl.kerberos.keytab", Read(Keytab)),
    // The rest say how and when to run kinit, whose work weir does itself.
    ("sasl.kerberos.", Harmless),
];

/// The options of Kafka's, Java's, Strimzi's and AWS's login modules.
const JAAS_OPTIONS: &[(&str, Meaning)] = &[
    ("username", Read(Username)),
    ("password", Read(Password)),
    ("tokenauth", Read(DelegationToken)),
    ("servicename", Read(KerberosService)),
    ("principal", Read(KerberosPrincipal)),
    ("keytab", Read(Keytab)),
    ("usekeytab", Read(UsesKeytab)),
    ("ticketcache", Read(TicketCache)),
    ("useticketcache", Harmless),
    ("storekey", Harmless),
    ("renewtgt", Harmless),
    ("renewticket", Harmless),
    ("donotprompt", Harmless),
    ("refreshkrb5config", Harmless),
    ("isinitiator", Harmless),
    ("client", Harmless),
    ("debug", Harmless),
    ("clientid", Read(ClientId)),
    ("clientsecret", Read(ClientSecret)),
    ("scope", Read(Scope)),
    ("ssl.truststore.location", Read(TokenCaFile)),
    ("ssl.truststore.certificates", Read(TokenCaText)),
    ("ssl.truststore.password", Read(TokenCaPassword)),
    ("ssl.truststore.type", STORE_TYPE),
    ("ssl.protocol", Harmless),
    ("oauth.client.id", Read(ClientId)),
    ("oauth.client.secret", Read(ClientSecret)),
    ("oauth.scope", Read(Scope)),
    ("oauth.audience", Read(Audience)),
    ("oauth.token.endpoint.uri", Read(TokenUrl)),
    ("oauth.access.token", Read(TokenText)),
    ("oauth.access.token.location", Read(TokenFile)),
    ("oauth.ssl.truststore.location", Read(TokenCaFile)),
    ("oauth.ssl.truststore.certificates", Read(TokenCaText)),
    ("oauth.ssl.truststore.password", Read(TokenCaPassword)),
    ("oauth.ssl.truststore.type", STORE_TYPE),
    ("oauth.username.claim", Harmless),
    ("awsprofilename", Read(AwsProfile)),
    ("awsrolearn", Read(AwsRole)),
    ("awsrolesessionname", Read(AwsSession)),
    ("awsstsregion", Harmless),
    ("awsdebugcreds", Harmless),
    ("awsmaxretries", Harmless),
    ("awsmaxbackofftimems", Harmless),
];

/// Names whose presence shows that a file was written for librdkafka, which has no escapes.
pub(super) fn is_librdkafkas(name: &str) -> bool {
    ["sasl.mechanisms", "sasl.username", "sasl.password", "ssl.key.location", "ssl.key.pem"]
        .contains(&name)
        || ["ssl.ca.", "ssl.certificate.", "sasl.oauthbearer.client.secret", "metadata.broker."]
            .iter()
            .any(|start| name.starts_with(start))
}

/// `Err` is the fix for a name that is about security, or nearly so, but unknown.
pub(super) fn property(name: &str) -> Result<Meaning, String> {
    if let Some(meaning) = look_up(PROPERTIES, name) {
        return Ok(meaning);
    }
    let about_security = ["ssl.", "sasl.", "security."].iter().any(|start| name.starts_with(start));
    match misspelt(PROPERTIES, name) {
        Some(meant) => Err(format!("write {meant}")),
        None if about_security => Err("remove it, if the brokers can be reached without it".into()),
        None => Ok(Harmless),
    }
}

/// The known name that differs from `name` only in its dots, as Spring's `trust-store` does.
pub(super) fn spelt_loosely(name: &str) -> Option<&'static str> {
    let letters = name.replace('.', "");
    PROPERTIES.iter().map(|&(known, _)| known).find(|known| known.replace('.', "") == letters)
}

pub(super) fn jaas_option(name: &str) -> Option<Meaning> {
    look_up(JAAS_OPTIONS, &name.to_lowercase())
}

/// The key of a SASL extension, whose letter case matters.
pub(super) fn extension(option: &str) -> Option<&str> {
    option.strip_prefix("extension_").or_else(|| option.strip_prefix("oauth.sasl.extension."))
}

/// The known name that ends `name`, as in `producer.security.protocol`.
pub(super) fn behind_a_prefix(name: &str) -> Option<&'static str> {
    let deciding = ["security.protocol", "sasl.mechanism", "sasl.mechanisms", "sasl.jaas.config"];
    deciding.into_iter().find(|known| name.strip_suffix(known).is_some_and(|rest| !rest.is_empty()))
}

fn look_up(table: &[(&str, Meaning)], name: &str) -> Option<Meaning> {
    let fits = |known: &str| name == known || (known.ends_with('.') && name.starts_with(known));
    table.iter().find(|(known, _)| fits(known)).map(|&(_, meaning)| meaning)
}

fn misspelt(table: &[(&'static str, Meaning)], name: &str) -> Option<&'static str> {
    let near = table.iter().filter(|(known, _)| known.len().abs_diff(name.chars().count()) <= 2);
    let distances = near.map(|&(known, _)| (strsim::osa_distance(known, name), known));
    distances.min().filter(|&(distance, _)| distance <= 2).map(|(_, known)| known)
}
