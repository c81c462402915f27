//! Jinja chat templates, rendered as Transformers renders them.

use std::io;
use std::sync::Arc;

use minijinja::syntax::SyntaxConfig;
use minijinja::value::{Kwargs, Serde};
use minijinja::{Environment, ErrorKind as JinjaKind, Value as Jinja};
use serde::Serialize;
use serde_json::ser::{Formatter, PrettyFormatter};
use serde_json::{Map, Serializer, Value};

use crate::error::{Error, ErrorKind, Result};

/// Instructions for one rendering. It stops a template that loops; 500 tools take under 1%.
const FUEL: u64 = 200_000_000;

/// A model's templates. A fault in one shows when it is used, so raw prompts still work.
#[derive(Clone)]
pub(crate) struct Template {
    plain: Compiled,
    for_tools: Option<Compiled>,
}

type Compiled = Result<Arc<Environment<'static>>>;

impl Template {
    pub(crate) fn new(source: &str, for_tools: Option<&str>) -> Self {
        let compile = |source| environment(source).map(Arc::new).map_err(|error| failed(&error));
        Self { plain: compile(source), for_tools: for_tools.map(compile) }
    }

    pub(super) fn render(&self, variables: &Map<String, Value>) -> Result<String> {
        let has_tools = variables.get("tools").is_some_and(Value::is_array);
        let environment =
            self.for_tools.as_ref().filter(|_| has_tools).unwrap_or(&self.plain).clone()?;
        let rendered =
            environment.get_template("chat").and_then(|chat| chat.render(Serde(variables)));
        rendered.map_err(|error| failed(&error))
    }
}

fn failed(error: &minijinja::Error) -> Error {
    let cause = error.detail().map_or_else(|| error.kind().to_string(), str::to_owned);
    let line = error.line().map(|line| format!(" at its line {line}")).unwrap_or_default();
    Error::new(ErrorKind::Template, format!("the chat template failed{line}: {cause}"))
}

fn invalid(message: impl ToString) -> minijinja::Error {
    minijinja::Error::new(JinjaKind::InvalidOperation, message.to_string())
}

fn environment(source: &str) -> Result<Environment<'static>, minijinja::Error> {
    let mut environment = Environment::new();
    environment.set_syntax(SyntaxConfig::builder().trim_blocks(true).lstrip_blocks(true).build()?);
    environment.set_fuel(Some(FUEL));
    environment.set_unknown_method_callback(minijinja_contrib::pycompat::unknown_method_callback);
    environment.add_filter("tojson", to_json);
    environment.add_function("raise_exception", |message: String| Err::<(), _>(invalid(message)));
    environment.add_function("strftime_now", |format: &str| {
        jiff::fmt::strtime::format(format, jiff::Timestamp::now()).map_err(invalid)
    });
    environment.add_template_owned("chat", without_generation_tags(source))?;
    Ok(environment)
}

/// `{% generation %}` marks the model's turns for training, and renders as its contents.
fn without_generation_tags(source: &str) -> String {
    let tags = source.split("{%").map(|rest| {
        let tag = rest.split_once("%}").map(|(tag, _)| tag.trim_matches(['-', '+', ' ']));
        match tag {
            Some(tag @ "generation") => rest.replacen(tag, "if true", 1),
            Some(tag @ "endgeneration") => rest.replacen(tag, "endif", 1),
            _ => rest.to_owned(),
        }
    });
    tags.collect::<Vec<_>>().join("{%")
}

/// Python's `json.dumps`. Jinja's own filter escapes `<`, `>`, `&` and `'` for HTML.
fn to_json(
    value: &Jinja,
    indent: Option<usize>,
    options: Kwargs,
) -> Result<String, minijinja::Error> {
    let mut json = serde_json::to_value(value).map_err(invalid)?;
    if options.get::<Option<bool>>("sort_keys")? == Some(true) {
        json.sort_all_objects();
    }
    let separators: Option<Vec<String>> = options.get("separators")?;
    Ok(match (indent.or(options.get("indent")?), separators.as_deref()) {
        (Some(width), _) => write(&json, PrettyFormatter::with_indent(&b" ".repeat(width.min(64)))),
        (None, Some([item, key])) => write(&json, Separators { item, key }),
        (None, _) => spaced_json(&json),
    })
}

pub(crate) fn spaced_json(value: &Value) -> String {
    write(value, Separators { item: ", ", key: ": " })
}

fn write(value: &Value, formatter: impl Formatter) -> String {
    let mut bytes = Vec::new();
    let written = value.serialize(&mut Serializer::with_formatter(&mut bytes, formatter));
    written.expect("a value's keys are strings, and a vector takes every write");
    String::from_utf8_lossy(&bytes).into_owned()
}

struct Separators<'a> {
    item: &'a str,
    key: &'a str,
}

impl Formatter for Separators<'_> {
    fn begin_array_value<W: ?Sized + io::Write>(
        &mut self,
        out: &mut W,
        first: bool,
    ) -> io::Result<()> {
        if first { Ok(()) } else { out.write_all(self.item.as_bytes()) }
    }

    fn begin_object_key<W: ?Sized + io::Write>(
        &mut self,
        out: &mut W,
        first: bool,
    ) -> io::Result<()> {
        self.begin_array_value(out, first)
    }

    fn begin_object_value<W: ?Sized + io::Write>(&mut self, out: &mut W) -> io::Result<()> {
        out.write_all(self.key.as_bytes())
    }
}
