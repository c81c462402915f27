//! A grammar's rules as its author wrote them, for sampling, coverage, lints and explanations.
//!
//! The rules that a matcher runs have lost what those need. Lark's are cut up by its lexer, a regular
//! expression is one terminal, and no alternative knows its place. So the source is read once more.
//!
//! The result may match more texts than the grammar does: it has no lexer, and a schema's keys come in any order.
//! Whoever makes a text from it must ask a matcher.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::front::embed::{embed, lifted_rules};
use super::front::schema::{self, Input};
use super::front::{gbnf, lark, pattern, python_lark};
use super::ir::regex::Rx;
use super::ir::rules::{ExprId, Rules};
use super::literals::without_escapes;
use super::{Dialect, Form, Grammar, GrammarBuilder, GrammarKind, KeyOrder};
use crate::error::Result;

/// The GBNF, Lark or pattern that a grammar was compiled from.
pub(super) struct SourceText {
    kind: GrammarKind,
    text: String,
    builder: GrammarBuilder,
    /// The text in which to look for the names of special tokens; see [`super::literals`].
    pub(super) unescaped: String,
}

pub(crate) struct Written {
    pub(crate) rules: Rules,
    pub(crate) lexer: Lexer,
    /// The references to Lark's named terminals, with what they match. A lexer reads each as a whole.
    pub(crate) terminals: FxHashMap<ExprId, Rx>,
    /// The grammar takes the members of an unordered set only in the order in which they are listed.
    pub(crate) keeps_order: bool,
}

/// How a text is cut into terminals.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Lexer {
    /// In every way.
    None,
    /// Each terminal takes its longest match, which is nearly always what Python's Lark does.
    EachLongest,
    /// Only the terminals with the longest match of all are taken, as in llguidance.
    Longest,
}

impl From<Rules> for Written {
    fn from(rules: Rules) -> Self {
        Self { rules, lexer: Lexer::None, terminals: FxHashMap::default(), keeps_order: false }
    }
}

impl Written {
    /// Whether these rules were read from a text, so that each has its place there.
    pub(crate) fn is_from_text(&self) -> bool {
        self.rules.marks.is_some()
    }
}

impl GrammarBuilder {
    /// Notes the source that `grammar` was just compiled from.
    pub(super) fn with_source(&self, grammar: Grammar, kind: GrammarKind, text: &str) -> Grammar {
        let (builder, unescaped) = (self.clone(), without_escapes(text));
        let source = SourceText { kind, text: text.into(), builder, unescaped };
        Grammar { source: Some(Arc::new(source)), ..grammar }
    }
}

impl Grammar {
    /// Whether it names a model's tokens, which its texts as written can't show.
    pub(crate) fn names_tokens(&self) -> bool {
        match &self.form {
            Form::Program(program) => !program.tokens.is_empty(),
            Form::Lark(lark) => lark.names_tokens,
        }
    }

    /// The rules as written or, failing that, as they are run. `None` for Lark that only llguidance can follow.
    pub(crate) fn as_written(&self) -> Option<Written> {
        let reread = match &self.source {
            Some(source) => source.read(self).ok(),
            None => self.in_any_order(),
        };
        reread.or_else(|| match &self.form {
            Form::Program(program) => Some(program.rules.clone().into()),
            Form::Lark(lark) => lifted_rules(lark).ok().map(Written::from),
        })
    }

    /// A schema's rules with each object as a set of entries. In their own order, the entries are a chain of choices.
    fn in_any_order(&self) -> Option<Written> {
        let read = |input: Input<'_>| {
            let keeps_order = input.options.spelling().key_order == KeyOrder::Schema;
            let options = &match keeps_order {
                true => input.options.clone().key_order(KeyOrder::Any),
                false => input.options.clone(),
            };
            let mut rules = Rules::with_recipe(self.limits());
            let start =
                schema::lower_into(&mut rules, Input { options, ..input }, &mut Vec::new())?;
            rules.start = rules.named("schema", None, start);
            Ok(Written { keeps_order, ..rules.into() })
        };
        self.with_schema_input(read)?.ok()
    }
}

impl SourceText {
    fn read(&self, grammar: &Grammar) -> Result<Written> {
        let Self { text, builder, .. } = self;
        let (rules, start) =
            (Rules::new(builder.limits).keeping_marks(), builder.start_rule.as_deref());
        match (self.kind, &grammar.form) {
            (GrammarKind::Gbnf, _) => {
                Ok(gbnf::parse(text, start.unwrap_or("root"), rules)?.0.into())
            }
            (GrammarKind::Regex, _) => {
                pattern::written::read(text, builder.dialect == Dialect::Python, rules)
                    .map(Written::from)
            }
            (_, Form::Program(program)) if program.rules.is_from_lark => {
                python_lark::written::read(text, start, builder.import_folder.as_deref(), rules)
            }
            _ => {
                let schema = |rules: &mut Rules, text: &str| {
                    embed(rules, &builder.one_schema(text)?, |_, rx| rx)
                };
                lark::written::read(text, start, rules, &schema)
            }
        }
    }
}
