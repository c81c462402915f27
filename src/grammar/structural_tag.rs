//! Compiling a structural tag, at first for no vocabulary and then for each that it meets.
//!
//! A tag's markers are strings such as `<tool_call>`, which some models have as special tokens. A
//! [`Grammar`] is for any vocabulary, so it keeps the tag's source. A matcher compiles that again if
//! its vocabulary has special tokens in the markers.

use std::borrow::Cow;
use std::sync::Arc;

use super::front::markers::Markers;
use super::front::structural_tag::{self, Lowering};
use super::intern;
use super::ir::rules::Rules;
use super::{Grammar, GrammarBuilder, Recipe};
use crate::error::Result;
use crate::json::Json;
use crate::limits::Limit;
use crate::quotes::Sources;
use crate::vocab::Vocabulary;

/// A structural tag, with the options that it was compiled with.
pub(super) struct TagSource {
    tag: Json,
    builder: GrammarBuilder,
    /// Each string that could name a special token.
    markers: Vec<String>,
}

impl GrammarBuilder {
    /// Takes a tag, or a request with one.
    pub(crate) fn parsed_structural_tag(&self, input: &Json) -> Result<Grammar> {
        self.limits.check(Limit::Nesting, input.depth().saturating_sub(8) / 2)?;
        // Some servers take the tag as a string inside the request.
        let embedded = structural_tag::as_text(input);
        let tag = embedded.map_or_else(|| Ok(input.clone()), |text| self.parse_json(text))?;
        let source =
            TagSource { markers: structural_tag::markers(&tag), tag, builder: self.clone() };
        let grammar = source.compile(&Vocabulary::bytes(), Vec::new())?;
        Ok(Grammar { recipe: Some(Arc::new(Recipe::Tag(source))), ..grammar })
    }
}

impl TagSource {
    pub(super) fn for_request(&self, messages: &Sources) -> Result<Grammar> {
        self.builder.clone().for_request(messages).parsed_structural_tag(&self.tag)
    }

    /// The special tokens that the markers name, each with whether it is an end token. The rules
    /// depend on nothing else in the vocabulary.
    fn special_tokens(&self, vocabulary: &Vocabulary) -> Vec<(&str, bool)> {
        let named = self.markers.iter().flat_map(|marker| vocabulary.specials_in(marker));
        named.map(|(_, token, name)| (name, vocabulary.end_tokens().contains(&token))).collect()
    }

    fn compile(&self, vocabulary: &Vocabulary, special: Vec<(&str, bool)>) -> Result<Grammar> {
        let GrammarBuilder { limits, ref schema_options, .. } = self.builder;
        self.builder.with_documents(|documents| {
            let key = format!("{special:?}").into_bytes();
            intern::find_or(self.builder.schema_source(&self.tag, key, documents)?, limits, || {
                let (mut rules, mut warnings) = (Rules::with_recipe(limits), Vec::new());
                let markers = Markers { rules: &mut rules, vocabulary };
                let mut lowering = Lowering::new(markers, schema_options, documents, &mut warnings);
                rules.start = lowering.whole(&self.tag)?;
                Grammar::from_rules(rules, warnings)
            })
        })
    }
}

impl Grammar {
    /// This grammar, with the vocabulary's special tokens in a structural tag's markers and in literals.
    pub(crate) fn for_vocabulary(&self, vocabulary: &Vocabulary) -> Result<Cow<'_, Self>> {
        let Some(Recipe::Tag(source)) = self.recipe.as_deref() else {
            return self.with_literal_tokens(vocabulary);
        };
        match source.special_tokens(vocabulary) {
            special if special.is_empty() => Ok(Cow::Borrowed(self)),
            special => source.compile(vocabulary, special).map(Cow::Owned),
        }
    }
}
