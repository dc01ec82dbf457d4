//! What the kernel says about this process. Only Linux says anything.

use std::fs;

use rustix::param::{clock_ticks_per_second, page_size};
use rustix::process::{Resource, getrlimit};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Usage {
    pub cpu_seconds: f64,
    pub resident_bytes: u64,
    pub virtual_bytes: u64,
    pub threads: u64,
}

impl Usage {
    pub fn read() -> Option<Self> {
        Self::parse(&fs::read_to_string("/proc/self/stat").ok()?)
    }

    fn parse(stat: &str) -> Option<Self> {
        // The second field is the program's name, which may hold spaces and brackets.
        let fields: Vec<_> = stat.rsplit_once(')')?.1.split_whitespace().collect();
        // Numbered as in proc_pid_stat(5).
        let field = |number: usize| fields.get(number - 3)?.parse::<u64>().ok();
        Some(Self {
            cpu_seconds: (field(14)? + field(15)?) as f64 / clock_ticks_per_second() as f64,
            threads: field(20)?,
            virtual_bytes: field(23)?,
            resident_bytes: field(24)? * page_size() as u64,
        })
    }
}

pub(super) fn open_descriptors() -> Option<usize> {
    // Listing them takes one.
    Some(fs::read_dir("/proc/self/fd").ok()?.count().saturating_sub(1))
}

pub(super) fn most_descriptors() -> Option<u64> {
    getrlimit(Resource::Nofile).current
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn fields_are_counted_from_the_end_of_the_name() {
        let numbered: Vec<_> = (4..=30).map(|number| number.to_string()).collect();
        let usage = Usage::parse(&format!("1 (a) b) S {}", numbered.join(" "))).unwrap();
        assert_eq!((usage.threads, usage.virtual_bytes), (20, 23));
        assert_eq!(usage.resident_bytes, 24 * page_size() as u64);
        assert_eq!(usage.cpu_seconds, 29.0 / clock_ticks_per_second() as f64);
    }
}
