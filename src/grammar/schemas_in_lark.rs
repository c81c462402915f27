//! `%json` in llguidance's dialect of Lark, through our own front end for schemas.
//!
//! llguidance reads the rest of the grammar, with a stand-in for each schema. There are two kinds:
//!
//! - If the rest needs no greedy lexer, it becomes rules. The stand-in is then a character that no text
//!   has, and the schema's rules take its place. That works for every schema.
//! - Otherwise the stand-in is the schema exported as Lark, and what can't be exported is refused.

use std::ops::Range;

use super::front::embed::embed;
use super::front::lark::{self, StandIn};
use super::intern::{self, Source};
use super::ir::rules::{Expr, ExprId, Rules};
use super::{Grammar, GrammarBuilder, KeyOrder, Whitespace};
use crate::error::{Error, ErrorKind, Place, Result, Warning};
use crate::json::Json;
use crate::limits::Limit;

/// The characters that stand in for schemas, which are for private use.
const STAND_INS: Range<char> = '\u{10_0000}'..'\u{10_FFFE}';

/// The steps of work for even the smallest schema: to copy or export it, and for llguidance to read its stand-in.
const WORK_PER_SCHEMA: usize = 15_000;

/// A compiled schema, and the offset of its `%json` in the source.
type Schema = (usize, Grammar);

impl GrammarBuilder {
    pub(super) fn lark_with_schemas(&self, source: &str) -> Result<Grammar> {
        let options = self.with_documents(|it| self.schema_source(&Json::Null, Vec::new(), it))?;
        let (text, start_rule) = (source.into(), self.start_rule.clone());
        let key = Source::Lark { text, start_rule, schemas: Some(options.into()) };
        let grammar = intern::find_or(key, self.limits, || {
            let (schemas, mut warnings) = self.compile_schemas(source)?;
            // Rules have no ignored text at their very end, so the export is closer to such a grammar.
            let exported = source.contains("%ignore").then(|| self.with_exports(source, &schemas));
            let grammar = match exported {
                Some(Ok(grammar)) => grammar,
                _ => match self.with_rules(source, &schemas)? {
                    Some(grammar) => grammar,
                    None => exported.unwrap_or_else(|| self.with_exports(source, &schemas))?,
                },
            };
            warnings.extend_from_slice(grammar.warnings());
            Ok(Grammar { warnings: warnings.into(), ..grammar })
        })?;
        if self.schema_options.is_for_generating {
            return Ok(grammar);
        }
        let (builder, source) = (self.clone().for_generating(), source.to_owned());
        Ok(grammar.with_recipe(move |_| builder.lark(&source)))
    }

    fn compile_schemas(&self, source: &str) -> Result<(Vec<Schema>, Vec<Warning>)> {
        let (mut schemas, mut warnings) = (Vec::new(), Vec::new());
        let mut fuel = self.limits.fuel(Limit::CompileWork);
        for (span, text) in lark::schemas_in(source) {
            fuel.spend(WORK_PER_SCHEMA)?;
            let grammar = self.one_schema(text).map_err(|it| in_source(it, source, span.start))?;
            // Finding a warning's line takes a pass over the source.
            fuel.spend(grammar.warnings().len() * (span.start / 64))?;
            fuel.spend(grammar.rules().map_or(0, |rules| rules.fuel.spent() as usize))?;
            warnings.extend(grammar.warnings().iter().map(|warning| {
                let message = described(warning.message(), warning.place());
                Warning::new(message, Some(Place::in_text(source, span.start)))
            }));
            schemas.push((span.start, grammar));
        }
        Ok((schemas, warnings))
    }

    pub(super) fn one_schema(&self, text: &str) -> Result<Grammar> {
        let (mut schema, mut builder) = (self.parse_json(text)?, self.clone());
        let options = &mut builder.schema_options;
        // Lark can't say that optional keys may come anywhere, which is the default for generating.
        options.key_order.get_or_insert(KeyOrder::Schema);
        if let Some(own) = schema.as_object_mut().and_then(|it| it.shift_remove("x-guidance")) {
            options.whitespace = whitespace_of(&own)?.or(options.whitespace);
        }
        builder.parsed_schema(&schema)
    }

    /// `None` if the grammar around the schemas needs its lexer.
    fn with_rules(&self, source: &str, schemas: &[Schema]) -> Result<Option<Grammar>> {
        if schemas.len() > STAND_INS.count() {
            return Ok(None);
        }
        // A character may be part of a terminal, but a grammar may not. Here llguidance checks for that.
        let any = schemas.iter().map(|_| StandIn::Grammar("start: \"0\"".into()));
        self.read_lark(source, any.collect())?;
        let stand_ins = STAND_INS.take(schemas.len()).map(StandIn::Symbol).collect();
        let around = self.read_lark(source, stand_ins)?;
        let Ok(rules) = around.to_rules() else { return Ok(None) };
        let (mut rules, mut bodies) = (rules.into_owned(), Vec::new());
        let written = rules.exprs().len() as u32;
        for (_, schema) in schemas {
            let rule = rules.declare(Rules::SCHEMA, None);
            let body = embed(&mut rules, schema, |_, rx| rx)?;
            rules.define(rule, body);
            bodies.push(rule);
        }
        for id in (0..written).map(ExprId) {
            if let Expr::Text(rx) = *rules.expr(id)
                && let Some(symbol) = rules.regexes.as_set(rx).and_then(|set| set.single())
                && let Some(index) = (symbol as usize).checked_sub(STAND_INS.start as usize)
                && let Some(&rule) = bodies.get(index)
            {
                rules.replace(id, Expr::Rule(rule));
            }
        }
        rules.greedy_safe = false;
        Grammar::from_rules(rules, around.warnings().to_vec()).map(Some)
    }

    fn with_exports(&self, source: &str, schemas: &[Schema]) -> Result<Grammar> {
        let (mut stand_ins, mut fuel) = (Vec::new(), self.limits.fuel(Limit::CompileWork));
        for (offset, schema) in schemas {
            let text = schema.to_lark().map_err(|error| {
                match in_source(error, source, *offset) {
                error if error.kind() == ErrorKind::Unsupported => error.with_hint(
                    "it can be enforced if the grammar around it has no tokens and no lazy rules, \
                     and no terminal there can run on into the next",
                ),
                error => error,
            }
            })?;
            fuel.spend(text.len() * lark::WORK_PER_BYTE)?;
            stand_ins.push(StandIn::Grammar(text));
        }
        self.read_lark(source, stand_ins)
    }
}

/// The layout that llguidance's own options in a schema ask for, if they ask for one.
fn whitespace_of(options: &Json) -> Result<Option<Whitespace>> {
    let text = |name, default| options.get(name).map_or(Some(default), Json::as_str);
    let is_flexible = options.get("whitespace_flexible").map_or(Some(true), Json::as_bool);
    // The last two let llguidance pass over what it can't enforce. We enforce that, or refuse it.
    let known =
        ["item_separator", "key_separator", "whitespace_flexible", "coerce_one_of", "lenient"];
    let are_known =
        options.as_object().is_some_and(|it| it.keys().all(|key| known.contains(&&**key)));
    match (are_known, is_flexible, text("item_separator", ","), text("key_separator", ":")) {
        (true, Some(true), Some(","), Some(":")) => Ok(None),
        (true, Some(false), Some(","), Some(":")) => Ok(Some(Whitespace::Compact)),
        (true, Some(false), Some(", "), Some(": ")) => Ok(Some(Whitespace::Spaced)),
        _ => {
            Err(Error::new(ErrorKind::Unsupported, "these options of llguidance can't be enforced")
                .at(Place::in_json("/x-guidance"))
                .with_hint("leave them out, and choose the layout with the `whitespace` option"))
        }
    }
}

/// An error in a schema, as one at the `%json` that is `offset` bytes into the source.
fn in_source(error: Error, source: &str, offset: usize) -> Error {
    let message = described(error.message(), error.place());
    error.restated(message).at(Place::in_text(source, offset))
}

fn described(message: &str, place: Option<&Place>) -> String {
    let place = place.map(|place| format!(", at {place}")).unwrap_or_default();
    format!("in this schema{place}: {message}")
}
