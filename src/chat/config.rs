//! Takes the chat template out of a Hugging Face `tokenizer_config.json` or `chat_template.json`.

use super::template::template_error;
use crate::error::{Error, Place, Result};
use crate::json::Json;

const FIELD: &str = "chat_template";

/// The templates that a text holds.
pub(crate) struct Sources {
    pub(crate) plain: String,
    pub(crate) for_tools: Option<String>,
}

fn fault(pointer: &str, cause: &str) -> Error {
    template_error(format!("the chat template is a JSON file, and {cause}"))
        .at(Place::in_json(pointer))
}

impl Sources {
    /// `text` is a template, or JSON that holds one or a list of named ones. Such JSON is valid
    /// Jinja too, and would render as a prompt with the whole file around it.
    pub(crate) fn read(text: &str) -> Result<Self> {
        let trimmed = text.trim_start_matches('\u{feff}').trim_start();
        let has_key = trimmed.strip_prefix('{').is_some_and(|it| it.trim_start().starts_with('"'));
        match trimmed.parse::<Json>() {
            Ok(list @ Json::Array(_)) => Self::named(&list, ""),
            Ok(config @ Json::Object(_)) => match &config[FIELD] {
                Json::String(source) => Ok(Self { plain: source.clone(), for_tools: None }),
                Json::Null => Err(fault("", "it has no `chat_template`")
                    .with_hint("newer models keep the template in chat_template.jinja")),
                named => Self::named(named, "/chat_template"),
            },
            Err(error) if has_key && text.contains("\"chat_template\"") => {
                Err(template_error(format!("the chat template is a faulty JSON file: {error}")))
            }
            _ => Ok(Self { plain: text.into(), for_tools: None }),
        }
    }

    /// Chooses as Transformers does: `tool_use` if there are tools, and otherwise `default`.
    fn named(templates: &Json, pointer: &str) -> Result<Self> {
        let named: Vec<_> = match templates {
            Json::Array(list) => (list.iter().enumerate())
                .map(|(index, one)| (index.to_string(), one["name"].as_str(), &one["template"]))
                .collect(),
            Json::Object(fields) => (fields.iter())
                .map(|(name, source)| (name.clone(), Some(&name[..]), source))
                .collect(),
            _ => return Err(fault(pointer, "its `chat_template` is neither a string nor a list")),
        };
        let mut sources = indexmap::IndexMap::new();
        for (step, name, source) in named {
            let pointer = crate::json::pointer_to(pointer, &step);
            let (name, source) = name.zip(source.as_str()).ok_or_else(|| {
                fault(&pointer, "each template in it needs a `name` and a `template`, as strings")
            })?;
            if sources.insert(name, source.to_owned()).is_some() {
                return Err(fault(&pointer, &format!("it has two templates named {name:?}")));
            }
        }
        let Some(plain) = sources.shift_remove("default") else {
            let names = Vec::from_iter(sources.keys());
            return Err(fault(pointer, &format!("none of its templates {names:?} is \"default\""))
                .with_hint("save the one to use as a Jinja file"));
        };
        Ok(Self { plain, for_tools: sources.shift_remove("tool_use") })
    }
}
