//! The flags for JSON Schemas, and the files that a schema refers to.

use std::collections::HashSet;
use std::path::Path;

use clap::ValueEnum;
use percent_encoding::percent_decode_str;
use serde_json::Value;
use tokenmask::{KeyOrder, Limits, SchemaOptions, Whitespace};

use crate::input::Source;
use crate::report::Problem;

#[derive(clap::Args)]
#[command(next_help_heading = "JSON Schema options")]
pub struct SchemaArgs {
    /// The order of an object's keys
    #[arg(long, value_enum, default_value_t = KeyOrderName::Schema)]
    key_order: KeyOrderName,
    /// The whitespace between tokens
    #[arg(long, value_enum, default_value_t = WhitespaceName::Bounded)]
    whitespace: WhitespaceName,
    /// Allow only the keys that the schema names or invites
    #[arg(long)]
    strict: bool,
}

#[derive(Clone, Copy, ValueEnum)]
enum KeyOrderName {
    /// As `properties` lists them, then any others
    Schema,
    /// Every order
    Any,
}

#[derive(Clone, Copy, ValueEnum)]
enum WhitespaceName {
    /// Any ordinary layout, but no endless run
    Bounded,
    /// One space after each comma and colon
    Spaced,
    /// None
    Compact,
    /// A line for each item, indented by two spaces
    Pretty,
}

impl SchemaArgs {
    pub fn options(&self) -> SchemaOptions {
        let order = match self.key_order {
            KeyOrderName::Schema => KeyOrder::Schema,
            KeyOrderName::Any => KeyOrder::Any,
        };
        let whitespace = match self.whitespace {
            WhitespaceName::Bounded => Whitespace::Bounded,
            WhitespaceName::Spaced => Whitespace::Spaced,
            WhitespaceName::Compact => Whitespace::Compact,
            WhitespaceName::Pretty => Whitespace::Pretty,
        };
        SchemaOptions::default().key_order(order).whitespace(whitespace).strict(self.strict)
    }

    /// The options, with each file that `schema`, read from `path`, leads to by `$ref`. A URL
    /// stands for the file of the same name beside the one that mentions it.
    pub fn options_for(
        &self,
        schema: &Value,
        path: &Path,
        limits: &Limits,
    ) -> Result<SchemaOptions, Problem> {
        let folder = path.parent().unwrap_or(Path::new(""));
        let mut options = self.options();
        let (mut supplied, mut followed) = (HashSet::new(), HashSet::new());
        let mut pending = references(schema, "");
        while let Some((uri, file)) = pending.pop() {
            let full = folder.join(percent_decode_str(&file).decode_utf8_lossy().as_ref());
            // One that is missing is reported by the compiler, with its place, if it is needed.
            let Some(found) = full.canonicalize().ok().filter(|found| found.is_file()) else {
                continue;
            };
            if supplied.insert(uri.clone()) {
                let document = Source::read(&full)?.json(limits)?;
                if followed.insert(found) {
                    let within = file.rfind('/').map_or("", |slash| &file[..=slash]);
                    pending.extend(references(&document, within));
                }
                options = options.document(uri, document);
            }
        }
        Ok(options)
    }
}

/// The URI and the file of each other document that `schema`, which lies in `folder`, mentions.
fn references(schema: &Value, folder: &str) -> Vec<(String, String)> {
    let (mut pending, mut found) = (vec![schema], Vec::new());
    while let Some(value) = pending.pop() {
        pending.extend(value.as_array().into_iter().flatten());
        pending.extend(value.as_object().into_iter().flat_map(|fields| fields.values()));
        for reference in ["$ref", "$dynamicRef"].into_iter().filter_map(|key| value[key].as_str()) {
            match reference.split('#').next().unwrap_or_default() {
                "" => {}
                url if url.contains(':') || url.starts_with('/') => {
                    let name = url.rsplit('/').next().unwrap_or_default();
                    found.push((url.to_owned(), format!("{folder}{name}")));
                }
                relative => {
                    found.push((format!("{folder}{relative}"), format!("{folder}{relative}")))
                }
            }
        }
    }
    found
}
