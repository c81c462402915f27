//! Proposes the next token, from the place of the output in its JSON and from the text before it.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash};

use memchr::memmem;

use super::Memory;
use crate::matcher::forward::tokenize_after;
use crate::turn::progress::Progress;
use crate::turn::values::{self, Container, State};
use crate::vocab::TokenId;

/// Text is copied from this much of the end of the prompt, and of the output.
const SEARCHED_BYTES: usize = 32 << 10;

/// The most text that is looked for, and that is tokenised to learn its first token.
const COPIED_BYTES: usize = 24;

/// Where a hint comes from. Each is counted apart.
#[derive(Clone, Copy, Debug, Hash)]
enum Kind {
    /// What came last at the same key.
    SameKey,
    /// What came last at the same depth, whatever the key.
    SameDepth,
    /// The schema's next key, or the usual end of a value.
    Schema,
    /// What follows the same text in the prompt, or earlier in the output.
    Prompt,
    Output,
}

/// What the output is at, as far as that changes how good the hints are.
#[derive(Clone, Copy, Debug, Hash, PartialEq)]
enum Place {
    Layout,
    /// Where a value is chosen.
    ValueStart,
    Key,
    /// In a scalar, with what follows its text in the prompt.
    Scalar(Sequel),
    /// In text that is not JSON, or is no copy from its start. It has the length of the match.
    Text(usize),
}

#[derive(Clone, Copy, Debug, Hash, PartialEq)]
enum Sequel {
    Unknown,
    /// It is not in the prompt, and ends in a digit or a mark, as a date or a time does halfway.
    Digits,
    /// The same value has come before, and ended here.
    End,
    SameWord,
    /// A word that begins as the value does, with a capital or a digit.
    Name,
    /// A word in small letters, after a name.
    AfterName,
    Word,
    Punctuation,
}

#[derive(Clone, Copy)]
enum Proposal {
    Token(TokenId),
    /// Whatever the memory has for this context.
    Remembered(u64),
}

#[derive(Clone)]
struct Hint {
    kind: Kind,
    place: Place,
    proposal: Proposal,
}

/// The hints for one token.
#[derive(Clone)]
pub(super) struct Situation {
    hints: Vec<Hint>,
    /// A hash of the cache salt.
    salt: u64,
    state: State,
}

impl Hint {
    /// Its chance before anything has been learnt. These are estimates, from reading a small model's extractions.
    fn prior(&self) -> f32 {
        use {Kind::*, Place::*, Sequel::*};
        match (self.place, self.kind) {
            (Text(bytes), _) => 0.1 + 0.6 * bytes as f32 / COPIED_BYTES as f32,
            (Layout, SameKey | SameDepth) => 0.95,
            (Layout, _) => 0.6,
            (ValueStart, _) => 0.7,
            (Key, SameKey) => 0.95,
            (Key, _) => 0.85,
            (Scalar(_), Output) => 0.6,
            (Scalar(SameWord), Prompt) => 0.85,
            (Scalar(Name), Prompt) => 0.8,
            (Scalar(Word), Prompt) => 0.45,
            (Scalar(_), Prompt) => 0.25,
            (Scalar(SameWord | Name | Digits), _) => 0.1,
            (Scalar(Unknown | Word), _) => 0.35,
            (Scalar(AfterName | Punctuation | End), _) => 0.65,
        }
    }
}

impl Situation {
    pub(super) fn of(progress: &Progress) -> Self {
        let outline = &progress.transcript.outline;
        let is_answer = !progress.constraint.is_before_answer();
        let state = if is_answer { outline.state() } else { State::Outside };
        let salt = hash(&progress.plan.options.cache_salt);
        let mut situation = Self { hints: Vec::new(), salt, state };
        let begun = &outline.text()[outline.start()..];
        let quoted = begun.strip_prefix('"').unwrap_or_default();
        match state {
            State::Outside => situation.copy_text(progress),
            State::InString { .. } if quoted.is_empty() => {}
            State::InString { .. } => situation.in_scalar(progress, quoted),
            State::InWord => situation.in_scalar(progress, begun),
            State::InKey { .. } => situation.in_key(progress, quoted),
            _ => situation.in_layout(progress),
        }
        situation
    }

    /// The likeliest token that the grammar allows, with its chance.
    pub(super) fn likeliest(&self, memory: &Memory, at: &mut Progress) -> Option<(TokenId, f32)> {
        let chance = |hint: &Hint| memory.chance(self.kind_of(hint), hint.prior());
        let allowed = self.allowed(memory, at).map(|(hint, token)| (token, chance(hint)));
        allowed.min_by(|a, b| b.1.total_cmp(&a.1))
    }

    pub(super) fn learn(&self, memory: &Memory, at: &mut Progress, chosen: TokenId) {
        for (hint, token) in self.allowed(memory, at) {
            memory.count(self.kind_of(hint), token == chosen);
        }
        // Other requests share the memory, so no part of a value goes into it.
        let bytes = at.plan.tokenizer.vocabulary().text_bytes(chosen);
        let is_layout = |bytes: &[u8]| bytes.iter().all(|it| b" \t\r\n\",:[]{}".contains(it));
        let is_kept = match self.state {
            State::InKey { .. } | State::BeforeKey => true,
            State::InString { .. } => bytes.starts_with(b"\"") && is_layout(bytes),
            _ => is_layout(bytes) || bytes.trim_ascii() == b"null",
        };
        for hint in self.hints.iter().filter(|_| is_kept) {
            if let Proposal::Remembered(context) = hint.proposal {
                memory.set_token(context, chosen);
            }
        }
    }

    fn allowed(
        &self,
        memory: &Memory,
        at: &mut Progress,
    ) -> impl Iterator<Item = (&Hint, TokenId)> {
        self.hints.iter().filter_map(move |hint| {
            let token = match hint.proposal {
                Proposal::Token(token) => token,
                Proposal::Remembered(context) => memory.token(context)?,
            };
            let valid = at.constraint.matcher().map_or(Ok(1), |it| it.validate(&[token]));
            valid.is_ok_and(|count| count == 1).then_some((hint, token))
        })
    }

    fn kind_of(&self, hint: &Hint) -> u64 {
        hash((self.salt, hint.kind, hint.place))
    }

    fn in_layout(&mut self, progress: &Progress) {
        let last = progress.tokens.last();
        let place =
            if self.state == State::BeforeValue { Place::ValueStart } else { Place::Layout };
        self.remember(progress, place, last);
        // The sketch of the answer, or an earlier answer, shows how the model is likely to lay it out.
        let raw = progress.transcript.raw().as_bytes();
        let layout = raw.iter().rev().take(COPIED_BYTES).take_while(|it| b" \n\t,:[{".contains(it));
        let layout = &raw[raw.len() - layout.count()..];
        let prompt = tail(progress.plan.prompt_text().as_bytes(), SEARCHED_BYTES);
        let shown: Option<&[u8]> = match (layout, self.state) {
            ([], _) if raw.is_empty() => Some(b"{\n"),
            ([], State::AfterValue) => Some(b"\n"),
            ([], _) | (_, State::AfterValue) => None,
            (b":" | b"," | [.., b' ', b' '], State::BeforeValue) => Some(b" \""),
            ([mark], _) => sequels(prompt, &[*mark]).find(|it| it.starts_with(b"\n")),
            _ => sequels(prompt, layout).next(),
        };
        self.propose(progress, Kind::Schema, place, shown);
    }

    fn in_key(&mut self, progress: &Progress, begun: &str) {
        self.remember(progress, Place::Key, begun);
        let rest = values::later_keys(progress).find_map(|key| key.strip_prefix(begun));
        let rest = rest.map(|rest| format!("{rest}\":"));
        self.propose(progress, Kind::Schema, Place::Key, rest.as_deref().map(str::as_bytes));
    }

    fn in_scalar(&mut self, progress: &Progress, value: &str) {
        let is_string = self.state != State::InWord;
        let prompt = tail(progress.plan.prompt_text().as_bytes(), SEARCHED_BYTES);
        let needle = tail(value.as_bytes(), COPIED_BYTES);
        let starts_word = |sequel: &&[u8]| {
            let before = prompt[..prompt.len() - sequel.len() - needle.len()].last();
            needle.len() < value.len() || !before.is_some_and(u8::is_ascii_alphanumeric)
        };
        let copied = sequels(prompt, needle).find(starts_word);
        let outline = &progress.transcript.outline;
        let (earlier, begun) = outline.text().as_bytes().split_at(outline.start());
        let repeated = sequels(tail(earlier, SEARCHED_BYTES), tail(begun, COPIED_BYTES)).next();
        let repeated = repeated.filter(|_| is_string);
        let repeated = repeated.and_then(|it| it.split(|&byte| byte == b'"').next());
        let place = Place::Scalar(match (copied, repeated) {
            (_, Some([])) => Sequel::End,
            (Some(sequel), _) => Sequel::of(value, sequel),
            _ if value.ends_with(char::is_alphabetic) => Sequel::Unknown,
            _ => Sequel::Digits,
        });
        self.remember(progress, place, "end");
        let is_in_list = outline.frames().last().is_some_and(|it| it.kind == Container::Array);
        let is_last = !is_in_list && values::later_keys(progress).next().is_none();
        let end = [if is_string { "\"" } else { "" }, if is_last { "\n" } else { "," }].concat();
        self.propose(progress, Kind::Schema, place, Some(end.as_bytes()));
        self.propose(progress, Kind::Prompt, place, copied);
        self.propose(progress, Kind::Output, place, repeated);
        if copied.is_none() && is_string {
            self.copy_text(progress);
        }
    }

    /// Goes on from the longest end of the output that has come before.
    fn copy_text(&mut self, progress: &Progress) {
        let raw = progress.transcript.raw().as_bytes();
        let texts = [(Kind::Output, raw), (Kind::Prompt, progress.plan.prompt_text().as_bytes())];
        for (kind, text) in texts {
            let find = |bytes: usize| {
                let needle = &raw[raw.len().checked_sub(bytes)?..];
                let sequel = sequels(tail(text, SEARCHED_BYTES), needle).find(|it| !it.is_empty());
                Some((bytes, sequel?))
            };
            if let Some((bytes, sequel)) = [COPIED_BYTES, 12, 6].into_iter().find_map(find) {
                self.propose(progress, kind, Place::Text(bytes), Some(sequel));
            }
        }
    }

    /// Adds the hints that the memory may have, where `detail` says how far the output is in its state.
    fn remember(&mut self, progress: &Progress, place: Place, detail: impl Hash) {
        let outline = &progress.transcript.outline;
        let kinds = Vec::from_iter(outline.frames().iter().rev().take(8).map(|it| it.kind));
        let next = values::later_keys(progress).next();
        let depth = hash((self.salt, self.state, kinds, next.is_some(), detail));
        let key = hash((depth, outline.tool(), outline.latest_key(), next));
        let contexts = [(Kind::SameKey, key), (Kind::SameDepth, depth)];
        for (kind, context) in contexts.into_iter().take(if place == Place::Key { 1 } else { 2 }) {
            self.hints.push(Hint { kind, place, proposal: Proposal::Remembered(context) });
        }
    }

    /// Adds the first token of a text as a hint.
    fn propose(&mut self, progress: &Progress, kind: Kind, place: Place, text: Option<&[u8]>) {
        let start = text.and_then(|text| text[..text.len().min(COPIED_BYTES)].utf8_chunks().next());
        let Some(text) = start.map(|chunk| chunk.valid()).filter(|it| !it.is_empty()) else {
            return;
        };
        let tokenizer = &progress.plan.tokenizer;
        let encode = |text: &str| tokenizer.encode_text(text).unwrap_or_default();
        let tokens = tokenize_after(tokenizer.vocabulary(), &progress.tokens, text, encode);
        let hint = |&token| Hint { kind, place, proposal: Proposal::Token(token) };
        self.hints.extend(tokens.first().map(hint));
    }
}

impl Sequel {
    fn of(value: &str, sequel: &[u8]) -> Self {
        let is_letter = |byte: &u8| byte.is_ascii_alphanumeric() || !byte.is_ascii();
        match sequel {
            [first, ..] if is_letter(first) || *first == b'_' => Self::SameWord,
            [b'-' | b'.' | b'\'' | b'@' | b':' | b'/', next, ..] if is_letter(next) => Self::Name,
            [b' ', next, ..] if is_letter(next) && !next.is_ascii_lowercase() => Self::Name,
            [b' ', ..] if !value.starts_with(char::is_lowercase) => Self::AfterName,
            [b' ', ..] => Self::Word,
            _ => Self::Punctuation,
        }
    }
}

/// The rest of a text after each occurrence of the needle, the last first.
fn sequels<'a>(text: &'a [u8], needle: &[u8]) -> impl Iterator<Item = &'a [u8]> + use<'a> {
    let length = needle.len();
    memmem::rfind_iter(text, needle).into_owned().map(move |at| &text[at + length..])
}

fn tail(text: &[u8], most: usize) -> &[u8] {
    &text[text.len().saturating_sub(most)..]
}

fn hash(value: impl Hash) -> u64 {
    BuildHasherDefault::<DefaultHasher>::new().hash_one(value)
}
