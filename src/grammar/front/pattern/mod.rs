//! Patterns in the syntax of backtracking engines: ECMA-262 for schemas, and Python's `re`.
//!
//! [`parse`] reads either syntax into a [`Term`]. What happens next depends on the question asked:
//!
//! | Question | Answered by |
//! |---|---|
//! | Which strings have a match, or match in full? | [`backward`], or else [`assertions`] |
//! | Where does the match that Python finds at a position end? | [`first_match`], for Lark's terminals |
//!
//! The last two run the pattern's [`nfa`], and turn the resulting automaton back into a regular
//! expression with [`graph`].

mod assertions;
mod backward;
mod classes;
mod escapes;
pub(super) mod first_match;
pub(super) mod graph;
pub(super) mod nfa;
mod parse;
mod term;
pub(crate) mod written;

use rustc_hash::{FxBuildHasher, FxHashMap};

use self::assertions::Assertions;
use self::classes::{disputed_letters, word_characters};
use self::nfa::Nfa;
pub(crate) use self::parse::{Syntax, parse};
pub(super) use self::term::Term;
use crate::error::{ErrorKind, Place, Result};
use crate::grammar::ir::regex::{CharSet, Code, Regexes, Rx};
use crate::grammar::ir::rules::Rules;
use crate::limits::{Limit, Limits};

/// The strings in which a schema's pattern finds a match. Validators disagree on some patterns.
pub(super) struct Found {
    /// What all of them match.
    pub(super) sure: Rx,
    /// What any of them matches.
    pub(super) maybe: Rx,
}

pub(super) fn search(rules: &mut Rules, pattern: &str) -> Result<Found> {
    let term = parse(pattern, Syntax::Ecma, &mut rules.fuel).map_err(|(error, _)| error)?;
    let sure = search_term(rules, &term, true)?;
    let maybe = if term.has_word_boundary() { search_term(rules, &term, false)? } else { sure };
    Ok(Found { sure, maybe })
}

/// The texts that `pattern` matches in full, as for Python's `re.fullmatch`.
pub(crate) fn full_match(rules: &mut Rules, pattern: &str, syntax: Syntax) -> Result<Rx> {
    let term = parse(pattern, syntax, &mut rules.fuel)
        .map_err(|(error, offset)| error.at(Place::in_text(pattern, offset)))?;
    if term.any(&Term::is_assertion) {
        return search_term(rules, &Term::Seq(vec![Term::Start, term, Term::End]), true);
    }
    Ok(plain(&mut rules.regexes, &term))
}

fn search_term(rules: &mut Rules, term: &Term, sure: bool) -> Result<Rx> {
    rules.limits.check(Limit::Repetition, term.demanded())?;
    match backward::search(&mut rules.regexes, &mut rules.fuel, term, sure) {
        Err(error) if error.kind() == ErrorKind::Unsupported => {}
        outcome => return outcome,
    }
    let narrow = search_by_automaton(rules, term, word_characters())?;
    if !term.has_word_boundary() {
        return Ok(narrow);
    }
    let wide = search_by_automaton(rules, term, word_characters().union(&disputed_letters()))?;
    Ok(if sure { rules.regexes.and(&[narrow, wide]) } else { rules.regexes.alt(&[narrow, wide]) })
}

fn search_by_automaton(rules: &mut Rules, term: &Term, word: CharSet) -> Result<Rx> {
    let skipped = Term::repeat(Term::Set(CharSet::any()), 0, None);
    let mut nfa = Nfa::new(word);
    let start = nfa.add(&Term::Seq(vec![skipped, term.clone()]), &mut rules.fuel)?;
    Assertions::new(nfa, &mut rules.fuel)?.texts_with_match(start, rules)
}

/// A fixed expression, built once and then copied into each grammar that needs it.
pub(super) struct Fixed {
    regexes: Regexes,
    rx: Rx,
}

impl Fixed {
    /// The texts that `pattern` matches in full.
    pub(super) fn new(pattern: &str) -> Self {
        Self::build(|regexes| whole(regexes, pattern))
    }

    pub(super) fn build(build: impl FnOnce(&mut Regexes) -> Rx) -> Self {
        let mut regexes = Regexes::new();
        let rx = build(&mut regexes);
        Self { regexes, rx }
    }

    pub(super) fn add_to(&self, regexes: &mut Regexes) -> Rx {
        let mut done = FxHashMap::with_capacity_and_hasher(self.regexes.len(), FxBuildHasher);
        regexes.import(&self.regexes, self.rx, &mut done, Code::Same)
    }
}

/// The texts that one of this crate's own patterns, which has no assertion, matches in full.
pub(super) fn whole(regexes: &mut Regexes, pattern: &str) -> Rx {
    let term = parse(pattern, Syntax::Ecma, &mut Limits::default().fuel(Limit::CompileWork));
    plain(regexes, &term.expect("built-in patterns are well formed"))
}

/// Translates `term`, with each assertion taken to fail.
pub(super) fn plain(regexes: &mut Regexes, term: &Term) -> Rx {
    let parts: Vec<_> = term.parts().iter().map(|part| plain(regexes, part)).collect();
    match term {
        Term::Char(code) => regexes.symbol(*code),
        Term::Set(set) => regexes.set(set.clone()),
        Term::Seq(_) => regexes.seq(&parts),
        Term::Alt(_) => regexes.alt(&parts),
        Term::Repeat { min, max, .. } => regexes.repeat(parts[0], *min, *max),
        _ => Rx::NOTHING,
    }
}
