//! Finds a grammar that has been compiled from the same source before, and is still in memory.
//!
//! A server gets the same schema with each request. Compiling it anew would also start it with no
//! masks. Nothing is kept alive here: a program lasts while a user or a vocabulary's cache has it.

use std::collections::HashMap;
use std::sync::{Arc, LazyLock, Mutex, MutexGuard, PoisonError, Weak};

use super::front::schema::{KeyOrder, Whitespace};
use super::ir::program::Program;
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
    PythonRegex(String),
    PythonLark {
        text: String,
        start_rule: Option<String>,
    },
    Schema {
        key: Vec<u8>,
        key_order: KeyOrder,
        whitespace: Whitespace,
        strict: bool,
        plain_numbers: bool,
    },
}

type Compiled = (Weak<Program>, Arc<[Warning]>);

#[derive(Default)]
struct Table {
    grammars: HashMap<(Source, Limits), Compiled>,
    /// The bytes of source added since the last sweep for dropped grammars, and the bytes that the
    /// sweep kept.
    new_bytes: usize,
    swept_bytes: usize,
}

impl Source {
    fn len(&self) -> usize {
        // A weak reference keeps the program's own allocation, though not what it owns.
        size_of::<Program>()
            + match self {
                Self::Gbnf { text, .. } | Self::Regex(text) => text.len(),
                Self::PythonLark { text, .. } | Self::PythonRegex(text) => text.len(),
                Self::Schema { key, .. } => key.len(),
            }
    }
}

fn table() -> MutexGuard<'static, Table> {
    static TABLE: LazyLock<Mutex<Table>> = LazyLock::new(Mutex::default);
    TABLE.lock().unwrap_or_else(PoisonError::into_inner)
}

pub(super) fn find_or(
    source: Source,
    limits: Limits,
    compile: impl FnOnce() -> Result<Grammar>,
) -> Result<Grammar> {
    let entry = (source, limits);
    if let Some((program, warnings)) = table().grammars.get(&entry)
        && let Some(program) = program.upgrade()
    {
        return Ok(Grammar { form: Form::Program(program), warnings: Arc::clone(warnings) });
    }
    let grammar = compile()?;
    if let Form::Program(program) = &grammar.form {
        let mut table = table();
        table.new_bytes += entry.0.len();
        table.grammars.insert(entry, (Arc::downgrade(program), Arc::clone(&grammar.warnings)));
        if table.new_bytes > table.swept_bytes.max(1 << 20) {
            table.grammars.retain(|_, (program, _)| program.strong_count() > 0);
            table.swept_bytes = table.grammars.keys().map(|(source, _)| source.len()).sum();
            table.new_bytes = 0;
        }
    }
    Ok(grammar)
}
