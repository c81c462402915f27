//! Random GBNF over a few characters, so that alternatives and neighbours often overlap.

use crate::Rng;

/// What the grammars' literals are made of. The last two share their first byte.
pub const LETTERS: [&str; 7] = ["a", "b", "c", " ", "漢", "é", "à"];

const CLASSES: [&str; 9] =
    ["[ab]", "[a-c]", "[^a]", "[^b ]", ".", "[à-è]", "[a-zé]", "[ b]", "[a-zA-Z]"];
const REPEATS: [&str; 9] = ["*", "+", "?", "*", "+", "{2}", "{1,3}", "{0,2}", "{2,}"];

/// Four rules, which may be recursive in any way, and may match nothing.
pub fn random_gbnf(rng: &mut Rng) -> String {
    let names = ["root", "r1", "r2", "r3"];
    names
        .iter()
        .enumerate()
        .map(|(index, name)| format!("{name} ::= {}\n", choices(rng, &names, index, 2)))
        .collect()
}

fn choices(rng: &mut Rng, names: &[&str], rule: usize, depth: u32) -> String {
    let sequence = |rng: &mut Rng| {
        let items: Vec<_> = (0..rng.usize(1..4)).map(|_| item(rng, names, rule, depth)).collect();
        items.join(" ")
    };
    let choices: Vec<_> = (0..rng.usize(1..3)).map(|_| sequence(rng)).collect();
    choices.join(" | ")
}

fn item(rng: &mut Rng, names: &[&str], rule: usize, depth: u32) -> String {
    let item = match rng.u32(0..20) {
        0..7 => format!(
            "\"{}\"",
            (0..rng.usize(1..4)).map(|_| LETTERS[rng.usize(..LETTERS.len())]).collect::<String>()
        ),
        7..11 => CLASSES[rng.usize(..CLASSES.len())].into(),
        11..14 if rule + 1 < names.len() => names[rng.usize(rule + 1..names.len())].into(),
        14..16 => names[rng.usize(..names.len())].into(),
        16..19 if depth > 0 => format!("({})", choices(rng, names, rule, depth - 1)),
        19 => "()".into(),
        _ => "\"a\"".into(),
    };
    item + if rng.u32(0..3) == 0 { REPEATS[rng.usize(..REPEATS.len())] } else { "" }
}
