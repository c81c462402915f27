//! Lists that a template changes in place.
//!
//! Transformers forbids that, but llama.cpp allows it, and its templates for Kimi K2 keep a queue
//! of ids in a namespace. minijinja's own lists never change, so an empty list that is passed to
//! `namespace` becomes one of these.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use minijinja::value::{Enumerator, Kwargs, Object, ObjectRepr, ValueKind, from_args};
use minijinja::{Error, ErrorKind, State, Value};

use super::invalid;

#[derive(Debug, Default)]
struct MutableList(Mutex<Vec<Value>>);

impl MutableList {
    fn items(&self) -> MutexGuard<'_, Vec<Value>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Object for MutableList {
    fn repr(self: &Arc<Self>) -> ObjectRepr {
        ObjectRepr::Seq
    }

    fn get_value(self: &Arc<Self>, index: &Value) -> Option<Value> {
        self.items().get(index.as_usize()?).cloned()
    }

    fn enumerate(self: &Arc<Self>) -> Enumerator {
        Enumerator::Seq(self.items().len())
    }

    fn call_method(
        self: &Arc<Self>,
        state: &mut State<'_, '_>,
        method: &str,
        args: &[Value],
    ) -> Result<Value, Error> {
        state.consume_fuel(self.items().len() as u64 / 64)?;
        match method {
            "append" => {
                let (item,): (Value,) = from_args(args)?;
                // A list that held itself could never be printed or freed.
                if item.as_object().is_some() {
                    return Err(invalid("only a string or a number can be appended to a list"));
                }
                self.items().push(item);
                Ok(Value::from(()))
            }
            "pop" => {
                let (index,): (Option<usize>,) = from_args(args)?;
                let mut items = self.items();
                let index = index.or(items.len().checked_sub(1)).filter(|&at| at < items.len());
                Ok(items.remove(index.ok_or_else(|| invalid("there is no such item to pop"))?))
            }
            _ => Err(ErrorKind::UnknownMethod.into()),
        }
    }
}

pub(super) fn namespace(
    state: &mut State,
    given: Option<Value>,
    fields: Kwargs,
) -> Result<Value, Error> {
    let mut pairs = Vec::new();
    for name in fields.args() {
        let value: Value = fields.get(name)?;
        let is_empty_list = value.kind() == ValueKind::Seq && value.len() == Some(0);
        pairs.push((
            name,
            if is_empty_list { Value::from_object(MutableList::default()) } else { value },
        ));
    }
    let fields = given.unwrap_or_else(|| Value::from_pairs(pairs));
    Value::from_function(minijinja::functions::namespace).call(state, &[fields])
}
