//! Lints for Lark, which try texts: its greedy lexer makes the rules alone a poor derivation.

use crate::error::{ErrorKind, Result, Warning};
use crate::grammar::{Dialect, Form, Grammar};
use crate::limits::Limit;
use crate::matcher::Matcher;
use crate::testing::TextSampler;
use crate::testing::sample::Seeded;
use crate::vocab::TokenId;

const WALKS: u64 = 100;
const WALK_BYTES: usize = 80;

/// The walks make thousands of calls, so each call gets only this fraction of `mask-work`.
const SHARE_OF_MASK_WORK: u64 = 30;

/// The walks stop once this many have been cut short by that limit.
const COSTLY_WALKS: usize = 3;

/// A run of this many is taken for an endless one.
const LONG_RUN: usize = 500;

/// Where a walk is when it is visited.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Stage {
    /// Before each byte.
    Underway,
    /// Once more, where it has stopped.
    Stopped,
}

/// Calls `visit` along some seeded walks. There are none if the grammar names tokens, which the
/// byte vocabulary lacks. Gives a warning if they took too much work to finish.
pub(super) fn explore(
    grammar: &Grammar,
    mut visit: impl FnMut(&mut Matcher, Stage) -> Result<()>,
) -> Result<Option<Warning>> {
    let mut sampler = match TextSampler::new(&with_less_work(grammar)?) {
        Err(error) if error.kind() == ErrorKind::Vocabulary => return Ok(None),
        Err(error) if error.kind() == ErrorKind::Limit => return Ok(Some(stopped_early(0))),
        sampler => sampler?,
    };
    let mut costly = 0;
    for seed in 0..WALKS {
        match walk(&mut sampler, seed, &mut visit) {
            Err(error) if error.kind() == ErrorKind::Limit => costly += 1,
            outcome => outcome?,
        }
        if costly == COSTLY_WALKS {
            return Ok(Some(stopped_early(seed + 1)));
        }
    }
    Ok(None)
}

fn with_less_work(grammar: &Grammar) -> Result<Grammar> {
    let Form::Lark(lark) = &grammar.form else { return Ok(grammar.clone()) };
    let share = lark.limits.get(Limit::MaskWork) / SHARE_OF_MASK_WORK;
    let builder = Grammar::builder().dialect(Dialect::Llguidance);
    builder.limits(lark.limits.with(Limit::MaskWork, share)).lark(&lark.source)
}

fn walk(
    sampler: &mut TextSampler,
    seed: u64,
    visit: &mut impl FnMut(&mut Matcher, Stage) -> Result<()>,
) -> Result<()> {
    let mut choices = Seeded::new(seed);
    sampler.matcher.reset();
    for _ in 0..WALK_BYTES {
        match visit(&mut sampler.matcher, Stage::Underway).and_then(|()| sampler.step(&mut choices))
        {
            Ok(true) => {}
            Err(error) if error.kind() != ErrorKind::DeadEnd => return Err(error),
            _ => break,
        }
    }
    visit(&mut sampler.matcher, Stage::Stopped)
}

fn stopped_early(walks: u64) -> Warning {
    let message = format!(
        "the grammar takes much work to match, so the search for faults stopped after {walks} of \
         {WALKS} random texts"
    );
    Warning::new(message, None)
}

pub(super) fn text_so_far(matcher: &Matcher) -> String {
    let bytes: Vec<_> = matcher.tokens().iter().map(|&token| token as u8).collect();
    String::from_utf8_lossy(&bytes).into_owned()
}

pub(super) fn lint(grammar: &Grammar) -> Result<Vec<Warning>> {
    // The shortest text found that leads to a dead end, to whitespace and to digits.
    let mut found: [Option<String>; 3] = Default::default();
    let stopped_early = explore(grammar, |matcher, stage| {
        let [dead_end, blanks, digits] = &mut found;
        let is_shorter = |known: &Option<String>, matcher: &Matcher| {
            known.as_ref().is_none_or(|known| matcher.tokens().len() < known.len())
        };
        if stage == Stage::Underway {
            for (slot, byte) in [(blanks, b' '), (digits, b'1')] {
                if is_shorter(slot, matcher) && loops_on(matcher, byte)? {
                    *slot = Some(text_so_far(matcher));
                }
            }
        } else if go_to_dead_end(matcher, dead_end.as_ref().map(String::len))? {
            *dead_end = Some(text_so_far(matcher));
        }
        Ok(())
    })?;
    let [dead_end, blanks, digits] = found.map(|text| {
        text.map(|text| {
            if text.is_empty() { "at the start".to_owned() } else { format!("after {text:?}") }
        })
    });
    let dead_end = dead_end.map(|when| {
        format!("dead end {when}: no way was found to finish the text. The lexer is greedy, so a terminal may swallow what must follow it, or a rule may never finish")
    });
    let loops =
        [("whitespace", blanks), ("digits", digits)].into_iter().filter_map(|(what, when)| {
            Some(format!(
                "{}, the grammar allows {what} without end, which a model can loop on",
                when?
            ))
        });
    let findings = dead_end.into_iter().chain(loops).map(|message| Warning::new(message, None));
    Ok(findings.chain(stopped_early).collect())
}

/// Looks for the first dead end in the text so far, if it is shorter than a `known` one, and leaves
/// the matcher there. Each look is a search for an ending. But all that follows a dead end is one
/// too, so it takes one look to clear a text, and a bisection to find the place.
fn go_to_dead_end(matcher: &mut Matcher, known: Option<usize>) -> Result<bool> {
    let text = matcher.tokens().to_vec();
    let go_to = |matcher: &mut Matcher, length: usize| {
        if length != matcher.tokens().len() {
            matcher.reset();
            text[..length].iter().try_for_each(|&token| matcher.consume(token))?;
        }
        Ok(())
    };
    let mut dead = match known {
        Some(0) => return Ok(false),
        Some(known) => text.len().min(known - 1),
        None => text.len(),
    };
    go_to(matcher, dead)?;
    if !is_dead_end(matcher)? {
        return Ok(false);
    }
    let mut first_unchecked = 0;
    while first_unchecked < dead {
        let middle = first_unchecked.midpoint(dead);
        go_to(matcher, middle)?;
        if is_dead_end(matcher)? { dead = middle } else { first_unchecked = middle + 1 }
    }
    go_to(matcher, dead).map(|()| true)
}

fn is_dead_end(matcher: &mut Matcher) -> Result<bool> {
    match matcher.compute_mask().map(drop).and_then(|()| matcher.ending()) {
        Err(error) if error.kind() == ErrorKind::Limit => Err(error),
        outcome => Ok(outcome.is_err_and(|error| error.kind() == ErrorKind::DeadEnd)),
    }
}

/// Whether a long run of `byte` is allowed here, and not just because any text is.
fn loops_on(matcher: &mut Matcher, byte: u8) -> Result<bool> {
    let mixed = [byte, b'a', byte, b'a', byte, b'a'].map(TokenId::from);
    Ok(matcher.validate(&mixed)? < mixed.len()
        && matcher.validate(&[byte.into(); LONG_RUN])? == LONG_RUN)
}
