//! Finds the schema in what users pass for one: a request, its `response_format`, or a tool.
//!
//! JSON Schema ignores the keys that it doesn't know. Read as a schema itself, each of these would
//! allow any value.

use std::sync::LazyLock;

use super::keywords::Keyword;
use crate::error::{Error, ErrorKind, Place, Result, Warning};
use crate::json::{Json, Map, object};

/// Where a tool has the schema of its arguments, at OpenAI, MCP, Anthropic and Gemini.
pub(crate) const PARAMETER_FIELDS: [&str; 5] =
    ["parameters", "inputSchema", "input_schema", "parametersJsonSchema", "parameters_json_schema"];

/// Where requests hold the format of the answer: OpenAI's two APIs, Anthropic's, Gemini's, and
/// those of llama.cpp, vLLM and Ollama.
const FORMAT_FIELDS: [&str; 17] = [
    "/response_format",
    "/text/format",
    "/output_config/format",
    "/output_format",
    "/generationConfig/responseSchema",
    "/generationConfig/responseJsonSchema",
    "/generation_config/response_schema",
    "/generation_config/response_json_schema",
    "/responseSchema",
    "/responseJsonSchema",
    "/response_schema",
    "/response_json_schema",
    "/json_schema",
    "/guided_json",
    "/structured_outputs/json",
    "/format",
    // A line of OpenAI's batch files.
    "/body/response_format",
];

/// No wrapper that we know has this many layers.
const MAX_LAYERS: usize = 8;

static ANY_OBJECT: LazyLock<Json> = LazyLock::new(|| object! {"type": "object"});

pub(super) struct Unwrapped<'a> {
    pub(super) schema: &'a Json,
    /// Where the schema is in the user's input.
    pub(super) pointer: String,
    pub(super) strict: bool,
}

/// What lies under one layer.
enum Inside {
    /// There is no layer: the value is the schema.
    Itself,
    At(String),
    AnyObject,
}

pub(super) fn unwrap<'a>(input: &'a Json, warnings: &mut Vec<Warning>) -> Result<Unwrapped<'a>> {
    let mut found = Unwrapped { schema: input, pointer: String::new(), strict: false };
    for _ in 0..MAX_LAYERS {
        let outer = found.schema;
        let inside =
            look_inside(outer).map_err(|error| error.at(Place::in_json(&found.pointer)))?;
        if matches!(inside, Inside::Itself) {
            break;
        }
        if holds_tools(outer) {
            let message = "only the format of the answer is read from a request, and not its tools";
            let place = Place::in_json(format!("{}/tools", found.pointer));
            warnings.push(Warning::new(message, Some(place)));
        }
        found.strict |= outer["strict"] == true;
        match inside {
            Inside::At(pointer) => {
                found.schema = found.schema.pointer(&pointer).unwrap_or(found.schema);
                found.pointer += &pointer;
            }
            _ => found.schema = &ANY_OBJECT,
        }
    }
    Ok(found)
}

/// The schema in a wrapper, or else the value itself.
pub(crate) fn schema_inside(input: &Json) -> Result<&Json> {
    Ok(unwrap(input, &mut Vec::new())?.schema)
}

/// The same, with its pointer in the input.
pub(crate) fn located(input: &Json) -> Result<(&Json, String)> {
    unwrap(input, &mut Vec::new()).map(|found| (found.schema, found.pointer))
}

fn look_inside(value: &Json) -> Result<Inside> {
    let Some(fields) = value.as_object() else {
        if value[0]["role"].is_string() {
            return Err(look_alike("a list of messages", "pass the schema of the answer"));
        } else if is_tool(&value[0])
            || value[0]["type"].is_string() && value[0]["name"].is_string()
            || value[0]["function"].is_object()
        {
            return Err(tool_list());
        }
        return Ok(Inside::Itself);
    };
    let first_of = |names: &[&str]| {
        let name = names.iter().find(|name| is_schema(&value[**name]))?;
        Some(Inside::At(format!("/{name}")))
    };
    match value["type"].as_str() {
        Some("json_schema") => {
            let is_only_named = value["json_schema"].as_object().is_some_and(|inner| {
                inner.contains_key("name")
                    && !has_keywords(inner)
                    && !is_schema(&value["json_schema"]["schema"])
            });
            match first_of(&["json_schema", "schema"]) {
                Some(inside) if !is_only_named => Ok(inside),
                _ => Err(look_alike(
                    "a `response_format` with no schema",
                    "put one under `json_schema.schema`",
                )),
            }
        }
        Some("json_object") => {
            Ok(first_of(&["schema", "json_schema"]).unwrap_or(Inside::AnyObject))
        }
        Some("text") if fields.len() == 1 => {
            Err(look_alike("a `response_format` for free text", "free text needs no grammar"))
        }
        Some("function") if value["function"].is_object() => {
            parameters(&value["function"], "/function")
        }
        Some("function") if value["name"].is_string() => parameters(value, ""),
        _ if has_keywords(fields) => Ok(Inside::Itself),
        _ if is_tool(value) => parameters(value, ""),
        _ if is_tool(&value["function"]) => parameters(&value["function"], "/function"),
        _ => match first_of(&["schema"]) {
            Some(inside) => Ok(inside),
            None => format_of_request(value),
        },
    }
}

/// Whether the object says that it is a schema, or has a keyword that constrains the value.
fn has_keywords(fields: &Map) -> bool {
    fields.iter().any(|(name, value)| match Keyword::parse(name) {
        // Ollama's requests have a `format` too.
        Some(Keyword::Format) => value.is_string() && !is_request(fields),
        Some(_) => true,
        None => name == "$schema",
    })
}

fn is_schema(value: &Json) -> bool {
    value.is_object() || value.is_boolean()
}

fn is_tool(value: &Json) -> bool {
    value["name"].is_string() && PARAMETER_FIELDS.iter().any(|field| value[field].is_object())
}

fn is_request(fields: &Map) -> bool {
    let has_turns = |name| fields.get(name).is_some_and(Json::is_array);
    let has_prompt = fields.contains_key("prompt") || fields.contains_key("input");
    has_turns("messages") || has_turns("contents") || fields.contains_key("model") && has_prompt
}

fn holds_tools(value: &Json) -> bool {
    let lists = ["/tools", "/functions", "/functionDeclarations", "/result/tools"];
    lists.iter().any(|list| value.pointer(list).is_some_and(|list| list[0].is_object()))
}

fn parameters(tool: &Json, pointer: &str) -> Result<Inside> {
    match PARAMETER_FIELDS.iter().find(|field| tool[field].is_object()) {
        None => Err(look_alike("a tool with no parameters", "pass it in a list of tools")),
        Some(field) if tool["outputSchema"].is_object() => Err(look_alike(
            "a tool with two schemas",
            &format!("pass either its `{field}` or its `outputSchema`"),
        )),
        Some(field) => Ok(Inside::At(format!("{pointer}/{field}"))),
    }
}

fn format_of_request(value: &Json) -> Result<Inside> {
    let is_there = |field: &&str| value.pointer(field).is_some_and(Json::is_object);
    let found: Vec<_> = FORMAT_FIELDS.into_iter().filter(is_there).collect();
    match found[..] {
        [only] => Ok(Inside::At(only.to_owned())),
        [first, second, ..] => Err(look_alike(
            "a request with several formats for its answer",
            &format!("keep either {first} or {second}"),
        )),
        [] if value["format"] == "json" => Ok(Inside::AnyObject),
        [] if holds_tools(value) => Err(tool_list()),
        [] if value.as_object().is_some_and(is_request) || !value["response_format"].is_null() => {
            Err(look_alike(
                "a request with no schema for its answer",
                "give it a `response_format` of the type `json_schema`, or pass the schema alone",
            ))
        }
        [] => Ok(Inside::Itself),
    }
}

fn tool_list() -> Error {
    look_alike("a list of tools", "pass it as tools, or pass the parameters of one of them")
}

fn look_alike(what: &str, hint: &str) -> Error {
    Error::new(ErrorKind::InvalidGrammar, format!("this looks like {what}, not a schema"))
        .with_hint(hint)
}
