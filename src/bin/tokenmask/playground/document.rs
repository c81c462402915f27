//! A grammar as the page sends it, and its compiling.

use std::collections::VecDeque;

use clap::ValueEnum;
use serde::Deserialize;
use tokenmask::{Grammar, GrammarKind};

use super::Playground;
use crate::input::Source;
use crate::load::{Kind, folder_of, without_line_end};
use crate::report::Problem;

/// The name of the prompt, as the source of a schema's quotes.
pub const PROMPT: &str = "prompt";

/// The edited grammar and the saved one, each also with the prompt as its source.
const GRAMMARS_KEPT: usize = 4;

#[derive(Deserialize)]
pub struct Document {
    kind: String,
    text: String,
    /// Only the file may refer to the files beside it.
    #[serde(default)]
    is_file: bool,
    /// What values with `x-quote` are taken from, if nothing else says so.
    #[serde(default)]
    pub prompt: String,
}

/// The library finds a grammar again for as long as someone holds it.
pub type Recent = VecDeque<Grammar>;

impl Playground {
    pub fn compile(&self, document: &Document) -> Result<Grammar, Problem> {
        let (flags, text) = (&self.options.compile, &*document.text);
        let (builder, limits) = (flags.builder()?, flags.limits());
        let path = self.file.as_ref().filter(|_| document.is_file).map(|file| &*file.path);
        let kind = Kind::from_str(&document.kind, false).map_err(Problem::new)?;
        let grammar = match (kind, path) {
            (Kind::JsonSchema, _) => {
                let json = tokenmask::Json::parse(text, &limits).map_err(Problem::bare)?;
                let options = path.map_or_else(
                    || flags.schema.options(&limits),
                    |it| flags.schema.options_for(&json, it, &limits),
                )?;
                let with = |options| {
                    builder.clone().schema_options(options).compile(GrammarKind::JsonSchema, text)
                };
                match with(options.clone()) {
                    Ok(grammar) if grammar.needs_source() && !document.prompt.trim().is_empty() => {
                        with(options.source(PROMPT, &*document.prompt))
                    }
                    compiled => compiled,
                }
            }
            (Kind::StructuralTag, _) => builder.compile(GrammarKind::StructuralTag, text),
            (Kind::Gbnf, _) => builder.gbnf(text),
            (Kind::Lark, Some(path)) => builder.import_folder(folder_of(path)).lark(text),
            (Kind::Lark, None) => builder.lark(text),
            (Kind::Regex, _) => builder.regex(without_line_end(text)),
        };
        let grammar = grammar.map_err(Problem::bare)?;
        if let Ok(mut recent) = self.recent.lock() {
            recent.truncate(GRAMMARS_KEPT - 1);
            recent.push_front(grammar.clone());
        }
        Ok(grammar)
    }

    /// The same, for a call that matches or makes texts.
    pub fn compile_for_texts(&self, document: &Document) -> Result<Grammar, Problem> {
        let grammar = self.compile(document)?;
        match grammar.needs_source() {
            true => Err(Problem::new("`x-quote` has no text to quote from")
                .with_hint("write a prompt under Generate")),
            false => Ok(grammar),
        }
    }

    /// The texts that the flags give for `x-quote`.
    pub fn sources(&self) -> Result<&[Source], Problem> {
        self.options.compile.schema.sources(&self.options.compile.limits())
    }
}
