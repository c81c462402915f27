//! Reads the JSON inside a guarded container, and notices values that repeat.
//!
//! Values are compared by a 64-bit hash of their meaning, so key order, escapes and the spelling
//! of numbers don't matter. A collision could refuse a new value, but never let a repeat through.
//! Integers are compared exactly. Other numbers are compared as `f64`, since two that round alike
//! are equal to most readers.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash};

use indexmap::IndexSet;
use rustc_hash::FxBuildHasher;

fn hash(value: impl Hash) -> u64 {
    BuildHasherDefault::<DefaultHasher>::new().hash_one(value)
}

/// The same for all spellings of one number. `true`, `false`, `null` and the start of a number,
/// such as `1e`, are hashed as they are.
fn hash_word(word: &[u8]) -> u64 {
    /// From here on, an `f64` can't tell all integers apart.
    const FIRST_INEXACT: f64 = (1u64 << f64::MANTISSA_DIGITS) as f64;

    let text = str::from_utf8(word).unwrap_or_default();
    let Ok(rounded) = text.parse::<f64>() else { return hash(word) };
    if rounded.abs() >= FIRST_INEXACT
        && let Some(integer) = as_integer(text)
    {
        return hash((rounded < 0.0, integer));
    }
    // Adding zero turns -0 into 0.
    hash((rounded + 0.0).to_bits())
}

/// A whole number's significant digits, and how many zeros follow them. `None` for a fraction.
fn as_integer(number: &str) -> Option<(String, u64)> {
    let (mantissa, exponent) = number.split_once(['e', 'E']).unwrap_or((number, "0"));
    let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    let all_digits = format!("{whole}{fraction}");
    let digits = all_digits.trim_end_matches('0');
    let shift = (all_digits.len() - digits.len()) as i64 - fraction.len() as i64;
    let zeros = exponent.parse::<i64>().ok()?.checked_add(shift)?.try_into().ok()?;
    Some((digits.trim_start_matches(['-', '0']).into(), zeros))
}

/// Logs that only grow as a text goes on. A [`Cursor`] says how much of them counts, so any
/// cursor on the way to the latest one can be taken up again.
#[derive(Clone, Debug, Default)]
pub(super) struct Tracker {
    /// Each item or key with its container, each prefix of a string, and each number or word.
    seen: IndexSet<u64, FxBuildHasher>,
    /// Containers around the innermost, as they were when the next was opened.
    outer: Vec<Container>,
    /// The text of numbers and words.
    words: Vec<u8>,
}

#[derive(Clone, Copy, Debug, Default)]
struct Container {
    /// Its parent's index in `outer`, plus one. 0 if it has none.
    parent: usize,
    /// Tells it from all others.
    id: usize,
    is_object: bool,
    /// Of the entries so far.
    hash: u64,
    /// The key whose value is being read.
    key: Option<u64>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
enum Mode {
    /// In no guarded container.
    #[default]
    Off,
    BeforeValue,
    AfterValue,
    /// In a number, `true`, `false` or `null` that starts here in `words`.
    Word(usize),
    Text,
    Escape,
    /// In a `\u` escape: the digits read, and their value.
    Hex(u8, u16),
}

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Cursor {
    lens: [usize; 3],
    container: Container,
    mode: Mode,
    /// Of the value being read, or just read.
    value: u64,
    /// The first half of a surrogate pair, or 0.
    high: u16,
    /// The array item that ends here equals an earlier one.
    pub(super) repeated: bool,
    /// An open item or key may yet turn out to repeat: since the last comma, no string or number
    /// has come that the text didn't have before.
    pub(super) at_risk: bool,
}

impl Cursor {
    pub(super) fn is_on(&self) -> bool {
        self.mode != Mode::Off
    }

    /// In a string, and not in the middle of an escape.
    pub(super) fn in_text(&self) -> bool {
        self.mode == Mode::Text
    }

    pub(super) fn in_string(&self) -> bool {
        matches!(self.mode, Mode::Text | Mode::Escape | Mode::Hex(..))
    }

    /// Stops reading, as when the text turns out not to be in a guarded container after all.
    pub(super) fn off(self) -> Self {
        Self { lens: self.lens, ..Self::default() }
    }

    /// As if the string so far were one that nothing else can equal.
    pub(super) fn anonymous(self) -> Self {
        Self { value: 1, ..self }
    }

    /// The same for two spellings of the same JSON so far.
    pub(super) fn meaning(&self) -> u64 {
        let Container { parent, hash: entries, key, .. } = self.container;
        hash((parent, entries, key, self.mode, self.value, self.high))
    }
}

impl Tracker {
    /// The cursor after `byte`, which the grammar allows. `None` if it repeats an object's key:
    /// readers disagree on what such an object equals. An off cursor must get an opening bracket.
    pub(super) fn push(&mut self, mut cursor: Cursor, byte: u8) -> Option<Cursor> {
        self.seen.truncate(cursor.lens[0]);
        self.outer.truncate(cursor.lens[1]);
        self.words.truncate(cursor.lens[2]);
        if cursor.in_string() {
            self.in_string(&mut cursor, byte)?;
        } else {
            self.between_strings(&mut cursor, byte);
        }
        cursor.lens = [self.seen.len(), self.outer.len(), self.words.len()];
        Some(cursor)
    }

    fn between_strings(&mut self, cursor: &mut Cursor, byte: u8) {
        let in_word = byte.is_ascii_alphanumeric() || matches!(byte, b'-' | b'+' | b'.');
        if matches!(cursor.mode, Mode::Word(_)) && !in_word {
            self.note_scalar(cursor);
            cursor.mode = Mode::AfterValue;
        }
        match byte {
            b'[' | b'{' => {
                self.outer.push(cursor.container);
                let (id, is_object) = (self.outer.len(), byte == b'{');
                let parent = if cursor.is_on() { id } else { 0 };
                cursor.container =
                    Container { parent, id, is_object, hash: byte.into(), key: None };
                (cursor.mode, cursor.repeated) = (Mode::BeforeValue, false);
            }
            b']' | b'}' => {
                self.end_entry(cursor);
                let Container { parent, hash: entries, .. } = cursor.container;
                match parent.checked_sub(1) {
                    Some(parent) => {
                        (cursor.container, cursor.mode) = (self.outer[parent], Mode::AfterValue);
                        self.end_value(cursor, hash(("container", entries)));
                    }
                    None => *cursor = cursor.off(),
                }
            }
            b',' => {
                self.end_entry(cursor);
                cursor.at_risk = true;
            }
            b':' => cursor.mode = Mode::BeforeValue,
            b'"' => (cursor.mode, cursor.value, cursor.repeated) = (Mode::Text, 0, false),
            _ if in_word => self.in_word(cursor, byte),
            _ => {}
        }
    }

    fn in_word(&mut self, cursor: &mut Cursor, byte: u8) {
        let start = if let Mode::Word(start) = cursor.mode { start } else { self.words.len() };
        cursor.mode = Mode::Word(start);
        self.words.push(byte);
        self.end_value(cursor, hash_word(&self.words[start..]));
    }

    fn in_string(&mut self, cursor: &mut Cursor, byte: u8) -> Option<()> {
        let mode = std::mem::replace(&mut cursor.mode, Mode::Text);
        match (mode, byte) {
            (Mode::Text, b'"') => return self.end_string(cursor),
            (Mode::Text, b'\\') => cursor.mode = Mode::Escape,
            (Mode::Escape, b'u') => cursor.mode = Mode::Hex(0, 0),
            (Mode::Escape, _) => {
                let control = b"bfnrt".iter().position(|&name| name == byte);
                self.add_to_string(cursor, control.map_or(byte, |index| b"\x08\x0C\n\r\t"[index]));
            }
            (Mode::Hex(digits, unit), _) => {
                let unit = unit << 4 | char::from(byte).to_digit(16).unwrap_or(0) as u16;
                match (digits, unit) {
                    (..3, _) => cursor.mode = Mode::Hex(digits + 1, unit),
                    (_, 0xD800..0xDC00) => cursor.high = unit,
                    _ => {
                        let units = [std::mem::take(&mut cursor.high), unit];
                        let text = String::from_utf16_lossy(&units[usize::from(units[0] == 0)..]);
                        text.bytes().for_each(|byte| self.add_to_string(cursor, byte));
                    }
                }
            }
            _ => self.add_to_string(cursor, byte),
        }
        Some(())
    }

    fn add_to_string(&mut self, cursor: &mut Cursor, byte: u8) {
        cursor.value = hash((cursor.value, byte));
        self.note_scalar(cursor);
    }

    fn end_string(&mut self, cursor: &mut Cursor) -> Option<()> {
        // No text holds this byte, so a string differs from its prefixes.
        self.add_to_string(cursor, 0xFF);
        cursor.mode = Mode::AfterValue;
        let container = &mut cursor.container;
        if container.is_object && container.key.is_none() {
            container.key = Some(cursor.value);
            return self.seen.insert(hash((container.id, cursor.value, "entry"))).then_some(());
        }
        self.end_value(cursor, cursor.value);
        Some(())
    }

    fn note_scalar(&mut self, cursor: &mut Cursor) {
        cursor.at_risk &= !self.seen.insert(cursor.value);
    }

    fn end_value(&self, cursor: &mut Cursor, value: u64) {
        let Container { id, is_object, .. } = cursor.container;
        cursor.value = value;
        cursor.repeated = !is_object && self.seen.contains(&hash((id, value, "entry")));
    }

    fn end_entry(&mut self, cursor: &mut Cursor) {
        let container = &mut cursor.container;
        if let Some(key) = container.key.take() {
            container.hash = container.hash.wrapping_add(hash((key, cursor.value)));
        } else if cursor.mode == Mode::AfterValue {
            self.seen.insert(hash((container.id, cursor.value, "entry")));
            container.hash = hash((container.hash, cursor.value));
        }
        (cursor.mode, cursor.repeated) = (Mode::BeforeValue, false);
    }
}
