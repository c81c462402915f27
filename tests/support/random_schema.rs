//! Random schemas and values, over so few keys and constants that the two often meet.

use serde_json::{Map, Value, json};

use crate::Rng;

const KEYS: [&str; 5] = ["a", "b", "c", "ab", "é\""];
const STRINGS: [&str; 10] = ["", "a", "b", "ab", "ba", "abc", "a b", "é\"", "a\n", "2024-02-29"];
const NUMBERS: [f64; 12] = [0.0, 1.0, 2.0, 3.0, 6.0, -1.0, -4.0, 10.0, 0.5, 1.5, -0.25, 0.00003];
const TYPES: [&str; 7] = ["null", "boolean", "integer", "number", "string", "array", "object"];
const PATTERNS: [&str; 10] =
    ["^a", "b$", "^[ab]*$", "^.$", "c", r"\ba\b", "^(?!ab)", "^(a|b)$", r"(?<!a)b", "^(?=.*b)a"];
const DRAFTS: [&str; 3] = [
    "http://json-schema.org/draft-04/schema#",
    "http://json-schema.org/draft-07/schema#",
    "https://json-schema.org/draft/2020-12/schema",
];

fn pick<T: Copy>(rng: &mut Rng, choices: &[T]) -> T {
    choices[rng.usize(..choices.len())]
}

fn number(rng: &mut Rng) -> Value {
    match pick(rng, &NUMBERS) {
        whole if whole.fract() == 0.0 => json!(whole as i64),
        other => json!(other),
    }
}

fn some<T>(rng: &mut Rng, most: usize, mut one: impl FnMut(&mut Rng) -> T) -> Vec<T> {
    (0..rng.usize(1..=most)).map(|_| one(rng)).collect()
}

/// Some of `choices`, each at most once.
fn distinct(rng: &mut Rng, choices: &[&'static str], most: usize) -> Vec<&'static str> {
    let mut chosen = choices.to_vec();
    rng.shuffle(&mut chosen);
    chosen.truncate(rng.usize(1..=most));
    chosen
}

pub fn value(rng: &mut Rng, depth: u32) -> Value {
    let len = rng.usize(..4);
    match rng.usize(..if depth == 0 { 5 } else { 11 }) {
        0 => pick(rng, &[None, Some(true), Some(false)]).into(),
        1 | 2 => number(rng),
        3 | 4 => pick(rng, &STRINGS).into(),
        5..8 => (0..len).map(|_| value(rng, depth - 1)).collect(),
        _ => (0..len).map(|_| (pick(rng, &KEYS), value(rng, depth - 1))).collect(),
    }
}

/// A schema in one of three drafts, which may refer to itself.
pub fn schema(rng: &mut Rng) -> Value {
    let draft = pick(rng, &[0, 1, 2, 2, 2]);
    let mut maker = Maker { rng, draft };
    let mut root = maker.keywords(3, false);
    root.insert("definitions".into(), json!({ "shared": maker.keywords(2, false) }));
    root.insert("$schema".into(), DRAFTS[draft].into());
    root.into()
}

struct Maker<'a> {
    rng: &'a mut Rng,
    draft: usize,
}

impl Maker<'_> {
    /// `inside` says that it applies to a part of the value, where a reference can't loop.
    fn schema(&mut self, depth: u32, inside: bool) -> Value {
        match self.rng.usize(..16) {
            0 if self.draft > 0 => self.rng.bool().into(),
            1 if inside => json!({ "$ref": "#" }),
            2 if inside => json!({ "$ref": "#/definitions/shared" }),
            _ => self.keywords(depth, inside).into(),
        }
    }

    fn keywords(&mut self, depth: u32, inside: bool) -> Map<String, Value> {
        // Keywords for one type say more together than keywords for several.
        let theme = self.rng.usize(..if depth == 0 { 2 } else { 5 });
        let mut fields = Map::new();
        for _ in 0..self.rng.usize(1..=3) {
            let (name, value) = match (self.rng.usize(..10), theme) {
                (0 | 1, _) => self.general(),
                (2..5, _) if depth > 0 => return self.applicator(depth - 1, inside, fields),
                (_, 0) => self.numeric(),
                (_, 1) => self.textual(),
                (_, 2) => self.array(depth - 1),
                _ => self.object(depth - 1),
            };
            fields.insert(name.into(), value);
        }
        fields
    }

    fn list(&mut self, depth: u32, inside: bool) -> Value {
        (0..self.rng.usize(1..=3)).map(|_| self.schema(depth, inside)).collect()
    }

    fn map(&mut self, names: &[&'static str], depth: u32, inside: bool) -> Value {
        distinct(self.rng, names, 3)
            .into_iter()
            .map(|name| (name, self.schema(depth, inside)))
            .collect()
    }

    fn general(&mut self) -> (&'static str, Value) {
        match self.rng.usize(..5) {
            0 => ("const", value(self.rng, 1)),
            1 => {
                let mut values = some(self.rng, 4, |rng| value(rng, 1));
                values.sort_by_key(Value::to_string);
                values.dedup();
                ("enum", values.into())
            }
            _ => ("type", distinct(self.rng, &TYPES, 3).into()),
        }
    }

    fn applicator(
        &mut self,
        depth: u32,
        inside: bool,
        mut fields: Map<String, Value>,
    ) -> Map<String, Value> {
        let names: &[&str] = match self.rng.usize(..7) {
            0 => &["allOf"],
            1 => &["anyOf"],
            2 | 3 => &["oneOf"],
            4 => &["not"],
            5 => &["if", "then"],
            _ => &["if", "then", "else"],
        };
        for &name in names {
            let value = if name.ends_with("Of") {
                self.list(depth, inside)
            } else {
                self.schema(depth, inside)
            };
            fields.insert(name.into(), value);
        }
        if self.draft == 2 && self.rng.usize(..4) == 0 {
            let name = pick(self.rng, &["unevaluatedProperties", "unevaluatedItems"]);
            fields.insert(
                name.into(),
                if self.rng.bool() { false.into() } else { self.schema(0, true) },
            );
        }
        fields
    }

    fn numeric(&mut self) -> (&'static str, Value) {
        let bounds = ["minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum"];
        match self.rng.usize(..4) {
            0 => ("multipleOf", json!(pick(self.rng, &[1.0, 2.0, 3.0, 0.5, 0.1, 0.00001]))),
            _ => (pick(self.rng, &bounds[..if self.draft == 0 { 2 } else { 4 }]), number(self.rng)),
        }
    }

    fn textual(&mut self) -> (&'static str, Value) {
        match self.rng.usize(..8) {
            0 => ("format", pick(self.rng, &["date", "ipv4", "email"]).into()),
            1..4 => (pick(self.rng, &["minLength", "maxLength"]), self.rng.usize(..4).into()),
            _ => ("pattern", pick(self.rng, &PATTERNS).into()),
        }
    }

    fn array(&mut self, depth: u32) -> (&'static str, Value) {
        match self.rng.usize(..9) {
            0 => (if self.draft == 2 { "prefixItems" } else { "items" }, self.list(depth, true)),
            1 if self.draft < 2 => ("additionalItems", self.schema(depth, true)),
            1..3 => ("items", self.schema(depth, true)),
            3 | 4 => ("contains", self.schema(depth, true)),
            5 => ("uniqueItems", true.into()),
            _ => {
                let name = pick(
                    self.rng,
                    &["minItems", "minItems", "maxItems", "minContains", "maxContains"],
                );
                (name, self.rng.usize(..4).into())
            }
        }
    }

    fn object(&mut self, depth: u32) -> (&'static str, Value) {
        let newer = self.draft == 2;
        match self.rng.usize(..12) {
            0..3 => ("properties", self.map(&KEYS, depth, true)),
            3 | 4 => ("required", distinct(self.rng, &KEYS, 2).into()),
            5 => ("additionalProperties", false.into()),
            6 => ("additionalProperties", self.schema(depth, true)),
            7 => ("patternProperties", self.map(&PATTERNS, depth, true)),
            8 => ("propertyNames", self.keywords(0, false).into()),
            9 => (pick(self.rng, &["minProperties", "maxProperties"]), self.rng.usize(..4).into()),
            10 => (
                if newer { "dependentSchemas" } else { "dependencies" },
                self.map(&KEYS, depth, false),
            ),
            _ => {
                let needs = json!({ pick(self.rng, &KEYS): distinct(self.rng, &KEYS, 2) });
                (if newer { "dependentRequired" } else { "dependencies" }, needs)
            }
        }
    }
}
