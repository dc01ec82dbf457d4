//! Which clients come first when a broker is busy.

use clap::ValueEnum;

use crate::pattern::ClientRule;
use crate::setting::Reloads;

#[derive(Clone, Debug, clap::Args)]
pub(crate) struct PrioritySettings {
    /// Make matching client ids high, normal or background, as in 'backfill-*=background'
    /// or 'principal:etl=background'. Background clients take only a broker's spare capacity (repeatable)
    #[arg(long, value_name = "PATTERN=CLASS", value_delimiter = ',', value_parser = rule, add = Reloads)]
    priority: Vec<ClientRule<Priority>>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, ValueEnum)]
pub(crate) enum Priority {
    High,
    #[default]
    Normal,
    Background,
}

impl PrioritySettings {
    pub fn of(&self, client_id: &str, principal: Option<&str>) -> Priority {
        let best = ClientRule::best(&self.priority, client_id, principal, |class| class);
        best.map_or(Priority::Normal, |(_, class)| class)
    }
}

impl Priority {
    /// Each class gets sixteen times the bytes of the next, so that none is ever shut out.
    pub(super) fn weight(self) -> u32 {
        match self {
            Self::High => 256,
            Self::Normal => 16,
            Self::Background => 1,
        }
    }

    pub fn label(self) -> &'static str {
        match self {
            Self::High => "high",
            Self::Normal => "normal",
            Self::Background => "background",
        }
    }
}

fn rule(text: &str) -> Result<ClientRule<Priority>, String> {
    ClientRule::parse(text, |class| {
        Priority::from_str(class, true).map_err(|_| {
            "write PATTERN=CLASS with high, normal or background, such as backfill-*=background"
                .to_owned()
        })
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_most_specific_rule_gives_the_class() {
        let rules = ["batch-*=background", "batch-billing = High", "*-east-=high"];
        let settings = PrioritySettings { priority: rules.map(|it| rule(it).unwrap()).into() };
        let classes =
            ["web", "batch-1", "batch-billing", "batch-x-east-"].map(|id| settings.of(id, None));
        assert_eq!(classes.map(Priority::label), ["normal", "background", "high", "background"]);
        assert!(rule("batch=low").unwrap_err().contains("high, normal or background"));
    }
}
