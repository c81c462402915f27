//! Finds a grammar that has been compiled from the same source before, and is still in memory.
//!
//! A server gets the same schema with each request. Compiling it anew would also start it with no
//! masks. Nothing is kept alive here: a program lasts while a user or a vocabulary's cache has it.

use std::collections::HashMap;
use std::sync::{Arc, LazyLock, Mutex, MutexGuard, PoisonError, Weak};

use serde_json::Value;

use super::json::Json;
use super::program::Program;
use super::schema::{KeyOrder, Whitespace};
use super::{Form, Grammar};
use crate::error::{Result, Warning};
use crate::limits::Limits;

/// All that a grammar is compiled from.
#[derive(PartialEq, Eq, Hash)]
pub(super) enum Source {
    Gbnf {
        text: String,
        start_rule: String,
    },
    Regex(String),
    Schema {
        outline: Vec<u8>,
        key_order: KeyOrder,
        whitespace: Whitespace,
        strict: bool,
        plain_numbers: bool,
    },
}

type Compiled = (Weak<Program>, Arc<[Warning]>);

#[derive(Default)]
struct Recent {
    grammars: HashMap<(Source, Limits), Compiled>,
    /// The size of the sources that have come since the dead were last swept out, and before.
    new_bytes: usize,
    swept_bytes: usize,
}

impl Source {
    fn len(&self) -> usize {
        // A dead program's own struct stays allocated while it is referred to.
        size_of::<Program>()
            + match self {
                Self::Gbnf { text, .. } | Self::Regex(text) => text.len(),
                Self::Schema { outline, .. } => outline.len(),
            }
    }
}

fn recent() -> MutexGuard<'static, Recent> {
    static RECENT: LazyLock<Mutex<Recent>> = LazyLock::new(Mutex::default);
    RECENT.lock().unwrap_or_else(PoisonError::into_inner)
}

pub(super) fn find_or(
    source: Source,
    limits: Limits,
    compile: impl FnOnce() -> Result<Grammar>,
) -> Result<Grammar> {
    let key = (source, limits);
    if let Some((program, warnings)) = recent().grammars.get(&key)
        && let Some(program) = program.upgrade()
    {
        return Ok(Grammar { form: Form::Program(program), warnings: Arc::clone(warnings) });
    }
    let grammar = compile()?;
    if let Form::Program(program) = &grammar.form {
        let mut recent = recent();
        recent.new_bytes += key.0.len();
        recent.grammars.insert(key, (Arc::downgrade(program), Arc::clone(&grammar.warnings)));
        if recent.new_bytes > recent.swept_bytes.max(1 << 20) {
            recent.grammars.retain(|_, (program, _)| program.strong_count() > 0);
            recent.swept_bytes = recent.grammars.keys().map(|(source, _)| source.len()).sum();
            recent.new_bytes = 0;
        }
    }
    Ok(grammar)
}

/// [`write_outline`], for a value and for its copy with exact numbers.
pub(super) fn write_exact_outline(json: Json<'_>, out: &mut Vec<u8>) {
    write_outline(json.value, out);
    if let Some(quoted) = json.quoted {
        out.push(0xFF);
        write_outline(quoted, out);
    }
}

/// Appends bytes that only an equal value, with its keys in the same order, has. They are about
/// as many as its JSON text has. `serde_json` would recurse, as deep as the value is.
pub(super) fn write_outline(value: &Value, out: &mut Vec<u8>) {
    // UTF-8 has no byte from 0xF8 on.
    let write = |out: &mut Vec<u8>, tag: u8, text: &str| {
        out.push(0xF8 + tag);
        out.extend_from_slice(text.as_bytes());
    };
    let mut pending = vec![Some(value)];
    while let Some(next) = pending.pop() {
        match next {
            None => write(out, 0, ""),
            Some(Value::String(text)) => write(out, 1, text),
            Some(Value::Array(items)) => {
                write(out, 2, "");
                pending.push(None);
                pending.extend(items.iter().map(Some));
            }
            Some(Value::Object(fields)) => {
                write(out, 3, "");
                fields.keys().for_each(|key| write(out, 4, key));
                pending.push(None);
                pending.extend(fields.values().map(Some));
            }
            Some(scalar) => write(out, 5, &scalar.to_string()),
        }
    }
}
