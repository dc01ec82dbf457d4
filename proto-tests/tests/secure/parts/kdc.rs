//! MIT's KDC on loopback, with the brokers' realm and another that it trusts.

use std::net::TcpStream;
use std::process::Command;

use proto_tests::clients::Run;
use proto_tests::pki::Folder;
use proto_tests::ports::Ports;
use proto_tests::process::Process;
use proto_tests::wait::wait_until;

pub const REALM: &str = "WEIR.TEST";
pub const OTHER_REALM: &str = "OTHER.TEST";
/// A ticket is accepted for this long after its end.
pub const SKEW_SECONDS: u64 = 5;

pub struct Kdc {
    /// The path of its `krb5.conf`.
    pub config: String,
    folder: Folder,
    _running: Option<Process>,
    _ports: Ports,
}

impl Kdc {
    pub fn start() -> Self {
        let (folder, ports) = (Folder::default(), Ports::claim());
        let (addr, log) = (ports.addr(0), folder.path("log"));
        let realms = [REALM, OTHER_REALM].map(|realm| {
            let files = folder.path(realm);
            format!(
                "{realm} = {{\nkdc = {addr}\ndatabase_name = {files}.db\nkey_stash_file = {files}.key\n\
                 max_renewable_life = 1h\ndefault_principal_flags = +preauth\n}}\n"
            )
        });
        let config = format!(
            "[libdefaults]\ndefault_realm = {REALM}\nclockskew = {SKEW_SECONDS}\nudp_preference_limit = 1\n\
             dns_lookup_kdc = false\ndns_canonicalize_hostname = false\nqualify_shortname = \"\"\n\
             [kdcdefaults]\nkdc_listen = {addr}\nkdc_tcp_listen = {addr}\n[logging]\nkdc = FILE:{log}\n\
             [domain_realm]\nlocalhost = {REALM}\n[realms]\n{}",
            realms.concat()
        );
        let mut kdc = Self {
            config: folder.write("krb5.conf", config),
            folder,
            _running: None,
            _ports: ports,
        };
        for realm in [REALM, OTHER_REALM] {
            kdc.run(&format!("kdb5_util -r {realm} create -s -P master"));
            kdc.run(&format!(
                "kadmin.local -r {realm} addprinc -pw trust krbtgt/{REALM}@{OTHER_REALM}"
            ));
        }
        let mut server = kdc.command(&format!("krb5kdc -n -r {REALM} -r {OTHER_REALM}"));
        kdc._running = Some(Process::spawn(&mut server).expect("start Debian's krb5-kdc"));
        wait_until("the KDC to listen", || TcpStream::connect(addr).is_ok());
        kdc
    }

    /// Adds a principal with these options of `addprinc`, and gives the path of its keytab.
    pub fn add(&self, name: &str, realm: &str, options: &str) -> String {
        self.run(&format!("kadmin.local -r {realm} addprinc -randkey {options} {name}@{realm}"));
        self.new_keys(name, realm)
    }

    /// Older keytabs of the principal stop working.
    pub fn new_keys(&self, name: &str, realm: &str) -> String {
        let keytab = self.folder.path(&format!("{}.keytab", fastrand::u64(..)));
        self.run(&format!("kadmin.local -r {realm} ktadd -k {keytab} {name}@{realm}"));
        keytab
    }

    /// Gives the path of a new ticket cache.
    pub fn kinit(&self, name: &str, keytab: &str, options: &str) -> String {
        let cache = self.folder.path(&format!("{}.cache", fastrand::u64(..)));
        self.run(&format!("kinit {options} -c FILE:{cache} -k -t {keytab} {name}"));
        cache
    }

    /// How many tickets for the brokers it has given this principal.
    pub fn tickets_for(&self, name: &str) -> usize {
        let log = std::fs::read_to_string(self.folder.path("log")).unwrap();
        log.lines()
            .filter(|line| {
                line.contains("ISSUE") && line.contains(&format!(" {name}@{REALM} for kafka/"))
            })
            .count()
    }

    fn run(&self, line: &str) {
        Run::spawn(&mut self.command(line), "").finish();
    }

    fn command(&self, line: &str) -> Command {
        let mut words = line.split_whitespace();
        let mut command = Command::new(words.next().unwrap());
        command.args(words).env("KRB5_CONFIG", &self.config).env("KRB5_KDC_PROFILE", &self.config);
        command.env("PATH", format!("{}:/usr/sbin", std::env::var("PATH").unwrap()));
        command
    }
}
