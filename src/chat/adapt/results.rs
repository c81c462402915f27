//! Puts each tool result where a template will take it for its own call's.
//!
//! Most templates write no ids, so the model pairs calls and results by position. An agent that
//! runs calls in parallel sends the results in the order in which they finish.

use std::collections::{HashMap, HashSet, VecDeque};

use crate::chat::message::Entry;
use crate::json::Json;

/// A call, by the index of its entry and its position among that entry's calls.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct CallAt {
    entry: usize,
    position: usize,
}

/// The calls that have each id or each name, in the latest entry that uses it.
#[derive(Default)]
struct Calls(HashMap<String, VecDeque<CallAt>>);

impl Calls {
    fn add(&mut self, key: &Json, call: CallAt) {
        let Some(key) = text_of(key) else { return };
        let calls = self.0.entry(key).or_default();
        if calls.front().is_some_and(|first| first.entry != call.entry) {
            calls.clear();
        }
        calls.push_back(call);
    }

    /// The first call with this key that has no result yet, or else the last.
    fn find(&mut self, key: &Json, answered: &HashSet<CallAt>) -> Option<CallAt> {
        let calls = self.0.get_mut(&text_of(key)?)?;
        while calls.len() > 1 && answered.contains(&calls[0]) {
            calls.pop_front();
        }
        calls.front().copied()
    }
}

/// An id may be a number. An empty one is no id.
fn text_of(key: &Json) -> Option<String> {
    match key {
        Json::Null => None,
        Json::String(text) => (!text.is_empty()).then(|| text.clone()),
        other => Some(other.to_string()),
    }
}

fn calls_of(entry: &Entry) -> &[Json] {
    entry.0["tool_calls"].as_array().map_or(&[], Vec::as_slice)
}

fn is_result(entry: &Entry) -> bool {
    entry.standard_role() == "tool" && !entry.has_calls()
}

/// For each entry, the call that it answers: the one with its id, or else one of the latest calls,
/// by name or by position.
///
/// The error is the index of a result whose id no call has, where it could be for one of several.
fn pair(entries: &[Entry]) -> Result<Vec<Option<CallAt>>, usize> {
    let (mut by_id, mut by_name) = (Calls::default(), Calls::default());
    let (mut answered, mut pairs) = (HashSet::new(), Vec::new());
    // The latest calls, from the first that may have no result yet.
    let mut latest = VecDeque::new();
    let mut needs_known_id = false;
    for (index, entry) in entries.iter().enumerate() {
        let calls = calls_of(entry);
        if !calls.is_empty() {
            (by_name, latest) = (Calls::default(), VecDeque::new());
            needs_known_id = calls.len() > 1 && calls.iter().all(|it| text_of(&it["id"]).is_some());
        }
        for (position, call) in calls.iter().enumerate() {
            let at = CallAt { entry: index, position };
            by_id.add(&call["id"], at);
            by_name.add(&call["function"]["name"], at);
            latest.push_back(at);
        }
        if !is_result(entry) {
            pairs.push(None);
            continue;
        }
        let id = &entry.0["tool_call_id"];
        let call = by_id.find(id, &answered);
        if call.is_none() && needs_known_id && text_of(id).is_some() {
            return Err(index);
        }
        while latest.len() > 1 && answered.contains(&latest[0]) {
            latest.pop_front();
        }
        let call = call.or_else(|| by_name.find(&entry.0["name"], &answered));
        let call = call.or(latest.front().copied());
        answered.extend(call);
        pairs.push(call);
    }
    Ok(pairs)
}

/// The index of the first result that can't be paired with one call.
pub(in crate::chat) fn first_stray(entries: &[Entry]) -> Option<usize> {
    pair(entries).err()
}

/// An entry with calls, and all that follows it up to the next such entry.
struct Round {
    calling: Entry,
    /// What lies between the calls and their first result, such as a remark of the user's.
    between: Vec<Entry>,
    /// The results of each call.
    results: Vec<Vec<Entry>>,
    after: Vec<Entry>,
}

/// Puts the results of an entry's calls together, in the order of those calls and before any later
/// call. With `one_at_a_time`, each call gets an entry of its own, which its result follows.
pub(super) fn order(entries: Vec<Entry>, one_at_a_time: bool) -> Vec<Entry> {
    let Ok(pairs) = pair(&entries) else { return entries };
    let (mut ordered, mut rounds) = (Vec::new(), Vec::<Round>::new());
    // For each entry, how many rounds begin before it.
    let mut round_of = Vec::new();
    let mut has_result = false;
    for (entry, call) in entries.into_iter().zip(pairs) {
        round_of.push(rounds.len());
        if let Some(call) = call {
            let (index, last) = (round_of[call.entry], rounds.len() - 1);
            let round = &mut rounds[index];
            if index == last && !std::mem::replace(&mut has_result, true) {
                round.between = std::mem::take(&mut round.after);
            }
            round.results[call.position].push(entry);
        } else if let count @ 1.. = calls_of(&entry).len() {
            let results = vec![Vec::new(); count];
            rounds.push(Round { calling: entry, between: Vec::new(), results, after: Vec::new() });
            has_result = false;
        } else {
            rounds.last_mut().map_or(&mut ordered, |round| &mut round.after).push(entry);
        }
    }
    for round in rounds {
        round.write(one_at_a_time, &mut ordered);
    }
    ordered
}

impl Round {
    fn write(mut self, one_at_a_time: bool, entries: &mut Vec<Entry>) {
        let mut calls = Vec::from_iter(calls_of(&self.calling).iter().cloned().zip(self.results));
        // A call with no result goes last, or it would be paired with the next call's.
        calls.sort_by_key(|(_, results)| results.is_empty());
        let (size, role) = (if one_at_a_time { 1 } else { calls.len() }, self.calling.role());
        let blank = Entry::new(role, "");
        let mut first = Some(self.calling);
        for group in calls.chunks_mut(size) {
            let mut calling = first.take().unwrap_or_else(|| blank.clone());
            calling.0["tool_calls"] = group.iter_mut().map(|(call, _)| call.take()).collect();
            entries.push(calling);
            entries.append(&mut self.between);
            group.iter_mut().for_each(|(_, results)| entries.append(results));
        }
        entries.append(&mut self.after);
    }
}
