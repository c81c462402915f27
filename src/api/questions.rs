//! The two forms of typed questions: System One's, and OpenAI's decisions. Each question is one request.

use super::fields::{Field, Fields};
use super::settings::LABELS;
use super::{ApiError, Form, Reading, Result};
use crate::chat::Message;
use crate::json::Json;
use crate::turn::{Question, Request};

/// OpenAI's own bound.
const MAX_QUESTIONS: usize = 400;

/// A question, with what its answer repeats of the body.
#[derive(Debug)]
pub(super) struct Asked {
    pub(super) question: Question,
    pub(super) name: Option<String>,
    pub(super) kind: Kind,
    /// Each option as the body has it.
    pub(super) values: Vec<Json>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Kind {
    Choice,
    Score,
    YesOrNo,
}

/// An option: what the body has, the label that the model writes, and its description.
type Entry = (Json, String, Option<String>);

/// A value that isn't a string is shown as JSON.
fn as_text(value: &Json) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}

fn describe(value: &Json) -> Option<String> {
    (!value.is_null()).then(|| as_text(value))
}

impl Reading<'_> {
    pub(super) fn read_questions(&mut self) -> Result<Vec<Request>> {
        self.read_user();
        self.fields.skip(&LABELS);
        self.fields.refuse_unless("stream", &["false"], "answers come all at once")?;
        let list = self.fields.required("questions")?;
        if !(1..=MAX_QUESTIONS).contains(&list.value.children().count()) {
            return Err(list.invalid(format!("there must be from 1 to {MAX_QUESTIONS} questions")));
        }
        let asked: Vec<_> = if self.form == Form::Decisions {
            self.read_input()?;
            list.items()?.map(|question| read_openai(&question)).collect::<Result<_>>()?
        } else {
            self.read_state()?;
            let (names, mut fields) = (list.value.as_object(), list.fields()?);
            let names = names.into_iter().flat_map(|all| all.keys());
            names
                .map(|name| read_system_one(name, &fields.required(name)?))
                .collect::<Result<_>>()?
        };
        self.fields.finish()?;
        let options = &mut self.options;
        options.messages.splice(..0, self.reader.flags.system.as_ref().map(Message::system));
        // What a server does by default is for generating.
        (options.reasoning, options.thinks, options.no_stream) = (None, false, true);
        let request = Request { generator: (), options: options.clone() };
        let requests = Vec::from_iter(asked.iter().map(|it| request.clone().decide(&it.question)));
        self.reply.expect(requests.len(), &requests[0].options);
        self.reply.asked = asked;
        Ok(requests)
    }

    fn read_state(&mut self) -> Result<()> {
        let state = self.fields.required("state")?;
        let messages = state.value.get("messages").unwrap_or(state.value).children();
        let mut parts = messages.flat_map(|message| message["content"].children());
        let images =
            self.fields.take("images").filter(|it| it.value.as_array() != Some(&Vec::new()));
        if let Some(field) =
            images.or(parts.any(|it| it["type"] == "image_url").then(|| state.clone()))
        {
            let error = field.unsupported("the model reads only text");
            return Err(ApiError { status: 501, ..error });
        }
        self.options.messages = vec![Message::user(as_text(state.value))];
        Ok(())
    }
}

fn read_system_one(name: &str, field: &Field<'_>) -> Result<Asked> {
    let mut fields = field.fields()?;
    let kind = read_kind(&mut fields, "noul")?;
    let instructions = as_text(fields.required("instructions")?.value);
    let entries = match kind {
        Kind::Choice => {
            let criteria = fields.required("criteria")?;
            criteria.fields()?;
            let all = criteria.value.as_object().into_iter().flatten();
            all.map(|(label, about)| (label.as_str().into(), label.clone(), describe(about)))
                .collect()
        }
        Kind::Score => {
            let levels = fields.required("criteria")?;
            Vec::from_iter(levels.items()?.map(|it| (it.value.clone(), as_text(it.value), None)))
        }
        Kind::YesOrNo => {
            let mut criteria = fields.take("criteria").map(|it| it.fields()).transpose()?;
            let mut about = |name| describe(criteria.as_mut()?.take(name)?.value);
            let entries = yes_or_no(about("true"), about("false"));
            criteria.map_or(Ok(()), |rest| rest.finish()).map(|()| entries)?
        }
    };
    fields.finish()?;
    ask(field, Some(name.into()), kind, &instructions, entries)
}

fn read_openai(field: &Field<'_>) -> Result<Asked> {
    let mut fields = field.fields()?;
    let (kind, name) = (read_kind(&mut fields, "predicate")?, fields.value("name")?);
    let given = fields.required("instructions")?;
    let message = Message::read(&Json::from_iter([
        ("role", "user".into()),
        ("content", given.value.clone()),
    ]));
    let message = message.map_err(|error| ApiError::from_library(&given.pointer, &error))?;
    let mut read = |list, name| -> Result<Vec<Entry>> {
        let entry = |item: Field<'_>| {
            let mut fields = item.fields()?;
            let (value, description) = (fields.required(name)?, fields.value("description")?);
            if !value.value.is_boolean() {
                value.text()?;
            }
            fields.finish().map(|()| (value.value.clone(), as_text(value.value), description))
        };
        fields.required(list)?.items()?.map(entry).collect()
    };
    let entries = match kind {
        Kind::Choice => read("choices", "value")?,
        Kind::Score => read("levels", "label")?,
        Kind::YesOrNo => yes_or_no(None, None),
    };
    fields.finish()?;
    ask(field, name, kind, &String::from_iter(message.texts()), entries)
}

fn read_kind(fields: &mut Fields<'_>, yes_or_no: &str) -> Result<Kind> {
    let field = fields.required("type")?;
    match field.text()? {
        "choice" => Ok(Kind::Choice),
        "score" => Ok(Kind::Score),
        name if name == yes_or_no => Ok(Kind::YesOrNo),
        _ => Err(field.invalid(format!("expected `choice`, `score` or `{yes_or_no}`"))),
    }
}

fn yes_or_no(yes: Option<String>, no: Option<String>) -> Vec<Entry> {
    vec![(true.into(), "yes".into(), yes), (false.into(), "no".into(), no)]
}

fn ask(
    field: &Field<'_>,
    name: Option<String>,
    kind: Kind,
    instructions: &str,
    entries: Vec<Entry>,
) -> Result<Asked> {
    let options = entries.iter().map(|(_, label, about)| (&**label, about.as_deref()));
    let question = match kind {
        Kind::Score if entries.len() < 2 => return Err(field.invalid("a scale needs two levels")),
        Kind::Score => Question::score(instructions, options),
        _ => Question::choice(instructions, options),
    };
    let question = question.map_err(|error| ApiError::from_library(&field.pointer, &error))?;
    Ok(Asked { question, name, kind, values: entries.into_iter().map(|it| it.0).collect() })
}
