//! Keeps the mask from spoiling JSON values that the model knows.
//!
//! A mask looks one token ahead, so it can take over in the middle of a value: a model that has begun
//! `"15 March` under `format: date` is made to go on with `1531-03-15`. Such a value is *bent*. A [`Repair`]
//! goes back to its start, and [searches](search) among whole values. It also ends [`loops`].
//!
//! [`outline`] says where the output is, [`keywords`] what the schema says there, and [`spot`] what the
//! model's logits say.

mod keywords;
mod loops;
mod numbers;
mod outline;
mod repair;
mod search;
mod spot;

use self::keywords::Keywords;
pub(super) use self::outline::Outline;
use self::outline::{Container, State};
pub(super) use self::repair::{Outcome, Repair};
use self::spot::{Opinion, Spot};
use super::progress::Progress;
use super::trail::Trail;
use crate::error::Result;
use crate::sampling::LogProbabilities;
use crate::vocab::TokenId;

/// A value can be repaired until it and its key have this many tokens. A stream holds those back.
const MOST_HELD_TOKENS: usize = 64;

/// The probability from which the model's likeliest token is its clear choice.
const CLEAR_CHOICE: f32 = 0.3;

/// A value that could still be repaired.
#[derive(Clone)]
pub(super) struct Site {
    /// The offsets of its entry, unless it is the root, and of itself.
    entry: Option<usize>,
    start: usize,
    /// It is a number that has been followed by a comma, which may be between its thousands.
    is_after_comma: bool,
}

/// The model's clear choice, which the grammar refuses.
#[derive(Clone)]
pub(super) struct Bend {
    site: Site,
    pub(super) wanted: TokenId,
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
        let site = Self {
            entry: entries.nth(is_after_comma.into()),
            start: outline.start(),
            is_after_comma,
        };
        let is_short = trail.tokens_since(trail.index_at(site.first())) < MOST_HELD_TOKENS;
        is_short.then_some(site)
    }

    fn first(&self) -> usize {
        self.entry.unwrap_or(self.start)
    }
}

/// The earliest choice that a repair of the latest value could go back to.
pub(super) fn first_held_choice(trail: &Trail) -> Option<usize> {
    Site::of(trail).map(|site| trail.index_at(site.first()))
}

/// Looks for a bend in the logits for the next token.
pub(super) fn find_bend(trail: &mut Trail, logits: &[f32]) -> Result<Option<Bend>> {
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
    let (Some(mask), Some(wanted)) =
        (by_grammar.as_ref().or(within_budget.as_deref()), crate::sampling::favourite(logits))
    else {
        return Ok(None);
    };
    if mask.is_allowed(wanted) || plan.tokenizer.suppression.has(wanted) {
        return Ok(None);
    }
    let vocabulary = plan.tokenizer.vocabulary();
    let text = vocabulary.text_bytes(wanted);
    let is_bent = match spot {
        _ if site.is_after_comma => text.first().is_some_and(u8::is_ascii_digit),
        Spot::Literal => false,
        Spot::Number if text == b"," => true,
        _ => spot.is_bent(wanted, mask, vocabulary),
    };
    let is_clear = LogProbabilities::new(logits, None)?.of(wanted).exp() >= CLEAR_CHOICE;
    let is_fixed = || keywords_at(&trail.progress, depth_of(&trail.progress)).is_fixed();
    Ok((is_bent && is_clear && !is_fixed()).then_some(Bend { site, wanted }))
}

/// The token to take in place of one that was picked. If the grammar refuses the model's clear choice only for
/// what follows the value, as with `",` after the last key, the likeliest allowed token may go on with the
/// value. One that ends it as the model meant to is taken instead.
pub(super) fn as_meant(
    progress: &mut Progress,
    logits: &[f32],
    picked: TokenId,
) -> Result<TokenId> {
    let spot = spot_of(progress);
    let Progress { plan, constraint, .. } = progress;
    if !matches!(spot, Spot::String | Spot::Number) || !plan.options.repairs() {
        return Ok(picked);
    }
    let (mask, wanted) = (constraint.mask(&plan.tokenizer)?, crate::sampling::favourite(logits));
    let Some((mask, wanted)) = mask.zip(wanted).filter(|(mask, it)| !mask.is_allowed(*it)) else {
        return Ok(picked);
    };
    let content = |token| spot.content(plan.tokenizer.vocabulary().text_bytes(token));
    // A number that the model wants to go on with has been a bend, or has turned out to end here.
    let meant = if spot == Spot::Number { &[] } else { content(wanted) };
    if content(picked) == meant
        || LogProbabilities::new(logits, None)?.of(wanted).exp() < CLEAR_CHOICE
    {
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
