//! Lints for Lark, which try texts: its greedy lexer makes the rules alone a poor guide.

use crate::error::{ErrorKind, Result, Warning};
use crate::grammar::Grammar;
use crate::matcher::Matcher;
use crate::testing::TextSampler;
use crate::testing::dice::Dice;
use crate::vocab::TokenId;

const WALKS: u64 = 100;
const WALK_BYTES: usize = 80;

/// A run of this many is taken for an endless one.
const LONG_RUN: usize = 500;

/// Calls `visit` at each position of some seeded walks. There are none if the grammar names
/// tokens, which the byte vocabulary lacks.
pub(super) fn explore(
    grammar: &Grammar,
    mut visit: impl FnMut(&mut Matcher) -> Result<()>,
) -> Result<()> {
    let mut sampler = match TextSampler::new(grammar) {
        Err(error) if error.kind() == ErrorKind::Vocabulary => return Ok(()),
        sampler => sampler?,
    };
    for seed in 0..WALKS {
        let mut dice = Dice::Seeded(fastrand::Rng::with_seed(seed));
        sampler.matcher.reset();
        for _ in 0..WALK_BYTES {
            match visit(&mut sampler.matcher).and_then(|()| sampler.step(&mut dice)) {
                Ok(true) => {}
                Err(error) if error.kind() != ErrorKind::DeadEnd => return Err(error),
                _ => break,
            }
        }
    }
    Ok(())
}

pub(super) fn text_so_far(matcher: &Matcher) -> String {
    let bytes: Vec<_> = matcher.tokens().iter().map(|&token| token as u8).collect();
    String::from_utf8_lossy(&bytes).into_owned()
}

pub(super) fn lint(grammar: &Grammar) -> Result<Vec<Warning>> {
    // The shortest text found that leads to a dead end, to whitespace and to digits.
    let mut found: [Option<String>; 3] = Default::default();
    explore(grammar, |matcher| {
        let length = matcher.tokens().len();
        for (slot, run) in found.iter_mut().zip([None, Some(b' '), Some(b'1')]) {
            if slot.as_ref().is_some_and(|known| known.len() <= length) {
                continue;
            }
            let is_found = match run {
                Some(byte) => loops_on(matcher, byte)?,
                None => is_dead_end(matcher),
            };
            if is_found {
                *slot = Some(text_so_far(matcher));
            }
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
    Ok(dead_end.into_iter().chain(loops).map(|message| Warning::new(message, None)).collect())
}

fn is_dead_end(matcher: &mut Matcher) -> bool {
    let is_dead = |error: crate::Error| error.kind() == ErrorKind::DeadEnd;
    matcher.compute_mask().map(drop).is_err_and(is_dead) || matcher.ending().is_err_and(is_dead)
}

/// Whether a long run of `byte` is allowed here, and not just because any text is.
fn loops_on(matcher: &mut Matcher, byte: u8) -> Result<bool> {
    let mixed = [byte, b'a', byte, b'a', byte, b'a'].map(TokenId::from);
    Ok(matcher.validate(&mixed)? < mixed.len()
        && matcher.validate(&[byte.into(); LONG_RUN])? == LONG_RUN)
}
