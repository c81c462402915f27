//! The quote that a model nearly wrote.
//!
//! Texts are compared by their *letters*, which are their letters and digits in lower case. So `new-york` is near
//! to `New York`. Beyond that, a long value may have a few slips, or a few words that the source lacks. Its digits
//! must stay as they are, since another number is another fact.

use std::ops::Range;

use super::Sources;
use crate::text_index::words::is_boundary;

/// One slip is allowed for each so many letters.
const LETTERS_FOR_A_SLIP: usize = 6;

/// A part of a value stands for the whole if it has this share of its letters.
const LEAST_SHARE: f32 = 0.66;

/// The most pairs of letters that are compared to count slips, for one value.
const MOST_COMPARISONS: usize = 20_000_000;

/// A text's letters, and its words.
#[derive(Default)]
struct Letters {
    all: String,
    /// Each word's place in the text, and its start in `all`.
    words: Vec<(Range<u32>, u32)>,
}

impl Letters {
    fn of(text: &str) -> Self {
        let (mut letters, mut before, mut is_open) = (Self::default(), ' ', false);
        for (at, symbol) in text.char_indices() {
            let (at, end) = (at as u32, (at + symbol.len_utf8()) as u32);
            is_open &= !is_boundary(before, symbol);
            match letters.words.last_mut().filter(|_| is_open) {
                Some((place, _)) => place.end = end,
                None if symbol.is_alphanumeric() => {
                    letters.words.push((at..end, letters.all.len() as u32));
                    is_open = true;
                }
                None => {}
            }
            letters.all.extend(symbol.to_lowercase().filter(|it| it.is_alphanumeric()));
            before = symbol;
        }
        letters
    }

    fn start(&self, word: usize) -> usize {
        self.words.get(word).map_or(self.all.len(), |&(_, start)| start as usize)
    }

    /// Where some words are in the text.
    fn place(&self, words: Range<usize>) -> Range<usize> {
        self.words[words.start].0.start as usize..self.words[words.end - 1].0.end as usize
    }

    /// The letters of some words.
    fn of_words(&self, words: Range<usize>) -> &str {
        &self.all[self.start(words.start)..self.start(words.end)]
    }

    /// The runs of words that begin with the word `first`, and have about `len` bytes of letters.
    fn runs(&self, first: usize, len: usize, slack: usize) -> impl Iterator<Item = Range<usize>> {
        let least = (self.start(first) + len).saturating_sub(slack);
        let from =
            self.words.partition_point(|&(_, start)| (start as usize) < least).max(first + 1);
        let ends = from..=self.words.len();
        ends.map(move |end| first..end)
            .take_while(move |run| self.of_words(run.clone()).len() <= len + slack)
    }

    /// The first run of words with the fewest slips, and how many it has.
    fn closest(
        &self,
        wanted: &str,
        slips: usize,
        budget: &mut usize,
    ) -> Option<(usize, Range<usize>)> {
        let digits = |text: &str| String::from_iter(text.chars().filter(|it| it.is_numeric()));
        let (initial, mut best) = (wanted.chars().next()?, None);
        let begins_alike = |&word: &usize| self.all[self.start(word)..].starts_with(initial);
        for first in (0..self.words.len()).filter(begins_alike) {
            for run in self.runs(first, wanted.len(), slips) {
                let letters = self.of_words(run.clone());
                if letters == wanted {
                    return Some((0, run));
                } else if slips > 0 && *budget > 0 {
                    *budget = budget.saturating_sub(letters.len() * wanted.len());
                    let distance = strsim::osa_distance(letters, wanted);
                    let most = best.as_ref().map_or(slips, |(best, _)| best - 1);
                    if distance <= most && digits(letters) == digits(wanted) {
                        best = Some((distance, run));
                    }
                }
            }
        }
        best
    }
}

impl Sources {
    /// The run of a source's words that is nearest to a value, if one is near.
    pub(crate) fn nearest(&self, value: &str) -> Option<&str> {
        let own = Letters::of(value);
        let sources = Vec::from_iter(self.texts.iter().map(|text| {
            let text = &*text.spaced().text;
            (text, Letters::of(text))
        }));
        let mut budget = MOST_COMPARISONS;
        let mut search = |wanted: &str, slips, (lead, tail): (&str, &str)| {
            let each = sources.iter().filter_map(|(text, letters)| {
                let (distance, run) = letters.closest(wanted, slips, &mut budget)?;
                let Range { start, end } = letters.place(run);
                let start = text[..start].strip_suffix(lead).map_or(start, str::len);
                let end = end + if text[end..].starts_with(tail) { tail.len() } else { 0 };
                Some((distance, &text[start..end]))
            });
            each.min_by_key(|&(distance, _)| distance).map(|(_, quote)| quote)
        };
        // The punctuation around the value stays, if the source has it too.
        let count = Some(own.words.len()).filter(|&count| count > 0)?;
        let Range { start, end } = own.place(0..count);
        let around = (value[..start].trim_start(), value[end..].trim_end());
        search(&own.all, own.all.chars().count() / LETTERS_FOR_A_SLIP, around).or_else(|| {
            // Words are dropped from either end, and the longest part that is left comes first.
            let parts = (1..count).flat_map(|cut| [0..cut, cut..count]);
            let mut parts = Vec::from_iter(parts.map(|words| own.of_words(words)));
            let digits = |text: &str| text.chars().filter(|it| it.is_numeric()).count();
            parts.retain(|part| part.len() as f32 >= LEAST_SHARE * own.all.len() as f32);
            parts.retain(|part| digits(part) == digits(&own.all));
            parts.sort_by_key(|part| std::cmp::Reverse(part.len()));
            parts.into_iter().find_map(|part| search(part, 0, ("", "")))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::Sources;

    #[test]
    fn a_slip_is_mended_and_another_fact_is_not() {
        let text =
            "Fly to New\nYork from Austria, with Beatles fan Joanna Kowalski, in May 2024. 東京へ";
        let sources = Sources::from_iter([("mail".into(), text.into())]);
        for (value, nearest) in [
            ("new-york", Some("New York")),
            ("Joana Kowalsky", Some("Joanna Kowalski")),
            ("in may 2024.", Some("in May 2024.")),
            ("The Beatles", Some("Beatles")),
            ("「東京」", Some("東京")),
            ("Australia", None),
            ("May 2025", None),
            ("Joanna Smithson", None),
            ("Yor", None),
            ("?", None),
        ] {
            assert_eq!(sources.nearest(value), nearest, "{value}");
        }
    }
}
