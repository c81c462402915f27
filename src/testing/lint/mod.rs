//! Findings about a grammar that compiles, but will serve a model badly.

mod ambiguity;
mod duplicates;
mod probes;
pub(super) mod rules;
mod spelling;

use crate::error::{Result, Warning};
use crate::grammar::Grammar;
use crate::matcher::Matcher;
use crate::vocab::Vocabulary;

/// Looks for faults that compiling doesn't stop at, beyond [`Grammar::warnings`].
///
/// In GBNF, regexes and Python's Lark: rules that are never used or can never finish, whitespace or digits with
/// no bound, and text that is matched one character at a time. In llguidance's Lark, by seeded walks: dead ends,
/// with a text that leads there, and whitespace or digits with no bound. The walks' work is bounded,
/// and a finding says so if they had to stop early.
///
/// In GBNF and Lark, ambiguity, with a text and its two readings. The search tries short texts of each rule, so it can
/// miss some. In every kind of grammar, alternatives that are written twice.
///
/// ```
/// let grammar = tokenmask::Grammar::gbnf("root ::= [0-9]{1,3}\nspare ::= \"x\"")?;
/// let findings = tokenmask::testing::lint(&grammar)?;
/// assert_eq!(findings[0].to_string(), "at line 2, column 1: the rule `spare` is never used");
/// # Ok::<(), tokenmask::Error>(())
/// ```
///
/// # Errors
///
/// Those of a [`Matcher`] that follows the walks.
pub fn lint(grammar: &Grammar) -> Result<Vec<Warning>> {
    let mut findings =
        grammar.rules().map_or_else(|| probes::lint(grammar), |rules| Ok(rules::lint(rules)))?;
    match grammar.schema() {
        Some(schema) => findings.extend(duplicates::in_schema(schema)),
        None => {
            let duplicates =
                grammar.as_written().map(|it| duplicates::in_rules(&it.rules)).unwrap_or_default();
            findings.extend(ambiguity::lint(grammar, &duplicates)?);
            findings.extend(duplicates.into_iter().map(|it| it.finding));
        }
    }
    Ok(findings)
}

/// Looks for characters that a grammar asks for and a model's vocabulary can't spell. Generation
/// meets a dead end at such a character, or never takes the way that needs it.
///
/// # Errors
///
/// As for [`Matcher::new`].
pub fn lint_vocabulary(grammar: &Grammar, vocabulary: &Vocabulary) -> Result<Vec<Warning>> {
    Matcher::new(vocabulary, grammar)?;
    spelling::lint(grammar, vocabulary)
}
