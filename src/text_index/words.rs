//! Where a quote may start and end.

use std::sync::LazyLock;

use regex_syntax::hir::{Class, ClassUnicode, HirKind};

/// Scripts whose words no space sets apart. Korean is here because its particles join the word before.
const UNSPACED: &str = concat!(
    r"\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}\p{sc=Bopomofo}\p{sc=Hangul}\p{sc=Yi}ーｰ",
    r"\p{sc=Thai}\p{sc=Lao}\p{sc=Khmer}\p{sc=Myanmar}\p{sc=Tibetan}",
);

const JOINER: char = '\u{200D}';

static IN_WORD: LazyLock<ClassUnicode> =
    LazyLock::new(|| class(&format!(r"[\pL\pN\pM--[{UNSPACED}\p{{Variation_Selector}}]]")));

/// What belongs to the character before it, such as an accent or a skin tone.
static ATTACHED: LazyLock<ClassUnicode> =
    LazyLock::new(|| class(&format!(r"[\pM\p{{Emoji_Modifier}}{JOINER}]")));

fn class(pattern: &str) -> ClassUnicode {
    match regex_syntax::parse(pattern).map(|hir| hir.into_kind()) {
        Ok(HirKind::Class(Class::Unicode(class))) => class,
        _ => unreachable!("the pattern is one class"),
    }
}

fn has(class: &ClassUnicode, symbol: char) -> bool {
    let ranges = class.ranges();
    let at = ranges.partition_point(|range| range.end() < symbol);
    ranges.get(at).is_some_and(|range| range.start() <= symbol)
}

fn is_in_word(symbol: char) -> bool {
    if symbol.is_ascii() { symbol.is_ascii_alphanumeric() } else { has(&IN_WORD, symbol) }
}

/// Whether a text can be cut between these two characters without cutting a word or an accented letter.
pub(crate) fn is_boundary(before: char, after: char) -> bool {
    let is_attached = || before == JOINER || !after.is_ascii() && has(&ATTACHED, after);
    after.is_whitespace() || !(is_in_word(before) && is_in_word(after) || is_attached())
}

/// The same for a byte offset in a text, whose two ends are boundaries.
pub(crate) fn is_boundary_at(text: &str, at: usize) -> bool {
    let Some((before, after)) = text.split_at_checked(at) else { return false };
    let pair = before.chars().next_back().zip(after.chars().next());
    pair.is_none_or(|(before, after)| is_boundary(before, after))
}

#[cfg(test)]
mod tests {
    use super::is_boundary_at;

    #[test]
    fn words_stay_whole_where_the_script_has_them() {
        for pieces in [
            &["Café", " ", "27", "\"", "-", "e\u{301}te", "."][..],
            &["東", "京", "Tower", "で", "す"],
            &["नमस्ते", " ", "Привет"],
            &["👩\u{200D}💻", "👍🏽", "❤\u{FE0F}", "ok"],
        ] {
            let text = pieces.concat();
            let cuts = Vec::from_iter((0..=text.len()).filter(|&at| is_boundary_at(&text, at)));
            assert_eq!(Vec::from_iter(cuts.windows(2).map(|it| &text[it[0]..it[1]])), pieces);
        }
    }
}
