//! The flags for JSON Schemas, and the files that a schema refers to.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use percent_encoding::percent_decode_str;
use tokenmask::{Json, KeyOrder, Limit, Limits, NumberStyle, SchemaOptions, Whitespace};

use super::{Choices, one_of, set};
use crate::input::Source;
use crate::report::Problem;

#[derive(clap::Args)]
#[command(next_help_heading = "JSON Schema options")]
pub struct SchemaArgs {
    /// The order of an object's keys [default: required for generating, and else schema]
    #[arg(long, value_parser = one_of(KEY_ORDERS))]
    key_order: Option<KeyOrder>,
    /// The whitespace between tokens [default: bounded]
    #[arg(long, value_parser = one_of(WHITESPACES))]
    whitespace: Option<Whitespace>,
    /// How numbers may be written [default: plain for generating, and else any]
    #[arg(long, value_parser = one_of(NUMBER_STYLES))]
    numbers: Option<NumberStyle>,
    /// Allow only the keys that the schema names or invites [default for generating]
    #[arg(long, overrides_with = "no_strict")]
    strict: bool,
    /// Allow every key that the schema doesn't forbid
    #[arg(long)]
    no_strict: bool,
    /// Give the options above the defaults that `generate` and `serve` have
    #[arg(long = "for-generating")]
    pub is_for_generating: bool,
    /// A text that values with `x-quote` are taken from; may be repeated [default: the user's messages and tool results]
    #[arg(long = "source", value_name = "[NAME=]FILE")]
    sources: Vec<String>,
    #[arg(skip)]
    read_sources: OnceLock<Vec<Source>>,
}

const KEY_ORDERS: Choices<KeyOrder> = &[
    (KeyOrder::Schema, "schema", "As `properties` lists them, then any others"),
    (KeyOrder::Required, "required", "Required keys in that order, and the others anywhere"),
    (KeyOrder::Any, "any", "Every order"),
];

const WHITESPACES: Choices<Whitespace> = &[
    (Whitespace::Bounded, "bounded", "Any ordinary layout, but no endless run"),
    (Whitespace::Spaced, "spaced", "One space after each comma and colon"),
    (Whitespace::Compact, "compact", "None"),
    (Whitespace::Pretty, "pretty", "A line for each item, indented by two spaces"),
];

const NUMBER_STYLES: Choices<NumberStyle> = &[
    (
        NumberStyle::Plain,
        "plain",
        "No endless run of digits, and no first digits that only an exponent could bring into range",
    ),
    (NumberStyle::Any, "any", "Every ordinary spelling"),
];

impl SchemaArgs {
    /// Whether a flag says how values are written, or closes objects.
    pub fn sets_spelling(&self) -> bool {
        let is_chosen =
            self.key_order.is_some() || self.whitespace.is_some() || self.numbers.is_some();
        is_chosen || self.strict || self.is_for_generating
    }

    /// The name and the file of each `--source`.
    pub fn source_files(&self) -> impl Iterator<Item = (&str, &Path)> {
        self.sources.iter().map(|given| {
            let named = given.split_once('=').filter(|_| !Path::new(given).exists());
            named.map_or((&**given, Path::new(given)), |(name, file)| (name, Path::new(file)))
        })
    }

    /// Their texts, which are read once.
    pub fn sources(&self, limits: &Limits) -> Result<&[Source], Problem> {
        if let Some(known) = self.read_sources.get() {
            return Ok(known);
        }
        let read = |(name, path): (&str, &Path)| {
            Ok(Source {
                name: name.into(),
                ..Source::read_within(path, limits, Limit::QuotedBytes)?
            })
        };
        let sources = self.source_files().map(read).collect::<Result<_, Problem>>()?;
        Ok(self.read_sources.get_or_init(|| sources))
    }

    pub fn options(&self, limits: &Limits) -> Result<SchemaOptions, Problem> {
        let mut options = set(SchemaOptions::default(), self.key_order, SchemaOptions::key_order);
        options = set(options, self.whitespace, SchemaOptions::whitespace);
        options = set(options, self.numbers, SchemaOptions::numbers);
        options = set(
            options,
            (self.strict || self.no_strict).then_some(self.strict),
            SchemaOptions::strict,
        );
        for Source { name, text } in self.sources(limits)? {
            options = options.source(name, text);
        }
        Ok(if self.is_for_generating { options.for_generating() } else { options })
    }

    /// The options, with each file that `schema`, read from `path`, leads to by `$ref`. A URL
    /// stands for the file of the same name beside the one that mentions it.
    pub fn options_for(
        &self,
        schema: &Json,
        path: &Path,
        limits: &Limits,
    ) -> Result<SchemaOptions, Problem> {
        let folder = path.parent().unwrap_or(Path::new(""));
        let mut options = self.options(limits)?;
        let (mut supplied, mut followed) = (HashSet::new(), HashSet::new());
        let mut pending = references(schema, "", path.canonicalize().ok().as_deref());
        while let Some(Reference { uri, file, but_not }) = pending.pop() {
            // One that is missing is reported by the compiler, with its place, if it is needed.
            let Some((full, found)) = find_file(folder, &file) else { continue };
            if Some(&found) != but_not.as_ref() && supplied.insert(uri.clone()) {
                let source = Source::read(&full)?;
                let document = source.json(limits)?;
                if followed.insert(found.clone()) {
                    let within = file.rfind('/').map_or("", |slash| &file[..=slash]);
                    pending.extend(references(&document, within, Some(&found)));
                }
                options = options.document_text(uri, &source.text);
            }
        }
        Ok(options)
    }
}

/// Another document that a schema mentions.
struct Reference {
    uri: String,
    /// The file to look for, from the main schema's folder.
    file: String,
    /// A file that it isn't. A URL may end in the name of the file that mentions it, as
    /// `schema.json` often does, and still be another document.
    but_not: Option<PathBuf>,
}

/// The path of a file whose name may lack its extension, and its canonical path.
fn find_file(folder: &Path, file: &str) -> Option<(PathBuf, PathBuf)> {
    let name = percent_decode_str(file).decode_utf8_lossy();
    let paths = ["", ".json", ".schema.json"].map(|ending| folder.join(format!("{name}{ending}")));
    let path = paths.into_iter().find(|path| path.is_file())?;
    let canonical = path.canonicalize().ok()?;
    Some((path, canonical))
}

/// The other documents that `schema` mentions. It lies in `folder`, in the file `own_path`.
fn references(schema: &Json, folder: &str, own_path: Option<&Path>) -> Vec<Reference> {
    let own_id = schema["$id"].as_str().or(schema["id"].as_str());
    let own_id = own_id.map(|id| id.trim_end_matches('#'));
    let (mut pending, mut found) = (vec![schema], Vec::new());
    while let Some(value) = pending.pop() {
        pending.extend(value.as_array().into_iter().flatten());
        pending.extend(value.as_object().into_iter().flat_map(|fields| fields.values()));
        for reference in ["$ref", "$dynamicRef"].into_iter().filter_map(|key| value[key].as_str()) {
            match reference.split('#').next().unwrap_or_default() {
                "" => {}
                url if url.contains(':') || url.starts_with('/') => {
                    let path = url.split('?').next().unwrap_or_default().trim_end_matches('/');
                    let name = path.rsplit('/').next().unwrap_or_default();
                    let but_not = if own_id == Some(url) { None } else { own_path };
                    found.push(Reference {
                        uri: url.to_owned(),
                        file: format!("{folder}{name}"),
                        but_not: but_not.map(Path::to_owned),
                    });
                }
                relative => {
                    let file = format!("{folder}{relative}");
                    found.push(Reference { uri: file.clone(), file, but_not: None });
                }
            }
        }
    }
    found
}
