//! Turns symptoms, which come and go by the second, into findings with a start and an end.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::time::{Duration, Instant, SystemTime};

use tracing::warn;

use super::Name;
use super::rules::{Grade, MOST_FOR_A_RULE, Rule, Symptom};
use crate::admin::usage::Finding;
use crate::log_limit::LogLimit;

/// A finding ends once its symptom has been gone for this long.
const HOLD: Duration = Duration::from_secs(15);
/// A symptom that is back within this time takes its finding up again. It is a little more than
/// the five minutes after which clients ask about a topic anew.
const RELAPSE: Duration = Duration::from_secs(6 * 60);
const KEPT: Duration = Duration::from_secs(24 * 60 * 60);

/// A rule's findings go by client, topic and group.
type Who = (Name, Option<Name>, Option<Name>);

/// It is small, so it is bounded by its count and not charged.
#[derive(Debug, Default)]
pub(super) struct Cases {
    by_rule: [BTreeMap<Who, Case>; Rule::ALL.len()],
    begun: [u64; Rule::ALL.len()],
    log_limit: LogLimit<20>,
}

#[derive(Debug)]
struct Case {
    /// The latest that was bad enough to begin a finding, so that its evidence does not fade.
    symptom: Symptom,
    began: Instant,
    since: SystemTime,
    last_seen: Instant,
}

impl Cases {
    pub fn update(
        &mut self,
        symptoms: impl Iterator<Item = Symptom>,
        now: Instant,
        time_of_day: SystemTime,
    ) {
        for cases in &mut self.by_rule {
            cases.retain(|_, case| now - case.last_seen < KEPT);
        }
        symptoms.for_each(|symptom| self.take(symptom, now, time_of_day));
    }

    fn take(&mut self, symptom: Symptom, now: Instant, since: SystemTime) {
        let topic = symptom.topic.clone().filter(|_| symptom.is_by_topic());
        let who = (symptom.client.clone(), topic, symptom.group.clone());
        let cases = &mut self.by_rule[symptom.rule as usize];
        match (cases.get_mut(&who), symptom.grade) {
            (Some(case), Grade::Sustains) if case.lasts(now) => case.last_seen = now,
            (_, Grade::Sustains) => {}
            (Some(case), Grade::Begins) if now - case.last_seen < RELAPSE => {
                let topic = symptom.topic.clone().or(case.symptom.topic.take());
                (case.symptom, case.last_seen) = (Symptom { topic, ..symptom }, now);
            }
            (known, Grade::Begins) => {
                if known.is_none() && cases.len() == MOST_FOR_A_RULE {
                    let ended = cases.iter().filter(|(_, case)| !case.lasts(now));
                    let oldest = ended.min_by_key(|(_, case)| case.last_seen);
                    let Some(oldest) = oldest.map(|(who, _)| who.clone()) else { return };
                    cases.remove(&oldest);
                }
                self.begun[symptom.rule as usize] += 1;
                if let Some(left_out) = self.log_limit.admit(now) {
                    warn!(
                        rule = symptom.rule.name(),
                        client_id = &*symptom.client,
                        topic = symptom.topic.as_deref(),
                        group = symptom.group.as_deref(),
                        evidence = symptom.evidence,
                        fix = symptom.fix,
                        left_out,
                        "the doctor has a finding"
                    );
                }
                cases.insert(who, Case { symptom, began: now, since, last_seen: now });
            }
        }
    }

    /// Those that last, from the gravest rule down, and then the others from the latest.
    pub fn findings(&self, now: Instant) -> Vec<Finding> {
        let mut cases: Vec<_> = self.by_rule.iter().flat_map(BTreeMap::values).collect();
        cases.sort_by_key(|case| (!case.lasts(now)).then_some(Reverse(case.last_seen)));
        cases.into_iter().map(|case| case.describe(now)).collect()
    }

    pub fn begun(&self) -> impl Iterator<Item = (Rule, u64)> {
        Rule::ALL.into_iter().zip(self.begun)
    }
}

impl Case {
    fn lasts(&self, now: Instant) -> bool {
        now - self.last_seen < HOLD
    }

    fn describe(&self, now: Instant) -> Finding {
        let Symptom { rule, client, topic, group, evidence, fix, .. } = &self.symptom;
        let lasted = if self.lasts(now) { now } else { self.last_seen } - self.began;
        let stamp = |time| humantime::format_rfc3339_seconds(time).to_string();
        Finding {
            rule: rule.name().to_owned(),
            client_id: Some(client.to_string()),
            topic: topic.as_deref().map(str::to_owned),
            group: group.as_deref().map(str::to_owned),
            evidence: evidence.clone(),
            fix: fix.clone(),
            since: stamp(self.since),
            until: (!self.lasts(now)).then(|| stamp(self.since + lasted)),
            lasted_seconds: lasted.as_secs_f64(),
        }
    }
}
