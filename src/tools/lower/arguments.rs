//! From a schema to the rules for arguments in one format's style.

use super::tagged;
use crate::error::{Result, Warning};
use crate::grammar::front::markers::Markers;
use crate::grammar::front::schema::{self, Input, Whitespace};
use crate::grammar::ir::rules::ExprId;
use crate::tools::layout::{KEY_PART_ENDS, Notation, Style};

/// A pattern for the keys that need no quotes, where keys have none. After a colon they have only
/// words, as in `dc:title`, and `quote` could be the start of a value there.
fn bare_keys(quote: &str) -> String {
    let ends = KEY_PART_ENDS.chars().chain(quote.chars().take(1));
    let ends: String = ends.map(|end| format!(r"\x{{{:x}}}", u32::from(end))).collect();
    format!(r#"[^:"}}\s]([^:]*[^:\s])?(:[^{ends}]*)*"#)
}

impl Style {
    pub(super) fn lower(
        &self,
        markers: &mut Markers<'_>,
        input: Input<'_>,
        warnings: &mut Vec<Warning>,
    ) -> Result<ExprId> {
        let mut options = input.options.clone();
        let notation = match &self.notation {
            Notation::Json => schema::Notation::Json,
            Notation::Python => schema::Notation::Python,
            Notation::Delimited(quote) => {
                // Whitespace beside a key with no quotes would be a part of it.
                options = options.whitespace(Whitespace::Compact);
                let keys =
                    markers.rules.regexes.parse(&bare_keys(quote), &mut markers.rules.fuel)?;
                let first = quote.chars().take(1).collect::<String>();
                schema::Notation::Delimited {
                    quote: markers.exact(quote)?,
                    strings: markers.ending_at(quote),
                    bare_keys: markers.not_starting_with(keys, &first),
                }
            }
        };
        let input = Input { options: &options, ..input };
        match &self.tags {
            None => schema::lower_object_into(markers.rules, input, notation, warnings),
            Some(tags) => {
                let shapes = schema::arguments_into(markers.rules, input, notation, warnings)?;
                tagged::lower(markers, tags, &self.notation, &shapes, warnings)
            }
        }
    }
}
