//! Characters that a grammar asks for and a vocabulary can't spell.

use std::collections::BTreeMap;

use rustc_hash::FxHashSet;

use super::probes::{Stage, explore, text_so_far};
use super::rules::{text_parts, written};
use crate::error::{Result, Warning};
use crate::grammar::Grammar;
use crate::grammar::ir::regex::CharSet;
use crate::grammar::ir::rules::{Expr, Rules};
use crate::vocab::{TokenId, Vocabulary};

/// A class of up to this many characters asks for each. A larger one only needs some.
const FEW: usize = 16;

/// The vocabulary's tokens that are no longer than a character.
struct Pieces<'v>(FxHashSet<&'v [u8]>);

impl Pieces<'_> {
    fn spell(&self, bytes: &[u8]) -> bool {
        bytes.is_empty()
            || (1..=bytes.len())
                .any(|cut| self.0.contains(&bytes[..cut]) && self.spell(&bytes[cut..]))
    }

    fn missing(&self, set: &CharSet) -> Option<char> {
        let members =
            || set.ranges().iter().flat_map(|&(low, high)| low..=high).filter_map(char::from_u32);
        let is_missing = |symbol: &char| !self.spell(symbol.encode_utf8(&mut [0; 4]).as_bytes());
        let matters = members().nth(FEW).is_none()
            || members().take(1 << 12).all(|symbol| is_missing(&symbol));
        matters.then(|| members().find(is_missing)).flatten()
    }
}

pub(super) fn lint(grammar: &Grammar, vocabulary: &Vocabulary) -> Result<Vec<Warning>> {
    let texts = (0..vocabulary.len() as TokenId).filter(|&token| !vocabulary.is_special(token));
    let texts = texts.filter_map(|token| vocabulary.token_bytes(token));
    let pieces = Pieces(texts.filter(|bytes| bytes.len() <= 4).collect());
    if let Some(rules) = grammar.rules() {
        return Ok(in_rules(rules, &pieces));
    }
    // For each byte that must come and can't, the shortest text found before it.
    let mut found = BTreeMap::new();
    // `lint` says so if the walks stop early.
    explore(grammar, |matcher, stage| {
        if stage == Stage::Stopped {
            return Ok(());
        }
        let forced = matcher.forced_bytes()?;
        let first = forced.utf8_chunks().next().and_then(|chunk| chunk.valid().chars().next());
        if let Some(symbol) =
            first.and_then(|first| pieces.missing(&CharSet::of(&first.to_string())))
        {
            found.entry(symbol).or_insert_with(|| text_so_far(matcher));
        }
        Ok(())
    })?;
    let finding = |(symbol, text)| {
        Warning::new(format!("{}, which must follow {text:?}", cannot_spell(symbol)), None)
    };
    Ok(found.into_iter().map(finding).collect())
}

fn cannot_spell(symbol: char) -> String {
    format!("the vocabulary can't spell {symbol:?} (U+{:04X})", u32::from(symbol))
}

fn in_rules(rules: &Rules, pieces: &Pieces<'_>) -> Vec<Warning> {
    let bodies = rules.rules().iter().map(|rule| (rule.body, rule.place.clone()));
    let (mut seen, mut findings) = (FxHashSet::default(), Vec::new());
    for (body, place) in bodies.chain([(rules.start, None)]) {
        let as_text = |id| match *rules.expr(id) {
            Expr::Text(rx) => Some(rx),
            _ => None,
        };
        let mut pending: Vec<_> = written(rules, body).filter_map(as_text).collect();
        while let Some(rx) = pending.pop() {
            if seen.insert(rx) {
                pending.extend(text_parts(&rules.regexes, rx));
                let missing = rules.regexes.as_set(rx).and_then(|set| pieces.missing(set));
                findings.extend(
                    missing.map(|symbol| Warning::new(cannot_spell(symbol), place.clone())),
                );
            }
        }
    }
    findings
}
