//! A model's chat template, which may be one that is built into llama.cpp.

use std::ffi::CStr;
use std::sync::Arc;

use llama_cpp_2::model::{LlamaChatMessage, LlamaChatTemplate, LlamaModel};
use llama_cpp_sys_2 as sys;

use crate::chat::Template;
use crate::error::{Error, ErrorKind, Result};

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
