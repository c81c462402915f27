//! The classes of characters that long runs of tokens are made of.

use std::ops::RangeInclusive;

/// A set of characters that many terminals treat alike. If a terminal does, it allows or refuses
/// thousands of tokens without looking at each.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum CharClass {
    /// Most characters that a JSON string can hold without an escape. Left out are the ranges with
    /// Unicode spaces or line ends, which a pattern's `.` or `\S` refuses, and ranges that few
    /// tokens use.
    Plain,
    Letters,
    Lower,
    Upper,
    Digits,
    NonAscii,
    /// The commonest letters beyond ASCII. Both `\p{L}` and `\w` have them all.
    NonAsciiLetters,
    /// Those and the letters of ASCII, as in `für`.
    AllLetters,
}

/// The bytes allowed at each position of one character.
type Spelling = &'static [RangeInclusive<u8>];

const TAIL: RangeInclusive<u8> = 0x80..=0xBF;
const PLAIN: &[Spelling] = &[
    &[0x20..=0x21],
    &[0x23..=0x5B],
    &[0x5D..=0x7E],
    &[0xC2..=0xC2, 0xA1..=0xBF],
    &[0xC3..=0xDF, TAIL],
    &[0xE0..=0xE0, 0xA0..=0xBF, TAIL],
    &[0xE1..=0xE1, 0x80..=0x99, TAIL],
    &[0xE1..=0xE1, 0x9B..=0xBF, TAIL],
    &[0xE2..=0xE2, 0x80..=0x80, 0x8B..=0xA7],
    &[0xE2..=0xE2, 0x82..=0xBF, TAIL],
    &[0xE3..=0xE3, 0x80..=0x80, 0x81..=0xBF],
    &[0xE3..=0xE3, 0x81..=0xBF, TAIL],
    &[0xE4..=0xEC, TAIL, TAIL],
    &[0xED..=0xED, 0x80..=0x9F, TAIL],
    &[0xEF..=0xEF, 0xBC..=0xBF, TAIL],
    &[0xF0..=0xF0, 0x90..=0xBF, TAIL, TAIL],
];

const ALL_LETTERS: &[Spelling] = &[
    &[b'a'..=b'z'],
    &[b'A'..=b'Z'],
    // Latin
    &[0xC3..=0xC3, 0x80..=0x96],
    &[0xC3..=0xC3, 0x98..=0xB6],
    &[0xC3..=0xC3, 0xB8..=0xBF],
    &[0xC4..=0xC9, TAIL],
    &[0xE1..=0xE1, 0xB8..=0xBB, TAIL],
    // Greek and Cyrillic
    &[0xCE..=0xCE, 0x91..=0xA1],
    &[0xCE..=0xCE, 0xA3..=0xBF],
    &[0xCF..=0xCF, 0x80..=0x8E],
    &[0xD0..=0xD1, TAIL],
    // Hebrew and Arabic
    &[0xD7..=0xD7, 0x90..=0xAA],
    &[0xD8..=0xD8, 0xA0..=0xBF],
    &[0xD9..=0xD9, 0x80..=0x8A],
    &[0xD9..=0xD9, 0xB1..=0xBF],
    &[0xDA..=0xDA, TAIL],
    &[0xDB..=0xDB, 0x80..=0x93],
    // Thai, without its combining marks
    &[0xE0..=0xE0, 0xB8..=0xB8, 0x81..=0xB0],
    &[0xE0..=0xE0, 0xB8..=0xB8, 0xB2..=0xB3],
    &[0xE0..=0xE0, 0xB9..=0xB9, 0x80..=0x86],
    // Kana
    &[0xE3..=0xE3, 0x81..=0x81, 0x81..=0xBF],
    &[0xE3..=0xE3, 0x82..=0x82, 0x80..=0x96],
    &[0xE3..=0xE3, 0x82..=0x82, 0xA1..=0xBF],
    &[0xE3..=0xE3, 0x83..=0x83, 0x80..=0xBA],
    &[0xE3..=0xE3, 0x83..=0x83, 0xBC..=0xBF],
    // Han and Hangul
    &[0xE4..=0xE4, 0xB8..=0xBF, TAIL],
    &[0xE5..=0xE9, TAIL, TAIL],
    &[0xEA..=0xEA, 0xB0..=0xBF, TAIL],
    &[0xEB..=0xEC, TAIL, TAIL],
    &[0xED..=0xED, 0x80..=0x9D, TAIL],
];

/// Whether a byte of UTF-8 is not the first of its character.
pub(crate) fn continues_character(byte: u8) -> bool {
    TAIL.contains(&byte)
}

impl CharClass {
    pub(crate) const ALL: [Self; 8] = [
        Self::Plain,
        Self::Letters,
        Self::Lower,
        Self::Upper,
        Self::Digits,
        Self::NonAscii,
        Self::NonAsciiLetters,
        Self::AllLetters,
    ];

    /// The UTF-8 byte sequences of the class's characters.
    pub(crate) fn spellings(self) -> &'static [Spelling] {
        match self {
            Self::Plain => PLAIN,
            Self::Letters => &[&[b'a'..=b'z'], &[b'A'..=b'Z']],
            Self::Lower => &[&[b'a'..=b'z']],
            Self::Upper => &[&[b'A'..=b'Z']],
            Self::Digits => &[&[b'0'..=b'9']],
            Self::NonAscii => &PLAIN[3..],
            Self::NonAsciiLetters => &ALL_LETTERS[2..],
            Self::AllLetters => ALL_LETTERS,
        }
    }

    /// The subclasses to try where a terminal doesn't treat all of this class alike.
    pub(crate) fn finer(self) -> &'static [Self] {
        match self {
            Self::Plain => &[Self::Letters, Self::Digits, Self::AllLetters, Self::NonAscii],
            Self::AllLetters => &[Self::Letters, Self::NonAsciiLetters],
            Self::Letters => &[Self::Lower, Self::Upper],
            _ => &[],
        }
    }

    /// The length in characters of a text that is wholly of this class.
    pub(crate) fn run_len(self, text: &[u8]) -> Option<usize> {
        let mut rest = text;
        let mut len = 0;
        while !rest.is_empty() {
            let fits = |spelling: &&Spelling| {
                spelling.len() <= rest.len()
                    && spelling.iter().zip(rest).all(|(range, byte)| range.contains(byte))
            };
            rest = &rest[self.spellings().iter().find(fits)?.len()..];
            len += 1;
        }
        (len > 0).then_some(len)
    }
}
