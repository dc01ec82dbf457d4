//! What weir needs of `krb5.conf`: each realm's KDCs, and each host's realm.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, Result, anyhow, ensure};

use crate::address::{HostMaybePort, HostPort};
use crate::net::secrets::Files;
use crate::text;

const KDC_PORT: u16 = 88;
const DEEPEST_INCLUDE: usize = 4;

#[derive(Debug, Default, PartialEq)]
pub(super) struct Realms {
    kdcs: BTreeMap<String, Vec<HostPort>>,
    /// By host, or by domain with or without a dot before it.
    by_domain: BTreeMap<String, String>,
}

impl Realms {
    pub fn read(path: &Path, files: &mut Files) -> Result<Self> {
        let mut realms = Self::default();
        realms.include(path, files, 0)?;
        Ok(realms)
    }

    pub fn kdcs(&self, realm: &str) -> &[HostPort] {
        self.kdcs.get(realm).map_or(&[], Vec::as_slice)
    }

    pub fn of_host(&self, host: &str) -> Option<&str> {
        let domains = host.match_indices('.').flat_map(|(dot, _)| [&host[dot..], &host[dot + 1..]]);
        [host]
            .into_iter()
            .chain(domains)
            .find_map(|name| self.by_domain.get(name))
            .map(String::as_str)
    }

    fn include(&mut self, path: &Path, files: &mut Files, depth: usize) -> Result<()> {
        ensure!(depth <= DEEPEST_INCLUDE, "{} includes itself", path.display());
        let bytes = files.read(path)?;
        let (mut section, mut blocks) = (String::new(), Vec::new());
        for (number, line) in
            (1..).zip(text::decode(&bytes).replace("\r\n", "\n").split(['\n', '\r']))
        {
            let line = line.split(['#', ';']).next().unwrap_or_default().trim();
            let at = || format!("{}: line {number}", path.display());
            if let Some((name, _)) = line.strip_prefix('[').and_then(|rest| rest.split_once(']')) {
                (section, blocks) = (name.trim().to_lowercase(), Vec::new());
            } else if line.starts_with('}') {
                blocks.pop();
            } else if let Some((key, value)) = line.split_once('=') {
                let (key, value) = (key.trim(), value.trim().trim_matches('"'));
                if value.is_empty() || value == "{" {
                    blocks.push(key.to_owned());
                } else {
                    self.set(&section, &blocks, key, value).with_context(at)?;
                }
            } else if let Some(folder) = line.strip_prefix("includedir ") {
                let listed = Path::new(folder.trim()).read_dir().into_iter().flatten().flatten();
                let mut paths = Vec::from_iter(listed.map(|entry| entry.path()));
                paths.retain(|path| {
                    path.is_file() && path.extension().is_none_or(|it| it == "conf")
                });
                paths.sort();
                paths.iter().try_for_each(|path| self.include(path, files, depth + 1))?;
            } else if let Some(file) = line.strip_prefix("include ") {
                self.include(file.trim().as_ref(), files, depth + 1).with_context(at)?;
            }
        }
        Ok(())
    }

    fn set(&mut self, section: &str, blocks: &[String], key: &str, value: &str) -> Result<()> {
        let is_damaged =
            [key, value].into_iter().chain(blocks.iter().map(String::as_str)).any(text::is_damaged);
        match (section, blocks) {
            ("realms", [realm]) if key.eq_ignore_ascii_case("kdc") => {
                ensure!(!is_damaged, text::DAMAGED);
                // weir does not speak to a KDC proxy, which is given as a URL.
                for kdc in
                    value.split([' ', '\t', ',']).filter(|it| !it.is_empty() && !it.contains("://"))
                {
                    let kdc = kdc.trim_start_matches("tcp/").trim_start_matches("udp/");
                    let HostMaybePort { host, port } =
                        kdc.parse().map_err(|_| anyhow!("write kdc = HOST:PORT"))?;
                    self.kdcs
                        .entry(realm.clone())
                        .or_default()
                        .push(HostPort { host, port: port.unwrap_or(KDC_PORT) });
                }
            }
            ("domain_realm", []) => {
                ensure!(!is_damaged, text::DAMAGED);
                self.by_domain.entry(key.to_lowercase()).or_insert_with(|| value.to_owned());
            }
            _ => {}
        }
        Ok(())
    }
}
