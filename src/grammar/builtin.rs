//! The ready grammars in `grammars/`.

use super::{Dialect, Grammar, GrammarBuilder};
use crate::error::{Error, ErrorKind, Result};

type Compile = fn(&GrammarBuilder, &str) -> Result<Grammar>;

const GRAMMARS: [(&str, Compile, &str); 11] = [
    ("arithmetic", GrammarBuilder::gbnf, include_str!("../../grammars/arithmetic.gbnf")),
    ("c", GrammarBuilder::gbnf, include_str!("../../grammars/c.gbnf")),
    ("calls", GrammarBuilder::lark, include_str!("../../grammars/calls.lark")),
    ("chess", GrammarBuilder::gbnf, include_str!("../../grammars/chess.gbnf")),
    ("cjk", GrammarBuilder::gbnf, include_str!("../../grammars/cjk.gbnf")),
    ("csv", GrammarBuilder::gbnf, include_str!("../../grammars/csv.gbnf")),
    ("json", GrammarBuilder::gbnf, include_str!("../../grammars/json.gbnf")),
    ("jsonl", GrammarBuilder::gbnf, include_str!("../../grammars/jsonl.gbnf")),
    ("list", GrammarBuilder::gbnf, include_str!("../../grammars/list.gbnf")),
    ("sql", GrammarBuilder::lark, include_str!("../../grammars/sql.lark")),
    ("yaml", GrammarBuilder::gbnf, include_str!("../../grammars/yaml.gbnf")),
];

impl GrammarBuilder {
    /// See [`Grammar::builtin`].
    pub fn builtin(&self, name: &str) -> Result<Grammar> {
        let (_, compile, source) =
            GRAMMARS.iter().find(|(known, ..)| *known == name).ok_or_else(|| {
                Error::new(
                    ErrorKind::InvalidArgument,
                    format!("there is no built-in grammar named {name:?}"),
                )
                .with_hint(format!("there are {}", GRAMMARS.map(|(name, ..)| name).join(", ")))
            })?;
        compile(&self.clone().dialect(Dialect::Llguidance), source)
    }
}

impl Grammar {
    /// A ready grammar: `arithmetic`, `c`, `calls`, `chess`, `cjk`, `csv`, `json`, `jsonl`, `list`,
    /// `sql` or `yaml`.
    pub fn builtin(name: &str) -> Result<Self> {
        Self::builder().builtin(name)
    }
}
