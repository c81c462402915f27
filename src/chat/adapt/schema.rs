//! Rewrites a tool's schema for a template that can't show it as it is.
//!
//! Many templates don't write a schema as JSON. They walk `properties`, and look only at `type`,
//! `enum`, `items` and `description`. The rewritten schema is only shown: calls are held to the
//! schema as it was given.

use percent_encoding::percent_decode_str;

use crate::chat::jinja::spaced_json;
use crate::json::{Json, Map, object};
use crate::limits::deeper;

/// How many times its own size a schema may grow by its references, each of which is a copy.
const MAX_GROWTH: usize = 16;

/// How many subschemas deep a reference is still followed.
const MAX_INLINE_DEPTH: usize = 32;

/// A way to pass one tool to a template.
#[derive(Clone, Copy, PartialEq)]
pub(in crate::chat) enum SchemaForm {
    AsGiven,
    /// References are replaced by their targets, and simple unions by a list of types.
    TypeLists,
    /// The same with one `type` for each value, and `nullable` in place of the type `null`.
    Nullable,
    /// The same, and the tool's description ends in the whole schema as JSON.
    Described,
    /// That description, and of each parameter only its name, its description and a scalar type.
    Outline,
}

impl SchemaForm {
    /// In the order in which they are tried.
    pub(in crate::chat) const ALL: [Self; 5] =
        [Self::AsGiven, Self::TypeLists, Self::Nullable, Self::Described, Self::Outline];

    pub(in crate::chat) fn is_in_description(self) -> bool {
        matches!(self, Self::Described | Self::Outline)
    }

    pub(in crate::chat) fn apply(self, declaration: &Json) -> Json {
        let mut adapted = declaration.clone();
        let (function, given) = (&mut adapted["function"], &declaration["function"]["parameters"]);
        if self != Self::AsGiven {
            let simple = simplify(given, self == Self::TypeLists);
            function["parameters"] = if self == Self::Outline { outline(&simple) } else { simple };
        }
        if self.is_in_description() {
            let (own, schema) = (function["description"].as_str(), spaced_json(given));
            let text = format!("{} Parameters, as JSON Schema: {schema}", own.unwrap_or_default());
            function["description"] = text.trim_start().into();
        }
        adapted
    }
}

/// The schemas directly inside one, each with the keyword that holds it.
pub(in crate::chat) fn subschemas(schema: &mut Map) -> Vec<(&str, &mut Json)> {
    let mut found = Vec::new();
    for (keyword, value) in schema.iter_mut() {
        let keyword = keyword.as_str();
        match keyword {
            "properties" | "patternProperties" | "dependentSchemas" | "$defs" | "definitions" => {
                let named = value.as_object_mut().into_iter().flat_map(|all| all.values_mut());
                found.extend(named.map(|one| (keyword, one)));
            }
            "anyOf" | "oneOf" | "allOf" | "prefixItems" | "items" if value.is_array() => {
                found.extend(value.as_array_mut().into_iter().flatten().map(|one| (keyword, one)));
            }
            "items" | "additionalProperties" | "then" | "else" => found.push((keyword, value)),
            _ => {}
        }
    }
    found
}

fn simplify(root: &Json, has_type_lists: bool) -> Json {
    let room = root.to_string().len().saturating_mul(MAX_GROWTH);
    let mut simplifier =
        Simplifier { root, has_type_lists, room, open: vec![root], keeps_reference: false };
    let mut fields = root.as_object().cloned().unwrap_or_default();
    let definitions = ["$defs", "definitions"].map(|key| fields.shift_remove_entry(key));
    let mut simple = Json::from(fields);
    simplifier.rewrite(&mut simple, 0);
    if let Some(fields) = simple.as_object_mut() {
        fields.entry("type".into()).or_insert("object".into());
        fields.entry("properties".into()).or_insert(Map::default().into());
        if simplifier.keeps_reference {
            fields.extend(definitions.into_iter().flatten());
        }
    }
    simple
}

struct Simplifier<'a> {
    root: &'a Json,
    has_type_lists: bool,
    /// The bytes of JSON that references may still add.
    room: usize,
    /// The targets that are being copied. A reference to one of them is a cycle, and stays.
    open: Vec<&'a Json>,
    keeps_reference: bool,
}

impl<'a> Simplifier<'a> {
    fn rewrite(&mut self, schema: &mut Json, depth: usize) {
        let Some(fields) = schema.as_object_mut() else { return };
        for (_, inner) in subschemas(fields) {
            deeper(|| self.rewrite(inner, depth + 1));
        }
        if let Some(reference) = fields.get("$ref") {
            let target = self.copy_of_target(reference, depth);
            self.keeps_reference |= !replace_keyword(fields, "$ref", target.as_slice());
        }
        if let Some(parts) = fields.get("allOf").and_then(Json::as_array).cloned() {
            replace_keyword(fields, "allOf", &parts);
        }
        for keyword in ["anyOf", "oneOf"] {
            let branches = fields.get(keyword).and_then(Json::as_array);
            let one = branches.and_then(|branches| as_one_schema(branches));
            replace_keyword(fields, keyword, one.as_slice());
        }
        if !fields.contains_key("enum")
            && let Some(value) = fields.shift_remove("const")
        {
            fields.insert("enum".into(), vec![value].into());
        }
        self.write_type(fields);
    }

    fn copy_of_target(&mut self, reference: &Json, depth: usize) -> Option<Json> {
        let pointer = percent_decode_str(reference.as_str()?.strip_prefix('#')?);
        let target: &'a Json = self.root.pointer(&pointer.decode_utf8().ok()?)?;
        let is_cycle = self.open.iter().any(|open| std::ptr::eq(*open, target));
        if is_cycle || depth > MAX_INLINE_DEPTH || self.room == 0 {
            return None;
        }
        self.room = self.room.saturating_sub(target.to_string().len());
        let mut copy = target.clone();
        self.open.push(target);
        self.rewrite(&mut copy, depth + 1);
        self.open.pop();
        Some(copy)
    }

    /// Templates look at `enum`, `properties` and `items` only under the matching `type`.
    fn write_type(&self, fields: &mut Map) {
        let mut types = types_of(fields);
        if !self.has_type_lists && types.len() > 1 && types.iter().any(|name| name == "null") {
            types.retain(|name| name != "null");
            fields.insert("nullable".into(), true.into());
            if let Some(values) = fields.get_mut("enum").and_then(Json::as_array_mut) {
                values.retain(|value| !value.is_null());
            }
            // gpt-oss's template fails on an `enum` whose default is not a string.
            if fields.get("default").is_some_and(Json::is_null) && fields.contains_key("enum") {
                fields.shift_remove("default");
            }
        }
        match &types[..] {
            [] => {}
            [name] => _ = fields.insert("type".into(), name.as_str().into()),
            _ if self.has_type_lists || fields.contains_key("anyOf") => {
                _ = fields.insert("type".into(), types.into())
            }
            _ => {
                let branches = types.iter().map(|name| object! {"type": name.as_str()});
                fields.shift_remove("type");
                fields.insert("anyOf".into(), branches.collect());
            }
        }
    }
}

/// The types that a schema names, or else those that its other keywords imply.
fn types_of(fields: &Map) -> Vec<String> {
    let type_of = |value: &Json| match value {
        Json::Null => "null",
        Json::Bool(_) => "boolean",
        Json::Number(_) if value.is_i64() || value.is_u64() => "integer",
        Json::Number(_) => "number",
        Json::String(_) => "string",
        Json::Array(_) => "array",
        Json::Object(_) => "object",
    };
    let mut types = match (fields.get("type"), fields.get("enum")) {
        (Some(Json::Array(names)), _) => names.iter().filter_map(Json::as_str).collect(),
        (Some(name), _) => Vec::from_iter(name.as_str()),
        (None, Some(values)) => values.children().map(type_of).collect(),
        _ if fields.contains_key("properties") => vec!["object"],
        _ if fields.contains_key("items") => vec!["array"],
        _ => Vec::new(),
    };
    if !types.is_empty() && fields.get("nullable").is_some_and(|nullable| *nullable == true) {
        types.push("null");
    }
    indexmap::IndexSet::<_>::from_iter(types).into_iter().map(str::to_owned).collect()
}

/// One schema for a union, if that is one branch or null, or only types, or only listed values.
fn as_one_schema(branches: &[Json]) -> Option<Json> {
    let branches: Vec<_> = branches.iter().map(Json::as_object).collect::<Option<_>>()?;
    let types: Vec<_> = branches.iter().map(|branch| types_of(branch)).collect();
    if types.iter().any(Vec::is_empty) {
        return None;
    }
    let has_only = |branch: &Map, keys: &[&str]| branch.keys().all(|key| keys.contains(&&key[..]));
    let is_null = |branch: &Map| has_only(branch, &["type"]) && types_of(branch) == ["null"];
    let (nulls, others): (Vec<&Map>, Vec<&Map>) = branches.iter().partition(|it| is_null(it));
    let is_list = |branch: &Map| has_only(branch, &["type", "enum"]) && branch.contains_key("enum");
    let mut one = match &others[..] {
        [only] => Json::from((*only).clone()),
        _ if others.iter().all(|branch| has_only(branch, &["type"])) => Map::default().into(),
        _ if others.iter().all(|branch| is_list(branch)) => {
            let values = others.iter().flat_map(|branch| branch["enum"].children());
            object! {"enum": values.cloned().collect::<Json>()}
        }
        _ => return None,
    };
    if let Some(values) = one.get_mut("enum").and_then(Json::as_array_mut) {
        values.extend(nulls.first().map(|_| Json::Null));
    }
    one["type"] = types.concat().into();
    Some(one)
}

/// Replaces `keyword` by the keywords of `parts`. If there are none, or two of them disagree,
/// nothing changes and the result is false.
fn replace_keyword(fields: &mut Map, keyword: &str, parts: &[Json]) -> bool {
    if parts.is_empty() {
        return false;
    }
    let mut merged = fields.clone();
    merged.shift_remove(keyword);
    let is_merged =
        parts.iter().all(|part| part.as_object().is_some_and(|it| add(&mut merged, it)));
    if is_merged {
        *fields = merged;
    }
    is_merged
}

fn add(fields: &mut Map, part: &Map) -> bool {
    part.iter().all(|(key, value)| {
        let own = fields.entry(key.clone()).or_insert_with(|| value.clone());
        match (&key[..], own, value) {
            (_, own, _) if *own == *value => {}
            ("title" | "default" | "examples", ..) => {}
            ("description", Json::String(own), Json::String(more)) => own.extend([" ", more]),
            ("required", Json::Array(own), Json::Array(more)) => own.extend(more.iter().cloned()),
            ("properties", Json::Object(own), Json::Object(more)) => {
                return more.iter().all(|(name, schema)| {
                    *own.entry(name.clone()).or_insert_with(|| schema.clone()) == *schema
                });
            }
            _ => return false,
        }
        true
    })
}

fn outline(schema: &Json) -> Json {
    let properties = schema["properties"].as_object().into_iter().flatten().map(|(name, own)| {
        let mut plain = object! {"description": own["description"].as_str().unwrap_or_default()};
        if let Some(name @ ("string" | "number" | "integer" | "boolean")) = own["type"].as_str() {
            plain["type"] = name.into();
        }
        (name.as_str(), plain)
    });
    let required = schema["required"].as_array().cloned().unwrap_or_default();
    object! {"type": "object", "properties": properties.collect::<Json>(), "required": required}
}
