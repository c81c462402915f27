//! Builds a state's mask from its terminals' scans.
//!
//! A token is allowed if it stays inside one of the state's terminals, which that terminal's scan
//! says, or if it passes the terminal's end and the parser accepts the rest of it. Only the second
//! kind depends on the grammar, and few tokens are of that kind.

use index_vec::IndexVec;
use rustc_hash::{FxHashMap, FxHashSet};

use super::chart::{ActiveTerminal, StateId};
use super::contexts::ContextId;
use super::lark_lexer::LarkLexer;
use super::{Parser, remember};
use crate::error::Result;
use crate::mask::bits::ones;
use crate::matcher::earley::dfa::{BoundaryListId, Scan, SuffixId};
use crate::matcher::earley::trie::{ByteSet, NodeId, Size, TokenSet, TokenSetBuilder, Trie};
use crate::memory::map_bytes;

/// A state with more first bytes than this is likely to allow much of a large subtrie.
const FEW_BYTES: u32 = 16;

/// A terminal's tokens are costly if they take this much work. If at most [`FEW_TOKENS`] are then still refused,
/// trying those is likely to be quicker than going through the other terminals.
const COSTLY_TERMINAL: u64 = 2000;
const FEW_TOKENS: u32 = 1500;

/// The masks of one chart.
#[derive(Default)]
pub(super) struct Masks {
    by_state: IndexVec<StateId, Option<TokenSet>>,
    /// The tokens that go on past one of some boundaries, when this context resumes there.
    past_end: FxHashMap<(BoundaryListId, ContextId), TokenSet>,
    /// Whether a costly terminal has allowed nearly every token, and greedy parses have found as much ever since.
    has_free_text: bool,
}

impl Masks {
    #[inline]
    pub(super) fn get(&self, state: StateId) -> Option<TokenSet> {
        *self.by_state.get(state)?
    }

    pub(super) fn bytes(&self) -> usize {
        size_of_val(&self.by_state.raw[..]) + map_bytes(&self.past_end)
    }
}

/// Trie nodes that are still to be walked, each with the parser's state after its bytes.
type Pending = Vec<(NodeId, StateId)>;

pub(super) struct MaskBuilder<'p, 'a> {
    parser: &'p mut Parser<'a>,
    trie: &'a Trie,
}

impl<'p, 'a> MaskBuilder<'p, 'a> {
    pub(super) fn new(parser: &'p mut Parser<'a>) -> Self {
        Self { trie: &parser.grammar.trie, parser }
    }

    /// Works out a state's mask, and remembers it.
    pub(super) fn state_mask(&mut self, state: StateId) -> Result<TokenSet> {
        let grammar = self.parser.grammar;
        let mut allowed = TokenSetBuilder::with_capacity(128);
        if grammar.program.lexer.is_some() {
            self.walk_with_lexer(state, &mut allowed)?;
        } else {
            self.add_terminals(state, &mut allowed)?;
        }
        for active in self.parser.chart.tokens(state) {
            let terminal = grammar.token_terminal(active.terminal);
            self.parser.fuel.spend(terminal.len() / 16)?;
            allowed.add_tokens(terminal.iter().filter(|&token| !grammar.is_end_token(token)));
        }
        for &token in grammar.vocabulary.end_tokens() {
            if self.parser.may_end_with(state, token)? {
                allowed.add_tokens([token]);
            }
        }
        self.parser.spend(8)?;
        let mask = self.store(allowed);
        Ok(remember(&mut self.parser.memo.masks.by_state, state, mask))
    }

    fn store(&mut self, tokens: TokenSetBuilder) -> TokenSet {
        self.parser.shared.sets.store(tokens, self.trie.mask_words)
    }

    /// Adds the tokens of each terminal, starting with those that have many.
    ///
    /// In an ambiguous grammar, free text may allow nearly every token by itself. Finding `********` again as a run of
    /// marks would take a closure for each byte.
    fn add_terminals(&mut self, state: StateId, allowed: &mut TokenSetBuilder) -> Result<()> {
        let mut scans = Vec::with_capacity(self.parser.chart.terminals(state).len());
        for index in 0..self.parser.chart.terminals(state).len() {
            let terminal = self.parser.chart.terminals(state)[index];
            scans.push((self.parser.scanner().scan(terminal.rest, Trie::ROOT)?, terminal));
        }
        scans.sort_by_key(|(scan, _)| scan.inside.is_large());
        if self.parser.memo.masks.has_free_text
            && let Some(&(scan, terminal)) = scans.last().filter(|(scan, _)| scan.inside.is_large())
        {
            self.add_greedy_parses(scan, terminal, allowed)?;
            if self.try_the_rest(state, allowed)? {
                return Ok(());
            }
            self.parser.memo.masks.has_free_text = false;
        }
        while let Some((scan, terminal)) = scans.pop() {
            let before = self.parser.fuel.spent();
            for part in [scan.inside, self.tokens_past_end(scan, terminal)?] {
                allowed.add_set(&self.parser.shared.sets, part);
            }
            if self.parser.fuel.spent() - before > COSTLY_TERMINAL
                && !scans.is_empty()
                && self.try_the_rest(state, allowed)?
            {
                self.parser.memo.masks.has_free_text = true;
                break;
            }
        }
        Ok(())
    }

    /// Adds the tokens that stay inside a terminal, and most of those that leave it only at a byte that it can't take.
    /// For `[^\n]+` and `****\n`, that is one parse of five.
    fn add_greedy_parses(
        &mut self,
        scan: Scan,
        terminal: ActiveTerminal,
        allowed: &mut TokenSetBuilder,
    ) -> Result<()> {
        allowed.add_set(&self.parser.shared.sets, scan.inside);
        if scan.boundaries == BoundaryListId::EMPTY || scan.excluded != BoundaryListId::EMPTY {
            return Ok(());
        }
        let state = self.parser.resume(&[terminal.context], false)?;
        let Parser { shared, fuel, .. } = self.parser;
        let (suffixes, _) = shared.scans.boundaries.merge(self.trie, scan.boundaries, fuel);
        let own = *shared.dfa.first_bytes(terminal.rest);
        self.walk_suffixes(suffixes, state, own, allowed)
    }

    /// Completes a state's mask by trying each token that it lacks. Gives `false` if it lacks too many.
    fn try_the_rest(&mut self, state: StateId, allowed: &mut TokenSetBuilder) -> Result<bool> {
        let mut lacking = self.parser.shared.sets.to_mask(allowed, self.trie.mask_words);
        lacking.iter_mut().for_each(|word| *word = !*word);
        if lacking.iter().map(|word| word.count_ones()).sum::<u32>() > FEW_TOKENS {
            return Ok(false);
        }
        let vocabulary = &self.parser.grammar.vocabulary;
        for token in ones(&lacking).take_while(|&token| (token as usize) < vocabulary.len()) {
            let has_text = !vocabulary.text_bytes(token).is_empty();
            if has_text && self.parser.step_token(state, token)? != StateId::DEAD {
                allowed.add_tokens([token]);
            }
        }
        Ok(true)
    }

    /// The tokens that end a terminal before their last byte, and go on as its context allows.
    fn tokens_past_end(&mut self, scan: Scan, terminal: ActiveTerminal) -> Result<TokenSet> {
        self.parser.spend(2)?;
        let mut past_end = self.tokens_past(scan.boundaries, terminal.context)?;
        if scan.excluded != BoundaryListId::EMPTY && past_end != TokenSet::default() {
            let shared = &mut *self.parser.shared;
            let excluded = shared.scans.boundaries.tokens_below(self.trie, scan.excluded);
            past_end = shared.sets.without(past_end, excluded);
        }
        Ok(past_end)
    }

    /// The tokens that end a terminal at one of `boundaries`, and go on as `context` allows.
    fn tokens_past(&mut self, boundaries: BoundaryListId, context: ContextId) -> Result<TokenSet> {
        if boundaries == BoundaryListId::EMPTY {
            return Ok(TokenSet::default());
        }
        if let Some(&known) = self.parser.memo.masks.past_end.get(&(boundaries, context)) {
            return Ok(known);
        }
        let state = self.parser.resume(&[context], false)?;
        if self.parser.chart.terminals(state).is_empty() {
            return Ok(TokenSet::default());
        }
        let Parser { shared, fuel, .. } = self.parser;
        let (suffixes, unmerged) = shared.scans.boundaries.merge(self.trie, boundaries, fuel);
        fuel.spend(4)?;
        let pending =
            shared.scans.boundaries.get(unmerged).iter().map(|&node| (node, state)).collect();

        let mut allowed = TokenSetBuilder::default();
        self.walk_suffixes(suffixes, state, ByteSet::EMPTY, &mut allowed)?;
        self.walk_trie(pending, &mut allowed)?;
        let allowed = self.store(allowed);
        self.parser.memo.masks.past_end.insert((boundaries, context), allowed);
        Ok(allowed)
    }

    /// Adds the tokens below a node of a suffix trie that `state` allows, unless their next byte is `skipped`.
    fn walk_suffixes(
        &mut self,
        suffix: SuffixId,
        state: StateId,
        skipped: ByteSet,
        allowed: &mut TokenSetBuilder,
    ) -> Result<()> {
        let children = self.parser.shared.scans.boundaries.children(suffix);
        if children.len() == 0 {
            return Ok(());
        }
        self.parser.spend(1 + children.len() / 16)?;
        let first_bytes = self.parser.first_bytes(state).minus(skipped);
        for child in children {
            let byte = self.parser.shared.scans.boundaries.last_byte(child);
            if !first_bytes.contains(byte) || !self.parser.takes(state, byte)? {
                continue;
            }
            let boundaries = &self.parser.shared.scans.boundaries;
            allowed.add_tokens(boundaries.tokens(child).iter().copied());
            if boundaries.children(child).len() > 0 {
                let next = self.parser.step(state, byte, false)?;
                self.walk_suffixes(child, next, ByteSet::EMPTY, allowed)?;
            }
        }
        Ok(())
    }

    /// Adds the tokens below each pending node that its state allows.
    fn walk_trie(&mut self, mut pending: Pending, allowed: &mut TokenSetBuilder) -> Result<()> {
        let mut scanned = FxHashSet::default();
        while let Some((id, state)) = pending.pop() {
            let (node, first_bytes) = (self.trie.node(id), self.parser.first_bytes(state));
            if self
                .trie
                .group(node)
                .is_some_and(|group| !group.first_bytes().overlaps(&first_bytes))
            {
                continue;
            }
            if node.size() == Size::Small || first_bytes.len() <= FEW_BYTES {
                self.walk_children(id, state, allowed, &mut pending)?;
            } else if scanned.insert((id, state)) {
                self.scan_below(id, state, allowed, &mut pending)?;
            }
        }
        Ok(())
    }

    /// Adds all text tokens that a state of the Lark lexer allows. Whether one lexeme ends depends on
    /// the others there, so the terminals can't be scanned one at a time.
    fn walk_with_lexer(&mut self, state: StateId, allowed: &mut TokenSetBuilder<'a>) -> Result<()> {
        let mut pending = vec![(Trie::ROOT, state)];
        while let Some((node, state)) = pending.pop() {
            if let Some(group) = self.trie.group(self.trie.node(node))
                && let Some(mut lexer) = LarkLexer::of(self.parser)
                && let Some(len) = lexer.decide_group(state, group)?
            {
                allowed.add_group(group, len);
            } else {
                self.walk_children(node, state, allowed, &mut pending)?;
            }
        }
        Ok(())
    }

    /// Adds the children of a node that `state` allows, and leaves what is below them pending.
    fn walk_children(
        &mut self,
        node: NodeId,
        state: StateId,
        allowed: &mut TokenSetBuilder,
        pending: &mut Pending,
    ) -> Result<()> {
        let (trie, first_bytes) = (self.trie, self.parser.first_bytes(state));
        let node = trie.node(node);
        self.parser.spend(1 + node.children().len() / 16)?;
        for child in node.children().filter(|&child| first_bytes.contains(trie.byte(child))) {
            let (byte, token) = (trie.byte(child), trie.node(child).token());
            if trie.node(child).is_leaf() {
                if self.parser.takes(state, byte)? {
                    allowed.add_tokens(token);
                }
            } else {
                let next = self.parser.step(state, byte, false)?;
                if next != StateId::DEAD {
                    allowed.add_tokens(token);
                    pending.push((child, next));
                }
            }
        }
        pending.extend(node.group_nodes().map(|group_node| (group_node, state)));
        Ok(())
    }

    /// Adds the tokens below a large node by a scan for each terminal. Scans are shared with other
    /// states, and take whole groups at once.
    fn scan_below(
        &mut self,
        node: NodeId,
        state: StateId,
        allowed: &mut TokenSetBuilder,
        pending: &mut Pending,
    ) -> Result<()> {
        for terminal in self.parser.chart.terminals(state).to_vec() {
            let scan = self.parser.scanner().scan(terminal.rest, node)?;
            allowed.add_set(&self.parser.shared.sets, scan.inside);
            self.parser.spend(4)?;
            if scan.boundaries != BoundaryListId::EMPTY {
                let next = self.parser.resume(&[terminal.context], false)?;
                let lists = &self.parser.shared.scans.boundaries;
                let (all, excluded) = (lists.get(scan.boundaries), lists.get(scan.excluded));
                let boundaries = all.iter().filter(|node| !excluded.contains(node));
                pending.extend(boundaries.map(|&node| (node, next)));
            }
        }
        Ok(())
    }
}
