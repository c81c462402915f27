//! `Grammar`, and the options that one is compiled with.

use std::collections::HashMap;
use std::path::PathBuf;

use pyo3::prelude::*;
use tokenmask::{
    GrammarBuilder, KeyOrder, Limit, Limits, NumberStyle, Reasoning, SchemaOptions, Whitespace,
};

use crate::errors::{Finding, Result, findings, one_of};
use crate::interrupt::compiling;
use crate::numbers::Natural;
use crate::tools::{ToolFormat, Tools};
use crate::vocabulary::Vocabulary;

const KEY_ORDERS: &[(&str, KeyOrder)] =
    &[("schema", KeyOrder::Schema), ("required", KeyOrder::Required), ("any", KeyOrder::Any)];
const NUMBERS: &[(&str, NumberStyle)] = &[("any", NumberStyle::Any), ("plain", NumberStyle::Plain)];
const WHITESPACE: &[(&str, Whitespace)] = &[
    ("bounded", Whitespace::Bounded),
    ("spaced", Whitespace::Spaced),
    ("compact", Whitespace::Compact),
    ("pretty", Whitespace::Pretty),
];

#[pyclass(frozen, module = "tokenmask._native")]
pub(crate) struct Compiler(GrammarBuilder);

#[pymethods]
impl Compiler {
    #[new]
    #[pyo3(signature = (
        *, key_order = None, whitespace = None, numbers = None, strict = None,
        for_generating = false, documents = Vec::new(), sources = Vec::new(),
        dialect = "auto", start_rule = None,
        import_folder = None, limits = None,
    ))]
    #[expect(clippy::too_many_arguments, reason = "they are keyword arguments")]
    fn new(
        key_order: Option<&str>,
        whitespace: Option<&str>,
        numbers: Option<&str>,
        strict: Option<bool>,
        for_generating: bool,
        documents: Vec<(String, String)>,
        sources: Vec<(String, String)>,
        dialect: &str,
        start_rule: Option<&str>,
        import_folder: Option<PathBuf>,
        limits: Option<HashMap<String, Natural<u64>>>,
    ) -> Result<Self> {
        let mut options = SchemaOptions::default();
        if for_generating {
            options = options.for_generating();
        }
        if let Some(name) = key_order {
            options = options.key_order(one_of("key_order", name, KEY_ORDERS)?);
        }
        if let Some(name) = whitespace {
            options = options.whitespace(one_of("whitespace", name, WHITESPACE)?);
        }
        if let Some(name) = numbers {
            options = options.numbers(one_of("numbers", name, NUMBERS)?);
        }
        if let Some(strict) = strict {
            options = options.strict(strict);
        }
        for (uri, text) in documents {
            options = options.document_text(uri, &text);
        }
        for (name, text) in sources {
            options = options.source(name, text);
        }
        let mut builder = tokenmask::Grammar::builder()
            .schema_options(options)
            .dialect(dialect.parse()?)
            .limits(read_limits(limits.unwrap_or_default())?);
        if let Some(name) = start_rule {
            builder = builder.start_rule(name);
        }
        if let Some(folder) = import_folder {
            builder = builder.import_folder(folder);
        }
        Ok(Self(builder))
    }

    fn compile(&self, py: Python<'_>, kind: &str, source: &str) -> Result<Grammar> {
        compiling(py, || Ok(Grammar(self.0.compile(kind.parse()?, source)?)))
    }

    fn parse(&self, py: Python<'_>, source: &str) -> Result<Grammar> {
        compiling(py, || Ok(Grammar(self.0.parse(source)?)))
    }

    fn builtin(&self, py: Python<'_>, name: &str) -> Result<Grammar> {
        compiling(py, || Ok(Grammar(self.0.builtin(name)?)))
    }

    fn tools(
        &self,
        py: Python<'_>,
        tools: &Tools,
        format: &ToolFormat,
        vocabulary: &Vocabulary,
    ) -> Result<Grammar> {
        compiling(py, || Ok(Grammar(self.0.tools(&tools.0, &format.0, &vocabulary.0)?)))
    }
}

fn read_limits(values: HashMap<String, Natural<u64>>) -> Result<Limits> {
    let names: Vec<_> = Limit::ALL.iter().map(|&limit| (limit.name(), limit)).collect();
    values.into_iter().try_fold(Limits::default(), |limits, (name, value)| {
        Ok(limits.with(one_of("a limit", &name, &names)?, value.0))
    })
}

#[pyclass(frozen, module = "tokenmask._native")]
pub(crate) struct Grammar(pub(crate) tokenmask::Grammar);

#[pymethods]
impl Grammar {
    #[staticmethod]
    fn choice(py: Python<'_>, options: Vec<String>) -> Result<Self> {
        compiling(py, || Ok(Self(tokenmask::Grammar::choice(&options)?)))
    }

    fn for_generating(&self, py: Python<'_>) -> Result<Self> {
        compiling(py, || Ok(Self(self.0.for_generating()?)))
    }

    fn has_schema(&self) -> bool {
        self.0.schema().is_some()
    }

    fn warnings(&self) -> Vec<Finding> {
        findings(self.0.warnings())
    }

    fn lazy(&self, py: Python<'_>, trigger: &str, vocabulary: &Vocabulary) -> Result<Self> {
        compiling(py, || Ok(Self(self.0.lazy(trigger, &vocabulary.0)?)))
    }

    fn after_reasoning(
        &self,
        py: Python<'_>,
        open: &str,
        close: &str,
        vocabulary: &Vocabulary,
    ) -> Result<Self> {
        let reasoning = Reasoning::new(open, close);
        compiling(py, || Ok(Self(self.0.after_reasoning(&reasoning, &vocabulary.0)?)))
    }

    fn to_gbnf(&self, py: Python<'_>, lossy: bool) -> Result<(String, Vec<Finding>)> {
        compiling(py, || {
            let (text, warnings) =
                if lossy { self.0.to_gbnf_lossy()? } else { (self.0.to_gbnf()?, Vec::new()) };
            Ok((text, findings(&warnings)))
        })
    }

    fn to_lark(&self, py: Python<'_>, lossy: bool) -> Result<(String, Vec<Finding>)> {
        compiling(py, || {
            let (text, warnings) =
                if lossy { self.0.to_lark_lossy()? } else { (self.0.to_lark()?, Vec::new()) };
            Ok((text, findings(&warnings)))
        })
    }
}
