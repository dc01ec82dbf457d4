//! `weir config`: every setting as TOML, with where its value comes from.

use clap::ArgMatches;
use toml::Value;

use super::{Failure, print};
use crate::config::{Effective, Inputs, Settings, Shown};
use crate::server::max_connections;

const ORIGIN_COLUMN: usize = 52;

pub(super) fn run(flags: &ArgMatches) -> Result<(), Failure> {
    let loaded = Inputs::new(flags).load().map_err(Failure::Settings)?;
    loaded.warnings().iter().for_each(|warning| eprintln!("warning: {warning}"));
    let (mut text, mut last_topic) = (String::new(), None);
    for Effective { topic, name, value, origin } in loaded.effective() {
        if topic != last_topic {
            text += &format!("\n# {}\n", topic.as_deref().unwrap_or_default());
            last_topic = topic;
        }
        let value = match value {
            Shown::Unset => derived(&name, &loaded.settings).map_or(Shown::Unset, Shown::One),
            value => value,
        };
        let setting = match value {
            Shown::Unset => {
                text += &format!("# {name}\n");
                continue;
            }
            Shown::Hidden => format!("# {name} = [hidden]"),
            Shown::PartlyHidden(value) => format!("# {name} = {}", scalar(value)),
            // A config file cannot name another.
            Shown::One(path) if name == "config" => format!("# {name} = {}", scalar(path)),
            Shown::One(value) => format!("{name} = {}", scalar(value)),
            Shown::List(values) => {
                format!("{name} = {}", Value::Array(values.into_iter().map(scalar).collect()))
            }
        };
        text += &format!("{setting:ORIGIN_COLUMN$}  # {origin}\n");
    }
    print(&text).map_err(Failure::Other)
}

/// The defaults that follow from other settings. `None` if those conflict.
fn derived(name: &str, Settings { server, cluster, flow, .. }: &Settings) -> Option<String> {
    let uses_ports = cluster.listen_sni.is_none();
    Some(match name {
        "advertise" if uses_ports => server.listen.to_string(),
        "broker-ports" if uses_ports => cluster.port_map(server.listen).ok()?.range().to_string(),
        "admin-listen" => server.admin_listen(&[]).ok()??.to_string(),
        "threads" => std::thread::available_parallelism().ok()?.to_string(),
        "max-connections" => {
            let listeners = cluster.port_map(server.listen).ok()?.all_ports().len();
            max_connections(None, listeners).ok()?.to_string()
        }
        "in-flight-requests-low" => flow.request_marks().low.to_string(),
        "in-flight-bytes-low" => flow.byte_marks().low.to_string(),
        _ => return None,
    })
}

fn scalar(text: String) -> Value {
    match (text.parse::<i64>(), text.parse::<bool>()) {
        (Ok(number), _) if number.to_string() == text => number.into(),
        (_, Ok(switch)) => switch.into(),
        _ => text.into(),
    }
}
