//! Repairs a value that must be a quote, and isn't.
//!
//! A mask alone turns an invented value into some other run of the source, which is junk. So when the grammar
//! refuses the model's favourite there, a [`Probe`] lets the model write on with no mask, and then edits that text.
//! It tries the quote that the model nearly wrote, and then `null`. Otherwise it cuts the entry out, and reads on to
//! the next one that can stay. An edit is made on the text as the model wrote it, in whatever notation, and counts
//! only if the grammar takes it and the outline comes out as intended.

use std::ops::Range;

use super::outline::{Container, Leaf};
use super::{
    MOST_HELD_QUOTE_TOKENS, Site, choice_before, depth_of, held_item, keywords_at, keywords_in,
};
use crate::error::Result;
use crate::json::Json;
use crate::turn::output::Utf8Stream;
use crate::turn::progress::{Forward, Progress};
use crate::turn::trail::{Note, Trail, Verdict};
use crate::turn::transcript::Transcript;
use crate::vocab::TokenId;

/// The most tokens that the model writes freely after the value, in search of an entry that can stay.
const MOST_TOKENS_AFTER: usize = 96;

/// The most entries that are cut out at one place, before the container is closed there.
const MOST_CUTS: usize = 12;

/// The longest marker that a notation has around a string, in bytes.
const LONGEST_MARKER: usize = 16;

#[derive(Clone)]
pub(super) struct Probe {
    site: Site,
    /// The prompt and the output, with what the model has written freely.
    pub(super) tokens: Vec<TokenId>,
    /// It stops reading when it has this many.
    limit: usize,
    free: Transcript,
    stream: Utf8Stream,
    /// For each length of the outline from `base` on, the length of the raw text that first reached it.
    reached: Vec<usize>,
    base: usize,
    /// How many of the outline's leaves have been looked at, if the value's own is among them.
    seen: Option<usize>,
    /// `None` if the schema requires the value.
    cut: Option<Cut>,
}

/// The entries of one container that are being cut out.
#[derive(Clone)]
struct Cut {
    /// The container's position among the open ones, and where its entries begin.
    level: usize,
    entries: Vec<usize>,
    /// Which of them go.
    dropped: Range<usize>,
    /// The choice to go back to.
    kept: usize,
    pointers: Vec<String>,
    /// Where the container ends, once it has.
    end: Option<usize>,
}

/// What a probe has come to.
pub(super) enum Next {
    /// It wants the model's next token.
    Read(Box<Probe>),
    /// The turn goes back to the choice `kept`, and takes these tokens.
    Rewrite { kept: usize, tokens: Vec<TokenId>, notes: Vec<Note> },
    /// The container should end at `offset`, without the entries that `notes` name.
    Close { site: Site, offset: usize, notes: Vec<Note> },
    /// The value can be neither mended nor left out.
    GiveUp(Site),
}

/// A change to the text, as the raw text that it gives from some choice on, and the outline that is intended.
struct Edit {
    raw: String,
    outline: String,
}

impl Probe {
    pub(super) fn start(trail: &Trail, site: Site) -> Result<Box<Self>> {
        let (progress, cut) = (&trail.progress, Cut::of(trail));
        let first = cut.as_ref().map_or_else(|| trail.index_at(site.start), |cut| cut.kept);
        let mut free = trail.at(first)?.transcript;
        free.outline.keep_leaves();
        let so_far = &progress.transcript.raw()[free.raw().len()..];
        let mut probe = Box::new(Self {
            site,
            tokens: progress.tokens.clone(),
            limit: progress.tokens.len() + MOST_HELD_QUOTE_TOKENS,
            stream: progress.stream.clone(),
            reached: vec![free.raw().len()],
            base: free.outline.text().len(),
            free,
            seen: None,
            cut,
        });
        probe.push(so_far);
        Ok(probe)
    }

    /// Gives whether the text can go on.
    fn push(&mut self, text: &str) -> bool {
        text.chars().all(|symbol| {
            let is_taken = self.free.push_answer(symbol.encode_utf8(&mut [0; 4])).is_ok();
            let outline = &self.free.outline;
            self.reached.resize(outline.text().len() - self.base + 1, self.free.raw().len());
            let begun = |cut: &&mut Cut| cut.end.is_none() && outline.text().len() > cut.offset();
            if let Some(cut) = self.cut.as_mut().filter(begun) {
                match outline.frames().get(cut.level).filter(|it| it.entries[0] == cut.entries[0]) {
                    Some(frame) => cut.entries.clone_from(&frame.entries),
                    None => cut.end = Some(outline.text().len() - 1),
                }
            }
            is_taken && !self.free.has_stopped()
        })
    }

    /// Takes the model's favourite token.
    pub(super) fn read(mut self: Box<Self>, trail: &Trail, token: Option<TokenId>) -> Result<Next> {
        let plan = &trail.progress.plan;
        let vocabulary = plan.tokenizer.vocabulary();
        let token = token.filter(|token| !vocabulary.end_tokens().contains(token));
        let text = token.and_then(|it| vocabulary.token_bytes(it)).map(|it| self.stream.push(it));
        self.tokens.extend(token);
        let goes_on = text.is_some_and(|text| self.push(&text))
            && self.tokens.len() < self.limit.min(plan.context_size);
        if token.is_none() {
            self.free.outline.end();
        }
        if self.seen.is_none() {
            let leaves = self.free.outline.leaves();
            let own = leaves.iter().position(|leaf| leaf.place.start == self.site.start);
            if own.is_none() && goes_on {
                return Ok(Next::Read(self));
            } else if let Some(rewrite) = self.mend(trail, own.map(|at| &leaves[at]))? {
                return Ok(rewrite);
            }
            self.seen = Some(own.map_or(leaves.len(), |at| at + 1));
            self.limit = self.tokens.len() + MOST_TOKENS_AFTER;
        }
        self.leave_out(trail, goes_on)
    }

    /// Puts a near quote or `null` in place of the value. With no leaf, the model has never ended the value.
    fn mend(&self, trail: &Trail, leaf: Option<&Leaf>) -> Result<Option<Next>> {
        let (kept, progress) = (trail.index_at(self.site.start), &trail.progress);
        let origin = trail.at(kept)?;
        let keywords = keywords_at(progress, depth_of(progress));
        let near = leaf.and_then(|leaf| self.nearest(progress, leaf));
        let place = leaf.map_or(self.site.start..self.outline().len(), |leaf| leaf.place.clone());
        let values = near.into_iter().chain(keywords.may_be_null().then_some(Json::Null));
        let mut edits = values.flat_map(|value| self.substitutions(&place, &value));
        Ok(edits.find_map(|edit| edit.tokens(&origin)).map(|tokens| {
            let pointer = progress.transcript.outline.pointer(depth_of(progress));
            let note = Note { pointer, offset: self.site.start, verdict: Verdict::Replaced };
            Next::Rewrite { kept, tokens, notes: vec![note] }
        }))
    }

    fn nearest(&self, progress: &Progress, leaf: &Leaf) -> Option<Json> {
        let value: Json = self.outline()[leaf.place.clone()].parse().ok()?;
        let names = keywords_in(&progress.plan, progress.transcript.outline.tool(), &leaf.pointer)
            .quote()?;
        let sources = progress.plan.sources_of(progress.transcript.outline.tool()).named(&names);
        sources.nearest(value.as_str()?).map(Json::from)
    }

    fn outline(&self) -> &str {
        self.free.outline.text()
    }

    /// The length of the raw text that first gave so much of the outline.
    fn raw_at(&self, offset: usize) -> usize {
        self.reached.get(offset.saturating_sub(self.base)).copied().unwrap_or(self.free.raw().len())
    }

    /// The ways in which the raw text might be changed, to have `value` at a scalar's place in the outline.
    fn substitutions(&self, place: &Range<usize>, value: &Json) -> Vec<Edit> {
        let (raw, own) = (self.free.raw(), &self.outline()[place.clone()]);
        let (from, end) = (self.raw_at(place.start), self.raw_at(place.end));
        // A notation either has the characters as they are, or has escapes between quotes of one byte.
        let parsed = own.parse::<Json>().ok();
        let plain = parsed.as_ref().and_then(Json::as_str).unwrap_or(own);
        let as_is = raw[from..end].rfind(plain).map(|at| from + at..from + at + plain.len());
        let escaped = self.raw_at(place.start + 1)..end - usize::from(parsed.is_some());
        let json = value.to_string();
        let spellings = match value.as_str() {
            Some(text) => {
                vec![json[1..json.len() - 1].into(), text.into(), text.replace('\'', "\\'")]
            }
            None => vec![json.clone(), "None".into()],
        };
        let mut edits = Vec::new();
        for inside in [Some(escaped), as_is].into_iter().flatten() {
            let Some((before, after)) = raw.get(..inside.start).zip(raw.get(inside.end..)) else {
                continue;
            };
            // For `null`, the markers around the string go too.
            let widths = 0..=if value.is_null() { LONGEST_MARKER.min(before.len()) } else { 0 };
            let markers = widths.rev().filter_map(|width| before.get(before.len() - width..));
            for marker in markers.filter(|marker| after.is_empty() || after.starts_with(marker)) {
                let before = &before[..before.len() - marker.len()];
                let after = after.get(marker.len()..).unwrap_or_default();
                edits.extend(spellings.iter().map(|spelling| Edit {
                    raw: [before, spelling, after].concat(),
                    outline: [&self.outline()[..place.start], &json].concat(),
                }));
            }
        }
        edits
    }

    /// Looks at the entries that have come since, for one that can follow those before the cut.
    fn leave_out(mut self: Box<Self>, trail: &Trail, goes_on: bool) -> Result<Next> {
        let Some(mut cut) = self.cut.take() else { return Ok(Next::GiveUp(self.site)) };
        let (progress, kept) = (&trail.progress, cut.kept);
        let is_here = |note: &&Note| note.offset == cut.offset();
        let mut may_go_on = trail.notes().filter(is_here).count() < MOST_CUTS;
        let leaves = self.free.outline.leaves();
        for leaf in &leaves[self.seen.replace(leaves.len()).unwrap_or_default()..] {
            let entry = cut.entries.partition_point(|&it| it <= leaf.place.start).saturating_sub(1);
            if entry < cut.dropped.end || cut.end.is_some_and(|end| leaf.place.start > end) {
                continue;
            } else if !may_go_on {
                break;
            }
            let origin = trail.at(kept)?;
            let splice = |edit| self.without(&cut, edit).iter().find_map(|it| it.tokens(&origin));
            if let Some(tokens) = splice(self.up_to(leaf.place.end, self.free.raw().len())) {
                return Ok(Next::Rewrite { kept, tokens, notes: cut.notes() });
            }
            let near = self.nearest(progress, leaf);
            let mut edits = near.iter().flat_map(|near| self.substitutions(&leaf.place, near));
            if let Some(tokens) = edits.find_map(splice) {
                cut.pointers.extend(cut.key_pointer(progress, leaf));
                return Ok(Next::Rewrite { kept, tokens, notes: cut.notes() });
            } else if entry == cut.dropped.end && cut.takes(progress, leaf) {
                cut.pointers.extend(cut.key_pointer(progress, leaf));
                cut.dropped.end += 1;
                continue;
            }
            // The value is left to the mask, and to a repair of its own.
            match splice(self.up_to(leaf.place.start, self.raw_at(leaf.place.start))) {
                Some(tokens) => return Ok(Next::Rewrite { kept, tokens, notes: cut.notes() }),
                None => may_go_on = false,
            }
        }
        if may_go_on && goes_on && cut.end.is_none() {
            self.cut = Some(cut);
            return Ok(Next::Read(self));
        }
        // What is left has no scalars, as an empty list has none.
        let rest = cut.end.map(|end| self.without(&cut, self.up_to(end, self.raw_at(end))));
        let origin = trail.at(kept)?;
        Ok(match rest.iter().flatten().filter(|_| may_go_on).find_map(|it| it.tokens(&origin)) {
            Some(tokens) => Next::Rewrite { kept, tokens, notes: cut.notes() },
            None => Next::Close { site: self.site, offset: cut.offset(), notes: cut.notes() },
        })
    }

    /// The text as it is, with so much of its outline and of its raw text.
    fn up_to(&self, outline: usize, raw: usize) -> Edit {
        Edit { raw: self.free.raw()[..raw].into(), outline: self.outline()[..outline].into() }
    }

    /// The ways to make the same edit, with the dropped entries cut out too. There are none if no entry follows.
    fn without(&self, cut: &Cut, Edit { raw, outline }: Edit) -> Vec<Edit> {
        let (from, to) = (cut.offset(), cut.entries.get(cut.dropped.end).copied());
        let Some(to) = to.filter(|&to| to < outline.len()) else { return Vec::new() };
        let (before, is_first) = (&raw[..self.raw_at(from)], cut.dropped.start == 0);
        // A number is known to have ended only once the comma after it has come.
        let comma = usize::from(raw[..self.raw_at(to)].ends_with(','));
        let mut rest = &raw[self.raw_at(to) - comma..];
        if let Some(entry) = rest.strip_prefix(',').filter(|_| is_first) {
            rest = entry.strip_prefix(' ').unwrap_or(entry);
        }
        let outline = [&outline[..from], &outline[to + usize::from(is_first)..]].concat();
        // The tool parser may have read into the dropped entry before it knew that one begins.
        let starts =
            (0..=LONGEST_MARKER).filter_map(|it| before.get(..before.len().checked_sub(it)?));
        starts.map(|start| Edit { raw: [start, rest].concat(), outline: outline.clone() }).collect()
    }
}

impl Cut {
    /// The entry that the latest value is in, or else the list's item around that, if either may be left out.
    fn of(trail: &Trail) -> Option<Self> {
        let (progress, outline) = (&trail.progress, &trail.progress.transcript.outline);
        let own = depth_of(progress).checked_sub(1)?;
        let may_go = |&level: &usize| {
            outline
                .path(level + 1)
                .last()
                .is_some_and(|last| keywords_at(progress, level).may_lack(last))
        };
        let item = held_item(trail).filter(|&level| level + 1 == own);
        let level = Some(own).filter(may_go).or(item.filter(may_go))?;
        let entries = outline.frames()[level].entries.clone();
        let last = entries.iter().rposition(|&entry| entry <= outline.start())?;
        let pointers = vec![outline.pointer(level + 1)];
        let kept = choice_before(trail, entries[last]);
        let cut = Self { level, entries, dropped: last..last + 1, kept, pointers, end: None };
        trail.can_go_back(kept).then_some(cut)
    }

    fn offset(&self) -> usize {
        self.entries[self.dropped.start]
    }

    fn is_in_list(&self, progress: &Progress) -> bool {
        progress.transcript.outline.frames()[self.level].kind == Container::Array
    }

    /// The pointer of a later leaf, if its entry has a key. A list's items all come to the place of the first.
    fn key_pointer(&self, progress: &Progress, leaf: &Leaf) -> Option<String> {
        (!self.is_in_list(progress)).then(|| leaf.pointer.clone())
    }

    /// Whether an entry goes too, if its first leaf is refused.
    fn takes(&self, progress: &Progress, leaf: &Leaf) -> bool {
        let keywords =
            keywords_in(&progress.plan, progress.transcript.outline.tool(), &leaf.pointer);
        let container = progress.transcript.outline.pointer(self.level);
        let key = leaf.pointer.strip_prefix(&container).and_then(|rest| rest.strip_prefix('/'));
        let is_optional = key.filter(|key| !key.contains('/')).is_some_and(|key| {
            let key = crate::json::unescape_key(key);
            keywords_at(progress, self.level).may_lack(super::outline::Segment::Key(&key))
        });
        keywords.quote().is_some()
            && !keywords.may_be_null()
            && (self.is_in_list(progress) || is_optional)
    }

    fn notes(&self) -> Vec<Note> {
        let (offset, verdict) = (self.offset(), Verdict::LeftOut);
        self.pointers.iter().map(|it| Note { pointer: it.clone(), offset, verdict }).collect()
    }
}

impl Edit {
    /// The tokens that lead from `origin` to the intended outline, if the grammar takes them.
    fn tokens(&self, origin: &Progress) -> Option<Vec<TokenId>> {
        let (tokenizer, text) =
            (&origin.plan.tokenizer, self.raw.strip_prefix(origin.transcript.raw())?);
        let follow = |tokens: Result<Vec<TokenId>>| {
            let (mut progress, mut tokens) = (origin.clone(), tokens.ok()?);
            for (count, &token) in (1..).zip(&tokens) {
                progress.accept(token, Forward::None).ok()?;
                if progress.transcript.outline.text().starts_with(&self.outline) {
                    tokens.truncate(count);
                    return Some(tokens);
                }
            }
            // The tool parser holds a word back until something follows it.
            progress.transcript.push_answer(",").ok()?;
            progress.transcript.outline.text().starts_with(&self.outline).then_some(tokens)
        };
        // The last token may go on past the value, in a way that the grammar refuses.
        let ends = text.char_indices().rev().take(8).map(|(at, last)| at + last.len_utf8());
        ends.map(|end| &text[..end]).find_map(|text| {
            follow(tokenizer.encode_markup(text)).or_else(|| follow(tokenizer.spell(text)))
        })
    }
}
