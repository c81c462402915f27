//! Objects as JSON text, in size linear in the number of properties.

mod choices;
pub(super) mod plan;

use self::plan::{Entry, Plan};
use super::layout::Layout;
use super::{Depth, Emitter};
use crate::error::Place;
use crate::grammar::front::schema::algebra::{Id, Object, Step};
use crate::grammar::front::schema::options::KeyOrder;
use crate::grammar::ir::regex::Rx;
use crate::grammar::ir::rules::{Expr, ExprId, Member, Rules, Unordered};
use crate::limits::Limit;

/// A plan's entries as expressions, each from its key to the whitespace after its value.
struct Entries {
    declared: Vec<Member>,
    witnesses: Vec<Member>,
    other: ExprId,
    /// Bounds on their number, where the entries themselves don't already keep to them.
    min: u32,
    max: Option<u32>,
}

impl<'a> Emitter<'a> {
    pub(super) fn object(&mut self, object: &Object<'a>, depth: Depth) -> Step<ExprId> {
        self.algebra.check(Limit::Repetition, object.min as usize)?;
        let layout = self.layout(depth);
        let mut choices = Vec::new();
        let is_simple = object.witnesses.is_empty() && object.max.is_none() && object.min <= 1;
        if is_simple && !object.choices.is_empty() {
            choices.push(self.object_with_choices(object, layout)?);
            // In any order, this still adds the objects that multiplying out would lose.
            if self.key_order == KeyOrder::Schema {
                return Ok(choices[0]);
            }
        }
        for plan in self.plans(object)? {
            let Some(entries) = self.entries(&plan, layout)? else { continue };
            let members = || entries.declared.iter().chain(&entries.witnesses);
            let may_be_empty = entries.min == 0 && !members().any(|member| member.required);
            let has_undeclared = entries.other != Rules::NOTHING || !entries.witnesses.is_empty();
            let is_fixed = !has_undeclared && members().all(|member| member.required);
            let items = match self.key_order {
                KeyOrder::Schema => self.in_order(&entries, layout)?,
                KeyOrder::Required if is_fixed => self.in_order(&entries, layout)?,
                _ => self.in_any_order(members().copied().collect(), &entries, 0, layout),
            };
            let container = self.enclose(["{", "}"], items, may_be_empty, layout);
            choices.push(match plan.guard {
                Some(keyword_ref) if has_undeclared && container != Rules::NOTHING => {
                    let place = self.algebra.place(keyword_ref);
                    self.rules().add(Expr::Guarded { container, place })
                }
                _ => container,
            });
        }
        Ok(self.rules().alt(choices))
    }

    /// An object with [`Object::choices`], and with its keys in order.
    fn object_with_choices(&mut self, object: &Object<'a>, layout: Layout) -> Step<ExprId> {
        let Some(plan) = self.plans_without_choices(object)?.pop() else {
            return Ok(Rules::NOTHING);
        };
        let Some(entries) = self.entries(&plan, layout)? else { return Ok(Rules::NOTHING) };
        let others = self.run(entries.other, 1, None, layout);
        let (items, may_be_empty) =
            self.choosing_entries(&plan, &object.choices, others, layout)?;
        Ok(self.enclose(["{", "}"], items, may_be_empty && object.min == 0, layout))
    }

    /// `None` if no object follows the plan.
    fn entries(&mut self, plan: &Plan<'a>, layout: Layout) -> Step<Option<Entries>> {
        let mut declared = Vec::with_capacity(plan.declared.len());
        let mut keys = Vec::with_capacity(plan.declared.len());
        for entry in &plan.declared {
            let key = self.quoted(&entry.name)?;
            keys.push(key);
            match self.declared_entry(key, entry, layout)? {
                Rules::NOTHING if entry.required => return Ok(None),
                Rules::NOTHING => self.note_dropped(entry),
                expr => declared.push(Member { entry: expr, required: entry.required }),
            }
        }
        let has_undeclared = !plan.others.is_empty() || !plan.witnesses.is_empty();
        let taken = if has_undeclared { self.rules().regexes.alt(&keys) } else { Rx::NOTHING };
        let mut undeclared = |regions: &[(Rx, Id)]| -> Step<Vec<ExprId>> {
            let entry =
                |&region| self.undeclared_entry(region, taken, plan.guard.is_some(), layout);
            regions.iter().map(entry).collect()
        };
        let (others, witnesses) = (undeclared(&plan.others)?, undeclared(&plan.witnesses)?);
        let other = self.rules().alt(others);

        let least = plan.required() + witnesses.len();
        let most = (other == Rules::NOTHING).then_some(declared.len() + witnesses.len());
        if witnesses.contains(&Rules::NOTHING)
            || plan.max.is_some_and(|max| (max as usize) < least.max(plan.min as usize))
            || most.is_some_and(|most| most < plan.min as usize)
        {
            return Ok(None);
        }
        Ok(Some(Entries {
            declared,
            witnesses: witnesses
                .into_iter()
                .map(|entry| Member { entry, required: true })
                .collect(),
            other,
            min: if plan.min as usize > least { plan.min } else { 0 },
            max: plan.max.filter(|&max| most.is_none_or(|most| most > max as usize)),
        }))
    }

    /// Warns of a property whose own schema nothing satisfies, unless it says so outright.
    fn note_dropped(&mut self, entry: &Entry<'a>) {
        let own = self.algebra.positive_source(entry.value);
        if let Some(source) = own.filter(|&source| self.algebra.source(source) == entry.value) {
            let name = entry.name.escape_debug();
            let message =
                format!("no value satisfies the optional property `{name}`, so it is dropped");
            self.algebra.warn(message, |this| Place::in_json(this.documents.pointer(source.node)));
        }
    }

    pub(super) fn declared_entry(
        &mut self,
        key: Rx,
        entry: &Entry<'a>,
        layout: Layout,
    ) -> Step<ExprId> {
        let memo = (key, entry.value, layout.inner, entry.node);
        if let Some(&known) = self.entries.get(&memo) {
            return Ok(known);
        }
        let value = self.value(entry.value, layout.inner)?;
        let key = self.text(key);
        let mut expr = self.rules().seq([key, layout.colon, value, layout.gap]);
        if expr != Rules::NOTHING {
            let place = entry.node.map(|node| self.place(node));
            expr = self.rules().named([&entry.name, "-entry"].concat(), place, expr);
        }
        self.entries.insert(memo, expr);
        Ok(expr)
    }

    fn undeclared_entry(
        &mut self,
        (keys, value): (Rx, Id),
        taken: Rx,
        guarded: bool,
        layout: Layout,
    ) -> Step<ExprId> {
        let key = if taken == Rx::NOTHING {
            self.string(keys)
        } else {
            let any = self.spell_ordinarily(keys);
            let free = self.rules().regexes.minus(any, taken);
            if self.rules().is_empty(free)? { Rules::NOTHING } else { self.text(free) }
        };
        if key == Rules::NOTHING {
            return Ok(key);
        }
        let value = self.value(value, layout.inner)?;
        let fresh = if guarded { self.rules().add(Expr::Fresh) } else { Rules::EMPTY };
        Ok(self.rules().seq([key, fresh, layout.colon, value, layout.gap]))
    }

    /// One entry or more from `members` and the others, given that `before` have come already.
    fn in_any_order(
        &mut self,
        members: Vec<Member>,
        entries: &Entries,
        before: u32,
        layout: Layout,
    ) -> ExprId {
        let (min, max) =
            (entries.min.saturating_sub(before).max(1), entries.max.map(|max| max - before));
        let required = members.iter().filter(|member| member.required).count() as u32;
        let other = (entries.other != Rules::NOTHING).then_some(entries.other);
        match members[..] {
            _ if max.is_some_and(|max| max < min.max(required)) => Rules::NOTHING,
            _ if other.is_none() && members.len() < min as usize => Rules::NOTHING,
            [] => self.run(entries.other, min, max, layout),
            [only] if other.is_none() => only.entry,
            // One required entry somewhere among the other keys. This form needs no unordered set,
            // so it can be exported.
            [only] if self.key_order == KeyOrder::Schema && (min, max) == (1, None) => {
                let rules = self.rules();
                let [before, after] =
                    [[entries.other, layout.comma], [layout.comma, entries.other]].map(|parts| {
                        let one = rules.seq(parts);
                        rules.repeat(one, 0, None)
                    });
                rules.seq([before, only.entry, after])
            }
            _ => {
                let (separator, place) = (layout.comma, self.place(self.algebra.keyword_ref.node));
                let keeps_required = self.key_order == KeyOrder::Required;
                let ordered = if keeps_required { entries.declared.len() } else { 0 };
                let entries = Unordered { members, ordered, other, separator, min, max, place };
                self.rules().add(Expr::Unordered(Box::new(entries)))
            }
        }
    }

    /// One entry or more, with the declared ones first and in order.
    ///
    /// It is built from the end. `from[count]` matches the entries from the current one on, after
    /// `count` earlier ones; without bounds on their number, one count stands for all.
    fn in_order(&mut self, entries: &Entries, layout: Layout) -> Step<ExprId> {
        let bound = entries.max.unwrap_or(entries.min.saturating_sub(1));
        let top = (bound as usize).min(entries.declared.len());
        self.algebra.spend(32 * top * entries.declared.len())?;
        let mut from: Vec<_> = (0..=top as u32)
            .map(|before| self.in_any_order(entries.witnesses.clone(), entries, before, layout))
            .collect();
        let mut nothing_required = entries.witnesses.is_empty();
        for (index, member) in entries.declared.iter().enumerate().rev() {
            for count in 0..=top.min(index) {
                let mut taken = Rules::NOTHING;
                if entries.max != Some(count as u32) {
                    let may_end = nothing_required && count + 1 >= entries.min as usize;
                    let after = self.then(from[top.min(count + 1)], may_end, layout);
                    taken = self.rules().seq([member.entry, after]);
                }
                from[count] =
                    if member.required { taken } else { self.rules().alt([taken, from[count]]) };
            }
            nothing_required &= !member.required;
        }
        Ok(from[0])
    }
}
