//! Near misses of a grammar's rules: the shortest text around a node, with that node written wrongly.

use indexmap::IndexMap;

use super::NearMiss;
use crate::error::Result;
use crate::grammar::ir::regex::CharSet;
use crate::limits::Limit;
use crate::testing::graph::{Contexts, Graph, NEVER, Node, NodeId, Writer};
use crate::testing::wording::quoted;
use crate::testing::{Reason, TextSampler};

/// A way to write a node wrongly.
enum Slip {
    /// A sequence without its part at this index.
    Without(usize),
    Rounds(u32),
    Text(String),
}

pub(super) fn violations(sampler: &mut TextSampler) -> Result<Vec<NearMiss>> {
    let graph = sampler.graph()?;
    let contexts = Contexts::new(&graph, |id| matches!(graph[id], Node::Gap(_) | Node::Value(_)));
    let (mut found, mut fuel) =
        (IndexMap::new(), graph.written.rules.limits.fuel(Limit::CompileWork));
    for id in graph.ids() {
        let Some(around) = contexts.len(id) else { continue };
        let room = sampler.max_len.saturating_sub(around).max(graph.len(id));
        fuel.spend(around / 4)?;
        // What is wrong must be the slip alone, so the same text with no slip has to match.
        let slips = slips(&graph, id, room);
        if slips.is_empty()
            || !sampler.is_match(&contexts.around(id, room, |writer| writer.shortest(id)))?
        {
            continue;
        }
        for (slip, message) in slips {
            let text = contexts.around(id, room, |writer| write(&graph, id, &slip, writer));
            fuel.spend(16 + text.len())?;
            if !found.contains_key(&text) && !sampler.is_match(&text)? {
                found.insert(text, Reason::in_rule(contexts.rule(id), message));
            }
        }
    }
    let mut found =
        Vec::from_iter(found.into_iter().map(|(text, reason)| NearMiss { text, reason }));
    found.sort_by_key(|miss| miss.reason.place.as_ref().and_then(crate::Place::offset));
    Ok(found)
}

/// Each with what is wrong about it.
fn slips(graph: &Graph, id: NodeId, room: usize) -> Vec<(Slip, String)> {
    let name = |id| format!("`{}`", graph.describe(id));
    match &graph[id] {
        Node::Seq(parts)
            if parts.iter().filter(|&&it| !matches!(graph[it], Node::Gap(_))).count() > 1 =>
        {
            let needed = parts.iter().enumerate().filter(|&(_, &part)| graph.len(part) > 0);
            needed
                .map(|(at, &part)| (Slip::Without(at), format!("{} is missing", name(part))))
                .collect()
        }
        &Node::Repeat { item, min, max } if !matches!(graph.len(item), 0 | NEVER) => {
            let too_few =
                min.checked_sub(1).map(|count| (count, format!("under the minimum of {min}")));
            let too_many = max
                .and_then(|max| Some((max.checked_add(1)?, format!("over the maximum of {max}"))));
            let fits = |(count, _): &(u32, _)| {
                graph.len(item).saturating_mul(*count as usize) <= room.max(2 * graph.len(item))
            };
            let slip = |(count, bound)| {
                (Slip::Rounds(count), format!("{count} of {}, {bound}", name(item)))
            };
            too_few.into_iter().chain(too_many).filter(fits).map(slip).collect()
        }
        Node::Class(set) => {
            let slip = |text: String| {
                (Slip::Text(text.clone()), format!("{} is not in {}", quoted(&text), name(id)))
            };
            outsiders(set).into_iter().map(slip).collect()
        }
        Node::Literal(text) if text.chars().filter(|it| it.is_alphanumeric()).count() > 1 => {
            let mut symbols = Vec::from_iter(text.chars());
            symbols.remove(symbols.iter().rposition(|it| it.is_alphanumeric()).unwrap_or(0));
            vec![(Slip::Text(String::from_iter(symbols)), format!("{} is misspelled", name(id)))]
        }
        _ => Vec::new(),
    }
}

/// The characters just below and just above a class, or a few that it leaves out.
fn outsiders(set: &CharSet) -> Vec<String> {
    let rest = set.complement();
    let edges = match set.ranges() {
        _ if set.contains(char::MAX.into()) => {
            rest.ranges().iter().rev().take(3).map(|range| range.1).collect()
        }
        [] => Vec::new(),
        ranges => vec![ranges[0].0.wrapping_sub(1), ranges[ranges.len() - 1].1 + 1],
    };
    edges.into_iter().filter_map(char::from_u32).map(String::from).collect()
}

fn write(graph: &Graph, id: NodeId, slip: &Slip, writer: &mut Writer<'_>) {
    let parts = graph.parts(id);
    match *slip {
        Slip::Without(at) => {
            parts[..at].iter().chain(&parts[at + 1..]).for_each(|&part| writer.shortest(part))
        }
        Slip::Rounds(count) => writer.rounds(parts[0], count),
        Slip::Text(ref text) => writer.push(text),
    }
}
