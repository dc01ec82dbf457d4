//! Verdicts: what `top` sees for itself in one period, and what the doctor has found.

use super::activity::{Activity, client_name};
use super::figures::time;
use super::findings::findings;
use crate::admin::status::Fault;
use crate::admin::usage::Finding;
use crate::cli::text::{Line, Tone};

/// The width of the column that says who is to blame.
pub(super) const LABEL: usize = 13;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Culprit {
    Broker,
    Application,
    Weir,
    /// weir or a broker, doing as it was told.
    Limit,
}

#[derive(Clone, Debug)]
pub(super) struct Verdict {
    pub culprit: Culprit,
    pub text: String,
    /// The doctor's rule, if the verdict is one of its findings.
    rule: Option<String>,
    has_ended: bool,
    fixes: Vec<String>,
    covers: Option<Overlap>,
}

/// The findings that say the same as a verdict of `top`'s own.
#[derive(Clone, Debug)]
struct Overlap {
    rule: &'static str,
    clients: Vec<String>,
    /// `None` if the topic makes no difference. Empty if the verdict is about something else.
    topics: Option<Vec<String>>,
}

/// Those that hold now. A finding that repeats one of `top`'s own only adds its fix to it.
pub(super) fn verdicts(activity: &Activity) -> Vec<Verdict> {
    let mut verdicts = if activity.is_measured() { findings(activity) } else { Vec::new() };
    let own = verdicts.len();
    for finding in activity.status.findings.iter().filter(|finding| finding.until.is_none()) {
        match verdicts.iter_mut().take(own).find(|verdict| verdict.says_the_same_as(finding)) {
            Some(verdict) if verdict.fixes.contains(&finding.fix) => {}
            Some(verdict) => verdict.fixes.push(finding.fix.clone()),
            None => verdicts.push(Verdict::from(finding)),
        }
    }
    verdicts.sort_by_key(|verdict| verdict.culprit as u8);
    verdicts
}

/// The findings that have ended, and that weir still remembers.
pub(super) fn ended(activity: &Activity) -> impl Iterator<Item = Verdict> {
    activity.status.findings.iter().filter(|finding| finding.until.is_some()).map(Verdict::from)
}

impl Verdict {
    pub fn new(culprit: Culprit, text: String) -> Self {
        Self { culprit, text, rule: None, has_ended: false, fixes: Vec::new(), covers: None }
    }

    /// Marks it as saying what the doctor's `rule` would say of these clients and topics.
    pub fn covering(self, rule: &'static str, clients: &[&str], topics: Option<&[&str]>) -> Self {
        let owned = |names: &[&str]| names.iter().map(|&name| name.to_owned()).collect();
        let overlap = Overlap { rule, clients: owned(clients), topics: topics.map(owned) };
        Self { covers: Some(overlap), ..self }
    }

    fn says_the_same_as(&self, finding: &Finding) -> bool {
        self.covers.as_ref().is_some_and(|Overlap { rule, clients, topics }| {
            let has_topic = |topics: &Vec<String>| match &finding.topic {
                Some(topic) => topics.contains(topic),
                None => topics.is_empty(),
            };
            *rule == finding.rule
                && clients.iter().any(|client| client == client_name(&finding.client_id))
                && topics.as_ref().is_none_or(has_topic)
        })
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.rule.as_deref().into_iter().chain([self.text.as_str()])
    }

    /// Its first span is the label.
    pub fn headline(&self) -> Line {
        let (label, tone) = match self.culprit {
            _ if self.has_ended => ("ENDED", Tone::Faint),
            Culprit::Broker => ("BROKER", Tone::Bad),
            Culprit::Application => ("APPLICATION", Tone::Warning),
            Culprit::Weir => ("WEIR", Tone::Bad),
            Culprit::Limit => ("LIMIT", Tone::Accent),
        };
        let mut line = vec![tone.of(format!("{label:LABEL$}"))];
        line.extend(self.rule.iter().map(|rule| Tone::Heading.of(format!("{rule} "))));
        line.push(Tone::Plain.of(&self.text));
        Line(line)
    }

    pub fn fixes(&self) -> impl Iterator<Item = Line> {
        let label = || Tone::Good.of(format!("{:>LABEL$}", "fix  "));
        self.fixes.iter().map(move |fix| Line(vec![label(), Tone::Plain.of(fix)]))
    }

    pub fn lines(&self) -> impl Iterator<Item = Line> {
        [self.headline()].into_iter().chain(self.fixes())
    }
}

impl From<&Finding> for Verdict {
    fn from(finding: &Finding) -> Self {
        let Finding { rule, client_id, topic, group, evidence, fix, until, .. } = finding;
        let client = client_id.is_some().then(|| client_name(client_id).to_owned());
        let topic = topic.as_ref().map(|topic| format!("topic {topic}"));
        let group = group.as_ref().map(|group| format!("group {group}"));
        let lasted = format!("for {}", time(finding.lasted_seconds));
        let when = until.iter().fold(lasted, |lasted, until| format!("{lasted} until {until}"));
        let who: Vec<_> = [client, topic, group, Some(when)].into_iter().flatten().collect();
        let culprit = match rule.as_str() {
            "throttled" => Culprit::Limit,
            Fault::RULE => Culprit::Weir,
            _ => Culprit::Application,
        };
        Self {
            rule: Some(rule.clone()),
            has_ended: until.is_some(),
            fixes: vec![fix.clone()],
            ..Self::new(culprit, format!("({}): {evidence}", who.join(", ")))
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::admin::status::{ErrorCount, Status};
    use crate::cli::top::scene::{self, connection};

    /// What is said when the doctor has these findings about `app`, each a rule and a topic.
    fn said(found: &[(&str, Option<&str>)], change: impl Fn(&mut Status, u64)) -> Vec<String> {
        let activity = scene::activity(|status, second| {
            status.connections = vec![connection(1, "app", 1)];
            status.findings.extend(found.iter().map(|&(rule, topic)| Finding {
                rule: rule.into(),
                client_id: Some("app".into()),
                topic: topic.map(Into::into),
                evidence: "It was seen.".into(),
                fix: "Mend it.".into(),
                lasted_seconds: 3.0,
                ..Finding::default()
            }));
            change(status, second);
        });
        let verdicts = verdicts(&activity);
        verdicts
            .iter()
            .flat_map(Verdict::lines)
            .map(|line| line.render(usize::MAX, false))
            .collect()
    }

    fn refused(error: &str, topic: Option<&str>) -> impl Fn(&mut Status, u64) {
        move |status, count| {
            let (api, error, topic) = ("Produce".into(), error.into(), topic.map(Into::into));
            status.connections[0].errors = vec![ErrorCount { api, error, topic, count }];
        }
    }

    const FIX: &str = "        fix  Mend it.";

    #[test]
    fn a_finding_is_a_verdict_with_its_fix() {
        let headline = "APPLICATION  tiny-batches (app, topic t, for 3.0 s): It was seen.";
        assert_eq!(said(&[("tiny-batches", Some("t"))], |_, _| {}), [headline, FIX]);
    }

    #[test]
    fn a_quota_or_an_injected_fault_is_not_blamed_on_the_application() {
        for (rule, label) in [("throttled", "LIMIT "), (Fault::RULE, "WEIR ")] {
            assert!(said(&[(rule, None)], |_, _| {})[0].starts_with(label), "{rule}");
        }
    }

    #[test]
    fn a_finding_that_has_ended_is_no_verdict() {
        let end = |status: &mut Status, _| status.findings[0].until = Some("then".into());
        assert!(said(&[("tiny-batches", None)], end).is_empty());
    }

    #[test]
    fn an_error_that_the_doctor_also_found_is_said_once() {
        for (rule, error, topic) in [
            ("missing-topic", "UNKNOWN_TOPIC_OR_PARTITION", Some("t")),
            ("not-authorized", "TOPIC_AUTHORIZATION_FAILED", Some("t")),
            ("not-authorized", "GROUP_AUTHORIZATION_FAILED", None),
            ("login-failed", "SASL_AUTHENTICATION_FAILED", None),
        ] {
            let said = said(&[(rule, topic)], refused(error, topic));
            assert!(said[0].starts_with(&format!("APPLICATION  app gets {error}")), "{said:?}");
            assert_eq!(said[1..], [FIX]);
        }
    }

    #[test]
    fn a_stuck_or_throttled_client_is_said_once() {
        let stuck = said(&[("stuck-consumer", Some("t"))], |s, _| s.connections[0].lag = Some(9));
        assert_eq!(stuck, ["APPLICATION  app is not fetching, with 9 records waiting", FIX]);

        let held = said(&[("throttled", None)], |s, _| s.connections[0].throttled = true);
        assert!(held[0].contains("broker 1 is throttling app") && held[1..] == [FIX], "{held:?}");
    }

    #[test]
    fn a_finding_about_another_topic_client_or_rule_is_kept() {
        let denied = refused("TOPIC_AUTHORIZATION_FAILED", Some("t"));
        for found in
            [("not-authorized", Some("u")), ("not-authorized", None), ("missing-topic", Some("t"))]
        {
            assert_eq!(said(&[found], &denied).len(), 3, "{found:?}");
        }
        let said = said(&[("not-authorized", Some("t"))], |status, second| {
            denied(status, second);
            status.findings[0].client_id = Some("other".into());
        });
        assert_eq!(said.len(), 3);
    }
}
