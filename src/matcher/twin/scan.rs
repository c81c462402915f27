//! Runs the vocabulary through one terminal. The result doesn't depend on the grammar around it.

use rustc_hash::FxHashMap;

use super::exits::{Exits, ExitsId};
use super::lexicon::{DEAD, DONE, Lex, Lexicon};
use super::reach::Reaches;
use super::slices::table_bytes;
use super::token_set::{Gather, TokenSet, TokenSets};
use super::trie::{NodeId, Trie};
use crate::error::Result;
use crate::grammar::regex::{Node, Regexes, Rx, UNBOUNDED};
use crate::vocab::TokenId;

/// What a state makes of the tokens below a trie node.
#[derive(Clone, Copy, Debug)]
pub(super) struct Scan {
    /// The tokens that stay inside the terminal.
    pub(super) inside: TokenSet,
    /// The nodes at which the terminal can end, with more tokens below them. Only these need the
    /// grammar.
    pub(super) exits: ExitsId,
    /// Those of `exits` that don't count, because the list is borrowed from a wider state.
    pub(super) closed: ExitsId,
}

#[derive(Default)]
pub(super) struct Scans {
    known: FxHashMap<(Lex, NodeId), Scan>,
    pub(super) exits: Exits,
    pub(super) sets: TokenSets,
    pub(super) reaches: Reaches,
}

impl Scans {
    pub(super) fn scan(
        &mut self,
        lexicon: &mut Lexicon,
        trie: &Trie,
        lex: Lex,
        node: NodeId,
    ) -> Result<Scan> {
        if let Some(&known) = self.known.get(&(lex, node)) {
            return Ok(known);
        }
        lexicon.spend(16)?;
        let rx = lexicon.rx(lex);
        let wider = without_exceptions(&mut lexicon.regexes, rx, 4);
        let scan = if wider == rx {
            let mut walk = Walk::new(lexicon, trie, &mut self.reaches);
            walk.gather(lex, node)?;
            Scan {
                exits: self.exits.lists.intern(&walk.exits),
                closed: 0,
                inside: self.sets.store(walk.tokens, trie.words),
            }
        } else {
            let wider = lexicon.state(wider)?;
            self.narrow(lexicon, trie, (lex, wider), node)?
        };
        self.known.insert((lex, node), scan);
        Ok(scan)
    }

    /// Corrects the scan of a state that matches a few texts more. "Any key but these" is a new
    /// state in each object, but differs from "any key" in a handful of tokens.
    fn narrow(
        &mut self,
        lexicon: &mut Lexicon,
        trie: &Trie,
        (lex, wider): (Lex, Lex),
        node: NodeId,
    ) -> Result<Scan> {
        let base = self.scan(lexicon, trie, wider, node)?;
        let mut walk = Walk::new(lexicon, trie, &mut self.reaches);
        let mut changes = Changes::default();
        walk.compare((lex, wider), node, &mut changes)?;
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

    pub(super) fn bytes(&self) -> usize {
        table_bytes(&self.known) + self.exits.bytes() + self.sets.bytes() + self.reaches.bytes()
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

struct Walk<'a> {
    lexicon: &'a mut Lexicon,
    trie: &'a Trie,
    reaches: &'a mut Reaches,
    tokens: Gather<'a>,
    exits: Vec<NodeId>,
}

impl<'a> Walk<'a> {
    fn new(lexicon: &'a mut Lexicon, trie: &'a Trie, reaches: &'a mut Reaches) -> Self {
        Self { lexicon, trie, reaches, tokens: Gather::default(), exits: Vec::new() }
    }

    /// Notes the tokens below `node` that stay inside, and says whether all do.
    fn gather(&mut self, lex: Lex, node: NodeId) -> Result<bool> {
        let trie = self.trie;
        let node = trie.node(node);
        if let Some(group) = trie.group(node)
            && let Some(reach) = self.reaches.settle(self.lexicon, trie, lex, group)?
        {
            self.tokens.add_group(group, reach.sure);
            return Ok(reach.sure >= group.longest());
        }
        let mut children = node.children();
        if children.len() > 8 {
            let alphabet = self.lexicon.alphabet(lex);
            children = trie.children_between(node, alphabet.low, alphabet.high);
            self.lexicon.spend(children.len())?;
        }
        let mut all_inside = children == node.children();
        for child in children {
            let next = self.lexicon.next(lex, trie.byte(child))?;
            if next == DEAD {
                all_inside = false;
                continue;
            }
            self.tokens.tokens.extend(trie.node(child).token());
            if !trie.node(child).is_leaf() && (next == DONE || !self.gather(next, child)?) {
                all_inside = false;
                self.exits.extend(self.lexicon.is_accepting(next).then_some(child));
            }
        }
        for group in node.groups() {
            all_inside &= self.gather(lex, group)?;
        }
        Ok(all_inside)
    }

    /// Follows the two states below `node` for as long as they differ.
    fn compare(
        &mut self,
        (lex, wider): (Lex, Lex),
        node: NodeId,
        changes: &mut Changes,
    ) -> Result<()> {
        let trie = self.trie;
        let node = trie.node(node);
        if let Some(group) = trie.group(node) {
            // A finite list can't use up endless ways to go on.
            let reach = self.reaches.settle(self.lexicon, trie, wider, group)?;
            if reach.is_some_and(|reach| reach.sure == 0 || reach.roomy && lex != DEAD) {
                return Ok(());
            }
        }
        self.lexicon.spend(1 + node.children().len() / 8)?;
        for child in node.children() {
            let byte = trie.byte(child);
            let next_wider = self.lexicon.next(wider, byte)?;
            let next = if next_wider == DEAD { DEAD } else { self.lexicon.next(lex, byte)? };
            if next == next_wider {
                continue;
            }
            changes.removed.extend(trie.node(child).token().filter(|_| next == DEAD));
            if trie.node(child).is_leaf() {
                continue;
            }
            if self.lexicon.is_accepting(next_wider) {
                changes.closed.push(child);
                changes.opened.extend(self.lexicon.is_accepting(next).then_some(child));
                changes.goes_on |= next_wider != DONE;
            }
            if next_wider != DONE {
                self.compare((next, next_wider), child, changes)?;
            }
        }
        node.groups().try_for_each(|group| self.compare((lex, wider), group, changes))
    }
}
