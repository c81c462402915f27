//! Whether an array of distinct items can always be finished.
//!
//! The matcher's check for distinct items looks ahead only to the end of the open item. To rule out
//! dead ends, each item that is required later must have more possible values than the earlier
//! items can use up. This module counts those values.

use std::collections::{BTreeSet, VecDeque};

use super::arrays::State;
use super::numbers::{FLOAT_DIGITS, limit};
use super::{Depth, Emitter};
use crate::grammar::front::pattern::whole;
use crate::grammar::front::schema::algebra::{
    Approximation, Array, Id, KeywordRef, Object, Range, Set, Step, Uniqueness,
};
use crate::grammar::front::schema::decimal::Decimal;
use crate::grammar::ir::regex::Rx;
use crate::grammar::ir::rules::Rules;

/// How many levels of nesting are looked at when counting a set's values.
const LEVELS: u32 = 3;

impl<'a> Emitter<'a> {
    pub(super) fn has_enough_values(
        &mut self,
        array: &Array,
        keyword_ref: KeywordRef,
        depth: Depth,
    ) -> Step<bool> {
        let min = array.min as usize;
        let mut enough = true;
        for position in (1..min).filter(|&at| at < array.prefix.len() || at == min - 1) {
            let item = array.item(position);
            let mut rivals = position.saturating_sub(array.prefix.len());
            for &earlier in &array.prefix[..position.min(array.prefix.len())] {
                let both = self.algebra.and(earlier, item);
                rivals += usize::from(!self.algebra.is_empty(both)?);
            }
            if rivals > 0 && self.variety(item, rivals + 1, depth, LEVELS)? <= rivals {
                let set = self.algebra.set(item)?;
                if array.prefix.is_empty() && set.arrays.is_empty() && set.objects.is_empty() {
                    return Ok(false);
                }
                enough = false;
            }
        }
        let counted = array.contains.iter().filter(|one| one.min > 0 || one.max.is_some());
        if let Some(needed) = counted.map(|one| one.min as usize + one.from).max() {
            // An item in the prefix may use up a value that `contains` needs, without being
            // counted.
            let needed = needed + array.prefix.len();
            for position in 0..=needed as u32 {
                let state = State { position, counts: vec![0; array.contains.len()] };
                let moves = self.moves(array, &state)?;
                let filler = moves.last().map_or(Id::NONE, |(id, _)| *id);
                let can_fill = self.variety(filler, min, depth, LEVELS)? >= min.max(1);
                for (id, counts) in moves {
                    let wanted = match counts.iter().any(|&count| count > 0) {
                        false => min,
                        true if can_fill => needed,
                        true => needed.max(min),
                    };
                    let variety = self.variety(id, wanted, depth, LEVELS)?;
                    enough &= variety == 0 || variety >= wanted;
                }
            }
        }
        let lost = "arrays whose required items have few values to choose from";
        Ok(self.is_sure((!enough).then_some(Approximation { keyword_ref, lost })))
    }

    /// A lower bound on the number of values of `id` that can be written. Counting may stop at
    /// `enough`.
    fn variety(&mut self, id: Id, enough: usize, depth: Depth, levels: u32) -> Step<usize> {
        if self.value(id, depth)? == Rules::NOTHING {
            return Ok(0);
        }
        let set = self.algebra.set(id)?;
        let count = self.scalar_variety(&set, enough)?;
        if count >= enough || levels == 0 {
            return Ok(count.max(1));
        }
        let inner = self.layout(depth).inner;
        let mut arrays = 0;
        for array in set.arrays.iter().filter(|array| array.approximation.is_none()) {
            arrays = arrays.max(self.array_variety(array, enough, inner, levels - 1)?);
        }
        // Shapes may overlap, so only the counts of disjoint ones are added.
        let (mut apart, mut sum, mut most) = (Vec::new(), 0, 0);
        for object in set.objects.iter().filter(|object| object.approximation.is_none()) {
            let variety = self.object_variety(object, enough, inner, levels - 1)?.min(enough);
            most = most.max(variety);
            let mut overlaps = false;
            for &other in &apart {
                overlaps = overlaps || self.algebra.intersect_objects(object, other)?.is_some();
            }
            if !overlaps {
                apart.push(object);
                sum += variety;
            }
            if sum.max(most) >= enough {
                break;
            }
        }
        Ok((count + arrays.min(enough) + sum.max(most)).max(1))
    }

    fn scalar_variety(&mut self, set: &Set<'a>, enough: usize) -> Step<usize> {
        let open = self.written(set.strings.open)?;
        let strings = match self.few_strings(open, enough)? {
            Some(open) => {
                let unlisted =
                    open.iter().filter(|text| !set.strings.listed.contains(text.as_str()));
                set.strings.listed.len() + unlisted.count()
            }
            None => enough,
        };
        let mut numbers: BTreeSet<_> = set.numbers.points.keys().take(enough).copied().collect();
        for range in set.numbers.ranges.iter().filter(|range| range.approximation.is_none()) {
            self.algebra.spend(enough.saturating_mul(16))?;
            numbers.extend(some_members(range, enough));
            if numbers.len() < enough {
                match self.few_long_members(range, enough)? {
                    Some(members) => numbers.extend(members),
                    None => return Ok(enough),
                }
            }
        }
        Ok(set.words.count_ones() as usize + strings + numbers.len())
    }

    /// The members of `range` that [`some_members`] can't reach because they are too large: its
    /// integers, and short mantissas with an exponent of three digits. `None` if there are more than
    /// `most`. Each has one spelling here, so counting the texts counts the values.
    fn few_long_members(&mut self, range: &Range, most: usize) -> Step<Option<Vec<Decimal>>> {
        self.range(range)?;
        let numerals = self.ranges.get(range).copied().unwrap_or(Rx::NOTHING);
        let mut members = Vec::new();
        for spelling in [r"0|-?[1-9]\d*", r"-?[1-9](\.\d{0,13}[1-9])?e[1-9]\d\d"] {
            let regexes = &mut self.rules().regexes;
            let spelling = whole(regexes, spelling);
            let texts = regexes.and(&[numerals, spelling]);
            let Some(texts) = self.few_strings(texts, most)? else { return Ok(None) };
            members.extend(texts.iter().filter_map(|text| Decimal::parse(text)));
        }
        Ok(Some(members))
    }

    fn array_variety(
        &mut self,
        array: &Array,
        enough: usize,
        depth: Depth,
        levels: u32,
    ) -> Step<usize> {
        let is_unique = matches!(array.uniqueness, Uniqueness::Required(_));
        if !array.contains.is_empty() || is_unique && array.min > 1 {
            return Ok(0);
        }
        let longest =
            if is_unique { 1 } else { array.prefix.len().max(array.min as usize) + enough };
        let (mut total, mut of_length) = (usize::from(array.min == 0), 1_usize);
        for position in 0..longest.min(array.max.map_or(usize::MAX, |max| max as usize)) {
            self.algebra.spend(4)?;
            let variety = self.variety(array.item(position), enough, depth, levels)?;
            of_length = of_length.saturating_mul(variety);
            if position + 1 >= array.min as usize {
                total = total.saturating_add(of_length);
            }
            if total >= enough || of_length == 0 {
                break;
            }
        }
        Ok(total)
    }

    fn object_variety(
        &mut self,
        object: &Object<'a>,
        enough: usize,
        depth: Depth,
        levels: u32,
    ) -> Step<usize> {
        let mut most = 0;
        for plan in self.plans(object)? {
            let least = (plan.required() + plan.witnesses.len()).max(plan.min as usize);
            // Where the number of keys is bounded, only objects with every key, or with none but
            // the required, are counted.
            let (may_omit, may_add) = (plan.min as usize <= plan.required(), plan.max.is_none());
            let (mut product, mut present) = (1_usize, 0);
            for entry in plan.declared.iter().filter(|entry| entry.required || may_add) {
                let variety = self.variety(entry.value, enough, depth, levels)?;
                let absence = usize::from(!entry.required && (may_omit || variety == 0));
                product = product.saturating_mul(variety + absence);
                present += usize::from(variety > 0);
            }
            for &(_, value) in &plan.witnesses {
                product =
                    product.saturating_mul(self.variety(value, enough, depth, levels)?.min(1));
            }
            let mut has_many_keys = false;
            for &(keys, value) in &plan.others {
                let spare = enough + plan.declared.len() + least;
                has_many_keys |= self.value(value, depth)? != Rules::NOTHING
                    && self.few_strings(keys, spare)?.is_none();
            }
            let fits = |keys: usize| plan.max.is_none_or(|max| keys <= max as usize);
            if has_many_keys && fits(least.max(plan.required() + plan.witnesses.len() + 1)) {
                most = most.max(product.saturating_mul(enough));
            } else if present >= plan.min as usize && fits(least) {
                most = most.max(product);
            }
        }
        Ok(most)
    }

    /// All the strings of `language`, unless there are more than `most`.
    pub(super) fn few_strings(&mut self, language: Rx, most: usize) -> Step<Option<Vec<String>>> {
        let mut found = Vec::new();
        let mut open = VecDeque::from([(String::new(), language)]);
        while let Some((text, rest)) = open.pop_front() {
            self.algebra.spend(4 + text.len() / 8)?;
            for (set, next) in self.rules().transitions(rest)? {
                // Each unfinished prefix leads to at least one more string, so prefixes count too.
                let width = set.ranges().iter().map(|&(low, high)| (high - low + 1) as usize);
                if found.len() + open.len() + width.sum::<usize>() > most {
                    return Ok(None);
                }
                let codes = set.ranges().iter().flat_map(|&(low, high)| low..=high);
                open.extend(codes.filter_map(char::from_u32).map(|c| (format!("{text}{c}"), next)));
            }
            if self.rules().regexes.is_nullable(rest) {
                found.push(text);
            }
        }
        Ok((found.len() <= most).then_some(found))
    }
}

/// Up to `count` members of `range` that have few enough digits to be written.
fn some_members(range: &Range, count: usize) -> impl Iterator<Item = Decimal> {
    let [low, high] = [range.low, range.high].map(|bound| limit(bound).map(Decimal::to_float));
    let width = high.zip(low).map_or(1.0, |(high, low)| (high - low).min(1.0));
    let fine = Decimal::power_of_ten(Decimal::of_float(width / count.max(1) as f64).order() - 1);
    let step = range.step.unwrap_or(fine);
    let nearest_zero = 0_f64.max(low.unwrap_or(0.0)).min(high.unwrap_or(f64::MAX));
    let middle = (nearest_zero / step.to_float()).clamp(-1e18, 1e18) as i128;
    let around = (0..count as i128 * 8 + 2).flat_map(move |far| [middle + far, middle - far - 1]);
    let digits = if step.is_whole() { 18 } else { FLOAT_DIGITS - 1 };
    let is_short = move |number: Decimal| number.order() + (step.places() as i32) < digits;
    let members = around.filter_map(move |factor| step.times(factor));
    members.filter(move |&number| is_short(number) && range.contains(number)).take(count)
}
