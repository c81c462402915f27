//! A format that has been checked and cut into parts. The grammar and the parser both follow it.

use super::ToolFormat;
use crate::error::{Error, ErrorKind, Result};

/// JSON's types, in the order of [`Tags::betweens`].
pub(super) const TYPES: [&str; 6] = ["string", "number", "boolean", "null", "array", "object"];

/// What a key with no quotes can't have after its first colon, since a value could.
pub(super) const KEY_PART_ENDS: &str = ":,{}[]\" \t\r\n";

const PLACEHOLDERS: [(&str, Part); 5] = [
    ("{name}", Part::Name),
    ("{name_json}", Part::NameJson),
    ("{arguments}", Part::Arguments),
    ("{id}", Part::Id),
    ("{index}", Part::Index),
];

#[derive(Clone, Debug)]
pub(super) struct Layout {
    pub(super) calls: Vec<Way>,
    /// What comes before and after text that precedes calls, if there can be any.
    pub(super) preamble: Option<(String, String)>,
    pub(super) style: Style,
}

/// One way to write a call: what comes before its arguments, and what after.
#[derive(Clone, Debug)]
pub(super) struct Way {
    pub(super) head: Vec<Part>,
    pub(super) tail: Vec<Part>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Part {
    Marker(String),
    Name,
    NameJson,
    Arguments,
    Id,
    Index,
}

/// How arguments are written.
#[derive(Clone, Debug)]
pub(super) struct Style {
    pub(super) notation: Notation,
    /// `None` if they are one object.
    pub(super) tags: Option<Tags>,
}

/// How lists and objects are written.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Notation {
    Json,
    Python,
    /// Strings are between two of this marker.
    Delimited(String),
}

/// The markers around an argument's name and value.
#[derive(Clone, Debug)]
pub(super) struct Tags {
    pub(super) before: String,
    /// The start of all `betweens`, which ends a name.
    pub(super) name_end: String,
    /// What comes between the name and a value of each of the [`TYPES`].
    pub(super) betweens: [String; TYPES.len()],
    /// It may hold `{name}`.
    after: String,
    pub(super) separator: String,
    pub(super) strings: Vec<StringForm>,
    /// The markers that can follow the last argument.
    pub(super) closings: Vec<String>,
    /// What ends a value if `after` is empty: the separator, or the end of the call.
    ends: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum StringForm {
    /// The string as it is, between these. It is *bare* if nothing comes before it.
    Raw { open: String, close: String },
    /// As in a list.
    Quoted,
}

fn invalid(fault: &str) -> Error {
    Error::new(ErrorKind::InvalidArgument, format!("the tool format {fault}"))
}

/// A marker without the whitespace in front, which is left to the text before it.
pub(super) fn visible(marker: &str) -> &str {
    if marker.trim().is_empty() { marker } else { marker.trim_start() }
}

/// Whether a marker could be taken for the start of a JSON value.
fn looks_like_json(marker: &str) -> bool {
    marker.starts_with(|first: char| first.is_ascii_alphanumeric() || "[{\"-".contains(first))
}

impl Layout {
    pub(super) fn of(format: &ToolFormat) -> Result<Self> {
        let calls = format.calls.iter().map(|call| Way::of(call)).collect::<Result<Vec<_>>>()?;
        if calls.is_empty() {
            return Err(invalid("has no way to write a call"));
        }
        let is_marked = |way: &Way| first_marker(&way.head).is_some();
        if format.start.is_empty() && format.answer.is_empty() && !calls.iter().all(is_marked) {
            return Err(invalid("needs a `start`, or calls that begin with fixed text"));
        }
        let closings = calls.iter().map(|way| first_marker(&way.tail)).collect();
        Ok(Self { preamble: preamble(format)?, style: Style::of(format, closings)?, calls })
    }
}

fn preamble(format: &ToolFormat) -> Result<Option<(String, String)>> {
    let answer = &format.answer;
    let Some(preamble) = &format.preamble else {
        let has_free_text = answer.is_empty() && !format.start.is_empty();
        return Ok(has_free_text.then(|| (String::new(), format.start.clone())));
    };
    match preamble.split_once("{text}") {
        Some((open, close))
            if ![answer, open, close].contains(&"")
                && (open == answer || !open.starts_with(answer) && !answer.starts_with(open)) =>
        {
            Ok(Some((open.into(), close.into())))
        }
        _ => Err(invalid(
            "needs an `answer` for its `preamble`, and in that `{text}` between fixed texts, of \
             which the first is `answer` or differs from it",
        )),
    }
}

pub(super) fn first_marker(parts: &[Part]) -> Option<&str> {
    match parts.first() {
        Some(Part::Marker(marker)) => Some(marker),
        _ => None,
    }
}

impl Way {
    fn of(call: &str) -> Result<Self> {
        let parts = parts(call);
        let is_name = |part: &Part| matches!(part, Part::Name | Part::NameJson);
        let way = match parts.split(|part| *part == Part::Arguments).collect::<Vec<_>>()[..] {
            [head, tail] if head.iter().any(is_name) => {
                Self { head: head.into(), tail: tail.into() }
            }
            _ => {
                return Err(invalid(
                    "needs `{name}` or `{name_json}`, and later one `{arguments}`, in each call",
                ));
            }
        };
        let ends_digits = |at: usize| {
            first_marker(&parts[at + 1..])
                .is_some_and(|next| !next.starts_with(|first: char| first.is_ascii_digit()))
        };
        if (0..parts.len()).any(|at| parts[at] == Part::Index && !ends_digits(at)) {
            return Err(invalid("needs fixed text after `{index}`"));
        }
        Ok(way)
    }
}

fn parts(mut call: &str) -> Vec<Part> {
    let mut parts = Vec::new();
    while !call.is_empty() {
        let found = PLACEHOLDERS
            .iter()
            .filter_map(|(name, part)| Some((call.find(name)?, name.len(), part)));
        let (part, len) = match found.min_by_key(|&(at, ..)| at) {
            Some((0, len, part)) => (part.clone(), len),
            Some((at, ..)) => (Part::Marker(call[..at].into()), at),
            None => (Part::Marker(call.into()), call.len()),
        };
        parts.push(part);
        call = &call[len..];
    }
    parts
}

impl Style {
    /// `closings` has, for each way to write a call, the marker after its arguments.
    fn of(format: &ToolFormat, closings: Vec<Option<&str>>) -> Result<Self> {
        let notation = match (&format.quote, format.python) {
            (None, false) => Notation::Json,
            (None, true) => Notation::Python,
            (Some(_), true) => return Err(invalid("can't have both `quote` and `python`")),
            (Some(quote), _) if quote.trim().is_empty() || looks_like_json(quote) => {
                return Err(invalid("needs a `quote` that can't be the start of a JSON value"));
            }
            (Some(quote), _) => Notation::Delimited(quote.clone()),
        };
        let describes_tags = !format.argument_separator.is_empty()
            || !format.types.is_empty()
            || !format.strings.is_empty();
        let tags = match &format.argument {
            Some(argument) => Some(Tags::of(argument, format, closings)?),
            None if describes_tags => {
                return Err(invalid(
                    "needs `argument` for its `argument_separator`, `types` and `strings`",
                ));
            }
            None => None,
        };
        Ok(Self { notation, tags })
    }
}

impl Notation {
    /// What a quoted string can start with.
    pub(super) fn quotes(&self) -> Vec<&str> {
        match self {
            Self::Json => vec!["\""],
            Self::Python => vec!["\"", "'"],
            Self::Delimited(quote) => vec!["\"", quote],
        }
    }
}

impl Tags {
    fn of(argument: &str, format: &ToolFormat, closings: Vec<Option<&str>>) -> Result<Self> {
        let malformed =
            || invalid("needs `{name}` and then `{value}` in `argument`, each between fixed texts");
        let (before, rest) = argument.split_once("{name}").ok_or_else(malformed)?;
        let (between, after) = rest.split_once("{value}").ok_or_else(malformed)?;
        let name_end = between.split("{type}").next().unwrap_or_default();
        // A separator and the call's own markers can stand in for the argument's.
        let is_enclosed = !format.argument_separator.is_empty() && !closings.contains(&None);
        if name_end.is_empty()
            || after.starts_with("{name}")
            || [before, after].contains(&"") && !is_enclosed
        {
            return Err(malformed());
        }
        if let Some(unknown) = format.types.keys().find(|name| !TYPES.contains(&name.as_str())) {
            return Err(invalid(&format!("has the unknown type {unknown:?} in `types`")));
        }
        let betweens = TYPES.map(|name| {
            between.replace("{type}", format.types.get(name).map_or(name, String::as_str))
        });
        let is_start_of_another =
            |one: &String| betweens.iter().any(|other| other != one && other.starts_with(one));
        if betweens.iter().any(is_start_of_another) {
            return Err(invalid("needs fixed text after `{type}`"));
        }
        let closings: Vec<_> = closings.into_iter().flatten().map(str::to_owned).collect();
        Ok(Self {
            ends: outer_ends(format, &closings),
            before: before.into(),
            name_end: name_end.into(),
            betweens,
            after: after.into(),
            separator: format.argument_separator.clone(),
            strings: string_forms(&format.strings)?,
            closings,
        })
    }

    /// What comes after the value of the argument `name`.
    pub(super) fn after(&self, name: &str) -> String {
        self.after.replace("{name}", name)
    }

    /// Whether only a value's text can tell a string from the other types.
    pub(super) fn is_untyped(&self) -> bool {
        let is_bare =
            |form: &StringForm| matches!(form, StringForm::Raw { open, .. } if open.is_empty());
        self.strings.iter().any(is_bare)
            && !self.strings.contains(&StringForm::Quoted)
            && self.betweens.iter().all(|between| *between == self.betweens[0])
    }

    pub(super) fn repeats_name(&self) -> bool {
        self.after.contains("{name}")
    }

    /// The texts that end a value which is written as it is, with `close` after it.
    pub(super) fn value_ends(&self, close: &str) -> Vec<String> {
        let fixed = self.after.split("{name}").next().unwrap_or_default();
        if !fixed.is_empty() {
            return vec![[close, fixed].concat()];
        }
        self.ends.iter().map(|end| [close, end].concat()).collect()
    }
}

/// A closing such as `)` is common in text, so it counts only with the character after the call.
fn outer_ends(format: &ToolFormat, closings: &[String]) -> Vec<String> {
    let separator = &format.argument_separator;
    let mut ends =
        vec![if separator.trim().is_empty() { separator } else { separator.trim_end() }.to_owned()];
    for (closing, call) in closings.iter().zip(&format.calls) {
        let followers =
            format.separator.iter().chain([&format.end]).map(|next| next.chars().next());
        match followers.collect::<Option<Vec<_>>>() {
            Some(firsts) if call.ends_with(&format!("{{arguments}}{closing}")) => {
                ends.extend(firsts.iter().map(|first| format!("{closing}{first}")));
            }
            _ => ends.push(closing.clone()),
        }
    }
    ends
}

fn string_forms(forms: &[String]) -> Result<Vec<StringForm>> {
    if forms.is_empty() {
        return Ok(vec![StringForm::Raw { open: String::new(), close: String::new() }]);
    }
    let mut opens: Vec<&str> = Vec::new();
    let mut read = Vec::new();
    for form in forms {
        read.push(match form.split_once("{text}") {
            None if form == "{quoted}" => StringForm::Quoted,
            Some((open, close))
                if open.is_empty() == close.is_empty()
                    && !looks_like_json(open)
                    && !opens.contains(&open) =>
            {
                opens.push(open);
                StringForm::Raw { open: open.into(), close: close.into() }
            }
            _ => {
                return Err(invalid(&format!(
                    "has {form:?} in `strings`, which takes `{{quoted}}`, `{{text}}`, or \
                     `{{text}}` between markers that start unlike JSON and unlike each other"
                )));
            }
        });
    }
    Ok(read)
}
