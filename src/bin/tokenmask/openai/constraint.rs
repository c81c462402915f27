//! The grammar of the answer, in each of the forms that OpenAI, llama-server and vLLM take.

use std::borrow::Cow;

use serde_json::Value;
use tokenmask::{Grammar, GrammarKind, SchemaOptions, Whitespace};

use super::fields::{Field, Fields};
use super::{ApiError, Reply, Result, Setup};

#[derive(Clone, Copy, PartialEq)]
enum Form {
    Schema,
    AnyObject,
    StructuralTag,
    /// GBNF, or Lark after `%llguidance`.
    LlamaGrammar,
    /// The same, or Lark that is told from GBNF by its lack of `::=`.
    VllmGrammar,
    Regex,
    Choice,
}

const OWN_FIELDS: [(&str, Form); 6] = [
    ("grammar", Form::LlamaGrammar),
    ("json_schema", Form::Schema),
    ("guided_json", Form::Schema),
    ("guided_regex", Form::Regex),
    ("guided_choice", Form::Choice),
    ("guided_grammar", Form::VllmGrammar),
];

const STRUCTURED_OUTPUTS: [(&str, Form); 5] = [
    ("json", Form::Schema),
    ("regex", Form::Regex),
    ("choice", Form::Choice),
    ("grammar", Form::VllmGrammar),
    ("structural_tag", Form::StructuralTag),
];

/// A constraint that has been found, and not compiled yet.
pub(super) struct Constraint<'a> {
    form: Form,
    field: Field<'a>,
    options: SchemaOptions,
}

impl<'a> Constraint<'a> {
    /// Takes all the fields that can hold one. `format` is where the endpoint has OpenAI's own.
    pub(super) fn find(
        fields: &mut Fields<'a>,
        format: Option<Field<'a>>,
        setup: &Setup,
    ) -> Result<Option<Self>> {
        let options = &setup.schema_options;
        let mut found = Vec::new();
        if let Some(format) = format {
            found.extend(Self::from_format(format, options.clone())?);
        }
        found.extend(Self::from_table(fields, &OWN_FIELDS, options));
        // llama-server's clients send an empty grammar for none.
        found.retain(|one| one.form != Form::LlamaGrammar || one.field.text != "\"\"");
        if let Some(outputs) = fields.take("structured_outputs") {
            found.extend(Self::from_structured_outputs(&outputs, options.clone())?);
        }
        if let [first, second, ..] = &found[..] {
            let first = &first.field.pointer;
            let message = format!("an answer can have one constraint, and {first} is another");
            return Err(ApiError::at(&second.field.pointer, "conflicting_constraints", message));
        }
        Ok(found.pop())
    }

    fn from_table(
        fields: &mut Fields<'a>,
        table: &[(&str, Form)],
        options: &SchemaOptions,
    ) -> Vec<Self> {
        let take = |&(name, form): &(&str, Form)| {
            Some(Self { form, field: fields.take(name)?, options: options.clone() })
        };
        table.iter().filter_map(take).collect()
    }

    fn from_format(format: Field<'a>, mut options: SchemaOptions) -> Result<Option<Self>> {
        let mut fields = format.fields()?;
        let kind = fields.required("type")?;
        let (form, field) = match &*kind.parse::<String>()? {
            "text" => return fields.finish().map(|()| None),
            "structural_tag" => {
                return Ok(Some(Self { form: Form::StructuralTag, field: format, options }));
            }
            "json_object" => match fields.take("schema") {
                Some(schema) => (Form::Schema, schema),
                None => (Form::AnyObject, format),
            },
            "json_schema" => {
                // Chat completions have one layer more than responses.
                if let Some(inner) = fields.take("json_schema") {
                    std::mem::replace(&mut fields, inner.fields()?).finish()?;
                }
                fields.skip(&["name", "description"]);
                if fields.flag("strict")? {
                    options = options.strict(true);
                }
                (Form::Schema, fields.required("schema")?)
            }
            _ => {
                let known = "expected `text`, `json_object`, `json_schema` or `structural_tag`";
                return Err(kind.invalid(known));
            }
        };
        fields.finish()?;
        Ok(Some(Self { form, field, options }))
    }

    fn from_structured_outputs(
        outputs: &Field<'a>,
        mut options: SchemaOptions,
    ) -> Result<Vec<Self>> {
        let mut fields = outputs.fields()?;
        if fields.flag("disable_any_whitespace")? {
            options = options.whitespace(Whitespace::Spaced);
        }
        if fields.flag("disable_additional_properties")? {
            options = options.strict(true);
        }
        let mut found = Self::from_table(&mut fields, &STRUCTURED_OUTPUTS, &options);
        if let Some(field) = fields.take("json_object")
            && field.parse()?
        {
            found.push(Self { form: Form::AnyObject, field, options });
        }
        fields.finish()?;
        if found.is_empty() {
            return Err(outputs.invalid(
                "expected `json`, `regex`, `choice`, `grammar`, `json_object` or `structural_tag`",
            ));
        }
        Ok(found)
    }

    /// JSON may also come inside a string.
    fn source(&self) -> Result<Cow<'a, str>> {
        match self.form {
            Form::Schema | Form::StructuralTag if !self.field.is_string() => {
                Ok(self.field.text.into())
            }
            _ => self.field.parse::<String>().map(Cow::Owned),
        }
    }

    /// The schema, if it is one.
    pub(super) fn schema(&self) -> Result<Option<Value>> {
        if self.form != Form::Schema {
            return Ok(None);
        }
        Field { pointer: self.field.pointer.clone(), text: &self.source()? }.parse().map(Some)
    }

    pub(super) fn compile(&self, reply: &mut Reply, setup: &Setup) -> Result<Grammar> {
        let builder = setup.grammars.clone().schema_options(self.options.clone());
        let grammar = match self.form {
            Form::Schema => builder.compile(GrammarKind::JsonSchema, &self.source()?),
            Form::AnyObject => builder.compile(GrammarKind::JsonSchema, r#"{"type": "object"}"#),
            Form::StructuralTag => builder.compile(GrammarKind::StructuralTag, &self.source()?),
            Form::LlamaGrammar => builder.parse(&self.source()?),
            Form::VllmGrammar => match self.source()? {
                source if is_like_gbnf(&source) => builder.parse(&source),
                source => builder.lark(&source),
            },
            Form::Regex => builder.regex(&self.source()?),
            Form::Choice => Grammar::choice(self.field.parse::<Vec<String>>()?),
        };
        let pointer = &self.field.pointer;
        let grammar = grammar.map_err(|error| ApiError::from_library(pointer, &error))?;
        reply.add_warnings(pointer, grammar.warnings());
        reply.constraint_pointer.clone_from(pointer);
        Ok(grammar)
    }
}

/// Whether a line starts with a name and `::=`.
fn is_like_gbnf(source: &str) -> bool {
    let is_name = |text: &str| text.trim().chars().all(|c| c.is_alphanumeric() || "-_".contains(c));
    source.lines().any(|line| line.split_once("::=").is_some_and(|(name, _)| is_name(name)))
}
