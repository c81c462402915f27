//! A finite set of strings that is too large to write out as a trie: many choices, or all quotes of a source.
//!
//! Both are a sorted list of *entries*, each of which is a place in one text. For choices, an entry is a choice.
//! For a source, an entry is all that follows one place where a quote may start, so the list is a part of the
//! source's suffix array. The entries that begin with some text are then a range of the list. That range, a
//! [`Prefix`], serves as the state of an automaton, and a binary search gives the state after one more character.

pub(crate) mod words;

use std::hash::{Hash, Hasher};
use std::ops::Range;
use std::sync::Arc;

use self::words::{is_boundary, is_boundary_at};

/// Ends each source. No quote has one, since a source's whitespace has been replaced by spaces.
const END_OF_SOURCE: char = '\n';

pub(crate) struct TextIndex {
    kind: Kind,
    text: String,
    /// Where each entry begins in `text`. For choices, the end of the last one follows.
    starts: Vec<u32>,
    /// After any prefix, some member is finished by at most so many more characters.
    pub(crate) longest_rest: u32,
    /// Which bytes `text` has.
    pub(crate) has_byte: [bool; 256],
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Choices,
    Quotes,
}

impl TextIndex {
    /// The choices must have under 4 GiB together.
    pub(crate) fn of_choices(mut choices: Vec<&str>) -> Self {
        choices.sort_unstable();
        choices.dedup();
        let (text, mut starts) = (choices.concat(), Vec::with_capacity(choices.len() + 1));
        starts.push(0);
        for (at, choice) in choices.iter().enumerate() {
            starts.push(starts[at] + choice.len() as u32);
        }
        let longest = choices.iter().map(|choice| choice.len()).max().unwrap_or(0);
        Self::new(Kind::Choices, text, starts, longest)
    }

    /// The sources must have under 4 GiB together, and no whitespace but single spaces between words.
    pub(crate) fn of_quotes<'a>(sources: impl Iterator<Item = &'a str>) -> Self {
        let mut text = String::new();
        for source in sources {
            text += source;
            text.push(END_OF_SOURCE);
        }
        let (mut may_start, mut before) = (vec![false; text.len()], END_OF_SOURCE);
        let (mut word, mut longest) = (0, 0);
        for (at, symbol) in text.char_indices() {
            let is_cut = is_boundary(before, symbol);
            may_start[at] = is_cut && !symbol.is_whitespace();
            word = if is_cut { 1 } else { word + 1 };
            (longest, before) = (longest.max(word), symbol);
        }
        let mut starts = suffix::SuffixTable::new(&*text).into_parts().1.into_owned();
        starts.retain(|&start| may_start[start as usize]);
        starts.shrink_to_fit();
        Self::new(Kind::Quotes, text, starts, longest)
    }

    fn new(kind: Kind, text: String, starts: Vec<u32>, longest_rest: usize) -> Self {
        let mut has_byte = [false; 256];
        text.bytes().for_each(|byte| has_byte[usize::from(byte)] = true);
        Self { kind, text, starts, longest_rest: longest_rest as u32, has_byte }
    }

    /// How many entries it has.
    pub(crate) fn len(&self) -> u32 {
        (self.starts.len() - usize::from(self.kind == Kind::Choices)) as u32
    }

    /// One of the choices, which are sorted.
    pub(crate) fn choice(&self, at: u32) -> &str {
        &self.text[self.starts[at as usize] as usize..self.starts[at as usize + 1] as usize]
    }

    /// Those of some choices that begin with these bytes.
    #[cfg(feature = "chat")]
    pub(crate) fn starting_with(&self, start: &[u8], among: Range<u32>) -> Range<u32> {
        let first = first_where(among.clone(), |at| self.choice(at).as_bytes() >= start);
        first..first_where(first..among.end, |at| !self.choice(at).as_bytes().starts_with(start))
    }

    pub(crate) fn bytes(&self) -> usize {
        size_of::<Self>() + self.text.len() + size_of_val(&self.starts[..])
    }

    /// The state at the empty text. `None` if the set is empty.
    pub(crate) fn start(self: &Arc<Self>) -> Option<Prefix> {
        let end = self.len();
        (end > 0).then(|| Prefix { index: Arc::clone(self), first: 0, end, depth: 0 })
    }
}

/// A binary search for the first entry that passes a test which all later ones pass too.
fn first_where(mut among: Range<u32>, test: impl Fn(u32) -> bool) -> u32 {
    while !among.is_empty() {
        let middle = among.start.midpoint(among.end);
        among = if test(middle) { among.start..middle } else { middle + 1..among.end };
    }
    among.start
}

impl std::fmt::Debug for TextIndex {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("TextIndex").field("entries", &self.len()).finish_non_exhaustive()
    }
}

/// The entries from `first` to before `end`, which are all that begin with the same `depth` bytes. There is
/// at least one, so some member of the set begins with those bytes.
#[derive(Clone, Debug)]
pub(crate) struct Prefix {
    index: Arc<TextIndex>,
    first: u32,
    end: u32,
    depth: u32,
}

impl Prefix {
    pub(crate) fn index(&self) -> &Arc<TextIndex> {
        &self.index
    }

    /// How many entries it has.
    pub(crate) fn width(&self) -> usize {
        (self.end - self.first) as usize
    }

    /// Where an entry goes on in the text.
    fn place(&self, entry: u32) -> usize {
        (self.index.starts[entry as usize] + self.depth) as usize
    }

    fn rest(&self, entry: u32) -> &str {
        match self.index.kind {
            Kind::Choices => &self.index.choice(entry)[self.depth as usize..],
            Kind::Quotes => &self.index.text[self.place(entry)..],
        }
    }

    /// The rest of each choice. The quotes of a source are too many to list.
    pub(crate) fn choices(&self) -> Option<impl Iterator<Item = &str>> {
        let rests = (self.first..self.end).map(|entry| self.rest(entry));
        (self.index.kind == Kind::Choices).then_some(rests)
    }

    fn next_symbol(&self, entry: u32) -> Option<char> {
        self.rest(entry).chars().next()
    }

    /// The first entry from `from` on whose next character is `least` or a later one.
    fn seek(&self, from: u32, least: u32) -> u32 {
        first_where(from..self.end, |at| self.next_symbol(at).map(u32::from) >= Some(least))
    }

    /// Each next character from `least` on, in order, with its entries. The end of a source is among them.
    fn groups(&self, least: u32) -> impl Iterator<Item = (char, u32, u32)> {
        let mut end = self.seek(self.first, least);
        std::iter::from_fn(move || {
            let first = end;
            let symbol = self.next_symbol(Some(first).filter(|&it| it < self.end)?)?;
            end = self.seek(first + 1, u32::from(symbol) + 1);
            Some((symbol, first, end))
        })
    }

    /// Each character from `least` on that may come next, in order, with the state after it.
    pub(crate) fn edges(&self, least: u32) -> impl Iterator<Item = (char, Self)> {
        let is_text = |symbol| symbol != END_OF_SOURCE || self.index.kind == Kind::Choices;
        self.groups(least).filter(move |group| is_text(group.0)).map(|(symbol, first, end)| {
            let depth = self.depth + symbol.len_utf8() as u32;
            (symbol, Self { index: Arc::clone(&self.index), first, end, depth })
        })
    }

    /// Whether the text so far is itself in the set.
    pub(crate) fn is_member(&self) -> bool {
        match (self.index.kind, self.last_symbol()) {
            (Kind::Choices, _) => self.rest(self.first).is_empty(),
            (Kind::Quotes, None | Some(' ')) => false,
            (Kind::Quotes, Some(last)) => self.groups(0).any(|(next, ..)| is_boundary(last, next)),
        }
    }

    fn last_symbol(&self) -> Option<char> {
        self.index.text[..self.place(self.first)].chars().next_back().filter(|_| self.depth > 0)
    }

    /// The fewest bytes that finish a member. It looks at each entry.
    pub(crate) fn shortest_rest(&self) -> &str {
        if self.is_member() {
            return "";
        }
        let mut best = self.rest(self.first);
        for entry in self.first..self.end {
            let (rest, place) = (self.rest(entry), self.place(entry));
            let len = match self.index.kind {
                Kind::Choices => Some(rest.len()),
                Kind::Quotes => (1..best.len().min(rest.len())).find(|&len| {
                    rest.as_bytes()[len - 1] != b' '
                        && is_boundary_at(&self.index.text, place + len)
                }),
            };
            best = len.filter(|&len| len < best.len()).map_or(best, |len| &rest[..len]);
        }
        best
    }

    /// What decides the texts that may follow. Two quotes that end at a common place are one a suffix of the
    /// other, so if they occur equally often, they end at all the same places. A source therefore has at most two
    /// states for each character, as its suffix automaton has, and a search of all states takes linear time.
    fn identity(&self) -> (*const TextIndex, usize, usize, u32) {
        let choice = if self.index.kind == Kind::Choices { self.first } else { 0 };
        (Arc::as_ptr(&self.index), self.place(self.first), self.width(), choice)
    }
}

impl PartialEq for Prefix {
    fn eq(&self, other: &Self) -> bool {
        self.identity() == other.identity() && (self.depth == 0) == (other.depth == 0)
    }
}

impl Eq for Prefix {}

impl Hash for Prefix {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        self.identity().hash(hasher);
    }
}
