//! Renders a conversation in the first form of which the template shows every part.

use super::adapt::lead_in::LeadIns;
use super::adapt::{Aspect, Conversation, Form, SystemForm, ids, results};
use super::audit::{Audit, ToolAudit};
use super::escape_special::Escape;
use super::jinja::MAX_DEPTH;
use super::message::Entry;
use super::template::{Failure, template_error};
use super::{Message, Renderer};
use crate::error::{Error, Place, Result};
use crate::json::{Json, Map};
use crate::tools::{ToolFormat, Tools};

/// Instructions for one rendering. It stops a template that loops; 500 tools take under 1%.
const FUEL: u64 = 200_000_000;

/// How much of a message's text an error quotes, in characters.
const EXCERPT_LENGTH: usize = 30;

/// All that goes into a chat template.
pub(crate) struct Chat<'a> {
    pub(crate) messages: Vec<Message>,
    pub(crate) tools: Option<(&'a Tools, &'a ToolFormat)>,
    pub(crate) variables: Map,
}

/// One conversation on its way to a prompt.
struct Rendering<'a> {
    renderer: &'a Renderer<'a>,
    messages: &'a [Message],
    /// The conversation and the variables are escaped. Markers that a [`Form`] adds later are not,
    /// so they become special tokens where the model has them.
    conversation: Conversation,
    variables: Json,
    escape: Escape,
    /// How calls are written if the template doesn't write them.
    format: ToolFormat,
    /// The marker that opens calls, if we have to put the text beside them in front of it.
    lead_in_before: Option<String>,
}

impl Renderer<'_> {
    /// The prompt up to the start of the model's next turn. No token may span two of its parts.
    pub(crate) fn render(&self, chat: &Chat<'_>) -> Result<Vec<String>> {
        let mut rendering = Rendering::new(self, chat)?;
        rendering.check_fields()?;
        rendering.check_results()?;
        let mut form = rendering.first_form();
        rendering.adapt_tools(&mut form)?;
        rendering.place_lead_ins(&mut form);
        let form = rendering.find_form(form)?;
        let rendered = rendering.render(&rendering.conversation, form);
        let rendered = rendered.map_err(|failure| rendering.explain(&failure, form))?;
        Ok(rendering.escape.cut(&rendered))
    }
}

impl<'a> Rendering<'a> {
    fn new(renderer: &'a Renderer<'a>, chat: &'a Chat<'_>) -> Result<Self> {
        let mut conversation = Conversation {
            entries: chat.messages.iter().flat_map(|message| message.entries.clone()).collect(),
            tools: chat.tools.map(|(tools, _)| tools.declarations().collect()),
        };
        let mut variables = Json::from(chat.variables.clone());
        let mut inputs = vec![&mut variables];
        inputs.extend(conversation.entries.iter_mut().map(|entry| &mut entry.0));
        inputs.extend(conversation.tools.iter_mut().flatten());
        if inputs.iter().any(|input| input.depth() > MAX_DEPTH) {
            let message =
                format!("a message, tool or variable nests deeper than {MAX_DEPTH} levels");
            return Err(template_error(message));
        }
        let sources = [false, true].map(|has_tools| renderer.template.source(has_tools));
        let escape = Escape::apply(inputs, &sources, renderer.vocabulary)?;
        let format = chat.tools.map_or_else(ToolFormat::hermes, |(_, format)| format.clone());
        Ok(Self {
            renderer,
            messages: &chat.messages,
            conversation,
            variables,
            escape,
            format,
            lead_in_before: None,
        })
    }

    fn render(&self, conversation: &Conversation, form: Form) -> Result<String, Failure> {
        let Some(start) = self.lead_in_before.as_ref().filter(|_| form.passes_calls()) else {
            return self.run(form.apply(conversation, &self.format));
        };
        let mut adapted = form.apply(conversation, &self.format);
        let lead_ins = LeadIns::take(&mut adapted.entries, &self.escape);
        Ok(lead_ins.put_back(&self.run(adapted)?, start))
    }

    fn run(&self, Conversation { entries, tools }: Conversation) -> Result<String, Failure> {
        let messages = entries.into_iter().map(|entry| entry.0).collect();
        let variables = self.variables.as_object().cloned().unwrap_or_default();
        self.renderer.run(messages, tools, variables, &self.escape, FUEL)
    }

    fn source(&self) -> &str {
        self.renderer.template.source(self.conversation.tools.is_some())
    }

    fn has_entry(&self, test: impl Fn(&Entry) -> bool) -> bool {
        self.conversation.entries.iter().any(test)
    }

    /// Refuses a message whose only content is in a field that the template never reads, as after
    /// a misspelling of `content`.
    fn check_fields(&self) -> Result<()> {
        const OPTIONAL: [&str; 9] = [
            "role",
            "content",
            "name",
            "id",
            "type",
            "status",
            "reasoning_content",
            "reasoning",
            "thinking",
        ];
        for (index, entry) in self.conversation.entries.iter().enumerate() {
            if entry.has_text() || entry.has_calls() {
                continue;
            }
            let mut fields = entry.0.as_object().into_iter().flatten();
            let unread = fields.find(|(name, value)| {
                let is_blank = value.as_str().is_some_and(|text| text.trim().is_empty());
                let is_optional = OPTIONAL.contains(&&name[..]) || name.ends_with("_id");
                let holds_data = !is_blank && !value.is_boolean() && !value.is_number();
                holds_data && !is_optional && !self.source().contains(&name[..])
            });
            if let Some((name, _)) = unread {
                let cause = format!("it has no `content`, and the chat template ignores {name:?}");
                return Err(self.error_in(index, &cause));
            }
        }
        Ok(())
    }

    /// Refuses a result that the model could take for that of the wrong call.
    fn check_results(&self) -> Result<()> {
        let Some(index) = results::first_stray(&self.conversation.entries) else { return Ok(()) };
        let id = self.conversation.entries[index].0["tool_call_id"].to_string();
        let cause = format!("no call before it has the id {}", self.escape.unmark(&id));
        Err(self.error_in(index, &cause).with_hint("give a result the id of its call"))
    }

    /// Gives each tool a schema that the template shows, or else has the tools listed as text.
    fn adapt_tools(&mut self, form: &mut Form) -> Result<()> {
        if let Some(tools) = &mut self.conversation.tools
            && let Ok(Some(messages)) = self.renderer.messages_that_show_tools()
        {
            let (renderer, escape) = (self.renderer, &self.escape);
            match (ToolAudit { renderer, escape, messages, fuel: FUEL }).adapt(tools)? {
                Some(adapted) => *tools = adapted,
                None => form.tools_as_text = true,
            }
        }
        Ok(())
    }

    /// Sees to it that the text beside a call comes before that call. If the model's format has no
    /// marker that text can stand before, the text becomes a message of its own.
    fn place_lead_ins(&mut self, form: &mut Form) {
        let Conversation { entries, tools } = &self.conversation;
        if LeadIns::are_in(entries) && self.renderer.misplaces_text(tools.is_some()) {
            let format = self.renderer.tool_format().ok().filter(|own| {
                own.answer.is_empty() && !own.start.trim().is_empty() && own.warnings().is_empty()
            });
            self.lead_in_before = format.map(|own| own.start);
            form.misplaces_text = self.lead_in_before.is_none();
        }
    }

    /// The form to try first.
    fn first_form(&self) -> Form {
        let mut form = Form::default();
        // Many templates write any role's name, though the model has never seen this one.
        form.developer_as_system =
            !["'developer'", "\"developer\""].iter().any(|role| self.source().contains(role));
        if self.conversation.tools.is_some() {
            form.lacks_system_role = !self.renderer.shows_system_message();
            // A template that fails on the probe gets to say why on the real conversation.
            form.knows_tools = self.renderer.shows_tools().unwrap_or(true);
            if !form.knows_tools {
                form = form.with_tools_as_text(!self.renderer.writes_calls());
            }
        }
        if self.has_entry(|entry| entry.0["tool_calls"].get(1).is_some()) {
            form.one_call_at_a_time =
                self.renderer.takes_one_call(self.conversation.tools.is_some());
        }
        if self.has_entry(|entry| entry.reasoning().is_some()) {
            let markers = self.renderer.turn_style().reasoning.as_ref();
            form.reasoning_field = markers.and_then(|markers| markers.field);
        }
        form
    }

    /// Tries forms until the template shows every part. Each round moves one aspect to its next
    /// form, and there are about a dozen in all.
    fn find_form(&self, mut form: Form) -> Result<Form> {
        let audit = Audit::new(&self.conversation);
        let has_other_roles = self.has_entry(|entry| entry.role() != entry.standard_role());
        let has_other_ids = ids::has_other_ids(&self.conversation.entries);
        // A template may refuse a second system message. Joining them is harmless if none moves.
        let is_system = |entry: &&Entry| entry.standard_role() == "system";
        let leading = self.conversation.entries.iter().take_while(is_system).count();
        let has_leading_systems =
            leading > 1 && leading == self.conversation.entries.iter().filter(is_system).count();
        // The aspect that is being changed, and the error if none of its forms helps.
        let mut problem: Option<(Option<Aspect>, Error)> = None;
        loop {
            let outcome = self.render(&audit.tagged, form);
            let (aspect, error) = match outcome.map(|rendered| audit.missing(&rendered)) {
                Ok(None) => return Ok(form),
                Err(Failure::Fatal(error)) => return Err(error),
                _ if has_other_roles && !form.standard_roles => {
                    form.standard_roles = true;
                    continue;
                }
                Err(_) if has_leading_systems && form.system == SystemForm::InPlace => {
                    form.system = SystemForm::Joined;
                    continue;
                }
                Err(Failure::Refused(_) | Failure::Faulted(_))
                    if has_other_ids && !form.short_ids =>
                {
                    form.short_ids = true;
                    continue;
                }
                Ok(Some(part)) => (part.aspect, self.left_out(part.entry)),
                // The form that was just tried is no good, and the problem is still the same.
                Err(failure) => match problem {
                    Some(problem) => problem,
                    None => (self.aspect_to_change(&failure), self.explain(&failure, form)),
                },
            };
            match aspect.and_then(|aspect| form.next(aspect)) {
                Some(next) => form = next,
                None => return Err(error),
            }
            problem = Some((aspect, error));
        }
    }

    /// A template's refusal stands, unless it is of calls by a template that knows no tools.
    fn aspect_to_change(&self, failure: &Failure) -> Option<Aspect> {
        if !self.has_entry(|entry| entry.has_calls() || entry.standard_role() == "tool") {
            return None;
        }
        match failure {
            Failure::Refused(_) if self.renderer.shows_tools().unwrap_or(true) => None,
            _ => Some(Aspect::Calls),
        }
    }

    fn left_out(&self, entry: Option<usize>) -> Error {
        let Some(index) = entry else {
            return template_error("the chat template leaves out the tools");
        };
        let error = self.error_in(index, "the chat template leaves it out");
        match self.conversation.entries[index].standard_role() {
            "system" | "user" | "assistant" | "tool" => error.with_hint("supply another template"),
            _ => error.with_hint("the usual roles are system, user, assistant and tool"),
        }
    }

    /// Adds to a template's error the message that causes it, if one does. That is the last
    /// message of the shortest start of the conversation on which the template fails in this way.
    fn explain(&self, failure: &Failure, form: Form) -> Error {
        let fails_alike = |entries: &[Entry]| {
            let mut start = Conversation { entries: entries.to_vec(), ..self.conversation.clone() };
            // Some templates first of all insist on a question.
            if entries.iter().all(|entry| entry.role() != "user") {
                start.entries.push(Entry::new("user", "Hello."));
            }
            self.render(&start, form)
                .is_err_and(|other| other.error().message() == failure.error().message())
        };
        let entries = &self.conversation.entries;
        if !matches!(failure, Failure::Fatal(_)) && !fails_alike(&[]) {
            let indexes: Vec<_> = (0..entries.len()).collect();
            let index = indexes.partition_point(|&last| !fails_alike(&entries[..=last]));
            if index < entries.len() {
                return self.error_in(index, failure.error().message());
            }
        }
        failure.error().clone()
    }

    /// An error that names the message to which an entry belongs.
    fn error_in(&self, entry_index: usize, cause: &str) -> Error {
        let mut owners = self
            .messages
            .iter()
            .enumerate()
            .flat_map(|(index, message)| std::iter::repeat_n(index, message.entries.len()));
        let index = owners.nth(entry_index).unwrap_or_default();
        let entry = &self.conversation.entries[entry_index];
        let (role, text) = (self.escape.unmark(entry.role()), self.escape.unmark(entry.content()));
        let mut excerpt: String = text.chars().take(EXCERPT_LENGTH).collect();
        if excerpt.len() < text.len() {
            excerpt.push('…');
        }
        let (number, role) = (index + 1, role.escape_debug());
        template_error(format!("message {number} ({role}, {excerpt:?}): {cause}"))
            .at(Place::in_json(format!("/messages/{index}")))
    }
}
