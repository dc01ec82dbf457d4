//! The running process: its listeners, its view of the cluster, and its connections' tasks.

mod balancer;
mod check;
mod checkups;
mod connection;
mod descriptors;
mod discovery;
mod drain;
mod embedded;
mod identity;
mod listen;
mod lookups;
mod opening;
mod pacing;
mod probe;
mod reload;
mod report;
mod route;
mod slots;

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::{Instant, SystemTime};

use anyhow::{Context, Result};
use tokio::net::TcpListener;
use tokio::runtime::Handle;
use tokio::task::JoinSet;
use tokio_util::task::TaskTracker;
use tracing::info;

pub(crate) use check::{BrokerCheck, ClusterCheck, Stage, Verdict};
pub(crate) use descriptors::max_connections;
pub(crate) use drain::Urgency;
pub(crate) use embedded::Control;
pub(crate) use listen::Reserved;
pub(crate) use reload::Reloader;

use crate::admin::{Admin, Readiness};
use crate::auth::Authority;
use crate::cluster::Cluster;
use crate::config::{DrainSettings, Settings};
use crate::filters::Filters;
use crate::flow::Memory;
use crate::net::secrets::Watcher;
use crate::net::{Acceptor, Dialer};
use crate::session::Shared;
use checkups::Checkups;
use descriptors::SpareDescriptor;
use drain::StopSignals;
use report::Reporter;
use slots::Slots;

#[derive(Debug)]
pub(crate) struct Server {
    shared: Arc<Shared>,
    filters: Filters,
    acceptor: Acceptor,
    /// Peers that begin with a PROXY header.
    balancers: Vec<ipnet::IpNet>,
    authority: Option<Arc<Authority>>,
    dialer: Dialer,
    readiness: Arc<Readiness>,
    reporter: Reporter,
    listen: SocketAddr,
    broker_ports: Vec<u16>,
    admin_listen: Option<SocketAddr>,
    remote_status: bool,
    max_connections: usize,
    slots: Slots,
    checkups: Checkups,
    spare_descriptor: SpareDescriptor,
    socket_buffer: Option<usize>,
    /// One task for each connection.
    clients: TaskTracker,
    drain: DrainSettings,
}

impl Server {
    /// Every error here is a mistake in the settings.
    pub fn new(settings: &Settings) -> Result<Self> {
        let Settings { server, cluster, flow, dial, security, .. } = settings;
        let (has_tls, mut watcher) = (security.listen.listen_cert.is_some(), Watcher::default());
        let is_on_loopback = server.listen.ip().to_canonical().is_loopback();
        let authority = Authority::new(&security.logins, has_tls, is_on_loopback, &mut watcher)?;
        let logins = authority.clone().map(|authority| authority as _);
        let filters = Filters::new(&settings.filters, logins, &mut watcher)?;
        let rules = reload::rules(settings, &filters)?;
        let (listen, seeds) = (server.listen, cluster.seeds()?);
        let ports = cluster.port_map(listen)?;
        let broker_ports: Vec<u16> = ports.all_ports().into_iter().collect();
        let admin_listen = server.admin_listen(&broker_ports)?;
        let max_connections = max_connections(server.max_connections, broker_ports.len())?;

        let (advertise, pinned_id) = (cluster.advertise(listen)?, cluster.cluster_id.as_deref());
        let cluster =
            Cluster::new(seeds.clone(), ports, advertise, pinned_id, flow.produce_budget());
        let shared = Shared::new(cluster, Memory::new(flow.buffer_memory), rules);

        let expiries = &shared.metrics.certificates;
        let dialer = Dialer::new(dial, &seeds, server.socket_buffer, expiries, &mut watcher)?;
        let acceptor = Acceptor::new(&security.listen, expiries, &mut watcher)?;
        shared.metrics.reloads.rejected_files.get_or_init(|| watcher.rejected.clone());
        watcher.start().context("cannot watch the certificates and secrets")?;
        Ok(Self {
            shared,
            filters,
            acceptor,
            balancers: server.listen_proxy_protocol.clone(),
            authority,
            dialer,
            readiness: Arc::default(),
            reporter: Reporter::default(),
            listen,
            broker_ports,
            admin_listen,
            remote_status: server.admin_remote_status,
            max_connections,
            slots: Slots::new(max_connections),
            checkups: Checkups::default(),
            spare_descriptor: SpareDescriptor::open(),
            socket_buffer: server.socket_buffer,
            clients: TaskTracker::new(),
            drain: settings.drain,
        })
    }

    /// Serves until a signal says to stop.
    pub async fn run(self, reloader: Reloader) -> Result<()> {
        let signals = StopSignals::listen()?;
        let listeners = self.open_ports(Reserved::default(), &self.admin())?;
        self.serve_until_stopped(listeners, reloader, signals).await;
        Ok(())
    }

    /// Returns the clients' listeners with their ports. The admin port is served from here on.
    fn open_ports(
        &self,
        mut reserved: Reserved,
        admin: &Arc<Admin>,
    ) -> Result<Vec<(u16, TcpListener)>> {
        let mut listeners = vec![(self.listen.port(), reserved.bind(self.listen, "--listen")?)];
        listeners.extend(self.bind_broker_ports(&mut reserved)?);
        if let Some(address) = self.admin_listen {
            let listener = reserved.bind(address, "--admin-listen")?;
            tokio::spawn(admin.clone().serve(listener, descriptors::admin_connections()));
        }
        info!(
            version = env!("CARGO_PKG_VERSION"),
            listen = %self.listen,
            admin = self.admin_listen.map(tracing::field::display),
            max_connections = self.max_connections,
            "weir is listening"
        );
        Ok(listeners)
    }

    async fn serve_until_stopped(
        self,
        listeners: Vec<(u16, TcpListener)>,
        reloader: Reloader,
        mut signals: StopSignals,
    ) {
        let server = Arc::new(self);
        let mut accepting = JoinSet::new();
        for (port, listener) in listeners {
            accepting.spawn(server.clone().accept_clients(listener, port));
        }
        accepting.spawn(server.clone().sweep());
        if let Some(authority) = server.authority.clone() {
            let shared = server.shared.clone();
            accepting.spawn(async move { match authority.follow_users(&shared).await {} });
        }
        tokio::select! {
            never = server.look_up_topics() => match never {},
            never = server.discover() => match never {},
            never = server.pace_brokers() => match never {},
            never = server.filters.keep_time() => match never {},
            never = reloader.follow(&server.shared, &server.filters) => match never {},
            () = server.serve_until_drained(&mut signals) => {}
        }
        accepting.shutdown().await;
        server.finish_requests(&mut signals).await;
        info!("weir has stopped");
    }

    fn admin(&self) -> Arc<Admin> {
        Arc::new(Admin {
            shared: self.shared.clone(),
            readiness: self.readiness.clone(),
            reports: self.filters.reports(),
            remote_status: self.remote_status,
            threads: Handle::current().metrics().num_workers(),
            max_connections: self.max_connections,
            started: Instant::now(),
            started_at: SystemTime::now(),
        })
    }
}
