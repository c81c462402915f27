//! Compiling a structural tag, at first for no vocabulary and then for each that it meets.
//!
//! A tag's markers are strings such as `<tool_call>`, which some models have as special tokens. A
//! [`Grammar`] is for any vocabulary, so it keeps the tag's source. A matcher compiles that again if
//! its vocabulary has special tokens in the markers.

use std::borrow::Cow;
use std::sync::Arc;

use serde_json::Value;

use super::front::markers::Markers;
use super::front::structural_tag::{self, Lowering};
use super::intern;
use super::ir::rules::Rules;
use super::{Grammar, GrammarBuilder, cache_key};
use crate::error::Result;
use crate::limits::Limit;
use crate::vocab::Vocabulary;

/// A structural tag, with the options that it was compiled with.
pub(super) struct TagSource {
    text: String,
    builder: GrammarBuilder,
    /// Each string that could name a special token.
    markers: Vec<String>,
}

impl GrammarBuilder {
    pub(super) fn structural_tag(&self, text: &str) -> Result<Grammar> {
        let json = self.parse_json(text)?;
        // Some servers take the tag as a string inside the request.
        let embedded = structural_tag::as_text(json.as_json().value);
        let inner = embedded.map(|text| self.parse_json(text)).transpose()?;
        let source = TagSource {
            markers: structural_tag::markers(inner.as_ref().unwrap_or(&json).as_json().value),
            text: embedded.unwrap_or(text).to_owned(),
            builder: self.clone(),
        };
        let grammar = source.compile(&Vocabulary::bytes(), Vec::new())?;
        Ok(Grammar { tag_source: Some(Arc::new(source)), ..grammar })
    }

    /// The same for a tag that comes parsed.
    pub(crate) fn parsed_structural_tag(&self, tag: &Value) -> Result<Grammar> {
        let mut depth = 0;
        let mut level = vec![tag];
        while !level.is_empty() {
            depth += 1;
            self.limits.check(Limit::Nesting, depth / 2)?;
            level = level.into_iter().flat_map(structural_tag::children).collect();
        }
        self.structural_tag(&super::front::json::with_stack(depth, || tag.to_string()))
    }
}

impl TagSource {
    /// The special tokens that the markers name, each with whether it is an end token. The rules
    /// depend on nothing else in the vocabulary.
    fn special_tokens(&self, vocabulary: &Vocabulary) -> Vec<(&str, bool)> {
        let suffixes = self
            .markers
            .iter()
            .flat_map(|marker| marker.char_indices().map(|(at, _)| &marker[at..]));
        let special = |suffix| {
            let (token, len) = vocabulary.special_at(suffix)?;
            Some((str::split_at(suffix, len).0, vocabulary.end_tokens().contains(&token)))
        };
        suffixes.filter_map(special).collect()
    }

    fn compile(&self, vocabulary: &Vocabulary, special: Vec<(&str, bool)>) -> Result<Grammar> {
        let GrammarBuilder { limits, ref schema_options, .. } = self.builder;
        self.builder.with_documents(|documents| {
            // No schema's key starts with this byte.
            let mut key =
                [&[0xFE], self.text.as_bytes(), format!("{special:?}").as_bytes()].concat();
            for &(uri, document) in documents {
                cache_key::write_value(&uri.into(), &mut key);
                cache_key::write_exact(document, &mut key);
            }
            intern::find_or(self.builder.schema_source(key), limits, || {
                let json = self.builder.parse_json(&self.text)?;
                let (mut rules, mut warnings) = (Rules::new(limits), Vec::new());
                let markers = Markers { rules: &mut rules, vocabulary };
                let mut lowering = Lowering::new(markers, schema_options, documents, &mut warnings);
                rules.start = lowering.whole(json.as_json())?;
                Grammar::from_rules(rules, warnings)
            })
        })
    }
}

impl Grammar {
    /// This grammar, or for a structural tag one whose markers are the vocabulary's special tokens.
    pub(crate) fn for_vocabulary(&self, vocabulary: &Vocabulary) -> Result<Cow<'_, Self>> {
        let Some(source) = &self.tag_source else { return Ok(Cow::Borrowed(self)) };
        match source.special_tokens(vocabulary) {
            special if special.is_empty() => Ok(Cow::Borrowed(self)),
            special => source.compile(vocabulary, special).map(Cow::Owned),
        }
    }
}
