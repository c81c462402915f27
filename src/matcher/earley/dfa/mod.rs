//! One lazily built DFA over bytes, for the terminals of all grammars. Nothing here knows a grammar.
//!
//! A DFA state is the regular expression for what is left to match, and a transition is that
//! expression's derivative by a byte. Equal expressions are stored once. So the inside of a JSON
//! string is the same DFA state in every schema, and its [`Scan`] of the vocabulary is done once.

mod automaton;
mod banned;
mod boundaries;
mod class_runs;
mod scan;
mod scan_delta;

pub(crate) use self::automaton::{Dfa, DfaStateId, PIECE_BYTES};
pub(crate) use self::boundaries::{BoundaryListId, SuffixId};
pub(crate) use self::scan::{Scan, Scanner, Scans};
