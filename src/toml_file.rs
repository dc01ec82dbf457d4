//! A TOML file whose errors name a line, and never quote one: it might hold a secret.

use anyhow::{Result, anyhow};
use toml::Spanned;
use toml::de::DeTable;

use crate::text;

pub(crate) struct TomlFile<'a>(pub &'a str);

impl<'a> TomlFile<'a> {
    pub fn table(&self) -> Result<DeTable<'a>> {
        DeTable::parse(self.0).map(Spanned::into_inner).map_err(|error| {
            let number = self.line_at(error.span().map_or(0, |span| span.start));
            let line = self.0.lines().nth(number - 1).unwrap_or_default();
            anyhow!("line {number} is not TOML: {}{}", error.message(), unseen_cause(line))
        })
    }

    pub fn line_of<T>(&self, item: &Spanned<T>) -> usize {
        self.line_at(item.span().start)
    }

    fn line_at(&self, position: usize) -> usize {
        self.0.get(..position).unwrap_or_default().matches('\n').count() + 1
    }
}

/// What is wrong with a line that may look right in an editor.
fn unseen_cause(line: &str) -> &'static str {
    if text::is_damaged(line) || line.contains('\0') {
        ", and the file must be saved as UTF-8"
    } else if line.contains(|c: char| c.is_whitespace() && !c.is_ascii()) {
        ": replace its no-break spaces with plain ones"
    } else {
        ""
    }
}
