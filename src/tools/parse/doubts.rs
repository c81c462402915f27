//! Settles an unquoted value whose type depends on the call's other arguments.
//!
//! Under a `oneOf`, `12` may be a number if `kind` is `count`, and a string if `kind` is `code`.
//! `kind` may come later, so such a value is a *doubt* until the arguments are complete.

use std::ops::Range;

use crate::grammar::Grammar;
use crate::json::Json;
use crate::tools::kinds::KindsByName;
use crate::tools::{argument_options, matches};

/// A value that has been read as a word or a number, and may be a string.
#[derive(Clone, Debug)]
pub(super) struct Doubt {
    pub(super) name: String,
    /// What the model wrote.
    pub(super) text: String,
    /// Where the value is in the arguments' JSON.
    pub(super) range: Range<usize>,
}

/// The first reading of the arguments that the schema allows: `json` as it is, or as one of the
/// schema's shapes would read it. `None` if there is none.
pub(super) fn settle(
    json: &str,
    doubts: &[Doubt],
    kinds: &KindsByName,
    schema: &Json,
) -> Option<String> {
    let in_shape = |shape: usize| {
        let mut reading = json.to_owned();
        for Doubt { name, text, range } in doubts.iter().rev() {
            if kinds.is_string_in(shape, name, text) {
                reading.replace_range(range.clone(), &Json::from(&text[..]).to_string());
            }
        }
        reading
    };
    let mut readings = indexmap::IndexSet::from([json.to_owned()]);
    readings.extend((0..kinds.shape_count()).map(in_shape));
    let grammar = Grammar::builder()
        .schema_options(argument_options(&kinds.sources))
        .parsed_schema(schema)
        .ok()?;
    readings.into_iter().find(|reading| matches(&grammar, reading))
}
