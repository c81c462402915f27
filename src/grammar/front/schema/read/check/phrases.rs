//! The words for a keyword that refuses a value.

use crate::grammar::front::schema::keywords::Keyword;
use crate::grammar::ir::marks::excerpt;
use crate::json::Json;

/// The most entries of a list that are written out.
const LISTED: usize = 20;

/// What is wrong with a value that the keyword `name` refuses, whose own value is `bound`.
pub(crate) fn phrase(name: &str, bound: &Json) -> String {
    let Some(keyword) = Keyword::parse(name) else { return format!("refused by {name}") };
    let how = match keyword {
        Keyword::Maximum => "over",
        Keyword::Minimum => "under",
        Keyword::ExclusiveMaximum => "not under",
        Keyword::ExclusiveMinimum => "not over",
        Keyword::MultipleOf => "not divisible by",
        Keyword::MaxLength => "longer than",
        Keyword::MinLength => "shorter than",
        Keyword::MaxItems => "more items than",
        Keyword::MinItems => "fewer items than",
        Keyword::MaxProperties => "more keys than",
        Keyword::MinProperties => "fewer keys than",
        Keyword::MaxContains => "more matching items than",
        Keyword::MinContains => "fewer matching items than",
        Keyword::Contains => return "no item matches the schema under contains".into(),
        Keyword::Pattern => {
            return format!(
                "doesn't match the pattern {}",
                excerpt(bound.as_str().unwrap_or_default())
            );
        }
        Keyword::Format => {
            return format!("not of the format {}", excerpt(bound.as_str().unwrap_or_default()));
        }
        Keyword::Type => return format!("not of the type {}", either(&allowed(keyword, bound))),
        Keyword::Enum => return format!("not in the enum: {}", either(&allowed(keyword, bound))),
        Keyword::Const => return format!("not the const {}", shown(bound)),
        Keyword::Not => return format!("excluded by not: {}", shown(bound)),
        Keyword::Quote => return "not in the source, which x-quote takes it from".into(),
        _ => return format!("refused by {name}"),
    };
    format!("{how} the {name} of {}", shown(bound))
}

/// The names of the types, or the values, that a keyword lists. There may be more.
pub(super) fn allowed(keyword: Keyword, listed: &Json) -> Vec<String> {
    let members = listed
        .as_array()
        .map_or(std::slice::from_ref(listed), Vec::as_slice)
        .iter()
        .take(LISTED + 2);
    match keyword {
        Keyword::Type => members.filter_map(Json::as_str).map(excerpt).collect(),
        Keyword::Enum => members.map(shown).collect(),
        Keyword::Const => vec![shown(listed)],
        _ => Vec::new(),
    }
}

/// A value on one line, cut short.
pub(super) fn shown(value: &Json) -> String {
    excerpt(&value.to_string())
}

/// Such as `a, b or c`.
pub(crate) fn either(entries: &[String]) -> String {
    match entries {
        [] => String::new(),
        [only] => only.clone(),
        _ if entries.len() > LISTED + 1 => format!("{} or others", entries[..LISTED].join(", ")),
        [others @ .., last] => format!("{} or {last}", others.join(", ")),
    }
}
