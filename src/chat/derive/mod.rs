//! Finds out from a chat template how its model writes reasoning, answers and tool calls.
//!
//! A template writes earlier turns as the model was trained to write new ones. So [`probe`] renders
//! small turns that differ in one thing each, and the rest of this module compares the results.
//! No marker is known beforehand:
//!
//! 1. [`reasoning`] compares a turn that has reasoning with one that has none.
//! 2. [`turn`] takes the prompt, the reasoning and the end token off a turn.
//! 3. [`arguments`] compares one argument with two, and a number with the other types.
//! 4. [`calls`] compares one call with three, and checks that the format reads them back.
//!
//! [`known`] has the formats of the few templates that don't show theirs.

mod arguments;
mod calls;
mod known;
mod probe;
mod reasoning;
mod turn;
mod units;

use serde_json::{Value, json};

use self::probe::{ANSWER, Probe, QUESTION, TOOL, say};
pub(crate) use self::reasoning::ReasoningMarkers;
pub(crate) use self::turn::Frame;
use self::turn::Turns;
use super::adapt::CALL_FORMS;
use super::jinja::spaced_json;
use super::template::template_error;
use super::{Renderer, Sources, Template};
use crate::error::{Result, Warning};
use crate::json::Json;
use crate::tools::{ToolCall, ToolFormat};
use crate::vocab::Vocabulary;

/// What a template shows of the model's turns in a conversation without tools.
#[derive(Debug)]
pub(crate) struct TurnStyle {
    pub(crate) reasoning: Option<ReasoningMarkers>,
    pub(crate) frame: Frame,
}

impl TurnStyle {
    pub(crate) fn reasoning(&self) -> Option<crate::Reasoning> {
        self.reasoning.as_ref().map(|markers| crate::Reasoning::new(&markers.open, &markers.close))
    }
}

impl ToolFormat {
    /// The format in which a Jinja chat template writes tool calls (feature `chat`). It is found by
    /// rendering calls that differ in one thing each. A template that writes no calls gets
    /// [`ToolFormat::hermes`], with one of the [`warnings`](Self::warnings).
    ///
    /// `source` may also be the text of a `tokenizer_config.json` that holds the template.
    /// The vocabulary says which markers end a turn. With [`Vocabulary::bytes`], they are guessed.
    ///
    /// ```
    /// use tokenmask::{ToolFormat, Vocabulary};
    ///
    /// let template = "{% for m in messages %}<{{ m.role }}>{{ m.content }}\
    ///     {% for c in m.tool_calls %}<use>{{ c.function.name }} {{ c.function.arguments | tojson }}\
    ///     {% endfor %}<end>{% endfor %}{% if add_generation_prompt %}<assistant>{% endif %}";
    /// let format = ToolFormat::from_template(template, &Vocabulary::bytes())?;
    /// assert_eq!((&*format.start, &*format.calls[0]), ("<use>", "{name} {arguments}"));
    /// # Ok::<(), tokenmask::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// [`ErrorKind::Template`](crate::ErrorKind::Template) if the template is faulty, or writes
    /// calls in a way that no format describes.
    pub fn from_template(source: &str, vocabulary: &Vocabulary) -> Result<Self> {
        let end = vocabulary.token_bytes(vocabulary.end_tokens()[0]).unwrap_or_default();
        let Sources { plain, for_tools } = Sources::read(source)?;
        let template = &Template::jinja(&plain, for_tools.as_deref());
        let eos_token = String::from_utf8_lossy(end);
        Renderer { template, vocabulary, bos_token: String::new(), eos_token: eos_token.into() }
            .tool_format()
    }
}

impl<'a> Renderer<'a> {
    fn probe(&self, has_tools: bool) -> Probe<'_> {
        Probe { renderer: self, has_tools, thinks: false, form: CALL_FORMS[0] }
    }

    pub(crate) fn turn_style(&self) -> &'a TurnStyle {
        self.template.derived.turn_style.get_or_init(|| {
            let probe = self.probe(false);
            let reasoning = reasoning::derive(probe);
            let frame = Turns { probe, reasoning: reasoning.as_ref() }.frame().unwrap_or_default();
            TurnStyle { reasoning, frame }
        })
    }

    pub(crate) fn tool_format(&self) -> Result<ToolFormat> {
        self.template.derived.tool_format.get_or_init(|| self.find_tool_format()).clone()
    }

    fn find_tool_format(&self) -> Result<ToolFormat> {
        let known = known::find(self.template.source(true));
        if let Some((format, true)) = known {
            return Ok(format);
        }
        if let Some(format) = self.call_forms().find_map(calls::derive) {
            return Ok(with_other_ways(format));
        } else if let Some((format, _)) = known {
            return Ok(format);
        }
        let shows_tools = self.shows_tools()?;
        if shows_tools && self.writes_calls() {
            return Err(template_error("the chat template writes tool calls in an unknown format")
                .with_hint("supply a tool format that describes it"));
        }
        let mut format = ToolFormat::hermes();
        let cause = if shows_tools { "doesn't show how calls are written" } else { "has no tools" };
        let message = format!(
            "the chat template {cause}, so the format `hermes` is used, which the model may not \
             have been trained on"
        );
        format.notes.0.push(Warning::new(message, None));
        Ok(format)
    }

    /// Turns with calls, in each form that a template may want them in.
    fn call_forms(&self) -> impl Iterator<Item = Turns<'_>> {
        CALL_FORMS.into_iter().filter(|form| !form.text_apart).map(|form| Turns {
            probe: Probe { form, ..self.probe(true) },
            reasoning: self.turn_style().reasoning.as_ref(),
        })
    }

    pub(super) fn writes_calls(&self) -> bool {
        let arguments = arguments::sample();
        self.call_forms().any(|turns| turns.body(turns.probe.calling("", &[&arguments])).is_some())
    }

    pub(super) fn shows_tools(&self) -> Result<bool> {
        Ok(self.messages_that_show_tools()?.is_some())
    }

    /// A short conversation with which the template shows the tools. Some need a system message.
    pub(super) fn messages_that_show_tools(&self) -> Result<Option<Vec<Json>>> {
        let shows = |messages: &[Value]| {
            self.probe(true).render_all(messages.to_vec(), true).map(|text| text.contains(TOOL))
        };
        let both = [say("system", "Be brief."), say("user", QUESTION)];
        let messages = match shows(&both[1..])? {
            true => Some(&both[1..]),
            false => shows(&both).unwrap_or(false).then_some(&both[..]),
        };
        Ok(messages.map(|messages| messages.iter().map(Json::from).collect()))
    }

    /// A message with this text and a call for each of `keys`, rendered in the first form in which
    /// the template writes a single call. `None` if there is no such form, and empty if it fails.
    fn render_calls(&self, has_tools: bool, text: &str, keys: &[&str]) -> Option<String> {
        let render = |probe: Probe<'_>, text: &str, keys: &[&str]| {
            let arguments = Vec::from_iter(keys.iter().map(|&key| json!({key: 1})));
            let message = probe.calling(text, &Vec::from_iter(&arguments));
            probe.render(&[message], false).unwrap_or_default()
        };
        let mut probes = CALL_FORMS.into_iter().map(|form| Probe { form, ..self.probe(has_tools) });
        let probe = probes.find(|&probe| render(probe, "", &keys[..1]).contains(keys[0]))?;
        Some(render(probe, text, keys))
    }

    /// Whether the template writes a message's only call, but skips or refuses a second.
    pub(super) fn takes_one_call(&self, has_tools: bool) -> bool {
        let rendered = self.render_calls(has_tools, "", &arguments::KEYS);
        rendered.is_some_and(|text| !arguments::KEYS.iter().all(|key| text.contains(key)))
    }

    /// Whether the template writes the text beside a call behind that call.
    pub(super) fn misplaces_text(&self, has_tools: bool) -> bool {
        let rendered = self.render_calls(has_tools, ANSWER, &arguments::KEYS[..1]);
        let rendered = rendered.unwrap_or_default();
        rendered
            .find(ANSWER)
            .zip(rendered.find(arguments::KEYS[0]))
            .is_some_and(|(text, call)| text > call)
    }

    pub(super) fn shows_system_message(&self) -> bool {
        let messages = vec![say("system", TOOL), say("user", QUESTION)];
        self.probe(false).render_all(messages, true).is_ok_and(|text| text.contains(TOOL))
    }
}

/// A template shows one way to write a call. If that is a built-in format's, its models are known
/// to use that format's other ways too.
fn with_other_ways(derived: ToolFormat) -> ToolFormat {
    let call = ToolCall::new("a1b2c3d4e", TOOL, json!({"a": "b", "c": [true]}));
    let calls = [call.clone(), call];
    let traits = |format: &ToolFormat| {
        let frame = (format.answer.clone(), format.answer_end.clone());
        (format.write(&calls, spaced_json), frame, format.python, format.strings.clone())
    };
    let mut built_in = ToolFormat::NAMES.iter().filter_map(|name| ToolFormat::named(name));
    match built_in.find(|format| traits(format) == traits(&derived)) {
        Some(format) if derived.warnings().is_empty() => format,
        _ => derived,
    }
}
