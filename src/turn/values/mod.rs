//! Keeps the mask from spoiling JSON values that the model knows.
//!
//! A mask looks one token ahead, so it can take over in the middle of a value: a model that has begun
//! `"15 March` under `format: date` is made to go on with `1531-03-15`. Such a value is *bent*. A [`Repair`]
//! goes back to its start, and [searches](search) among whole values. It also ends [`loops`], and mends a
//! [`quote`] that the model has invented.
//!
//! [`outline`] says where the output is, [`keywords`] what the schema says there, and [`spot`] what the
//! model's logits say.

mod keywords;
mod loops;
mod numbers;
mod outline;
mod quote;
mod repair;
mod search;
mod spot;

use std::cell::OnceCell;

use self::keywords::Keywords;
use self::outline::Frame;
pub(super) use self::outline::{Container, Outline, State};
pub(super) use self::repair::{Outcome, Repair};
use self::spot::{Opinion, Spot};
use super::plan::Plan;
use super::progress::Progress;
use super::trail::Trail;
use crate::error::Result;
use crate::mask::TokenMask;
use crate::sampling::{LogProbabilities, favourite, likeliest};
use crate::vocab::TokenId;

/// A value can be repaired until it and its key have this many tokens. A stream holds those back.
const MOST_HELD_TOKENS: usize = 64;
/// A quote may be a passage.
const MOST_HELD_QUOTE_TOKENS: usize = 256;

/// The probability from which the model's likeliest token is its clear choice.
const CLEAR_CHOICE: f32 = 0.3;

/// A value that the mask can bend.
#[derive(Clone)]
pub(super) struct Site {
    /// The offsets of its entry, unless it is the root, and of itself.
    entry: Option<usize>,
    start: usize,
    /// It is a number that has been followed by a comma, which may be between its thousands.
    is_after_comma: bool,
    is_quote: bool,
    /// It is too long to have been held back, so it can only be overruled.
    is_sent: bool,
}

/// The model's clear choice, which the grammar refuses.
#[derive(Clone)]
pub(super) struct Bend {
    site: Site,
    pub(super) wanted: TokenId,
    /// The probability of the likeliest allowed token, beside that one's.
    share: f32,
}

fn spot_of(progress: &Progress) -> Spot {
    Spot::of(&progress.transcript.outline, progress.transcript.raw())
}

/// What the schema says of the latest value inside the first `depth` containers.
fn keywords_at(progress: &Progress, depth: usize) -> Keywords<'_> {
    let outline = &progress.transcript.outline;
    let root = progress.plan.schema_of(outline.tool());
    root.map(|root| Keywords::at(root, outline.path(depth))).unwrap_or_default()
}

/// The same for a value in a tool's arguments or else in the answer, by its pointer in the result.
pub(super) fn keywords_in<'a>(
    plan: &'a Plan,
    tool: Option<(Option<&str>, &str)>,
    pointer: &str,
) -> Keywords<'a> {
    let inner =
        pointer.split_once("/arguments").filter(|_| tool.is_some()).map_or(pointer, |it| it.1);
    plan.schema_of(tool).map(|root| Keywords::at_pointer(root, inner)).unwrap_or_default()
}

/// The keys that the schema declares after the innermost object's latest one.
pub(super) fn later_keys(progress: &Progress) -> impl Iterator<Item = &str> {
    let latest = progress.transcript.outline.latest_key().into_iter();
    latest.flat_map(|(depth, key)| keywords_at(progress, depth).keys_after(key))
}

fn depth_of(progress: &Progress) -> usize {
    progress.transcript.outline.frames().len()
}

/// Whether the output is inside a number, which the model may want to go on with.
pub(super) fn is_in_number(progress: &Progress) -> bool {
    spot_of(progress) == Spot::Number
}

/// Whether the output is inside a value that the mask can bend.
pub(super) fn is_in_restricted_value(progress: &Progress) -> bool {
    match spot_of(progress) {
        Spot::String => keywords_at(progress, depth_of(progress)).of_string().is_some(),
        spot => spot == Spot::Number,
    }
}

impl Site {
    /// The value that the output is in or comes to next, unless that is free text.
    fn of(trail: &Trail) -> Option<Self> {
        let (progress, outline) = (&trail.progress, &trail.progress.transcript.outline);
        let frame = outline.frames().last().filter(|frame| frame.kind != Container::Calls);
        let mut entries = frame.into_iter().flat_map(|frame| frame.entries.iter().rev().copied());
        let before_comma = progress.transcript.raw().strip_suffix(',').unwrap_or_default();
        let is_after_comma = outline.state() == State::BeforeKey
            && before_comma.ends_with(|it: char| it.is_ascii_digit());
        match outline.state() {
            _ if progress.constraint.is_before_answer() || !progress.plan.options.repairs() => {
                return None;
            }
            State::Outside | State::AfterValue => return None,
            State::InString { .. } if !is_in_restricted_value(progress) => return None,
            _ => {}
        }
        let (entry, start) = (entries.nth(is_after_comma.into()), outline.start());
        let is_quote = is_at_quote(progress);
        let most = if is_quote { MOST_HELD_QUOTE_TOKENS } else { MOST_HELD_TOKENS };
        let is_sent = trail.tokens_since(trail.index_at(entry.unwrap_or(start))) >= most;
        Some(Self { entry, start, is_after_comma, is_quote, is_sent })
    }
}

fn is_at_quote(progress: &Progress) -> bool {
    progress.plan.has_quotes && keywords_at(progress, depth_of(progress)).quote().is_some()
}

/// The level of the innermost list whose open item is an object, if a missing quote could still take that item out.
fn held_item(trail: &Trail) -> Option<usize> {
    let (plan, frames) = (&trail.progress.plan, trail.progress.transcript.outline.frames());
    let is_item = |it: &[Frame]| (it[0].kind, it[1].kind) == (Container::Array, Container::Object);
    let level = frames.windows(2).rposition(is_item).filter(|_| plan.has_quotes)?;
    let tokens = trail.tokens_since(trail.index_at(*frames[level].entries.last()?));
    (plan.options.repairs() && tokens < MOST_HELD_QUOTE_TOKENS).then_some(level)
}

/// The earliest choice that a repair of the latest value could go back to.
pub(super) fn first_held_choice(trail: &Trail) -> Option<usize> {
    let frames = trail.progress.transcript.outline.frames();
    let item = held_item(trail).and_then(|level| frames[level].entries.last().copied());
    let own = || Site::of(trail).filter(|it| !it.is_sent).map(|it| it.entry.unwrap_or(it.start));
    item.or_else(own).map(|offset| choice_before(trail, offset))
}

/// The choice from which the entry at an offset can be written in another way. A tool format may begin its first
/// argument before the parser gives the bracket, so where quotes may be cut out, the bracket is taken back too.
fn choice_before(trail: &Trail, entry: usize) -> usize {
    let Progress { plan, transcript, .. } = &trail.progress;
    let is_first = plan.has_quotes && transcript.outline.text()[..entry].ends_with('{');
    trail.index_at(entry - usize::from(is_first))
}

/// One row of logits, with what has been worked out of the model's own wish.
pub(super) struct Wish<'a> {
    logits: &'a [f32],
    favourite: OnceCell<Option<TokenId>>,
    is_clear: OnceCell<bool>,
}

impl<'a> Wish<'a> {
    pub(super) fn new(logits: &'a [f32]) -> Self {
        Self { logits, favourite: OnceCell::new(), is_clear: OnceCell::new() }
    }

    /// The model's favourite, if the mask refuses it.
    fn refused_by(&self, mask: &TokenMask) -> Option<TokenId> {
        self.favourite.get_or_init(|| favourite(self.logits)).filter(|&it| !mask.is_allowed(it))
    }

    fn is_clear(&self, favourite: TokenId) -> bool {
        let all = || LogProbabilities::new(self.logits, None);
        *self.is_clear.get_or_init(|| all().is_ok_and(|it| it.of(favourite).exp() >= CLEAR_CHOICE))
    }
}

/// Looks for a bend in the logits for the next token.
pub(super) fn find_bend(trail: &mut Trail, wish: &Wish<'_>) -> Result<Option<Bend>> {
    let is_at_value = trail.progress.transcript.outline.is_at_value();
    let Some(site) = Site::of(trail).filter(|site| is_at_value || site.is_after_comma) else {
        return Ok(None);
    };
    if trail.progress.result.overruled_at.is_some() || trail.is_settled(site.start) {
        return Ok(None);
    }
    let (spot, by_grammar) = (spot_of(&trail.progress), trail.progress.mask_before_budget()?);
    let Progress { plan, constraint, .. } = &mut trail.progress;
    let within_budget = constraint.mask(&plan.tokenizer)?;
    let Some(mask) = by_grammar.as_ref().or(within_budget.as_deref()) else { return Ok(None) };
    let Some(wanted) = wish.refused_by(mask).filter(|&it| !plan.tokenizer.suppression.has(it))
    else {
        return Ok(None);
    };
    let vocabulary = plan.tokenizer.vocabulary();
    let text = vocabulary.text_bytes(wanted);
    let is_bent = match spot {
        _ if site.is_after_comma => text.first().is_some_and(u8::is_ascii_digit),
        Spot::Literal => false,
        Spot::Number if text == b"," => true,
        // A model that wants `null` has no quote in mind.
        Spot::Start if site.is_quote && text.trim_ascii().starts_with(b"n") => true,
        _ => spot.is_bent(wanted, mask, vocabulary),
    };
    // However unsure a model is of a value that it invents, what the mask would make of it is worse.
    if !is_bent || !(site.is_quote || wish.is_clear(wanted)) {
        return Ok(None);
    }
    let logit = |token: TokenId| wish.logits[token as usize];
    let share = (logit(likeliest(wish.logits, mask).unwrap_or(wanted)) - logit(wanted)).exp();
    let is_fixed = keywords_at(&trail.progress, depth_of(&trail.progress)).is_fixed();
    Ok((!is_fixed).then_some(Bend { site, wanted, share }))
}

/// The token to take in place of one that was picked. If the grammar refuses the model's clear choice only for
/// what follows the value, as with `",` after the last key, the likeliest allowed token may go on with the
/// value. One that ends it as the model meant to is taken instead.
pub(super) fn as_meant(
    progress: &mut Progress,
    wish: &Wish<'_>,
    picked: TokenId,
) -> Result<TokenId> {
    let (spot, is_quote, logits) = (spot_of(progress), is_at_quote(progress), wish.logits);
    let Progress { plan, constraint, .. } = progress;
    if !matches!(spot, Spot::String | Spot::Number) || !plan.options.repairs() {
        return Ok(picked);
    }
    let Some(mask) = constraint.mask(&plan.tokenizer)? else { return Ok(picked) };
    let Some(wanted) = wish.refused_by(&mask) else { return Ok(picked) };
    let content = |token| spot.content(plan.tokenizer.vocabulary().text_bytes(token));
    // A number that the model wants to go on with has been a bend, or has turned out to end here.
    let meant = if spot == Spot::Number { &[] } else { content(wanted) };
    if content(picked) == meant || !(is_quote || wish.is_clear(wanted)) {
        return Ok(picked);
    }
    let is_unwanted =
        |token| plan.options.logit_bias.iter().any(|&(it, bias)| it == token && bias < 0.0);
    let same = mask.iter().filter(|&token| content(token) == meant && !is_unwanted(token));
    let logit = |token: &TokenId| logits[*token as usize];
    Ok(same
        .filter(|it| logit(it).is_finite())
        .max_by(|a, b| logit(a).total_cmp(&logit(b)))
        .unwrap_or(picked))
}

/// How far the model agrees with the next token, as a probability. It is 1 outside values.
pub(super) fn agreement(progress: &Progress, logits: &[f32], token: TokenId) -> Result<f32> {
    if !progress.transcript.outline.is_at_value() || progress.constraint.is_before_answer() {
        return Ok(1.0);
    }
    let vocabulary = progress.plan.tokenizer.vocabulary();
    Ok(Opinion::new(spot_of(progress), logits, vocabulary)?.agreement(token))
}
