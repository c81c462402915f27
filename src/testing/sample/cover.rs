//! A few texts that together take every alternative, optional part, member and bound.
//!
//! Each of those is a *goal* of one node. A text is written from the start node down. Where a node has a goal left,
//! the text meets it. Otherwise it heads for a node that has one, or else takes its shortest form. This is Purdom's
//! algorithm, with [`Contexts`] for the ways to the goals.

use std::collections::VecDeque;

use indexmap::IndexSet;
use rustc_hash::{FxHashMap, FxHashSet};

use super::choices::Seeded;
use super::derivation::{Size, derive};
use super::numbers;
use crate::error::Result;
use crate::grammar::ir::regex::{CharSet, Regexes, Rx, UNBOUNDED};
use crate::grammar::ir::rules::{Expr, Rule};
use crate::limits::{Fuel, Limit, deeper};
use crate::testing::graph::{Contexts, Graph, NEVER, Node, NodeId, Value, Writer};

/// A text takes on no further goals once it has this many bytes, so that it stays easy to read.
const FULL_BYTES: usize = 160;

/// How often a goal is tried with random parts around it, if the grammar refuses it among the shortest ones.
const RANDOM_TRIES: u64 = 12;

/// The longest count or alternative that is written out, in bytes.
const MOST_BYTES: usize = 1 << 20;

#[derive(Clone)]
enum Goal {
    Option(NodeId),
    Rounds(u32),
    /// A set of entries has this one, or only those that it must have.
    Entry(Option<NodeId>),
    Text(String),
}

/// `is_match` asks the grammar. A goal that no text was found for is left out.
pub(super) fn cover(
    graph: &Graph,
    max_len: usize,
    mut is_match: impl FnMut(&str) -> Result<bool>,
) -> Result<Vec<String>> {
    let is_schema = graph.written.rules.is_from_schema() && !graph.written.is_from_text();
    // A schema's spellings, its layout and the values that it leaves free are ours, and not its author's.
    let is_free = |id| graph.is_any_value(id) && graph.inner(id) != graph.inner(graph.start);
    let is_ours =
        |id| is_schema && (graph.is_blank_run(id) || is_free(id) || graph.is_free_entry(id));
    let is_closed = |id| is_ours(id) || matches!(graph[id], Node::Value(_));
    let mut cover = Cover {
        graph,
        contexts: Contexts::new(graph, is_closed),
        regexes: graph.regexes.clone(),
        fuel: graph.written.rules.limits.fuel(Limit::CompileWork),
        goals: FxHashMap::default(),
        goals_below: FxHashMap::default(),
        writer: graph.writer(0),
        met: Vec::new(),
        most: 0,
        heading_for: FxHashSet::default(),
        filler: None,
    };
    let longest = graph.len(graph.start).saturating_add(MOST_BYTES);
    for id in graph.ids().filter(|&id| !is_ours(id)) {
        let is_writable = |&around: &usize| around.saturating_add(graph.len(id)) <= longest;
        if let Some(around) = cover.contexts.len(id).filter(is_writable) {
            let goals = cover.goals_of(id, max_len.min(MOST_BYTES).saturating_sub(around))?;
            cover.count(id, goals.len() as isize)?;
            cover.goals.insert(id, goals.into());
        }
    }
    let (mut texts, mut most, mut seed) = (IndexSet::new(), usize::MAX, 0);
    loop {
        let text = cover.text(most, (seed > 0).then(|| Seeded::new(seed)), max_len)?;
        let (met, is_kept) = (std::mem::take(&mut cover.met), is_match(&text)?);
        let is_kept = is_kept && (text.len() <= max_len || met.len() <= 1);
        texts.extend((is_kept && (!met.is_empty() || texts.is_empty())).then_some(text));
        if met.is_empty() {
            return Ok(texts.into_iter().collect());
        } else if is_kept || seed == RANDOM_TRIES {
            (most, seed) = (usize::MAX, 0);
        } else {
            (most, seed) = (met.len().div_ceil(2), seed + u64::from(met.len() == 1));
            for (id, goal) in met.into_iter().rev() {
                cover.goals.entry(id).or_default().push_front(goal);
                cover.count(id, 1)?;
            }
        }
    }
}

impl Graph {
    fn is_blank_run(&self, id: NodeId) -> bool {
        matches!(self[id], Node::Repeat { item, .. } if self.is_blank(item))
    }

    fn made_up_rule(&self, id: NodeId) -> Option<&Rule> {
        let rules = &self.written.rules;
        let &Expr::Rule(rule) = rules.exprs().get(id.0 as usize)? else { return None };
        Some(rules.rule(rule)).filter(|rule| rule.place.is_none())
    }

    fn is_any_value(&self, id: NodeId) -> bool {
        self.made_up_rule(id).is_some_and(|rule| rule.name == "value")
    }

    /// Whether a node is a key with any value.
    fn is_free_entry(&self, id: NodeId) -> bool {
        matches!(&self[id], Node::Seq(parts) if parts.iter().any(|&part| self.is_any_value(part))
            && parts.iter().any(|&part| self.len(part) == 1 && self.shortest(part) == ":"))
    }

    /// Whether a node only adds undeclared keys to an open object, with their commas.
    fn adds_free_entry(&self, id: NodeId, depth: usize) -> bool {
        let is_inside = |part| depth < 6 && self.adds_free_entry(part, depth + 1);
        match &self[id] {
            &Node::Rule(body) => self.made_up_rule(id).is_some() && is_inside(body),
            Node::Seq(parts) if parts.len() <= 6 => {
                self.is_free_entry(id) || parts.iter().copied().any(is_inside)
            }
            _ => false,
        }
    }
}

struct Cover<'a> {
    graph: &'a Graph,
    contexts: Contexts<'a>,
    regexes: Regexes,
    fuel: Fuel,
    goals: FxHashMap<NodeId, VecDeque<Goal>>,
    /// How many goals each node has left, with those below it in the contexts' tree.
    goals_below: FxHashMap<NodeId, isize>,
    writer: Writer<'a>,
    /// The goals that this text has met, and how many it may.
    met: Vec<(NodeId, Goal)>,
    most: usize,
    /// The nodes that the text has entered for the goals below them, and is still in.
    heading_for: FxHashSet<NodeId>,
    /// With this, the terminals that have no goal are random and not the shortest.
    filler: Option<Seeded>,
}

impl Cover<'_> {
    /// The goals of a node whose text may have `room` bytes.
    fn goals_of(&mut self, id: NodeId, room: usize) -> Result<Vec<Goal>> {
        let graph = self.graph;
        Ok(match &graph[id] {
            Node::Choice(options) => {
                let is_goal =
                    |&it: &NodeId| graph.len(it) <= MOST_BYTES && !graph.adds_free_entry(it, 0);
                options.iter().copied().filter(is_goal).map(Goal::Option).collect()
            }
            &Node::Repeat { item, max: None | Some(1), .. } if graph.adds_free_entry(item, 0) => {
                Vec::new()
            }
            &Node::Repeat { item, min, max } if graph.len(item) != NEVER && Some(min) != max => {
                let fits = |&count: &u32| {
                    count <= min.max(1)
                        || graph.len(item).max(1).saturating_mul(count as usize) <= room
                };
                let several =
                    Some(min.saturating_add(1).max(2)).filter(|&it| max.is_none_or(|max| it < max));
                let counts = IndexSet::<_>::from_iter(
                    [Some(min.max(1)), several, max, Some(min)].into_iter().flatten(),
                );
                counts.into_iter().filter(fits).map(Goal::Rounds).collect()
            }
            Node::Entries(_, spare) => {
                let is_plain = |&entry: &NodeId| !graph.adds_free_entry(entry, 0);
                let entries =
                    Vec::from_iter(graph.parts(*spare).into_iter().filter(is_plain).map(Some));
                let fewest = (!entries.is_empty()).then_some(None);
                entries.into_iter().chain(fewest).map(Goal::Entry).collect()
            }
            Node::Class(set) => ends_of(set).into_iter().map(Goal::Text).collect(),
            Node::Value(value) => self.examples(value, room)?.into_iter().map(Goal::Text).collect(),
            _ => Vec::new(),
        })
    }

    /// The members of an `enum`, the bounds of a number, or the shortest and the longest string.
    fn examples(&mut self, value: &Value, room: usize) -> Result<IndexSet<String>> {
        let graph = self.graph;
        if let Some(range) = &value.range {
            return Ok(numbers::bounds(range).into_iter().collect());
        }
        let mut examples = IndexSet::from([graph.shortest(value.usual)]);
        match &graph[value.usual] {
            Node::Choice(options) => {
                examples.extend(options.iter().map(|&option| graph.shortest(option)))
            }
            // A pattern such as `^(on|off)$`, between its quotes.
            Node::Seq(parts) => {
                if let [open, inside, close] = parts[..]
                    && let Node::Choice(options) = &graph[inside]
                {
                    examples.extend(
                        options
                            .iter()
                            .map(|&it| [open, it, close].map(|it| graph.shortest(it)).concat()),
                    );
                }
                examples.extend(
                    self.longest(value.rx, room)?
                        .filter(|it| examples.iter().all(|other| other.len() < it.len())),
                );
            }
            _ => {}
        }
        self.fuel.spend(examples.len())?;
        Ok(examples)
    }

    /// A JSON string that can't go on, if the terminal has one of up to `room` bytes.
    fn longest(&mut self, mut rx: Rx, room: usize) -> Result<Option<String>> {
        let mut text = String::new();
        while self.regexes.facts(rx).max_len != UNBOUNDED && text.len() <= room {
            let edges = self.regexes.transitions(rx, &mut self.fuel)?;
            let edges = edges
                .iter()
                .filter_map(|(set, next)| Some((char::from_u32(set.example()?)?, *next)));
            let rank = |&(symbol, _): &(char, Rx)| {
                (symbol == '"', !symbol.is_ascii_lowercase(), !symbol.is_alphanumeric(), symbol)
            };
            let Some((symbol, next)) = edges.min_by_key(rank) else { return Ok(Some(text)) };
            text.push(symbol);
            rx = next;
        }
        Ok(None)
    }

    fn count(&mut self, id: NodeId, change: isize) -> Result<()> {
        for outer in self.contexts.path(id).take_while(|_| change != 0) {
            self.fuel.spend(1)?;
            *self.goals_below.entry(outer).or_default() += change;
        }
        Ok(())
    }

    fn text(&mut self, most: usize, filler: Option<Seeded>, max_len: usize) -> Result<String> {
        let graph = self.graph;
        (self.writer, self.most, self.filler) =
            (graph.writer(max_len.max(graph.len(graph.start))), most, filler);
        self.writer.is_spaced = true;
        self.node(graph.start)?;
        self.fuel.spend(self.writer.text.len() / 4)?;
        Ok(std::mem::take(&mut self.writer.text))
    }

    fn has_room(&self) -> bool {
        self.met.is_empty() || self.met.len() < self.most && self.writer.text.len() < FULL_BYTES
    }

    fn next_goal(&mut self, id: NodeId) -> Result<Option<Goal>> {
        let has_room = self.has_room();
        let Some(goal) = self.goals.get_mut(&id).filter(|_| has_room).and_then(VecDeque::pop_front)
        else {
            return Ok(None);
        };
        self.met.push((id, goal.clone()));
        self.count(id, -1).map(|()| Some(goal))
    }

    /// Whether the text should enter `part` of the node `id` for the goals below it.
    fn leads_on(&self, id: NodeId, part: NodeId) -> bool {
        self.contexts.parent(part) == Some(id)
            && self.goals_below.get(&part).is_some_and(|&count| count > 0)
            && !self.heading_for.contains(&part)
            && self.has_room()
    }

    fn head_for(&mut self, part: NodeId) -> Result<()> {
        let is_new = self.heading_for.insert(part);
        self.node(part)?;
        if is_new {
            self.heading_for.remove(&part);
        }
        Ok(())
    }

    fn node(&mut self, id: NodeId) -> Result<()> {
        let graph = self.graph;
        if graph.len(id) == NEVER || !self.writer.step() {
            return Ok(());
        }
        self.fuel.spend(1)?;
        deeper(|| match (&graph[id], self.next_goal(id)?) {
            (_, Some(Goal::Text(text))) => {
                self.writer.push(&text);
                Ok(())
            }
            (_, Some(Goal::Option(option))) => self.node(option),
            (Node::Choice(options), _) => {
                let has_goals =
                    self.goals_below.get(&id).is_some_and(|&count| count > 0) && self.has_room();
                match options
                    .iter()
                    .take_while(|_| has_goals)
                    .find(|&&option| self.leads_on(id, option))
                {
                    Some(&option) => self.head_for(option),
                    None if self.filler.is_some()
                        && !graph.recurs(id, options[options.len() - 1]) =>
                    {
                        self.fill(id);
                        Ok(())
                    }
                    None => self.node(options[0]),
                }
            }
            (&Node::Repeat { item, .. }, Some(Goal::Rounds(count))) => {
                (0..count).try_for_each(|_| self.node(item))
            }
            (&Node::Repeat { item, min, max }, _) => {
                let mut met = None;
                for round in 0..max.unwrap_or(u32::MAX) {
                    if self.leads_on(id, item)
                        && met.replace(self.met.len()) != Some(self.met.len())
                    {
                        self.head_for(item)?;
                    } else if round < min && graph.len(item) > 0 {
                        self.node(item)?;
                    } else {
                        break;
                    }
                }
                Ok(())
            }
            (Node::Entries(set, spare), goal) => {
                let mut wanted = IndexSet::new();
                if !matches!(goal, Some(Goal::Entry(None))) {
                    wanted.extend(
                        goal.and_then(
                            |goal| if let Goal::Entry(entry) = goal { entry } else { None },
                        ),
                    );
                    let required = set.members.iter().filter(|it| it.required).count();
                    let room =
                        set.max.map_or(usize::MAX, |max| (max as usize).saturating_sub(required));
                    let is_entry = |this: &Self| {
                        matches!(
                            this.goals.get(&id).and_then(VecDeque::front),
                            Some(Goal::Entry(Some(_)))
                        )
                    };
                    // An entry takes about 16 bytes, and all are chosen before the first is written.
                    let room = room.min(FULL_BYTES / 16);
                    while wanted.len() < room
                        && is_entry(self)
                        && let Some(Goal::Entry(entry)) = self.next_goal(id)?
                    {
                        wanted.extend(entry);
                    }
                    self.fuel.spend(set.members.len())?;
                    let leading =
                        graph.parts(*spare).into_iter().filter(|&entry| self.leads_on(id, entry));
                    wanted.extend(Vec::from_iter(leading.take(room - wanted.len().min(room))));
                }
                let entries = graph.entries(id, &Vec::from_iter(wanted));
                entries
                    .into_iter()
                    .flat_map(|entry| [set.separator, entry])
                    .skip(1)
                    .try_for_each(|part| self.head_for(part))
            }
            (&Node::Gap(one), _) if self.leads_on(id, one) && !self.writer.text.is_empty() => {
                self.head_for(one)
            }
            (Node::Literal(_) | Node::Gap(_), _) => {
                self.writer.shortest(id);
                Ok(())
            }
            (Node::Class(_) | Node::Value(_) | Node::Automaton { .. }, _) => {
                self.fill(id);
                Ok(())
            }
            _ => graph.parts(id).into_iter().try_for_each(|part| self.node(part)),
        })
    }

    fn fill(&mut self, id: NodeId) {
        let size = Size { max_len: self.graph.len(id).saturating_add(8), eagerness: 0.7 };
        match &mut self.filler {
            Some(choices) => {
                self.writer.push(&derive(self.graph, &mut self.regexes, id, size, choices))
            }
            None => self.writer.shortest(id),
        }
    }
}

/// The ends of a class's ranges, unless it is written as what it leaves out, or is a Unicode property.
fn ends_of(set: &CharSet) -> IndexSet<String> {
    let is_listed = set.ranges().len() <= 8 && !set.contains(char::MAX.into());
    let ends = set.ranges().iter().filter(|_| is_listed).flat_map(|&(low, high)| [low, high]);
    ends.filter_map(char::from_u32).map(String::from).collect()
}
