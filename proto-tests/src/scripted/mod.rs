//! Brokers and clients that say exactly what a test tells them to.
//!
//! ```text
//! let cluster = Cluster::start([1]);
//! let weir = Weir::upstream(cluster.seeds()).start();
//! let (mut client, broker) = cluster.link(weir.broker_addr(1));
//!
//! let produce = client.produce(KIB);
//! broker.expect(&produce);
//! broker.acknowledge(&produce);
//! client.expect_acknowledgement(&produce);
//! ```

mod broker;
mod client;
mod cluster;
mod socket;
pub mod stage;
mod topology;

pub use self::broker::Broker;
pub use self::client::Client;
pub use self::cluster::Cluster;
pub use self::socket::Socket;
pub use self::topology::{Topology, WEIR_CLIENT_ID, api_versions};
