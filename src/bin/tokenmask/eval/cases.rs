//! The file of cases, and the choice among them.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use indexmap::IndexSet;
use serde::{Deserialize, Serialize};
use tokenmask::{Json, Limits};

use super::args::Subset;
use super::score::MAX_DEPTH;
use crate::generate::batch::feed::{self, Line};
use crate::input::{name_of, parse_line};
use crate::report::Problem;

const FIELDS: [&str; 5] = ["body", "expected", "name", "task", "source"];

pub struct Case {
    pub line: Line,
    pub body: Json,
    pub label: Label,
}

/// All of a case but its request. Its result repeats this.
#[derive(Clone, Serialize, Deserialize)]
pub struct Label {
    /// The number of the case's line. A journal wants this field first.
    pub line: usize,
    pub name: String,
    pub task: String,
    /// How many cases of its task come before it, so that a subset of the results is that of the cases.
    pub index: usize,
    pub source: Option<String>,
    pub expected: Json,
    /// Whether `expected` describes a tool call.
    pub is_call: bool,
}

/// Reads all cases. `has_tools` says whether a flag gives every request tools.
pub fn read(path: &Path, limits: &Limits, has_tools: bool) -> Result<Vec<Case>, Problem> {
    let (file, mut cases) = (name_of(path), Vec::new());
    let (mut sizes, mut names, mut unknown) = (HashMap::new(), HashMap::new(), HashSet::new());
    for line in feed::lines(path)? {
        let line = line?;
        let number = line.number;
        let here = |cause: String| Problem::new(format!("{file}, line {number}: {cause}"));
        let mut json = parse_line(&line.text, limits).map_err(|cause| here(cause.to_string()))?;
        let mut label = read_label(&json, number, has_tools).map_err(here)?;
        if let Some(first) = names.insert((label.task.clone(), label.name.clone()), number) {
            return Err(here(format!("line {first} has the name {:?} too", label.name)));
        }
        for name in json.as_object().into_iter().flat_map(|fields| fields.keys()) {
            if !FIELDS.contains(&name.as_str()) && unknown.insert(name.clone()) {
                here(format!("the field {name:?} is not used")).show_warning();
            }
        }
        let size = sizes.entry(label.task.clone()).or_insert(0);
        label.index = *size;
        *size += 1;
        cases.push(Case { line, body: json["body"].take(), label });
    }
    if cases.is_empty() {
        return Err(Problem::new(format!("{file} has no cases")));
    }
    Ok(cases)
}

fn read_label(json: &Json, line: usize, has_tools: bool) -> Result<Label, String> {
    if json["body"].is_null() && !json["index"].is_null() && !json["checksum"].is_null() {
        return Err("this is a result, and not a case (leave out --model to report on it)".into());
    } else if !json["body"].is_object() {
        return Err("a case needs `body`, a chat request in OpenAI's form".into());
    }
    let expected = json.get("expected").ok_or("a case needs `expected`, the right answer")?;
    if expected.depth() > MAX_DEPTH {
        return Err(format!("`expected` nests over {MAX_DEPTH} deep"));
    }
    let has_tools = has_tools || json["body"]["tools"].as_array().is_some_and(|it| !it.is_empty());
    let is_call = has_tools && expected["name"].is_string() && !expected["arguments"].is_null();
    if is_call && !expected["arguments"].is_object() {
        return Err("the `arguments` of an expected call must be an object".into());
    }
    let text = |name: &str| match &json[name] {
        Json::Null => Ok(None),
        Json::String(text) => Ok(Some(text.clone())),
        Json::Number(number) => Ok(Some(number.to_string())),
        _ => Err(format!("`{name}` must be a string")),
    };
    Ok(Label {
        line,
        name: text("name")?.unwrap_or_else(|| format!("line {line}")),
        task: text("task")?.unwrap_or_else(|| "default".into()),
        index: 0,
        source: text("source")?,
        expected: expected.clone(),
        is_call,
    })
}

impl Subset {
    /// Keeps the cases, or the outcomes, that the flags ask for. There is at least one.
    pub fn select<T>(&self, mut all: Vec<T>, label: fn(&T) -> &Label) -> Result<Vec<T>, Problem> {
        let known: IndexSet<_> = all.iter().map(|one| label(one).task.as_str()).collect();
        if let Some(task) = self.tasks.iter().find(|task| !known.contains(task.as_str())) {
            return Err(Problem::new(format!("there is no task {task:?}"))
                .with_hint(format!("the tasks are {}", Vec::from_iter(known).join(", "))));
        }
        let indices = self.skip..self.skip.saturating_add(self.take.unwrap_or(usize::MAX));
        all.retain(|one| {
            let Label { task, index, .. } = label(one);
            indices.contains(index) && (self.tasks.is_empty() || self.tasks.contains(task))
        });
        if all.is_empty() {
            return Err(Problem::new("--skip and --take leave no cases"));
        }
        Ok(all)
    }
}
