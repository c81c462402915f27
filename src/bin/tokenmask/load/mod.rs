//! The flags that say how to compile a grammar, and the loading of one.

#[cfg(feature = "llama")]
pub mod choices;
#[cfg(feature = "llama")]
pub mod runtime;
mod schema;
pub mod tools;

use std::path::Path;

use clap::ValueEnum;
use clap::builder::{PossibleValue, PossibleValuesParser, TypedValueParser};
use tokenmask::{
    Dialect, Engine, Error, ErrorKind, Grammar, GrammarBuilder, GrammarKind, Json, Limit, Limits,
    Matcher, Vocabulary,
};

use self::schema::SchemaArgs;
use crate::input::Source;
use crate::report::Problem;

/// The flags of every command that compiles grammars.
#[derive(clap::Args)]
#[command(next_help_heading = "Grammar options")]
pub struct CompileArgs {
    /// The rule to start from [default: root for GBNF, start for Lark]
    #[arg(long, value_name = "RULE")]
    start: Option<String>,
    /// Whose meaning a Lark grammar or a regex has
    #[arg(long, value_parser = one_of(DIALECTS), ignore_case = true, default_value = "auto")]
    dialect: Dialect,
    /// What computes the masks; both give the same ones
    #[arg(long, value_parser = one_of(ENGINES), default_value = "auto")]
    engine: Engine,
    /// Change a limit on the grammar's size or work; may be repeated
    #[arg(long = "limit", value_name = "NAME=N", value_parser = parse_limit)]
    limits: Vec<(Limit, u64)>,
    #[command(flatten)]
    pub schema: SchemaArgs,
}

/// The flags of every command that reads one grammar file.
#[derive(clap::Args)]
#[command(next_help_heading = "Grammar options")]
pub struct GrammarArgs {
    /// The grammar's language [default: from the extension, or for GBNF and Lark the text]
    #[arg(long, value_enum, ignore_case = true)]
    kind: Option<Kind>,
    #[command(flatten)]
    pub compile: CompileArgs,
}

/// What a flag can be set to: each value with its name, and its line of help if it has one.
type Choices<T> = &'static [(T, &'static str, &'static str)];

const DIALECTS: Choices<Dialect> = &[
    (
        Dialect::Auto,
        "auto",
        "llguidance's, but Python's for what that refuses, and for Lark with a lazy quantifier",
    ),
    (
        Dialect::Llguidance,
        "llguidance",
        "llguidance's Lark, and the patterns of Rust's regex crate",
    ),
    (Dialect::Python, "python", "Python's lark package, and its re module"),
];

const ENGINES: Choices<Engine> =
    &[(Engine::Auto, "auto", ""), (Engine::Llguidance, "llguidance", "")];

#[derive(Clone, Copy, ValueEnum)]
pub enum Kind {
    #[value(name = "json_schema", aliases = ["json-schema", "json", "schema"])]
    JsonSchema,
    Gbnf,
    Lark,
    Regex,
    #[value(name = "structural_tag", alias = "structural-tag")]
    StructuralTag,
}

/// A compiled grammar, with the file that it came from.
pub struct Loaded {
    pub grammar: Grammar,
    pub source: Source,
    pub engine: Engine,
}

/// A grammar that is well formed, as far as it was read, but may have been refused.
pub struct Lenient {
    pub grammar: Result<Grammar, Error>,
    pub source: Source,
    /// For a schema: its JSON, and a builder with the documents that it refers to.
    pub schema: Option<(Json, GrammarBuilder)>,
}

/// Applies a builder's setter if the flag was given.
pub fn set<B, T>(builder: B, value: Option<T>, setter: impl FnOnce(B, T) -> B) -> B {
    match value {
        Some(value) => setter(builder, value),
        None => builder,
    }
}

fn one_of<T: Copy + Send + Sync>(choices: Choices<T>) -> impl TypedValueParser<Value = T> {
    let names = choices
        .iter()
        .map(|&(_, name, help)| PossibleValue::new(name).help((!help.is_empty()).then_some(help)));
    PossibleValuesParser::new(names).map(|given| {
        let chosen = choices.iter().find(|(_, name, _)| name.eq_ignore_ascii_case(&given));
        chosen.expect("the parser takes only these names").0
    })
}

fn parse_limit(setting: &str) -> Result<(Limit, u64), String> {
    let (name, value) = setting.split_once('=').ok_or("expected NAME=N")?;
    let limit = Limit::ALL.iter().find(|limit| limit.name() == name).ok_or_else(|| {
        let names: Vec<_> = Limit::ALL.iter().map(|limit| limit.name()).collect();
        format!("the limits are {}", names.join(", "))
    })?;
    Ok((*limit, value.parse().map_err(|error| format!("N must be a whole number: {error}"))?))
}

impl CompileArgs {
    pub fn limits(&self) -> Limits {
        self.limits.iter().fold(Limits::default(), |all, &(limit, value)| all.with(limit, value))
    }

    pub fn engine(&self) -> Engine {
        self.engine
    }

    pub fn builder(&self) -> Result<GrammarBuilder, Problem> {
        let builder = Grammar::builder()
            .limits(self.limits())
            .schema_options(self.schema.options(&self.limits())?);
        Ok(set(builder.dialect(self.dialect), self.start.as_deref(), GrammarBuilder::start_rule))
    }
}

impl GrammarArgs {
    pub fn kind_of(&self, path: &Path, source: &Source) -> Result<Kind, Problem> {
        self.kind.map_or_else(|| kind_of(path, source), Ok)
    }

    /// Reads and compiles a grammar, and shows its warnings.
    pub fn load(&self, path: &Path) -> Result<Loaded, Problem> {
        let Lenient { grammar, source, .. } = self.load_leniently(path)?;
        let grammar = grammar.map_err(|error| Problem::from_error(&source, &error))?;
        Ok(Loaded { grammar, source, engine: self.compile.engine() })
    }

    /// The same, but it also gives a grammar that no text matches, that can't be enforced or that is past a limit.
    pub fn load_leniently(&self, path: &Path) -> Result<Lenient, Problem> {
        if let Some(name) = path.to_str().and_then(|path| path.strip_prefix("builtin:")) {
            let source = Source { name: path.display().to_string(), text: String::new() };
            let grammar = self.compile.builder()?.builtin(name)?;
            return Ok(Lenient { grammar: Ok(grammar), source, schema: None });
        }
        let source = Source::read(path)?;
        let (builder, text) = (self.compile.builder()?, source.text.as_str());
        let kind = self.kind_of(path, &source)?;
        if self.compile.start.is_some() && !matches!(kind, Kind::Gbnf | Kind::Lark) {
            let message = "--start is ignored, since only GBNF and Lark have rules";
            Problem::in_source(&source, None, message).show_warning();
        }
        if self.compile.dialect != Dialect::Auto && !matches!(kind, Kind::Lark | Kind::Regex) {
            let message = "--dialect is ignored, since only Lark and regexes have dialects";
            Problem::in_source(&source, None, message).show_warning();
        }
        let mut schema = None;
        let grammar = match kind {
            Kind::JsonSchema => {
                let limits = self.compile.limits();
                let json = source.json(&limits)?;
                let options = self.compile.schema.options_for(&json, path, &limits)?;
                let (_, builder) = schema.insert((json, builder.schema_options(options)));
                builder.compile(GrammarKind::JsonSchema, text)
            }
            Kind::StructuralTag => builder.compile(GrammarKind::StructuralTag, text),
            Kind::Gbnf => builder.gbnf(text),
            Kind::Lark => builder.import_folder(folder_of(path)).lark(text),
            Kind::Regex => builder.regex(without_line_end(text)),
        };
        let refusals = [ErrorKind::Unsatisfiable, ErrorKind::Unsupported, ErrorKind::Limit];
        if let Some(error) = grammar.as_ref().err().filter(|it| !refusals.contains(&it.kind())) {
            return Err(Problem::from_error(&source, error));
        }
        for warning in grammar.iter().flat_map(Grammar::warnings) {
            Problem::in_source(&source, warning.place(), warning.message()).show_warning();
        }
        Ok(Lenient { grammar, source, schema })
    }
}

impl Loaded {
    pub fn matcher(&self, vocabulary: &Vocabulary) -> Result<Matcher, Problem> {
        let matcher = Matcher::builder(vocabulary, &self.grammar).engine(self.engine).build();
        matcher.map_err(|error| Problem::from_error(&self.source, &error))
    }
}

pub fn kind_of(path: &Path, source: &Source) -> Result<Kind, Problem> {
    let extension = path.extension().unwrap_or_default().to_string_lossy().to_lowercase();
    let by_text = GrammarKind::of_rules(&source.text);
    match extension.as_str() {
        "json" => Ok(Kind::JsonSchema),
        "lark" => Ok(Kind::Lark),
        "regex" => Ok(Kind::Regex),
        "yaml" | "yml" => Err(Problem::new(format!("{}: YAML is not read", source.name))
            .with_hint("convert the schema to JSON")),
        _ if by_text == Some(GrammarKind::Lark) => Ok(Kind::Lark),
        _ if by_text.is_some() || extension == "gbnf" => Ok(Kind::Gbnf),
        _ => Err(Problem::new(format!("can't tell what kind of grammar {} is", source.name))
            .with_hint("pass --kind json_schema, gbnf, lark or regex")),
    }
}

/// Where a file's `%import`s are looked for. For stdin, that is the current folder.
pub fn folder_of(path: &Path) -> &Path {
    path.parent().unwrap_or(Path::new(""))
}

pub fn without_line_end(text: &str) -> &str {
    text.strip_suffix("\r\n").or(text.strip_suffix('\n')).unwrap_or(text)
}
