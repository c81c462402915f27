//! Why a schema's grammar refuses a text: a keyword, or the order of keys.

use indexmap::IndexSet;

use super::Reason;
use super::cut::Cut;
use crate::error::Result;
use crate::grammar::front::schema::{Checker, Input, Open, Visit, with_checker};
use crate::grammar::ir::marks::excerpt;
use crate::grammar::{Grammar, KeyOrder};
use crate::json::Json;

/// The reason, if it is more than syntax, and the pointer of the container that the text is in at `offset`. It gives
/// `None` for any other grammar.
pub(super) fn explain(
    grammar: &Grammar,
    text: &str,
    offset: usize,
) -> Option<(Option<Reason>, String)> {
    let explain = |input: Input<'_>| {
        let (cut, order) = (Cut::new(text, offset), input.options.spelling().key_order);
        let reason =
            with_checker(input, grammar.limits(), |checker| find(checker, &cut, text, order));
        Ok((reason.ok().flatten(), cut.container))
    };
    grammar.with_schema_input(explain)?.ok()
}

fn find(
    checker: &mut Checker<'_>,
    cut: &Cut,
    text: &str,
    order: KeyOrder,
) -> Result<Option<Reason>> {
    let Some(start) = &cut.value else { return Ok(None) };
    let about = |pointer: &str, message| Reason {
        message,
        pointer: Some(pointer.into()),
        ..Reason::default()
    };
    if let Some((key, _)) = cut.key.as_ref().filter(|(key, earlier)| earlier.contains(key)) {
        return Ok(Some(about(&cut.container, format!("the key {} is repeated", shown(key)))));
    }
    let found = checker.check(start, cut.open)?;
    if let Some(fault) = found.faults.into_iter().next() {
        return Ok(Some(fault.into()));
    }
    let whole = Json::parse_output(text).ok();
    let faults = whole
        .as_ref()
        .map(|it| checker.check(it, Open::NONE))
        .transpose()?
        .unwrap_or_default()
        .faults;
    if let Some((key, earlier)) = &cut.key {
        let keys = Keys::of(found.visits.iter().filter(|visit| visit.pointer == cut.container));
        if checker.is_strict() && !keys.declared.is_empty() && !keys.declared.contains(&**key) {
            let message = format!(
                "the key {} is not among the properties, and objects are closed",
                shown(key)
            );
            return Ok(Some(about(&cut.container, message)));
        } else if let Some(message) = keys.misplaced(key, earlier, order) {
            let missing = faults
                .into_iter()
                .find(|it| it.keyword == "required" && it.pointer == cut.container);
            return Ok(Some(missing.map_or_else(|| about(&cut.container, message), Reason::from)));
        }
    }
    // The grammar can tell early that a keyword is going to fail, as when only one item is left for `contains`.
    let is_around =
        |pointer: &str| format!("{}/", cut.container).starts_with(&format!("{pointer}/"));
    let is_near =
        |pointer: &str| is_around(pointer.rsplit_once('/').map_or("", |(outer, _)| outer));
    if let Some(fault) = faults.into_iter().find(|it| is_near(&it.pointer)) {
        return Ok(Some(fault.into()));
    }
    Ok(cut.number.as_ref().filter(|_| whole.is_some()).map(|(number, pointer)| {
        about(
            pointer,
            format!("the value is allowed, but not when it is written as {}", excerpt(number)),
        )
    }))
}

fn shown(key: &str) -> String {
    excerpt(&Json::from(key).to_string())
}

/// What the subschemas of one object say of its keys.
#[derive(Default)]
struct Keys<'a> {
    declared: IndexSet<&'a str>,
    required: IndexSet<&'a str>,
}

impl<'a> Keys<'a> {
    fn of<'v>(visits: impl Iterator<Item = &'v Visit<'a>>) -> Self
    where
        'a: 'v,
    {
        let mut keys = Self::default();
        for Visit { schema, .. } in visits {
            keys.declared.extend(
                schema["properties"].as_object().into_iter().flatten().map(|(key, _)| key.as_str()),
            );
            keys.required.extend(schema["required"].children().filter_map(Json::as_str));
        }
        if !keys.declared.is_empty() {
            keys.declared.extend(keys.required.iter().copied());
        }
        keys
    }

    /// What is wrong with the place of `key`, after the `earlier` ones.
    fn misplaced(&self, key: &str, earlier: &[String], order: KeyOrder) -> Option<String> {
        let rank = |key: &str| self.declared.get_index_of(key).unwrap_or(usize::MAX);
        let is_bound = |key: &str| {
            order == KeyOrder::Schema || order == KeyOrder::Required && self.required.contains(key)
        };
        let is_skipped =
            |other: &str| rank(other) < rank(key) && !earlier.iter().any(|it| it == other);
        let skipped = self.declared.iter().find(|it| self.required.contains(*it) && is_skipped(it));
        let (how, other) = match skipped {
            _ if !is_bound(key) => return None,
            Some(&other) => ("after the required key", other),
            None => ("before", &**earlier.iter().find(|it| is_bound(it) && rank(it) > rank(key))?),
        };
        Some(format!("the key {} is out of order: it must come {how} {}", shown(key), shown(other)))
    }
}
