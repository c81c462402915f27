//! Thinking first, for a model that has no markers for reasoning.
//!
//! Such a turn has two plans. In the first the model answers freely, and all that it writes is reasoning. The
//! second has that in its prompt, as the model's message, and then asks for the answer.

use super::Generation;
use super::plan::Plan;
use super::request::Options;
use crate::chat::{Message, Tokenizer};
use crate::error::{ErrorKind, Result};
use crate::grammar::Reasoning;

/// Text may take a few more tokens in a prompt than the model wrote it in.
const MARGIN: usize = 8;

/// Gives a request that is to think its markers, if it can use any.
fn with_markers(mut options: Options, tokenizer: &Tokenizer) -> Options {
    if options.thinks && options.reasoning.is_none() {
        let cannot_ask_again = options.raw.is_some() || options.prefill;
        options.reasoning =
            tokenizer.reasoning().or_else(|| cannot_ask_again.then(Reasoning::think));
    }
    options.thinks &= options.reasoning.is_none();
    options
}

/// The request that the first prompt is for.
pub(super) fn first_options(options: Options, tokenizer: &Tokenizer) -> Options {
    let options = with_markers(options, tokenizer);
    if !options.thinks {
        return options;
    }
    let schema_in_prompt = Some(false);
    Options { grammar: None, shown_schema: None, schema_in_prompt, stops: Vec::new(), ..options }
}

pub(super) fn plan(options: Options, tokenizer: &Tokenizer, context_size: usize) -> Result<Plan> {
    let question = with_markers(options, tokenizer);
    if !question.thinks {
        return Plan::of_one_answer(question, tokenizer, context_size, false);
    }
    // All that the answer can be refused for shows now, before the model has thought.
    let answer = ask(&question, tokenizer, context_size, Generation::default(), "")?;
    let room = (context_size - answer.prompt.tokens.len()).saturating_sub(MARGIN);
    let spare = answer.limit.min(room).saturating_sub(answer.constraint()?.shortest());
    let max_tokens = Some(question.reasoning_budget.map_or(spare / 2, |asked| asked.min(spare)));
    let options = Options { max_tokens, ..first_options(question.clone(), tokenizer) };
    let mut plan = Plan::of_one_answer(options, tokenizer, context_size, true)?;
    plan.question = Some(question);
    Ok(plan)
}

/// The plan for the answer. `shown` is the part of the reasoning that its prompt has.
fn ask(
    question: &Options,
    tokenizer: &Tokenizer,
    context_size: usize,
    thought: Generation,
    shown: &str,
) -> Result<Plan> {
    let mut options = question.clone();
    let is_json = options.answer_grammar().is_some_and(|grammar| grammar.schema().is_some());
    let request = match (options.tools.is_some(), is_json) {
        (true, _) => "Now act on that: call a tool, or give your final answer.",
        (false, true) => "Now give your final answer as JSON.",
        (false, false) => "Now give your final answer, and nothing else.",
    };
    options.messages.extend([Message::assistant(shown), Message::user(request)]);
    options.max_tokens = options.max_tokens.map(|limit| limit - thought.tokens.len());
    let mut plan = Plan::of_one_answer(options, tokenizer, context_size, false)?;
    plan.limit += thought.tokens.len();
    plan.thought = thought;
    Ok(plan)
}

impl Plan {
    /// The plan for the answer, if this one is for thinking.
    pub(super) fn after_thinking(
        &self,
        thought: impl FnOnce() -> Result<Generation>,
    ) -> Result<Option<Self>> {
        let Some(question) = &self.question else { return Ok(None) };
        let mut thought = thought()?;
        let mut shown = thought.reasoning.get_or_insert_default().clone();
        // The reasoning can take far more tokens in the prompt than it was written in, as broken UTF-8
        // does. The answer then gets its room from the end of it. With none of it, there was enough.
        loop {
            let plan = ask(question, &self.tokenizer, self.context_size, thought.clone(), &shown);
            match plan.and_then(|plan| plan.constraint().map(|_| plan)) {
                Err(error) if error.kind() == ErrorKind::ContextFull && !shown.is_empty() => {
                    shown = shown.chars().take(shown.chars().count() * 7 / 8).collect();
                }
                plan => return plan.map(Some),
            }
        }
    }
}
