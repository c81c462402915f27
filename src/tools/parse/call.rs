//! Reads one call, as it arrives.

use std::collections::HashMap;
use std::sync::Arc;

use serde_json::Value;

use super::input::{Cursor, Input, Stall, Step};
use super::tagged::TaggedReader;
use super::value::ValueReader;
use crate::tools::kinds::KindsByName;
use crate::tools::layout::{Layout, Part, Style};
use crate::tools::list::Tool;
use crate::tools::{ID_LENGTH, Tools};

/// A call whose tool is known.
#[derive(Clone, Debug)]
pub(super) struct OpenCall {
    pub(super) tool: Arc<Tool>,
    /// The id that the model wrote, if it has yet.
    pub(super) id: Option<String>,
    /// The arguments so far, as JSON.
    pub(super) json: String,
    /// The indexes of the ways to write a call that begin as this one does.
    ways: Vec<usize>,
    arguments: Reader,
}

#[derive(Clone, Debug)]
enum Reader {
    Object(ValueReader),
    Tagged(TaggedReader),
    Done,
}

/// The types of each tool's arguments, by its name. They are worked out at its first call.
pub(super) type KindsCache = HashMap<String, Arc<KindsByName>>;

/// Some parts of a call that have been found in the output.
struct Found<'a> {
    length: usize,
    id: Option<&'a str>,
}

impl OpenCall {
    /// Reads what comes before the arguments. One name may be the start of another, markers and
    /// all, so the longest reading wins.
    pub(super) fn begin(
        input: &mut Input,
        tools: &Tools,
        layout: &Layout,
        kinds: &mut KindsCache,
    ) -> Step<Self> {
        let cursor = input.cursor();
        let mut best: Option<(&Arc<Tool>, Found<'_>, Vec<usize>)> = None;
        for tool in tools.callable() {
            for (index, way) in layout.calls.iter().enumerate() {
                let Some(found) = find(cursor, &way.head, tool)? else { continue };
                if !begins_arguments(cursor.skip(found.length), &layout.style)? {
                    continue;
                }
                match &mut best {
                    Some((other, known, ways)) if known.length >= found.length => {
                        if known.length == found.length && other.name == tool.name {
                            ways.push(index);
                        }
                    }
                    _ => best = Some((tool, found, vec![index])),
                }
            }
        }
        let (tool, found, ways) = best.ok_or(Stall::Malformed)?;
        let arguments = match layout.style.tags {
            None => Reader::Object(ValueReader::default()),
            Some(ref tags) => {
                if !kinds.contains_key(&tool.name) {
                    let own = KindsByName::of_schema(&tool.parameters, tags, &tools.sources);
                    kinds.insert(tool.name.clone(), own.map_err(|_| Stall::Malformed)?.into());
                }
                Reader::Tagged(TaggedReader::new(Arc::clone(&kinds[&tool.name])))
            }
        };
        let id = found.id.map(str::to_owned);
        input.at += found.length;
        Ok(Self { tool: Arc::clone(tool), id, json: String::new(), ways, arguments })
    }

    /// Reads to the end of the call. After a stall, another call goes on where this one stopped.
    pub(super) fn read(&mut self, input: &mut Input, layout: &Layout) -> Step<()> {
        let Style { notation, tags } = &layout.style;
        match (&mut self.arguments, tags) {
            (Reader::Object(reader), _) => reader.read(input, notation, &mut self.json)?,
            (Reader::Tagged(reader), Some(tags)) => {
                reader.read(input, tags, notation, &self.tool.parameters, &mut self.json)?;
            }
            _ => {}
        }
        self.arguments = Reader::Done;
        let tails = self.ways.iter().map(|&way| &layout.calls[way].tail);
        let found = tails.map(|tail| find(input.cursor(), tail, &self.tool));
        let found = found.collect::<Step<Vec<_>>>()?.into_iter().flatten();
        let found = found.max_by_key(|found| found.length).ok_or(Stall::Malformed)?;
        self.id = self.id.take().or(found.id.map(str::to_owned));
        input.at += found.length;
        Ok(())
    }
}

fn begins_arguments(cursor: Cursor<'_>, style: &Style) -> Step<bool> {
    match &style.tags {
        None => cursor.begins("{"),
        Some(tags) if tags.closings.is_empty() => Ok(true),
        Some(tags) => {
            let markers = tags.closings.iter().chain([&tags.before]);
            Ok(cursor.longest(markers.map(String::as_str))?.is_some())
        }
    }
}

/// `None` if something other than these parts comes next.
fn find<'a>(start: Cursor<'a>, parts: &[Part], tool: &Tool) -> Step<Option<Found<'a>>> {
    let mut found = Found { length: 0, id: None };
    for part in parts {
        let cursor = start.skip(found.length);
        let literal = |text: &str| Ok(cursor.begins(text)?.then_some(text.len()));
        let length = match part {
            Part::Marker(marker) => literal(marker)?,
            Part::Name => literal(&tool.name)?,
            Part::NameJson => literal(&Value::from(&*tool.name).to_string())?,
            Part::Id => {
                found.id = unless_malformed(cursor.ascii(ID_LENGTH))?;
                found.id.map(str::len)
            }
            Part::Index => {
                let digits = unless_malformed(cursor.run(|symbol| symbol.is_ascii_digit()))?;
                digits.map(str::len).filter(|&length| length > 0)
            }
            Part::Arguments => None,
        };
        let Some(length) = length else { return Ok(None) };
        found.length += length;
    }
    Ok(Some(found))
}

fn unless_malformed<T>(step: Step<T>) -> Step<Option<T>> {
    match step {
        Err(Stall::Malformed) => Ok(None),
        step => step.map(Some),
    }
}
