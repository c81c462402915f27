//! [`Tokenizer`]: from texts and conversations to a model's tokens.

mod pieces;
mod room;

use std::fmt;
use std::sync::{Arc, OnceLock};

use self::room::Room;
use super::suppression::Suppression;
use super::{Chat, Renderer, Template, TurnStyle};
use crate::error::{Error, ErrorKind, Result};
use crate::grammar::Reasoning;
use crate::matcher::forward::ANCHOR;
use crate::tools::ToolFormat;
use crate::vocab::{TokenId, Vocabulary};

/// Past any model's context.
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
    lead: Arc<OnceLock<Lead>>,
    bos: Option<TokenId>,
    eos: Option<TokenId>,
    adds_bos: bool,
}

/// What a tokenizer puts before whatever it is given.
enum Lead {
    Nothing,
    /// A space, as SentencePiece does. [`ANCHOR`], a control character that merges with nothing,
    /// takes that space if it stands first, and these are the tokens for the two.
    Anchored(Vec<TokenId>),
    /// A space, and it has no token for the anchor.
    Space,
}

impl Tokenizer {
    /// A tokenizer with no chat template, which serves raw prompts.
    ///
    /// `encode` gives a text's tokens, or says why it can't. It must turn the names of special tokens
    /// into those tokens, and add no start or end token. It may put a space first, as SentencePiece does.
    /// It gets a text of over 4 KiB in pieces.
    pub fn new(
        vocabulary: &Vocabulary,
        encode: impl Fn(&str) -> Result<Vec<TokenId>, String> + Send + Sync + 'static,
    ) -> Self {
        Self {
            vocabulary: vocabulary.clone(),
            template: None,
            suppression: Suppression::default(),
            encode: Arc::new(encode),
            lead: Arc::default(),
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
        self.tokenize_parts(&[prompt], Room::UNLIMITED)
    }

    /// [`Self::tokenize`], which refuses a prompt as soon as it is plainly too long. One that passes
    /// may still not fit.
    pub(crate) fn tokenize_within(
        &self,
        prompt: &str,
        context_size: usize,
    ) -> Result<Vec<TokenId>> {
        self.tokenize_parts(&[prompt], Room(context_size))
    }

    /// Refuses texts that are plainly too long for the context, without tokenising them.
    pub(crate) fn check_room(&self, texts: &[&str], context_size: usize) -> Result<()> {
        Room(context_size).check_texts(texts.iter().copied(), &self.vocabulary)
    }

    pub(crate) fn turn_style(&self) -> Option<&TurnStyle> {
        self.renderer().ok().map(|renderer| renderer.turn_style())
    }

    /// Renders a conversation up to the start of the model's next turn, and tokenises it. Like
    /// [`Self::tokenize_within`], it refuses one that is plainly too long.
    pub(crate) fn tokenize_chat(
        &self,
        chat: &Chat<'_>,
        context_size: usize,
    ) -> Result<Vec<TokenId>> {
        let (renderer, room) = (self.renderer()?, Room(context_size));
        // A template may remove the reasoning from the model's own text, so only a token of that
        // is certain to stay.
        let entries = chat.messages.iter().flat_map(|message| &message.entries);
        let kept =
            entries.map(|entry| match (entry.standard_role(), entry.content().trim_start()) {
                ("assistant", text) => &text[..text.chars().next().map_or(0, char::len_utf8)],
                (_, text) => text,
            });
        room.check_texts(kept, &self.vocabulary)?;
        self.tokenize_parts(&renderer.render(chat)?, room)
    }

    /// Tokenises a prompt so that no token spans two parts.
    fn tokenize_parts(&self, parts: &[impl AsRef<str>], room: Room) -> Result<Vec<TokenId>> {
        room.check_texts(parts.iter().map(AsRef::as_ref), &self.vocabulary)?;
        let mut tokens = Vec::new();
        for (index, part) in parts.iter().map(AsRef::as_ref).enumerate() {
            self.encode_onto(&mut tokens, part, index == 0, room)?;
        }
        // Most chat templates write the start token themselves, and two of them harm the model.
        let start = self.bos.filter(|start| self.adds_bos && tokens.first() != Some(start));
        tokens.splice(..0, start);
        Ok(tokens)
    }

    /// Tokenises text from the middle of a prompt. The names of special tokens become those tokens.
    pub(crate) fn encode_markup(&self, text: &str) -> Result<Vec<TokenId>> {
        let mut tokens = Vec::new();
        self.encode_onto(&mut tokens, text, false, Room::UNLIMITED)?;
        Ok(tokens)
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

    /// Adds a text's tokens, piece by piece. `is_start` says whether the prompt begins with it.
    fn encode_onto(
        &self,
        tokens: &mut Vec<TokenId>,
        text: &str,
        is_start: bool,
        room: Room,
    ) -> Result<()> {
        if text.len() > MAX_TEXT_BYTES {
            let message = format!("the prompt is over {} MiB", MAX_TEXT_BYTES >> 20);
            return Err(Error::new(ErrorKind::ContextFull, message));
        }
        let mut at = 0;
        while at < text.len() {
            room.check_start(tokens.len())?;
            let piece = &text[at..at + pieces::first_length(&text[at..], &self.vocabulary)];
            tokens.extend(match at {
                0 if is_start => self.encode(piece)?,
                _ => self.encode_later(piece)?,
            });
            at += piece.len();
        }
        Ok(())
    }

    /// Tokenises a piece that follows another, so that no space comes between the two.
    fn encode_later(&self, piece: &str) -> Result<Vec<TokenId>> {
        match self.lead.get_or_init(|| self.find_lead()) {
            Lead::Nothing => self.encode(piece),
            Lead::Space => self
                .encode(piece.strip_prefix(' ').filter(|rest| !rest.is_empty()).unwrap_or(piece)),
            Lead::Anchored(anchor) => {
                let tokens = self.encode(&format!("{ANCHOR}{piece}"))?;
                tokens
                    .strip_prefix(&anchor[..])
                    .map_or_else(|| self.encode(piece), |rest| Ok(rest.to_vec()))
            }
        }
    }

    fn find_lead(&self) -> Lead {
        let with_space = |text: &str| {
            let tokens = self.encode(text).ok()?;
            self.vocabulary.text_bytes(*tokens.first()?).starts_with(b" ").then_some(tokens)
        };
        match self.vocabulary.token_named(ANCHOR) {
            Some(_) => with_space(ANCHOR).map_or(Lead::Nothing, Lead::Anchored),
            None => with_space("a").map_or(Lead::Nothing, |_| Lead::Space),
        }
    }

    fn encode(&self, piece: &str) -> Result<Vec<TokenId>> {
        (self.encode)(piece).map_err(|cause| Error::new(ErrorKind::Vocabulary, cause))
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
