//! The codes in which a character is written as several symbols.

use regex_syntax::utf8::Utf8Sequences;
use rustc_hash::FxHashMap;

use super::{CharSet, Regexes, Rx};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Code {
    /// Each character is itself.
    Same,
    /// As between the quotes of a JSON string.
    Json,
    /// As between Python's single quotes.
    SingleQuoted,
    /// With bytes for symbols. No other code comes after this one.
    Utf8,
}

impl Code {
    const ALL: [Self; 4] = [Self::Same, Self::Json, Self::SingleQuoted, Self::Utf8];

    /// The spellings of the members of `set`.
    pub(super) fn spell(self, regexes: &mut Regexes, set: &CharSet) -> Rx {
        match self {
            Self::Same => regexes.set(set.clone()),
            Self::Json => in_json(regexes, set),
            Self::SingleQuoted => single_quoted(regexes, set),
            Self::Utf8 => in_utf8(regexes, set),
        }
    }
}

/// Codes that are applied one after another, two bits for each, with the last in the lowest. There are at most
/// three: for a JSON string, for the custom tool whose input has that string, and UTF-8.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Codes(u8);

impl Codes {
    pub(super) fn then(self, code: Code) -> Self {
        if code == Code::Same { self } else { Self(self.0 << 2 | code as u8) }
    }

    fn iter(self) -> impl Iterator<Item = Code> {
        let each = [6, 4, 2, 0].map(|shift| Code::ALL[usize::from(self.0 >> shift & 3)]);
        each.into_iter().filter(|&code| code != Code::Same)
    }

    /// The quote that ends the outermost string, if the characters are in one.
    pub(crate) fn quote(self) -> Option<char> {
        let escapes = self.iter().filter(|&code| code != Code::Utf8);
        escapes.last().map(|code| if code == Code::Json { '"' } else { '\'' })
    }

    pub(super) fn spell(self, regexes: &mut Regexes, character: char) -> Rx {
        let plain = regexes.symbol(character.into());
        if (' '..='~').contains(&character) && !matches!(character, '"' | '\'' | '\\') {
            return plain;
        }
        self.spell_all(regexes, plain)
    }

    pub(crate) fn spell_all(self, regexes: &mut Regexes, rx: Rx) -> Rx {
        self.iter().fold(rx, |rx, code| regexes.map_sets(rx, &mut FxHashMap::default(), code))
    }

    /// Bounds on the characters whose spelling can start with this symbol.
    pub(super) fn characters_that_may_start_with(self, symbol: u32) -> (u32, u32) {
        let (bits, shift) = match symbol {
            0x5C => return (0, 0x5C),
            _ if symbol < 0x80 || self.iter().all(|code| code != Code::Utf8) => (symbol, 0),
            ..0xE0 => (symbol & 0x1F, 6),
            0xE0..0xF0 => (symbol & 0x0F, 12),
            _ => (symbol & 0x07, 18),
        };
        (bits << shift, ((bits + 1) << shift) - 1)
    }
}

/// The spelling that `serde_json` and Python agree on, for each member of `set`.
fn in_json(regexes: &mut Regexes, set: &CharSet) -> Rx {
    const SHORT: [(u32, char); 7] = [
        (0x22, '"'),
        (0x5C, '\\'),
        (0x08, 'b'),
        (0x0C, 'f'),
        (0x0A, 'n'),
        (0x0D, 'r'),
        (0x09, 't'),
    ];
    if set.ranges()[0].0 >= 0x20 && !set.contains(0x22) && !set.contains(0x5C) {
        return regexes.set(set.clone());
    }
    let mut characters = |chars: String| regexes.set(CharSet::of(&chars));
    let letters = SHORT.iter().filter(|(code, _)| set.contains(*code)).map(|(_, letter)| letter);
    let letters = characters(letters.collect());
    let [low, high] = [0x00, 0x10].map(|row| {
        let is_long =
            |code: &u32| set.contains(*code) && SHORT.iter().all(|short| short.0 != *code);
        let digits =
            (row..row + 16).filter(is_long).filter_map(|code| char::from_digit(code % 16, 16));
        characters(digits.collect())
    });
    let rows = [("0", low), ("1", high)].map(|(row, digit)| {
        let row = regexes.literal(row);
        regexes.concat(row, digit)
    });
    let long = [regexes.literal("u00"), regexes.alt(&rows)];
    let escapes = [letters, regexes.seq(&long)];
    let escape = [regexes.literal("\\"), regexes.alt(&escapes)];
    let raw = set.minus(&CharSet::new([(0, 0x1F), (0x22, 0x22), (0x5C, 0x5C)]));
    let choices = [regexes.set(raw), regexes.seq(&escape)];
    regexes.alt(&choices)
}

/// What can't stand as itself between two of these quotes.
pub(crate) fn needing_escapes(quote: char) -> CharSet {
    CharSet::new([(0, 0x1F), (quote.into(), quote.into()), (0x5C, 0x5C)])
}

/// The spelling between single quotes of each member of `set`.
fn single_quoted(regexes: &mut Regexes, set: &CharSet) -> Rx {
    let mut choices = vec![regexes.set(set.minus(&needing_escapes('\'')))];
    for code in (0..0x20).chain(*b"'\\").filter(|&code| set.contains(code.into())) {
        choices.push(regexes.literal(&[code].escape_ascii().to_string()));
    }
    regexes.alt(&choices)
}

/// The UTF-8 of each member of `set`.
fn in_utf8(regexes: &mut Regexes, set: &CharSet) -> Rx {
    if let Some(only) = set.single().filter(char::is_ascii) {
        return regexes.symbol(only as u32);
    }
    // Lead bytes that the same tail follows become one set, which keeps states small.
    let mut leads: Vec<(Rx, Vec<(u32, u32)>)> = Vec::new();
    let chars = |&(low, high): &(u32, u32)| char::from_u32(low).zip(char::from_u32(high));
    for (low, high) in set.ranges().iter().filter_map(chars) {
        for sequence in Utf8Sequences::new(low, high) {
            let mut ranges = sequence.into_iter().map(|r| (u32::from(r.start), u32::from(r.end)));
            let lead = ranges.next();
            let tail: Vec<_> = ranges.map(|range| regexes.set(CharSet::new([range]))).collect();
            let tail = regexes.seq(&tail);
            match leads.iter_mut().rev().take(8).find(|(known, _)| *known == tail) {
                Some((_, ranges)) => ranges.extend(lead),
                None => leads.push((tail, lead.into_iter().collect())),
            }
        }
    }
    let spell = |(tail, ranges)| {
        let lead = regexes.set(CharSet::new(ranges));
        regexes.concat(lead, tail)
    };
    let choices: Vec<_> = leads.into_iter().map(spell).collect();
    regexes.alt(&choices)
}
