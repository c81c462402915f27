//! Keeps the text beside a call in front of that call, for a template that would write it behind.
//!
//! A *lead-in* is what the model says before it calls a tool, such as "Checking:". Gemma 4's
//! template writes it after the call's result and then ends the turn, so the model has no turn to
//! answer in. As a message of its own it would end the turn before the call. So the template gets
//! the calls with no text, and the text is put into the rendering where the model wrote it.
//!
//! To find that place, the first call's name gets the lead-in's index between two *fences*. A
//! fence is the mark of [`Escape`] twice, which nothing else in a rendering has.

use crate::chat::escape_special::Escape;
use crate::chat::message::{Entry, REASONING_FIELDS};

/// The lead-ins that were taken out of a conversation.
pub(in crate::chat) struct LeadIns {
    texts: Vec<String>,
    fence: String,
}

fn is_only_text(entry: &Entry) -> bool {
    entry.standard_role() == "assistant" && !entry.has_calls()
}

impl LeadIns {
    /// Whether some call has a lead-in, in its own entry or as the entry before.
    pub(in crate::chat) fn are_in(entries: &[Entry]) -> bool {
        entries.iter().any(|entry| entry.has_calls() && entry.has_text())
            || entries.windows(2).any(|pair| is_only_text(&pair[0]) && pair[1].has_calls())
    }

    pub(in crate::chat) fn take(entries: &mut Vec<Entry>, escape: &Escape) -> Self {
        let (mut texts, fence) = (Vec::new(), String::from_iter([escape.mark(); 2]));
        for mut entry in std::mem::take(entries) {
            if entry.has_calls() {
                let before = entries.pop_if(|last| is_only_text(last));
                if let Some(before) = before.as_ref().filter(|_| entry.reasoning().is_none()) {
                    for field in REASONING_FIELDS {
                        if let Some(reasoning) = before.0.get(field) {
                            entry.0[field] = reasoning.clone();
                        }
                    }
                }
                let parts = before.iter().chain([&entry]).filter(|part| part.has_text());
                let text = Vec::from_iter(parts.map(|part| part.content().trim())).join("\n\n");
                if !text.is_empty() {
                    let name = &mut entry.0["tool_calls"][0]["function"]["name"];
                    let (index, own) = (texts.len(), name.as_str().unwrap_or_default());
                    *name = format!("{fence}{index}{fence}{own}").into();
                    entry.set_content("");
                    texts.push(text);
                }
            }
            entries.push(entry);
        }
        Self { texts, fence }
    }

    /// Puts each text before the marker `start` that opens its call. A text whose call is not in
    /// the rendering stays out, and the audit finds that.
    pub(in crate::chat) fn put_back(mut self, rendered: &str, start: &str) -> String {
        let mut pieces = rendered.split(&self.fence);
        let mut prompt = String::with_capacity(rendered.len());
        while let Some(piece) = pieces.next() {
            let index = pieces.next().and_then(|index| index.parse::<usize>().ok());
            // The name may come again with the result, and by then the text is empty.
            let text = index.and_then(|index| self.texts.get_mut(index)).map(std::mem::take);
            match text.zip(piece.rfind(start)) {
                Some((text, at)) => prompt.extend([&piece[..at], &text, &piece[at..]]),
                None => prompt += piece,
            }
        }
        prompt
    }
}
