//! The JSON values that examples are made of. They share their parts, and equal values have equal ids.

use std::fmt::Write;
use std::rc::Rc;

use indexmap::IndexMap;
use rustc_hash::FxBuildHasher;

use super::terms::{Kind, Name};
use crate::grammar::front::schema::decimal::Decimal;
use crate::json::Json;
use crate::limits::deeper;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(super) struct ValueId(u32);

#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) enum Value {
    Null,
    Bool(bool),
    Number(Rc<Decimal>),
    String(Name),
    Array(Rc<[ValueId]>),
    /// In [`Values`], the entries are sorted.
    Object(Rc<[(Name, ValueId)]>),
}

impl Value {
    pub(super) fn kind(&self) -> Kind {
        match self {
            Self::Null => Kind::Null,
            Self::Bool(true) => Kind::True,
            Self::Bool(false) => Kind::False,
            Self::Number(_) => Kind::Number,
            Self::String(_) => Kind::String,
            Self::Array(_) => Kind::Array,
            Self::Object(_) => Kind::Object,
        }
    }

    /// The value of a key.
    pub(super) fn get(&self, name: &str) -> Option<ValueId> {
        let Self::Object(entries) = self else { return None };
        Some(entries[entries.binary_search_by(|(key, _)| (**key).cmp(name)).ok()?].1)
    }
}

/// Each value, with its size and with its keys in the order in which they were first given.
#[derive(Default)]
pub(super) struct Values(IndexMap<Value, (usize, Value), FxBuildHasher>);

impl Values {
    pub(super) fn add(&mut self, given: Value) -> ValueId {
        let mut sorted = given.clone();
        let size = match &mut sorted {
            Value::Null | Value::Bool(_) => 1,
            Value::Number(number) => numeral(**number).len(),
            Value::String(text) => 2 + text.len(),
            Value::Array(items) => 2 + items.iter().map(|&item| 1 + self.size(item)).sum::<usize>(),
            Value::Object(entries) => {
                Rc::make_mut(entries).sort();
                2 + entries.iter().map(|(key, it)| 4 + key.len() + self.size(*it)).sum::<usize>()
            }
        };
        let entry = self.0.entry(sorted);
        let id = ValueId(entry.index() as u32);
        entry.or_insert((size, given));
        id
    }

    pub(super) fn get(&self, id: ValueId) -> &Value {
        self.0.get_index(id.0 as usize).map_or(&Value::Null, |(sorted, _)| sorted)
    }

    /// About the length of its text, but a word such as `null` counts as one character.
    pub(super) fn size(&self, id: ValueId) -> usize {
        self.0[id.0 as usize].0
    }

    pub(super) fn text(&self, id: ValueId) -> String {
        let mut text = String::new();
        self.write(id, &mut text);
        text
    }

    fn write(&self, id: ValueId, out: &mut String) {
        let comma = |index| if index == 0 { "" } else { "," };
        match &self.0[id.0 as usize].1 {
            Value::Null => *out += "null",
            Value::Bool(truth) => _ = write!(out, "{truth}"),
            Value::Number(number) => *out += &numeral(**number),
            Value::String(text) => _ = write!(out, "{}", Json::from(&**text)),
            Value::Array(items) => {
                out.push('[');
                for (index, &item) in items.iter().enumerate() {
                    *out += comma(index);
                    deeper(|| self.write(item, out));
                }
                out.push(']');
            }
            Value::Object(entries) => {
                out.push('{');
                for (index, (key, value)) in entries.iter().enumerate() {
                    _ = write!(out, "{}{}:", comma(index), Json::from(&**key));
                    deeper(|| self.write(*value, out));
                }
                out.push('}');
            }
        }
    }
}

/// A number with no exponent, which is how an integer must be written.
fn numeral(number: Decimal) -> String {
    let (whole, fraction) = number.digits();
    let sign = if number < Decimal::ZERO { "-" } else { "" };
    let point = if fraction.is_empty() { "" } else { "." };
    format!("{sign}{whole}{point}{fraction}")
}
