//! Connects a [`Model`] to the chat templates of `crate::chat`.

use std::ffi::CStr;
use std::sync::Arc;

use llama_cpp_2::model::{LlamaChatMessage, LlamaChatTemplate, LlamaModel};
use llama_cpp_2::token::LlamaToken;
use llama_cpp_sys_2 as sys;

use super::Model;
pub(super) use crate::chat::Chat;
pub(super) use crate::chat::spaced_json;
use crate::chat::{Renderer, Template, TurnStyle};
use crate::error::{Error, ErrorKind, Result};
use crate::grammar::Reasoning;
use crate::tools::ToolFormat;
use crate::vocab::TokenId;

impl Model {
    /// The format in which this model's chat template writes tool calls; see
    /// [`ToolFormat::from_template`]. It is worked out once.
    ///
    /// # Errors
    ///
    /// [`ErrorKind::Template`] if there is no template, or if no format describes its calls.
    pub fn tool_format(&self) -> Result<ToolFormat> {
        self.renderer()?.tool_format()
    }

    /// The markers around this model's reasoning, if its chat template shows any. Pass them to
    /// [`Request::reasoning`](super::Request::reasoning).
    pub fn reasoning(&self) -> Option<Reasoning> {
        self.turn_style()?.reasoning()
    }

    pub(super) fn turn_style(&self) -> Option<&TurnStyle> {
        self.renderer().ok().map(|renderer| renderer.turn_style())
    }

    /// Tokenises a user's text from the middle of a prompt. Names of special tokens stay text.
    pub(super) fn encode_text(&self, text: &str) -> Result<Vec<TokenId>> {
        let (vocabulary, mut tokens, mut start) = (self.vocabulary(), Vec::new(), 0);
        let names =
            text.char_indices().filter(|&(at, _)| vocabulary.special_at(&text[at..]).is_some());
        for end in names.map(|(at, first)| at + first.len_utf8()).chain([text.len()]) {
            tokens.extend(self.encode_inner(&text[start..end], false));
            start = end;
        }
        if !tokens.iter().flat_map(|&token| vocabulary.text_bytes(token)).eq(text.as_bytes()) {
            let message = "the model's tokenizer can't spell the text to continue exactly";
            return Err(Error::new(ErrorKind::Vocabulary, message));
        }
        Ok(tokens)
    }

    /// Renders a conversation up to the start of the model's next turn, and tokenises it.
    pub(super) fn tokenize_chat(&self, chat: Chat<'_>) -> Result<Vec<TokenId>> {
        let parts = self.renderer()?.render(&chat)?;
        self.tokenize_parts(parts.iter().map(String::as_str))
    }

    fn renderer(&self) -> Result<Renderer<'_>> {
        let name = |LlamaToken(id)| {
            let bytes = self.vocabulary().token_bytes(id as TokenId).unwrap_or_default();
            String::from_utf8_lossy(bytes).into_owned()
        };
        Ok(Renderer {
            template: self.template()?,
            vocabulary: self.vocabulary(),
            bos_token: name(self.llama.vocab().bos()),
            eos_token: name(self.llama.vocab().eos()),
        })
    }
}

/// The template that a model's file holds, if any.
pub(super) fn own_template(llama: &Arc<LlamaModel>) -> Option<Template> {
    let read = |name| llama.chat_template(name).ok().and_then(|source| source.to_string().ok());
    let source = read(None).filter(|source| !source.trim().is_empty())?;
    Some(parse_template(llama, &source, read(Some("tool_use")).as_deref()))
}

/// `source` is Jinja, or the name of a template that is built into llama.cpp, such as `chatml`.
pub(super) fn parse_template(
    llama: &Arc<LlamaModel>,
    source: &str,
    for_tools: Option<&str>,
) -> Template {
    let name = source.trim().to_owned();
    if name.is_empty() || !name.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c)) {
        return Template::jinja(source, for_tools);
    }
    let llama = Arc::clone(llama);
    Template::function(move |messages, opens_turn| {
        render_built_in(&llama, &name, messages, opens_turn)
    })
}

fn render_built_in(
    llama: &LlamaModel,
    name: &str,
    messages: &[(&str, &str)],
    opens_turn: bool,
) -> Result<String> {
    /// llama-cpp-2 panics if twice the text's length is not an `i32`.
    const MAX_BYTES: usize = 256 << 20;

    let refuse = |cause: &str| {
        Error::new(ErrorKind::Template, format!("the chat template is the name {name:?}, {cause}"))
            .with_hint("supply a Jinja template")
    };
    if messages.iter().map(|(_, text)| text.len()).sum::<usize>() > MAX_BYTES {
        return Err(refuse(&format!("which takes at most {} MiB", MAX_BYTES >> 20)));
    }
    let mut chat = Vec::new();
    for &(role, text) in messages {
        let message = LlamaChatMessage::new(role.into(), text.into());
        chat.push(message.map_err(|_| refuse("which takes no message with U+0000 in it"))?);
    }
    // For any other name, llama.cpp would guess.
    let template = built_in_names().into_iter().find(|known| known == name);
    let template = template.and_then(|name| LlamaChatTemplate::new(&name).ok());
    let template = template.ok_or_else(|| refuse("and llama.cpp has no template of that name"))?;
    llama
        .apply_chat_template(&template, &chat, opens_turn)
        .map_err(|error| refuse(&format!("and llama.cpp could not apply it: {error}")))
}

#[allow(unsafe_code)]
fn built_in_names() -> Vec<String> {
    // SAFETY: the call writes at most as many pointers as it is given room for, and returns how
    // many there are in all. Each points at a terminated string that is never freed.
    unsafe {
        let count = sys::llama_chat_builtin_templates(std::ptr::null_mut(), 0);
        let mut names = vec![std::ptr::null(); count as usize];
        sys::llama_chat_builtin_templates(names.as_mut_ptr(), names.len());
        names.into_iter().map(|name| CStr::from_ptr(name).to_string_lossy().into_owned()).collect()
    }
}
