//! Diagrams of a schema, from its keywords. Its rules would show our spellings, and not its author's bounds.

use indexmap::IndexMap;
use rustc_hash::FxHashSet;

use super::{Diagram, MOST_DEPTH, MOST_SHAPES, Shape};
use crate::error::{Place, Warning};
use crate::grammar::ir::marks::excerpt;
use crate::json::{Json, pointer_to, unescape_key};

/// The keywords that are written beside a scalar's type, each with the words before its value.
const OF_NUMBERS: [(&str, &str); 5] = [
    ("minimum", "≥ "),
    ("exclusiveMinimum", "> "),
    ("maximum", "≤ "),
    ("exclusiveMaximum", "< "),
    ("multipleOf", "multiple of "),
];
const OF_STRINGS: [(&str, &str); 4] = [
    ("format", ""),
    ("pattern", "matching "),
    ("minLength", "length ≥ "),
    ("maxLength", "length ≤ "),
];

/// The keywords that a track can't show. They are named in a note.
const NOTED: [&str; 14] = [
    "not",
    "if",
    "contains",
    "uniqueItems",
    "propertyNames",
    "minProperties",
    "maxProperties",
    "dependencies",
    "dependentRequired",
    "dependentSchemas",
    "unevaluatedItems",
    "unevaluatedProperties",
    "$dynamicRef",
    "x-quote",
];

struct Drawing<'a> {
    root: (&'a Json, String),
    /// The subschemas that have a diagram, by their pointers.
    own: IndexMap<String, &'a Json>,
    gaps: FxHashSet<&'a str>,
    shapes_left: usize,
}

pub(super) fn diagrams(root: &Json, pointer: String, gaps: &[Warning]) -> Vec<Diagram> {
    let gaps = gaps.iter().filter_map(|gap| {
        if let Place::Json { pointer } = gap.place()? { Some(&**pointer) } else { None }
    });
    let own = IndexMap::from([(pointer.clone(), root)]);
    let mut drawing = Drawing { root: (root, pointer), own, gaps: gaps.collect(), shapes_left: 0 };
    let mut diagrams = Vec::new();
    while let Some((pointer, schema)) =
        drawing.own.get_index(diagrams.len()).map(|(pointer, &it)| (pointer.clone(), it))
    {
        drawing.shapes_left = MOST_SHAPES;
        let shape =
            drawing.keywords(schema, &pointer, 0).unreached_if(drawing.gaps.contains(&*pointer));
        let name = name_of(schema, &pointer[drawing.root.1.len()..]);
        diagrams.push(Diagram { name, place: Some(Place::in_json(pointer)), shape });
    }
    diagrams
}

/// Its title, or else the last steps of its pointer that say something.
fn name_of(schema: &Json, pointer: &str) -> String {
    let is_telling = |step: &&str| !["", "properties", "$defs", "definitions"].contains(step);
    let mut steps =
        Vec::from_iter(pointer.rsplit('/').filter(is_telling).take(3).map(unescape_key));
    steps.reverse();
    let path = if steps.is_empty() { "schema".into() } else { steps.join(".") };
    excerpt(schema["title"].as_str().unwrap_or(&path))
}

fn text(text: &str) -> Shape {
    Shape::Text(text.into())
}

fn one_of(options: Vec<Shape>) -> Shape {
    <[Shape; 1]>::try_from(options).map_or_else(Shape::Choice, |[only]| only)
}

impl<'a> Drawing<'a> {
    fn link(&mut self, pointer: String, schema: &'a Json) -> Shape {
        Shape::Rule(self.own.insert_full(pointer, schema).0)
    }

    /// A subschema inside another. An object with keys of its own gets a diagram of its own.
    fn inner(&mut self, schema: &'a Json, pointer: String, depth: usize) -> Shape {
        match schema.get("properties") {
            Some(_) => self.link(pointer, schema),
            None => self.keywords(schema, &pointer, depth + 1),
        }
    }

    /// A shape for each entry of a keyword's list or map, as far as there is room.
    fn each(
        &mut self,
        list: &'a Json,
        pointer: &str,
        mut draw: impl FnMut(&mut Self, &str, &'a Json, String) -> Shape,
    ) -> Vec<Shape> {
        let mut shapes = Vec::new();
        for (index, entry) in list.children().enumerate() {
            if self.shapes_left == 0 {
                shapes.push(Shape::omitted());
                break;
            }
            self.shapes_left -= 1;
            let key = list
                .as_object()
                .map_or_else(|| index.to_string(), |fields| fields.keys()[index].clone());
            let pointer = pointer_to(pointer, &key);
            let is_unreached = self.gaps.contains(&*pointer);
            shapes.push(draw(self, &key, entry, pointer).unreached_if(is_unreached));
        }
        shapes
    }

    fn keywords(&mut self, schema: &'a Json, pointer: &str, depth: usize) -> Shape {
        if depth > MOST_DEPTH / 4 {
            return self.link(pointer.into(), schema);
        }
        let (at, mut parts) = (|keyword| pointer_to(pointer, keyword), Vec::new());
        if let Some(only) = schema.get("const") {
            parts.push(text(&only.to_string()));
        } else if let Some(members) = schema.get("enum") {
            parts.push(one_of(
                self.each(members, &at("enum"), |_, _, member, _| text(&member.to_string())),
            ));
        } else {
            parts.extend(self.types(schema, pointer, depth));
        }
        if let Some(reference) = schema["$ref"].as_str() {
            let target = reference
                .strip_prefix('#')
                .and_then(|it| Some((format!("{}{it}", self.root.1), self.root.0.pointer(it)?)));
            parts.push(target.map_or_else(
                || Shape::Class(excerpt(reference)),
                |(pointer, it)| self.link(pointer, it),
            ));
        }
        for keyword in
            ["anyOf", "oneOf", "allOf"].into_iter().filter(|&keyword| schema[keyword].is_array())
        {
            let branches = self.each(&schema[keyword], &at(keyword), |this, _, branch, pointer| {
                this.inner(branch, pointer, depth)
            });
            parts.extend(if keyword == "allOf" { branches } else { vec![one_of(branches)] });
        }
        let shape = match parts.len() {
            0 => Shape::Class(if *schema == false { "no value" } else { "any value" }.into()),
            1 => one_of(parts),
            _ => Shape::Noted(Shape::Choice(parts).into(), "all of these at once".into()),
        };
        let noted = Vec::from_iter(NOTED.into_iter().filter(|&it| {
            schema.get(it).is_some_and(|value| *value != false || it.starts_with("unevaluated"))
        }));
        if noted.is_empty() { shape } else { Shape::Noted(shape.into(), noted.join(", ")) }
    }

    /// `None` if the subschema says nothing of types.
    fn types(&mut self, schema: &'a Json, pointer: &str, depth: usize) -> Option<Shape> {
        let has = |keywords: &[(&str, &str)]| {
            keywords.iter().any(|(keyword, _)| schema.get(*keyword).is_some())
        };
        let name = match &schema["type"] {
            names @ Json::Array(_) => {
                let draw = |this: &mut Self, _: &str, name: &Json, _| {
                    this.of_type(name.as_str().unwrap_or_default(), schema, pointer, depth)
                };
                return Some(one_of(self.each(names, &pointer_to(pointer, "type"), draw)));
            }
            Json::String(name) => name,
            _ if has(&[("properties", ""), ("required", "")]) => "object",
            _ if has(&[("items", ""), ("prefixItems", "")]) => "array",
            _ if has(&OF_NUMBERS) => "number",
            _ if has(&OF_STRINGS) => "string",
            _ => return None,
        };
        let shape = self.of_type(name, schema, pointer, depth);
        Some(if schema["nullable"] == true {
            Shape::Choice(vec![shape, text("null")])
        } else {
            shape
        })
    }

    fn of_type(&mut self, name: &str, schema: &'a Json, pointer: &str, depth: usize) -> Shape {
        let name = name.to_lowercase();
        let bounds = match &*name {
            "null" => return text("null"),
            "object" => return self.object(schema, pointer, depth),
            "array" => return self.array(schema, pointer, depth),
            "string" => &OF_STRINGS[..],
            "integer" | "number" => &OF_NUMBERS,
            _ => &[],
        };
        let bound = |(keyword, words): &(&str, &str)| match schema.get(*keyword)? {
            Json::String(value) => Some(format!("{words}{}", excerpt(value))),
            Json::Bool(is_open) => is_open.then(|| keyword.to_string()),
            value => Some(format!("{words}{value}")),
        };
        Shape::Class(
            Vec::from_iter([excerpt(&name)].into_iter().chain(bounds.iter().filter_map(bound)))
                .join(", "),
        )
    }

    fn object(&mut self, schema: &'a Json, pointer: &str, depth: usize) -> Shape {
        let required = Vec::from_iter(schema["required"].children().filter_map(Json::as_str));
        let key = |name: &str| text(&format!("{}:", Json::from(name)));
        let entry = |this: &mut Self, key, value, pointer| {
            Shape::Sequence(vec![key, this.inner(value, pointer, depth)])
        };
        let at = |keyword| pointer_to(pointer, keyword);
        let mut entries =
            self.each(&schema["properties"], &at("properties"), |this, name, value, pointer| {
                let entry = entry(this, key(name), value, pointer);
                if required.contains(&name) {
                    entry
                } else {
                    Shape::Repeat(entry.into(), 0, Some(1))
                }
            });
        let undeclared = required.iter().filter(|&&name| schema["properties"].get(name).is_none());
        entries.extend(
            undeclared
                .take(self.shapes_left)
                .map(|name| Shape::Sequence(vec![key(name), Shape::Class("any value".into())])),
        );
        entries.extend(self.each(
            &schema["patternProperties"],
            &at("patternProperties"),
            |this, pattern, value, pointer| {
                let key = Shape::Class(format!("a key matching {}", excerpt(pattern)));
                Shape::Repeat(entry(this, key, value, pointer).into(), 0, None)
            },
        ));
        let others = &schema["additionalProperties"];
        if *others != false && (entries.is_empty() || !others.is_null()) {
            let entry = entry(
                self,
                Shape::Class("any other key".into()),
                others,
                at("additionalProperties"),
            );
            entries.push(Shape::Repeat(entry.into(), 0, None));
        }
        Shape::Sequence(vec![text("{"), Shape::Entries(entries), text("}")])
    }

    fn array(&mut self, schema: &'a Json, pointer: &str, depth: usize) -> Shape {
        let (first, others) = if schema["items"].is_array() {
            ("items", "additionalItems")
        } else {
            ("prefixItems", "items")
        };
        let mut items =
            self.each(&schema[first], &pointer_to(pointer, first), |this, _, item, pointer| {
                this.inner(item, pointer, depth)
            });
        let count = |keyword: &str| {
            schema[keyword].as_f64().map(|count| (count as u32).saturating_sub(items.len() as u32))
        };
        let (min, max) = (count("minItems").unwrap_or(0), count("maxItems"));
        if schema[others] != false && max != Some(0) {
            items.push(Shape::Repeat(
                self.inner(&schema[others], pointer_to(pointer, others), depth).into(),
                min,
                max,
            ));
        }
        Shape::Sequence([vec![text("[")], items, vec![text("]")]].concat())
    }
}
