//! Translates a pattern with assertions by reading it backwards.
//!
//! An assertion looks outside its own part of the pattern, so parts can't be translated alone and
//! then joined. Instead the pattern is read backwards, carrying the language of *the whole rest of
//! the string*, which a lookahead simply intersects. What lies behind matters only by the class
//! of the last character, so there is one such language for each class.
//!
//! No automaton is written out, so large counts cost nothing. But the method has no answer for most
//! assertions inside `*` or `+`, or for a long lookbehind, and gives an `Unsupported` error there.

use super::classes::{disputed_letters, word_characters};
use super::parse::unsupported;
use super::plain;
use super::term::Term;
use crate::error::Result;
use crate::grammar::ir::regex::{CharSet, Regexes, Rx};
use crate::limits::Fuel;

/// The most copies made of a repeated part that has a lookaround in it.
const MAX_UNROLLED: u32 = 256;

/// The strings in which `term` finds a match. Regex engines disagree on `\b`. With `sure`, the
/// result is what all of them match; without it, what any of them matches.
pub(super) fn search(
    regexes: &mut Regexes,
    fuel: &mut Fuel,
    term: &Term,
    sure: bool,
) -> Result<Rx> {
    let mut sets = vec![CharSet::any()];
    if term.has_word_boundary() {
        sets.extend([word_characters(), disputed_letters()]);
    }
    collect_lookbehinds(term, &mut sets);
    let classes = CharSet::partition(&sets.iter().collect::<Vec<_>>());
    let term = &without_optional_ends(term);
    Lowering { anything: regexes.anything(), regexes, fuel, classes }.search(term, sure)
}

/// A search finds `.*abc.*` where it finds `abc`, and `abc+` too. The short form has fewer states,
/// which matters where many patterns are intersected.
fn without_optional_ends(term: &Term) -> Term {
    let Term::Seq(parts) = term else { return term.clone() };
    let is_needed = |part: &Term| !matches!(part, Term::Repeat { min: 0, .. });
    let from = parts.iter().position(is_needed).unwrap_or(0);
    let to = parts.iter().rposition(is_needed).map_or(0, |last| last + 1);
    let mut parts = parts[from..to].to_vec();
    if let Some(Term::Repeat { min, max, .. }) = parts.last_mut() {
        *max = Some(*min);
    }
    Term::Seq(parts)
}

fn collect_lookbehinds(term: &Term, sets: &mut Vec<CharSet>) {
    if let Term::Behind { inner, .. } = term {
        sets.extend(inner.as_set());
    }
    term.parts().iter().for_each(|part| collect_lookbehinds(part, sets));
}

/// What the rest of the string may be: first at the string's start, then after each class.
type Rest = Vec<Rx>;

struct Lowering<'r> {
    regexes: &'r mut Regexes,
    fuel: &'r mut Fuel,
    classes: Vec<CharSet>,
    anything: Rx,
}

impl Lowering<'_> {
    fn search(&mut self, term: &Term, sure: bool) -> Result<Rx> {
        // A lookbehind of any length is easy just before the final `$`.
        if let Term::Seq(parts) = term
            && let [before @ .., Term::Behind { inner, negated }, Term::End] = &parts[..]
            && !inner.any(&Term::is_assertion)
        {
            let others = self.search(&Term::Seq([before, &[Term::End]].concat()), sure)?;
            let end = plain(self.regexes, inner);
            let ending = self.regexes.concat(self.anything, end);
            return Ok(self.filter(others, ending, *negated));
        }
        let rest = self.lower(term, self.everywhere(self.anything), sure)?;
        Ok(self.prepend(self.anything, &rest)[0])
    }

    fn everywhere(&self, rx: Rx) -> Rest {
        vec![rx; self.classes.len() + 1]
    }

    fn filter(&mut self, rx: Rx, by: Rx, negated: bool) -> Rx {
        if negated { self.regexes.minus(rx, by) } else { self.regexes.and(&[rx, by]) }
    }

    fn either(&mut self, a: &Rest, b: &Rest) -> Rest {
        a.iter().zip(b).map(|(&a, &b)| self.regexes.alt(&[a, b])).collect()
    }

    /// Whether the character before is in `set`, for each entry of a [`Rest`].
    fn after(&self, set: &CharSet) -> Vec<bool> {
        let classes = self.classes.iter().map(|class| set.contains(class.ranges()[0].0));
        std::iter::once(false).chain(classes).collect()
    }

    fn lower(&mut self, term: &Term, mut rest: Rest, sure: bool) -> Result<Rest> {
        self.regexes.spend(self.fuel, rest.len())?;
        match term {
            _ if !term.any(&Term::is_assertion) => {
                let rx = plain(self.regexes, term);
                return Ok(self.prepend(rx, &rest));
            }
            Term::Seq(parts) => {
                let free = |term: &Term| !term.any(&Term::is_assertion);
                for run in parts.chunk_by(|a, b| free(a) && free(b)).rev() {
                    rest = if let [only] = run {
                        self.lower(only, rest, sure)?
                    } else {
                        let run: Vec<_> =
                            run.iter().map(|term| plain(self.regexes, term)).collect();
                        let run = self.regexes.seq(&run);
                        self.prepend(run, &rest)
                    };
                }
            }
            Term::Alt(choices) => {
                let each = choices.iter().map(|choice| self.lower(choice, rest.clone(), sure));
                let each = each.collect::<Result<Vec<_>>>()?;
                for (index, rx) in rest.iter_mut().enumerate() {
                    *rx = self.regexes.alt(&each.iter().map(|one| one[index]).collect::<Vec<_>>());
                }
            }
            Term::Repeat { item, min, max, .. } => {
                return self.repeat(item, *min, *max, rest, sure);
            }
            Term::Start => rest[1..].fill(Rx::NOTHING),
            Term::End => {
                for rx in &mut rest {
                    *rx = if self.regexes.is_nullable(*rx) { Rx::EMPTY } else { Rx::NOTHING };
                }
            }
            Term::Ahead { inner, negated } => {
                let ahead = self.lower(inner, self.everywhere(self.anything), sure != *negated)?;
                for (rx, ahead) in rest.iter_mut().zip(ahead) {
                    *rx = self.filter(*rx, ahead, *negated);
                }
            }
            Term::Behind { inner, negated } => {
                let set = inner.as_set().ok_or_else(|| {
                    unsupported("a lookbehind of several characters that is not at its end")
                })?;
                for (rx, holds) in rest.iter_mut().zip(self.after(&set)) {
                    *rx = if holds != *negated { *rx } else { Rx::NOTHING };
                }
            }
            Term::WordBoundary { negated } => return Ok(self.boundary(&rest, *negated, sure)),
            Term::Char(_) | Term::Set(_) => {}
        }
        Ok(rest)
    }

    fn boundary(&mut self, rest: &Rest, negated: bool, sure: bool) -> Rest {
        let words = [word_characters(), word_characters().union(&disputed_letters())];
        let [narrow, wide] = words.map(|word| {
            let before = self.after(&word);
            let word = self.regexes.set(word);
            let word_next = self.regexes.concat(word, self.anything);
            let each = rest.iter().zip(before);
            each.map(|(&rx, before)| self.filter(rx, word_next, before != negated))
                .collect::<Rest>()
        });
        if sure {
            narrow.into_iter().zip(wide).map(|(a, b)| self.regexes.and(&[a, b])).collect()
        } else {
            self.either(&narrow, &wide)
        }
    }

    /// Puts `rx`, which has no assertion, before `rest`.
    fn prepend(&mut self, rx: Rx, rest: &Rest) -> Rest {
        if rest.iter().all(|&one| one == rest[0]) {
            let joined = self.regexes.concat(rx, rest[0]);
            return self.everywhere(joined);
        }
        let nullable = self.regexes.is_nullable(rx);
        let mut choices = Vec::new();
        for (class, &after) in self.classes.iter().zip(&rest[1..]) {
            let last = self.regexes.set(class.clone());
            let mut ending = self.regexes.concat(self.anything, last);
            if self.classes.len() > 1 || nullable {
                ending = self.regexes.and(&[rx, ending]);
            } else {
                ending = rx;
            }
            choices.push(self.regexes.concat(ending, after));
        }
        let moved = self.regexes.alt(&choices);
        let moved = self.everywhere(moved);
        if nullable { self.either(&moved, rest) } else { moved }
    }

    fn repeat(
        &mut self,
        item: &Term,
        min: u32,
        max: Option<u32>,
        mut rest: Rest,
        sure: bool,
    ) -> Result<Rest> {
        // Where anything may follow, further rounds add nothing.
        let max = if rest.iter().all(|&rx| rx == self.anything) { Some(min) } else { max };
        if rest.iter().all(|&rx| rx == Rx::EMPTY) && is_one_guarded_character(item) {
            return self.each_character(item, min, max, sure);
        }
        let spare = max.map(|max| max - min);
        let looks_around = item.any(&Term::is_lookaround);
        if min > MAX_UNROLLED || looks_around && spare.is_none_or(|spare| spare > MAX_UNROLLED) {
            return Err(unsupported("an assertion inside an open-ended repetition"));
        }
        let unrolled = spare.filter(|&spare| looks_around || spare <= 2);
        for round in 0..unrolled.unwrap_or(2) {
            // Only the first and last rounds can use `^` and `$`, so those between need neither.
            if unrolled.is_none() && round == 1 {
                let middle = plain(self.regexes, item);
                let middle = self.regexes.repeat(middle, 0, spare.map(|spare| spare - 2));
                rest = self.prepend(middle, &rest);
            }
            let longer = self.lower(item, rest.clone(), sure)?;
            rest = self.either(&rest, &longer);
        }
        (0..min).try_fold(rest, |rest, _| self.lower(item, rest, sure))
    }

    /// `((?!word).)*$`: no position from here on may fail the lookahead.
    fn each_character(
        &mut self,
        item: &Term,
        min: u32,
        max: Option<u32>,
        sure: bool,
    ) -> Result<Rest> {
        let passes = self.lower(item, self.everywhere(self.anything), sure)?[0];
        let any = self.regexes.set(CharSet::any());
        let something = self.regexes.repeat(any, 1, None);
        let fails = self.regexes.minus(something, passes);
        let fails_somewhere = self.regexes.concat(self.anything, fails);
        let length = self.regexes.repeat(any, min, max);
        let rx = self.regexes.minus(length, fails_somewhere);
        Ok(self.everywhere(rx))
    }
}

/// Whether `term` is one character, with lookaheads that don't depend on what came before.
fn is_one_guarded_character(term: &Term) -> bool {
    let looks_back =
        |term: &Term| matches!(term, Term::Start | Term::Behind { .. } | Term::WordBoundary { .. });
    let Term::Seq(parts) = term else { return false };
    let mut others = parts.iter().filter(|part| !matches!(part, Term::Ahead { .. }));
    others.next().and_then(Term::as_set).is_some()
        && others.next().is_none()
        && !term.any(&looks_back)
}
