//! Finds, for each tool, a form in which the template shows all of its parameters.
//!
//! As with messages, a copy is rendered in which each part has a tag. The parts are the names,
//! descriptions and listed values at every depth, and the references, unions and lists of types.
//! These tags are short, since gpt-oss's template writes `any[]` for a long type.

use std::collections::HashSet;

use crate::chat::Renderer;
use crate::chat::adapt::schema::{SchemaForm, subschemas};
use crate::chat::escape_special::Escape;
use crate::chat::template::Failure;
use crate::error::Result;
use crate::json::{Json, Map};
use crate::limits::deeper;

/// Renders tools with a short conversation, since the real one may be long or need adapting.
pub(in crate::chat) struct ToolAudit<'a> {
    pub(in crate::chat) renderer: &'a Renderer<'a>,
    pub(in crate::chat) escape: &'a Escape,
    pub(in crate::chat) messages: Vec<Json>,
    pub(in crate::chat) fuel: u64,
}

#[derive(PartialEq)]
enum Outcome {
    Shown,
    LeftOut,
    Failed,
}

impl ToolAudit<'_> {
    /// The declarations to pass. `None` if the template leaves out a part of one in every form.
    pub(in crate::chat) fn adapt(&self, tools: &[Json]) -> Result<Option<Vec<Json>>> {
        if self.try_form(tools, SchemaForm::AsGiven)? == Outcome::Shown {
            return Ok(Some(tools.to_vec()));
        }
        tools.iter().map(|tool| self.adapt_one(tool)).collect()
    }

    fn adapt_one(&self, tool: &Json) -> Result<Option<Json>> {
        let mut always_fails = true;
        for form in SchemaForm::ALL {
            let adapted = form.apply(tool);
            match self.try_form(std::slice::from_ref(&adapted), form)? {
                Outcome::Shown => return Ok(Some(adapted)),
                Outcome::LeftOut => always_fails = false,
                Outcome::Failed => {}
            }
        }
        // Then the schema is not the cause, and the real rendering says what is.
        Ok(always_fails.then(|| tool.clone()))
    }

    /// `tools` are in `form` already.
    fn try_form(&self, tools: &[Json], form: SchemaForm) -> Result<Outcome> {
        let (mark, source) = (self.escape.mark(), self.renderer.template.source(true));
        let mut tags = Tags { mark, literals: literals(source), count: 0, nullables: 0 };
        let mut tagged = tools.to_vec();
        for function in tagged.iter_mut().map(|tool| &mut tool["function"]) {
            if form.is_in_description() {
                tags.append_to(&mut function["description"]);
                continue;
            }
            // Pydantic puts a model's docstring in both places, and one of them is enough.
            if function["parameters"]["description"] == function["description"] {
                function["parameters"].as_object_mut().map(|it| it.shift_remove("description"));
            }
            tags.add(&mut function["parameters"]);
        }
        let Some(rendered) = self.render(tagged)? else { return Ok(Outcome::Failed) };
        if !tags.are_in(&rendered) {
            return Ok(Outcome::LeftOut);
        }
        // Tagging turns listed values into strings, so a template may fail only on the real ones.
        Ok(self.render(tools.to_vec())?.map_or(Outcome::Failed, |_| Outcome::Shown))
    }

    fn render(&self, tools: Vec<Json>) -> Result<Option<String>> {
        let messages = self.messages.clone();
        match self.renderer.run(messages, Some(tools), Map::default(), self.escape, self.fuel) {
            Err(Failure::Fatal(error)) => Err(error),
            outcome => Ok(outcome.ok()),
        }
    }
}

/// The texts between quotes in a template, among others.
fn literals(source: &str) -> HashSet<&str> {
    source.split(['\'', '"']).collect()
}

/// A tag is `t` and its index, between two marks. It doesn't survive the filter `upper`, with
/// which Gemma's template would write a list of types as `['STRING', 'NULL']`.
struct Tags<'a> {
    mark: char,
    literals: HashSet<&'a str>,
    count: usize,
    /// `nullable` can't hold a tag, so the word `null` is counted.
    nullables: usize,
}

impl Tags<'_> {
    fn new_tag(&mut self) -> String {
        self.count += 1;
        format!("{0}t{1}{0}", self.mark, self.count)
    }

    fn append_to(&mut self, text: &mut Json) {
        *text = format!("{}{}", text.as_str().unwrap_or_default(), self.new_tag()).into();
    }

    fn are_in(&self, rendered: &str) -> bool {
        let pieces = rendered.split(self.mark).filter_map(|piece| piece.strip_prefix('t'));
        let shown: HashSet<usize> = pieces.filter_map(|index| index.parse().ok()).collect();
        (1..=self.count).all(|index| shown.contains(&index))
            && rendered.matches("null").count() >= self.nullables
    }

    fn add(&mut self, schema: &mut Json) {
        let Some(fields) = schema.as_object_mut() else { return };
        for (keyword, inner) in subschemas(fields) {
            deeper(|| self.add(inner));
            if ["anyOf", "oneOf", "allOf"].contains(&keyword) {
                self.describe(inner);
            }
        }
        for (keyword, value) in fields.iter_mut() {
            match (&keyword[..], value) {
                ("description", Json::String(text)) if !text.trim().is_empty() => {
                    *text = self.new_tag();
                }
                ("$ref" | "const", value) => self.append_to(value),
                ("enum", Json::Array(values)) => {
                    values.iter_mut().for_each(|value| self.append_to(value));
                }
                ("type", Json::Array(names)) => names.push(self.new_tag().into()),
                ("nullable", Json::Bool(true)) => self.nullables += 1,
                ("properties", Json::Object(properties)) => self.rename(properties),
                _ => {}
            }
        }
    }

    /// Tags a schema as a whole, through its description.
    fn describe(&mut self, schema: &mut Json) {
        if schema.is_object() {
            self.append_to(&mut schema["description"]);
        }
    }

    fn rename(&mut self, properties: &mut Map) {
        for (mut name, mut schema) in std::mem::take(&mut **properties) {
            // A template may skip a parameter for its very name, as Gemma's does `type`.
            if self.literals.contains(&name[..]) {
                self.describe(&mut schema);
            } else {
                name += &self.new_tag();
            }
            properties.insert(name, schema);
        }
    }
}
