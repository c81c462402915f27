//! The texts that a value with `x-quote` is taken from, and where in them a value is.

#[cfg(feature = "chat")]
mod find;
#[cfg(feature = "chat")]
mod nearest;
pub(crate) mod numbers;

use std::sync::{Arc, OnceLock};

#[cfg(feature = "chat")]
pub use self::find::Span;
use crate::json::Json;
use crate::text_index::TextIndex;

/// The keyword that makes a value a quote, and the field at a schema's root that has the sources.
pub(crate) const QUOTE: &str = "x-quote";
pub(crate) const SOURCE: &str = "x-source";

/// Named texts. Clones share what is worked out from them.
#[derive(Clone, Default)]
pub(crate) struct Sources {
    texts: Vec<Arc<Text>>,
    index: Arc<OnceLock<Arc<TextIndex>>>,
}

struct Text {
    name: String,
    original: String,
    spaced: OnceLock<Spaced>,
}

/// A text with one space for each run of whitespace, and none at its ends.
struct Spaced {
    text: String,
    /// Each offset from which the original is further ahead than before, with the offset in the original.
    #[cfg_attr(not(feature = "chat"), expect(dead_code, reason = "only results have offsets"))]
    shifts: Vec<(usize, usize)>,
}

impl Text {
    fn spaced(&self) -> &Spaced {
        self.spaced.get_or_init(|| {
            let (mut text, mut shifts) = (String::new(), vec![(0, 0)]);
            for word in self.original.split_whitespace() {
                text.extend((!text.is_empty()).then_some(' '));
                let original = word.as_ptr().addr() - self.original.as_ptr().addr();
                if shifts.last().is_some_and(|(at, other)| other - at != original - text.len()) {
                    shifts.push((text.len(), original));
                }
                text += word;
            }
            Spaced { text, shifts }
        })
    }
}

impl Sources {
    pub(crate) fn push(&mut self, name: String, original: String) {
        self.texts.push(Arc::new(Text { name, original, spaced: OnceLock::new() }));
        self.index = Arc::default();
    }

    /// Reads the value of `x-source`: a text, a list of texts, or an object of them. `None` for any other.
    pub(crate) fn read(value: &Json) -> Option<Self> {
        let named: Vec<_> = match value {
            Json::Array(texts) => (0..).map(|at| format!("{SOURCE}[{at}]")).zip(texts).collect(),
            Json::Object(texts) => texts.iter().map(|(name, text)| (name.clone(), text)).collect(),
            text => vec![(SOURCE.into(), text)],
        };
        named.into_iter().map(|(name, text)| Some((name, text.as_str()?.to_owned()))).collect()
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.texts.is_empty()
    }

    /// The size of the texts.
    pub(crate) fn bytes(&self) -> usize {
        self.iter().map(|(_, text)| text.len()).sum()
    }

    /// Each name with its text.
    pub(crate) fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        self.texts.iter().map(|text| (&*text.name, &*text.original))
    }

    /// Those that have one of the names, or all if there are no names.
    pub(crate) fn named(&self, names: &[&str]) -> Self {
        let texts = self.texts.iter().filter(|it| names.is_empty() || names.contains(&&*it.name));
        Self { texts: texts.cloned().collect(), index: Arc::default() }
    }

    /// The strings that are quotes.
    pub(crate) fn index(&self) -> &Arc<TextIndex> {
        let texts = self.texts.iter().map(|text| &*text.spaced().text);
        self.index.get_or_init(|| TextIndex::of_quotes(texts).into())
    }

    /// Appends bytes that tell these sources from all others.
    pub(crate) fn write_key(&self, out: &mut Vec<u8>) {
        for part in self.iter().flat_map(|(name, text)| [name, text]) {
            // UTF-8 has no such byte, and nor has the key of a JSON value at its end.
            out.extend([0xFF, 0xFF]);
            out.extend_from_slice(part.as_bytes());
        }
    }
}

impl FromIterator<(String, String)> for Sources {
    fn from_iter<I: IntoIterator<Item = (String, String)>>(texts: I) -> Self {
        let mut sources = Self::default();
        texts.into_iter().for_each(|(name, text)| sources.push(name, text));
        sources
    }
}

impl std::fmt::Debug for Sources {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_list().entries(self.iter().map(|(name, _)| name)).finish()
    }
}

/// The names in a value of `x-quote`. `true` has none, and stands for all sources. `None` if it is malformed or `false`.
pub(crate) fn names_in(value: &Json) -> Option<Vec<&str>> {
    match value {
        Json::Bool(true) => Some(Vec::new()),
        Json::Array(names) if !names.is_empty() => names.iter().map(Json::as_str).collect(),
        name => Some(vec![name.as_str()?]),
    }
}

/// Whether any part of a schema is a quote.
pub(crate) fn is_in(schema: &Json) -> bool {
    let mut pending = vec![schema];
    while let Some(part) = pending.pop() {
        if names_in(&part[QUOTE]).is_some() {
            return true;
        }
        pending.extend(part.children());
    }
    false
}
