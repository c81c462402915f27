//! Texts, characters and lists, as reports show them.

use crate::grammar::front::schema::either;
use crate::grammar::ir::regex::CharSet;

/// A text between single quotes, with escapes for what a terminal would not show.
pub(super) fn quoted(text: &str) -> String {
    format!(
        "'{}'",
        text.split('"').map(|it| it.escape_debug().to_string()).collect::<Vec<_>>().join("\"")
    )
}

/// Names the members of a set, with runs as ranges.
pub(super) fn members(set: &CharSet) -> Vec<String> {
    let name = |code| quoted(&String::from_iter(char::from_u32(code)));
    let printable = CharSet::new([(0x21, 0x7E)]);
    let missing = printable.minus(set);
    if set.width() > 1000 && missing.width() <= 8 {
        let but = either(&members(&missing));
        return vec![if but.is_empty() {
            "any character".into()
        } else {
            format!("a character other than {but}")
        }];
    }
    let others = set.minus(&CharSet::new([(0, 0x7F)]));
    let named = if others.ranges().len() > 4 { set.minus(&others) } else { set.clone() };
    let mut names = Vec::new();
    for &(low, high) in named.ranges() {
        match high - low {
            0 | 1 => names.extend((low..=high).map(name)),
            _ => names.push(format!("{} to {}", name(low), name(high))),
        }
    }
    names.extend((named != *set).then(|| "certain non-ASCII characters".into()));
    names
}

/// A set as a grammar would write it, such as `[^"\\]`. A long one is cut short.
pub(super) fn class(set: &CharSet) -> String {
    let rest = set.complement();
    let (sign, listed) = if rest.width() < set.width() { ("^", &rest) } else { ("", set) };
    let name = |code| match char::from_u32(code).unwrap_or_default() {
        symbol @ ('"' | '\'') => symbol.to_string(),
        symbol @ ('-' | ']' | '^') => format!("\\{symbol}"),
        symbol => symbol.escape_debug().to_string(),
    };
    let ranges = listed.ranges().iter().take(8).map(|&(low, high)| match high - low {
        0 => name(low),
        1 => name(low) + &name(high),
        _ => format!("{}-{}", name(low), name(high)),
    });
    let more = if listed.ranges().len() > 8 { "…" } else { "" };
    if rest.is_empty() {
        ".".into()
    } else {
        format!("[{sign}{}{more}]", String::from_iter(ranges))
    }
}
