//! How far a state gets on runs of one class of characters.

use rustc_hash::FxHashMap;

use super::class::Class;
use super::lexicon::{DEAD, Lex, Lexicon};
use super::slices::{Slices, table_bytes};
use super::trie::{Group, Trie};
use crate::error::Result;
use crate::grammar::regex::{Node, UNBOUNDED};

/// When runs of one length lead to more states than this, the class isn't treated alike.
const MOST_STATES: usize = 12;
/// How far into an expression to look for a loop.
const MOST_FRONT_PARTS: usize = 32;

#[derive(Clone, Copy, Debug)]
pub(super) struct Reach {
    /// Every run of up to this many characters stays inside the terminal.
    pub(super) sure: usize,
    /// No longer run does, and the terminal can't end on the way. Length alone then decides.
    pub(super) sharp: bool,
    /// Every run leaves endless ways to go on, none of which is to end at once.
    pub(super) roomy: bool,
}

#[derive(Default)]
pub(super) struct Reaches {
    known: FxHashMap<(Lex, Class), Reach>,
    /// The sorted states after one character, [`DEAD`] included.
    steps: FxHashMap<(Lex, Class), u32>,
    lists: Slices<Lex>,
}

impl Reaches {
    /// What `lex` does with a group's tokens; `None` if it must be asked byte by byte.
    pub(super) fn settle(
        &mut self,
        lexicon: &mut Lexicon,
        trie: &Trie,
        lex: Lex,
        group: &Group,
    ) -> Result<Option<Reach>> {
        let first = &lexicon.alphabet(lex).first;
        if !first.overlaps(&group.first_bytes) {
            return Ok(Some(Reach { sure: 0, sharp: true, roomy: false }));
        }
        if !first.includes(&group.first_bytes) {
            return Ok(None);
        }
        let reach = match self.known.get(&(lex, group.class)) {
            Some(&known) => known,
            None => {
                let longest = trie.longest(group.class);
                let mut reach = self.follow(lexicon, lex, group.class, longest, |_| {})?;
                if !reach.sharp && self.has_endless_front(lexicon, lex, group.class)? {
                    reach.sure = usize::MAX;
                }
                *self.known.entry((lex, group.class)).or_insert(reach)
            }
        };
        Ok((reach.sharp || reach.sure >= group.longest()).then_some(reach))
    }

    /// Follows all runs of up to `longest` characters at once, and shows `visit` their states.
    pub(super) fn follow(
        &mut self,
        lexicon: &mut Lexicon,
        lex: Lex,
        class: Class,
        longest: usize,
        mut visit: impl FnMut(Lex),
    ) -> Result<Reach> {
        let (mut states, mut next) = (vec![lex], Vec::new());
        let (mut can_end, mut roomy) = (false, true);
        for len in 0..longest {
            next.clear();
            for &state in &states {
                let step = self.step(lexicon, state, class)?;
                next.extend_from_slice(self.lists.get(step));
            }
            next.sort_unstable();
            next.dedup();
            if next[0] == DEAD || next.len() > MOST_STATES {
                return Ok(Reach { sure: len, sharp: next == [DEAD] && !can_end, roomy: false });
            }
            for &state in &next {
                visit(state);
                can_end |= lexicon.is_accepting(state);
                roomy &= lexicon.regexes.facts(lexicon.rx(state)).is_endless();
            }
            if next == states {
                break;
            }
            std::mem::swap(&mut states, &mut next);
        }
        Ok(Reach { sure: usize::MAX, sharp: true, roomy: roomy && !can_end })
    }

    /// Whether the state can be in a loop that takes the whole class, such as the `.*` before an
    /// unanchored pattern. No run then leads out of it, however many states the runs lead to.
    fn has_endless_front(&mut self, lexicon: &mut Lexicon, lex: Lex, class: Class) -> Result<bool> {
        let mut pending = vec![lexicon.rx(lex)];
        let mut looks = 0..MOST_FRONT_PARTS;
        while let Some((rx, _)) = pending.pop().zip(looks.next()) {
            let regexes = &mut lexicon.regexes;
            match regexes.node(rx).clone() {
                _ if regexes.facts(rx).max_len < UNBOUNDED || regexes.is_empty(rx)? => {}
                Node::Concat(head, rest) if regexes.is_nullable(head) => {
                    pending.extend([rest, head])
                }
                Node::Concat(head, _) => pending.push(head),
                Node::Alt(choices) => pending.extend(choices.iter().take(MOST_FRONT_PARTS).rev()),
                Node::Repeat { item, max: None, .. } => {
                    let item = lexicon.state(item)?;
                    let step = self.step(lexicon, item, class)?;
                    if self.lists.get(step).iter().all(|&next| lexicon.is_accepting(next)) {
                        return Ok(true);
                    }
                }
                _ => {}
            }
        }
        Ok(false)
    }

    fn step(&mut self, lexicon: &mut Lexicon, lex: Lex, class: Class) -> Result<u32> {
        if let Some(&known) = self.steps.get(&(lex, class)) {
            return Ok(known);
        }
        lexicon.spend(16)?;
        let (mut all, mut states, mut next) = (Vec::new(), Vec::new(), Vec::new());
        for spelling in class.spellings() {
            states.push(lex);
            for bytes in *spelling {
                for state in states.drain(..) {
                    lexicon.targets_of(state, bytes, &mut next)?;
                }
                std::mem::swap(&mut states, &mut next);
            }
            all.append(&mut states);
        }
        all.sort_unstable();
        all.dedup();
        let list = self.lists.intern(&all);
        self.steps.insert((lex, class), list);
        Ok(list)
    }

    pub(super) fn bytes(&self) -> usize {
        table_bytes(&self.known) + table_bytes(&self.steps) + self.lists.bytes()
    }
}
