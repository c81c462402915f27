//! A [`TextIndex`] as an expression, whose states are made only as they are met.

use std::sync::Arc;

use super::spelling::Codes;
use super::{Node, Regexes, Rx};
use crate::error::Result;
use crate::limits::Fuel;
use crate::text_index::{Prefix, TextIndex};

/// The rests of an index's members after a prefix. The index has plain characters, so this says how they are
/// spelled in its arena.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Indexed {
    pub(crate) prefix: Prefix,
    pub(crate) codes: Codes,
}

impl Regexes {
    /// The members of an index.
    pub(crate) fn members(&mut self, index: &Arc<TextIndex>) -> Rx {
        index.start().map_or(Rx::NOTHING, |start| self.indexed(start, Codes::default()))
    }

    /// The index that an expression is a state of.
    pub(crate) fn index_of(&self, rx: Rx) -> Option<&Arc<TextIndex>> {
        if let Node::Indexed(indexed) = self.node(rx) { Some(indexed.prefix.index()) } else { None }
    }

    pub(super) fn indexed(&mut self, prefix: Prefix, codes: Codes) -> Rx {
        if prefix.edges(0).next().is_none() {
            return Rx::EMPTY;
        }
        // The arena keeps the index alive, so it answers for that memory.
        if self.indexes.insert(Arc::as_ptr(prefix.index()).addr()) {
            self.list_words += prefix.index().bytes() / size_of::<u32>();
        }
        self.intern(Node::Indexed(Box::new(Indexed { prefix, codes })))
    }

    pub(super) fn derive_indexed(
        &mut self,
        Indexed { prefix, codes }: &Indexed,
        symbol: u32,
        fuel: &mut Fuel,
    ) -> Result<Rx> {
        let (least, most) = codes.characters_that_may_start_with(symbol);
        let mut ways = Vec::new();
        for (character, next) in prefix.edges(least).take_while(|it| u32::from(it.0) <= most) {
            let spelled = codes.spell(self, character);
            let head = self.derive(spelled, symbol, fuel)?;
            if head != Rx::NOTHING {
                let rest = self.indexed(next, *codes);
                ways.push(self.concat(head, rest));
            }
        }
        Ok(self.alt(&ways))
    }

    /// Adds the spelling of each character that may come first.
    pub(super) fn first_characters(&mut self, indexed: &Indexed, out: &mut Vec<Rx>) {
        out.extend(indexed.prefix.edges(0).map(|(first, _)| indexed.codes.spell(self, first)));
    }

    /// Adds the spelling of each character of a shortest match, the last one first.
    pub(super) fn shortest_characters(
        &mut self,
        Indexed { prefix, codes }: &Indexed,
        out: &mut Vec<Rx>,
        fuel: &mut Fuel,
    ) -> Result<()> {
        self.spend(fuel, prefix.width() / 32)?;
        out.extend(prefix.shortest_rest().chars().rev().map(|it| codes.spell(self, it)));
        Ok(())
    }
}
