//! One lazily built automaton over bytes, for the terminals of all grammars.
//!
//! A state is the regular expression for what is left to match. Expressions are hash-consed, so
//! the inside of a JSON string is the same state in every schema, with the same masks.

use std::ops::RangeInclusive;

use rustc_hash::FxHashMap;

use super::byte_set::ByteSet;
use super::slices::table_bytes;
use crate::error::Result;
use crate::grammar::regex::{Node, Regexes, Rx};
use crate::limits::{Limit, Limits};

/// A state of the [`Lexicon`].
pub(super) type Lex = u32;

/// Matches nothing. Every other state matches something.
pub(super) const DEAD: Lex = 0;
/// Matches only the empty text.
pub(super) const DONE: Lex = 1;
const UNKNOWN: Lex = Lex::MAX;

#[derive(Clone, Copy)]
struct State {
    rx: Rx,
    /// An index into `alphabets`. 0 until the state is first left.
    alphabet: u32,
    /// Where its row of `targets` starts.
    targets: u32,
    accepting: bool,
}

/// The bytes that a state tells apart.
pub(super) struct Alphabet {
    /// Each byte's column in the state's row. Column 0 is for the bytes that it refuses.
    columns: [u8; 256],
    width: usize,
    /// Holds every byte that doesn't lead to [`DEAD`], as does the range from `low` to `high`.
    pub(super) first: ByteSet,
    pub(super) low: u8,
    pub(super) high: u8,
    /// One likely byte for each column.
    pub(super) examples: ByteSet,
}

impl Alphabet {
    const NONE: Self = Self {
        columns: [0; 256],
        width: 1,
        first: ByteSet::EMPTY,
        low: u8::MAX,
        high: 0,
        examples: ByteSet::EMPTY,
    };
}

pub(super) struct Lexicon {
    pub(super) regexes: Regexes,
    states: Vec<State>,
    /// By expression; [`UNKNOWN`] where it isn't a state yet.
    state_of: Vec<Lex>,
    targets: Vec<Lex>,
    alphabets: Vec<Alphabet>,
    /// By the id of a partition.
    alphabet_of: FxHashMap<usize, u32>,
    shortest_lens: FxHashMap<Lex, u32>,
}

impl Default for Lexicon {
    fn default() -> Self {
        let unvisited = |rx, accepting| State { rx, alphabet: 0, targets: 0, accepting };
        Self {
            regexes: Regexes::new(Limits::default().fuel(Limit::MaskWork)),
            states: vec![unvisited(Rx::NOTHING, false), unvisited(Rx::EMPTY, true)],
            state_of: vec![DEAD, DONE],
            targets: vec![UNKNOWN],
            alphabets: vec![Alphabet::NONE],
            alphabet_of: FxHashMap::default(),
            shortest_lens: FxHashMap::default(),
        }
    }
}

impl Lexicon {
    /// The state that matches what `rx`, an expression over bytes, does.
    pub(super) fn state(&mut self, rx: Rx) -> Result<Lex> {
        if let Some(&known) = self.state_of.get(rx.0 as usize).filter(|&&lex| lex != UNKNOWN) {
            return Ok(known);
        }
        let lex = if self.regexes.is_empty(rx)? {
            DEAD
        } else {
            let accepting = self.regexes.is_nullable(rx);
            self.states.push(State { rx, alphabet: 0, targets: 0, accepting });
            self.states.len() as Lex - 1
        };
        self.state_of.resize(self.regexes.len(), UNKNOWN);
        self.state_of[rx.0 as usize] = lex;
        Ok(lex)
    }

    pub(super) fn rx(&self, lex: Lex) -> Rx {
        self.states[lex as usize].rx
    }

    pub(super) fn is_accepting(&self, lex: Lex) -> bool {
        self.states[lex as usize].accepting
    }

    #[inline]
    pub(super) fn next(&mut self, lex: Lex, byte: u8) -> Result<Lex> {
        match self.targets[self.cell(lex, byte)] {
            UNKNOWN => self.derive(lex, byte),
            known => Ok(known),
        }
    }

    /// Adds the states after each of `bytes` to `found`, where they aren't yet.
    pub(super) fn targets_of(
        &mut self,
        lex: Lex,
        bytes: &RangeInclusive<u8>,
        found: &mut Vec<Lex>,
    ) -> Result<()> {
        let (mut byte, end) = (usize::from(*bytes.start()), usize::from(*bytes.end()));
        while byte <= end {
            let target = self.next(lex, byte as u8)?;
            if !found.contains(&target) {
                found.push(target);
            }
            let columns = &self.alphabet(lex).columns[byte..=end];
            byte += columns.iter().take_while(|&&column| column == columns[0]).count();
        }
        Ok(())
    }

    fn cell(&self, lex: Lex, byte: u8) -> usize {
        let state = &self.states[lex as usize];
        state.targets as usize
            + usize::from(self.alphabets[state.alphabet as usize].columns[usize::from(byte)])
    }

    #[cold]
    fn derive(&mut self, lex: Lex, byte: u8) -> Result<Lex> {
        self.alphabet(lex);
        let cell = self.cell(lex, byte);
        if self.targets[cell] == UNKNOWN {
            self.spend(4)?;
            let rest = self.regexes.derive(self.rx(lex), byte.into())?;
            self.targets[cell] = self.state(rest)?;
        }
        Ok(self.targets[cell])
    }

    pub(super) fn alphabet(&mut self, lex: Lex) -> &Alphabet {
        if self.states[lex as usize].alphabet == 0 {
            let alphabet = self.find_alphabet(self.rx(lex));
            let state = &mut self.states[lex as usize];
            (state.alphabet, state.targets) = (alphabet, self.targets.len() as u32);
            self.targets.push(DEAD);
            self.targets
                .resize(state.targets as usize + self.alphabets[alphabet as usize].width, UNKNOWN);
        }
        &self.alphabets[self.states[lex as usize].alphabet as usize]
    }

    fn find_alphabet(&mut self, rx: Rx) -> u32 {
        let partition = self.regexes.partition(rx);
        *self.alphabet_of.entry(partition.id).or_insert_with(|| {
            let mut alphabet = Alphabet { width: partition.sets.len() + 1, ..Alphabet::NONE };
            // UTF-8 has no byte 0xFF, so there are at most 255 sets.
            for (column, &set) in (1..=u8::MAX).zip(partition.sets.iter()) {
                alphabet.examples.insert(self.regexes.char_set(set).example().unwrap_or(0) as u8);
                for &(low, high) in self.regexes.char_set(set).ranges() {
                    alphabet.columns[low as usize..=high as usize].fill(column);
                    (low as u8..=high as u8).for_each(|byte| alphabet.first.insert(byte));
                    (alphabet.low, alphabet.high) =
                        (alphabet.low.min(low as u8), alphabet.high.max(high as u8));
                }
            }
            self.alphabets.push(alphabet);
            self.alphabets.len() as u32 - 1
        })
    }

    /// Counts work against the limit of the call in hand.
    pub(super) fn spend(&mut self, steps: usize) -> Result<()> {
        self.regexes.fuel.spend(steps)
    }

    /// A short text that `lex` matches.
    pub(super) fn shortest(&mut self, lex: Lex) -> Result<Vec<u8>> {
        let mut symbols = Vec::new();
        self.regexes.write_shortest(self.rx(lex), &mut symbols)?;
        Ok(symbols.into_iter().map(|symbol| symbol as u8).collect())
    }

    /// The length of [`Lexicon::shortest`].
    pub(super) fn shortest_len(&mut self, lex: Lex) -> Result<u32> {
        let facts = *self.regexes.facts(self.rx(lex));
        if facts.plain || matches!(self.regexes.node(self.rx(lex)), Node::Table(_)) {
            return Ok(facts.min_len);
        }
        if let Some(&known) = self.shortest_lens.get(&lex) {
            return Ok(known);
        }
        let len = self.shortest(lex)?.len() as u32;
        Ok(*self.shortest_lens.entry(lex).or_insert(len))
    }

    pub(super) fn bytes(&self) -> usize {
        let tables = size_of_val(&self.states[..])
            + size_of_val(&self.alphabets[..])
            + table_bytes(&self.shortest_lens);
        self.regexes.bytes() + tables + (self.state_of.len() + self.targets.len()) * 4
    }
}
