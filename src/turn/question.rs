//! Typed questions about a text, which any chat model answers with probabilities.

use std::collections::HashMap;
use std::sync::Arc;

use super::Generation;
use crate::chat::Message;
use crate::error::{Error, ErrorKind, Result};
use crate::grammar::Grammar;

/// The model's answer is begun for it, so that an option comes next, and no prose.
const OPENING: &str = "{\"answer\": \"";

/// The same for options that come before the text. Of five wordings, this picked best among 77 labels.
const LABEL_OPENING: &str = "Label: `";

/// More options than this, if they are also longer than the text, come before it, where requests share them.
const MOST_AFTER_TEXT: usize = 12;

/// A question with a fixed set of answers, for [`Request::decide`](super::Request::decide). A clone is cheap.
///
/// ```no_run
/// use tokenmask::llama::{Generator, Model, Question, Request};
///
/// let team = Question::choice("Which team should handle this?", [("billing", None), ("shipping", None)])?;
/// let angry = Question::yes_or_no("Is the customer angry?", None, None)?;
/// let mut generator = Generator::new(&Model::load("model.gguf")?)?;
/// let answers = generator.decide(Request::prompt("I was charged twice!"), &[team, angry])?;
/// println!("{} and {:.2}", answers[0].label, answers[1].probabilities[0]);
/// # Ok::<(), tokenmask::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Question {
    instructions: Arc<str>,
    /// What the model writes for each, and its description.
    options: Arc<[(String, Option<String>)]>,
    is_scale: bool,
    pub(super) grammar: Grammar,
}

/// The answer to a [`Question`]. Nothing is sampled for it.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Decision {
    /// For each option, in the question's order. They add up to 1, and each is right to within 0.001.
    pub probabilities: Vec<f64>,
    /// The position of the likeliest option.
    pub index: usize,
    /// Its label.
    pub label: String,
    /// The mean of the positions, weighted by their probabilities. This is the answer on a scale.
    pub score: f64,
    /// From 0, if the options are equally likely, to 1. On a scale, a neighbour takes less away than a far level.
    pub confidence: f64,
    /// The probability that the model gives any of the options at all. If it is low, none of them fits.
    pub unscaled_total: f64,
}

/// How much of its options a question shows, from the most to the least.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Listing {
    Full,
    Labels,
    Nothing,
}

impl Question {
    /// One of some options, each with its label and perhaps a description. A label may have any length.
    ///
    /// # Errors
    ///
    /// [`ErrorKind::InvalidArgument`] if there is no option, or a label is empty or repeated.
    pub fn choice<'a>(
        instructions: &str,
        options: impl IntoIterator<Item = (&'a str, Option<&'a str>)>,
    ) -> Result<Self> {
        let owned = |(label, description): (&str, Option<&str>)| {
            (label.to_owned(), description.filter(|it| !it.is_empty()).map(str::to_owned))
        };
        let options: Arc<[_]> = options.into_iter().map(owned).collect();
        let invalid = |message| Error::new(ErrorKind::InvalidArgument, message);
        if options.is_empty() || options.iter().any(|(label, _)| label.is_empty()) {
            return Err(invalid("a question needs options, and each needs a label"));
        }
        let grammar = Grammar::choice(options.iter().map(|(label, _)| label))?;
        if grammar.choices.as_ref().is_some_and(|it| (it.len() as usize) < options.len()) {
            return Err(invalid("two options have the same label"));
        }
        Ok(Self { instructions: instructions.into(), options, is_scale: false, grammar })
    }

    /// A level on a scale. The levels are as the options of a [choice](Self::choice), the lowest first.
    ///
    /// # Errors
    ///
    /// As for [`Question::choice`].
    pub fn score<'a>(
        instructions: &str,
        levels: impl IntoIterator<Item = (&'a str, Option<&'a str>)>,
    ) -> Result<Self> {
        Ok(Self { is_scale: true, ..Self::choice(instructions, levels)? })
    }

    /// A [choice](Self::choice) of `yes` and then `no`, perhaps with what each means.
    ///
    /// # Errors
    ///
    /// [`ErrorKind::Cancelled`] under a [`Cancel`](crate::Cancel).
    pub fn yes_or_no(instructions: &str, yes: Option<&str>, no: Option<&str>) -> Result<Self> {
        Self::choice(instructions, [("yes", yes), ("no", no)])
    }

    fn lists_first(&self, messages: &[Message]) -> bool {
        let text: usize = messages.iter().flat_map(Message::texts).map(str::len).sum();
        let own = self.options.iter().map(|it| it.0.len() + it.1.as_ref().map_or(0, String::len));
        self.options.len() > MOST_AFTER_TEXT && own.sum::<usize>() > text
    }

    /// How the answer begins after this conversation.
    pub(super) fn opening(&self, messages: &[Message]) -> &'static str {
        if self.lists_first(messages) { LABEL_OPENING } else { OPENING }
    }

    /// The conversation with the question in it.
    pub(super) fn add_to(&self, messages: &[Message], listing: Listing) -> Vec<Message> {
        let is_described = listing == Listing::Full && self.options.iter().any(|it| it.1.is_some());
        let is_plain = !is_described && self.options.iter().all(|it| !it.0.contains([',', '\n']));
        let item = |(label, description): &(String, Option<String>)| match description {
            _ if is_plain => label.clone(),
            Some(description) if is_described => format!("\n- {label}: {description}"),
            _ => format!("\n- {label}"),
        };
        let items =
            Vec::from_iter(self.options.iter().map(item)).join(if is_plain { ", " } else { "" });
        let order = if self.is_scale { ", from lowest to highest" } else { "" };
        let list = format!("{order}:{}{items}", if is_plain { " " } else { "" });
        let (is_first, instructions) = (self.lists_first(messages), &self.instructions);
        let mut messages = messages.to_vec();
        let paragraph = match listing {
            Listing::Nothing => instructions.to_string(),
            _ if is_first => {
                Message::add_to_system(&mut messages, format!("Possible labels{list}"));
                format!("{instructions}\nAnswer with the label that fits best.")
            }
            _ => format!("{instructions}\nPossible answers{list}"),
        };
        match messages.last_mut().filter(|last| last.role() == "user") {
            Some(last) => last.append(&paragraph),
            None => messages.push(Message::user(paragraph)),
        }
        messages
    }

    /// Reads the result of a request that has [asked](super::Request::decide) this question.
    ///
    /// # Errors
    ///
    /// [`ErrorKind::InvalidArgument`] for the result of another request, or of one that was cancelled.
    pub fn decision(&self, generation: &Generation) -> Result<Decision> {
        let found = generation.choices.iter().map(|it| (&it.text, it.probability));
        let found: HashMap<_, _> = found.collect();
        let each = self.options.iter().map(|(label, _)| found.get(label).copied());
        let probabilities: Vec<f64> = each.collect::<Option<_>>().ok_or_else(|| {
            Error::new(ErrorKind::InvalidArgument, "the result has no answer to this question")
        })?;
        let (pairs, count) = (|| probabilities.iter().enumerate(), probabilities.len() as f64);
        let index = pairs().min_by(|a, b| b.1.total_cmp(a.1)).map_or(0, |(index, _)| index);
        let (doubt, most_doubt) = if self.is_scale {
            let from_middle =
                pairs().map(|(at, _)| (at as f64 - (count - 1.0) / 2.0).abs() / count);
            (pairs().map(|(at, it)| it * at.abs_diff(index) as f64).sum(), from_middle.sum())
        } else {
            (1.0 - probabilities[index], 1.0 - 1.0 / count)
        };
        Ok(Decision {
            index,
            label: self.options[index].0.clone(),
            score: pairs().map(|(at, share)| share * at as f64).sum(),
            confidence: (1.0 - doubt / most_doubt.max(f64::EPSILON)).clamp(0.0, 1.0),
            unscaled_total: generation.choices.iter().map(|it| it.unscaled).sum::<f64>().min(1.0),
            probabilities,
        })
    }
}
