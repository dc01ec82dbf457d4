//! Makes of an incremental reply the one that a full fetch would have had.

use std::collections::HashMap;

use super::table::Table;
use crate::wire::{ReadError, Writer, fetch};

/// A partition's entry without records, and its share of a topic's entry and of the work.
const BYTES_PER_PARTITION: usize = 128;

/// The memory that it takes to fill out a reply that is held.
pub(super) fn cost(table: &Table) -> usize {
    table.changes.asked.len() * BYTES_PER_PARTITION
}

/// `reply` ends with its topics. The result has the request's partitions in the request's order,
/// so a topic is split no more than the client split it.
pub(super) fn fill(table: &Table, reply: &[u8]) -> Result<Writer, ReadError> {
    let (version, mut answered) = (table.version, HashMap::new());
    let topics_start = fetch::for_each_answered(reply, version, |topic, index, span| {
        answered.extend(table.find_fetched(table.find_topic(topic), index).zip(reply.get(span)));
    })?;
    let mut slots = table.changes.asked.clone();
    slots.retain(|slot| table[*slot].bounds.is_some() || answered.contains_key(slot));

    let mut writer = Writer::new(fetch::is_flexible(version));
    writer.raw(reply.get(..topics_start).unwrap_or_default());
    table.write_by_topic(&mut writer, &slots, |writer, slot| {
        if let Some(entry) = answered.get(&slot) {
            writer.raw(entry);
        } else if let Some(bounds) = table[slot].bounds {
            bounds.write_entry(writer, version, table[slot].index, table.reads_committed);
        }
    });
    Ok(writer)
}
