//! The characters behind `\d`, `\w`, `\s` and `\p{…}`, and matching that ignores case.

use std::sync::LazyLock;

use regex_syntax::hir::{Class, ClassUnicode, ClassUnicodeRange, Hir, HirKind};

use crate::grammar::ir::regex::CharSet;

pub(super) fn digits() -> CharSet {
    CharSet::new([(0x30, 0x39)])
}

/// `\w` in ECMA-262, and in Python under the flag `a`.
pub(super) fn word_characters() -> CharSet {
    CharSet::new([(0x30, 0x39), (0x41, 0x5A), (0x5F, 0x5F), (0x61, 0x7A)])
}

/// ECMA-262 has no word characters outside ASCII, but most validators' engines do. This holds
/// all of theirs, and no `\b` is relied on beside one.
pub(super) fn disputed_letters() -> CharSet {
    let signs = [(0, 0xA9), (0xAB, 0xB4), (0xBB, 0xBF), (0x2010, 0x203E), (0x3000, 0x3004)];
    CharSet::new(signs.into_iter().chain([(0x1_F300, 0x1_FAFF)])).complement()
}

pub(super) fn ascii_spaces() -> CharSet {
    CharSet::new([(0x09, 0x0D), (0x20, 0x20)])
}

fn unicode_spaces(others: &str) -> CharSet {
    let singles = CharSet::of("\u{A0}\u{1680}\u{2028}\u{2029}\u{202F}\u{205F}\u{3000}");
    let quads = CharSet::new([(0x2000, 0x200A)]);
    ascii_spaces().union(&singles).union(&quads).union(&CharSet::of(others))
}

pub(super) fn ecma_spaces() -> CharSet {
    unicode_spaces("\u{FEFF}")
}

pub(super) fn python_spaces() -> CharSet {
    unicode_spaces("\u{1C}\u{1D}\u{1E}\u{1F}\u{85}")
}

// These two follow Unicode 14, as Python 3.11 does. A later Python adds the newer letters, so what
// they match here is matched there too.
pub(super) static PYTHON_DIGITS: LazyLock<CharSet> =
    LazyLock::new(|| rust_class(r"[\p{Nd}&&\p{Age=14.0}]").unwrap_or_default());
pub(super) static PYTHON_WORD: LazyLock<CharSet> =
    LazyLock::new(|| rust_class(r"[\p{L}\p{N}_&&\p{Age=14.0}]").unwrap_or_default());

/// The characters with a Unicode property, if there is one of that name.
pub(super) fn property(name: &str) -> Option<CharSet> {
    rust_class(&format!("[\\p{{{name}}}]"))
}

fn rust_class(class: &str) -> Option<CharSet> {
    match regex_syntax::parse(class).map(Hir::into_kind) {
        Ok(HirKind::Class(Class::Unicode(class))) => Some(from_class(&class)),
        Ok(HirKind::Literal(only)) => Some(CharSet::of(&String::from_utf8_lossy(&only.0))),
        _ => None,
    }
}

fn from_class(class: &ClassUnicode) -> CharSet {
    CharSet::new(class.iter().map(|range| (range.start().into(), range.end().into())))
}

/// Which letters count as the same when case is ignored.
#[derive(Clone, Copy)]
pub(super) enum Folding {
    Ascii,
    /// Unicode's simple case folding.
    Unicode,
    /// The same, but the dotted and dotless `i` of Turkish also count as `i`.
    Python,
}

/// `set`, with the other cases of its letters. This takes time in step with the size of the set.
pub(super) fn fold_case(set: &CharSet, folding: Folding) -> CharSet {
    let ranges = set.ranges().iter().filter_map(|&(low, high)| {
        Some(ClassUnicodeRange::new(char::from_u32(low)?, char::from_u32(high)?))
    });
    let mut class = ClassUnicode::new(ranges);
    let ascii = ClassUnicode::new([ClassUnicodeRange::new('\0', '\x7F')]);
    if matches!(folding, Folding::Ascii) {
        class.intersect(&ascii);
    }
    class.case_fold_simple();
    let every_i = CharSet::of("iI\u{130}\u{131}");
    match folding {
        Folding::Ascii => {
            class.intersect(&ascii);
            set.union(&from_class(&class))
        }
        Folding::Python if every_i.overlaps(set) => from_class(&class).union(&every_i),
        _ => from_class(&class),
    }
}
