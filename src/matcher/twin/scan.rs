//! Runs the vocabulary through one terminal. The result doesn't depend on the grammar around it.

use rustc_hash::{FxHashMap, FxHashSet};

use super::exits::{Exits, ExitsId};
use super::lexicon::{DEAD, DONE, Lex, Lexicon};
use super::reach::Reaches;
use super::slices::{Slices, table_bytes};
use super::token_set::{Gather, TokenSet, TokenSets};
use super::trie::{NodeId, Trie};
use crate::error::Result;
use crate::grammar::regex::Rx;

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
    /// For `Regexes::up_to` the longest token.
    near: FxHashMap<Rx, Rx>,
    /// A list in `landing_lists`.
    landings: FxHashMap<Lex, u32>,
    landing_lists: Slices<Lex>,
    /// No token leaves the state with more than this many bytes still to come.
    pub(super) longest_rests: FxHashMap<Lex, u32>,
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
        let near = lexicon.regexes.up_to(rx, trie.longest_token, &mut self.near);
        let scan = if near != rx {
            let near = lexicon.state(near)?;
            self.scan(lexicon, trie, near, node)?
        } else if let Some(wider) = self.wider(lexicon, trie, rx, node)? {
            self.narrow(lexicon, trie, lex, wider, node)?
        } else {
            let (reaches, tokens) = (&mut self.reaches, Gather::default());
            let mut walk = Walk { lexicon, trie, reaches, tokens, exits: Vec::new() };
            walk.gather(lex, node)?;
            Scan {
                exits: self.exits.lists.intern(&walk.exits),
                closed: 0,
                inside: self.sets.store(walk.tokens, trie.words),
            }
        };
        self.known.insert((lex, node), scan);
        Ok(scan)
    }

    /// Holds each state that a token can leave `lex` in.
    pub(super) fn landings(
        &mut self,
        lexicon: &mut Lexicon,
        trie: &Trie,
        lex: Lex,
    ) -> Result<&[Lex]> {
        if let Some(&known) = self.landings.get(&lex) {
            return Ok(self.landing_lists.get(known));
        }
        let mut found = FxHashSet::default();
        let mut pending = vec![(Trie::ROOT, lex)];
        while let Some((node, lex)) = pending.pop() {
            let node = trie.node(node);
            if let Some(group) = trie.group(node)
                && let Some(reach) = self.reaches.settle(lexicon, trie, lex, group)?
            {
                let (longest, visit) =
                    (reach.sure.min(group.longest()), |lex| _ = found.insert(lex));
                if self.reaches.follow(lexicon, lex, group.class, longest, visit)?.sure >= longest {
                    continue;
                }
            }
            lexicon.spend(1)?;
            for child in node.children() {
                let next = lexicon.next(lex, trie.byte(child))?;
                if next != DEAD {
                    found.extend(trie.node(child).token().map(|_| next));
                    pending.extend((!trie.node(child).is_leaf()).then_some((child, next)));
                }
            }
            pending.extend(node.groups().map(|group| (group, lex)));
        }
        let list = self.landing_lists.intern(&Vec::from_iter(found));
        self.landings.insert(lex, list);
        Ok(self.landing_lists.get(list))
    }

    pub(super) fn bytes(&self) -> usize {
        let tables =
            table_bytes(&self.known) + table_bytes(&self.near) + table_bytes(&self.longest_rests);
        let landings = table_bytes(&self.landings) + self.landing_lists.bytes();
        tables + landings + self.exits.bytes() + self.sets.bytes() + self.reaches.bytes()
    }
}

struct Walk<'a> {
    lexicon: &'a mut Lexicon,
    trie: &'a Trie,
    reaches: &'a mut Reaches,
    tokens: Gather<'a>,
    exits: Vec<NodeId>,
}

impl Walk<'_> {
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
}
