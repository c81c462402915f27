//! Each form's prompt, and the settings of the chat template.

use std::mem;

use super::fields::Field;
use super::settings::MAX_CHOICES;
use super::{ApiError, Form, Reading, Result};
use crate::chat::Message;
use crate::json::{Json, Map, object};
use crate::turn::Raw;
use crate::vocab::Vocabulary;

const EFFORTS: [&str; 7] = ["none", "minimal", "low", "medium", "high", "xhigh", "max"];

/// What a body asks of the chat template, whichever fields its form has for that.
#[derive(Default)]
pub(super) struct Wishes<'a> {
    /// Whether to continue the last message.
    pub(super) continues: Option<bool>,
    pub(super) thinks: Option<bool>,
    pub(super) effort: Option<&'a str>,
    /// The most tokens of reasoning.
    pub(super) budget: Option<usize>,
}

impl<'a> Reading<'a> {
    /// Gives each raw prompt, or one `None` for a conversation, whose messages go into the options. It also
    /// gives the field in which this form has OpenAI's kind of constraint.
    pub(super) fn read_prompts(&mut self) -> Result<(Vec<Option<Raw>>, Option<Field<'a>>)> {
        let (raw, format, wishes) = match self.form {
            Form::Completions => {
                (self.read_completions()?, self.fields.take("response_format"), None)
            }
            Form::Responses => (Vec::new(), self.read_responses()?, Some(self.read_wishes()?)),
            Form::Messages => {
                let (format, wishes) = self.read_anthropic()?;
                (Vec::new(), format, Some(wishes))
            }
            _ => {
                let raw = Vec::from_iter(self.read_chat()?.map(Raw::Text));
                (raw, self.fields.take("response_format"), Some(self.read_wishes()?))
            }
        };
        let (form, flags) = (self.form, &self.reader.flags);
        let system = match form {
            Form::Responses => self.fields.take("instructions"),
            Form::Messages | Form::Line | Form::File => self.fields.take("system"),
            _ => None,
        };
        let system = system.map(|field| {
            let message =
                Message::read(&object! {"role": "system", "content": field.value.clone()});
            message.map_err(|error| field.invalid(error.message()))
        });
        let system = form.choose(flags.system.as_ref().map(Message::system), system.transpose()?);
        self.options.messages.splice(..0, system);
        if let Some(wishes) = wishes {
            self.read_template_settings(wishes)?;
        }
        let begun = flags.prefill.as_ref().filter(|_| self.options.prefill);
        self.options.messages.extend(begun.map(Message::assistant));
        let raw = Vec::from_iter(raw.into_iter().map(Some));
        Ok((if raw.is_empty() { vec![None] } else { raw }, format))
    }

    /// Gives the prompt if it is raw.
    fn read_chat(&mut self) -> Result<Option<String>> {
        if self.fields.flag("logprobs")? {
            let count = self.fields.take("top_logprobs");
            self.want_log_probabilities(count)?;
        } else if self.form != Form::File {
            self.fields.refuse_unless(
                "top_logprobs",
                &["0"],
                "this needs `logprobs` to be true",
            )?;
        }
        for name in ["prediction", "verbosity"] {
            self.warn_if_there(name);
        }
        let Self { form, fields, options, reader, .. } = self;
        fields.refuse_unless("modalities", &["[\"text\"]"], "the model writes only text")?;
        match form.is_own().then(|| fields.take("prompt")).flatten() {
            Some(prompt) if fields.has("messages") => {
                return Err(prompt.invalid("send either this or `messages`"));
            }
            Some(prompt) if reader.flags.raw => return Ok(Some(prompt.text()?.into())),
            Some(prompt) => options.messages.push(Message::user(prompt.text()?)),
            None if form.is_own() && !fields.has("messages") => {
                let message = "a request needs either `prompt` or `messages`";
                return Err(ApiError::at("", "missing_required_parameter", message));
            }
            None => self.read_message_list()?,
        }
        Ok(None)
    }

    fn read_completions(&mut self) -> Result<Vec<Raw>> {
        let prompt = self.fields.required("prompt")?;
        let tokenizer = &self.reader.tokenizer;
        let (prompts, n) =
            (read_raw(&prompt, tokenizer.vocabulary())?, self.reply.choices_per_prompt);
        if !(1..=MAX_CHOICES).contains(&(prompts.len() * n)) {
            return Err(prompt.invalid(format!("the prompts times `n` must be 1 to {MAX_CHOICES}")));
        }
        if let Some(count) = self.fields.take("logprobs") {
            self.want_log_probabilities(Some(count))?;
        }
        if self.fields.flag("echo")? {
            let text = |raw: &Raw| match raw {
                Raw::Text(text) => text.clone(),
                Raw::Tokens(tokens) => tokenizer.decode(tokens),
            };
            self.reply.echoes = prompts.iter().map(text).collect();
            self.options.scores_prompt = true;
        }
        self.fields.refuse_unless("suffix", &["\"\""], "text can't be inserted before a suffix")?;
        self.fields.refuse_unless(
            "best_of",
            &["1", &n.to_string()],
            "choices are not ranked; use `n`",
        )?;
        // Reasoning comes before the answer to a conversation, and a completion has no place for it.
        (self.options.reasoning, self.options.thinks) = (None, false);
        Ok(prompts)
    }

    /// Gives the format of the answer.
    fn read_responses(&mut self) -> Result<Option<Field<'a>>> {
        self.read_input()?;
        let fields = &mut self.fields;
        let why = "only responses are stored; send `previous_response_id`, or all as `input`";
        fields.refuse_unless("conversation", &[], why)?;
        fields.refuse_unless("prompt", &[], why)?;
        fields.refuse_unless("background", &["false"], "a response can't be fetched later")?;
        if fields.value::<String>("truncation")?.is_some_and(|mode| mode != "disabled") {
            self.reply
                .warn("/truncation", "an input that is too long is refused, and not shortened");
        }

        // All else that can be included belongs to hosted tools, to images or to stored state.
        let included = fields.value::<Vec<String>>("include")?.unwrap_or_default();
        let count = fields.take("top_logprobs").filter(|count| *count.value != 0);
        if count.is_some() || included.iter().any(|part| part == "message.output_text.logprobs") {
            self.want_log_probabilities(count)?;
        }
        let Some(mut text) = self.fields.take("text").map(|text| text.fields()).transpose()? else {
            return Ok(None);
        };
        if let Some(verbosity) = text.take("verbosity") {
            self.reply.warn(&verbosity.pointer, "this has no effect");
        }
        let format = text.take("format");
        text.finish().map(|()| format)
    }

    /// Reads the fields of OpenAI's forms and our own that are about reasoning and prefill.
    fn read_wishes(&mut self) -> Result<Wishes<'a>> {
        let effort = self.find_effort()?.map(|field| read_effort(&field)).transpose()?;
        let names = ["continue_final_message", "prefill"];
        let continues = self.fields.take_any(&names[..1 + usize::from(self.form.is_own())])?;
        let budget = self.fields.take_any(&["thinking_token_budget", "thinking_budget_tokens"])?;
        Ok(Wishes {
            continues: continues.map(|field| field.parse()).transpose()?,
            thinks: effort.map(|effort| effort != "none"),
            effort,
            budget: budget.map(|budget| budget.count_or_none()).transpose()?.flatten(),
        })
    }

    /// Settles whether to continue the last message, the template's variables, and whether to reason.
    fn read_template_settings(&mut self, wishes: Wishes<'_>) -> Result<()> {
        let Wishes { continues, thinks, effort, budget } = wishes;
        let Self { form, fields, options, .. } = self;
        options.prefill = form.choose(options.prefill.then_some(true), continues) == Some(true);
        let idle = if options.prefill { "false" } else { "true" };
        let why = "this must be the opposite of `continue_final_message`";
        fields.refuse_unless("add_generation_prompt", &[idle], why)?;

        let mut wishes = Vec::from_iter(thinks);
        let mut own =
            Map::from_iter(effort.filter(|&it| it != "none").map(|it| ("reasoning_effort", it)));
        if let Some(field) = fields.take("chat_template_kwargs") {
            let variables =
                field.value.as_object().ok_or_else(|| field.invalid("expected a JSON object"))?;
            if let Some(name) = ["messages", "tools"].iter().find(|&&it| variables.contains_key(it))
            {
                return Err(field.invalid(format!("{name:?} can't be set here")));
            }
            wishes.extend(
                ["enable_thinking", "thinking"].iter().filter_map(|it| field.value[it].as_bool()),
            );
            if wishes.contains(&true) && wishes.contains(&false) {
                return Err(field.invalid("the request turns reasoning both on and off"));
            }
            own.extend(variables.iter().map(|(name, value)| (name.clone(), value.clone())));
        }
        let [mut weak, mut strong] = form.weakest_first(mem::take(&mut options.variables), own);
        weak.extend(strong.drain(..));
        options.variables = weak;

        options.reasoning_budget = form.choose(options.reasoning_budget, budget);
        // A message that the body continues is past its reasoning.
        let wish =
            wishes.pop().or(budget.map(|_| true)).or((continues == Some(true)).then_some(false));
        let by_flag = (options.thinks || options.reasoning.is_some()).then_some(true);
        options.thinks = form.choose(by_flag, wish) == Some(true);
        options.reasoning.take_if(|_| !options.thinks);
        Ok(())
    }

    fn find_effort(&mut self) -> Result<Option<Field<'a>>> {
        let mut field = self.fields.take("reasoning_effort");
        if let Some(reasoning) = self.fields.take("reasoning") {
            if field.is_some() {
                return Err(reasoning.invalid("send either this or `reasoning_effort`"));
            }
            let mut reasoning = reasoning.fields()?;
            if let Some(summary) = reasoning.take_any(&["summary", "generate_summary"])? {
                self.reply
                    .warn(&summary.pointer, "the reasoning is given in full, with no summary");
            }
            field = reasoning.take("effort");
            reasoning.finish()?;
        }
        Ok(field)
    }
}

pub(super) fn read_effort<'a>(field: &Field<'a>) -> Result<&'a str> {
    match field.text()? {
        effort if EFFORTS.contains(&effort) => Ok(effort),
        _ => Err(field.invalid(format!("expected one of {}", EFFORTS.join(", ")))),
    }
}

/// Reads a completion's `prompt`: a text or a list of token ids, or a list of such prompts.
fn read_raw(field: &Field<'_>, vocabulary: &Vocabulary) -> Result<Vec<Raw>> {
    let token = |item: Field<'_>| {
        let known = item.parse().ok().filter(|&token| vocabulary.token_bytes(token).is_some());
        let count = vocabulary.len();
        known.ok_or_else(|| item.invalid(format!("expected the id of one of the {count} tokens")))
    };
    let one = |prompt: &Field<'_>| match prompt.value {
        Json::String(text) => Ok(Raw::Text(text.clone())),
        Json::Array(_) => prompt.items()?.map(token).collect::<Result<_>>().map(Raw::Tokens),
        _ => Err(prompt.invalid("expected a string, or a list of token ids")),
    };
    match field.value.is_array() && !field.value[0].is_number() {
        true => field.items()?.map(|prompt| one(&prompt)).collect(),
        false => Ok(vec![one(field)?]),
    }
}
