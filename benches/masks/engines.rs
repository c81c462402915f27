//! Ours and plain llguidance, behind one interface.

use std::hint::black_box;
use std::sync::Arc;
use std::time::Instant;

use llguidance::ParserFactory;
use llguidance::api::{GrammarInit, TopLevelGrammar};
use serde_json::Value;
use tokenmask::{Grammar, GrammarBuilder, Matcher, TokenId, Vocabulary};
use toktrie::{ApproximateTokEnv, TokEnv, TokRxInfo, TokTrie};

pub fn micros(since: Instant) -> f64 {
    since.elapsed().as_secs_f64() * 1e6
}

pub trait Engine {
    type Matcher: Clone;

    fn compile(&self, schema: &Value) -> Option<Self::Matcher>;
    fn fill(matcher: &mut Self::Matcher, mask: &mut [u32]) -> Option<()>;
    fn consume(matcher: &mut Self::Matcher, token: TokenId) -> Option<()>;

    /// A matcher that is never used itself, and the time from the schema to a first mask.
    fn first_mask(&self, schema: &Value, mask: &mut [u32]) -> Option<(Self::Matcher, f64)> {
        let start = Instant::now();
        let mut matcher = self.compile(schema)?;
        Self::fill(&mut matcher, black_box(mask))?;
        Some((matcher, micros(start)))
    }

    /// The time of each mask and consume, on a clone. For both engines, clones share a cache.
    fn replay(template: &Self::Matcher, tokens: &[TokenId], mask: &mut [u32]) -> Option<Vec<f64>> {
        let mut matcher = template.clone();
        let mut times = Vec::with_capacity(tokens.len());
        for &token in tokens {
            let start = Instant::now();
            Self::fill(&mut matcher, black_box(mask))?;
            Self::consume(&mut matcher, token)?;
            times.push(micros(start));
            assert_eq!(mask[token as usize / 32] >> (token % 32) & 1, 1, "the mask lacks a token");
        }
        Some(times)
    }
}

pub struct Ours {
    pub vocabulary: Vocabulary,
    builder: GrammarBuilder,
}

impl Ours {
    /// With empty caches of its own, and the vocabulary indexed.
    pub fn new(vocabulary: &Vocabulary, builder: GrammarBuilder) -> Self {
        let vocabulary = vocabulary.with_cache_limit(vocabulary.cache_limit());
        Matcher::new(&vocabulary, &Grammar::regex("").expect("a regex")).expect("a matcher");
        Self { vocabulary, builder }
    }
}

impl Engine for Ours {
    type Matcher = Matcher;

    fn compile(&self, schema: &Value) -> Option<Matcher> {
        Matcher::new(&self.vocabulary, &self.builder.json_schema(schema).ok()?).ok()
    }

    fn fill(matcher: &mut Matcher, mask: &mut [u32]) -> Option<()> {
        matcher.fill_mask(mask).ok()
    }

    fn consume(matcher: &mut Matcher, token: TokenId) -> Option<()> {
        matcher.consume(token).ok()
    }
}

/// With its own JSON Schema front end, default limits and recommended slices.
pub struct Llguidance(ParserFactory);

impl Llguidance {
    pub fn new(vocabulary: &Vocabulary) -> Self {
        let word = |token| {
            let marker = vocabulary.is_special(token).then_some(TokTrie::SPECIAL_TOKEN_MARKER);
            marker
                .into_iter()
                .chain(vocabulary.token_bytes(token).unwrap_or_default().iter().copied())
                .collect()
        };
        let words: Vec<Vec<u8>> = (0..vocabulary.len() as TokenId).map(word).collect();
        let info = TokRxInfo::new(words.len() as u32, vocabulary.end_tokens()[0]);
        // Not canonical, or it would narrow some masks to one token.
        let tokens: TokEnv = Arc::new(ApproximateTokEnv::new(TokTrie::from(&info, &words)));
        let mut factory = ParserFactory::new_simple(&tokens).expect("a factory");
        factory.quiet();
        Self(factory)
    }
}

impl Engine for Llguidance {
    type Matcher = llguidance::Matcher;

    fn compile(&self, schema: &Value) -> Option<Self::Matcher> {
        let grammar = GrammarInit::Serialized(TopLevelGrammar::from_json_schema(schema.clone()));
        Some(llguidance::Matcher::new(Ok(self.0.create_parser_from_init_default(grammar).ok()?)))
    }

    fn fill(matcher: &mut Self::Matcher, mask: &mut [u32]) -> Option<()> {
        mask.copy_from_slice(&matcher.compute_mask_or_eos().ok()?.as_slice()[..mask.len()]);
        Some(())
    }

    fn consume(matcher: &mut Self::Matcher, token: TokenId) -> Option<()> {
        matcher.consume_token(token).ok()
    }
}
