//! How far a state gets on runs of one class of characters.

use rustc_hash::FxHashMap;

use super::class::Class;
use super::lexicon::{DEAD, Lex, Lexicon};
use super::slices::{Slices, table_bytes};
use super::trie::{Group, Trie};
use crate::error::Result;

/// When runs of one length lead to more states than this, the class isn't treated alike.
const MOST_STATES: usize = 12;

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
                let reach =
                    self.follow(lexicon, lex, group.class, trie.longest(group.class), |_| {})?;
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
