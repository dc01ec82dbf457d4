//! One run's brokers, proxy and load, all fresh so that no run inherits another's luck.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use proto_tests::pki::Authority;
use proto_tests::ports::Ports;
use proto_tests::process::Process;
use proto_tests::scripted::Topology;
use proto_tests::wait::{PATIENCE, wait_until};
use tokio::runtime::{Builder, Runtime};
use tokio::task::JoinSet;

use crate::broker::Broker;
use crate::exchange::{Catalogue, Shape};
use crate::load::Connection;
use crate::network::{BROKER_IP, BrokerHost};
use crate::peer::{Peer, Placement, Proxy};

const WARM_UP: Duration = Duration::from_millis(100);

pub struct Rig {
    pub main: Lane,
    /// Runs only when `main` is idle, so that bulk traffic here delays it in the proxy alone.
    pub background: Lane,
    pub proxy: Arc<Proxy>,
    /// How long one measurement lasts.
    pub span: Duration,
    pub check_payload: bool,
    _ports: Ports,
}

impl Rig {
    /// With `ca`, the proxy speaks TLS to the brokers.
    pub fn start(
        peer: Peer,
        placement: &Placement,
        catalogue: &Arc<Catalogue>,
        span: Duration,
        ca: Option<&Authority>,
    ) -> Result<Self> {
        let ports = Ports::claim();
        let topology = Topology::new(
            "bench",
            [1, 2].map(|id| (id.into(), (BROKER_IP, ports.port(id)).into())),
        );
        let tls = ca.map(|ca| ca.issue(&[&BROKER_IP.to_string()]).server(None).into());
        let broker = Arc::new(Broker { topology, catalogue: Arc::clone(catalogue), tls });
        let main = thread_with_broker(&broker, &placement.brokers, 1, 0)?;
        let background = thread_with_broker(&broker, &placement.brokers, 2, 19)?;

        let proxy = Arc::new(Proxy::start(peer, &broker.topology, placement, ca)?);
        let lane = |runtime, node_id| Lane {
            runtime,
            node_id,
            proxy: Arc::clone(&proxy),
            catalogue: Arc::clone(catalogue),
        };
        let (main, background) = (lane(main, 1), lane(background, 2));
        let check_payload = catalogue.check_payload;
        Ok(Self { main, background, proxy, span, check_payload, _ports: ports })
    }

    pub fn process(&self) -> Result<&Process> {
        self.proxy.process().context("this workload needs a proxy")
    }
}

fn thread_with_broker(
    broker: &Arc<Broker>,
    host: &BrokerHost,
    node_id: i32,
    niceness: i32,
) -> Result<Runtime> {
    let runtime = Builder::new_multi_thread()
        .worker_threads(1)
        .on_thread_start(move || {
            rustix::process::nice(niceness).expect("any thread may lower its own priority");
        })
        .enable_all()
        .build()?;
    let addr = broker.topology.brokers[&node_id];
    host.run(|| runtime.block_on(async { Arc::clone(broker).listen(addr) }))?;
    Ok(runtime)
}

/// One thread that runs a broker and the clients of that broker.
pub struct Lane {
    runtime: Runtime,
    node_id: i32,
    proxy: Arc<Proxy>,
    catalogue: Arc<Catalogue>,
}

impl Lane {
    /// Runs `work` on the lane's thread and waits for it.
    pub fn run<T: Send + 'static>(
        &self,
        work: impl Future<Output = Result<T>> + Send + 'static,
    ) -> Result<T> {
        self.runtime.block_on(self.runtime.spawn(work))?
    }

    /// Opens `count` connections and passes each to `greet`, some dozens at a time.
    pub fn open<F>(
        &self,
        shape: Shape,
        count: usize,
        greet: fn(Connection) -> F,
    ) -> Result<Vec<Connection>>
    where
        F: Future<Output = Result<Connection>> + Send + 'static,
    {
        const AT_ONCE: usize = 32;
        let (addr, exchange) = (self.proxy.addr(self.node_id), self.catalogue.prepare(shape));
        self.run(async move {
            let (mut opening, mut open) = (JoinSet::new(), Vec::new());
            while open.len() < count {
                while opening.len() < AT_ONCE.min(count - open.len()) {
                    let connection = Connection::open(addr, Arc::clone(&exchange));
                    opening.spawn(async move { greet(connection.await?).await });
                }
                let next = tokio::time::timeout(PATIENCE, opening.join_next()).await?;
                open.push(next.expect("a connection is opening")??);
            }
            Ok(open)
        })
    }

    /// Opens connections that have each had one reply.
    pub fn open_used(&self, shape: Shape, count: usize) -> Result<Vec<Connection>> {
        self.open(shape, count, |mut connection| async {
            connection.send().await?;
            connection.receive().await?;
            Ok(connection)
        })
    }

    /// Starts `traffic` and lets it warm up. It runs until the result is dropped.
    pub fn start(&self, traffic: Traffic) -> Result<Flow> {
        let (replies, mut tasks) = (Arc::<AtomicU64>::default(), JoinSet::new());
        for connection in self.open_used(traffic.shape, traffic.connections)? {
            let pipeline = connection.pipeline(traffic.depth, Arc::clone(&replies));
            tasks.spawn_on(pipeline, self.runtime.handle());
        }
        Ok(self.warm_up(traffic.shape, tasks, replies))
    }

    /// Starts `clients` that each open a new connection for every request.
    pub fn start_visits(&self, shape: Shape, clients: usize) -> Flow {
        let (replies, mut tasks) = (Arc::<AtomicU64>::default(), JoinSet::new());
        let (addr, exchange) = (self.proxy.addr(self.node_id), self.catalogue.prepare(shape));
        for _ in 0..clients {
            let visits = Connection::visits(addr, Arc::clone(&exchange), Arc::clone(&replies));
            tasks.spawn_on(visits, self.runtime.handle());
        }
        self.warm_up(shape, tasks, replies)
    }

    fn warm_up(&self, shape: Shape, tasks: JoinSet<Result<()>>, replies: Arc<AtomicU64>) -> Flow {
        sleep(WARM_UP);
        let exchange = self.catalogue.prepare(shape);
        let reply_len = exchange.replies.as_ref().map_or(0, |replies| replies.frame_len());
        let exchange_len = exchange.requests.frame_len() + reply_len;
        Flow { tasks, replies, exchange_len, proxy: Arc::clone(&self.proxy) }
    }
}

#[derive(Clone, Copy)]
pub struct Traffic {
    pub shape: Shape,
    pub connections: usize,
    pub depth: u32,
}

/// Traffic that is running.
pub struct Flow {
    tasks: JoinSet<Result<()>>,
    replies: Arc<AtomicU64>,
    exchange_len: usize,
    proxy: Arc<Proxy>,
}

/// What a [`Flow`] did in a span of time.
pub struct Sample {
    pub requests: f64,
    pub bytes: f64,
    pub elapsed: Duration,
    pub proxy_cpu: Option<Duration>,
}

impl Flow {
    pub fn sample(&mut self, span: Duration) -> Result<Sample> {
        self.sample_during(|| {
            sleep(span);
            Ok(())
        })
    }

    pub fn sample_during(&mut self, work: impl FnOnce() -> Result<()>) -> Result<Sample> {
        let cpu_time = || self.proxy.process().map(Process::cpu_time);
        let (cpu_before, before, start) = (cpu_time(), self.replies.load(Relaxed), Instant::now());
        work()?;
        let (cpu_after, after, elapsed) = (cpu_time(), self.replies.load(Relaxed), start.elapsed());

        if let Some(ended) = self.tasks.try_join_next() {
            bail!("a connection ended: {:?}", ended?);
        }
        ensure!(after > before, "no reply came in {elapsed:?}");
        let requests = (after - before) as f64;
        let proxy_cpu = cpu_after.zip(cpu_before).map(|(after, before)| after - before);
        Ok(Sample { requests, bytes: requests * self.exchange_len as f64, elapsed, proxy_cpu })
    }
}

/// Waits until the proxy has done all that its connections gave it to do.
pub fn settle(proxy: &Process) {
    wait_until("the proxy to fall idle", || {
        let before = proxy.cpu_time();
        sleep(Duration::from_millis(50));
        proxy.cpu_time() - before < Duration::from_micros(500)
    });
}
