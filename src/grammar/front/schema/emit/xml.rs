//! Objects in the XML-like styles of structural tags, where each entry is an element.
//!
//! What they share with tool formats is in `front::tagged`. Unlike there, whitespace is free around the
//! elements, and in some styles arrays and objects are elements too.

use rustc_hash::FxHashMap;

use super::Emitter;
use super::notation::{Notation, Respelling};
use super::objects::plan::Plan;
use crate::error::{Error, ErrorKind};
use crate::grammar::front::markers::Markers;
use crate::grammar::front::pattern::whole;
use crate::grammar::front::schema::algebra::{Array, Id, Set, Step, Uniqueness};
use crate::grammar::front::schema::options::KeyOrder;
use crate::grammar::front::tagged::{
    ByType, Entries, booleans_and_nulls, group_by_marker, marker_with_name,
};
use crate::grammar::ir::regex::Rx;
use crate::grammar::ir::rules::{Expr, ExprId, Member, Rules};
use crate::vocab::Vocabulary;

/// How one entry is written: `open`, its name, `middle`, its value and `close`.
pub(crate) struct XmlStyle {
    pub(crate) open: &'static str,
    /// Markers with optional whitespace between them. They may hold `{type}`.
    pub(crate) middle: &'static [&'static str],
    /// It may hold `{name}`.
    pub(crate) close: &'static str,
    /// What `{type}` is.
    pub(crate) types: ByType<&'static str>,
    /// What opens an array's item. Without it, arrays and objects inside an entry are JSON.
    pub(crate) item: Option<&'static str>,
    /// Whether whitespace may stand around a string that has constraints, and around other values.
    pub(crate) pads_strings: bool,
    pub(crate) pads_values: bool,
}

impl XmlStyle {
    pub(crate) fn markers(&self) -> Vec<String> {
        let fixed = [self.open, self.close].into_iter().chain(self.item);
        fixed.chain(self.middle.iter().copied()).map(str::to_owned).collect()
    }

    /// What no string may hold. Where `close` has the name in it, that is what all markers start with.
    fn string_end(&self) -> &'static str {
        self.close.split_once("</{name}").map_or(self.close, |(start, _)| start)
    }
}

/// A style, with all else that its rules depend on.
#[derive(Clone, Copy)]
pub(crate) struct Xml<'v> {
    pub(crate) style: &'static XmlStyle,
    pub(crate) vocabulary: &'v Vocabulary,
    /// The texts that a string or a name may be.
    pub(crate) strings: Rx,
}

struct Writer<'e, 'a> {
    emitter: &'e mut Emitter<'a>,
    xml: Xml<'e>,
    gap: ExprId,
    /// The values of each set, as an element holds them.
    values: FxHashMap<Id, ByType>,
}

impl<'a> Emitter<'a> {
    pub(in super::super) fn root_xml(&mut self, xml: Xml<'_>) -> Step<ExprId> {
        self.root_objects()?;
        let root = self.algebra.root()?;
        let set = self.algebra.set(root)?;
        let gap = self.bounded_gap();
        Writer { emitter: self, xml, gap, values: FxHashMap::default() }.objects(&set)
    }
}

impl<'a> Writer<'_, 'a> {
    fn rules(&mut self) -> &mut Rules {
        self.emitter.rules()
    }

    fn markers(&mut self) -> Markers<'_> {
        Markers { rules: self.emitter.algebra.rules, vocabulary: self.xml.vocabulary }
    }

    fn unsupported(&self, what: &str) -> Error {
        let message = format!("this style can't enforce {what}");
        Error::new(ErrorKind::Unsupported, message).with_hint("use the style `json`")
    }

    fn values(&mut self, id: Id) -> Step<ByType> {
        if let Some(&known) = self.values.get(&id) {
            return Ok(known);
        }
        let set = self.emitter.algebra.set(id)?;
        let json = self.emitter.values_by_type(id, &mut Respelling::new(Notation::Json))?;
        let (style, gap) = (self.xml.style, self.gap);
        let (ending, allowed) = (self.markers().ending_at(style.string_end()), self.xml.strings);
        let pads_strings = style.pads_strings && json.strings != self.emitter.algebra.anything;
        let rules = self.rules();
        let strings = rules.regexes.and(&[json.strings, ending, allowed]);
        let strings = if rules.is_empty(strings)? { Rules::NOTHING } else { rules.text(strings) };
        let [booleans, nulls] = booleans_and_nulls(rules, &json.words, |word| [word]);
        // Nested elements may be recursive, so their rules are declared before they are made.
        let nested = [(json.arrays, "list"), (json.objects, "entries")].map(|(json, name)| {
            (style.item.is_some() && json != Rules::NOTHING).then(|| rules.declare(name, None))
        });
        let mut padded = |value, pads| if pads { rules.seq([gap, value, gap]) } else { value };
        let others = [json.numbers, booleans, nulls, json.arrays, json.objects];
        let [numbers, booleans, nulls, arrays, objects] =
            others.map(|value| padded(value, style.pads_values));
        let mut by_type =
            [padded(strings, pads_strings), numbers, booleans, nulls, arrays, objects];
        for (slot, rule) in by_type[4..].iter_mut().zip(nested) {
            *slot = rule.map_or(*slot, |rule| rules.add(Expr::Rule(rule)));
        }
        self.values.insert(id, by_type);

        self.emitter.algebra.focus(id);
        self.emitter.algebra.descend()?;
        let defined = crate::limits::deeper(|| {
            for (rule, write) in nested.into_iter().zip([Self::arrays, Self::objects]) {
                if let Some(rule) = rule {
                    let body = write(self, &set)?;
                    self.rules().define(rule, body);
                }
            }
            Ok(by_type)
        });
        self.emitter.algebra.ascend(defined)
    }

    /// The markers before a value, the value, and the marker that closes the element `name`.
    fn element(&mut self, before: &[&str], value: Id, name: &str) -> Step<ExprId> {
        let (values, style, gap) = (self.values(value)?, self.xml.style, self.gap);
        self.emitter.algebra.spend(256 + name.len())?;
        let mut ways = Vec::new();
        for (first, value) in group_by_marker(self.rules(), &style.types, &values) {
            let mut parts = Vec::new();
            for marker in before {
                let marker = marker.replace("{type}", style.types[first]);
                parts.extend([gap, self.markers().exact(&marker)?]);
            }
            ways.push(self.rules().seq(parts.into_iter().skip(1).chain([value])));
        }
        let close = marker_with_name(&mut self.markers(), style.close, name)?;
        let parts = [self.rules().alt(ways), close];
        Ok(self.rules().seq(parts))
    }

    /// One entry and the whitespace after it. `name` is its key, if that is declared.
    fn entry(&mut self, keys: Rx, name: &str, value: Id) -> Step<ExprId> {
        let Xml { style, strings, .. } = self.xml;
        let keys = self.rules().regexes.and(&[keys, strings]);
        if self.rules().is_empty(keys)? {
            return Ok(Rules::NOTHING);
        }
        let open = self.markers().exact(style.open)?;
        let parts =
            [open, self.rules().text(keys), self.element(style.middle, value, name)?, self.gap];
        Ok(self.rules().seq(parts))
    }

    fn objects(&mut self, set: &Set<'a>) -> Step<ExprId> {
        let (mut choices, mut may_be_empty) = (Vec::new(), false);
        for object in set.objects.iter().filter(|object| object.approximation.is_none()) {
            for plan in self.emitter.plans(object)? {
                choices.push(self.entries(&plan)?);
                may_be_empty |= plan.min == 0 && plan.required() == 0;
            }
        }
        // Whitespace alone is an empty object only where it may stand around any value.
        let (gap, least) = (self.gap, (!may_be_empty).into());
        let (around, inside) =
            if self.xml.style.pads_values { (gap, Rules::EMPTY) } else { (Rules::EMPTY, gap) };
        let rules = self.rules();
        let some = rules.alt(choices);
        let filled = rules.seq([inside, some]);
        let entries = rules.repeat(filled, least, Some(1));
        Ok(rules.seq([around, entries]))
    }

    /// One entry or more.
    fn entries(&mut self, plan: &Plan<'a>) -> Step<ExprId> {
        if !plan.witnesses.is_empty() || plan.guard.is_some() && !plan.others.is_empty() {
            return Err(self.unsupported("a demand for keys that the schema doesn't name").into());
        }
        let (mut members, mut names) = (Vec::new(), Vec::new());
        for declared in &plan.declared {
            let name = self.rules().regexes.literal(&declared.name);
            names.push(name);
            match self.entry(name, &declared.name, declared.value)? {
                Rules::NOTHING if declared.required => return Ok(Rules::NOTHING),
                Rules::NOTHING => {}
                entry => members.push(Member { entry, required: declared.required }),
            }
        }
        let other = self.undeclared(plan, &names)?;
        let place = self.emitter.place(self.emitter.algebra.keyword_ref.node);
        let is_counted = plan.max.is_some() || plan.min as usize > plan.required();
        let is_in_order = self.emitter.key_order == KeyOrder::Schema && !is_counted;
        let keeps_required = self.emitter.key_order == KeyOrder::Required;
        let (min, max) = (plan.min, plan.max);
        let entries = Entries { members, other, separator: Rules::EMPTY, min, max };
        Ok(match is_in_order {
            true => entries.in_order(self.rules()),
            false => entries.in_any_order(self.rules(), keeps_required, place),
        })
    }

    /// One entry whose key is not among the `declared`.
    fn undeclared(&mut self, plan: &Plan<'a>, declared: &[Rx]) -> Step<ExprId> {
        if self.xml.style.close.contains("{name}") && !plan.others.is_empty() {
            let message = "this style writes each key twice, so the grammar leaves out keys that the schema doesn't name";
            self.emitter.algebra.warn(message.into(), |this| this.place(this.keyword_ref));
            return Ok(Rules::NOTHING);
        }
        let mut others = Vec::new();
        for &(keys, value) in &plan.others {
            let regexes = &mut self.rules().regexes;
            let (identifiers, declared) = (whole(regexes, r"[A-Za-z_]\w*"), regexes.alt(declared));
            let keys = regexes.and(&[keys, identifiers]);
            let keys = regexes.minus(keys, declared);
            others.push(self.entry(keys, "", value)?);
        }
        Ok(self.rules().alt(others))
    }

    fn arrays(&mut self, set: &Set<'a>) -> Step<ExprId> {
        let sure = set.arrays.iter().filter(|array| array.approximation.is_none());
        let choices = sure.map(|array| self.items(array)).collect::<Step<Vec<_>>>()?;
        Ok(self.rules().alt(choices))
    }

    fn items(&mut self, array: &Array) -> Step<ExprId> {
        let is_unique = matches!(array.uniqueness, Uniqueness::Required(_));
        if !array.contains.is_empty() || is_unique && array.max.is_none_or(|max| max > 1) {
            return Err(self.unsupported("`contains` or `uniqueItems`").into());
        }
        // Cohere's style has whitespace only around all the items, and MiniMax's between them too.
        let (style, gap) = (self.xml.style, self.gap);
        let (around, between) =
            if style.pads_values { (gap, Rules::EMPTY) } else { (Rules::EMPTY, gap) };
        let item = |this: &mut Self, value| -> Step<ExprId> {
            let element = this.element(&[style.item.unwrap_or_default()], value, "item")?;
            Ok(this.rules().seq([between, element]))
        };
        let listed = array.prefix.len().min(array.max.unwrap_or(u32::MAX) as usize) as u32;
        let rest = item(self, array.rest)?;
        // It is built from the end. `some` matches one item or more, from the one at `index` on.
        let least = array.min.saturating_sub(listed).max(1);
        let mut some = self.rules().repeat(rest, least, array.max.map(|max| max - listed));
        for index in (0..listed).rev() {
            let more = self.rules().repeat(some, (index + 1 < array.min).into(), Some(1));
            let first = item(self, array.prefix[index as usize])?;
            some = self.rules().seq([first, more]);
        }
        let filled = self.rules().seq([some, gap]);
        let items = self.rules().repeat(filled, array.min.min(1), Some(1));
        Ok(self.rules().seq([around, items]))
    }
}
