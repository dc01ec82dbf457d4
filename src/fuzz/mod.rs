//! What the targets in `fuzz/` do with their input. Each panics on a find.
//!
//! This is compiled only for `cargo fuzz` and the tests, so it is no part of weir's interface.

mod access;
mod choices;
mod connection;
mod fetches;
mod files;
mod frames;
mod login;
mod messages;

pub use access::access;
#[cfg(test)]
pub(crate) use access::check_access;
pub use connection::connection;
pub use fetches::fetches;
pub use files::{keys, properties, settings};
pub use frames::{reply, requests};
pub use login::login;
pub use messages::messages;
#[cfg(test)]
pub(crate) use messages::{check_message, landmarks};

#[cfg(test)]
mod tests {
    use std::fs;
    use std::path::Path;

    use super::*;

    type Target = fn(&[u8]);

    /// Bytes that are mostly small, as lengths and counts must be to get anywhere.
    fn noise(seed: u64) -> Vec<u8> {
        let mut rng = fastrand::Rng::with_seed(seed);
        (0..rng.usize(..400)).map(|_| rng.u8(..).checked_shr(rng.u32(..12)).unwrap_or(0)).collect()
    }

    #[test]
    fn the_wire_targets_hold_for_seeded_noise() {
        for target in [access, requests, reply, messages, fetches, connection] {
            (0..500).for_each(|seed| target(&noise(seed)));
        }
    }

    #[test]
    fn the_text_targets_hold_for_their_samples_cut_anywhere() {
        let samples = Path::new(env!("CARGO_MANIFEST_DIR")).join("fuzz/samples");
        let targets: [(&str, Target); 4] =
            [("keys", keys), ("login", login), ("properties", properties), ("settings", settings)];
        for (name, target) in targets {
            for sample in fs::read_dir(samples.join(name)).unwrap() {
                let bytes = fs::read(sample.unwrap().path()).unwrap();
                (0..=bytes.len()).rev().step_by(7).for_each(|length| target(&bytes[..length]));
            }
        }
    }
}
