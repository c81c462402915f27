//! Shows the model the answer's schema, as a sketch of the answer.
//!
//! A small model that reads a JSON Schema copies its `"title"` and `"type"` into the answer. A sketch has only
//! the answer's own keys, each with its type and its description:
//!
//! ```text
//! {
//!   "name": <The full name, string>,
//!   "born": "YYYY-MM-DD" | null,
//!   "roles": ["admin" | "guest", ...]
//! }
//! ```

use std::collections::HashMap;

use indexmap::IndexMap;

use super::request::Options;
use crate::chat::Message;
use crate::error::Result;
use crate::grammar::front::schema::schema_inside;
use crate::json::Json;

/// A longer sketch is not shown.
const MOST_BYTES: usize = 64 << 10;

/// A small model follows descriptions best if they come last, so a sketch that has some goes after the user's
/// text. Any other, and one longer than this, goes first, where requests share it as a prefix.
const MOST_BYTES_AT_END: usize = 2000;

/// Deeper parts are shown as `any`.
const MOST_DEPTH: usize = 24;

/// Given more strings than this in the form, a small model copies the first. So they are listed before it.
const MOST_MEMBERS_IN_FORM: usize = 12;

/// An enum with more members is shown as its type, since a part of the list would mislead.
const MOST_MEMBERS: usize = 500;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Detail {
    Full,
    /// With no descriptions.
    Brief,
}

/// The schema to show, if there is one.
pub(super) fn schema<'a>(options: &'a Options, messages: &[Message]) -> Result<Option<&'a Json>> {
    let own = options.answer_grammar().and_then(|grammar| grammar.schema());
    let is_in_prompt = |schema: &Json| {
        let names = schema["properties"].as_object().into_iter().flat_map(|fields| fields.keys());
        let words = Vec::from_iter(names.map(String::as_str).chain(["properties"]));
        let has_all = |text: &str| {
            words.iter().all(|word| {
                text.contains(&format!("{word}\"")) || text.contains(&format!("{word}'"))
            })
        };
        messages.iter().flat_map(Message::texts).any(has_all)
    };
    Ok(match (&options.shown_schema, options.schema_in_prompt) {
        _ if options.raw.is_some() || messages.is_empty() => None,
        (_, Some(false)) => None,
        (Some(given), _) => Some(schema_inside(given)?),
        (None, Some(true)) => own,
        (None, None) => own.filter(|&schema| says_something(schema) && !is_in_prompt(schema)),
    })
}

/// Whether it is more than "any JSON" or "any object", which the prompt must describe by itself.
fn says_something(schema: &Json) -> bool {
    let has_fields = schema["properties"].children().any(|field| *field != false);
    has_fields || !["any", "object"].contains(&&*Sketch::new(schema, Detail::Full).whole())
}

/// The conversation with the sketch in it. `None` if that is too long.
pub(super) fn add(
    schema: &Json,
    detail: Detail,
    options: &Options,
    messages: &[Message],
) -> Option<Vec<Message>> {
    let mut sketch = Sketch::new(schema, detail);
    let (form, lists) = (sketch.whole(), &sketch.lists);
    let opening = if options.tools.is_some() { "Unless you call a tool, answer" } else { "Answer" };
    let paragraph = format!("{lists}{opening} with JSON of this form:\n{form}");
    if paragraph.len() > MOST_BYTES {
        return None;
    }
    let mut messages = messages.to_vec();
    // After the model has thought first, all that comes before the last message is in the cache.
    let is_at_end = options.thinks || sketch.is_described && paragraph.len() <= MOST_BYTES_AT_END;
    match messages.last_mut().filter(|last| is_at_end && last.role() == "user") {
        Some(last) => last.append(&paragraph),
        None => Message::add_to_system(&mut messages, paragraph),
    }
    Some(messages)
}

struct Sketch<'a> {
    root: &'a Json,
    detail: Detail,
    /// How often each reference is in the schema. One that comes once is written in its place.
    uses: HashMap<&'a str, usize>,
    /// The others, which are written by name, and defined at the end.
    named: IndexMap<&'a str, &'a Json>,
    /// The latest key or name, as it is written.
    key: String,
    /// The paragraphs that list long enums.
    lists: String,
    /// Whether a description has been written.
    is_described: bool,
}

impl<'a> Sketch<'a> {
    fn new(root: &'a Json, detail: Detail) -> Self {
        let (mut uses, mut pending) = (HashMap::from([("#", 1)]), vec![root]);
        while let Some(part) = pending.pop() {
            pending.extend(part.children());
            part["$ref"].as_str().into_iter().for_each(|it| *uses.entry(it).or_default() += 1);
        }
        Self {
            root,
            detail,
            uses,
            named: IndexMap::new(),
            key: "the answer".into(),
            lists: String::new(),
            is_described: false,
        }
    }

    /// The form.
    fn whole(&mut self) -> String {
        let mut text = self.value(self.root, 0, 0);
        if let Some(description) = self.description(self.root) {
            text = format!("// {description}\n{text}");
        }
        let mut next = 0;
        while let Some((&reference, &schema)) =
            self.named.get_index(next).filter(|_| text.len() <= MOST_BYTES)
        {
            self.key = name_of(reference);
            let form =
                if reference == "#" { "all of that".into() } else { self.value(schema, 0, 0) };
            text += &format!("\nwhere {} is {form}", name_of(reference));
            next += 1;
        }
        text
    }

    fn target(&self, schema: &Json) -> Option<&'a Json> {
        self.root.pointer(schema["$ref"].as_str()?.strip_prefix('#')?)
    }

    fn description(&mut self, schema: &'a Json) -> Option<String> {
        let text =
            schema["description"].as_str().or_else(|| self.target(schema)?["description"].as_str());
        let words = text.filter(|_| self.detail == Detail::Full)?.split_whitespace();
        let text = Some(Vec::from_iter(words).join(" ")).filter(|text| !text.is_empty());
        text.inspect(|_| self.is_described = true)
    }

    /// `indent` counts the objects around it, and `depth` every step down.
    fn value(&mut self, schema: &'a Json, indent: usize, depth: usize) -> String {
        if depth > MOST_DEPTH {
            return "any".into();
        }
        let members = schema["enum"].as_array().filter(|members| members.len() <= MOST_MEMBERS);
        if let Some(members) =
            schema.get("const").map(std::slice::from_ref).or(members.map(|it| &it[..]))
        {
            return self.members(members);
        }
        let types = match &schema["type"] {
            Json::Array(types) => Vec::from_iter(types.iter().filter_map(Json::as_str)),
            _ if schema.get("properties").is_some() => vec!["object"],
            _ if schema.get("items").is_some() => vec!["array"],
            name => Vec::from_iter(name.as_str()),
        };
        let own =
            Vec::from_iter(types.iter().map(|name| self.of_type(name, schema, indent, depth + 1)));
        let mut parts = vec![own.join(" | ")];
        if let Some((reference, target)) = schema["$ref"].as_str().zip(self.target(schema)) {
            let is_named = self.uses[reference] > 1;
            if is_named {
                self.named.insert(reference, target);
            }
            parts.push(if is_named {
                name_of(reference)
            } else {
                self.value(target, indent, depth + 1)
            });
        }
        for keyword in ["allOf", "anyOf", "oneOf"] {
            let branches = schema[keyword].children().map(|it| self.value(it, indent, depth + 1));
            let mut branches = Vec::from_iter(branches.filter(|it| it != "any"));
            branches.dedup();
            parts.push(branches.join(if keyword == "allOf" { " & " } else { " | " }));
        }
        parts.retain(|part| !part.is_empty());
        // A bare type says nothing beside a form of that type.
        if parts.len() > 1 && types.contains(&&*parts[0]) {
            parts.remove(0);
        }
        if parts.is_empty() { "any".into() } else { parts.join(" & ") }
    }

    fn members(&mut self, members: &[Json]) -> String {
        let (strings, others): (Vec<_>, Vec<_>) = members.iter().partition(|it| it.is_string());
        if strings.len() <= MOST_MEMBERS_IN_FORM {
            return Vec::from_iter(members.iter().map(Json::to_string)).join(" | ");
        }
        let is_plain = |text: &&str| !text.is_empty() && !text.contains([',', '\n', '"']);
        let word =
            |it: &&Json| it.as_str().filter(is_plain).map_or_else(|| it.to_string(), String::from);
        let list = Vec::from_iter(strings.iter().map(word)).join(", ");
        self.lists += &format!("Possible values of {}: {list}\n\n", self.key);
        others.iter().fold("string".into(), |form, other| format!("{form} | {other}"))
    }

    fn of_type(&mut self, name: &str, schema: &'a Json, indent: usize, depth: usize) -> String {
        match name {
            "object" => self.object(schema, indent, depth),
            "array" => {
                let (first, rest) = match schema["items"].is_array() {
                    true => (&schema["items"], &schema["additionalItems"]),
                    false => (&schema["prefixItems"], &schema["items"]),
                };
                let mut items =
                    Vec::from_iter(first.children().map(|it| self.value(it, indent, depth)));
                if rest.is_object() || items.is_empty() {
                    items.extend([self.value(rest, indent, depth), "...".into()]);
                }
                format!("[{}]", items.join(", "))
            }
            "string" => match (schema["format"].as_str(), schema["pattern"].as_str()) {
                (Some("date"), _) => r#""YYYY-MM-DD""#.into(),
                (Some("time"), _) => r#""hh:mm:ssZ""#.into(),
                (Some("date-time"), _) => r#""YYYY-MM-DDThh:mm:ssZ""#.into(),
                (Some(format), _) => format!("string ({format})"),
                (None, Some(pattern)) => format!("string (pattern {pattern})"),
                (None, None) => name.into(),
            },
            _ => name.into(),
        }
    }

    fn object(&mut self, schema: &'a Json, indent: usize, depth: usize) -> String {
        let declared =
            schema["properties"].as_object().into_iter().flat_map(|fields| fields.iter());
        let declared = declared.filter(|(_, value)| value.as_bool() != Some(false));
        let mut entries =
            Vec::from_iter(declared.map(|(key, value)| (Json::from(&**key).to_string(), value)));
        let others =
            schema["patternProperties"].children().chain(schema.get("additionalProperties"));
        entries.extend(
            others.filter(|it| it.children().next().is_some()).map(|it| ("<key>".into(), it)),
        );
        let (margin, mut text) = ("  ".repeat(indent), String::new());
        for (index, (key, value)) in entries.iter().enumerate() {
            let comma = if index + 1 < entries.len() { "," } else { "" };
            self.key.clone_from(key);
            let form = self.value(value, indent + 1, depth);
            text += &match self.description(value) {
                Some(it) if form.contains('\n') => {
                    format!("{margin}  // {it}\n{margin}  {key}: {form}{comma}\n")
                }
                Some(it) => {
                    format!("{margin}  {key}: <{}, {form}>{comma}\n", it.trim_end_matches('.'))
                }
                None => format!("{margin}  {key}: {form}{comma}\n"),
            };
        }
        if text.is_empty() { "object".into() } else { format!("{{\n{text}{margin}}}") }
    }
}

fn name_of(reference: &str) -> String {
    reference.rsplit_once('/').map_or("Answer", |(_, name)| name).into()
}
