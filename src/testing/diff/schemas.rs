//! Compares two JSON Schemas by their values.

use super::{Diff, higher};
use crate::error::{ErrorKind, Result};
use crate::grammar::GrammarBuilder;
use crate::grammar::front::schema::{Input, compare};
use crate::json::Json;

/// [`diff`](super::diff) for two schemas that are not compiled. So it also takes a schema that nothing
/// satisfies, or that has a part which can't be enforced. Each builder gives its schema's limits, documents and
/// sources.
///
/// ```
/// use tokenmask::testing::{Verdict, diff_schemas};
///
/// let old = r#"{"properties": {"twice": {"pattern": "(.)\\1"}}}"#.parse()?;
/// let new = r#"{"properties": {"twice": {"pattern": "(.)\\1"}}, "required": ["id"]}"#.parse()?;
/// let builder = tokenmask::Grammar::builder();
/// assert_eq!(diff_schemas((&old, &builder), (&new, &builder))?.verdict, Verdict::Narrower);
/// # Ok::<(), tokenmask::Error>(())
/// ```
///
/// # Errors
///
/// [`ErrorKind::InvalidGrammar`] for a malformed schema, [`ErrorKind::Unsupported`] for one whose draft or
/// `propertyNames` can't be read, and [`ErrorKind::Cancelled`].
pub fn diff_schemas(old: (&Json, &GrammarBuilder), new: (&Json, &GrammarBuilder)) -> Result<Diff> {
    let compared = old.1.with_documents(|old_documents| {
        new.1.with_documents(|new_documents| {
            let inputs = [(old, old_documents), (new, new_documents)].map(
                |((schema, builder), documents)| Input {
                    schema,
                    documents,
                    options: &builder.schema_options,
                },
            );
            compare(inputs, higher(old.1.limits, new.1.limits))
        })
    });
    match compared {
        Err(error) if error.kind() == ErrorKind::Limit => Ok(Diff::unknown(&error)),
        other => other.map(Diff::of),
    }
}
