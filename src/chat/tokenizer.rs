//! [`Tokenizer`]: from texts and conversations to a model's tokens.

use std::fmt;
use std::sync::{Arc, OnceLock};

use super::suppression::Suppression;
use super::{Chat, Renderer, Template, TurnStyle};
use crate::error::{Error, ErrorKind, Result};
use crate::grammar::Reasoning;
use crate::matcher::forward::ANCHOR;
use crate::tools::ToolFormat;
use crate::vocab::{TokenId, Vocabulary};

/// Past any model's context, and well below the 2 GiB at which llama-cpp-2 panics.
const MAX_TEXT_BYTES: usize = 256 << 20;

type Encode = dyn Fn(&str) -> Result<Vec<TokenId>, String> + Send + Sync;

/// All that a [`Turn`](crate::turn::Turn) needs to know of a model: its tokens, how it splits text
/// into them, and its chat template. A clone is cheap.
#[derive(Clone)]
#[must_use]
pub struct Tokenizer {
    pub(crate) vocabulary: Vocabulary,
    pub(crate) template: Option<Template>,
    pub(crate) suppression: Suppression,
    encode: Arc<Encode>,
    /// The tokens for [`ANCHOR`], if the tokenizer puts a space before whatever it is given.
    anchor: Arc<OnceLock<Option<Vec<TokenId>>>>,
    bos: Option<TokenId>,
    eos: Option<TokenId>,
    adds_bos: bool,
}

impl Tokenizer {
    /// A tokenizer with no chat template, which serves raw prompts.
    ///
    /// `encode` gives a text's tokens, or says why it can't. It must turn the names of special tokens
    /// into those tokens, and add no start or end token. It may put a space first, as SentencePiece does.
    pub fn new(
        vocabulary: &Vocabulary,
        encode: impl Fn(&str) -> Result<Vec<TokenId>, String> + Send + Sync + 'static,
    ) -> Self {
        Self {
            vocabulary: vocabulary.clone(),
            template: None,
            suppression: Suppression::default(),
            encode: Arc::new(encode),
            anchor: Arc::default(),
            bos: None,
            eos: vocabulary.end_tokens().first().copied(),
            adds_bos: false,
        }
    }

    /// Sets the Jinja chat template. A few models have a second one for conversations with tools.
    pub fn chat_template(self, source: &str, for_tools: Option<&str>) -> Self {
        Self { template: Some(Template::jinja(source, for_tools)), ..self }
    }

    /// Sets the template's `bos_token` and `eos_token`. Default: none, and the first end token.
    pub fn bos_and_eos(mut self, bos: Option<TokenId>, eos: Option<TokenId>) -> Self {
        self.template.iter_mut().for_each(|template| template.derived = Arc::default());
        Self { bos, eos, ..self }
    }

    /// Whether every prompt must begin with the `bos` token. Default: no.
    pub fn add_bos(self, adds_bos: bool) -> Self {
        Self { adds_bos, ..self }
    }

    /// Sets the tokens that are not to be written, unless a grammar allows no other.
    pub fn suppress_tokens(self, tokens: &[TokenId]) -> Self {
        Self { suppression: Suppression::new(tokens, self.vocabulary.len()), ..self }
    }

    /// The model's tokens.
    pub fn vocabulary(&self) -> &Vocabulary {
        &self.vocabulary
    }

    /// The format in which the chat template writes tool calls; see [`ToolFormat::from_template`].
    /// It is worked out once.
    ///
    /// # Errors
    ///
    /// [`ErrorKind::Template`] if there is no template, or if no format describes its calls.
    pub fn tool_format(&self) -> Result<ToolFormat> {
        self.renderer()?.tool_format()
    }

    /// The markers around the model's reasoning, if the chat template shows any.
    pub fn reasoning(&self) -> Option<Reasoning> {
        self.turn_style()?.reasoning()
    }

    /// Tokenises a raw prompt. The names of special tokens become those tokens, and the start
    /// token comes first if the model wants one.
    ///
    /// # Errors
    ///
    /// [`ErrorKind::ContextFull`] for a text over 256 MiB, and [`ErrorKind::Vocabulary`] for one
    /// that the tokenizer can't spell.
    pub fn tokenize(&self, prompt: &str) -> Result<Vec<TokenId>> {
        self.tokenize_parts(&[prompt])
    }

    pub(crate) fn turn_style(&self) -> Option<&TurnStyle> {
        self.renderer().ok().map(|renderer| renderer.turn_style())
    }

    /// Renders a conversation up to the start of the model's next turn, and tokenises it.
    pub(crate) fn tokenize_chat(&self, chat: &Chat<'_>) -> Result<Vec<TokenId>> {
        self.tokenize_parts(&self.renderer()?.render(chat)?)
    }

    /// Tokenises a prompt so that no token spans two parts.
    fn tokenize_parts(&self, parts: &[impl AsRef<str>]) -> Result<Vec<TokenId>> {
        let mut tokens = Vec::new();
        for (index, part) in parts.iter().map(AsRef::as_ref).enumerate() {
            tokens.extend(if index == 0 { self.encode(part)? } else { self.encode_markup(part)? });
        }
        // Most chat templates write the start token themselves, and two of them harm the model.
        let start = self.bos.filter(|start| self.adds_bos && tokens.first() != Some(start));
        tokens.splice(..0, start);
        Ok(tokens)
    }

    /// Tokenises text from the middle of a prompt. The names of special tokens become those tokens.
    ///
    /// SentencePiece puts a space before whatever it is given. A control character in front, which
    /// merges with nothing, takes that space and is dropped with it.
    pub(crate) fn encode_markup(&self, text: &str) -> Result<Vec<TokenId>> {
        let anchor = self.anchor.get_or_init(|| {
            self.vocabulary.token_named(ANCHOR)?;
            let tokens = self.encode(ANCHOR).ok()?;
            self.vocabulary.text_bytes(*tokens.first()?).starts_with(b" ").then_some(tokens)
        });
        if let Some(anchor) = anchor
            && let Some(rest) = self.encode(&format!("{ANCHOR}{text}"))?.strip_prefix(&anchor[..])
        {
            return Ok(rest.to_vec());
        }
        self.encode(text)
    }

    /// The same for a user's text, in which such names stay text. A tokenizer may normalise its
    /// input, so the tokens need not spell `text`.
    pub(crate) fn encode_text(&self, text: &str) -> Result<Vec<TokenId>> {
        let (mut tokens, mut start) = (Vec::new(), 0);
        let is_name = |&(at, _): &(usize, char)| self.vocabulary.special_at(&text[at..]).is_some();
        let cuts = text.char_indices().filter(is_name).map(|(at, first)| at + first.len_utf8());
        for end in cuts.chain([text.len()]) {
            tokens.extend(self.encode_markup(&text[start..end])?);
            start = end;
        }
        Ok(tokens)
    }

    /// [`Self::encode_text`], which fails unless the tokens spell `text`.
    pub(crate) fn spell(&self, text: &str) -> Result<Vec<TokenId>> {
        let tokens = self.encode_text(text)?;
        if tokens.iter().flat_map(|&token| self.vocabulary.text_bytes(token)).eq(text.as_bytes()) {
            return Ok(tokens);
        }
        let start = String::from_iter(text.chars().take(60));
        let message = format!("the model's tokenizer can't spell {start:?} exactly");
        Err(Error::new(ErrorKind::Vocabulary, message))
    }

    /// The text of some tokens, with special tokens by name.
    pub fn decode(&self, tokens: &[TokenId]) -> String {
        let bytes = Vec::from_iter(tokens.iter().filter_map(|&it| self.vocabulary.token_bytes(it)));
        String::from_utf8_lossy(&bytes.concat()).into_owned()
    }

    fn encode(&self, text: &str) -> Result<Vec<TokenId>> {
        if text.len() > MAX_TEXT_BYTES {
            let message = format!("the prompt is over {} MiB", MAX_TEXT_BYTES >> 20);
            return Err(Error::new(ErrorKind::ContextFull, message));
        }
        (self.encode)(text).map_err(|cause| Error::new(ErrorKind::Vocabulary, cause))
    }

    fn renderer(&self) -> Result<Renderer<'_>> {
        let template = self.template.as_ref().ok_or_else(|| {
            Error::new(ErrorKind::Template, "the model has no chat template")
                .with_hint("send a raw prompt, or supply a template")
        })?;
        let [bos_token, eos_token] = [self.bos, self.eos].map(|it| self.decode(it.as_slice()));
        Ok(Renderer { template, vocabulary: &self.vocabulary, bos_token, eos_token })
    }
}

impl AsRef<Self> for Tokenizer {
    fn as_ref(&self) -> &Self {
        self
    }
}

impl fmt::Debug for Tokenizer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Tokenizer").field("vocabulary", &self.vocabulary).finish_non_exhaustive()
    }
}
