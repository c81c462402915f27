//! Compiling a grammar with options.

use serde_json::Value;

use super::lark::Lark;
use super::recent::{self, Source};
use super::rules::Rules;
use super::schema::{self, SchemaOptions};
use super::{Form, Grammar, gbnf};
use crate::error::Result;
use crate::limits::{Limit, Limits};

/// Compiles grammars with options; see [`Grammar::builder`]. Each method that makes a grammar
/// is described under the same name on [`Grammar`].
#[derive(Clone, Debug)]
#[must_use]
pub struct GrammarBuilder {
    pub(super) limits: Limits,
    start_rule: String,
    pub(crate) schema_options: SchemaOptions,
}

impl Default for GrammarBuilder {
    fn default() -> Self {
        Self {
            limits: Limits::default(),
            start_rule: "root".into(),
            schema_options: SchemaOptions::default(),
        }
    }
}

impl GrammarBuilder {
    /// Sets the limits on compiling the grammar, and on the matchers that run it.
    pub fn limits(mut self, limits: Limits) -> Self {
        self.limits = limits;
        self
    }

    /// Names the GBNF rule that a whole text matches. Default: `root`.
    pub fn start_rule(mut self, name: &str) -> Self {
        self.start_rule = name.into();
        self
    }

    /// Sets how a JSON Schema is read and spelled.
    pub fn schema_options(mut self, options: SchemaOptions) -> Self {
        self.schema_options = options;
        self
    }

    /// See [`Grammar::json_schema`].
    pub fn json_schema(&self, schema: &Value) -> Result<Grammar> {
        let SchemaOptions { key_order, whitespace, strict, ref documents } = self.schema_options;
        let mut outline = Vec::with_capacity(4096);
        recent::write_outline(schema, &mut outline);
        for (uri, document) in documents {
            recent::write_outline(&uri.as_str().into(), &mut outline);
            recent::write_outline(document, &mut outline);
        }
        self.limits.check(Limit::SourceBytes, outline.len())?;
        outline.shrink_to_fit();
        let source = Source::Schema { outline, key_order, whitespace, strict };
        recent::find_or(source, self.limits, || self.compile_schema(schema))
    }

    fn compile_schema(&self, schema: &Value) -> Result<Grammar> {
        let (mut rules, mut warnings) = (Rules::new(self.limits), Vec::new());
        rules.start = schema::lower_into(&mut rules, schema, &self.schema_options, &mut warnings)?;
        if rules.rules().is_empty() {
            // Lints tell a schema from a regex by its rules.
            rules.start = rules.named("schema", None, rules.start);
        }
        rules.greedy_safe = true;
        Grammar::from_rules(rules, warnings)
    }

    /// See [`Grammar::gbnf`].
    pub fn gbnf(&self, source: &str) -> Result<Grammar> {
        self.limits.check(Limit::SourceBytes, source.len())?;
        let key = Source::Gbnf { text: source.into(), start_rule: self.start_rule.clone() };
        recent::find_or(key, self.limits, || {
            let (rules, warnings) = gbnf::parse(source, &self.start_rule, self.limits)?;
            Grammar::from_rules(rules, warnings)
        })
    }

    /// See [`Grammar::lark`].
    pub fn lark(&self, source: &str) -> Result<Grammar> {
        self.limits.check(Limit::SourceBytes, source.len())?;
        let (lark, warnings) = Lark::new(source, self.limits)?;
        Ok(Grammar { form: Form::Lark(lark.into()), warnings: warnings.into() })
    }

    /// See [`Grammar::regex`].
    pub fn regex(&self, pattern: &str) -> Result<Grammar> {
        self.limits.check(Limit::SourceBytes, pattern.len())?;
        recent::find_or(Source::Regex(pattern.into()), self.limits, || {
            let mut rules = Rules::new(self.limits);
            let rx = rules.regexes.parse(pattern)?;
            rules.start = rules.text(rx);
            rules.greedy_safe = true;
            Grammar::from_rules(rules, Vec::new())
        })
    }

    /// See [`Grammar::parse`].
    pub fn parse(&self, source: &str) -> Result<Grammar> {
        if source.trim_start_matches('\u{FEFF}').trim_start().starts_with("%llguidance") {
            self.lark(source)
        } else {
            self.gbnf(source)
        }
    }
}
