//! A grammar together with a vocabulary.

use std::sync::Arc;

use super::trie::Trie;
use crate::error::Result;
use crate::grammar::ir::program::{Program, TokenTermId};
use crate::limits::{Fuel, Limit};
use crate::matcher::terminals::{TokenTerminal, TokenTerminals};
use crate::vocab::{TokenId, Vocabulary};

/// All that a matcher reads and never changes.
pub(crate) struct BoundGrammar {
    pub(crate) program: Arc<Program>,
    token_terminals: TokenTerminals,
    pub(crate) vocabulary: Vocabulary,
    pub(crate) trie: Arc<Trie>,
}

impl BoundGrammar {
    pub(crate) fn new(vocabulary: &Vocabulary, program: Arc<Program>) -> Result<Self> {
        Ok(Self {
            token_terminals: TokenTerminal::all_of(&program, vocabulary)?,
            program,
            vocabulary: vocabulary.clone(),
            trie: vocabulary.shared(|| Trie::new(vocabulary)),
        })
    }

    pub(crate) fn token_terminal(&self, terminal: TokenTermId) -> &TokenTerminal {
        &self.token_terminals[terminal]
    }

    pub(crate) fn is_end_token(&self, token: TokenId) -> bool {
        self.vocabulary.end_tokens().contains(&token)
    }

    /// The work that one call may do.
    pub(crate) fn fuel(&self) -> Fuel {
        self.program.rules.limits.fuel(Limit::MaskWork)
    }
}
