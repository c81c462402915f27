//! Passes a stream of text on, up to a marker.

/// It holds back whatever may be the start of a marker, so no part of one ever goes out.
#[derive(Clone, Default)]
pub(super) struct Cutter {
    /// The text ends before the first of these.
    stops: Vec<String>,
    /// This is left out if the text ends in it.
    suffix: String,
    /// Whether whitespace at either end is left out.
    trims: bool,
    /// The stops hold a special token, and none has come. Text that spells one stops nothing.
    awaits_token: bool,
    has_begun: bool,
    held: String,
    stopped_at: Option<String>,
    /// What came after that stop, in the same piece.
    rest: String,
}

impl Cutter {
    pub(super) fn new(stops: Vec<String>, suffix: &str) -> Self {
        Self { stops, suffix: suffix.into(), ..Self::default() }
    }

    pub(super) fn trimming(self) -> Self {
        Self { trims: true, ..self }
    }

    pub(super) fn await_token(&mut self, awaits_token: bool) {
        self.awaits_token = awaits_token;
    }

    /// The stop that has ended the text, if one has.
    pub(super) fn stopped_at(&self) -> Option<&str> {
        self.stopped_at.as_deref()
    }

    pub(super) fn take_rest(&mut self) -> String {
        std::mem::take(&mut self.rest)
    }

    pub(super) fn held_back(&self) -> usize {
        self.held.len()
    }

    /// Gives the text that is now sure.
    pub(super) fn push(&mut self, piece: &str) -> String {
        if self.stopped_at.is_some() {
            return String::new();
        }
        self.held += piece;
        // The stop that ends first wins, as it would if the text came one character at a time.
        let stops = self.stops.iter().filter(|_| !self.awaits_token);
        let found = stops.filter_map(|stop| Some((self.held.find(stop)?, stop)));
        if let Some((at, stop)) = found.min_by_key(|&(at, stop)| (at + stop.len(), at)) {
            self.stopped_at = Some(stop.clone());
            self.rest = self.held[at + stop.len()..].into();
            self.held.truncate(at);
            return self.flush();
        }
        let may_begin_marker = |&at: &usize| {
            let end = &self.held[at..];
            self.suffix.starts_with(end)
                || self.stops.iter().any(|stop| stop.starts_with(end) && stop != end)
        };
        let sure = self.held.char_indices().map(|(at, _)| at).find(may_begin_marker);
        self.release(sure.unwrap_or(self.held.len()))
    }

    /// Ends the text, and gives what was held back.
    pub(super) fn end(&mut self) -> String {
        self.held.truncate(self.held.strip_suffix(&self.suffix).unwrap_or(&self.held).len());
        self.flush()
    }

    fn flush(&mut self) -> String {
        let text = self.release(self.held.len());
        self.held.clear();
        text
    }

    fn release(&mut self, length: usize) -> String {
        let length = if self.trims { self.held[..length].trim_end().len() } else { length };
        let text: String = self.held.drain(..length).collect();
        let text = if self.trims && !self.has_begun { text.trim_start().into() } else { text };
        self.has_begun |= !text.is_empty();
        text
    }
}

#[cfg(test)]
mod tests {
    use super::Cutter;

    /// Every short text, in pieces of each size, against a search of the whole.
    #[test]
    fn the_result_is_the_same_however_the_text_is_cut() {
        let stops = ["aab", "b b"];
        let mut texts = vec![String::new()];
        for index in 0..1000 {
            let text = texts[index].clone();
            let first = (0..=text.len())
                .find_map(|end| stops.iter().find_map(|stop| text[..end].strip_suffix(stop)));
            let expected = first.unwrap_or(text.strip_suffix("ba").unwrap_or(&text));
            for (size, trims) in [(1, false), (2, false), (9, false), (1, true), (3, true)] {
                let mut cutter = Cutter::new(stops.map(String::from).into(), "ba");
                cutter.trims = trims;
                let pieces = text.as_bytes().chunks(size).map(|one| str::from_utf8(one).unwrap());
                let got =
                    pieces.map(|piece| cutter.push(piece)).collect::<String>() + &cutter.end();
                assert_eq!(got, if trims { expected.trim() } else { expected }, "{text:?}");
                assert_eq!(cutter.stopped_at().is_some(), first.is_some());
            }
            texts.extend(["a", "b", " "].map(|symbol| format!("{text}{symbol}")));
        }
    }
}
