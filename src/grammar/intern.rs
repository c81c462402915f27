//! Finds a grammar that has been compiled from the same source before, and is still in memory.
//!
//! A server gets the same schema with each request. Compiling it anew would also start it with no
//! masks. A grammar lasts while a user or a vocabulary's cache has it.

use std::collections::HashMap;
use std::hash::{Hash, Hasher};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, LazyLock, Mutex, MutexGuard, PoisonError, Weak};

use super::front::lark::Lark;
use super::front::schema::Spelling;
use super::ir::program::Program;
use super::{Form, Grammar};
use crate::cancel;
use crate::error::{Result, Warning};
use crate::json::Json;
use crate::limits::Limits;
use crate::vocab::Vocabulary;

/// All that a grammar is compiled from.
#[derive(PartialEq, Eq, Hash)]
pub(crate) enum Source {
    Gbnf {
        text: String,
        start_rule: String,
    },
    Regex(String),
    Lark {
        text: String,
        start_rule: Option<String>,
        /// The options and documents for its `%json` schemas, if it has any.
        schemas: Option<Box<Source>>,
    },
    PythonRegex(String),
    PythonLark {
        text: String,
        start_rule: Option<String>,
    },
    Schema {
        key: Vec<u8>,
        spelling: Spelling,
    },
    Choice(Arc<Vec<u8>>),
    /// Tools, reasoning and the like, whose markers may be special tokens.
    WithMarkers {
        what: &'static str,
        key: Vec<u8>,
        vocabulary: VocabularyId,
        inner: Vec<Inner>,
    },
}

/// A grammar that is a part of another. It is kept alive, so that compiling its source finds it again.
pub(crate) struct Inner(Form);

impl Inner {
    /// No other grammar can have this address while this one is alive.
    fn address(&self) -> usize {
        match &self.0 {
            Form::Program(program) => Arc::as_ptr(program).addr(),
            Form::Lark(lark) => Arc::as_ptr(lark).addr(),
        }
    }

    fn bytes(&self) -> usize {
        if let Form::Program(program) = &self.0 { program.bytes() } else { LARK_BYTES }
    }
}

impl PartialEq for Inner {
    fn eq(&self, other: &Self) -> bool {
        self.address() == other.address()
    }
}

impl Eq for Inner {}

impl Hash for Inner {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        self.address().hash(hasher);
    }
}

/// Tells vocabularies apart. No two of a process have the same.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct VocabularyId(u64);

/// An entry for llguidance's Lark keeps its programs alive, so it counts as this many more bytes.
const LARK_BYTES: usize = 64 << 10;

/// An entry for a schema keeps it, parsed, which takes several times the room of its text.
const SCHEMA_BYTES_PER_KEY_BYTE: usize = 8;

enum Compiled {
    Program(Weak<Program>),
    /// A vocabulary's cache has only the programs of such a grammar, which can't lead back to it. So it is
    /// kept until a sweep finds that nothing else uses it or them.
    Lark(Arc<Lark>),
}

impl Compiled {
    fn form(&self) -> Option<Form> {
        match self {
            Self::Program(program) => program.upgrade().map(Form::Program),
            Self::Lark(lark) => Some(Form::Lark(Arc::clone(lark))),
        }
    }

    fn is_in_use(&self) -> bool {
        match self {
            Self::Program(program) => program.strong_count() > 0,
            Self::Lark(lark) => Arc::strong_count(lark) > 1 || lark.has_program_in_use(),
        }
    }
}

type Entry = (Compiled, Arc<[Warning]>, Option<Arc<Json>>);

#[derive(Default)]
struct Table {
    grammars: HashMap<(Source, Limits), Entry>,
    /// The bytes of source added since the last sweep for dropped grammars, and the bytes that the
    /// sweep kept.
    new_bytes: usize,
    swept_bytes: usize,
}

impl Source {
    /// `key` must hold all else that the grammar is made from.
    pub(crate) fn with_markers(
        what: &'static str,
        mut key: Vec<u8>,
        vocabulary: &Vocabulary,
        inner: &[&Grammar],
    ) -> Self {
        static NEXT_ID: AtomicU64 = AtomicU64::new(0);
        let vocabulary =
            *vocabulary.shared(|| VocabularyId(NEXT_ID.fetch_add(1, Ordering::Relaxed)));
        inner.iter().for_each(|grammar| key.extend(format!("{:?}", grammar.warnings).bytes()));
        let inner = inner.iter().map(|grammar| Inner(grammar.form.clone())).collect();
        Self::WithMarkers { what, key, vocabulary, inner }
    }

    fn len(&self) -> usize {
        // A weak reference keeps the program's own allocation, though not what it owns.
        size_of::<Program>()
            + match self {
                Self::Gbnf { text, .. } | Self::Regex(text) => text.len(),
                Self::PythonLark { text, .. } | Self::PythonRegex(text) => text.len(),
                Self::Lark { text, schemas, .. } => {
                    text.len() + LARK_BYTES + schemas.as_ref().map_or(0, |it| it.len())
                }
                Self::Schema { key, .. } => key.len() * SCHEMA_BYTES_PER_KEY_BYTE,
                Self::WithMarkers { key, inner, .. } => {
                    key.len() + inner.iter().map(Inner::bytes).sum::<usize>()
                }
                Self::Choice(list) => list.len(),
            }
    }
}

fn table() -> MutexGuard<'static, Table> {
    static TABLE: LazyLock<Mutex<Table>> = LazyLock::new(Mutex::default);
    TABLE.lock().unwrap_or_else(PoisonError::into_inner)
}

pub(crate) fn find(entry: &(Source, Limits)) -> Option<Grammar> {
    let table = table();
    let (compiled, warnings, schema) = table.grammars.get(entry)?;
    let grammar = Grammar::from_form(compiled.form()?, Arc::clone(warnings));
    Some(Grammar { schema: schema.clone(), ..grammar })
}

pub(crate) fn find_or(
    source: Source,
    limits: Limits,
    compile: impl FnOnce() -> Result<Grammar>,
) -> Result<Grammar> {
    let entry = (source, limits);
    if let Some(grammar) = find(&entry) {
        return Ok(grammar);
    }
    let grammar = compile();
    // Some steps of a compile take any error as a reason to try another way, or to blame the input.
    cancel::check()?;
    let grammar = grammar?;
    let compiled = match &grammar.form {
        Form::Program(program) => Compiled::Program(Arc::downgrade(program)),
        Form::Lark(lark) => Compiled::Lark(Arc::clone(lark)),
    };
    let mut table = table();
    table.new_bytes += entry.0.len();
    table.grammars.insert(entry, (compiled, Arc::clone(&grammar.warnings), grammar.schema.clone()));
    if table.new_bytes > table.swept_bytes.max(1 << 20) {
        table.grammars.retain(|_, (compiled, ..)| compiled.is_in_use());
        table.swept_bytes = table.grammars.keys().map(|(source, _)| source.len()).sum();
        table.new_bytes = 0;
    }
    Ok(grammar)
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use super::{Form, Grammar};
    use crate::{Matcher, Reasoning, ToolFormat, Tools, Vocabulary};

    fn program_id(grammar: &Grammar) -> String {
        let program = match &grammar.form {
            Form::Program(program) => Arc::clone(program),
            Form::Lark(lark) => lark.exact_program().unwrap(),
        };
        format!("{:?}", program.id)
    }

    fn tools(text: &str) -> crate::Result<Tools> {
        let parameters = serde_json::json!({"properties": {"x": {"const": text}}});
        Tools::from_json(&serde_json::json!([{"name": "f", "parameters": parameters}]))
    }

    /// Between two requests, only the vocabulary's cache has the grammar.
    #[test]
    fn each_kind_is_found_again_but_not_for_other_text_or_another_vocabulary() {
        type Compile = fn(&str, &Vocabulary) -> crate::Result<Grammar>;
        let kinds: [(Compile, bool); 5] = [
            (|text, it| Grammar::tools(&tools(text)?, &ToolFormat::hermes(), it), true),
            (|text, _| Grammar::lark(&format!("start: \"{text}\"")), false),
            (|text, _| Grammar::choice([text, "or"]), false),
            (|text, vocabulary| Grammar::regex("lazy")?.lazy(text, vocabulary), true),
            (|text, it| Grammar::regex(text)?.after_reasoning(&Reasoning::think(), it), true),
        ];
        let vocabularies = [(); 2].map(|()| Vocabulary::bytes().with_cache_limit(usize::MAX));
        for (compile, names_tokens) in kinds {
            let request = |text, vocabulary| {
                let grammar = compile(text, vocabulary).unwrap();
                Matcher::new(vocabulary, &grammar).unwrap();
                program_id(&grammar)
            };
            let first = request("found", &vocabularies[0]);
            assert_eq!(request("found", &vocabularies[0]), first);
            assert_ne!(request("other", &vocabularies[0]), first);
            assert_eq!(request("found", &vocabularies[1]) != first, names_tokens);
        }
    }
}
