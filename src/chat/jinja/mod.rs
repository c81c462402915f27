//! Jinja templates, rendered by minijinja as Transformers renders them with Python's Jinja2.

mod json;
mod lists;
mod strings;
mod values;

use std::collections::HashSet;
use std::error::Error as _;

use minijinja::syntax::SyntaxConfig;
use minijinja::value::{Object, ValueKind};
use minijinja::{Environment, Error, ErrorKind, State, Value, tests};

pub(crate) use self::json::spaced_json;
pub(super) use self::values::MAX_DEPTH;
use self::values::{value_of, wide_number};
use super::escape_special::Escape;
use super::template::{Failure, template_error};
use crate::json::Map;

/// The variable through which our filters and methods reach the rendering's [`Escape`]. It is not
/// an identifier, so no template can read or set it.
const ESCAPE_VARIABLE: &str = "tokenmask escape";

impl Object for Escape {}

pub(super) struct Jinja {
    source: String,
    compiled: Result<Environment<'static>, Error>,
    /// The variables that it reads and doesn't set.
    inputs: HashSet<String>,
}

/// The cause that tells `raise_exception`'s errors from the engine's own.
#[derive(Debug, thiserror::Error)]
#[error("the template raised an exception")]
struct Raised;

impl Jinja {
    pub(super) fn new(source: &str) -> Self {
        let compiled = compile(source);
        let chat = compiled.as_ref().ok().and_then(|compiled| compiled.get_template("chat").ok());
        let inputs = chat.map(|chat| chat.undeclared_variables(false)).unwrap_or_default();
        Self { source: source.to_owned(), compiled, inputs }
    }

    pub(super) fn reads(&self, variable: &str) -> bool {
        self.inputs.contains(variable)
    }

    pub(super) fn source(&self) -> &str {
        &self.source
    }

    pub(super) fn render(
        &self,
        variables: &Map,
        escape: &Escape,
        fuel: u64,
    ) -> Result<String, Failure> {
        let describe = |error: &Error| {
            let cause = error.detail().map_or_else(|| error.kind().to_string(), str::to_owned);
            let line = error.line().map(|line| format!(" at its line {line}")).unwrap_or_default();
            template_error(format!("the chat template failed{line}: {}", escape.unmark(&cause)))
        };
        let mut environment =
            self.compiled.as_ref().map_err(|error| Failure::Fatal(describe(error)))?.clone();
        environment.set_fuel(Some(fuel));
        let context = variables.iter().map(|(name, value)| (&name[..], value_of(value)));
        let context = context.chain([(ESCAPE_VARIABLE, Value::from_object(escape.clone()))]);
        let context = Value::from_pairs(context);
        environment.get_template("chat").and_then(|chat| chat.render(context)).map_err(|error| {
            if error.kind() == ErrorKind::OutOfFuel {
                Failure::Fatal(describe(&error))
            } else if error.source().is_some_and(|cause| cause.is::<Raised>()) {
                Failure::Refused(describe(&error))
            } else {
                Failure::Faulted(describe(&error))
            }
        })
    }
}

fn compile(source: &str) -> Result<Environment<'static>, Error> {
    let mut environment = Environment::new();
    environment.set_syntax(SyntaxConfig::builder().trim_blocks(true).lstrip_blocks(true).build()?);

    // Where minijinja's tests differ from Jinja2's.
    environment.add_test("iterable", |value: &Value| !value.is_none() && value.try_iter().is_ok());
    environment.add_test("sequence", |value: &Value| {
        use ValueKind::{Map, Seq, String, Undefined};
        matches!(value.kind(), Seq | Map | String | Undefined)
    });

    // minijinja's own tests would take a wide number for an object.
    environment.add_test("number", |value: &Value| {
        tests::is_number(value) || wide_number(value).is_some()
    });
    environment.add_test("integer", |value: &Value| {
        wide_number(value).map_or(value.is_integer(), |wide| wide.wide_integer().is_some())
    });
    environment.add_test("float", |value: &Value| {
        wide_number(value).map_or(tests::is_float(value), |wide| wide.wide_integer().is_none())
    });

    environment.set_unknown_method_callback(strings::call_method);
    environment.add_filter("indent", strings::indent_filter);
    environment.add_filter("replace", strings::replace_filter);
    environment.add_filter("tojson", json::to_json);
    environment.add_filter("from_json", json::from_json);
    environment.add_function("raise_exception", |message: String| {
        Err::<(), _>(invalid(message).with_source(Raised))
    });
    environment.add_function("strftime_now", |format: &str| {
        jiff::fmt::strtime::format(format, jiff::Timestamp::now()).map_err(invalid)
    });

    if source.contains(".append(") {
        environment.add_function("namespace", lists::namespace);
    }

    // Jinja2 reads every kind of line end as `\n`.
    let source = source.replace("\r\n", "\n").replace('\r', "\n");
    environment.add_template_owned("chat", without_generation_tags(&source))?;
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

fn escape_of(state: &State) -> Result<std::sync::Arc<Escape>, Error> {
    let escape = state.lookup(ESCAPE_VARIABLE).and_then(|value| value.downcast_object());
    escape.ok_or_else(|| invalid("the rendering's variables are out of reach"))
}

fn invalid(message: impl ToString) -> Error {
    Error::new(ErrorKind::InvalidOperation, message.to_string())
}
