//! Large and hostile grammars. The tests run them on a small stack, and `benches/limits.rs`
//! measures them.
#![allow(dead_code, reason = "each binary uses its own part")]

use serde_json::{Map, Value, json};
use tokenmask::{Engine, Grammar, GrammarBuilder, Matcher, Result, Vocabulary};

pub fn on_small_stack(test: impl FnOnce() + Send) {
    let thread = std::thread::Builder::new().stack_size(2 << 20);
    std::thread::scope(|scope| thread.spawn_scoped(scope, test).unwrap().join().unwrap());
}

pub enum Source {
    Gbnf(String),
    Lark(String),
    Regex(String),
    /// `serde_json` drops a value by recursion, so a deep one is leaked instead.
    Schema(&'static Value),
}

/// A grammar, and a text that it matches or that begins a match.
pub struct Input(pub Source, pub String);

impl Input {
    /// Compiles, computes each mask on the way through the text, and says whether all of it was
    /// allowed, and whether it is then complete.
    pub fn run(&self, builder: &GrammarBuilder, engine: Engine) -> Result<Option<bool>> {
        let grammar: Grammar = match &self.0 {
            Source::Gbnf(source) => builder.gbnf(source),
            Source::Lark(source) => builder.lark(source),
            Source::Regex(source) => builder.regex(source),
            Source::Schema(schema) => builder.json_schema(schema),
        }?;
        let mut matcher =
            Matcher::builder(&Vocabulary::bytes(), &grammar).engine(engine).build()?;
        for byte in self.1.bytes() {
            if !matcher.compute_mask()?.is_allowed(byte.into()) {
                return Ok(None);
            }
            matcher.consume(byte.into())?;
        }
        matcher.compute_mask()?;
        matcher.ending().map(|_| Some(matcher.is_accepting()))
    }
}

pub fn gbnf(source: impl Into<String>, text: impl Into<String>) -> Input {
    Input(Source::Gbnf(source.into()), text.into())
}

fn lark(source: impl Into<String>, text: impl Into<String>) -> Input {
    Input(Source::Lark(source.into()), text.into())
}

fn regex(source: impl Into<String>, text: impl Into<String>) -> Input {
    Input(Source::Regex(source.into()), text.into())
}

fn schema(schema: Value, text: impl Into<String>) -> Input {
    Input(Source::Schema(Box::leak(schema.into())), text.into())
}

fn letters(count: usize) -> String {
    "a".repeat(count)
}

fn brackets(depth: usize, [open, inside, close]: [&str; 3]) -> String {
    open.repeat(depth) + inside + &close.repeat(depth)
}

/// `json!` would copy `value`, by recursion.
pub fn under(key: &str, value: Value) -> Value {
    Map::from_iter([(key.to_owned(), value)]).into()
}

fn gbnf_chain(links: usize, body: impl Fn(&str) -> String) -> String {
    let rule = |index| format!("r{index} ::= {}\n", body(&format!("r{}", index + 1)));
    format!("root ::= r0\n{}r{links} ::= \"z\"", (0..links).map(rule).collect::<String>())
}

fn lark_chain(links: usize, name: &str, body: impl Fn(&str) -> String) -> String {
    let rule = |index| format!("{name}{index}: {}\n", body(&format!("{name}{}", index + 1)));
    format!("start: {name}0\n{}{name}{links}: \"z\"", (0..links).map(rule).collect::<String>())
}

fn after_a(next: &str) -> String {
    format!("\"a\" {next}")
}

/// Definitions `0..count`, each made of a reference to the next, and the last an integer.
pub fn reference_chain(count: usize, link: impl Fn(Value) -> Value) -> Value {
    let next = |index: usize| json!({"$ref": format!("#/$defs/{}", index + 1)});
    let mut definitions: Value =
        (0..count).map(|index| (index.to_string(), link(next(index)))).collect();
    definitions[count.to_string()] = json!({"type": "integer"});
    json!({"$ref": "#/$defs/0", "$defs": definitions})
}

fn properties(count: usize) -> Value {
    (0..count).map(|index| (format!("key{index}"), json!({"type": "integer"}))).collect()
}

fn each(count: usize, one: impl Fn(usize) -> Value) -> Value {
    (0..count).map(one).collect()
}

/// A name, the size that must work by default, and the input of any size. Each text is complete.
pub type Large = (&'static str, usize, fn(usize) -> Input);

pub const LARGE: &[Large] = &[
    ("enum values", 20_000, |count| {
        schema(under("enum", each(count, |index| json!(format!("v{index}")))), "\"v1999\"")
    }),
    ("optional properties", 2000, |count| {
        schema(under("properties", properties(count)), r#"{"key0": 1, "key7": 2, "key199": 3}"#)
    }),
    ("levels of objects", 40, |depth| {
        let wrap = |inner, _| under("properties", under("a", inner));
        schema((0..depth).fold(json!({}), wrap), brackets(depth, ["{\"a\":", "1", "}"]))
    }),
    ("chained GBNF rules", 2000, |links| gbnf(gbnf_chain(links, after_a), letters(links) + "z")),
    ("chained recursive GBNF rules", 2000, |links| {
        gbnf(gbnf_chain(links, |next| format!("\"a\" {next} | \"(\" root")), letters(links) + "z")
    }),
    ("chained Lark rules", 2000, |links| {
        lark(lark_chain(links, "r", after_a), letters(links) + "z")
    }),
    ("chained Lark terminals", 2000, |links| {
        lark(lark_chain(links, "T", after_a), letters(links) + "z")
    }),
    ("items by right recursion in GBNF", 20_000, |items| {
        gbnf("root ::= \"a\" (\",\" root)?", "a,".repeat(items - 1) + "a")
    }),
    ("items by right recursion in Lark", 20_000, |items| {
        lark("start: list\nlist: \"a\" \",\" list | \"a\"", "a,".repeat(items - 1) + "a")
    }),
    ("characters under maxLength", 50_000, |count| {
        schema(json!({"maxLength": count}), format!("\"{}\"", letters(count)))
    }),
    ("levels of output", 1000, |depth| {
        gbnf(include_str!("../../grammars/json.gbnf"), brackets(depth, ["[", "", "]"]))
    }),
];

const MANY: usize = 100_000;

/// `piece`, repeated to about this many MiB.
fn mebibytes(count: usize, piece: &str) -> String {
    piece.repeat((count << 20) / piece.len())
}

/// Each of these works or is refused.
pub type Hostile = (&'static str, fn() -> Input);

pub const HOSTILE: &[Hostile] = &[
    ("GBNF brackets", || gbnf(format!("root ::= {}", brackets(MANY, ["(", "\"z\"", ")"])), "z")),
    ("GBNF stacked repeats", || gbnf(format!("root ::= \"z\"{}", "{1,2}?".repeat(50_000)), "z")),
    ("GBNF chain", || gbnf(gbnf_chain(MANY, str::to_string), "z")),
    ("GBNF recursive chain", || {
        gbnf(gbnf_chain(MANY, |next| format!("{next} | \"y\" root")), "yz")
    }),
    ("GBNF optional chain", || gbnf(gbnf_chain(MANY, |next| format!("{next} \"a\"?")), "za")),
    ("GBNF doubling", || gbnf(gbnf_chain(64, |next| format!("{next} {next}")), "z")),
    ("GBNF optional doubling", || {
        gbnf(gbnf_chain(64, |next| format!("{next}? {next}?")), "zzzzzzzz")
    }),
    ("GBNF highest bound", || gbnf("root ::= \"a\"{0,4294967295}", letters(3000))),
    ("GBNF highest count", || gbnf("root ::= \"a\"{4294967295}", "a")),
    ("GBNF empty turns", || {
        gbnf("root ::= x{0,4294967295}\nx ::= (\"a\" | \"(\" x \")\")?", "aaa")
    }),
    ("GBNF nested repeats", || {
        gbnf("root ::= (((\"a\"{2,1000}){2,1000}){2,1000}){2,1000}", letters(64))
    }),
    ("GBNF nested counts", || {
        gbnf("root ::= x{1000}\nx ::= (y{1000}){1000}\ny ::= \"a\" | \"(\" y", "a")
    }),
    ("GBNF ambiguous", || gbnf("root ::= root root | root root root | \"a\"", letters(300))),
    ("GBNF long literal", || gbnf(format!("root ::= \"{}\"", mebibytes(15, "a")), "a")),
    ("GBNF long sequence", || gbnf(format!("root ::= {}", mebibytes(15, ".?")), "a")),
    ("GBNF long choice", || gbnf(format!("root ::= {}\"a\"", mebibytes(15, ".root|")), "a")),
    ("GBNF longest ending", || gbnf("root ::= x{900000}\nx ::= \"a\" | \"(\" x \")\"", "a")),
    ("Lark long sequence", || lark(format!("start: {}", mebibytes(2, "/a/? ")), "a")),
    ("Lark long pattern", || lark(format!("start: /{}/", mebibytes(2, ".?")), "a")),
    ("Lark large classes", || lark(format!("start: /{}/i", r"[\s\S]".repeat(180)), "a")),
    ("Lark brackets", || lark(format!("start: {}", brackets(MANY, ["(", "\"z\"", ")"])), "z")),
    ("Lark chain", || lark(lark_chain(MANY, "r", after_a), "a")),
    ("Lark chain within the limit", || lark(lark_chain(39_000, "r", after_a), "a")),
    ("Lark doubling", || lark(lark_chain(64, "r", |next| format!("{next} {next}")), "z")),
    ("Lark terminal doubling", || lark(lark_chain(64, "T", |next| format!("{next} {next}")), "z")),
    ("Lark highest bound", || lark("start: \"a\"{0,2147483647}", letters(300))),
    ("Lark nested repeats", || {
        lark("start: (((\"a\"{2,1000}){2,1000}){2,1000}){2,1000}", letters(64))
    }),
    ("Lark ambiguous", || lark("start: x\nx: x x | x x x | \"a\"", letters(300))),
    ("Lark wide automaton", || lark("start: /(a|b)*a(a|b){200}/", letters(3000))),
    ("Lark %json doubling", || {
        let schema = reference_chain(64, |next| json!({"allOf": [next, next]}));
        lark(format!("start: %json {schema}"), "1")
    }),
    ("Lark %json chain", || {
        lark(format!("start: %json {}", reference_chain(15_000, |next| next)), "1")
    }),
    // A priority or a lookahead makes each of these Python's.
    ("Python's Lark chain", || lark(lark_chain(30_000, "r", after_a) + "\nx.1: \"a\"", "a")),
    ("Python's Lark terminal chain", || {
        lark(lark_chain(30_000, "T", after_a) + "\nx.1: \"a\"", "a")
    }),
    ("Python's Lark long sequence", || lark(format!("start.1: {}", "/a+/? ".repeat(MANY)), "a")),
    ("Python's Lark highest bound", || lark("start.1: (/a+/ | \"b\")~0..2147483647", letters(300))),
    ("Python's Lark templates", || lark("start: t{\"a\"}\nt{x}: x | t{t{x}}", "a")),
    ("Python's regex wide automaton", || regex("(?:(?!b.{200}c).)*!", letters(3000))),
    ("regex brackets", || regex(brackets(MANY, ["(", "z", ")"]), "z")),
    ("regex wide automaton", || regex("(a|b)*a(a|b){200}", letters(3000))),
    ("regex nested repeats", || regex(r"(\w{1,1000}){1000}", letters(1000))),
    ("regex large classes", || regex(r"(?i)[\w&&\PN]".repeat(MANY), "a")),
    ("regex folded classes", || regex(r"(?i)[\s\S]".repeat(360), "a")),
    ("regex long sequence", || regex(mebibytes(1, ".?"), "a")),
    ("schema long pattern", || schema(json!({"pattern": mebibytes(3, ".?")}), "1")),
    ("schema large classes", || schema(json!({"pattern": r"\p{L}".repeat(MANY)}), "1")),
    ("schema long enum", || schema(under("enum", each(500_000, |index| json!(index))), "1")),
    ("schema many properties", || schema(under("properties", properties(400_000)), "1")),
    ("schema nesting", || schema((0..MANY).fold(json!({}), |inner, _| under("items", inner)), "1")),
    ("schema chain", || schema(reference_chain(MANY, |next| next), "1")),
    ("schema cycle", || schema(json!({"not": {"$ref": "#"}}), "")),
    ("schema doubling", || {
        schema(reference_chain(200, |next| json!({"prefixItems": [next, next]})), "1")
    }),
    ("schema oneOf products", || {
        let key = |name: &str, index| json!({"required": [format!("{name}{index}")]});
        let either = |index| json!({"oneOf": [key("a", index), key("b", index)]});
        schema(under("allOf", each(40, either)), "{")
    }),
    ("schema overlapping oneOf", || {
        let empty = json!({"type": "null"});
        let loose =
            |index| json!({"properties": {format!("a{index}"): empty, format!("b{index}"): empty}});
        schema(under("oneOf", each(40, loose)), "{")
    }),
    ("schema contains", || {
        schema(under("allOf", each(40, |index| json!({"contains": {"minimum": index}}))), "[")
    }),
    ("schema overlapping patterns", || {
        let patterns = ('a'..='z').map(|letter| (letter, json!({"minimum": letter as u32})));
        schema(under("patternProperties", patterns.collect()), "{")
    }),
    ("schema empty difference", || {
        schema(json!({"allOf": [{"pattern": "a.{40}$"}, {"not": {"pattern": "[ab].{40}$"}}]}), "")
    }),
    ("schema counted contains", || {
        schema(
            json!({"contains": {"type": "null"}, "maxContains": MANY, "maxItems": 100_000_000}),
            "[",
        )
    }),
    ("schema counted properties", || {
        schema(json!({"properties": properties(2000), "maxProperties": 1000}), "{")
    }),
    ("schema nested repeats", || schema(json!({"pattern": "((a{1000}){1000}){1000}"}), "\"")),
    ("schema highest count", || schema(json!({"minItems": 4_294_967_295_u64}), "[")),
];
