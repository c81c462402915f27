//! Changes a matching text into another, one subtree at a time, for fuzzers.

use std::ops::Range;

use super::TextSampler;
use super::choices::{Choices, Seeded};
use super::derivation::{Size, derive};
use crate::grammar::ir::rules::Expr;
use crate::testing::chart::Subtree;

/// How many edits are tried before the text is given up for a new one.
const TRIES: usize = 24;

impl TextSampler {
    /// A mutator for libFuzzer, with the arguments and the result of its `fuzz_mutator!`. It changes the first `size`
    /// bytes of `data` into another matching text of up to `max_size` bytes, and gives that text's length.
    ///
    /// It swaps two subtrees of one rule, copies one over another, repeats or deletes a round, or derives a subtree
    /// anew. Input that doesn't match is replaced by a sample. If no text fits, the input stays as it is.
    ///
    /// ```
    /// use tokenmask::{Grammar, testing::TextSampler};
    ///
    /// let mut sampler = TextSampler::new(&Grammar::builtin("json")?)?;
    /// let mut data = *b"[1,{\"a\":true}]                  ";
    /// let size = sampler.mutate(&mut data, 14, 32, 7);
    /// assert!(serde_json::from_slice::<serde::de::IgnoredAny>(&data[..size]).is_ok());
    /// # Ok::<(), tokenmask::Error>(())
    /// ```
    pub fn mutate(&mut self, data: &mut [u8], size: usize, max_size: usize, seed: u32) -> usize {
        let (size, room) = (size.min(data.len()), max_size.min(data.len()));
        let input = data[..size].to_vec();
        self.recombine(&input, None, &mut data[..room], seed).unwrap_or(size.min(room))
    }

    /// The same for libFuzzer's `fuzz_crossover!`: it writes `first` to `out`, with a subtree of `second` in it, and
    /// gives the length. That is 0 if no text fits.
    pub fn crossover(&mut self, first: &[u8], second: &[u8], out: &mut [u8], seed: u32) -> usize {
        self.recombine(first, Some(second), out, seed).unwrap_or(0)
    }

    fn recombine(
        &mut self,
        input: &[u8],
        donor: Option<&[u8]>,
        out: &mut [u8],
        seed: u32,
    ) -> Option<usize> {
        let choices: &mut dyn Choices = &mut Seeded::new(seed.into());
        let text = str::from_utf8(input).unwrap_or_default();
        let donor = donor.and_then(|it| str::from_utf8(it).ok()).map(|it| (it, self.tree(it)));
        let (tree, max_len) = (self.tree(text), out.len().min(self.max_len));
        let mut found = None;
        for _ in 0..if tree.is_empty() { 0 } else { TRIES } {
            let edited = match &donor {
                Some((donor, subtrees)) => self.graft(text, &tree, (donor, subtrees), choices),
                None => self.edit(text, &tree, max_len, choices),
            };
            found = edited.filter(|it| {
                it != text && it.len() <= max_len && self.is_match(it).is_ok_and(|it| it)
            });
            if found.is_some() {
                break;
            }
        }
        let fresh = || {
            let own_limit = std::mem::replace(&mut self.max_len, max_len);
            let text = self.sample(seed.into());
            self.max_len = own_limit;
            text.ok()
        };
        let text = found.or_else(fresh)?;
        out.get_mut(..text.len())?.copy_from_slice(text.as_bytes());
        Some(text.len())
    }

    /// A random one of `subtrees` that could stand in the place of `own`, and has another text.
    fn peer(
        &self,
        (text, own): (&str, &Subtree),
        (source, subtrees): (&str, &[Subtree]),
        choices: &mut dyn Choices,
    ) -> Option<Range<usize>> {
        let rules = &self.graph.as_ref()?.written.rules;
        let is_peer = |it: &&Subtree| {
            let is_alike = it.expr == own.expr
                || matches!(rules.expr(it.expr), rule @ Expr::Rule(_) if rule == rules.expr(own.expr));
            is_alike && source[it.span.clone()] != text[own.span.clone()]
        };
        let peers = Vec::from_iter(subtrees.iter().filter(is_peer));
        peers.get(choices.index(peers.len())).map(|it| it.span.clone())
    }

    fn graft(
        &self,
        text: &str,
        tree: &[Subtree],
        donor: (&str, &[Subtree]),
        choices: &mut dyn Choices,
    ) -> Option<String> {
        let own = choices.pick(tree);
        let peer =
            self.peer((text, &own), donor, choices).filter(|_| own.span.len() < text.len())?;
        Some(spliced(text, &own.span, &donor.0[peer]))
    }

    fn edit(
        &mut self,
        text: &str,
        tree: &[Subtree],
        max_len: usize,
        choices: &mut dyn Choices,
    ) -> Option<String> {
        let graph = self.graph.clone()?;
        let own = choices.pick(tree);
        let (span, is_round) = (
            &own.span,
            own.parent
                .is_some_and(|it| matches!(graph.written.rules.expr(it), Expr::Repeat { .. })),
        );
        Some(match choices.index(6) {
            0 | 1 => {
                let peer = self.peer((text, &own), (text, tree), choices)?;
                let (first, second) =
                    if peer.start < span.start { (&peer, span) } else { (span, &peer) };
                let between = text.get(first.end..second.start)?;
                spliced(
                    text,
                    &(first.start..second.end),
                    &[&text[second.clone()], between, &text[first.clone()]].concat(),
                )
            }
            2 => self.graft(text, tree, (text, tree), choices)?,
            3 if is_round => spliced(text, span, &text[span.clone()].repeat(choices.pick(&[0, 2]))),
            _ => {
                let size = Size {
                    max_len: max_len.saturating_sub(text.len() - span.len()).min(span.len() + 64),
                    eagerness: 0.6,
                };
                spliced(text, span, &derive(&graph, &mut self.regexes, own.expr, size, choices))
            }
        })
    }
}

pub(in crate::testing) fn spliced(text: &str, span: &Range<usize>, new: &str) -> String {
    [&text[..span.start], new, &text[span.end..]].concat()
}
