//! Notices that the output repeats itself with no reason to.

use std::collections::HashSet;

use super::keywords_at;
use super::outline::{Container, Frame, State};
use crate::json::Json;
use crate::turn::trail::Trail;
use crate::vocab::TokenId;

/// The most tokens that are looked for as the unit of a loop, and how often it must come.
const LONGEST_PERIOD: usize = 128;
const FEWEST_REPEATS: usize = 4;

/// A loop must take a third of the token limit, within these bounds. Values with no words, such as the rows
/// of a matrix, often repeat, and so must take more.
const FEWEST_TOKENS: (usize, usize) = (48, 96);
const FEWEST_TOKENS_WITHOUT_WORDS: usize = 384;

/// A number in the prompt may be how many repeats it asks for, unless it is above this, as a year is.
const LARGEST_COUNT: usize = 200;

/// A string is being copied if the prompt has this many of its last characters.
const COPIED_CHARACTERS: usize = 32;

#[derive(Clone)]
pub(super) struct Loop {
    /// The pointer of the string or the container that loops, and the characters that close it.
    pub(super) pointer: String,
    pub(super) closers: &'static str,
    /// The offset at which it first repeats itself, and the latest at which it can be closed.
    pub(super) offset: usize,
    pub(super) latest: usize,
    /// How many tokens it has taken.
    pub(super) tokens: usize,
}

/// The last `tokens` of the output, which repeat after each `period`.
#[derive(Clone, Copy)]
struct Run {
    period: usize,
    tokens: usize,
}

impl Run {
    fn at_end(
        tokens: &[TokenId],
        fewest: usize,
        is_same: impl Fn(TokenId, TokenId) -> bool,
    ) -> Option<Self> {
        let run = |period| {
            let pairs = tokens.iter().rev().zip(tokens.iter().rev().skip(period));
            Self { period, tokens: period + pairs.take_while(|&(&a, &b)| is_same(a, b)).count() }
        };
        let mut runs = (1..=LONGEST_PERIOD.min(tokens.len() / FEWEST_REPEATS)).map(run);
        runs.find(|run| run.tokens >= fewest.max(FEWEST_REPEATS * run.period))
    }

    fn repeats(self) -> usize {
        self.tokens / self.period
    }
}

pub(super) fn find(trail: &Trail) -> Option<Loop> {
    let (progress, outline) = (&trail.progress, &trail.progress.transcript.outline);
    let fewest = (progress.plan.limit / 3).clamp(FEWEST_TOKENS.0, FEWEST_TOKENS.1);
    let tokens = &progress.result.tokens;
    if matches!(outline.state(), State::InString { .. } | State::InKey { .. }) {
        let own = &tokens[tokens.len() - trail.tokens_since(trail.index_at(outline.start()))..];
        let vocabulary = progress.plan.tokenizer.vocabulary();
        let is_digits = |token| {
            let text = vocabulary.text_bytes(token).trim_ascii_start();
            !text.is_empty() && text.iter().all(u8::is_ascii_digit)
        };
        // To count on and on is to loop too.
        if let Some(run) = Run::at_end(own, fewest, |a, b| a == b || is_digits(a) && is_digits(b)) {
            return in_string(trail, run);
        }
    }
    let run =
        Run::at_end(tokens, fewest, |a, b| a == b).filter(|_| !outline.frames().is_empty())?;
    among_entries(trail, run)
}

fn in_string(trail: &Trail, run: Run) -> Option<Loop> {
    let (progress, outline) = (&trail.progress, &trail.progress.transcript.outline);
    let (text, prompt) = (outline.text(), progress.plan.prompt_text());
    let is_key = matches!(outline.state(), State::InKey { .. });
    let depth = outline.frames().len() - usize::from(is_key);
    let unit = text[trail.offset_before(run.period)..].replace("\\n", "\n");
    let tail = text[text.char_indices().nth_back(COPIED_CHARACTERS).map_or(0, |(at, _)| at)..]
        .replace("\\n", "\n");
    let allowed = largest_count(prompt).max(occurrences(prompt, unit.trim()));
    let is_demanded =
        text.len() - outline.start() <= keywords_at(progress, depth).count("minLength") + 1;
    (run.repeats() > allowed && !prompt.contains(&tail) && !is_demanded).then(|| Loop {
        pointer: outline.pointer(depth),
        closers: "\"",
        offset: trail.offset_before(run.tokens - run.period),
        latest: text.len(),
        tokens: run.tokens,
    })
}

fn among_entries(trail: &Trail, run: Run) -> Option<Loop> {
    let (progress, outline) = (&trail.progress, &trail.progress.transcript.outline);
    let (frames, text, prompt) = (outline.frames(), outline.text(), progress.plan.prompt_text());
    let (start, recent) = (trail.offset_before(run.tokens), trail.offset_before(2 * run.period));
    let mut depth = frames.iter().position(|frame| frame.entries.last() >= Some(&recent))?;
    let (mut allowed, mut fewest) = (largest_count(prompt), 0);
    let offset = match first_repeated_entry(&frames[depth], text, start) {
        Some((offset, entry)) => {
            // A call's arguments come after its name.
            let is_call = frames[depth].kind == Container::Calls;
            let json = &entry[entry.find('{').filter(|_| is_call).unwrap_or(0)..];
            let sample = json.parse().as_ref().map(longest_leaf).unwrap_or_default();
            if !has_words(entry) {
                (allowed, fewest) = (allowed * allowed, FEWEST_TOKENS_WITHOUT_WORDS);
            }
            allowed = allowed.max(occurrences(prompt, &sample));
            offset
        }
        // Each repeat is inside the one before, so the first list that it opens stays empty.
        None => {
            let second = trail.offset_before(run.tokens - run.period);
            let first = frames.iter().position(|frame| frame.entries[0] >= second)?;
            let mut lists = (first..frames.len()).filter(|&it| frames[it].kind == Container::Array);
            depth = lists.next().unwrap_or(first);
            let offset = frames[depth].entries[0];
            if !trail.can_go_back(trail.index_at(offset)) {
                depth = lists.next_back().unwrap_or(frames.len() - 1);
            }
            offset
        }
    };
    let Frame { kind, entries, .. } = &frames[depth];
    let demanded = keywords_at(progress, depth).count("minItems");
    let offset = if demanded > 0 { offset.max(*entries.get(demanded)?) } else { offset };
    let is_between_calls = outline.state() == State::Outside;
    (run.repeats() > allowed && run.tokens >= fewest).then(|| Loop {
        pointer: outline.pointer(depth),
        closers: if *kind == Container::Calls { "" } else { "]}" },
        offset,
        latest: if is_between_calls { text.len() } else { entries[entries.len() - 1] },
        tokens: run.tokens,
    })
}

/// The offset and the text of the first entry from `start` on that is the same as an earlier one in the run.
fn first_repeated_entry<'a>(
    frame: &Frame,
    text: &'a str,
    start: usize,
) -> Option<(usize, &'a str)> {
    let mut seen = HashSet::new();
    let entries = frame.entries.windows(2).filter(|bounds| bounds[1] > start);
    let mut entries = entries.map(|it| (it[0], text[it[0]..it[1]].trim_start_matches(',')));
    entries.find(|(_, entry)| !seen.insert(*entry))
}

fn has_words(json: &str) -> bool {
    let is_word = |run: &str| !["", "true", "false", "null"].contains(&run);
    json.split(|symbol: char| !symbol.is_alphabetic()).any(is_word)
}

/// The text of a value's longest scalar, which a source that repeats the value would repeat too.
fn longest_leaf(value: &Json) -> String {
    let (mut pending, mut longest) = (vec![value], String::new());
    while let Some(value) = pending.pop() {
        pending.extend(value.children());
        let text = value.as_str().map(str::to_owned);
        let text = text.or_else(|| value.is_number().then(|| value.to_string()));
        longest = text.filter(|text| text.len() > longest.len()).unwrap_or(longest);
    }
    longest
}

fn occurrences(prompt: &str, text: &str) -> usize {
    if text.is_empty() { 0 } else { prompt.matches(text).count() }
}

fn largest_count(prompt: &str) -> usize {
    let numbers = prompt.split(|symbol: char| !symbol.is_ascii_digit());
    numbers.filter_map(|it| it.parse().ok()).filter(|&it| it <= LARGEST_COUNT).max().unwrap_or(0)
}
