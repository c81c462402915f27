//! Rewrites a conversation for a template that would leave out a part of it.

pub(super) mod ids;
pub(super) mod lead_in;
pub(super) mod results;
pub(super) mod schema;

use super::jinja::spaced_json;
use super::message::Entry;
use crate::json::Json;
use crate::tools::{ToolCall, ToolFormat};

/// A conversation as the template gets it.
#[derive(Clone)]
pub(super) struct Conversation {
    pub(super) entries: Vec<Entry>,
    /// The tools' declarations, in OpenAI's form.
    pub(super) tools: Option<Vec<Json>>,
}

/// The parts of a conversation that can each be written in more than one form.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Aspect {
    SystemMessages,
    /// Tool calls and their results.
    Calls,
    ToolList,
}

/// The form of each [`Aspect`]. The default changes nothing.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Form {
    /// Whether `developer` becomes `system`.
    pub(super) developer_as_system: bool,
    /// Whether every role gets its [standard name](Entry::standard_role).
    pub(super) standard_roles: bool,
    pub(super) system: SystemForm,
    /// An index into [`CALL_FORMS`]. Past its end, calls are plain text, and one further so are results.
    calls: usize,
    /// Whether each call gets a message of its own, which its result follows.
    pub(super) one_call_at_a_time: bool,
    /// Whether the template writes the text beside a call behind that call.
    pub(super) misplaces_text: bool,
    /// Whether the tools are listed in a message, and not passed to the template.
    pub(super) tools_as_text: bool,
    /// Whether that list goes into the first message whatever its role.
    pub(super) lacks_system_role: bool,
    /// Whether the template takes tools, and so may write results even if it writes no calls.
    pub(super) knows_tools: bool,
    /// Whether the ids of calls become nine letters or digits.
    pub(super) short_ids: bool,
    /// The field that gets a copy of a message's reasoning.
    pub(super) reasoning_field: Option<&'static str>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) enum SystemForm {
    #[default]
    InPlace,
    /// All of them in one message at the start.
    Joined,
    /// Each as a part of the user's turn.
    AsUser,
}

/// A way to pass tool calls to a template that writes them itself.
#[derive(Clone, Copy)]
pub(super) struct CallForm {
    /// Some templates write a message's text or its calls, but not both.
    pub(super) text_apart: bool,
    /// Some write calls only if the content is null, as it is in OpenAI's API.
    pub(super) null_content: bool,
    /// Some expect the arguments as a string, as they are in OpenAI's API.
    pub(super) string_arguments: bool,
}

/// In the order in which they are tried. Strings come last, since a template that expects an
/// object would write them with a second layer of quotes.
pub(super) const CALL_FORMS: [CallForm; 8] = [
    CallForm { text_apart: false, null_content: false, string_arguments: false },
    CallForm { text_apart: false, null_content: true, string_arguments: false },
    CallForm { text_apart: true, null_content: false, string_arguments: false },
    CallForm { text_apart: true, null_content: true, string_arguments: false },
    CallForm { text_apart: false, null_content: false, string_arguments: true },
    CallForm { text_apart: false, null_content: true, string_arguments: true },
    CallForm { text_apart: true, null_content: false, string_arguments: true },
    CallForm { text_apart: true, null_content: true, string_arguments: true },
];

impl Form {
    /// Puts the list of tools into a plain message, and if `calls_too` the calls and results.
    pub(super) fn with_tools_as_text(self, calls_too: bool) -> Self {
        Self { tools_as_text: true, calls: if calls_too { CALL_FORMS.len() } else { 0 }, ..self }
    }

    /// Whether the template gets the calls as calls, and not as plain text.
    pub(super) fn passes_calls(self) -> bool {
        self.calls < CALL_FORMS.len()
    }

    /// The next form to try for one aspect, if there is one.
    pub(super) fn next(self, aspect: Aspect) -> Option<Self> {
        match aspect {
            Aspect::SystemMessages if self.system == SystemForm::InPlace => {
                Some(Self { system: SystemForm::Joined, ..self })
            }
            Aspect::SystemMessages if self.system == SystemForm::Joined => {
                Some(Self { system: SystemForm::AsUser, ..self })
            }
            Aspect::Calls if self.calls < CALL_FORMS.len() + usize::from(self.knows_tools) => {
                Some(Self { calls: self.calls + 1, ..self })
            }
            Aspect::ToolList if !self.tools_as_text => Some(Self { tools_as_text: true, ..self }),
            // As text, the list is a part of a system message.
            Aspect::ToolList => self.next(Aspect::SystemMessages),
            _ => None,
        }
    }

    /// `format` is how calls are written where they become plain text.
    pub(super) fn apply(self, conversation: &Conversation, format: &ToolFormat) -> Conversation {
        let Conversation { mut entries, mut tools } = conversation.clone();
        for entry in &mut entries {
            if self.standard_roles || self.developer_as_system && entry.role() == "developer" {
                entry.0["role"] = entry.standard_role().into();
            }
            if let (Some(field), Some(reasoning)) = (self.reasoning_field, entry.reasoning())
                && entry.0[field].is_null()
                // gpt-oss's template writes the text beside a call as its reasoning, and refuses both.
                && !(field == "thinking" && entry.has_calls() && entry.has_text())
            {
                entry.0[field] = reasoning.to_owned().into();
            }
        }
        entries = results::order(entries, self.one_call_at_a_time && self.passes_calls());
        if self.short_ids {
            ids::shorten(&mut entries);
        }
        ids::number(&mut entries, format);
        entries = match CALL_FORMS.get(self.calls) {
            Some(&form) => {
                let text_apart = form.text_apart || self.misplaces_text;
                calls_in_form(entries, CallForm { text_apart, ..form })
            }
            None if self.knows_tools && self.calls == CALL_FORMS.len() => {
                calls_as_text(entries, format)
            }
            None => results_as_text(calls_as_text(entries, format)),
        };
        if self.tools_as_text
            && let Some(tools) = tools.take()
        {
            let instructions = describe_tools(&tools, format);
            match entries.first_mut() {
                Some(first) if first.role() == "system" || self.lacks_system_role => {
                    first.append(&instructions)
                }
                _ => entries.insert(0, Entry::new("system", instructions)),
            }
        }
        entries = match self.system {
            SystemForm::InPlace => entries,
            SystemForm::Joined => join_system_messages(entries),
            SystemForm::AsUser => join_as_user(entries, "system", str::to_owned),
        };
        Conversation { entries, tools }
    }
}

fn calls_in_form(entries: Vec<Entry>, form: CallForm) -> Vec<Entry> {
    let mut adapted = Vec::new();
    for mut entry in entries {
        if entry.has_calls() {
            if form.text_apart && entry.has_text() {
                adapted.push(Entry::new(entry.role(), entry.content()));
                entry.set_content("");
            }
            if form.null_content && !entry.has_text() {
                entry.0["content"] = Json::Null;
            }
            if form.string_arguments {
                for arguments in entry.arguments_mut() {
                    *arguments = spaced_json(arguments).into();
                }
            }
        }
        adapted.push(entry);
    }
    adapted
}

fn calls_as_text(mut entries: Vec<Entry>, format: &ToolFormat) -> Vec<Entry> {
    for entry in &mut entries {
        if entry.has_calls() {
            let text =
                format!("{}\n{}", entry.content(), format.write(&entry.calls(), spaced_json));
            *entry = Entry::new(entry.role(), text.trim_start());
        }
    }
    entries
}

fn results_as_text(entries: Vec<Entry>) -> Vec<Entry> {
    join_as_user(entries, "tool", |result| format!("<tool_response>\n{result}\n</tool_response>"))
}

fn describe_tools(tools: &[Json], format: &ToolFormat) -> String {
    let list: Vec<_> = tools.iter().map(|tool| spaced_json(&tool["function"])).collect();
    let example = ToolCall::new("a1b2c3d4e", "NAME", serde_json::json!({"KEY": "VALUE"}));
    format!(
        "You can call these tools:\n{}\n\nWrite a call like this:\n{}",
        list.join("\n"),
        format.write(&[example], spaced_json),
    )
}

fn join_system_messages(entries: Vec<Entry>) -> Vec<Entry> {
    let (system, mut others): (Vec<_>, Vec<_>) =
        entries.into_iter().partition(|entry| entry.role() == "system");
    if let Some(first) = system.first() {
        let texts: Vec<_> = system.iter().map(Entry::content).collect();
        let mut joined = first.clone();
        joined.set_content(texts.join("\n\n"));
        others.insert(0, joined);
    }
    others
}

/// Makes each entry of `role` the user's, with the text that `write` gives. It is joined to the
/// user's entries beside it, since many templates insist that the user and the model alternate.
fn join_as_user(entries: Vec<Entry>, role: &str, write: impl Fn(&str) -> String) -> Vec<Entry> {
    let mut adapted: Vec<Entry> = Vec::new();
    let mut previous_was_changed = false;
    for mut entry in entries {
        let is_changed = entry.role() == role;
        if is_changed {
            entry = Entry::new("user", write(entry.content()));
        }
        let may_join = (is_changed || previous_was_changed) && entry.role() == "user";
        match adapted.last_mut() {
            Some(last) if may_join && last.role() == "user" => last.append(entry.content()),
            _ => adapted.push(entry),
        }
        previous_was_changed = is_changed;
    }
    adapted
}
