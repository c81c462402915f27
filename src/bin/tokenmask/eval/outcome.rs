//! A case with its result, which is one line of a results file.

use std::collections::HashSet;
use std::path::Path;

use tokenmask::{Json, Limits};

use super::cases::Label;
use super::score::{MAX_DEPTH, Score};
use crate::generate::batch::feed::Line;
use crate::input::{lines::lines, name_of, parse_line};
use crate::report::Problem;

pub struct Outcome {
    pub label: Label,
    /// The fields of `generate --json`, or else `error`.
    pub result: Json,
    pub score: Score,
}

impl Outcome {
    pub fn new(label: Label, result: Json) -> Self {
        Self { score: Score::of(&label, &result), label, result }
    }

    /// Reads a line of the results file at `path`.
    pub fn parse(line: &Line, path: &Path) -> Result<Self, Problem> {
        let here =
            |cause: &str| Problem::new(format!("{}, line {}: {cause}", name_of(path), line.number));
        let result =
            parse_line(&line.text, &Limits::default()).map_err(|it| here(&it.to_string()))?;
        let has_ended = result["finish"].is_string() || result["error"].is_string();
        match result.deserialize_as::<Label>() {
            Ok(label) if has_ended && label.expected.depth() <= MAX_DEPTH => {
                Ok(Self::new(label, result))
            }
            _ if result["body"].is_object() => Err(here("this is a case, and not a result")
                .with_hint("`eval CASES --model M --output RESULTS` makes results")),
            _ => Err(here("this is not a result that `eval --output` wrote")),
        }
    }

    pub fn to_json(&self) -> Json {
        let label = serde_json::to_string(&self.label).expect("all keys are strings");
        let mut json: Json = label.parse().expect("a label is shallow JSON");
        json["error"] = Json::Null;
        for (name, value) in self.result.as_object().into_iter().flatten() {
            json[name] = value.clone();
        }
        json
    }

    pub fn error(&self) -> Option<&str> {
        self.result["error"].as_str()
    }

    pub fn is_repaired(&self) -> bool {
        self.result["repaired"].as_array().is_some_and(|pointers| !pointers.is_empty())
    }

    pub fn is_overruled(&self) -> bool {
        self.result["finish"] == "overruled"
    }

    /// Whether the answer was cut off, or the budget overruled it.
    pub fn is_at_limit(&self) -> bool {
        self.result["finish"] == "length"
            || (self.is_overruled() && self.result["overruled_by"].is_null())
    }
}

/// Reads a results file, which a run may still be writing.
pub fn read(path: &Path) -> Result<Vec<Outcome>, Problem> {
    let (file, mut outcomes, mut seen) = (name_of(path), Vec::new(), HashSet::new());
    for (number, text) in (1..).zip(lines(path)?) {
        let line = Line { number, text: text? };
        let here = |cause: &str| Problem::new(format!("{file}, line {number}: {cause}"));
        match Outcome::parse(&line, path) {
            _ if line.text.trim().is_empty() => {}
            Ok(one) if seen.insert((one.label.task.clone(), one.label.name.clone())) => {
                outcomes.push(one);
            }
            Ok(_) => return Err(here("this is a second result for one case")),
            Err(_) if !line.text.ends_with('\n') && !outcomes.is_empty() => {
                here("this result is not whole, so it is left out").show_warning();
            }
            Err(problem) => return Err(problem),
        }
    }
    if outcomes.is_empty() {
        return Err(Problem::new(format!("{file} has no results")));
    }
    Ok(outcomes)
}
