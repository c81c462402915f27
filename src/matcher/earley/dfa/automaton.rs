//! The DFA's states and transitions.

use std::ops::RangeInclusive;

use index_vec::{IndexVec, define_index_type, index_vec};
use rustc_hash::FxHashMap;

use crate::error::Result;
use crate::grammar::ir::regex::{Facts, Node, Regexes, Rx};
use crate::limits::Fuel;
use crate::matcher::earley::trie::{ByteSet, continues_character};
use crate::memory::map_bytes;

define_index_type! {
    /// A state of one cache's [`Dfa`]. It means nothing in another cache.
    pub(crate) struct DfaStateId = u32;
}

impl DfaStateId {
    /// Matches nothing. Every other state matches some text, so none is a dead end.
    pub(crate) const DEAD: Self = Self::from_raw_unchecked(0);
    /// Matches only the empty text: the terminal has ended, and can't go on.
    pub(crate) const DONE: Self = Self::from_raw_unchecked(1);
    /// In a table: not worked out yet.
    const UNKNOWN: Self = Self::from_raw_unchecked(u32::MAX);
}

/// The length of a piece of a long text. No token of an ending spans two pieces, so shorter ones would
/// make endings longer.
pub(crate) const PIECE_BYTES: usize = 64;

/// A text of up to this many bytes is never cut into pieces.
const SHORT_TEXT: u32 = 8;

define_index_type! {
    struct AlphabetId = u32;
}

/// The alphabet of a state that has not been left yet. It sends every byte to the first entry of
/// [`Dfa::targets`], which stays unknown, so that the hot path needs no test for such states.
const PLACEHOLDER: AlphabetId = AlphabetId::from_raw_unchecked(0);

#[derive(Clone, Copy)]
struct State {
    rx: Rx,
    alphabet: AlphabetId,
    /// Where its row of [`Dfa::targets`] starts.
    row: u32,
    is_accepting: bool,
}

impl State {
    fn new(rx: Rx, is_accepting: bool) -> Self {
        Self { rx, alphabet: PLACEHOLDER, row: 0, is_accepting }
    }
}

/// The classes of bytes that a state tells apart. Its row of transitions has a column for each.
struct Alphabet {
    /// Each byte's column. Column 0 is for the bytes that surely lead to [`DfaStateId::DEAD`].
    columns: [u8; 256],
    width: usize,
    /// The bytes of the other columns, and the least and the greatest of them.
    first_bytes: ByteSet,
    low: u8,
    high: u8,
    /// One likely byte for each of those columns.
    examples: ByteSet,
}

impl Alphabet {
    const EMPTY: Self = Self {
        columns: [0; 256],
        width: 1,
        first_bytes: ByteSet::EMPTY,
        low: u8::MAX,
        high: 0,
        examples: ByteSet::EMPTY,
    };
}

pub(crate) struct Dfa {
    /// The arena of the states' expressions, which are over bytes.
    pub(crate) regexes: Regexes,
    states: IndexVec<DfaStateId, State>,
    /// By expression; unknown where it is not a state yet.
    state_of: Vec<DfaStateId>,
    /// The states' rows of transitions, one after another.
    targets: Vec<DfaStateId>,
    alphabets: IndexVec<AlphabetId, Alphabet>,
    /// By the id of a partition of the regex arena.
    alphabet_of: FxHashMap<usize, AlphabetId>,
    shortest_lens: FxHashMap<DfaStateId, u32>,
}

impl Default for Dfa {
    fn default() -> Self {
        Self {
            regexes: Regexes::new(),
            states: index_vec![State::new(Rx::NOTHING, false), State::new(Rx::EMPTY, true)],
            state_of: vec![DfaStateId::DEAD, DfaStateId::DONE],
            targets: vec![DfaStateId::UNKNOWN],
            alphabets: index_vec![Alphabet::EMPTY],
            alphabet_of: FxHashMap::default(),
            shortest_lens: FxHashMap::default(),
        }
    }
}

impl Dfa {
    /// The state that matches what `rx` does.
    pub(crate) fn state(&mut self, rx: Rx, fuel: &mut Fuel) -> Result<DfaStateId> {
        self.regexes.spend(fuel, 0)?;
        if let Some(&known) = self.state_of.get(rx.0 as usize)
            && known != DfaStateId::UNKNOWN
        {
            return Ok(known);
        }
        let state = if self.regexes.is_empty(rx, fuel)? {
            DfaStateId::DEAD
        } else {
            self.states.push(State::new(rx, self.regexes.is_nullable(rx)))
        };
        self.state_of.resize(self.regexes.len(), DfaStateId::UNKNOWN);
        self.state_of[rx.0 as usize] = state;
        Ok(state)
    }

    /// The state that matches exactly these bytes.
    pub(crate) fn literal(&mut self, bytes: &[u8], fuel: &mut Fuel) -> Result<DfaStateId> {
        let symbols: Vec<_> = bytes.iter().map(|&byte| self.regexes.symbol(byte.into())).collect();
        let literal = self.regexes.seq(&symbols);
        self.state(literal, fuel)
    }

    pub(crate) fn rx(&self, state: DfaStateId) -> Rx {
        self.states[state].rx
    }

    pub(crate) fn facts(&self, state: DfaStateId) -> &Facts {
        self.regexes.facts(self.rx(state))
    }

    /// Whether the terminal can end in this state.
    pub(crate) fn is_accepting(&self, state: DfaStateId) -> bool {
        self.states[state].is_accepting
    }

    #[inline]
    pub(crate) fn next(
        &mut self,
        state: DfaStateId,
        byte: u8,
        fuel: &mut Fuel,
    ) -> Result<DfaStateId> {
        match self.targets[self.cell(state, byte)] {
            DfaStateId::UNKNOWN => self.derive(state, byte, fuel),
            known => Ok(known),
        }
    }

    /// Adds the state after each of `bytes` to `found`, unless it is there already.
    pub(super) fn collect_targets(
        &mut self,
        state: DfaStateId,
        bytes: &RangeInclusive<u8>,
        found: &mut Vec<DfaStateId>,
        fuel: &mut Fuel,
    ) -> Result<()> {
        let (mut byte, end) = (usize::from(*bytes.start()), usize::from(*bytes.end()));
        while byte <= end {
            let target = self.next(state, byte as u8, fuel)?;
            if !found.contains(&target) {
                found.push(target);
            }
            let columns = &self.alphabet(state).columns[byte..=end];
            byte += columns.iter().take_while(|&&column| column == columns[0]).count();
        }
        Ok(())
    }

    /// Every byte that leads to a live state, and perhaps some others.
    pub(crate) fn first_bytes(&mut self, state: DfaStateId) -> &ByteSet {
        &self.alphabet(state).first_bytes
    }

    /// The least and the greatest of [`Dfa::first_bytes`].
    pub(super) fn first_byte_bounds(&mut self, state: DfaStateId) -> (u8, u8) {
        let alphabet = self.alphabet(state);
        (alphabet.low, alphabet.high)
    }

    /// One likely byte from each class of [`Dfa::first_bytes`] that the state treats alike.
    pub(crate) fn example_bytes(&mut self, state: DfaStateId) -> ByteSet {
        self.alphabet(state).examples
    }

    fn cell(&self, state: DfaStateId, byte: u8) -> usize {
        let State { row, alphabet, .. } = self.states[state];
        row as usize + usize::from(self.alphabets[alphabet].columns[usize::from(byte)])
    }

    #[cold]
    fn derive(&mut self, state: DfaStateId, byte: u8, fuel: &mut Fuel) -> Result<DfaStateId> {
        self.alphabet(state);
        let cell = self.cell(state, byte);
        if self.targets[cell] == DfaStateId::UNKNOWN {
            fuel.spend(4)?;
            let rest = self.regexes.derive(self.rx(state), byte.into(), fuel)?;
            self.targets[cell] = self.state(rest, fuel)?;
        }
        Ok(self.targets[cell])
    }

    /// The state's alphabet. The first call gives the state its row.
    fn alphabet(&mut self, state: DfaStateId) -> &Alphabet {
        if self.states[state].alphabet == PLACEHOLDER {
            let (alphabet, row) = (self.find_alphabet(self.rx(state)), self.targets.len());
            self.states[state] = State { alphabet, row: row as u32, ..self.states[state] };
            self.targets.push(DfaStateId::DEAD);
            self.targets.resize(row + self.alphabets[alphabet].width, DfaStateId::UNKNOWN);
        }
        &self.alphabets[self.states[state].alphabet]
    }

    fn find_alphabet(&mut self, rx: Rx) -> AlphabetId {
        let partition = self.regexes.partition(rx);
        *self.alphabet_of.entry(partition.id).or_insert_with(|| {
            let mut alphabet = Alphabet { width: partition.sets.len() + 1, ..Alphabet::EMPTY };
            // UTF-8 has no byte 0xFF, so there are at most 255 sets.
            for (column, &set) in (1..=u8::MAX).zip(partition.sets.iter()) {
                let set = self.regexes.char_set(set);
                alphabet.examples.insert(set.example().unwrap_or(0) as u8);
                for &(low, high) in set.ranges() {
                    alphabet.columns[low as usize..=high as usize].fill(column);
                    (low as u8..=high as u8).for_each(|byte| alphabet.first_bytes.insert(byte));
                    alphabet.low = alphabet.low.min(low as u8);
                    alphabet.high = alphabet.high.max(high as u8);
                }
            }
            self.alphabets.push(alphabet)
        })
    }

    /// A short text that the state matches. It may be cut off after `enough` bytes.
    pub(crate) fn shortest(
        &mut self,
        state: DfaStateId,
        enough: usize,
        fuel: &mut Fuel,
    ) -> Result<Vec<u8>> {
        let mut symbols = Vec::new();
        self.regexes.write_shortest(self.rx(state), enough, &mut symbols, fuel)?;
        Ok(symbols.into_iter().map(|symbol| symbol as u8).collect())
    }

    /// The whole of [`Dfa::shortest`] or, if that is long, its first piece and the state after that.
    ///
    /// What is left after a piece is a multiple of [`PIECE_BYTES`] long. So the states of one long
    /// repetition all come to the same few states, and share the work from there on. The rest of an unfinished
    /// character is a piece by itself, since a class such as `\p{L}` has hundreds of those for each count.
    pub(crate) fn shortest_piece(
        &mut self,
        state: DfaStateId,
        fuel: &mut Fuel,
    ) -> Result<(Vec<u8>, Option<DfaStateId>)> {
        // The length of any other kind of expression is known only from its whole text.
        let &Facts { plain, min_len, .. } = self.facts(state);
        if !plain || min_len <= SHORT_TEXT {
            return Ok((self.shortest(state, usize::MAX, fuel)?, None));
        }
        let mut text = self.shortest(state, 3, fuel)?;
        let mut len = text.iter().take_while(|&&byte| continues_character(byte)).count().min(3);
        if len == 0 {
            if min_len as usize <= 2 * PIECE_BYTES {
                return Ok((self.shortest(state, usize::MAX, fuel)?, None));
            }
            len = (min_len as usize - 1) % PIECE_BYTES + 1;
            text = self.shortest(state, len, fuel)?;
        }
        text.truncate(len);
        let rest = text.iter().try_fold(state, |state, &byte| self.next(state, byte, fuel))?;
        Ok((text, Some(rest)))
    }

    /// The length of [`Dfa::shortest`].
    pub(crate) fn shortest_len(&mut self, state: DfaStateId, fuel: &mut Fuel) -> Result<u32> {
        let facts = self.facts(state);
        if facts.plain || matches!(self.regexes.node(self.rx(state)), Node::Table(_)) {
            return Ok(facts.min_len);
        }
        if let Some(&known) = self.shortest_lens.get(&state) {
            return Ok(known);
        }
        let len = self.shortest(state, usize::MAX, fuel)?.len() as u32;
        self.shortest_lens.insert(state, len);
        Ok(len)
    }

    pub(crate) fn bytes(&self) -> usize {
        self.regexes.bytes()
            + size_of_val(&self.states.raw[..])
            + size_of_val(&self.state_of[..])
            + size_of_val(&self.targets[..])
            + size_of_val(&self.alphabets.raw[..])
            + map_bytes(&self.shortest_lens)
    }
}
