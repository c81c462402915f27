//! The ready grammars in `grammars/`.

use super::{Dialect, Grammar, GrammarBuilder, GrammarKind};
use crate::error::{Error, ErrorKind, Result};

const GRAMMARS: [(&str, GrammarKind, &str); 11] = [
    ("arithmetic", GrammarKind::Gbnf, include_str!("../../grammars/arithmetic.gbnf")),
    ("c", GrammarKind::Gbnf, include_str!("../../grammars/c.gbnf")),
    ("calls", GrammarKind::Lark, include_str!("../../grammars/calls.lark")),
    ("chess", GrammarKind::Gbnf, include_str!("../../grammars/chess.gbnf")),
    ("cjk", GrammarKind::Gbnf, include_str!("../../grammars/cjk.gbnf")),
    ("csv", GrammarKind::Gbnf, include_str!("../../grammars/csv.gbnf")),
    ("json", GrammarKind::Gbnf, include_str!("../../grammars/json.gbnf")),
    ("jsonl", GrammarKind::Gbnf, include_str!("../../grammars/jsonl.gbnf")),
    ("list", GrammarKind::Gbnf, include_str!("../../grammars/list.gbnf")),
    ("sql", GrammarKind::Lark, include_str!("../../grammars/sql.lark")),
    ("yaml", GrammarKind::Gbnf, include_str!("../../grammars/yaml.gbnf")),
];

impl GrammarBuilder {
    /// See [`Grammar::builtin`].
    pub fn builtin(&self, name: &str) -> Result<Grammar> {
        let &(_, kind, source) =
            GRAMMARS.iter().find(|(known, ..)| *known == name).ok_or_else(|| {
                Error::new(
                    ErrorKind::InvalidArgument,
                    format!("there is no built-in grammar named {name:?}"),
                )
                .with_hint(format!("there are {}", GRAMMARS.map(|(name, ..)| name).join(", ")))
            })?;
        self.clone().dialect(Dialect::Llguidance).compile(kind, source)
    }
}

impl Grammar {
    /// A ready grammar: `arithmetic`, `c`, `calls`, `chess`, `cjk`, `csv`, `json`, `jsonl`, `list`,
    /// `sql` or `yaml`.
    pub fn builtin(name: &str) -> Result<Self> {
        Self::builder().builtin(name)
    }

    /// The name, the kind and the source of each [ready grammar](Self::builtin).
    pub fn builtins() -> impl Iterator<Item = (&'static str, GrammarKind, &'static str)> {
        GRAMMARS.into_iter()
    }
}
