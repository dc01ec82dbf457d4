//! Every host and port in Kafka's own message schemas is rewritten, or is left on purpose.
//!
//! Each reply that has one is written from its schema at each version, and sent through weir. So
//! raising [`Release::LATEST`] fails here until weir knows all that the new release has added.

mod generator;
mod layout;
mod schema;

use std::collections::BTreeSet;

use proto_tests::kafka::Release;
use proto_tests::scripted::Cluster;
use proto_tests::weir::Weir;

use self::schema::Schema;

/// The fields that weir leaves. docs/compatibility.md must name each API, and gives the reasons.
const LEFT: [(&str, &str); 14] = [
    ("BeginQuorumEpoch", "NodeEndpoints.Host NodeEndpoints.Port"),
    ("EndQuorumEpoch", "NodeEndpoints.Host NodeEndpoints.Port"),
    ("FetchSnapshot", "NodeEndpoints.Host NodeEndpoints.Port"),
    ("Vote", "NodeEndpoints.Host NodeEndpoints.Port"),
    ("UpdateRaftVoter", "CurrentLeader.Host CurrentLeader.Port"),
    ("DescribeQuorum", "Nodes.Listeners.Host Nodes.Listeners.Port"),
    ("DescribeGroups", "Groups.Members.ClientHost"),
    ("ConsumerGroupDescribe", "Groups.Members.ClientHost"),
    ("ShareGroupDescribe", "Groups.Members.ClientHost"),
    ("DescribeAcls", "Resources.Acls.Host"),
    ("DeleteAcls", "FilterResults.MatchingAcls.Host"),
    ("StreamsGroupDescribe", "Groups.Members.ClientHost"),
    ("StreamsGroupDescribe", "Groups.Members.UserEndpoint.Host Groups.Members.UserEndpoint.Port"),
    (
        "StreamsGroupHeartbeat",
        "PartitionsByUserEndpoint.UserEndpoint.Host PartitionsByUserEndpoint.UserEndpoint.Port",
    ),
];

fn left_in(api: &str) -> Vec<&'static str> {
    LEFT.iter().filter(|left| left.0 == api).flat_map(|left| left.1.split(' ')).collect()
}

/// Returns the APIs whose replies have addresses.
fn check_replies_of(release: &str) -> BTreeSet<String> {
    let schemas = Schema::all_of(release);
    let cluster = Cluster::start([1]);
    let cluster_id = cluster.metadata().cluster_id.expect("a cluster id");
    let weir = Weir::upstream(cluster.seeds()).start();
    let (mut client, broker) = cluster.link(weir.broker_addr(1));

    let mut checked = BTreeSet::new();
    for reply in &schemas {
        let Some(api) = reply.name.strip_suffix("Response") else { continue };
        let (fields, left) = (reply.address_fields(), left_in(api));
        if fields.is_empty() {
            continue;
        }
        assert!(left.is_empty() || left == fields, "{api} has {fields:?}, but LEFT has {left:?}");
        let shown = if left.is_empty() { weir.broker_addr(1) } else { cluster.addr(1) };

        let request = schemas.iter().find(|it| it.name == format!("{api}Request")).unwrap();
        for version in reply.versions() {
            println!("{api} v{version}");
            let body = request.sample(version, &cluster_id, shown);
            let asked = client.send_raw(reply.api_key.unwrap(), version, &body);
            broker.receive();
            let naming = |addr| asked.raw_reply(&reply.sample(version, &cluster_id, addr));
            broker.write(&naming(cluster.addr(1)));
            assert_eq!(
                client.read_frame(),
                naming(shown),
                "{api} v{version}: rewrite {fields:?} and nothing else, or list them in LEFT"
            );
        }
        checked.insert(api.to_owned());
    }
    assert!(checked.contains("Metadata"), "found addresses only in {checked:?}");
    checked
}

#[test]
fn each_address_in_the_latest_schemas_is_rewritten_or_listed() {
    let checked = check_replies_of(Release::LATEST);
    let manual = include_str!("../../../../docs/compatibility.md");
    for (api, _) in LEFT {
        assert!(checked.contains(api), "{api} has no address, so take it out of LEFT");
        assert!(manual.contains(api), "docs/compatibility.md does not name {api}");
    }
}

#[test]
fn each_address_in_the_previous_schemas_is_rewritten_or_listed() {
    check_replies_of(Release::PREVIOUS);
}
