//! Compiling a grammar with options.

use std::path::PathBuf;
use std::sync::Arc;

use serde_json::Value;

use super::cache_key::CacheKey;
use super::dialect::Dialect;
use super::front::schema::{self, Document, Input, SchemaOptions};
use super::front::{gbnf, lark, structural_tag};
use super::intern::{self, Source};
use super::ir::rules::Rules;
use super::{Grammar, GrammarKind};
use crate::error::{Error, ErrorKind, Result, Warning};
use crate::json::Json;
use crate::limits::{Limit, Limits};
use crate::quotes::{SOURCE, Sources};

/// Compiles grammars with options; see [`Grammar::builder`]. Each method that makes a grammar
/// is described under the same name on [`Grammar`].
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct GrammarBuilder {
    pub(crate) limits: Limits,
    pub(super) start_rule: Option<String>,
    pub(super) dialect: Dialect,
    pub(super) import_folder: Option<PathBuf>,
    pub(crate) schema_options: SchemaOptions,
}

impl GrammarBuilder {
    /// Sets the limits on compiling the grammar, and on the matchers that run it.
    pub fn limits(mut self, limits: Limits) -> Self {
        self.limits = limits;
        self
    }

    /// Names the rule that a whole text matches. Default: `root` in GBNF, and `start` in Lark.
    pub fn start_rule(mut self, name: &str) -> Self {
        self.start_rule = Some(name.into());
        self
    }

    /// Sets whose meaning a Lark grammar or a regex has. Other kinds of grammar have no dialects,
    /// and Lark that starts with `%llguidance` is always llguidance's.
    pub fn dialect(mut self, dialect: Dialect) -> Self {
        self.dialect = dialect;
        self
    }

    /// Lets `%import`, in Python's dialect of Lark, read the `.lark` files in this folder and below
    /// it. By default no file is read, and only the standard modules can be imported.
    pub fn import_folder(mut self, folder: impl Into<PathBuf>) -> Self {
        self.import_folder = Some(folder.into());
        self
    }

    /// Sets how a JSON Schema is read and spelled.
    pub fn schema_options(mut self, options: SchemaOptions) -> Self {
        self.schema_options = options;
        self
    }

    /// The same options, with the [defaults for generating](SchemaOptions::for_generating).
    pub(crate) fn for_generating(self) -> Self {
        Self { schema_options: self.schema_options.for_generating(), ..self }
    }

    /// The same, with a request's messages for any `x-quote` that has no other source.
    pub(super) fn for_request(mut self, messages: &Sources) -> Self {
        self.schema_options.messages = messages.clone();
        self.for_generating()
    }

    /// See [`Grammar::compile`].
    pub fn compile(&self, kind: GrammarKind, source: &str) -> Result<Grammar> {
        match kind {
            GrammarKind::JsonSchema => self.shared_schema(&self.parse_json(source)?.into()),
            GrammarKind::StructuralTag => self.parsed_structural_tag(&self.parse_json(source)?),
            // Such a text is no grammar of either kind.
            GrammarKind::Gbnf | GrammarKind::Lark if source.starts_with("builtin:") => {
                self.builtin(&source["builtin:".len()..])
            }
            GrammarKind::Gbnf => self.gbnf(source),
            GrammarKind::Lark => self.lark(source),
            GrammarKind::Regex => self.regex(source),
        }
    }

    /// See [`Grammar::json_schema`].
    pub fn json_schema(&self, schema: &Value) -> Result<Grammar> {
        self.with_documents(|documents| {
            // Converting the schema takes longer than finding its grammar.
            let known =
                intern::find(&(self.schema_source(schema, Vec::new(), documents)?, self.limits));
            match known {
                Some(known) => Ok(known.with_schema_options(self)),
                None => self.schema(&Arc::new(schema.into()), documents),
            }
        })
    }

    /// [`Grammar::json_schema`] with exact numbers.
    pub(crate) fn parsed_schema(&self, schema: &Json) -> Result<Grammar> {
        self.shared_schema(&Arc::new(schema.clone()))
    }

    pub(super) fn shared_schema(&self, schema: &Arc<Json>) -> Result<Grammar> {
        self.with_documents(|documents| self.schema(schema, documents))
    }

    pub(super) fn parse_json(&self, text: &str) -> Result<Json> {
        // Indentation doesn't count, as it doesn't in a schema that comes parsed.
        if self.limits.check(Limit::SourceBytes, text.len()).is_err() {
            let size = text.bytes().filter(|byte| !byte.is_ascii_whitespace()).count();
            // How much of it is an `x-source` is known only once it is parsed. Escapes may double that.
            let has_source = text.contains(&format!("\"{SOURCE}\""));
            let quoted = if has_source { 2 * self.limits.get(Limit::QuotedBytes) } else { 0 };
            let fault = if has_source { Limit::QuotedBytes } else { Limit::SourceBytes };
            (self.limits.check(Limit::SourceBytes, size.saturating_sub(quoted as usize)))
                .map_err(|_| fault.exceeded(self.limits.get(fault)))?;
        }
        let text = text.strip_prefix('\u{FEFF}').unwrap_or(text);
        Json::parse(text, &self.limits).map_err(Error::in_grammar)
    }

    /// Calls `work` with the documents of the schema options, parsed.
    pub(crate) fn with_documents<T>(
        &self,
        work: impl FnOnce(&[(&str, &Json)]) -> Result<T>,
    ) -> Result<T> {
        let supplied = &self.schema_options.documents;
        let mut parsed = Vec::new();
        for (uri, document) in supplied {
            if let Document::Text(text) = document {
                parsed.push(self.parse_json(text).map_err(|error| {
                    let place =
                        error.place().map(|place| format!(", at {place}")).unwrap_or_default();
                    let message = format!("in the document {uri:?}{place}: {}", error.message());
                    error.restated(message)
                })?);
            }
        }
        let mut parsed = parsed.iter();
        let documents = supplied.iter().filter_map(|(uri, document)| match document {
            Document::Parsed(value) => Some((uri.as_str(), &**value)),
            Document::Text(_) => Some((uri.as_str(), parsed.next()?)),
        });
        work(&documents.collect::<Vec<_>>())
    }

    fn schema(&self, schema: &Arc<Json>, documents: &[(&str, &Json)]) -> Result<Grammar> {
        if structural_tag::is_in(schema) {
            return self.parsed_structural_tag(schema);
        }
        let input = Input { schema, documents, options: &self.schema_options };
        let source = self.schema_source(&**schema, Vec::new(), documents)?;
        let grammar = intern::find_or(source, self.limits, || {
            Ok(Grammar { schema: Some(Arc::clone(schema)), ..self.compile_schema(input)? })
        })?;
        Ok(grammar.with_schema_options(self))
    }

    /// `key` holds whatever else the grammar depends on, and is empty for a schema.
    pub(super) fn schema_source(
        &self,
        schema: &impl CacheKey,
        mut key: Vec<u8>,
        documents: &[(&str, &Json)],
    ) -> Result<Source> {
        let start = key.len();
        key.reserve(4096);
        schema.write_key(&mut key);
        for &(uri, document) in documents {
            Json::from(uri).write_key(&mut key);
            document.write_key(&mut key);
        }
        if self.limits.check(Limit::SourceBytes, key.len() - start).is_err() {
            let quoted = schema.source_bytes();
            self.limits.check(Limit::SourceBytes, key.len() - start - quoted)?;
            self.limits.check(Limit::QuotedBytes, quoted / 2)?;
        }
        self.schema_options.sources().write_key(&mut key);
        key.shrink_to_fit();
        Ok(Source::Schema { key, spelling: self.schema_options.spelling() })
    }

    fn compile_schema(&self, input: Input<'_>) -> Result<Grammar> {
        let (mut rules, mut warnings) = (Rules::with_recipe(self.limits), Vec::new());
        let may_reopen = input.options.spelling().objects == schema::Objects::ClosedIfPossible;
        rules.start = match schema::lower_into(&mut rules, input, &mut warnings) {
            Err(error) if may_reopen && error.kind() == ErrorKind::Unsatisfiable => {
                let options = &input.options.clone().strict(false);
                return self.compile_schema(Input { options, ..input });
            }
            start => start?,
        };
        let has_own = schema::schema_inside(input.schema)?.get(SOURCE).is_some();
        if !input.options.sources.is_empty() && rules.given_sources.is_empty() && !has_own {
            warnings.push(Warning::new("no value has `x-quote`, so no source is used", None));
        }
        if rules.rules().is_empty() {
            // The lints take a grammar with no named rule for a regex, so a schema needs one.
            rules.start = rules.named("schema", None, rules.start);
        }
        rules.greedy_safe = true;
        Grammar::from_rules(rules, warnings)
    }

    /// See [`Grammar::gbnf`].
    pub fn gbnf(&self, source: &str) -> Result<Grammar> {
        self.limits.check(Limit::SourceBytes, source.len())?;
        let start_rule = self.start_rule.as_deref().unwrap_or("root");
        let key = Source::Gbnf { text: source.into(), start_rule: start_rule.into() };
        intern::find_or(key, self.limits, || {
            let (rules, warnings) = gbnf::parse(source, start_rule, Rules::new(self.limits))?;
            Grammar::from_rules(rules, warnings)
        })
        .map(|grammar| self.with_source(grammar, GrammarKind::Gbnf, source))
    }

    /// See [`Grammar::lark`].
    pub fn lark(&self, source: &str) -> Result<Grammar> {
        self.limits.check(Limit::SourceBytes, source.len())?;
        let source = lark::with_line_feeds(source);
        self.lark_in_dialect(&source).map(|it| self.with_source(it, GrammarKind::Lark, &source))
    }

    /// See [`Grammar::regex`].
    pub fn regex(&self, pattern: &str) -> Result<Grammar> {
        self.limits.check(Limit::SourceBytes, pattern.len())?;
        self.regex_in_dialect(pattern).map(|it| self.with_source(it, GrammarKind::Regex, pattern))
    }

    /// See [`Grammar::parse`].
    pub fn parse(&self, source: &str) -> Result<Grammar> {
        self.compile(GrammarKind::of_rules(source).unwrap_or(GrammarKind::Gbnf), source)
    }
}
