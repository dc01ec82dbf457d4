//! The value of `sasl.jaas.config`: a login module, a control flag, and `name="value"` options.

use super::syntax::control_character;

const FORM: &str = "write it as `MODULE required name=\"value\" name=\"value\";`, \
    with a backslash at the end of each line but the last";

pub(super) struct Jaas {
    /// The class's name without its package.
    pub module: String,
    pub options: Vec<(String, String)>,
}

/// An error says how to mend the text, and quotes none of it.
pub(super) fn parse(text: &str) -> Result<Jaas, &'static str> {
    let mut rest = text;
    let module = word(&mut rest).rsplit('.').next().unwrap_or_default().to_owned();
    let flag = word(&mut rest).to_lowercase();
    if !["required", "requisite", "sufficient", "optional"].contains(&flag.as_str()) {
        return Err(FORM);
    }
    let mut options = Vec::new();
    loop {
        let name = word(&mut rest);
        if name.is_empty() {
            break;
        }
        rest = rest.trim_start().strip_prefix('=').ok_or(FORM)?.trim_start();
        options.push((name.to_owned(), value(&mut rest)?));
    }
    let rest = rest.trim_start_matches(|c: char| c == ';' || c.is_whitespace());
    if !rest.is_empty() && !rest.starts_with('#') && !rest.starts_with("//") {
        return Err("give one login module, and put nothing after its semicolon");
    }
    // The semicolon is often forgotten, but with no options either the line has been cut short.
    if options.is_empty() && !text.contains(';') {
        return Err(FORM);
    }
    Ok(Jaas { module, options })
}

fn word<'a>(rest: &mut &'a str) -> &'a str {
    *rest = rest.trim_start();
    while let Some((_comment, after)) = rest.strip_prefix("/*").and_then(|r| r.split_once("*/")) {
        *rest = after.trim_start();
    }
    take_until(rest, |c| c == '=' || ends_a_value(c))
}

fn value(rest: &mut &str) -> Result<String, &'static str> {
    let mut chars = rest.chars();
    let close = match chars.next() {
        Some(quote @ ('"' | '\'')) => quote,
        Some('“') => '”',
        Some('‘') => '’',
        _ => return Ok(take_until(rest, ends_a_value).to_owned()),
    };
    let unbalanced = "close each quoted value, and write a quote inside one as \\\\\"";
    let mut value = String::new();
    loop {
        match chars.next().ok_or(unbalanced)? {
            '\\' => value.push(control_character(chars.next().ok_or(unbalanced)?)),
            c if c == close => break,
            c => value.push(c),
        }
    }
    *rest = chars.as_str();
    // Java needs no space before the next option, and a continuation line often leaves none.
    let mut ahead = *rest;
    let next = word(&mut ahead);
    let option_follows = ahead.trim_start().starts_with('=');
    if next.is_empty() || option_follows { Ok(value) } else { Err(unbalanced) }
}

fn ends_a_value(c: char) -> bool {
    c == ';' || c.is_whitespace()
}

fn take_until<'a>(rest: &mut &'a str, ends: impl Fn(char) -> bool) -> &'a str {
    let taken;
    (taken, *rest) = rest.split_at(rest.find(ends).unwrap_or(rest.len()));
    taken
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(text: &str) -> Result<String, &'static str> {
        let Jaas { module, options } = parse(text)?;
        Ok(options.iter().fold(module, |all, (name, value)| format!("{all} {name}<{value}>")))
    }

    #[test]
    fn values_keep_what_their_quotes_hold() {
        for (text, meant) in [
            (r#"a.b.Plain required u="x" p="a;b=c d";"#, "Plain u<x> p<a;b=c d>"),
            (r#"Plain REQUIRED u = 'x'p='a"b\'c\\' ; # prod"#, r#"Plain u<x> p<a"b'c\>"#),
            ("Plain required u=x p=“y z”", "Plain u<x> p<y z>"),
            ("Plain required u='x' /* p='old' */ p='/*y*/' /**/;", "Plain u<x> p</*y*/>"),
            ("Iam required;", "Iam"),
        ] {
            assert_eq!(read(text).as_deref(), Ok(meant));
        }
    }

    #[test]
    fn a_broken_line_is_refused() {
        for text in [
            "",
            "Plain required",
            r#"Plain u="x";"#,
            r#"Plain required u="x" p;"#,
            r#"Plain required p="a"b";"#,
            r#"Plain required p="open;"#,
            "Plain required; Scram required;",
        ] {
            assert!(read(text).is_err(), "{text}");
        }
    }
}
