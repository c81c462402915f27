//! Reads the JSON inside a guarded container, and notices values that repeat.
//!
//! Values are compared by a 64-bit hash of their meaning, so key order, escapes and the spelling
//! of numbers don't matter. A collision could refuse a new value, but never let a repeat through.
//! Integers are compared exactly. Other numbers are compared as `f64`, since two that round alike
//! are equal to most readers.

mod shape;

use std::hash::{BuildHasher, Hash};

use foldhash::quality::FixedState;
use indexmap::IndexSet;
use rustc_hash::FxBuildHasher;

pub(crate) use self::shape::Shape;

/// Whether a byte can be part of a *word*: a number, `true`, `false` or `null`.
pub(crate) fn is_word_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'-' | b'+' | b'.')
}

fn hash(value: impl Hash) -> u64 {
    FixedState::default().hash_one(value)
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

/// Logs of the values in a text so far. Each matcher has its own, outside any cache.
///
/// A [`Cursor`] records how long the logs were, and [`Tracker::push`] first truncates them to those lengths. So
/// any push from a cursor, even to try a byte out, *invalidates every later cursor*. That cursor and the
/// earlier ones stay usable. A depth-first search may therefore backtrack freely, but a cursor that is to be
/// kept must be computed last.
#[derive(Clone, Debug, Default)]
pub(crate) struct Tracker {
    /// The hashes of each item or key with its container, of each prefix of a string, of each
    /// number or word, and of each container's history.
    seen: IndexSet<u64, FxBuildHasher>,
    /// A snapshot of the enclosing container, taken at each opening bracket.
    outer: Vec<Container>,
    /// The text of numbers and words.
    words: Vec<u8>,
    /// A hash for each finished item or key of an outermost guarded container.
    outermost: Vec<u64>,
}

#[derive(Clone, Copy, Debug, Default)]
struct Lengths {
    seen: usize,
    outer: usize,
    words: usize,
    outermost: usize,
}

/// An array or object that is open.
#[derive(Clone, Copy, Debug, Default)]
struct Container {
    /// The index of its parent in [`Tracker::outer`], unless it is the outermost guarded container.
    parent: Option<usize>,
    /// A number that no other container in the text has.
    id: usize,
    is_object: bool,
    /// The hash of its entries so far.
    hash: u64,
    /// In an object, the key whose value is being read.
    key: Option<u64>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
enum Mode {
    /// Outside all guarded containers. The tracker then gets no bytes.
    #[default]
    Off,
    BeforeValue,
    AfterValue,
    /// In a number, `true`, `false` or `null` that starts at this index of [`Tracker::words`].
    Word(usize),
    /// In a string.
    Text,
    /// After a backslash.
    Escape,
    /// In a `\u` escape: the number of digits read, and their value.
    Hex(u8, u16),
}

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Cursor {
    lengths: Lengths,
    container: Container,
    mode: Mode,
    /// The hash of the value that is being read, or was just read.
    value: u64,
    /// The first half of a surrogate pair, or 0.
    high: u16,
    is_repeat: bool,
    may_repeat: bool,
    follows_new_entry: bool,
    /// The commas so far, at any depth.
    entries: u32,
    /// The bytes of the outermost container's open entry, and of its longest one.
    entry_len: u32,
    longest_entry: u32,
}

impl Cursor {
    /// Whether the text is inside a guarded container.
    pub(crate) fn is_on(&self) -> bool {
        self.mode != Mode::Off
    }

    /// In a string, and not in the middle of an escape.
    pub(crate) fn in_text(&self) -> bool {
        self.mode == Mode::Text
    }

    /// The hash of the open string so far.
    pub(crate) fn open_text(&self) -> Option<u64> {
        self.in_string().then_some(self.value)
    }

    pub(crate) fn in_string(&self) -> bool {
        matches!(self.mode, Mode::Text | Mode::Escape | Mode::Hex(..))
    }

    /// Whether the array item that ends here, if one does, equals an earlier one.
    pub(super) fn is_repeat(&self) -> bool {
        self.is_repeat
    }

    /// Whether an open entry may still equal an earlier one. True from a comma until the entry is new.
    pub(crate) fn may_repeat(&self) -> bool {
        self.may_repeat
    }

    /// True between a comma and the next entry, if nothing before the comma can still become a repeat.
    pub(super) fn follows_new_entry(&self) -> bool {
        self.follows_new_entry
    }

    /// If a string or number is open as an array's item, a hash of that array's id and the text so far.
    pub(super) fn scalar_item(&self) -> Option<u64> {
        let mode = if let Mode::Word(_) = self.mode { Mode::Word(0) } else { self.mode };
        let is_open = (self.in_string() || mode == Mode::Word(0)) && !self.container.is_object;
        is_open.then(|| hash((self.container.id, mode, self.value, self.high)))
    }

    /// A hash of the innermost container and its finished entries.
    pub(super) fn history(&self) -> u64 {
        hash((self.container.id, self.container.hash, "history"))
    }

    /// An upper bound on the number of finished entries in any open container.
    pub(crate) fn entries(&self) -> u32 {
        self.entries
    }

    /// An upper bound on the bytes of any entry in any open container.
    pub(crate) fn longest_entry(&self) -> u32 {
        self.longest_entry
    }

    /// Stops reading, as when the text turns out not to be in a guarded container after all.
    pub(crate) fn off(self) -> Self {
        Self { lengths: self.lengths, ..Self::default() }
    }

    /// Replaces the open string's text with a placeholder that no other string starts with.
    pub(crate) fn anonymous(self) -> Self {
        Self { value: 1, ..self }
    }

    /// A number that looks random, and differs from entry to entry and from byte to byte.
    pub(super) fn noise(&self) -> u64 {
        hash((self.entries, self.entry_len))
    }

    /// A hash that is the same for two spellings of the same JSON so far.
    pub(super) fn meaning(&self) -> u64 {
        let Container { parent, hash: entries, key, .. } = self.container;
        hash((parent, entries, key, self.mode, self.value, self.high))
    }

    /// Reads a byte of the open string, other than its closing quote. Calls `added` after each byte that this
    /// adds to the string's value.
    fn read_in_string(&mut self, byte: u8, mut added: impl FnMut(&mut Self)) {
        let mut add = |cursor: &mut Self, byte| {
            cursor.value = Shape::extended(cursor.value, byte);
            added(cursor);
        };
        match (std::mem::replace(&mut self.mode, Mode::Text), byte) {
            (Mode::Text, b'\\') => self.mode = Mode::Escape,
            (Mode::Escape, b'u') => self.mode = Mode::Hex(0, 0),
            (Mode::Escape, _) => {
                let control = b"bfnrt".iter().position(|&name| name == byte);
                add(self, control.map_or(byte, |index| b"\x08\x0C\n\r\t"[index]));
            }
            (Mode::Hex(digits, unit), _) => {
                let unit = unit << 4 | char::from(byte).to_digit(16).unwrap_or(0) as u16;
                match (digits, unit) {
                    (..3, _) => self.mode = Mode::Hex(digits + 1, unit),
                    (_, 0xD800..0xDC00) => self.high = unit,
                    _ => {
                        let units = [std::mem::take(&mut self.high), unit];
                        let text = String::from_utf16_lossy(&units[usize::from(units[0] == 0)..]);
                        text.bytes().for_each(|byte| add(self, byte));
                    }
                }
            }
            _ => add(self, byte),
        }
    }
}

impl Tracker {
    /// Moves the cursor past `byte`. `None` if that repeats an object's key, since readers of JSON disagree
    /// on what such an object means.
    ///
    /// The tracker doesn't check the syntax, which is the parser's job. If the cursor is off, `byte`
    /// must be an opening bracket.
    pub(super) fn push(&mut self, cursor: &mut Cursor, byte: u8) -> Option<()> {
        let Lengths { seen, outer, words, outermost } = cursor.lengths;
        debug_assert!(
            seen <= self.seen.len() && outer <= self.outer.len() && words <= self.words.len(),
            "a push from an earlier cursor has invalidated this one"
        );
        debug_assert!(cursor.is_on() || matches!(byte, b'[' | b'{'));
        self.seen.truncate(seen);
        self.outer.truncate(outer);
        self.words.truncate(words);
        self.outermost.truncate(outermost);
        cursor.entry_len = cursor.entry_len.saturating_add(1);
        cursor.longest_entry = cursor.longest_entry.max(cursor.entry_len);
        if cursor.in_text() && byte == b'"' {
            self.end_string(cursor)?;
        } else if cursor.in_string() {
            cursor.read_in_string(byte, |cursor| self.note_scalar(cursor));
        } else {
            self.between_strings(cursor, byte);
        }
        cursor.lengths = Lengths {
            seen: self.seen.len(),
            outer: self.outer.len(),
            words: self.words.len(),
            outermost: self.outermost.len(),
        };
        Some(())
    }

    /// The hashes of the entries of outermost guarded containers that were finished between two cursors.
    pub(crate) fn entries_between(&self, from: Cursor, to: Cursor) -> &[u64] {
        &self.outermost[from.lengths.outermost..to.lengths.outermost]
    }

    /// The hashes that were first seen between two cursors, including each new prefix of a string.
    pub(crate) fn values_between(&self, from: Cursor, to: Cursor) -> impl Iterator<Item = u64> {
        self.seen[from.lengths.seen..to.lengths.seen].iter().copied()
    }

    /// Whether the text up to `cursor` has had this hash: of a finished word, of a prefix of a string, or of a
    /// [history](Cursor::history) at some comma.
    pub(crate) fn has_had(&self, cursor: Cursor, hash: u64) -> bool {
        self.seen.get_index_of(&hash).is_some_and(|index| index < cursor.lengths.seen)
    }

    /// Whether a word is open, and no open entry repeats anything if the word ends here. That holds if the word
    /// is new, or is an item of the outermost array that is no repeat.
    pub(super) fn ends_new_item(&self, cursor: Cursor) -> bool {
        let Container { parent, is_object, .. } = cursor.container;
        matches!(cursor.mode, Mode::Word(_))
            && (!cursor.is_repeat && parent.is_none() && !is_object
                || !self.has_had(cursor, cursor.value))
    }

    fn between_strings(&mut self, cursor: &mut Cursor, byte: u8) {
        let in_word = is_word_byte(byte);
        cursor.follows_new_entry &= byte.is_ascii_whitespace();
        if matches!(cursor.mode, Mode::Word(_)) && !in_word {
            self.note_scalar(cursor);
            cursor.mode = Mode::AfterValue;
        }
        match byte {
            b'[' | b'{' => {
                self.outer.push(cursor.container);
                let (id, is_object) = (self.outer.len(), byte == b'{');
                let parent = cursor.is_on().then_some(id - 1);
                cursor.container =
                    Container { parent, id, is_object, hash: byte.into(), key: None };
                (cursor.mode, cursor.is_repeat) = (Mode::BeforeValue, false);
            }
            b']' | b'}' => {
                self.end_entry(cursor);
                let Container { parent, hash: entries, .. } = cursor.container;
                match parent {
                    Some(parent) => {
                        (cursor.container, cursor.mode) = (self.outer[parent], Mode::AfterValue);
                        self.end_value(cursor, hash(("container", entries)));
                    }
                    None => *cursor = cursor.off(),
                }
            }
            b',' => {
                self.end_entry(cursor);
                self.seen.insert(cursor.history());
                cursor.follows_new_entry = !cursor.may_repeat || cursor.container.parent.is_none();
                cursor.may_repeat = true;
                cursor.entries = cursor.entries.saturating_add(1);
                if cursor.container.parent.is_none() {
                    cursor.entry_len = 0;
                }
            }
            b':' => cursor.mode = Mode::BeforeValue,
            b'"' => (cursor.mode, cursor.value, cursor.is_repeat) = (Mode::Text, 0, false),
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

    fn end_string(&mut self, cursor: &mut Cursor) -> Option<()> {
        // UTF-8 has no such byte, so the whole string gets another hash than the same text as a prefix.
        cursor.value = Shape::extended(cursor.value, 0xFF);
        self.note_scalar(cursor);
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
        cursor.may_repeat &= !self.seen.insert(cursor.value);
    }

    fn end_value(&self, cursor: &mut Cursor, value: u64) {
        let Container { id, is_object, .. } = cursor.container;
        cursor.value = value;
        cursor.is_repeat = !is_object && self.seen.contains(&hash((id, value, "entry")));
    }

    fn end_entry(&mut self, cursor: &mut Cursor) {
        let container = &mut cursor.container;
        if container.parent.is_none() && cursor.mode == Mode::AfterValue {
            self.outermost.push(hash((container.id, container.key.unwrap_or(cursor.value))));
        }
        if let Some(key) = container.key.take() {
            container.hash = container.hash.wrapping_add(hash((key, cursor.value)));
        } else if cursor.mode == Mode::AfterValue {
            self.seen.insert(hash((container.id, cursor.value, "entry")));
            container.hash = hash((container.hash, cursor.value));
        }
        (cursor.mode, cursor.is_repeat) = (Mode::BeforeValue, false);
    }
}

#[cfg(test)]
mod tests {
    use super::{Cursor, Tracker};

    fn read(tracker: &mut Tracker, from: Cursor, text: &str) -> Option<Cursor> {
        text.bytes()
            .try_fold(from, |mut cursor, byte| tracker.push(&mut cursor, byte).map(|()| cursor))
    }

    fn cursor_after(text: &str) -> Option<Cursor> {
        read(&mut Tracker::default(), Cursor::default(), text)
    }

    #[test]
    fn an_item_repeats_if_it_means_the_same() {
        for (text, is_repeat) in [
            (r#"["a", "\u0061""#, true),
            (r#"["a", "ab""#, false),
            ("[100, 1.0e2", true),
            ("[9007199254740992, 9007199254740993", false),
            ("[9007199254740993, 900719925474099.30e1", true),
            (r#"[{"a": 1, "b": []}, {"b": [], "a": 1}"#, true),
            ("[[1, 2], [2, 1]", false),
            ("[1, [1", false),
        ] {
            assert_eq!(cursor_after(text).unwrap().is_repeat(), is_repeat, "{text}");
        }
    }

    #[test]
    fn a_repeated_key_is_refused_in_its_own_object_only() {
        assert!(cursor_after(r#"[{"a": 1, "a""#).is_none());
        assert!(cursor_after(r#"[{"a": 1}, {"a": {"a""#).is_some());
    }

    #[test]
    fn an_item_may_repeat_until_it_holds_something_new() {
        let may_repeat = |text| cursor_after(text).unwrap().may_repeat();
        assert!(!may_repeat(r#"["ab""#) && may_repeat(r#"["ab","#) && may_repeat(r#"["ab","a"#));
        assert!(!may_repeat(r#"["ab","ac"#) && !may_repeat(r#"["ab","a""#));
    }

    #[test]
    fn it_stops_at_the_end_of_the_outermost_container() {
        assert!(cursor_after("[[1]").unwrap().is_on() && !cursor_after("[[1]]").unwrap().is_on());
    }

    #[test]
    fn bytes_that_were_only_tried_leave_no_trace() {
        let mut tracker = Tracker::default();
        let kept = read(&mut tracker, Cursor::default(), r#"["a","#).unwrap();
        read(&mut tracker, kept, r#""b",[1],"#).unwrap();
        assert!(!read(&mut tracker, kept, r#""b""#).unwrap().is_repeat());
        assert!(read(&mut tracker, kept, r#""a""#).unwrap().is_repeat());
    }

    #[test]
    #[cfg(debug_assertions)]
    #[should_panic = "invalidated"]
    fn a_push_invalidates_later_cursors() {
        let mut tracker = Tracker::default();
        let earlier = read(&mut tracker, Cursor::default(), "[").unwrap();
        let later = read(&mut tracker, earlier, r#""abc","#).unwrap();
        read(&mut tracker, earlier, "1");
        read(&mut tracker, later, "1");
    }
}
