//! Random Lark over the letters of `random_gbnf`, with lexemes that often run together.

use crate::Rng;

const LEXEMES: [&str; 14] = [
    "\"a\"",
    "\"ab\"",
    "\"b\"",
    "\"c\"",
    "\" \"",
    "\"é\"",
    "/a+/",
    "/[ab]*/",
    "/[a-c]{1,3}/",
    "/[a-zA-Z]+/",
    "/[^c]+c/",
    "/[à-é]+/",
    "/b ?/",
    "/c[^c]{0,3}c/",
];

pub fn random_lark(rng: &mut Rng) -> String {
    let names = ["start", "x", "y"];
    let item = |rng: &mut Rng| {
        let item = if rng.u32(0..4) == 0 {
            names[rng.usize(..3)]
        } else {
            LEXEMES[rng.usize(..LEXEMES.len())]
        };
        format!("{item}{}", ["", "", "", "", "?", "*", "+"][rng.usize(..7)])
    };
    let sequence =
        |rng: &mut Rng| (0..rng.usize(1..4)).map(|_| item(rng)).collect::<Vec<_>>().join(" ");
    let rules = names.map(|name| {
        format!(
            "{name}: {}\n",
            (0..rng.usize(1..3)).map(|_| sequence(rng)).collect::<Vec<_>>().join(" | ")
        )
    });
    let options = [
        "",
        "",
        "%ignore \" \"",
        "%ignore / */",
        "%ignore /[ b]+/",
        "%ignore \" \"\n%llguidance {\"allow_initial_skip\": true}",
    ];
    rules.concat() + options[rng.usize(..options.len())]
}
