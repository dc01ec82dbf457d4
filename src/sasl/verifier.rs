//! The server's half of SCRAM, and what it stores in place of a password.

use std::fmt;
use std::num::NonZeroU32;

use base64::Engine;
use base64::prelude::BASE64_STANDARD as BASE64;
use ring::hmac;
use subtle::ConstantTimeEq;

use super::scram::{Hash, ITERATIONS, Salt};

/// What Kafka's documentation uses. Its clients take 4096 at least.
const NEW_ITERATIONS: NonZeroU32 = NonZeroU32::new(8192).unwrap();

/// It can check a password or a proof, and is no use for logging in.
#[derive(Clone)]
pub(crate) struct Verifier {
    pub hash: Hash,
    salt: Salt,
    stored_key: Vec<u8>,
    server_key: Vec<u8>,
}

/// A client's first message.
#[derive(Debug)]
pub(crate) struct Greeting {
    pub user: String,
    /// Before the part that is signed.
    header: String,
    signed: String,
    nonce: String,
}

/// An exchange that awaits the client's proof.
pub(crate) struct Challenged {
    greeting: Greeting,
    verifier: Verifier,
    pub challenge: String,
}

impl Verifier {
    /// Takes milliseconds by design.
    pub fn new(hash: Hash, password: &str, salt: &[u8]) -> Self {
        Self::salted(hash, password, Salt { bytes: salt.into(), iterations: NEW_ITERATIONS })
    }

    fn salted(hash: Hash, password: &str, salt: Salt) -> Self {
        let (client, server) = hash.stretch(password, &salt);
        let stored_key = hash.digest(client.as_ref()).as_ref().into();
        Self { hash, salt, stored_key, server_key: server.as_ref().into() }
    }

    /// Reads the form of RFC 5803, which PostgreSQL stores too.
    pub fn parse(text: &str) -> Option<Self> {
        let [name, count, salt, stored, server] =
            text.split(['$', ':']).collect::<Vec<_>>().try_into().ok()?;
        let hash = [Hash::Sha256, Hash::Sha512].into_iter().find(|it| it.mechanism() == name)?;
        let iterations = NonZeroU32::new(count.parse().ok().filter(|n| ITERATIONS.contains(n))?)?;
        let length = hash.mac().digest_algorithm().output_len();
        let key = |text| BASE64.decode(text).ok().filter(|key| key.len() == length);
        let salt = Salt { bytes: BASE64.decode(salt).ok()?, iterations };
        Some(Self { hash, salt, stored_key: key(stored)?, server_key: key(server)? })
    }

    /// For a user that does not exist: it accepts nothing, and looks like this one from outside.
    /// Its salt is the same at every try, as a real one is.
    pub fn decoy(&self, user: &str) -> Self {
        let key = hmac::Key::new(hmac::HMAC_SHA512, &self.server_key);
        let noise = hmac::sign(&key, format!("decoy for {user}").as_bytes());
        let bytes = noise.as_ref().iter().copied().take(self.salt.bytes.len()).collect();
        let salt = Salt { bytes, iterations: self.salt.iterations };
        Self { salt, stored_key: vec![0; self.stored_key.len()], ..self.clone() }
    }

    /// One that accepts nothing.
    pub fn of_nobody(hash: Hash) -> Self {
        let key = vec![0; hash.mac().digest_algorithm().output_len()];
        let salt = Salt { bytes: vec![0; 24], iterations: NEW_ITERATIONS };
        Self { hash, salt, stored_key: key.clone(), server_key: key }
    }

    /// Takes milliseconds by design, so keep it off the runtime's threads.
    pub fn accepts(&self, password: &str) -> bool {
        let given = Self::salted(self.hash, password, self.salt.clone());
        given.stored_key.ct_eq(&self.stored_key).into()
    }

    fn sign(&self, key: &[u8], transcript: &str) -> hmac::Tag {
        hmac::sign(&hmac::Key::new(self.hash.mac(), key), transcript.as_bytes())
    }
}

impl fmt::Display for Verifier {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [salt, stored, server] =
            [&self.salt.bytes, &self.stored_key, &self.server_key].map(|it| BASE64.encode(it));
        write!(f, "{}${}:{salt}${stored}:{server}", self.hash.mechanism(), self.salt.iterations)
    }
}

impl Greeting {
    /// `None` also if it wants channel binding, or to act as another user.
    pub fn read(message: &str) -> Option<Self> {
        let [binding, acts_as, signed] =
            message.splitn(3, ',').collect::<Vec<_>>().try_into().ok()?;
        let mut fields = signed.split(',');
        let (user, nonce) =
            (fields.next()?.strip_prefix("n=")?, fields.next()?.strip_prefix("r=")?);
        let is_own = acts_as.is_empty() || acts_as.strip_prefix("a=") == Some(user);
        (matches!(binding, "n" | "y") && is_own && !nonce.is_empty()).then(|| Self {
            user: user.replace("=2C", ",").replace("=3D", "="),
            header: format!("{binding},{acts_as},"),
            signed: signed.to_owned(),
            nonce: nonce.to_owned(),
        })
    }

    /// `nonce` must be unpredictable, printable and free of commas.
    pub fn challenge(mut self, verifier: Verifier, nonce: &str) -> Challenged {
        self.nonce += nonce;
        let Salt { bytes, iterations } = &verifier.salt;
        let challenge = format!("r={},s={},i={iterations}", self.nonce, BASE64.encode(bytes));
        Challenged { greeting: self, verifier, challenge }
    }
}

impl Challenged {
    pub fn user(&self) -> &str {
        &self.greeting.user
    }

    /// Returns the server's own proof if the client's is right.
    pub fn verify(&self, message: &str) -> Option<String> {
        let Self { greeting, verifier, challenge } = self;
        let (unproven, proof) = message.rsplit_once(",p=")?;
        let mut fields = unproven.split(',');
        let header = BASE64.decode(fields.next()?.strip_prefix("c=")?).ok()?;
        // librdkafka before 2.6.1 repeats its own part of the nonce, and Kafka takes that too.
        let has_nonce = fields.next()?.strip_prefix("r=")?.ends_with(&greeting.nonce);

        let transcript = format!("{},{challenge},{unproven}", greeting.signed);
        let signature = verifier.sign(&verifier.stored_key, &transcript);
        let proof = BASE64.decode(proof).ok().filter(|it| it.len() == signature.as_ref().len())?;
        let client_key = Vec::from_iter(proof.iter().zip(signature.as_ref()).map(|(a, b)| a ^ b));
        let is_proved = verifier.hash.digest(&client_key).as_ref().ct_eq(&verifier.stored_key);
        (bool::from(is_proved) && has_nonce && header == greeting.header.as_bytes()).then(|| {
            format!("v={}", BASE64.encode(verifier.sign(&verifier.server_key, &transcript)))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    // The exchange in RFC 7677, section 3.
    const GREETING: &str = "n,,n=user,r=rOprNGfwEbeRWgbNEkqO";
    const NONCE: &str = "%hvYDpWUa2RaTCAfuxFIlj)hNlF$k0";
    const PROOF: &str = "c=biws,r=rOprNGfwEbeRWgbNEkqO%hvYDpWUa2RaTCAfuxFIlj)hNlF$k0,p=dHzbZapWIk4jUhN+Ute9ytag9zjfMHgsqmmiz7AndVQ=";

    fn pencil() -> Verifier {
        let bytes = BASE64.decode("W22ZaJ0SNY7soEsUEjb6gQ==").unwrap();
        let salt = Salt { bytes, iterations: 4096.try_into().unwrap() };
        Verifier::parse(&Verifier::salted(Hash::Sha256, "pencil", salt).to_string()).unwrap()
    }

    #[test]
    fn the_exchange_matches_rfc_7677_and_cannot_be_replayed() {
        let verify =
            |nonce| Greeting::read(GREETING).unwrap().challenge(pencil(), nonce).verify(PROOF);
        assert_eq!(verify(NONCE).unwrap(), "v=6rriTRBi23WpRR/wtup+mMhUZUn/dB5nLTJRsjl95G4=");
        assert_eq!(verify("another"), None);
    }

    #[test]
    fn a_decoy_looks_real_and_accepts_nothing() {
        let (real, decoy) = (pencil(), pencil().decoy("nobody"));
        assert!(real.accepts("pencil") && !real.accepts("crayon") && !decoy.accepts("pencil"));
        assert_eq!(decoy.salt.bytes.len(), real.salt.bytes.len());
        assert!(decoy.salt == real.decoy("nobody").salt && decoy.salt != real.decoy("other").salt);
    }

    #[test]
    fn nobody_greets_as_another() {
        assert_eq!(Greeting::read("n,a=a=2Cb,n=a=2Cb,r=x").unwrap().user, "a,b");
        for wrong in ["n,a=admin,n=user,r=x", "p=tls-unique,,n=user,r=x", "n,,n=user,r=", ""] {
            assert!(Greeting::read(wrong).is_none(), "{wrong}");
        }
    }
}
