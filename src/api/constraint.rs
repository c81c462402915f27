//! The grammar of the answer, in each of the forms that OpenAI, llama-server and vLLM take.

use super::fields::{Field, Fields};
use super::{ApiError, Reading, Result};
use crate::grammar::{GrammarKind, SchemaOptions, Whitespace};
use crate::json::{Json, object};

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Known(GrammarKind),
    GbnfOrLark,
    AnyObject,
    Choice,
}

const SCHEMA: Kind = Kind::Known(GrammarKind::JsonSchema);
const REGEX: Kind = Kind::Known(GrammarKind::Regex);
const TAG: Kind = Kind::Known(GrammarKind::StructuralTag);

const OWN_FIELDS: [(&str, Kind); 7] = [
    ("choices", Kind::Choice),
    ("grammar", Kind::GbnfOrLark),
    ("json_schema", SCHEMA),
    ("guided_json", SCHEMA),
    ("guided_regex", REGEX),
    ("guided_choice", Kind::Choice),
    ("guided_grammar", Kind::GbnfOrLark),
];

const STRUCTURED_OUTPUTS: [(&str, Kind); 5] = [
    ("json", SCHEMA),
    ("regex", REGEX),
    ("choice", Kind::Choice),
    ("grammar", Kind::GbnfOrLark),
    ("structural_tag", TAG),
];

/// A constraint that has been found, and not compiled yet.
pub(super) struct Constraint<'a> {
    kind: Kind,
    field: Field<'a>,
    options: SchemaOptions,
}

impl<'a> Reading<'a> {
    /// Reads how the body's schemas are to be spelled.
    pub(super) fn read_schema_options(&mut self) -> Result<()> {
        let Self { form, fields, grammars, options, schema_option, .. } = self;
        let names = ["key_order", "whitespace", "numbers", "strict"];
        *schema_option = names.into_iter().find(|name| fields.has(name)).map(|it| format!("/{it}"));
        let SchemaOptions { key_order, whitespace, numbers, strict, .. } =
            &mut grammars.schema_options;
        *key_order = form.choose(*key_order, fields.value("key_order")?);
        *whitespace = form.choose(*whitespace, fields.value("whitespace")?);
        *numbers = form.choose(*numbers, fields.value("numbers")?);
        *strict = form.choose(*strict, fields.value("strict")?);
        options.grammar_options = Some(grammars.clone());
        Ok(())
    }

    pub(super) fn warn_of_unused_schema_options(&mut self) {
        let is_used = self.reply.has_tools() || !self.reply.constraint_pointer.is_empty();
        if let Some(pointer) = self.schema_option.as_ref().filter(|_| !is_used) {
            self.reply
                .warn(pointer, "this is not used, since the request has no schema of its own");
        }
    }

    /// Takes all the fields that can hold a constraint. `format` is where the form has OpenAI's own.
    pub(super) fn find_constraint(
        &mut self,
        format: Option<Field<'a>>,
    ) -> Result<Option<Constraint<'a>>> {
        let (fields, options) = (&mut self.fields, &self.grammars.schema_options);
        let mut found =
            Vec::from_iter(format.map_or(Ok(None), |it| from_format(it, options.clone()))?);
        if self.form.is_own() && fields.has("grammar") {
            let (kind, field) = (fields.take("kind"), fields.required("grammar")?);
            let kind = match kind {
                Some(kind) => Kind::Known(kind.text()?.parse().map_err(|it| kind.invalid(it))?),
                None if field.value.is_string() => Kind::GbnfOrLark,
                None => SCHEMA,
            };
            found.push(Constraint { kind, field, options: options.clone() });
        }
        found.extend(from_table(fields, &OWN_FIELDS, options));
        // llama-server's clients send an empty grammar for none.
        found.retain(|it| {
            it.kind != Kind::GbnfOrLark || it.field.pointer != "/grammar" || *it.field.value != ""
        });
        if let Some(outputs) = fields.take("structured_outputs") {
            found.extend(from_structured_outputs(&outputs, options.clone())?);
        }
        if let [first, second, ..] = &found[..] {
            let first = &first.field.pointer;
            let message = format!("an answer can have one constraint, and {first} is another");
            return Err(ApiError::at(&second.field.pointer, "conflicting_constraints", message));
        }
        let has_flag = self.options.grammar.is_some();
        Ok(found.pop().filter(|own| !self.is_replaced(&own.field.pointer, has_flag)))
    }

    /// Settles the grammar of the answer, which is the body's own or else that of the flags.
    pub(super) fn compile(&mut self, own: Option<Constraint<'_>>) -> Result<()> {
        let flags = &self.reader.flags;
        if let Some(Constraint { kind, field, options }) = own {
            let builder = self.grammars.clone().schema_options(options);
            let grammar = match kind {
                Kind::AnyObject => builder.parsed_schema(&object! {"type": "object"}),
                // JSON may also come inside a string.
                SCHEMA if !field.value.is_string() => builder.parsed_schema(field.value),
                TAG if !field.value.is_string() => builder.parsed_structural_tag(field.value),
                Kind::Known(kind) => builder.compile(kind, field.text()?),
                Kind::GbnfOrLark => builder.parse(field.text()?),
                Kind::Choice => {
                    let list = field.value.as_array().filter(|it| it.iter().all(Json::is_string));
                    let list = list.ok_or_else(|| field.invalid("expected a list of strings"))?;
                    builder.choice(list.iter().filter_map(Json::as_str))
                }
            };
            let grammar =
                grammar.map_err(|error| ApiError::from_library(&field.pointer, &error))?;
            self.reply.add_warnings(&field.pointer, grammar.warnings());
            (self.options.grammar, self.reply.constraint_pointer) = (Some(grammar), field.pointer);
        }
        self.reply.is_json = self.options.grammar.as_ref().is_some_and(|it| it.schema().is_some());
        if let Some(trigger) = &flags.trigger {
            let grammar = self.options.grammar.as_ref();
            let grammar = grammar
                .ok_or_else(|| ApiError::at("", "invalid_value", "a trigger needs a grammar"))?;
            let lazy = grammar.lazy(trigger, self.reader.tokenizer.vocabulary());
            if self.options.schema_in_prompt == Some(true) {
                self.options.shown_schema = grammar.schema().cloned();
            }
            self.options.grammar = Some(lazy.map_err(|error| ApiError::from_library("", &error))?);
            self.reply.is_json = false;
        }
        Ok(())
    }
}

fn from_table<'a>(
    fields: &mut Fields<'a>,
    table: &[(&str, Kind)],
    options: &SchemaOptions,
) -> Vec<Constraint<'a>> {
    let take = |&(name, kind): &(&str, Kind)| {
        Some(Constraint { kind, field: fields.take(name)?, options: options.clone() })
    };
    table.iter().filter_map(take).collect()
}

fn from_format(format: Field<'_>, mut options: SchemaOptions) -> Result<Option<Constraint<'_>>> {
    let mut fields = format.fields()?;
    let name = fields.required("type")?;
    let (kind, field) = match name.text()? {
        "text" => return fields.finish().map(|()| None),
        "structural_tag" => return Ok(Some(Constraint { kind: TAG, field: format, options })),
        "json_object" => fields.take("schema").map_or((Kind::AnyObject, format), |it| (SCHEMA, it)),
        "json_schema" => {
            // Chat completions have one layer more than responses.
            if let Some(inner) = fields.take("json_schema") {
                std::mem::replace(&mut fields, inner.fields()?).finish()?;
            }
            fields.skip(&["name", "description"]);
            if fields.flag("strict")? {
                options = options.strict(true);
            }
            (SCHEMA, fields.required("schema")?)
        }
        _ => {
            return Err(
                name.invalid("expected `text`, `json_object`, `json_schema` or `structural_tag`")
            );
        }
    };
    fields.finish().map(|()| Some(Constraint { kind, field, options }))
}

fn from_structured_outputs<'a>(
    outputs: &Field<'a>,
    mut options: SchemaOptions,
) -> Result<Vec<Constraint<'a>>> {
    let mut fields = outputs.fields()?;
    if fields.flag("disable_any_whitespace")? {
        options = options.whitespace(Whitespace::Spaced);
    }
    if let Some(strict) = fields.value("disable_additional_properties")? {
        options = options.strict(strict);
    }
    let mut found = from_table(&mut fields, &STRUCTURED_OUTPUTS, &options);
    if let Some(field) = fields.take("json_object")
        && field.parse()?
    {
        found.push(Constraint { kind: Kind::AnyObject, field, options });
    }
    fields.finish()?;
    let known = "expected `json`, `regex`, `choice`, `grammar`, `json_object` or `structural_tag`";
    if found.is_empty() { Err(outputs.invalid(known)) } else { Ok(found) }
}
