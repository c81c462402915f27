//! `--decide`: a case whose answer is one of an enum's strings, asked as a typed question.

use tokenmask::llama::{Generation, Question, Request};
use tokenmask::{Json, json::pointer_to};

use super::cases::Case;
use crate::report::Problem;

/// A case's body in two parts: a chat request with only the text, and the question about it.
pub struct Split {
    pub body: Json,
    question: Question,
    /// The key of the enum, unless that is the whole answer.
    key: Option<String>,
}

impl Split {
    /// The text is the case's source, if its last message ends in that. What comes before is the question.
    pub fn of(Case { body, label, .. }: &Case) -> Result<Self, Problem> {
        let mut body = body.clone();
        let format = body.as_object_mut().and_then(|fields| fields.shift_remove("response_format"));
        let format = format.unwrap_or_default();
        let schema = &format["json_schema"]["schema"];
        let fields = schema["properties"].as_object().filter(|fields| fields.len() == 1);
        let (key, schema) =
            fields.and_then(|it| it.first()).map_or((None, schema), |(key, it)| (Some(key), it));
        let members = schema["enum"].as_array().filter(|all| all.iter().all(Json::is_string));
        let last = body.get_mut("messages").and_then(|list| list.as_array_mut()?.last_mut());
        let (Some(members), Some(last)) = (members, last.filter(|it| it["content"].is_string()))
        else {
            let message =
                "--decide needs a message of text, and a schema that is one enum of strings";
            return Err(Problem::new(message));
        };
        let text = last["content"].as_str().unwrap_or_default().to_owned();
        let source =
            label.source.as_deref().filter(|source| text.ends_with(source)).unwrap_or(&text);
        last["content"] = source.into();
        let options = members.iter().filter_map(Json::as_str).map(|label| (label, None));
        let question = Question::choice(text[..text.len() - source.len()].trim(), options)?;
        Ok(Self { body, question, key: key.cloned() })
    }

    pub fn ask(&self, request: Request) -> Request {
        request.confidence(false).decide(&self.question)
    }

    /// Adds the value that generating would give, and its probability as its confidence.
    pub fn add_answer(&self, generation: &Generation, result: &mut Json) -> Result<(), Problem> {
        let decision = self.question.decision(generation)?;
        let (label, key) = (Json::from(decision.label), self.key.as_deref());
        result["value"] = key.map_or(label.clone(), |key| Json::from_iter([(key, label)]));
        let pointer = key.map_or(String::new(), |key| pointer_to("", key));
        result["confidence"] = Json::from_iter([(pointer, decision.probabilities[decision.index])]);
        Ok(())
    }
}
