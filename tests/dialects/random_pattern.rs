//! Random patterns in Python's syntax, over `a`, `b`, a space and a line feed.

use fastrand::Rng;

const ATOMS: [&str; 12] = ["a", "a", "a", "b", "b", " ", "ab", "[ab]", ".", r"\w", r"\s", "[^a]"];
const ASSERTIONS: [&str; 11] = [
    r"\b",
    r"\B",
    "^",
    "$",
    r"\Z",
    "(?m:^)",
    "(?m:$)",
    "(?<=a)",
    "(?<!b)",
    "(?<=ab|b )",
    "(?<! a)",
];
const QUANTIFIERS: [&str; 10] = ["?", "*", "+", "??", "*?", "+?", "{2}", "{,2}", "{1,3}?", "{2,}"];

pub fn random_pattern(rng: &mut Rng, depth: usize) -> String {
    let sequence =
        |rng: &mut Rng| (0..rng.usize(1..4)).map(|_| item(rng, depth)).collect::<String>();
    match rng.usize(..10) {
        0..3 => format!("{}|{}", sequence(rng), sequence(rng)),
        3 if depth > 0 => format!("|{}", sequence(rng)),
        _ => sequence(rng),
    }
}

fn item(rng: &mut Rng, depth: usize) -> String {
    let item = match rng.usize(..20) {
        0 => return rng.choice(ASSERTIONS).unwrap().to_owned(),
        1 if depth < 2 => {
            return format!(
                "(?{}{})",
                rng.choice(["=", "!"]).unwrap(),
                random_pattern(rng, depth + 1)
            );
        }
        2 => return rng.choice(["a*+", "[ab]{1,2}+", "b?+"]).unwrap().to_owned(),
        3..7 if depth < 2 => format!("(?:{})", random_pattern(rng, depth + 1)),
        _ => rng.choice(ATOMS).unwrap().to_owned(),
    };
    if rng.usize(..5) < 2 { item + rng.choice(QUANTIFIERS).unwrap() } else { item }
}
