//! Bounds the separators that the Lark lexer makes an ending need.
//!
//! The lexer is greedy, so it reads `let` and then `x` as the one name `letx`. An ignored space usually keeps
//! two lexemes apart, at the cost of one byte. This module checks that for every pair that can be adjacent. A
//! lexeme's *rivals* are the lexemes that the lexer may be matching at the same time.

use bitvec::prelude::{BitVec, bitvec};
use index_vec::{IndexVec, index_vec};
use indexmap::IndexMap;
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};

use crate::error::Result;
use crate::grammar::ir::program::{Cost, GreedyLexer, Program, Slot, SymbolId};
use crate::grammar::ir::regex::{CharSet, Node, Rx, TableState};
use crate::matcher::earley::parser::Parser;
use crate::matcher::earley::trie::ByteSet;

/// A grammar with more lexemes than this is not checked, since the work grows with their square.
const MOST_LEXEMES: usize = 1000;

/// The program's lexemes. A set of them has a bit for each, in this order.
type Lexemes = IndexMap<Rx, TableState, FxBuildHasher>;

/// The ignored bytes needed after each lexeme: 0 or 1. `None` if some two lexemes can't be kept apart.
pub(super) fn bytes_between_lexemes(
    parser: &mut Parser,
    lexer: &GreedyLexer,
) -> Result<Option<Cost>> {
    let program = parser.program();
    let table = |rx| match program.rules.regexes.node(rx) {
        Node::Table(start) => Some((rx, start.clone())),
        _ => None,
    };
    let lexemes: Lexemes = program.text_terminals().filter_map(table).collect();
    if lexemes.len() > MOST_LEXEMES {
        return Ok(None);
    }
    let (first, mut follows) = first_and_follows(parser, &lexemes)?;

    // Ignored text may come anywhere, and any lexeme may follow it.
    let ignored: BitVec = lexemes.values().map(|lexeme| lexeme.role().is_skip).collect();
    let mut rivals = vec![ignored.clone(); lexemes.len()];
    for together in follows.iter().chain([&first]) {
        parser.spend(together.count_ones())?;
        together.iter_ones().for_each(|lexeme| rivals[lexeme] |= together);
    }
    ignored.iter_ones().for_each(|lexeme| follows[lexeme] = !ignored.clone());

    let spaces = lexemes.values().filter(|lexeme| lexeme.role().is_skip);
    let spaces = spaces.map(whole_texts).reduce(ByteSet::intersect).unwrap_or_default();
    let starts: Vec<_> = lexemes.values().map(|it| shortest_starts(it).minus(spaces)).collect();

    let mut needed = 0;
    for (index, lexeme) in lexemes.values().enumerate() {
        let mut taken = Taken::default();
        for rival in rivals[index].iter_ones() {
            add_taken(parser, lexeme, &lexemes[rival], &mut taken)?;
        }
        let can_follow = |taken: ByteSet| {
            follows[index].iter_ones().all(|next| !starts[next].minus(taken).is_empty())
        };
        let separates = |space: u8| {
            let next = follows[index].iter_ones().chain(ignored.iter_ones());
            let begun = next.filter_map(|next| lexemes[next].after(space.into()));
            can_follow(begun.map(|state| first_bytes(&state)).fold(ByteSet::EMPTY, ByteSet::union))
        };
        for taken in taken.into_values().filter(|&taken| !can_follow(taken)) {
            if lexeme.role().is_skip && !lexer.skip_repeats
                || !spaces.minus(taken).iter().any(separates)
            {
                return Ok(None);
            }
            needed = 1;
        }
    }
    Ok(Some(needed))
}

/// The lexemes that a text can start with, and those that can follow each lexeme.
fn first_and_follows(parser: &mut Parser, lexemes: &Lexemes) -> Result<(BitVec, Vec<BitVec>)> {
    fn add(set: &mut BitVec, more: &BitVec) -> bool {
        let before = set.count_ones();
        *set |= more;
        set.count_ones() > before
    }

    let (program, none) = (parser.program(), bitvec![0; lexemes.len()]);
    let index_of = |rx| lexemes.get_index_of(&rx);
    let length = |slot| match slot {
        Slot::Text(rx) => Cost::from(!program.rules.regexes.is_nullable(rx)),
        _ => 1,
    };
    let lengths = program.symbol_costs(parser.fuel(), length)?;
    let mut firsts: IndexVec<SymbolId, _> = index_vec![none.clone(); program.symbols.len()];
    let (mut after_symbols, mut follows) = (firsts.clone(), vec![none.clone(); lexemes.len()]);
    let mut has_grown = true;
    while std::mem::take(&mut has_grown) {
        parser.spend(program.slots.len() * (1 + lexemes.len() / 256))?;
        for symbol in program.symbols.indices().rev() {
            for &start in program.alternatives(symbol) {
                // Going backwards: what the steps passed so far can start with, and what can come
                // next, which includes what follows the symbol if those steps can be empty.
                let (mut first, mut next) = (none.clone(), after_symbols[symbol].clone());
                for step in program.steps(start).collect::<Vec<_>>().into_iter().rev() {
                    let mut own = none.clone();
                    if let Slot::Call(callee) | Slot::Loop { body: callee, .. } = step {
                        own |= &firsts[callee];
                        has_grown |= add(&mut after_symbols[callee], &next);
                        if matches!(step, Slot::Loop { .. }) {
                            has_grown |= add(&mut after_symbols[callee], &own);
                        }
                    } else if let Slot::Text(rx) = step
                        && let Some(lexeme) = index_of(rx)
                    {
                        own.set(lexeme, true);
                        follows[lexeme] |= &next;
                    }
                    if program.step_cost(step, &lengths, &length) > 0 {
                        (first, next) = (none.clone(), none.clone());
                    }
                    first |= &own;
                    next |= &own;
                }
                has_grown |= add(&mut firsts[symbol], &first);
            }
        }
    }
    Ok((firsts[Program::START].clone(), follows))
}

/// For each accepting state of a lexeme, the bytes that would continue that lexeme or a rival. The greedy lexer
/// consumes those bytes, so they can't start the next lexeme.
type Taken = FxHashMap<TableState, ByteSet>;

/// Adds the bytes that continue `rival`. If a lazy rival can end before `lexeme` does, adds all bytes.
fn add_taken(
    parser: &mut Parser,
    lexeme: &TableState,
    rival: &TableState,
    taken: &mut Taken,
) -> Result<()> {
    let (mut pending, mut seen) = (vec![(lexeme.clone(), rival.clone())], FxHashSet::default());
    while let Some((own, other)) = pending.pop() {
        if own.distance() == 0 {
            let bytes = taken.entry(own.clone()).or_default();
            *bytes = bytes.union(first_bytes(&other));
        } else if other.distance() == 0 && other.role().is_lazy {
            taken.insert(own.clone(), (0..=u8::MAX).collect());
        }
        for (bytes, own) in own.edges() {
            parser.spend(1)?;
            for (_, other) in other.edges().filter(|(others, _)| others.overlaps(bytes)) {
                if seen.insert((own.clone(), other.clone())) {
                    pending.push((own.clone(), other));
                }
            }
        }
    }
    Ok(())
}

fn first_bytes(state: &TableState) -> ByteSet {
    bytes_towards(state, |_| true)
}

/// The first bytes of a lexeme's shortest texts, or all bytes if the lexeme can be empty.
fn shortest_starts(start: &TableState) -> ByteSet {
    match start.distance() {
        0 => (0..=u8::MAX).collect(),
        distance => bytes_towards(start, |next| next.distance() < distance),
    }
}

/// The bytes that match a lexeme all by themselves.
fn whole_texts(start: &TableState) -> ByteSet {
    bytes_towards(start, |next| next.distance() == 0)
}

fn bytes_towards(state: &TableState, is_wanted: impl Fn(&TableState) -> bool) -> ByteSet {
    let sets = state.edges().filter(|(_, next)| is_wanted(next)).map(|(set, _)| set);
    sets.flat_map(CharSet::ranges).flat_map(|&(low, high)| low as u8..=high as u8).collect()
}
