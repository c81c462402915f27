//! The file of `--choices`.

use std::path::Path;

use tokenmask::{Grammar, Json, Limit};

use super::CompileArgs;
use crate::input::Source;
use crate::report::Problem;

/// Gives the grammar, and the file's text. Blank lines are skipped, and so is the whitespace around a line, which
/// nobody can see. A `.json` list has each choice exactly.
pub fn load(path: &Path, compile: &CompileArgs) -> Result<(Grammar, String), Problem> {
    let (builder, limits) = (compile.builder()?, compile.limits());
    let source = Source::read_within(path, &limits, Limit::ChoiceBytes)?;
    let grammar = if path.extension().is_some_and(|ending| ending.eq_ignore_ascii_case("json")) {
        let json = source.json(&limits)?;
        let list = json.as_array().filter(|list| list.iter().all(Json::is_string));
        let fault = || Problem::in_source(&source, None, "this must be a list of strings");
        builder.choice(list.ok_or_else(fault)?.iter().filter_map(Json::as_str))
    } else {
        builder.choice(source.text.split(['\n', '\r']).map(str::trim).filter(|it| !it.is_empty()))
    };
    Ok((grammar.map_err(|error| Problem::from_error(&source, &error))?, source.text))
}
