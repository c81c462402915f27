//! What to generate.

use std::sync::Arc;

use serde_json::Value;

use super::prompt::Prompt;
use super::{Draft, Question, thinking};
use crate::chat::{Message, Tokenizer};
use crate::error::{Error, ErrorKind, Result};
use crate::grammar::{Grammar, GrammarBuilder, Reasoning};
use crate::json::{Json, Map};
use crate::matcher::Engine;
use crate::sampling::stages::Settings;
use crate::sampling::{Picker, Sampling};
use crate::tools::{ToolFormat, Tools};
use crate::vocab::TokenId;

/// A prompt, with its grammar and settings. It is plain data, which a [`Turn`](super::Turn) acts on.
///
/// `Generator::prompt` gives one that holds its generator as `G`, so that it can run itself.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Request<G = ()> {
    #[cfg_attr(not(feature = "llama"), expect(dead_code, reason = "only `llama` has generators"))]
    pub(crate) generator: G,
    pub(crate) options: Options,
}

/// A request's data. The methods of [`Request`] describe the fields.
#[derive(Clone, Debug, Default)]
pub(crate) struct Options {
    /// With a raw prompt, there may be no messages or variables.
    pub(crate) raw: Option<Raw>,
    pub(crate) messages: Vec<Message>,
    pub(crate) variables: Map,
    pub(crate) prefill: bool,
    pub(crate) decoder_start: Vec<TokenId>,
    pub(crate) stops: Vec<String>,
    pub(crate) grammar: Option<Grammar>,
    pub(crate) grammar_options: Option<GrammarBuilder>,
    pub(crate) shown_schema: Option<Json>,
    pub(crate) schema_in_prompt: Option<bool>,
    pub(crate) tools: Option<Tools>,
    pub(crate) tool_format: Option<ToolFormat>,
    pub(crate) reasoning: Option<Reasoning>,
    pub(crate) thinks: bool,
    pub(crate) reasoning_budget: Option<usize>,
    pub(crate) sampling: Option<Sampling>,
    pub(crate) logit_bias: Vec<(TokenId, f32)>,
    pub(crate) max_tokens: Option<usize>,
    pub(crate) accepts_overruled: bool,
    pub(crate) no_steer: bool,
    pub(crate) no_heal: bool,
    pub(crate) no_fast_forward: bool,
    pub(crate) draft: Draft,
    pub(crate) no_mask: bool,
    pub(crate) no_repair: bool,
    pub(crate) no_stream: bool,
    pub(crate) confidence: bool,
    /// The most rows of logits that the engine can give at once, if that is very few.
    pub(crate) most_rows: Option<usize>,
    pub(crate) explain: bool,
    /// With log-probabilities, how many of the likeliest tokens are listed beside each.
    pub(crate) alternatives: Option<usize>,
    /// Whether the prompt's tokens get them too, as they do in a completion with `echo`.
    pub(crate) scores_prompt: bool,
    /// How many of the grammar's choices to score, in place of generating.
    pub(crate) likeliest: Option<usize>,
    pub(crate) question: Option<Question>,
    pub(crate) engine: Engine,
    pub(crate) cache_salt: Arc<str>,
}

/// A prompt that goes through no chat template.
#[derive(Clone, Debug)]
pub(crate) enum Raw {
    Text(String),
    Tokens(Vec<TokenId>),
}

impl Request {
    /// One message from the user, in the model's chat template.
    pub fn prompt(text: impl Into<String>) -> Self {
        Self::messages([Message::user(text)])
    }

    /// A conversation, in the model's chat template. The names of special tokens inside it stay
    /// text.
    pub fn messages(messages: impl IntoIterator<Item = Message>) -> Self {
        Self::default().with(|options| options.messages.extend(messages))
    }

    /// Text to continue, with no template. The names of special tokens become those tokens.
    pub fn raw(text: impl Into<String>) -> Self {
        Self::default().with(|options| options.raw = Some(Raw::Text(text.into())))
    }

    /// Tokens to continue, as they are.
    pub fn tokens(tokens: impl Into<Vec<TokenId>>) -> Self {
        Self::default().with(|options| options.raw = Some(Raw::Tokens(tokens.into())))
    }

    /// The prompt's tokens, for a model or a [`Tokenizer`].
    ///
    /// # Errors
    ///
    /// [`ErrorKind::Template`] if the template is missing or refuses the conversation.
    pub fn tokenize(&self, model: &impl AsRef<Tokenizer>) -> Result<Vec<TokenId>> {
        let options = thinking::first_options(self.options.clone(), model.as_ref());
        Ok(Prompt::new(model.as_ref(), &options, usize::MAX)?.tokens)
    }
}

impl<G> Request<G> {
    fn with(mut self, change: impl FnOnce(&mut Options)) -> Self {
        change(&mut self.options);
        self
    }

    /// Puts a system message first.
    pub fn system(self, text: impl Into<String>) -> Self {
        self.with(|options| options.messages.insert(0, Message::system(text)))
    }

    /// Sets a variable that the chat template reads, such as `reasoning_effort`.
    pub fn template_variable(self, name: &str, value: impl Into<Value>) -> Self {
        self.with(|options| drop(options.variables.insert(name.into(), value.into().into())))
    }

    /// Whether the model continues the last message, which must be the assistant's. The grammar
    /// takes up from that message's text, and the result begins with it. Default: no.
    pub fn prefill(self, prefill: bool) -> Self {
        self.with(|options| options.prefill = prefill)
    }

    /// For an encoder-decoder model: the output follows these tokens, and the prompt, which
    /// [`tokenize`](Request::tokenize) gives, is for the encoder.
    pub fn decoder_start(self, tokens: impl Into<Vec<TokenId>>) -> Self {
        self.with(|options| options.decoder_start = tokens.into())
    }

    /// Adds a stop string: the output ends where its text first holds one, and the text doesn't
    /// include it. Reasoning and tool calls are not searched.
    pub fn stop(self, text: impl Into<String>) -> Self {
        self.with(|options| options.stops.push(text.into()))
    }

    /// The grammar of the answer. Without one, the answer is free. With tools, the model either
    /// calls them or gives such an answer. The options that a schema was compiled without are
    /// [as for generating](Grammar::for_generating).
    pub fn grammar(self, grammar: &Grammar) -> Self {
        self.with(|options| options.grammar = Some(grammar.clone()))
    }

    /// The limits and layout for the grammar that is compiled from the tools, or from the type
    /// in `typed`. What they leave unset is [as for generating](crate::SchemaOptions::for_generating).
    pub fn grammar_options(self, builder: GrammarBuilder) -> Self {
        self.with(|options| options.grammar_options = Some(builder))
    }

    /// Whether the model is shown the grammar's JSON Schema. A mask only removes tokens, so without this the
    /// model never sees a schema's names and descriptions in advance. Default: yes, unless the prompt is raw,
    /// already has the schema, or has no room for it.
    pub fn schema_in_prompt(self, is_shown: bool) -> Self {
        self.with(|options| options.schema_in_prompt = Some(is_shown))
    }

    /// Shows the model this schema, in place of the [grammar](Self::grammar)'s own. Of a `response_format`,
    /// only the schema is shown.
    pub fn show_schema(self, schema: &Value) -> Self {
        self.with(|options| options.shown_schema = Some(schema.into()))
    }

    /// Shows the model these tools, holds it to their schemas, and parses its calls.
    pub fn tools(self, tools: &Tools) -> Self {
        self.with(|options| options.tools = Some(tools.clone()))
    }

    /// How calls are written. Default: [`Tokenizer::tool_format`].
    pub fn tool_format(self, format: ToolFormat) -> Self {
        self.with(|options| options.tool_format = Some(format))
    }

    /// Lets the model think in free text before its answer. [`Tokenizer::reasoning`] gives its own
    /// markers. If the template opens the reasoning whatever it is told, it is on without this.
    pub fn reasoning(self, reasoning: Reasoning) -> Self {
        self.with(|options| options.reasoning = Some(reasoning))
    }

    /// Whether the model thinks before it answers. One that has [markers](Tokenizer::reasoning) for that uses
    /// them. Any other first answers freely, which becomes the reasoning, and is then asked for the answer in
    /// its grammar. A raw prompt and a prefill can't be asked again, so they get `<think>`. Default: no.
    pub fn think(self, thinks: bool) -> Self {
        self.with(|options| options.thinks = thinks)
    }

    /// The most tokens of reasoning, its markers not counted. Default: half of what the shortest
    /// answer leaves.
    pub fn reasoning_budget(self, tokens: usize) -> Self {
        self.with(|options| options.reasoning_budget = Some(tokens))
    }

    /// How tokens are chosen. Default: as the model's file recommends; see [`Sampling`].
    pub fn sampling(self, sampling: Sampling) -> Self {
        self.with(|options| options.sampling = Some(sampling))
    }

    /// Adds `bias` to a token's logit at each step, in place of any earlier bias for it. −∞ bans the token.
    /// No bias can bring back a token that the grammar refuses, or keep out text that it forces.
    pub fn logit_bias(self, token: TokenId, bias: f32) -> Self {
        self.with(|options| options.logit_bias.push((token, bias)))
    }

    /// The most tokens of output, reasoning included and the end token not. Default: the room
    /// that the prompt leaves in the context.
    pub fn max_tokens(self, tokens: usize) -> Self {
        self.with(|options| options.max_tokens = Some(tokens))
    }

    /// Whether to close the output in time when tokens run short, or to cut it off. Default: close.
    pub fn steer(self, steer: bool) -> Self {
        self.with(|options| options.no_steer = !steer)
    }

    /// Whether `typed` gives the value of an [overruled](super::Finish::Overruled) output, in place
    /// of an error. Default: no.
    pub fn accept_overruled(self, accept: bool) -> Self {
        self.with(|options| options.accepts_overruled = accept)
    }

    /// Whether the answer's first token may start with a space, or join the end of the prompt to
    /// the start of the text; see [`Matcher::heal`](crate::Matcher::heal). Default: yes.
    pub fn heal(self, heal: bool) -> Self {
        self.with(|options| options.no_heal = !heal)
    }

    /// Whether text that the grammar forces is decoded in one batch. Default: yes.
    pub fn fast_forward(self, fast_forward: bool) -> Self {
        self.with(|options| options.no_fast_forward = !fast_forward)
    }

    /// Whether a `Generator` guesses tokens, and checks them in one decode. It doesn't with backend sampling, or for
    /// a model with a recurrent state. An engine of your own calls [`Turn::guess`](super::Turn::guess).
    /// Default: [`Draft::Auto`].
    pub fn draft(self, draft: Draft) -> Self {
        self.with(|options| options.draft = draft)
    }

    /// Whether the grammar and the tools constrain the output. If not, the prompt stays the same, and the output
    /// is free text with no calls parsed, which shows what the mask changes. Default: yes.
    pub fn constrain(self, constrain: bool) -> Self {
        self.with(|options| options.no_mask = !constrain)
    }

    /// Whether to go back when the mask bends a number, an enum's member or a string with a format or a
    /// pattern, and when the model loops. It applies to a schema's JSON and to the arguments of calls; see
    /// [`repaired`](super::Generation::repaired). Default: yes.
    pub fn repair(self, repair: bool) -> Self {
        self.with(|options| options.no_repair = !repair)
    }

    /// Whether the output's events come while it is written, or all at its end. A loop that has been streamed
    /// can't be taken back, so it is overruled. Default: they stream, except in `generate` and `typed`.
    pub fn stream(self, stream: bool) -> Self {
        self.with(|options| options.no_stream = !stream)
    }

    /// Records the [`confidence`](super::Generation::confidence) of each value in a schema's JSON and in the
    /// arguments of calls.
    pub fn confidence(self, confidence: bool) -> Self {
        self.with(|options| options.confidence = confidence)
    }

    /// Records in [`steps`](super::Generation::steps) what the mask did to each token. This needs each token's
    /// logits, so it turns fast-forward off.
    pub fn explain(self, explain: bool) -> Self {
        self.with(|options| options.explain = explain)
    }

    /// Records in [`scores`](super::Generation::scores) each token's log-probability, and the `alternatives` likeliest
    /// tokens in its place. This needs each token's logits, so it turns fast-forward off.
    pub fn log_probabilities(self, alternatives: usize) -> Self {
        self.with(|options| options.alternatives = Some(alternatives))
    }

    /// In place of generating, finds the `count` likeliest of the grammar's [choices](Grammar::choice), and gives them
    /// in [`choices`](super::Generation::choices). The first is the text. A count of all choices or more, such as
    /// `usize::MAX`, scores each of up to 65,536. Any other is at most 1,000, and the choices may then be millions.
    ///
    /// Nothing is sampled, so the sampling settings and the token limit play no part. With [healing](Self::heal), a
    /// choice after a space counts as that choice. Tools, reasoning, a prefill, stop strings and a bias are refused.
    pub fn likeliest(self, count: usize) -> Self {
        self.with(|options| options.likeliest = Some(count))
    }

    /// In place of generating, asks a question about the conversation, and scores its options as
    /// [`likeliest`](Self::likeliest) does. [`Question::decision`] reads the result.
    pub fn decide(self, question: &Question) -> Self {
        let request = self.grammar(&question.grammar).likeliest(usize::MAX);
        request.with(|options| options.question = Some(question.clone()))
    }

    /// Only requests with the same salt reuse each other's prompts. Give each user their own, since how much
    /// of a prompt was reused tells whether someone has sent it before. Default: the empty one.
    pub fn cache_salt(self, salt: &str) -> Self {
        self.with(|options| options.cache_salt = salt.into())
    }

    /// What computes the masks. Default: [`Engine::Auto`].
    pub fn engine(self, engine: Engine) -> Self {
        self.with(|options| options.engine = engine)
    }
}

impl Options {
    /// Whether the host must see the logits of every token.
    pub(crate) fn needs_logits(&self) -> bool {
        self.explain || self.alternatives.is_some()
    }

    /// How many rows of logits to ask for at once, if up to `most` are of use.
    pub(super) fn rows_up_to(&self, most: usize) -> usize {
        self.most_rows.map_or(most, |rows| rows.min(most))
    }

    pub(super) fn repairs(&self) -> bool {
        !self.no_repair
    }

    /// The grammar of an answer in text.
    pub(crate) fn answer_grammar(&self) -> Option<&Grammar> {
        self.grammar.as_ref().or_else(|| self.tools.as_ref()?.answer_grammar())
    }

    /// Whether to heal the start of an answer that follows a token with this text.
    pub(super) fn heals_after(&self, last_token: &[u8]) -> bool {
        // A chat template's last line break is where the model was trained to start.
        !self.no_heal && (self.raw.is_some() || !last_token.ends_with(b"\n"))
    }

    /// A picker with the request's logit bias, for a model that has so many `tokens`.
    pub(crate) fn picker(&self, settings: &Settings<'_>, tokens: usize) -> Result<Picker> {
        let mut picker = Picker::with_advice(settings)?;
        for &(token, bias) in &self.logit_bias {
            if token as usize >= tokens {
                let message =
                    format!("token {token} has a bias, but there are only {tokens} tokens");
                return Err(Error::new(ErrorKind::InvalidArgument, message));
            }
            picker.set_bias(token, bias)?;
        }
        Ok(picker)
    }
}
