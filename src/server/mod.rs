//! The running process: its listeners, its view of the cluster, and its connections' tasks.

mod connection;
mod descriptors;
mod discovery;
mod listen;
mod report;
mod route;
mod settings;

use std::net::SocketAddr;
use std::sync::Arc;

use anyhow::{Context, Result};
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::Semaphore;
use tracing::info;

pub(crate) use settings::ServerSettings;

use crate::admin::{self, Readiness};
use crate::cluster::Cluster;
use crate::config::Settings;
use crate::flow::Memory;
use crate::net::{Acceptor, Dialer};
use crate::session::{Rules, Shared};
use descriptors::SpareDescriptor;
use report::Reporter;

#[derive(Debug)]
pub(crate) struct Server {
    shared: Arc<Shared>,
    acceptor: Acceptor,
    dialer: Dialer,
    readiness: Arc<Readiness>,
    reporter: Reporter,
    listen: SocketAddr,
    broker_ports: Vec<u16>,
    admin_listen: Option<SocketAddr>,
    max_connections: usize,
    /// One for each further connection that is allowed.
    slots: Arc<Semaphore>,
    spare_descriptor: SpareDescriptor,
}

impl Server {
    /// Every error here is a mistake in the settings.
    pub fn new(settings: &Settings) -> Result<Self> {
        let Settings { server, cluster, flow, dial, .. } = settings;
        flow.validate()?;
        let (listen, seeds) = (server.listen, cluster.seeds()?);
        let ports = cluster.port_map(listen)?;
        let broker_ports: Vec<u16> = ports.all_ports().into_iter().collect();
        let admin_listen = server.admin_listen(&broker_ports)?;
        let max_connections =
            descriptors::max_connections(server.max_connections, broker_ports.len())?;

        let rules = Rules::new(flow, cluster.advertise_unknown_apis);
        let (advertise, pinned_id) = (cluster.advertise(listen)?, cluster.cluster_id.as_deref());
        let cluster = Cluster::new(seeds, ports, advertise, pinned_id, flow.broker_produce_bytes);
        Ok(Self {
            shared: Shared::new(cluster, Memory::new(flow.buffer_memory), rules),
            acceptor: Acceptor,
            dialer: Dialer::new(dial),
            readiness: Arc::default(),
            reporter: Reporter::default(),
            listen,
            broker_ports,
            admin_listen,
            max_connections,
            slots: Arc::new(Semaphore::new(max_connections)),
            spare_descriptor: SpareDescriptor::open(),
        })
    }

    /// Serves until a signal says to stop.
    pub async fn run(self) -> Result<()> {
        let mut interrupt = signal(SignalKind::interrupt()).context("cannot handle SIGINT")?;
        let mut terminate = signal(SignalKind::terminate()).context("cannot handle SIGTERM")?;

        let mut listeners = vec![(self.listen.port(), listen::bind(self.listen, "--listen")?)];
        for &port in &self.broker_ports {
            let mut address = self.listen;
            address.set_port(port);
            listeners.push((port, listen::bind(address, "--broker-ports")?));
        }
        if let Some(address) = self.admin_listen {
            let listener = listen::bind(address, "--admin-listen")?;
            tokio::spawn(admin::serve(listener, self.shared.clone(), self.readiness.clone()));
        }
        info!(
            version = env!("CARGO_PKG_VERSION"),
            listen = %self.listen,
            admin = self.admin_listen.map(tracing::field::display),
            max_connections = self.max_connections,
            "weir is listening"
        );

        let server = Arc::new(self);
        for (port, listener) in listeners {
            tokio::spawn(server.clone().accept_clients(listener, port));
        }
        tokio::select! {
            never = server.discover() => match never {},
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
        }
        server.shared.change_rules(|rules| rules.shutting_down = true);
        info!("weir has stopped");
        Ok(())
    }
}
