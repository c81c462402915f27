//! A grammar's token terminals, looked up in a vocabulary.

use std::ops::RangeInclusive;

use index_vec::IndexVec;

use crate::error::{Error, ErrorKind, Result};
use crate::grammar::ir::program::{Program, TokenTermId};
use crate::grammar::ir::rules::{TokenName, TokenTerm};
use crate::vocab::{TokenId, Vocabulary};

/// The tokens that one terminal matches, as sorted ranges.
#[derive(Clone, Debug)]
pub(crate) struct TokenTerminal(Vec<RangeInclusive<TokenId>>);

pub(crate) type TokenTerminals = IndexVec<TokenTermId, TokenTerminal>;

impl TokenTerminal {
    pub(super) fn all_of(program: &Program, vocabulary: &Vocabulary) -> Result<TokenTerminals> {
        program.tokens.iter().map(|term| Self::new(term, vocabulary)).collect()
    }

    fn new(term: &TokenTerm, vocabulary: &Vocabulary) -> Result<Self> {
        let count = vocabulary.len() as TokenId;
        let find = |name: &TokenName| {
            let (token, name) = match name {
                TokenName::Id(id) => ((*id < count).then_some(*id), format!("with id {id}")),
                TokenName::Text(text) => (vocabulary.token_named(text), format!("{text:?}")),
                TokenName::Ids(_) | TokenName::Several(_) => (None, format!("{name:?}")),
            };
            token.ok_or_else(|| {
                let error = Error::new(
                    ErrorKind::Vocabulary,
                    format!("the vocabulary has no token {name}"),
                )
                .with_hint("use a model that has it, or match it as text");
                term.place.iter().cloned().fold(error, Error::at)
            })
        };
        let excluded = match &term.name {
            TokenName::Ids(ranges) => return Ok(Self(ranges.clone())),
            TokenName::Several(names) => names.iter().map(find).collect::<Result<_>>()?,
            name if term.negated => vec![find(name)?],
            name => return find(name).map(|token| Self(vec![token..=token])),
        };
        let mut gaps = [vocabulary.end_tokens(), &excluded, &[count]].concat();
        gaps.sort_unstable();
        let starts = std::iter::once(0).chain(gaps.iter().map(|gap| gap + 1));
        Ok(Self(
            starts
                .zip(&gaps)
                .filter(|(start, gap)| start < *gap)
                .map(|(start, gap)| start..=gap - 1)
                .collect(),
        ))
    }

    pub(super) fn into_ranges(self) -> Vec<RangeInclusive<TokenId>> {
        self.0
    }

    pub(super) fn len(&self) -> usize {
        self.0.iter().map(|range| range.clone().count()).sum()
    }

    pub(super) fn contains(&self, token: TokenId) -> bool {
        self.0.iter().any(|range| range.contains(&token))
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = TokenId> + '_ {
        self.0.iter().cloned().flatten()
    }
}
