use super::super::table::Weigh;
use super::*;

fn ask(practice: &mut Practice, seconds: u64, rate: u64) -> Vec<Finding> {
    practice.repeat(seconds, |notes| notes.count(Api::METADATA, rate)).findings()
}

#[test]
fn a_finding_holds_down_to_half_its_threshold_and_is_kept_with_its_times() {
    let mut practice = Practice::new();
    assert_eq!(ask(&mut practice, 15, 6)[0].since, "1970-01-01T00:00:15Z");
    assert_eq!(ask(&mut practice, 100, 3)[0].until, None);

    let [ended] = &practice.wait(3600).findings()[..] else { panic!() };
    assert_eq!(ended.until.as_deref(), Some("1970-01-01T00:01:59Z"));
    assert_eq!(ended.lasted_seconds, 104.0);
    assert_eq!(practice.wait(24 * 3600).found(), "");
}

#[test]
fn a_relapse_is_the_same_finding_and_a_later_one_is_new() {
    let mut practice = Practice::new();
    let since = ask(&mut practice, 20, 6).remove(0).since;
    assert_eq!(practice.wait(200).found(), "metadata-storm app ended");
    assert_eq!(ask(&mut practice, 20, 6)[0].since, since);
    assert_ne!(ask(practice.wait(600), 20, 6)[0].since, since);
    assert_eq!(practice.cases.begun().map(|(_, count)| count).sum::<u64>(), 2);
}

#[test]
fn an_established_client_outlasts_a_flood_of_names_which_then_expire() {
    let mut practice = Practice::new();
    practice.open.clear();
    ask(&mut practice, 20, 1);
    practice.run(10, |practice, second| {
        (0..1000).for_each(|number| practice.note_of(&format!("{second}-{number}"), |_| ()));
        assert!(practice.ledger.clients.weight() <= practice.memory.history.used());
        assert!(practice.memory.optional.used() <= practice.memory.limit() / 16 + 256);
    });
    assert!(practice.ledger.clients.get(APP).is_some());
    assert!(practice.ledger.clients.get("9-0").is_some() && practice.ledger.clients.len() < 5000);

    practice.wait(15 * 60);
    assert_eq!((practice.memory.history.used(), practice.memory.optional.used()), (0, 0));
}

#[test]
fn the_manual_describes_every_rule() {
    let manual = std::fs::read_to_string(concat!(env!("CARGO_MANIFEST_DIR"), "/docs/doctor.md"));
    let manual = manual.unwrap();
    for rule in rules::Rule::ALL {
        assert!(manual.contains(&format!("| `{}` |", rule.name())), "{rule:?}");
    }
}
