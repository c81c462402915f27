//! A scan as a correction to that of a wider state, which many states share.
//!
//! "Any key but these" is a new state in each object, but differs from "any key" in a handful of
//! tokens. A pattern under `maxLength` is a new state after each character, but differs from the
//! pattern alone only in tokens that are nearly as long as what is left.

use super::lexicon::{DEAD, DONE, Lex, Lexicon};
use super::reach::Reaches;
use super::scan::{Scan, Scans};
use super::trie::{NodeId, Trie};
use crate::error::Result;
use crate::grammar::regex::{Node, Regexes, Rx, UNBOUNDED};
use crate::vocab::TokenId;

/// Too many tokens are longer than this for a correction to be quicker than a scan.
const SHORTEST_ALIKE: u32 = 12;

/// A state that matches all that some other does, and more.
#[derive(Clone, Copy)]
pub(super) struct Wider {
    lex: Lex,
    /// The two treat tokens of up to this many bytes alike. At 0, they differ in finitely many texts.
    alike: u32,
}

impl Scans {
    pub(super) fn wider(
        &mut self,
        lexicon: &mut Lexicon,
        trie: &Trie,
        rx: Rx,
        node: NodeId,
    ) -> Result<Option<Wider>> {
        let wider = without_exceptions(&mut lexicon.regexes, rx, 4);
        if wider != rx {
            return Ok(Some(Wider { lex: lexicon.state(wider)?, alike: 0 }));
        }
        let is_worthwhile = |regexes: &Regexes, &(_, most): &(Rx, u32)| {
            node == Trie::ROOT && most.saturating_sub(regexes.facts(rx).min_len) >= SHORTEST_ALIKE
        };
        let uncounted = without_count(&mut lexicon.regexes, rx);
        let Some((wider, most)) = uncounted.filter(|it| is_worthwhile(&lexicon.regexes, it)) else {
            return Ok(None);
        };
        // A turn takes a byte or more, so a token and an ending after it fit if their bytes do.
        let lex = lexicon.state(wider)?;
        let alike = most.saturating_sub(self.longest_rest(lexicon, trie, lex)?);
        Ok((alike >= SHORTEST_ALIKE).then_some(Wider { lex, alike }))
    }

    fn longest_rest(&mut self, lexicon: &mut Lexicon, trie: &Trie, lex: Lex) -> Result<u32> {
        if let Some(&known) = self.longest_rests.get(&lex) {
            return Ok(known);
        }
        let mut longest = 0;
        for &landing in self.landings(lexicon, trie, lex)? {
            longest = longest.max(lexicon.shortest_len(landing)?);
        }
        Ok(*self.longest_rests.entry(lex).or_insert(longest))
    }

    pub(super) fn narrow(
        &mut self,
        lexicon: &mut Lexicon,
        trie: &Trie,
        lex: Lex,
        wider: Wider,
        node: NodeId,
    ) -> Result<Scan> {
        let base = self.scan(lexicon, trie, wider.lex, node)?;
        let (reaches, changes) = (&mut self.reaches, Changes::default());
        let mut comparison = Comparison { lexicon, trie, reaches, alike: wider.alike, changes };
        comparison.follow(lex, wider.lex, node)?;
        let mut changes = comparison.changes;
        changes.removed.sort_unstable();
        let inside = self.sets.without(base.inside, &changes.removed);
        let lists = &mut self.exits.lists;
        changes.closed.extend(lists.get(base.closed));
        if !changes.goes_on {
            return Ok(Scan { inside, exits: base.exits, closed: lists.intern(&changes.closed) });
        }
        changes.closed.sort_unstable();
        let mut exits = changes.opened;
        exits.extend(
            lists.get(base.exits).iter().filter(|exit| changes.closed.binary_search(exit).is_err()),
        );
        Ok(Scan { inside, exits: lists.intern(&exits), closed: 0 })
    }
}

/// `rx` as if the finitely many texts that are subtracted at its front were not.
fn without_exceptions(regexes: &mut Regexes, rx: Rx, depth: usize) -> Rx {
    let is_finite = |regexes: &Regexes, rx| regexes.facts(rx).max_len < UNBOUNDED;
    match *regexes.node(rx) {
        Node::Minus(from, what) if is_finite(regexes, what) => from,
        Node::Concat(head, rest)
            if depth > 0 && !regexes.facts(head).plain && is_finite(regexes, rest) =>
        {
            let head = without_exceptions(regexes, head, depth - 1);
            regexes.concat(head, rest)
        }
        _ => rx,
    }
}

/// `rx` without the upper bound on a repetition that its front is intersected with, and that bound.
fn without_count(regexes: &mut Regexes, rx: Rx) -> Option<(Rx, u32)> {
    let (head, rest) = regexes.head_and_rest(rx);
    let Node::And(parts) = regexes.node(head) else { return None };
    let (index, item, min, most) =
        parts.iter().enumerate().find_map(|(index, &part)| match *regexes.node(part) {
            Node::Repeat { item, min, max: Some(most @ SHORTEST_ALIKE..) } => {
                Some((index, item, min, most))
            }
            _ => None,
        })?;
    let mut parts = parts.to_vec();
    parts[index] = regexes.repeat(item, min, None);
    let head = regexes.and(&parts);
    Some((regexes.concat(head, rest), most))
}

/// How a state's scan differs from that of a wider one.
#[derive(Default)]
struct Changes {
    /// The tokens that only the wider one keeps inside.
    removed: Vec<TokenId>,
    /// Where the two differ: the wider one's exits, and the other's.
    closed: Vec<NodeId>,
    opened: Vec<NodeId>,
    /// Somewhere on the way the terminal can both end and go on, so one token may have two exits.
    goes_on: bool,
}

struct Comparison<'a> {
    lexicon: &'a mut Lexicon,
    trie: &'a Trie,
    reaches: &'a mut Reaches,
    alike: u32,
    changes: Changes,
}

impl Comparison<'_> {
    /// Follows the two states below `node` for as long as they can differ.
    fn follow(&mut self, lex: Lex, wider: Lex, node: NodeId) -> Result<()> {
        let (trie, alike) = (self.trie, self.alike);
        let node = trie.node(node);
        if let Some(group) = trie.group(node).filter(|_| alike == 0) {
            // A finite list can't use up endless ways to go on.
            let reach = self.reaches.settle(self.lexicon, trie, wider, group)?;
            if reach.is_some_and(|reach| reach.sure == 0 || reach.roomy && lex != DEAD) {
                return Ok(());
            }
        }
        self.lexicon.spend(1 + node.children().len() / 8)?;
        let may_differ = |&node: &NodeId| trie.node(node).has_token_over(alike);
        for child in node.children().filter(may_differ) {
            let byte = trie.byte(child);
            let next_wider = self.lexicon.next(wider, byte)?;
            let next = if next_wider == DEAD { DEAD } else { self.lexicon.next(lex, byte)? };
            if next == next_wider {
                continue;
            }
            self.changes.removed.extend(trie.node(child).token().filter(|_| next == DEAD));
            if trie.node(child).is_leaf() {
                continue;
            }
            if self.lexicon.is_accepting(next_wider) {
                self.changes.closed.push(child);
                self.changes.opened.extend(self.lexicon.is_accepting(next).then_some(child));
                self.changes.goes_on |= next_wider != DONE;
            }
            if next_wider != DONE {
                self.follow(next, next_wider, child)?;
            }
        }
        node.groups().filter(may_differ).try_for_each(|group| self.follow(lex, wider, group))
    }
}
