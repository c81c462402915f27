//! A request's prompt, and where in the model's turn that leaves off.
//!
//! A turn has up to four parts: the reasoning, the header of an answer, the answer or the calls,
//! and a marker after an answer. The template says how each is written.

use super::question::{Listing, Question};
use super::request::{Options, Raw};
use super::shown::{self, Detail};
use crate::chat::{Chat, Message, Tokenizer, TurnStyle};
use crate::error::{Error, ErrorKind, Result, Warning};
use crate::grammar::ir::rules::Expr;
use crate::grammar::{Grammar, Reasoning};
use crate::tools::ToolFormat;
use crate::vocab::TokenId;

/// How many of the prompt's last tokens are searched for a marker.
const TAIL_TOKENS: usize = 64;

/// The tokens that a list of options must leave of the context.
const ROOM_FOR_A_LABEL: usize = 64;

#[derive(Default)]
pub(super) struct Prompt {
    pub(super) tokens: Vec<TokenId>,
    /// The reasoning that is still to be written.
    pub(super) reasoning: Option<Reasoning>,
    /// The reasoning that a model may begin by itself, if no grammar stops it.
    pub(super) unasked_reasoning: Option<Reasoning>,
    /// The markers that are still to be written after that, before the answer's grammar starts.
    pub(super) header: String,
    /// What follows an answer. With tools, their format has this.
    pub(super) answer_end: String,
    pub(super) prefill: Prefill,
    /// How calls are written, if there are tools.
    pub(super) tool_format: Option<ToolFormat>,
    /// Says so if the schema is not shown in full.
    pub(super) warning: Option<Warning>,
}

/// The start of the model's turn, if the caller has given it. The prompt ends in it.
#[derive(Default)]
pub(super) struct Prefill {
    pub(super) reasoning: Option<String>,
    /// The reasoning and the markers that come before the answer's grammar starts.
    pub(super) before_answer: String,
    /// What that grammar takes up from, and how many of the prompt's tokens it is.
    pub(super) text: String,
    pub(super) tokens: usize,
}

fn invalid(message: &str) -> Error {
    Error::new(ErrorKind::InvalidArgument, message)
}

impl Prompt {
    pub(super) fn new(
        tokenizer: &Tokenizer,
        options: &Options,
        context_size: usize,
    ) -> Result<Self> {
        let own_format = || options.tool_format.clone().map_or_else(|| tokenizer.tool_format(), Ok);
        let tool_format = options.tools.as_ref().map(|_| own_format()).transpose()?;
        let format = tool_format.as_ref();
        let (messages, begun) = match (options.prefill, options.messages.split_last()) {
            (false, _) => (&options.messages[..], None),
            (true, Some((last, others))) if last.as_answer().is_some() => {
                (others, last.as_answer())
            }
            (true, _) => {
                return Err(invalid(
                    "only a last message that is the assistant's, and has no calls, can be continued",
                ));
            }
        };
        if let Some((text, reasoning)) = begun {
            tokenizer.check_room(&[text, reasoning.unwrap_or_default()], context_size)?;
        }
        let render =
            |messages: &[Message]| tokenize(tokenizer, options, messages, format, context_size);
        let (tokens, warning) = match &options.question {
            Some(question) => with_question(question, messages, context_size, render)?,
            None => with_schema(options, messages, context_size, render)?,
        };
        let mut prompt = Self { tokens, warning, ..Self::default() };
        let style = options.raw.is_none().then(|| tokenizer.turn_style()).flatten();
        let own = style.and_then(TurnStyle::reasoning);
        let has_reasoning = begun.is_some_and(|(_, reasoning)| reasoning.is_some());
        let asked = (options.reasoning.clone())
            .or_else(|| has_reasoning.then(|| own.clone().unwrap_or_else(Reasoning::think)));
        if let (Some(own), Some(_)) = (&own, &asked) {
            reopen(tokenizer, &mut prompt.tokens, own)?;
        }
        let tail = tail_of(tokenizer, &prompt.tokens);
        let known = [asked.clone(), own.clone(), Some(Reasoning::think())];
        let opened = known.into_iter().flatten().find(|markers| markers.is_opened_by(&tail));
        prompt.reasoning = opened.map(Reasoning::already_open).or(asked);
        let is_closed = own.as_ref().is_some_and(|own| own.is_closed_by(&tail));
        // A grammar that names tokens spells out the whole turn itself.
        if let Some(style) = style
            && !options.grammar.as_ref().map_or(Ok(false), |it| names_tokens(it, tokenizer))?
        {
            if prompt.reasoning.is_none() && !is_closed {
                prompt.header.clone_from(&style.frame.no_reasoning);
            }
            if format.is_none() {
                let header = &style.frame.header;
                if !prompt.reasoning.as_ref().is_some_and(|own| own.close().ends_with(header)) {
                    prompt.header += header;
                }
                prompt.answer_end.clone_from(&style.frame.end);
            }
        }
        if options.likeliest.is_some() {
            // A choice comes at once, so any reasoning that the template has opened is closed.
            let opening = options.question.as_ref().map_or("", |it| it.opening(messages));
            prompt.add_prefill(tokenizer, opening, None, None)?;
            return Ok(Self { tokens: prompt.tokens, warning: prompt.warning, ..Self::default() });
        } else if let Some((text, reasoning)) = begun {
            if options.reasoning.is_some() && reasoning.is_none() {
                return Err(invalid("the message to continue is already past its reasoning")
                    .with_hint("give it a `reasoning_content`, or ask for no reasoning"));
            }
            prompt.add_prefill(tokenizer, text, reasoning, format)?;
        } else if prompt.reasoning.is_none() && prompt.header.is_empty() {
            prompt.unasked_reasoning = own.clone().map(Reasoning::closing_anywhere);
        }
        // A template puts whitespace before its closing marker, but its model doesn't always.
        let is_own =
            |markers: &Reasoning| own.as_ref().is_some_and(|it| it.close() == markers.close());
        prompt.reasoning =
            prompt.reasoning.map(|it| if is_own(&it) { it.closing_anywhere() } else { it });
        Ok(Self { tool_format, ..prompt })
    }

    fn add_prefill(
        &mut self,
        tokenizer: &Tokenizer,
        text: &str,
        reasoning: Option<&str>,
        format: Option<&ToolFormat>,
    ) -> Result<()> {
        let mut before_answer = String::new();
        if let Some(markers) = self.reasoning.take() {
            let reasoning = reasoning.unwrap_or_default();
            self.tokens.extend(tokenizer.encode_markup(markers.open())?);
            self.tokens.extend(tokenizer.spell(reasoning)?);
            self.tokens.extend(tokenizer.encode_markup(markers.close())?);
            before_answer = [markers.open(), reasoning, markers.close()].concat();
        }
        self.tokens.extend(tokenizer.encode_markup(&self.header)?);
        before_answer += &std::mem::take(&mut self.header);

        let before = self.tokens.len();
        // With no text, the model is still free to call a tool.
        let header = format.filter(|_| !text.is_empty()).map_or("", |format| &format.answer);
        self.tokens.extend(tokenizer.encode_markup(header)?);
        self.tokens.extend(tokenizer.spell(text)?);
        self.prefill = Prefill {
            reasoning: reasoning.map(str::to_owned),
            before_answer,
            text: [header, text].concat(),
            tokens: self.tokens.len() - before,
        };
        Ok(())
    }
}

fn tail_of(tokenizer: &Tokenizer, tokens: &[TokenId]) -> String {
    tokenizer.decode(&tokens[tokens.len().saturating_sub(TAIL_TOKENS)..])
}

/// Takes the closing marker off a prompt that ends in an empty reasoning. Some templates write one
/// even when they are asked to think, since they go by a variable of their own.
fn reopen(tokenizer: &Tokenizer, tokens: &mut Vec<TokenId>, markers: &Reasoning) -> Result<()> {
    let whole = tail_of(tokenizer, tokens);
    let Some(open) = whole.trim_end().strip_suffix(markers.close().trim()) else { return Ok(()) };
    if !markers.is_opened_by(open) {
        return Ok(());
    }
    let (extra, mut removed) = (whole.len() - open.len(), Vec::new());
    while removed.len() < extra
        && let Some(token) = tokens.pop()
    {
        removed.splice(..0, tokenizer.vocabulary().token_bytes(token).unwrap_or_default().to_vec());
    }
    // One token may hold the end of the opening marker too.
    let kept = String::from_utf8_lossy(&removed[..removed.len().saturating_sub(extra)]);
    tokens.extend(tokenizer.encode_markup(&kept)?);
    Ok(())
}

fn names_tokens(grammar: &Grammar, tokenizer: &Tokenizer) -> Result<bool> {
    // Only the vocabulary can tell which of a structural tag's markers are tokens.
    let grammar = grammar.for_vocabulary(tokenizer.vocabulary())?;
    let is_token = |expr: &Expr| matches!(expr, Expr::Token(_));
    Ok(grammar.rules().is_some_and(|rules| rules.exprs().iter().any(is_token)))
}

/// The tokens of a conversation with the answer's schema in it, in as much detail as there is room for.
fn with_schema(
    options: &Options,
    messages: &[Message],
    context_size: usize,
    render: impl Fn(&[Message]) -> Result<Vec<TokenId>>,
) -> Result<(Vec<TokenId>, Option<Warning>)> {
    let Some(schema) = shown::schema(options, messages)? else {
        return Ok((render(messages)?, None));
    };
    let is_demanded = options.schema_in_prompt == Some(true) || options.shown_schema.is_some();
    let with = |detail| match shown::add(schema, detail, options, messages).map(|all| render(&all))
    {
        Some(Err(error)) if error.kind() == ErrorKind::ContextFull && !is_demanded => Ok(None),
        tokens => tokens.transpose(),
    };
    let for_output = options.max_tokens.unwrap_or(usize::MAX).min(context_size / 4);
    let full = with(Detail::Full)?;
    if let Some(full) = full.clone().filter(|full| full.len() + for_output <= context_size) {
        return Ok((full, None));
    }
    let bare = render(messages)?;
    let fits = |tokens: &Vec<TokenId>| tokens.len() <= bare.len().midpoint(context_size);
    if let Some(full) = full.filter(|full| is_demanded || fits(full)) {
        return Ok((full, None));
    }
    let (tokens, what) = match with(Detail::Brief)?.filter(fits) {
        Some(brief) => (brief, "its descriptions"),
        None => (bare, "it"),
    };
    let message = format!("the schema is too long for the prompt, so the model doesn't see {what}");
    Ok((tokens, Some(Warning::new(message, None))))
}

/// The same for a question, with as much of its options as there is room for.
fn with_question(
    question: &Question,
    messages: &[Message],
    context_size: usize,
    render: impl Fn(&[Message]) -> Result<Vec<TokenId>>,
) -> Result<(Vec<TokenId>, Option<Warning>)> {
    let warning = |what| {
        let message =
            format!("the options are too long for the prompt, so the model doesn't see {what}");
        Warning::new(message, None)
    };
    for (listing, lost) in [(Listing::Full, None), (Listing::Labels, Some("their descriptions"))] {
        match render(&question.add_to(messages, listing)) {
            Ok(tokens) if tokens.len() + ROOM_FOR_A_LABEL <= context_size => {
                return Ok((tokens, lost.map(warning)));
            }
            Err(error) if error.kind() != ErrorKind::ContextFull => return Err(error),
            _ => {}
        }
    }
    Ok((render(&question.add_to(messages, Listing::Nothing))?, Some(warning("them"))))
}

fn tokenize(
    tokenizer: &Tokenizer,
    options: &Options,
    messages: &[Message],
    format: Option<&ToolFormat>,
    context_size: usize,
) -> Result<Vec<TokenId>> {
    let tokens = match &options.raw {
        Some(_) if !messages.is_empty() || !options.variables.is_empty() => {
            return Err(invalid(
                "a raw prompt has no template, so it takes no system message or variables",
            ));
        }
        Some(_) if options.shown_schema.is_some() || options.schema_in_prompt == Some(true) => {
            return Err(invalid("a raw prompt has no message to show a schema in"));
        }
        Some(Raw::Text(text)) => tokenizer.tokenize_within(text, context_size)?,
        Some(Raw::Tokens(tokens)) => tokens.clone(),
        None if messages.is_empty() => return Err(invalid("there are no messages")),
        None => {
            let has_reasoning =
                |last: &Message| last.as_answer().is_some_and(|(_, own)| own.is_some());
            let reasons = options.reasoning.is_some()
                || options.prefill && options.messages.last().is_some_and(has_reasoning);
            let mut variables = options.variables.clone();
            variables.entry("enable_thinking".into()).or_insert(reasons.into());
            let tools = options.tools.as_ref().zip(format);
            let chat = Chat { messages: messages.to_vec(), tools, variables };
            tokenizer.tokenize_chat(&chat, context_size)?
        }
    };
    match tokens.iter().max() {
        None => Err(invalid("the prompt is empty")),
        Some(&last) if last as usize >= tokenizer.vocabulary().len() => {
            Err(invalid(&format!("the prompt has the token {last}, and the vocabulary doesn't")))
        }
        _ => Ok(tokens),
    }
}
