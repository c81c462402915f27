//! XGrammar's structural tags, which is how vLLM and SGLang describe tool calls.
//!
//! A structural tag is a tree of *formats* in JSON. This file has the ones that combine others,
//! [`triggers`] those with free text around tags, and [`content`] those that hold a schema or a
//! grammar. Markers go through [`Markers`], as those of our own tool formats do.

mod content;
mod node;
mod triggers;

use self::node::Node;
use super::dispatch::FreeText;
use super::markers::Markers;
use super::schema::SchemaOptions;
use crate::error::{ErrorKind, Result, Warning};
use crate::grammar::ir::regex::CharSet;
use crate::grammar::ir::rules::{ExprId, Rules, TokenName};
use crate::json::Json;
use crate::limits::{Limit, deeper};

/// Where a request may have its tag, as an object or as a string of JSON.
const PLACES: [&str; 5] = [
    "",
    "/response_format",
    "/body/response_format",
    "/structural_tag",
    "/structured_outputs/structural_tag",
];

/// Each type of format, with its fields.
const FORMATS: [(&str, &[&str]); 21] = [
    ("const_string", &["value"]),
    ("regex", &["pattern"]),
    ("grammar", &["grammar", "syntax"]),
    ("json_schema", &["json_schema", "style", "any_order", "max_whitespace_cnt", "excludes"]),
    ("qwen_xml_parameter", &["json_schema"]),
    ("any_text", &["excludes", "max_chars", "max_tokens"]),
    ("token", &["token"]),
    ("exclude_token", &["exclude_tokens"]),
    ("any_tokens", &["exclude_tokens", "max_tokens"]),
    ("sequence", &["elements"]),
    ("or", &["elements"]),
    ("optional", &["content"]),
    ("plus", &["content"]),
    ("star", &["content"]),
    ("repeat", &["content", "min", "max"]),
    ("tag", &["begin", "content", "end"]),
    ("triggered_tags", &["triggers", "tags", "at_least_one", "stop_after_first", "excludes"]),
    (
        "token_triggered_tags",
        &["trigger_tokens", "tags", "at_least_one", "stop_after_first", "exclude_tokens"],
    ),
    ("tags_with_separator", &["tags", "separator", "at_least_one", "stop_after_first"]),
    ("dispatch", &["rules", "loop", "excludes"]),
    ("token_dispatch", &["rules", "loop", "exclude_tokens"]),
];

fn is_tag(value: &Json) -> bool {
    value["type"] == "structural_tag"
        || value["structures"].is_array() && value["triggers"].is_array()
}

/// Whether something that was given as a schema is a structural tag, or a request with one.
pub(crate) fn is_in(input: &Json) -> bool {
    PLACES.iter().any(|place| input.pointer(place).is_some_and(is_tag)) || as_text(input).is_some()
}

/// The tag of a request that holds it as a string.
pub(crate) fn as_text(input: &Json) -> Option<&str> {
    PLACES
        .iter()
        .filter(|place| place.ends_with("_tag"))
        .find_map(|place| input.pointer(place)?.as_str())
}

/// Every string in the tag that may be a marker, and the markers of its styles.
pub(crate) fn markers(input: &Json) -> Vec<String> {
    let tag = PLACES.iter().filter_map(|place| input.pointer(place)).find(|value| is_tag(value));
    let (mut markers, mut pending) = (Vec::new(), vec![tag.unwrap_or(input)]);
    while let Some(value) = pending.pop() {
        markers.extend(value.as_str().map(str::to_owned));
        if value["type"] == "json_schema" || value["type"] == "qwen_xml_parameter" {
            markers.extend(content::markers_of(value));
        } else {
            pending.extend(value.children());
        }
    }
    markers.sort_unstable();
    markers.dedup();
    markers
}

/// What ends the innermost tag. Free text inside the tag can't hold it.
#[derive(Default)]
struct Ends<'a> {
    texts: Vec<&'a str>,
    tokens: Vec<TokenName>,
}

pub(crate) struct Lowering<'a> {
    markers: Markers<'a>,
    options: &'a SchemaOptions,
    documents: &'a [(&'a str, &'a Json)],
    warnings: &'a mut Vec<Warning>,
    depth: usize,
}

impl<'a> Lowering<'a> {
    pub(crate) fn new(
        markers: Markers<'a>,
        options: &'a SchemaOptions,
        documents: &'a [(&'a str, &'a Json)],
        warnings: &'a mut Vec<Warning>,
    ) -> Self {
        Self { markers, options, documents, warnings, depth: 0 }
    }

    /// Takes a tag, a request with one, or a format alone.
    pub(crate) fn whole(&mut self, input: &Json) -> Result<ExprId> {
        let at =
            |place: &&str| Some(Node { json: input.pointer(place)?, pointer: (*place).to_owned() });
        let tag = PLACES.iter().filter_map(at).find(|node| is_tag(node.json));
        let body = match &tag {
            Some(tag) if tag.get("structures").is_some() && tag.get("format").is_none() => {
                self.check_fields(tag, &["structures", "triggers"]);
                self.triggered_tags(tag, "structures", &Ends::default())?
            }
            Some(tag) => {
                self.check_fields(tag, &["format"]);
                self.format(&tag.field("format")?, &Ends::default())?
            }
            None => self.format(&Node { json: input, pointer: String::new() }, &Ends::default())?,
        };
        Ok(self.rules().named("structural-tag", None, body))
    }

    fn rules(&mut self) -> &mut Rules {
        self.markers.rules
    }

    fn check_fields(&mut self, node: &Node<'_>, known: &[&str]) {
        let fields = node.json.as_object().into_iter().flatten();
        let mut unknown = fields.filter(|(name, value)| {
            !(*name == "type" || value.is_null() || known.contains(&name.as_str()))
        });
        if let Some((name, _)) = unknown.next() {
            let message =
                format!("the field {name:?} is ignored; this has only {}", known.join(", "));
            self.warnings.push(Warning::new(message, Some(node.place())));
        }
    }

    fn format<'j>(&mut self, node: &Node<'j>, ends: &Ends<'j>) -> Result<ExprId> {
        let placed = |error: crate::Error| error.at(node.place());
        self.rules().spend(64 + node.pointer.len() / 4).map_err(placed)?;
        self.markers.rules.limits.check(Limit::Nesting, self.depth).map_err(placed)?;
        let kind = match node.get("type") {
            None if node.get("begin").is_some() => "tag",
            None if !node.json.is_object() => {
                return Err(node.must_be("a format, such as {\"type\": \"any_text\"}"));
            }
            _ => node.field("type")?.text()?,
        };
        let (_, fields) = FORMATS.iter().find(|(name, _)| *name == kind).ok_or_else(|| {
            node.error(ErrorKind::InvalidGrammar, format!("there is no format of type {kind:?}"))
                .with_hint(format!("there are {}", FORMATS.map(|(name, _)| name).join(", ")))
        })?;
        self.check_fields(node, fields);
        self.depth += 1;
        let expr = deeper(|| self.format_of(kind, node, ends));
        self.depth -= 1;
        expr.map_err(placed)
    }

    fn format_of<'j>(&mut self, kind: &str, node: &Node<'j>, ends: &Ends<'j>) -> Result<ExprId> {
        match kind {
            "const_string" => self.marker(&node.field("value")?),
            "regex" => self.regex(&node.field("pattern")?),
            "grammar" => self.grammar(node),
            "json_schema" | "qwen_xml_parameter" => self.json_schema(node),
            "any_text" => self.any_text(node, ends),
            "token" => self.marker(node),
            "exclude_token" | "any_tokens" => {
                let excluded = [node.tokens("exclude_tokens")?, ends.tokens.clone()].concat();
                let one = self.rules().other_token(excluded, &node.place());
                let max = node.bound("max_tokens")?;
                Ok(if kind == "any_tokens" { self.rules().repeat(one, 0, max) } else { one })
            }
            "sequence" | "or" => {
                let parts = self.formats(&node.field("elements")?, ends)?;
                Ok(if kind == "or" { self.rules().alt(parts) } else { self.rules().seq(parts) })
            }
            "optional" => self.repeated(node, 0, Some(1), ends),
            "star" => self.repeated(node, 0, None, ends),
            "plus" => self.repeated(node, 1, None, ends),
            "repeat" => self.repeated(node, node.field("min")?.count()?, node.bound("max")?, ends),
            "tag" => {
                let parts = [self.marker(&node.field("begin")?)?, self.after_begin(node)?];
                Ok(self.rules().seq(parts))
            }
            "tags_with_separator" => self.separated_tags(node, ends),
            "triggered_tags" => self.triggered_tags(node, "tags", ends),
            "token_triggered_tags" => self.token_triggered_tags(node, ends),
            "dispatch" => self.dispatch(node, ends),
            _ => self.token_dispatch(node, ends),
        }
    }

    fn formats<'j>(&mut self, list: &Node<'j>, ends: &Ends<'j>) -> Result<Vec<ExprId>> {
        let items = list.items()?;
        if items.is_empty() {
            return Err(list.must_be("a list that is not empty"));
        }
        items.iter().map(|item| self.format(item, ends)).collect()
    }

    /// A string, in which the names of special tokens stand for those, or a `token` format.
    fn marker(&mut self, node: &Node<'_>) -> Result<ExprId> {
        if node.json.is_object() {
            let token = node.token()?;
            return Ok(self.rules().token(token, &node.place()));
        }
        self.text_marker(node.text()?).map_err(|error| error.at(node.place()))
    }

    fn text_marker(&mut self, text: &str) -> Result<ExprId> {
        self.rules().spend(4 * text.len())?;
        self.markers.exact(text)
    }

    fn repeated<'j>(
        &mut self,
        node: &Node<'j>,
        min: u32,
        max: Option<u32>,
        ends: &Ends<'j>,
    ) -> Result<ExprId> {
        if max.is_some_and(|max| max < min) {
            return Err(node.field("max")?.must_be("at least `min`, or -1 for no bound"));
        }
        let item = self.format(&node.field("content")?, ends)?;
        Ok(self.rules().repeat(item, min, max))
    }

    fn any_text<'j>(&mut self, node: &Node<'j>, ends: &Ends<'j>) -> Result<ExprId> {
        match node.bound("max_tokens")? {
            Some(0) => return Ok(Rules::EMPTY),
            Some(_) => {
                let error =
                    node.error(ErrorKind::Unsupported, "`max_tokens` can't be enforced on text");
                return Err(error.with_hint("use `max_chars`, or the format `any_tokens`"));
            }
            None => {}
        }
        let excludes = [node.words("excludes")?, ends.texts.clone()].concat();
        let free = FreeText::new(self.rules(), &[], &excludes)?.whole;
        let regexes = &mut self.rules().regexes;
        let any = regexes.set(CharSet::any());
        let length = regexes.repeat(any, 0, node.bound("max_chars")?);
        let rx = regexes.and(&[free, length]);
        Ok(self.rules().text(rx))
    }

    /// A tag's content and its end.
    fn after_begin(&mut self, tag: &Node<'_>) -> Result<ExprId> {
        let end = tag.field("end")?;
        let choices = if end.json.is_array() { end.items()? } else { vec![end.clone()] };
        if choices.is_empty() {
            return Err(end.must_be("a string, a token, or a list that is not empty"));
        }
        let (mut ends, mut markers) = (Ends::default(), Vec::new());
        for choice in &choices {
            markers.push(self.marker(choice)?);
            match choice.json.as_str() {
                Some("") => {}
                Some(text) => ends.texts.push(text),
                None => ends.tokens.push(choice.token()?),
            }
        }
        let content = match tag.get("schema").filter(|_| tag.get("content").is_none()) {
            Some(schema) => self.legacy_schema(&schema)?,
            None => self.format(&tag.field("content")?, &ends)?,
        };
        let parts = [content, self.rules().alt(markers)];
        let body = self.rules().seq(parts);
        Ok(self.rules().named("tag", Some(tag.place()), body))
    }

    fn separated_tags<'j>(&mut self, node: &Node<'j>, ends: &Ends<'j>) -> Result<ExprId> {
        let tags = self.formats(&node.field("tags")?, ends)?;
        let separator = self.marker(&node.field("separator")?)?;
        let most = node.flag("stop_after_first", false)?.then_some(0);
        let least = node.flag("at_least_one", false)?.into();
        let rules = self.rules();
        let tag = rules.alt(tags);
        let another = rules.seq([separator, tag]);
        let others = rules.repeat(another, 0, most);
        let some = rules.seq([tag, others]);
        Ok(rules.repeat(some, least, Some(1)))
    }
}
