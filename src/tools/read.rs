//! Reads a list of tools in any vendor's shape.

use std::collections::HashSet;

use serde_json::json;

use super::INPUT;
use super::list::{Tool, full_name};
use crate::error::{Error, ErrorKind, Place, Result, Warning};
use crate::grammar::Grammar;
use crate::grammar::front::schema::PARAMETER_FIELDS;
use crate::json::Json;

/// Where a document may have its list.
const LISTS: [&str; 8] = [
    "",
    "/tools",
    "/result/tools",
    "/toolConfig/tools",
    "/config/tools",
    "/functions",
    "/functionDeclarations",
    "/function_declarations",
];

/// The fields in which OpenAI and Bedrock wrap one tool, and Gemini several.
const WRAPPERS: [&str; 3] = ["function", "custom", "toolSpec"];
const GROUPS: [&str; 2] = ["functionDeclarations", "function_declarations"];

/// The tools that a vendor runs or defines, and so have no schema here. These are the starts of
/// their types, or at Gemini and Bedrock of their keys, in lower case and without underscores.
const HOSTED: [&str; 23] = [
    "applypatch",
    "bash",
    "browser",
    "codeexecution",
    "codeinterpreter",
    "computer",
    "enterprisewebsearch",
    "filesearch",
    "googlemaps",
    "googlesearch",
    "imagegeneration",
    "localshell",
    "mcp",
    "memory",
    "retrieval",
    "shell",
    "systemtool",
    "texteditor",
    "toolsearch",
    "urlcontext",
    "webfetch",
    "websearch",
    "xsearch",
];

/// The lists and objects that a tool may have beside its arguments.
const OTHER_FIELDS: [&str; 12] = [
    "_meta",
    "allowed_callers",
    "annotations",
    "cache_control",
    "description",
    "execution",
    "icons",
    "input_examples",
    "outputSchema",
    "output_schema",
    "response",
    "responseJsonSchema",
];

#[derive(Default)]
struct Reader {
    tools: Vec<Tool>,
    names: HashSet<String>,
    warnings: Vec<Warning>,
}

/// A part of the document, with its pointer.
#[derive(Clone)]
struct Node<'a> {
    json: &'a Json,
    pointer: String,
}

pub(super) fn read_list(document: &Json) -> Result<(Vec<Tool>, Vec<Warning>)> {
    let list = LISTS.into_iter().find_map(|at| {
        let json = document.pointer(at).filter(|json| json.is_array())?;
        Some(Node { json, pointer: at.into() })
    });
    let list = list.ok_or_else(|| {
        invalid("", "expected a list of tools, or an object with one under `tools`")
    })?;
    let mut reader = Reader::default();
    list.items()?.try_for_each(|entry| reader.entry(&entry))?;
    Ok((reader.tools, reader.warnings))
}

impl<'a> Node<'a> {
    /// A field or an item, unless it is missing or null.
    fn get(&self, key: &str) -> Option<Self> {
        let json = self.json.pointer(&format!("/{key}")).filter(|json| !json.is_null())?;
        Some(Self { json, pointer: format!("{}/{key}", self.pointer) })
    }

    fn text(&self, key: &str) -> Option<&'a str> {
        self.json[key].as_str()
    }

    fn items(&self) -> Result<impl Iterator<Item = Self>> {
        let items = self.json.as_array();
        let items = items.ok_or_else(|| invalid(&self.pointer, "expected a list of tools"))?;
        Ok(items.iter().enumerate().map(|(index, value)| Self {
            json: value,
            pointer: format!("{}/{index}", self.pointer),
        }))
    }

    fn name(&self) -> Result<&'a str> {
        let name = self.text("name").filter(|name| !name.is_empty());
        name.ok_or_else(|| match self.text("type") {
            Some(kind) if !["function", "custom", "namespace"].contains(&kind) => {
                invalid(&self.pointer, &format!("the tool of the type {kind:?} is not known"))
            }
            _ => invalid(&self.pointer, "a tool needs a `name`"),
        })
    }
}

impl Reader {
    fn entry(&mut self, entry: &Node<'_>) -> Result<()> {
        if entry.text("type") == Some("namespace") {
            entry.name()?;
            let tools = entry.get("tools");
            let tools =
                tools.ok_or_else(|| invalid(&entry.pointer, "a namespace needs `tools`"))?;
            return tools.items()?.try_for_each(|tool| self.tool(&tool, Some(entry)));
        }
        let value = entry.json;
        let keys = value.as_object().into_iter().flatten().filter(|(_, field)| !field.is_null());
        let keys: Vec<_> = keys.map(|(key, _)| key.as_str()).collect();
        // One of Gemini's entries may hold several kinds of tool. Bedrock's may hold none.
        let is_group =
            |key: &&str| GROUPS.contains(key) || *key == "cachePoint" || names_hosted(key);
        if keys.is_empty() || !keys.iter().all(is_group) {
            return self.tool(entry, None);
        }
        for (key, field) in keys.into_iter().filter_map(|key| Some((key, entry.get(key)?))) {
            if GROUPS.contains(&key) {
                field.items()?.try_for_each(|tool| self.tool(&tool, None))?;
            } else if key != "cachePoint" {
                self.skip(key, &field);
            }
        }
        Ok(())
    }

    fn skip(&mut self, kind: &str, node: &Node<'_>) {
        let message = format!("the tool {kind:?} is left out, since only its vendor can supply it");
        self.warnings.push(Warning::new(message, Some(Place::in_json(&node.pointer))));
    }

    fn tool(&mut self, entry: &Node<'_>, namespace: Option<&Node<'_>>) -> Result<()> {
        let kind = entry.text("type");
        if is_hosted(entry.json) {
            self.skip(kind.unwrap_or_default(), entry);
            return Ok(());
        }
        let node = WRAPPERS.iter().find_map(|key| entry.get(key)).unwrap_or_else(|| entry.clone());
        let own_name = node.name()?;
        let descriptions = [namespace, Some(&node)].into_iter().flatten();
        let descriptions: Vec<_> = descriptions.filter_map(|one| one.text("description")).collect();
        let namespace = namespace.and_then(|namespace| namespace.text("name"));
        let mut tool = Tool {
            name: full_name(namespace, own_name),
            namespace: namespace.map(str::to_owned),
            description: descriptions.join(" "),
            parameters: json!({"type": "object", "properties": {}}).into(),
            shown: None,
            grammar: None,
            is_custom: false,
            pointer: format!("{}/parameters", node.pointer),
        };
        match (find_parameters(&node, own_name)?, kind) {
            (Some(Node { json, pointer }), _) => {
                (tool.parameters, tool.pointer) = (json.clone(), pointer);
            }
            (None, Some("custom")) => self.read_custom(&node, &mut tool)?,
            (None, None | Some("function")) => check_fields(&node, own_name, &[])?,
            (None, Some(kind)) => {
                let message = format!("the tool {own_name:?} has the unknown type {kind:?}");
                return Err(invalid(&entry.pointer, &message));
            }
        }
        if !self.names.insert(tool.name.clone()) {
            let message = format!("an earlier tool is also named {:?}", tool.name);
            return Err(invalid(&entry.pointer, &message));
        }
        self.tools.push(tool);
        Ok(())
    }

    fn read_custom(&mut self, node: &Node<'_>, tool: &mut Tool) -> Result<()> {
        check_fields(node, &tool.name, &["format"])?;
        tool.is_custom = true;
        let mut description = "The input, as free text.".to_owned();
        if let Some(format) = node.get("format").filter(|one| one.text("type") != Some("text")) {
            let source = format.get("grammar").unwrap_or(format);
            tool.pointer = format!("{}/definition", source.pointer);
            let (syntax, definition) = (source.text("syntax"), source.text("definition"));
            let (kind, grammar) = match syntax.zip(definition) {
                Some(("lark", source)) => ("Lark grammar", Grammar::lark(source)),
                Some(("regex", source)) => ("regular expression", Grammar::regex(source)),
                _ => {
                    let message = format!(
                        "the `format` of the tool {:?} needs a `definition`, and `lark` or `regex` \
                         for its `syntax`",
                        tool.name
                    );
                    return Err(invalid(&source.pointer, &message));
                }
            };
            let about = |place: Option<&Place>, message: &str| {
                let place = place.map(|place| format!(", at {place}")).unwrap_or_default();
                format!("in the grammar of the tool {:?}{place}: {message}", tool.name)
            };
            let place = Place::in_json(&tool.pointer);
            let grammar = grammar.map_err(|error| {
                let message = about(error.place(), error.message());
                error.restated(message).at(place.clone())
            })?;
            for warning in grammar.warnings() {
                let message = about(warning.place(), warning.message());
                self.warnings.push(Warning::new(message, Some(place.clone())));
            }
            let definition = definition.unwrap_or_default().trim_end();
            description = format!("The input, which must match this {kind}:\n{definition}");
            tool.grammar = Some(grammar);
        }
        let input = json!({"type": "string", "description": description});
        tool.parameters =
            json!({"type": "object", "properties": {INPUT: input}, "required": [INPUT]}).into();
        Ok(())
    }
}

fn find_parameters<'a>(tool: &Node<'a>, name: &str) -> Result<Option<Node<'a>>> {
    let mut found = PARAMETER_FIELDS.iter().filter_map(|field| tool.get(field));
    let Some(first) = found.next() else { return Ok(None) };
    if let Some(second) = found.find(|other| other.json != first.json) {
        let message = format!("the tool {name:?} has a second schema for its arguments");
        return Err(invalid(&second.pointer, &message));
    }
    // Bedrock has one more layer.
    let has_one_field = first.json.as_object().is_some_and(|fields| fields.len() == 1);
    Ok(Some(first.get("json").filter(|_| has_one_field).unwrap_or(first)))
}

/// Refuses a tool whose arguments may be under a name that we don't know.
fn check_fields(tool: &Node<'_>, name: &str, also: &[&str]) -> Result<()> {
    let mut fields = tool.json.as_object().into_iter().flatten();
    let is_known = |key: &str| OTHER_FIELDS.contains(&key) || also.contains(&key);
    let may_be_schema = |value: &Json| match value {
        Json::String(text) => text.trim_start().starts_with('{'),
        _ => value.is_object() || value.is_array(),
    };
    match fields.find(|(key, value)| may_be_schema(value) && !is_known(key)) {
        None => Ok(()),
        Some((key, _)) => {
            let message = format!("the tool {name:?} has {key:?}, but no `parameters`");
            Err(invalid(&tool.pointer, &message).with_hint(
                "put the schema of its arguments there, with empty `properties` if it has none",
            ))
        }
    }
}

pub(super) fn is_hosted(entry: &Json) -> bool {
    entry["type"].as_str().is_some_and(names_hosted)
        && PARAMETER_FIELDS.iter().all(|field| entry[field].is_null())
}

fn names_hosted(word: &str) -> bool {
    let word = word.replace('_', "").to_ascii_lowercase();
    HOSTED.iter().any(|start| word.starts_with(start))
}

pub(super) fn invalid(pointer: &str, message: &str) -> Error {
    Error::new(ErrorKind::InvalidArgument, message).at(Place::in_json(pointer))
}
