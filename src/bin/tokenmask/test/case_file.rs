//! One line of a case file, with the grammar's file that it may name.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::path::Path;

use clap::ValueEnum;
use tokenmask::testing::Case;
use tokenmask::{GrammarBuilder, Json};

use crate::input::{Source, parse_line};
use crate::load::{CompileArgs, Kind, folder_of, kind_of, without_line_end};
use crate::report::Problem;

const FIELDS: [&str; 9] =
    ["name", "kind", "dialect", "grammar", "grammar_file", "accept", "reject", "error", "note"];

pub struct ReadCase {
    pub case: Case,
    /// What compiles its grammar.
    pub builder: GrammarBuilder,
    /// Equal for cases with the same grammar.
    pub key: u64,
}

/// A line that is not a case. It fails under the name that it gives, or else its line number.
pub struct BadLine {
    pub name: String,
    pub error: String,
}

/// `folder` is the case file's.
pub fn read_case(
    (number, line): (usize, &str),
    folder: &Path,
    options: &CompileArgs,
    warn: impl Fn(String),
) -> Result<ReadCase, BadLine> {
    let bad = |name: Option<&str>, cause: String| BadLine {
        name: name.map_or_else(|| format!("line {number}"), str::to_owned),
        error: format!("line {number}: {cause}"),
    };
    let value =
        parse_line(line, &options.limits()).map_err(|problem| bad(None, problem.to_string()))?;
    let fields = value.as_object().into_iter().flat_map(|fields| fields.keys());
    for field in fields.filter(|field| !FIELDS.contains(&field.as_str())) {
        warn(format!("the field {field:?} is ignored; a case has {}", FIELDS.join(", ")));
    }
    let has_file = !value["grammar_file"].is_null();
    let read = || -> Result<_, Problem> {
        let builder = options.builder()?.import_folder(folder);
        if has_file && value["grammar"].is_null() {
            return with_file(&value, folder, builder, options);
        } else if has_file {
            warn("`grammar_file` is ignored, since the case has a `grammar`".into());
        }
        Ok((convert(value.clone())?, builder))
    };
    let (case, builder) =
        read().map_err(|problem| bad(value["name"].as_str(), problem.to_string()))?;
    let key = BuildHasherDefault::<DefaultHasher>::new().hash_one(
        ["kind", "dialect", "grammar", "grammar_file"].map(|field| value[field].to_string()),
    );
    Ok(ReadCase { case, builder, key })
}

fn convert(line: Json) -> Result<Case, Problem> {
    line.try_into().map_err(|error: tokenmask::Error| Problem::new(error.message()))
}

/// Reads the grammar as `check` would, and makes the case that has its text.
fn with_file(
    line: &Json,
    folder: &Path,
    mut builder: GrammarBuilder,
    options: &CompileArgs,
) -> Result<(Case, GrammarBuilder), Problem> {
    let name = line["grammar_file"].as_str();
    let name = name.ok_or_else(|| Problem::new("`grammar_file` must be a string"))?;
    // With the dot, the name `-` is a file too, and not stdin.
    let path = if folder == Path::new("") { Path::new(".") } else { folder }.join(name);
    let source = Source::read(&path)?;
    let kind = match &line["kind"] {
        Json::Null => kind_of(&path, &source)
            .map_err(|problem| problem.with_hint("give the case a `kind`"))?,
        kind => Kind::from_str(kind.as_str().unwrap_or_default(), false)
            .map_err(|_| Problem::new(format!("{kind} is no kind of grammar")))?,
    };
    builder = builder.import_folder(folder_of(&path));
    let grammar = match kind {
        Kind::JsonSchema | Kind::StructuralTag => {
            let limits = options.limits();
            let schema = source.json(&limits)?;
            builder = builder.schema_options(options.schema.options_for(&schema, &path, &limits)?);
            schema
        }
        Kind::Regex => without_line_end(&source.text).into(),
        Kind::Gbnf | Kind::Lark => source.text.into(),
    };
    let mut line = line.clone();
    line["kind"] = kind.to_possible_value().as_ref().map(|kind| kind.get_name()).into();
    line["grammar"] = grammar;
    Ok((convert(line)?, builder))
}
