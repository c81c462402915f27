//! What to generate.

use serde_json::{Map, Value};

use super::prompt::Prompt;
use super::{Generation, Generator, Sampling};
use crate::error::Result;
use crate::grammar::{Grammar, GrammarBuilder, Reasoning};
use crate::llama::{Message, Model};
use crate::matcher::Engine;
use crate::tools::{ToolFormat, Tools};
use crate::vocab::TokenId;

/// A prompt, with its grammar and settings.
///
/// [`Generator::prompt`] gives one that holds its generator as `G`, so that it can run itself.
#[derive(Clone, Debug)]
#[must_use]
pub struct Request<G = ()> {
    generator: G,
    pub(super) settings: Settings,
}

#[derive(Clone, Debug)]
pub(super) struct Settings {
    /// With a raw prompt, there may be no messages, tools or variables.
    pub(super) raw: Option<String>,
    pub(super) messages: Vec<Message>,
    pub(super) variables: Map<String, Value>,
    pub(super) prefill: bool,
    pub(super) stops: Vec<String>,
    pub(super) grammar: Option<Grammar>,
    pub(super) grammar_options: Option<GrammarBuilder>,
    pub(super) shown_schema: Option<Value>,
    pub(super) tools: Option<Tools>,
    pub(super) tool_format: Option<ToolFormat>,
    pub(super) reasoning: Option<Reasoning>,
    pub(super) reasoning_budget: Option<usize>,
    pub(super) sampling: Option<Sampling>,
    pub(super) logit_bias: Vec<(TokenId, f32)>,
    pub(super) max_tokens: Option<usize>,
    /// `None` steers too, but `typed` then refuses an output that the budget has overruled.
    pub(super) steer: Option<bool>,
    heal: bool,
    pub(super) fast_forward: bool,
    pub(super) explain: bool,
    /// With log-probabilities, how many of the likeliest tokens are listed beside each.
    pub(super) alternatives: Option<usize>,
    pub(super) engine: Engine,
}

impl Request {
    /// One message from the user, in the model's chat template.
    pub fn prompt(text: impl Into<String>) -> Self {
        Self::messages([Message::user(text)])
    }

    /// A conversation, in the model's chat template. The names of special tokens inside it stay
    /// text.
    pub fn messages(messages: impl IntoIterator<Item = Message>) -> Self {
        let settings = Settings {
            raw: None,
            messages: messages.into_iter().collect(),
            variables: Map::new(),
            prefill: false,
            stops: Vec::new(),
            grammar: None,
            grammar_options: None,
            shown_schema: None,
            tools: None,
            tool_format: None,
            reasoning: None,
            reasoning_budget: None,
            sampling: None,
            logit_bias: Vec::new(),
            max_tokens: None,
            steer: None,
            heal: true,
            fast_forward: true,
            explain: false,
            alternatives: None,
            engine: Engine::Auto,
        };
        Self { generator: (), settings }
    }

    /// Text to continue, with no template. The names of special tokens become those tokens.
    pub fn raw(text: impl Into<String>) -> Self {
        Self::messages([]).with(|settings| settings.raw = Some(text.into()))
    }

    /// The prompt's tokens, as a [`Generator`] would decode them.
    ///
    /// # Errors
    ///
    /// [`ErrorKind::Template`](crate::ErrorKind::Template) if the template is missing or refuses the conversation.
    pub fn tokenize(&self, model: &Model) -> Result<Vec<TokenId>> {
        Ok(Prompt::new(model, &self.settings, self.settings.tool_format(model)?.as_ref())?.tokens)
    }

    pub(super) fn on(self, generator: &mut Generator) -> Request<&mut Generator> {
        Request { generator, settings: self.settings }
    }
}

impl<G> Request<G> {
    fn with(mut self, change: impl FnOnce(&mut Settings)) -> Self {
        change(&mut self.settings);
        self
    }

    /// Puts a system message first.
    pub fn system(self, text: impl Into<String>) -> Self {
        self.with(|settings| settings.messages.insert(0, Message::system(text)))
    }

    /// Sets a variable that the chat template reads, such as `reasoning_effort`.
    pub fn template_variable(self, name: &str, value: impl Into<Value>) -> Self {
        self.with(|settings| drop(settings.variables.insert(name.into(), value.into())))
    }

    /// Whether the model continues the last message, which must be the assistant's. The grammar
    /// takes up from that message's text, and the [`Generation`] begins with it. Default: no.
    pub fn prefill(self, prefill: bool) -> Self {
        self.with(|settings| settings.prefill = prefill)
    }

    /// Adds a stop string: the output ends where its text first holds one, and the text doesn't
    /// include it. Reasoning and tool calls are not searched.
    pub fn stop(self, text: impl Into<String>) -> Self {
        self.with(|settings| settings.stops.push(text.into()))
    }

    /// The grammar of the answer. Without one, the answer is free. With tools, the model either
    /// calls them or gives such an answer.
    pub fn grammar(self, grammar: &Grammar) -> Self {
        self.with(|settings| settings.grammar = Some(grammar.clone()))
    }

    /// The limits and layout for the grammar that is compiled from the tools, or from the type
    /// in `typed`. Numbers are [plain](crate::NumberStyle::Plain) unless these choose a style.
    pub fn grammar_options(self, options: GrammarBuilder) -> Self {
        self.with(|settings| settings.grammar_options = Some(options))
    }

    /// Shows the model a schema after the user's last message, as `typed` does. A mask only
    /// removes tokens, so without this the model never sees a schema's names and descriptions in
    /// advance. Of a `response_format`, only the schema is shown. Set the [grammar](Self::grammar) too.
    pub fn show_schema(self, schema: &Value) -> Self {
        self.with(|settings| settings.shown_schema = Some(schema.clone()))
    }

    /// Shows the model these tools, holds it to their schemas, and parses its calls.
    pub fn tools(self, tools: &Tools) -> Self {
        self.with(|settings| settings.tools = Some(tools.clone()))
    }

    /// How calls are written. Default: [`Model::tool_format`].
    pub fn tool_format(self, format: ToolFormat) -> Self {
        self.with(|settings| settings.tool_format = Some(format))
    }

    /// Lets the model think in free text before its answer. [`Model::reasoning`] gives its own
    /// markers. If the template opens the reasoning whatever it is told, it is on without this.
    pub fn reasoning(self, reasoning: Reasoning) -> Self {
        self.with(|settings| settings.reasoning = Some(reasoning))
    }

    /// The most tokens of reasoning, its markers not counted. Default: half of what the shortest
    /// answer leaves.
    pub fn reasoning_budget(self, tokens: usize) -> Self {
        self.with(|settings| settings.reasoning_budget = Some(tokens))
    }

    /// How tokens are chosen. Default: as the model's file recommends; see [`Sampling`].
    pub fn sampling(self, sampling: Sampling) -> Self {
        self.with(|settings| settings.sampling = Some(sampling))
    }

    /// Adds `bias` to a token's logit at each step, in place of any earlier bias for it. −∞ bans the token.
    /// No bias can bring back a token that the grammar refuses, or keep out text that it forces.
    pub fn logit_bias(self, token: TokenId, bias: f32) -> Self {
        self.with(|settings| settings.logit_bias.push((token, bias)))
    }

    /// The most tokens of output, reasoning included and the end token not. Default: the room
    /// that the prompt leaves in the context.
    pub fn max_tokens(self, tokens: usize) -> Self {
        self.with(|settings| settings.max_tokens = Some(tokens))
    }

    /// Whether to close the output in time when tokens run short, or to cut it off. Default: close.
    ///
    /// `typed` gives a value that was closed against the model's will only after `steer(true)`.
    pub fn steer(self, steer: bool) -> Self {
        self.with(|settings| settings.steer = Some(steer))
    }

    /// Whether the answer's first token may start with a space, or join the end of the prompt to
    /// the start of the text; see [`Matcher::heal`](crate::Matcher::heal). Default: yes.
    pub fn heal(self, heal: bool) -> Self {
        self.with(|settings| settings.heal = heal)
    }

    /// Whether text that the grammar forces is decoded in one batch. Default: yes.
    pub fn fast_forward(self, fast_forward: bool) -> Self {
        self.with(|settings| settings.fast_forward = fast_forward)
    }

    /// Records in [`Generation::steps`] what the mask did to each token. This needs each token's
    /// logits, so it turns fast-forward off.
    pub fn explain(self, explain: bool) -> Self {
        self.with(|settings| settings.explain = explain)
    }

    /// Records in [`Generation::scores`] each token's log-probability, and the `alternatives` likeliest
    /// tokens in its place. This needs each token's logits, so it turns fast-forward off.
    pub fn log_probabilities(self, alternatives: usize) -> Self {
        self.with(|settings| settings.alternatives = Some(alternatives))
    }

    /// What computes the masks. Default: [`Engine::Auto`].
    pub fn engine(self, engine: Engine) -> Self {
        self.with(|settings| settings.engine = engine)
    }
}

impl Request<&mut Generator> {
    /// Runs the request.
    ///
    /// # Errors
    ///
    /// As for [`Generator::generate`].
    pub fn generate(self) -> Result<Generation> {
        self.generator.generate(Request { generator: (), settings: self.settings })
    }

    /// Runs the request for a value of type `T`.
    ///
    /// # Errors
    ///
    /// As for [`Generator::typed`].
    #[cfg(feature = "schemars")]
    pub fn typed<T: schemars::JsonSchema + serde::de::DeserializeOwned>(self) -> Result<T> {
        self.generator.typed(Request { generator: (), settings: self.settings })
    }

    /// Runs the request for a value of type `T`, and gives it with its [`Generation`].
    ///
    /// # Errors
    ///
    /// As for [`Generator::typed`].
    #[cfg(feature = "schemars")]
    pub fn typed_with_generation<T: schemars::JsonSchema + serde::de::DeserializeOwned>(
        self,
    ) -> Result<(T, Generation)> {
        self.generator.typed_with_generation(Request { generator: (), settings: self.settings })
    }
}

impl Settings {
    /// Whether the host must see the logits of every token.
    pub(super) fn needs_logits(&self) -> bool {
        self.explain || self.alternatives.is_some()
    }

    /// Whether to heal the start of an answer that follows a token with this text.
    pub(super) fn heals_after(&self, last_token: &[u8]) -> bool {
        // A chat template's last line break is where the model was trained to start.
        self.heal && (self.raw.is_some() || !last_token.ends_with(b"\n"))
    }

    /// The format, if there are tools.
    pub(super) fn tool_format(&self, model: &Model) -> Result<Option<ToolFormat>> {
        let format = || self.tool_format.clone().map_or_else(|| model.tool_format(), Ok);
        self.tools.as_ref().map(|_| format()).transpose()
    }
}
