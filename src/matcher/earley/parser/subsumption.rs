//! Drops the parses that allow nothing beyond what another parse does.
//!
//! Where a `*` may be plain text or open an emphasis, each `*` so far gives a parse with one more emphasis open. An
//! Earley parser keeps them all, and its steps take quadratic time. But the parses that have opened the most
//! can also go on in every way that the others can, so the others need not be kept.
//!
//! One context *subsumes* another if it has, for each item of the other, an item at the same place whose context
//! subsumes that item's. Each stack of the second is then a stack of the first, so dropping the second changes
//! no mask and no cost. The test may miss a case, which only leaves more parses.

use rustc_hash::FxHashMap;

use super::contexts::{ContextId, Contexts};
use crate::limits::{Fuel, deeper};
use crate::memory::map_bytes;

/// A context is compared with at most this many others. Where none subsumes another, more would only add work.
const MOST_RIVALS: usize = 4;

/// The results of [`Self::subsumes`] in one chart.
#[derive(Default)]
pub(super) struct Subsumption(FxHashMap<[ContextId; 2], bool>);

impl Subsumption {
    /// Removes entries from a sorted list. `split` gives an entry's place and its context. An entry goes if
    /// one at the same place has a context that subsumes its own.
    pub(super) fn prune<T: Copy, P: PartialEq>(
        &mut self,
        list: &mut Vec<T>,
        split: impl Fn(T) -> (P, ContextId),
        contexts: &Contexts,
        fuel: &mut Fuel,
    ) {
        let mut kept = 0;
        for index in 0..list.len() {
            let (place, context) = split(list[index]);
            let mut is_needed = true;
            for rival in (kept - MOST_RIVALS.min(kept)..kept).rev() {
                let (other_place, other) = split(list[rival]);
                if other_place != place {
                    break;
                } else if self.subsumes(other, context, contexts, fuel) {
                    is_needed = false;
                    break;
                } else if self.subsumes(context, other, contexts, fuel) {
                    list.copy_within(rival + 1..kept, rival);
                    kept -= 1;
                }
            }
            if is_needed {
                list[kept] = list[index];
                kept += 1;
            }
        }
        list.truncate(kept);
    }

    fn subsumes(
        &mut self,
        wide: ContextId,
        narrow: ContextId,
        contexts: &Contexts,
        fuel: &mut Fuel,
    ) -> bool {
        if wide == narrow {
            return true;
        }
        // The constants mean more than their items, and the members of a cycle have none until it is interned.
        let is_plain = |it: ContextId| !it.is_constant() && it.index() < contexts.len();
        if !is_plain(wide)
            || !is_plain(narrow)
            || contexts.is_guarded(wide) != contexts.is_guarded(narrow)
        {
            return false;
        }
        if let Some(&known) = self.0.get(&[wide, narrow]) {
            return known;
        }
        // Under left recursion the pair comes up again below, and must then have an answer.
        self.0.insert([wide, narrow], false);
        let offered = contexts.items(wide);
        let holds = contexts.items(narrow).iter().all(|item| {
            fuel.charge(2);
            let place = (item.slot, item.progress);
            let from = offered.partition_point(|it| (it.slot, it.progress) < place);
            let rivals = offered[from..].iter().take_while(|it| (it.slot, it.progress) == place);
            offered.binary_search(item).is_ok()
                || rivals.take(MOST_RIVALS).any(|rival| {
                    deeper(|| self.subsumes(rival.context, item.context, contexts, fuel))
                })
        });
        self.0.insert([wide, narrow], holds);
        holds
    }

    pub(super) fn bytes(&self) -> usize {
        map_bytes(&self.0)
    }
}
