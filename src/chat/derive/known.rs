//! The formats that can't be derived, each with the texts by which its templates are known.

use serde::Deserialize;

use crate::tools::ToolFormat;

#[derive(Deserialize)]
struct Entry {
    signs: Vec<String>,
    /// Whether it is used even if a format can be derived.
    #[serde(default)]
    overrides: bool,
    format: Format,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Format {
    BuiltIn(String),
    Own(Box<ToolFormat>),
}

/// The format for a template's source, and whether it overrides a derived one.
pub(super) fn find(source: &str) -> Option<(ToolFormat, bool)> {
    let entries: Vec<Entry> =
        serde_json::from_str(include_str!("known.json")).expect("the tests read this file");
    let is_shown = |entry: &Entry| entry.signs.iter().all(|sign| source.contains(sign));
    let Entry { overrides, format, .. } = entries.into_iter().find(is_shown)?;
    match format {
        Format::BuiltIn(name) => Some((ToolFormat::named(&name)?, overrides)),
        Format::Own(format) => Some((*format, overrides)),
    }
}
