//! One repair, as a row of searches. It changes nothing: it ends by saying what the turn should do.

use super::loops::{self, Loop};
use super::numbers::{is_in_number, plain};
use super::quote::{Next, Probe};
use super::search::{Found, Goal, LEAST_FOR_NO_VALUE, Search};
use super::spot::Spot;
use super::{Bend, Site, depth_of, keywords_at, spot_of};
use crate::error::Result;
use crate::quotes::QUOTE;
use crate::sampling::favourite;
use crate::turn::progress::Progress;
use crate::turn::trail::{Note, Trail, Verdict};
use crate::vocab::TokenId;

/// A value is plausible if the model gives it this much, beside its favourite. Another number or quote is
/// another fact, though an integer may be a fraction in another unit, as 3 is for 0.03. Another string is mostly another
/// spelling, and an enum's member may be all that was meant.
const LEAST_FOR_NUMBER: f32 = 0.1;
const LEAST_FOR_QUOTE: f32 = 0.1;
const LEAST_FOR_INTEGER: f32 = 0.03;
const LEAST_FOR_STRING: f32 = 1e-3;
const LEAST_FOR_MEMBER: f32 = 1e-5;

/// The most characters of a number that the model is left to write freely.
const LONGEST_NUMBER: usize = 48;

/// The most keys that are left out at one place, and the most loops that a turn goes back for.
const MOST_LEFT_OUT: usize = 3;
const MOST_LOOPS: usize = 16;

#[derive(Clone)]
pub(in crate::turn) struct Repair {
    pointer: String,
    phase: Phase,
}

#[derive(Clone)]
enum Phase {
    /// The model writes on with no mask, to show which number it means.
    Probe { site: Site, tokens: Vec<TokenId>, written: String },
    /// The same, to show what it would write in place of a quote, and after it.
    Quote(Box<Probe>),
    /// A search that goes back to the choice `kept`.
    Search { search: Box<Search>, kept: usize, offset: usize, purpose: Purpose },
}

#[derive(Clone)]
enum Purpose {
    /// To end a number that has been respelled.
    Respell(Site, String),
    /// To find a value in place of one that this keyword refuses.
    Replace(Site, &'static str),
    /// To leave that value out, or else to do this.
    LeaveOut(Box<Outcome>),
    /// To close a container in place of entries with invented quotes.
    Drop(Site, Vec<Note>),
    /// To close a loop where it began, or else where it stands.
    Close { found: Loop, is_late: bool },
}

/// What the turn does next.
#[derive(Clone)]
pub(in crate::turn) enum Outcome {
    /// It gives this repair logits.
    Wait(Box<Repair>),
    /// It goes on from where it was, and doesn't try this again until it has so many more tokens.
    Resume { tokens: usize, note: Option<Note> },
    /// It goes back to the choice `kept`, and takes these tokens.
    Rewrite { kept: usize, tokens: Vec<TokenId>, notes: Vec<Note> },
}

impl Repair {
    pub(in crate::turn) fn of_bend(trail: &Trail, bend: Bend) -> Result<Outcome> {
        let Bend { site, wanted, share } = bend;
        let progress = &trail.progress;
        let pointer = progress.transcript.outline.pointer(depth_of(progress));
        let text = progress.plan.tokenizer.decode(&[wanted]);
        let begins_number =
            text.trim_start().starts_with(|it: char| it.is_ascii_digit() || it == '-');
        let written = match spot_of(progress) {
            _ if site.is_after_comma => number_so_far(progress),
            Spot::Number => number_so_far(progress),
            Spot::Start if begins_number => "",
            _ => {
                let keyword = keywords_at(progress, depth_of(progress)).of_string();
                let least = match keyword {
                    Some(QUOTE) => LEAST_FOR_QUOTE,
                    Some("enum" | "const") => LEAST_FOR_MEMBER,
                    _ => LEAST_FOR_STRING,
                };
                return match keyword.filter(|_| !site.is_sent || share < least) {
                    None => Ok(Outcome::Resume { tokens: 1, note: None }),
                    Some(QUOTE) if !site.is_sent => follow_quote(
                        trail,
                        pointer,
                        Probe::start(trail, site)?.read(trail, Some(wanted))?,
                    ),
                    Some(keyword) => replace(trail, pointer, site, keyword, least),
                };
            }
        };
        probe(trail, pointer, site, (progress.tokens.clone(), written.into()), Some(wanted))
    }

    /// `None` if the output isn't in a loop.
    pub(in crate::turn) fn of_loop(trail: &Trail) -> Result<Option<Outcome>> {
        let Some(found) = loops::find(trail) else { return Ok(None) };
        let is_late = !trail.can_go_back(trail.index_at(found.offset)) || trail.loops >= MOST_LOOPS;
        // A container that has been sent can be closed only as its next entry begins.
        let is_in_time = !is_late || trail.can_go_back(trail.index_at(found.latest));
        is_in_time.then(|| close(trail, found, is_late)).transpose()
    }

    /// The tokens that it wants logits after.
    pub(in crate::turn) fn tokens(&self) -> &[TokenId] {
        match &self.phase {
            Phase::Probe { tokens, .. } => tokens,
            Phase::Quote(probe) => &probe.tokens,
            Phase::Search { search, .. } => &search.progress.tokens,
        }
    }

    pub(in crate::turn) fn feed(
        mut self: Box<Self>,
        trail: &Trail,
        logits: &[f32],
    ) -> Result<Outcome> {
        if let Phase::Search { search, .. } = &mut self.phase
            && search.feed(logits)?
        {
            return Ok(Outcome::Wait(self));
        }
        let Self { pointer, phase } = *self;
        let (best, kept, offset, purpose) = match phase {
            Phase::Probe { site, tokens, written } => {
                return probe(trail, pointer, site, (tokens, written), favourite(logits));
            }
            Phase::Quote(probe) => {
                return follow_quote(trail, pointer, probe.read(trail, favourite(logits))?);
            }
            Phase::Search { search, kept, offset, purpose } => (search.best, kept, offset, purpose),
        };
        let note = |verdict| Note { pointer: pointer.clone(), offset, verdict };
        let rewrite = |found: Found, verdict| Outcome::Rewrite {
            kept,
            tokens: found.branch.tokens,
            notes: vec![note(verdict)],
        };
        Ok(match (purpose, best) {
            (Purpose::Respell(site, number), None) => {
                replace_number(trail, pointer, site, &number)?
            }
            (Purpose::Replace(site, keyword), best)
                if !best.as_ref().is_some_and(|it| it.is_plausible) =>
            {
                let verdict = Verdict::Overruled(Some(keyword));
                let otherwise = match best {
                    Some(found) => rewrite(found, verdict),
                    None => Outcome::Resume { tokens: 1, note: Some(note(verdict)) },
                };
                leave_out(trail, pointer, &site, otherwise)?
            }
            (Purpose::Drop(_, notes), Some(found)) => {
                Outcome::Rewrite { kept, tokens: found.branch.tokens, notes }
            }
            (Purpose::Drop(site, _), None) => follow_quote(trail, pointer, Next::GiveUp(site))?,
            (Purpose::LeaveOut(_), Some(found)) => rewrite(found, Verdict::LeftOut),
            (Purpose::LeaveOut(otherwise), None) => *otherwise,
            (Purpose::Close { is_late: true, .. }, Some(found)) => {
                rewrite(found, Verdict::Overruled(None))
            }
            (Purpose::Close { is_late: false, .. }, Some(found)) => rewrite(found, Verdict::Closed),
            (Purpose::Close { is_late: false, found }, None)
                if trail.can_go_back(trail.index_at(found.latest)) =>
            {
                close(trail, found, true)?
            }
            (Purpose::Close { found, .. }, None) => {
                Outcome::Resume { tokens: found.tokens, note: None }
            }
            (_, Some(found)) => rewrite(found, Verdict::Replaced),
            (Purpose::Replace(..), None) => unreachable!("no value is not a plausible one"),
        })
    }
}

fn follow_quote(trail: &Trail, pointer: String, next: Next) -> Result<Outcome> {
    match next {
        Next::Read(probe) => {
            Ok(Outcome::Wait(Repair { pointer, phase: Phase::Quote(probe) }.into()))
        }
        Next::Rewrite { kept, tokens, notes } => Ok(Outcome::Rewrite { kept, tokens, notes }),
        Next::Close { site, offset, notes } => {
            search_from(trail, pointer, offset, Goal::Close("]}"), Purpose::Drop(site, notes))
        }
        Next::GiveUp(site) => replace(trail, pointer, site, QUOTE, LEAST_FOR_QUOTE),
    }
}

/// The number that the output ends in, with any comma after it.
fn number_so_far(progress: &Progress) -> &str {
    let raw = progress.transcript.raw();
    let word = super::spot::last_word(raw.strip_suffix(',').unwrap_or(raw));
    &raw[raw.len() - word.len() - usize::from(raw.ends_with(','))..]
}

/// Takes the next token that the model writes freely, and goes on if the number may.
fn probe(
    trail: &Trail,
    pointer: String,
    site: Site,
    (mut tokens, mut written): (Vec<TokenId>, String),
    next: Option<TokenId>,
) -> Result<Outcome> {
    let progress = &trail.progress;
    let whole = progress.plan.tokenizer.decode(next.as_slice());
    let text = if written.is_empty() { whole.trim_start() } else { &whole };
    let rest = text.trim_start_matches(is_in_number);
    written += &text[..text.len() - rest.len()];
    let has_room = tokens.len() < progress.plan.context_size && written.len() < LONGEST_NUMBER;
    if !text.is_empty() && rest.is_empty() && has_room {
        tokens.extend(next);
        return Ok(Outcome::Wait(
            Repair { pointer, phase: Phase::Probe { site, tokens, written } }.into(),
        ));
    }
    let so_far = if spot_of(progress) == Spot::Start && !site.is_after_comma {
        ""
    } else {
        number_so_far(progress)
    };
    let written = written.trim_end_matches(|symbol: char| !symbol.is_ascii_digit());
    // A comma or a full stop that no digit follows was never a part of the number.
    if so_far.trim_end_matches(',') == written && can_end_here(trail, &site)? {
        return Ok(Outcome::Resume { tokens: 1, note: None });
    }
    let kept = trail.index_at(site.start);
    let origin = trail.at(kept)?;
    let raw = progress.transcript.raw();
    let lead = raw.get(origin.transcript.raw().len()..raw.len() - so_far.len());
    let respelled =
        plain(written).zip(lead).filter(|_| !site.is_sent).and_then(|(number, lead)| {
            let given = progress.plan.tokenizer.spell(&[lead, &number].concat()).ok()?;
            let before = [&progress.transcript.outline.text()[..site.start], &number].concat();
            Search::new(origin, &before, Goal::Close(",]}"), &given)
        });
    let (offset, written) = (site.start, written.to_owned());
    match respelled {
        Some(search) => Ok(wait(pointer, search, kept, offset, Purpose::Respell(site, written))),
        None => replace_number(trail, pointer, site, &written),
    }
}

/// Whether the number so far is a valid one.
fn can_end_here(trail: &Trail, site: &Site) -> Result<bool> {
    let Progress { plan, constraint, .. } = &mut trail.progress.clone();
    let vocabulary = plan.tokenizer.vocabulary();
    let ends = |token| Spot::Number.content(vocabulary.text_bytes(token)).is_empty();
    Ok(site.is_after_comma
        || constraint.mask(&plan.tokenizer)?.is_none_or(|it| it.iter().any(ends)))
}

fn replace_number(trail: &Trail, pointer: String, site: Site, written: &str) -> Result<Outcome> {
    let number = plain(written).and_then(|number| number.parse().ok()).unwrap_or(f64::NAN);
    let keyword = keywords_at(&trail.progress, depth_of(&trail.progress)).against(number);
    let least = match keyword {
        QUOTE if !site.is_sent => {
            return follow_quote(trail, pointer, Next::Read(Probe::start(trail, site)?));
        }
        // The digits before a comma would pass for a number that the model has ended.
        _ if written.contains(',') => f32::INFINITY,
        "type" => LEAST_FOR_INTEGER,
        _ => LEAST_FOR_NUMBER,
    };
    replace(trail, pointer, site, keyword, least)
}

fn replace(
    trail: &Trail,
    pointer: String,
    site: Site,
    keyword: &'static str,
    least: f32,
) -> Result<Outcome> {
    if site.is_sent {
        let note = Note { pointer, offset: site.start, verdict: Verdict::Overruled(Some(keyword)) };
        return Ok(Outcome::Resume { tokens: 1, note: Some(note) });
    }
    let goal =
        Goal::Value { least, is_open_ended: matches!(keyword, "format" | "pattern" | QUOTE) };
    search_from(trail, pointer, site.start, goal, Purpose::Replace(site, keyword))
}

fn leave_out(trail: &Trail, pointer: String, site: &Site, otherwise: Outcome) -> Result<Outcome> {
    let Some(entry) = site.entry else { return Ok(otherwise) };
    let earlier =
        trail.notes().filter(|note| note.offset == entry && note.verdict == Verdict::LeftOut);
    let pointers =
        Vec::from_iter(earlier.map(|note| note.pointer.clone()).chain([pointer.clone()]));
    if pointers.len() > MOST_LEFT_OUT || !trail.can_go_back(trail.index_at(entry)) {
        return Ok(otherwise);
    }
    let (outline, depth) = (&trail.progress.transcript.outline, depth_of(&trail.progress));
    let is_optional = |last| keywords_at(&trail.progress, depth - 1).may_lack(last);
    // An invented quote is no value that the model had in mind.
    let must_go = site.is_quote && outline.path(depth).last().is_some_and(is_optional);
    let least = if must_go { 0.0 } else { LEAST_FOR_NO_VALUE };
    let goal = Goal::OtherKey { left_out: pointers, least };
    search_from(trail, pointer, entry, goal, Purpose::LeaveOut(otherwise.into()))
}

fn close(trail: &Trail, found: Loop, is_late: bool) -> Result<Outcome> {
    let (offset, goal) =
        (if is_late { found.latest } else { found.offset }, Goal::Close(found.closers));
    search_from(trail, found.pointer.clone(), offset, goal, Purpose::Close { found, is_late })
}

fn search_from(
    trail: &Trail,
    pointer: String,
    offset: usize,
    goal: Goal,
    purpose: Purpose,
) -> Result<Outcome> {
    let (kept, before) =
        (trail.index_at(offset), &trail.progress.transcript.outline.text()[..offset]);
    let search = Search::new(trail.at(kept)?, before, goal, &[]);
    Ok(search.map_or(Outcome::Resume { tokens: 1, note: None }, |it| {
        wait(pointer, it, kept, offset, purpose)
    }))
}

fn wait(pointer: String, search: Search, kept: usize, offset: usize, purpose: Purpose) -> Outcome {
    let phase = Phase::Search { search: search.into(), kept, offset, purpose };
    Outcome::Wait(Repair { pointer, phase }.into())
}
