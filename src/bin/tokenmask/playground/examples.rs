//! The grammars that the page offers: one of each kind with a prompt, and the ready ones.

use serde_json::{Value, json};
use tokenmask::{Grammar, GrammarKind};

macro_rules! example {
    ($name:literal) => {
        include_str!(concat!(env!("CARGO_MANIFEST_DIR"), "/playground/examples/", $name))
    };
}

/// Each with its name, its kind, and a prompt.
const OWN: [(&str, &str, &str, &str); 4] = [
    (
        "person",
        "json_schema",
        example!("person.json"),
        "Describe this person: Ada Lovelace, 36, is an admin. She likes maths and poetry.",
    ),
    (
        "quotes",
        "json_schema",
        example!("quotes.json"),
        "Extract the booking: Ms Okafor has booked a table for 4 at the Blue Heron on Friday evening.",
    ),
    (
        "date",
        "regex",
        example!("date.regex"),
        "On which day did the Berlin Wall fall? Answer as YYYY-MM-DD.",
    ),
    (
        "tag",
        "structural_tag",
        example!("tag.json"),
        "Is the sea salty? Give your verdict in JSON, between <verdict> tags.",
    ),
];

pub fn all() -> Vec<Value> {
    let ready = Grammar::builtins().map(|(name, kind, text)| {
        (name, if kind == GrammarKind::Lark { "lark" } else { "gbnf" }, text, "")
    });
    let entry = |(name, kind, text, prompt)| json!({"name": name, "kind": kind, "text": text, "prompt": prompt});
    OWN.into_iter().chain(ready).map(entry).collect()
}
