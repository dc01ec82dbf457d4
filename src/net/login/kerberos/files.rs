//! Keytabs and ticket caches, in the forms that MIT, Heimdal, Java and `ktpass` write.

use std::cmp::Reverse;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use anyhow::{Context, Result, bail, ensure};

use super::Principal;
use super::crypto::{KIND_NAMES, Key};
use super::messages::Ticket;

/// Big-endian fields. Every reading gives `None` at the end of the bytes.
struct Fields<'a>(&'a [u8]);

impl<'a> Fields<'a> {
    fn take(&mut self, length: u32) -> Option<&'a [u8]> {
        self.0.split_off(..length as usize)
    }

    fn number(&mut self, width: u32) -> Option<u32> {
        Some(self.take(width)?.iter().fold(0, |number, &byte| number << 8 | u32::from(byte)))
    }

    /// Bytes after their length, which has this `width`.
    fn counted(&mut self, width: u32) -> Option<&'a [u8]> {
        let length = self.number(width)?;
        self.take(length)
    }

    fn principal(&mut self, width: u32) -> Option<Principal> {
        let count = self.number(width)?;
        let mut text = || Some(String::from_utf8_lossy(self.counted(width)?).into_owned());
        let realm = text()?;
        Some(Principal { parts: (0..count).map(|_| text()).collect::<Option<_>>()?, realm })
    }

    fn time(&mut self) -> Option<Option<SystemTime>> {
        let seconds = self.number(4)?;
        Some((seconds > 0).then(|| UNIX_EPOCH + Duration::from_secs(seconds.into())))
    }
}

struct KeytabEntry {
    principal: Principal,
    version: u32,
    key: Option<Key>,
}

/// The newest keys of the principal with this name, or else of the first, with the best first.
pub(super) fn keytab(bytes: &[u8], name: Option<&str>) -> Result<(Principal, Vec<Key>)> {
    let entries = bytes.strip_prefix(&[5, 2]).and_then(|rest| keytab_entries(Fields(rest)));
    let mut entries =
        entries.context("it is not a keytab, or is damaged: check it with `klist -k`")?;
    let first = entries.first().context("it holds no key")?.principal.clone();
    let wanted =
        entries.iter().find(|entry| name.is_none_or(|name| entry.principal.is_called(name)));
    let Some(principal) = wanted.map(|entry| entry.principal.clone()) else {
        bail!("it has keys for {first}, but none for {}", name.unwrap_or_default());
    };
    entries.retain(|entry| entry.principal == principal);
    let newest = entries.iter().map(|entry| entry.version).max();
    entries.retain(|entry| Some(entry.version) == newest);
    let mut keys = Vec::from_iter(entries.into_iter().filter_map(|entry| entry.key));
    keys.sort_by_key(|key| Reverse(key.kind));
    ensure!(!keys.is_empty(), "export it again with a key of {KIND_NAMES} for {principal}");
    Ok((principal, keys))
}

fn keytab_entries(mut file: Fields<'_>) -> Option<Vec<KeytabEntry>> {
    let mut entries = Vec::new();
    while let Some(length) = file.number(4).map(u32::cast_signed).filter(|&length| length != 0) {
        let mut entry = Fields(file.take(length.unsigned_abs())?);
        // A negative length marks the hole that a removed key left.
        if length > 0 {
            let principal = entry.principal(2)?;
            let (_name_type, _written, low_version) =
                (entry.take(4)?, entry.take(4)?, entry.number(1)?);
            let key = Key::new(entry.number(2)?, entry.counted(2)?);
            let version = entry.number(4).filter(|&version| version > 0).unwrap_or(low_version);
            entries.push(KeytabEntry { principal, version, key });
        }
    }
    Some(entries)
}

/// The ticket that `kinit` got.
pub(super) fn ticket_cache(bytes: &[u8], name: Option<&str>) -> Result<Ticket> {
    let (owner, tickets) = cached_tickets(Fields(bytes))
        .context("it is not a ticket cache, or is damaged: run kinit")?;
    if let Some(name) = name.filter(|name| !owner.is_called(name)) {
        bail!("it is for {owner}: run `kinit {name}`");
    }
    let granter = Principal::ticket_granter(&owner.realm, &owner.realm);
    let ticket = tickets
        .into_iter()
        .filter(|ticket| ticket.server == granter)
        .max_by_key(|ticket| ticket.ends);
    ticket.with_context(|| {
        format!("it has no ticket for {granter} with a key of {KIND_NAMES}: run kinit")
    })
}

fn cached_tickets(mut file: Fields<'_>) -> Option<(Principal, Vec<Ticket>)> {
    let version = file.number(2).filter(|version| matches!(version, 0x0503 | 0x0504))?;
    let is_old = version == 0x0503;
    let _header = if is_old { &[] } else { file.counted(2)? };
    let principal = |file: &mut Fields<'_>| file.take(4).and_then(|_name_type| file.principal(4));
    let (owner, mut tickets) = (principal(&mut file)?, Vec::new());
    while !file.0.is_empty() {
        let (client, server) = (principal(&mut file)?, principal(&mut file)?);
        let (kind, _kind_again) = (file.number(2)?, file.take(if is_old { 2 } else { 0 })?);
        let key = Key::new(kind, file.counted(4)?);
        let (logged_in, starts, ends, renewable_until) =
            (file.time()?, file.time()?, file.time()?, file.time()?);
        let _flags = file.take(5)?;
        for _addresses_then_rights in 0..2 {
            for _ in 0..file.number(4)? {
                let (_kind, _value) = (file.take(2)?, file.counted(4)?);
            }
        }
        let (sealed, _second) = (file.counted(4)?.to_vec(), file.counted(4)?);
        // The cache keeps its own notes as entries too.
        if let (Some(key), Some(starts), Some(ends)) = (key, starts.or(logged_in), ends) {
            tickets.push(Ticket { client, server, key, starts, ends, renewable_until, sealed });
        }
    }
    Some((owner, tickets))
}
