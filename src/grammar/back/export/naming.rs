//! Which terms get a line of their own, and under what names.

use rustc_hash::{FxHashMap, FxHashSet};

use super::llama::MAX_BOUND;
use super::terms::{Term, TermId, Terms};
use super::{Target, xgrammar};

/// A shared term up to this long, in characters, is written out at each use.
const SHORT: usize = 24;
/// A term longer than this gets a name even if it is used only once.
const LONG: usize = 100;
/// llguidance limits the nesting of brackets.
const DEEP: usize = 8;

pub(super) struct Naming {
    /// The start comes first. A term that is not a rule is its own body.
    pub(super) lines: Vec<TermId>,
    pub(super) names: FxHashMap<TermId, String>,
}

/// What a term takes when it is written out in place.
#[derive(Clone, Copy, Default)]
struct Extent {
    length: usize,
    depth: usize,
    /// How many rules llama.cpp generates for it. llama.cpp refuses a repetition if this number
    /// times the repetition's bound reaches 2,000.
    rules: usize,
}

impl Naming {
    pub(super) fn of(terms: &Terms, target: Target) -> Self {
        let order = terms.reachable();
        let named = choose_named(terms, &order);
        let mut is_terminal = vec![false; terms.len()];
        let mut owners = vec![terms.start; terms.len()];
        let mut namer = Namer { target, taken: FxHashSet::default(), counts: FxHashMap::default() };
        if target == Target::Gbnf {
            namer.taken.extend(xgrammar::reserved_names().map(String::from));
        }
        let start = namer.unique(if target == Target::Gbnf { "root" } else { "start" }, false);
        let mut naming =
            Self { lines: vec![terms.start], names: [(terms.start, start)].into_iter().collect() };

        // The grammar's own names are given out first, so that made-up ones never displace them.
        let own_name = |id: TermId| match terms[id] {
            Term::Rule(rule) => {
                Some(terms.rules[rule].name.as_str()).filter(|name| !name.is_empty())
            }
            _ => None,
        };
        for (id, name) in order.iter().skip(1).filter_map(|&id| Some((id, own_name(id)?))) {
            naming.names.insert(id, namer.unique(name, false));
        }
        for &id in &order {
            let owner = if own_name(id).is_some() { id } else { owners[id.0] };
            for part in terms.inside(id) {
                owners[part.0] = owner;
                is_terminal[part.0] |= is_terminal[id.0] || matches!(terms[id], Term::Lexeme(_));
            }
            if named[id.0] && id != terms.start {
                naming.lines.push(id);
                if own_name(id).is_none() {
                    let owner = &naming.names[&owner];
                    let name = match first_rule(terms, id)
                        .and_then(own_name)
                        .and_then(|name| name.strip_suffix("-entry"))
                    {
                        Some(key) => format!("from-{key}"),
                        None => {
                            let owner = owner.trim_end_matches("-entry").trim_end_matches("_entry");
                            format!("{owner}-part")
                        }
                    };
                    naming.names.insert(id, namer.unique(&name, is_terminal[id.0]));
                }
            }
        }
        naming
    }
}

/// The rule that a term plainly starts with.
fn first_rule(terms: &Terms, id: TermId) -> Option<TermId> {
    let firsts = std::iter::successors(Some(id), |&id| terms[id].parts().first().copied());
    firsts.take(3).find(|&id| matches!(terms[id], Term::Rule(_)))
}

fn choose_named(terms: &Terms, order: &[TermId]) -> Vec<bool> {
    let (mut uses, mut bodies) = (vec![0; terms.len()], vec![0; terms.len()]);
    for &id in order {
        for part in terms.inside(id) {
            uses[part.0] += 1;
            bodies[part.0] += usize::from(matches!(terms[id], Term::Rule(_)));
        }
    }
    let mut named = vec![false; terms.len()];
    let mut extents = vec![Extent::default(); terms.len()];
    let by_name = |part: TermId| match terms[part] {
        Term::Rule(rule) => {
            Extent { length: terms.rules[rule].name.len().min(10), ..Extent::default() }
        }
        _ => Extent { length: 10, ..Extent::default() },
    };
    for index in (0..terms.len()).filter(|&index| uses[index] > 0 || index == terms.start.0) {
        let term = &terms[TermId(index)];
        let mut count = 1;
        match *term {
            Term::Repeat { item, min, max } => {
                count = max.unwrap_or(min).max(1) as usize;
                let rules = extents[item.0].rules;
                named[item.0] |= rules > 0 && rules.saturating_mul(count) > MAX_BOUND as usize;
            }
            // In a rule, Lark would take each part for a lexeme of its own.
            Term::Lexeme(text) => named[text.0] |= !terms[text].parts().is_empty(),
            _ => {}
        }
        let parts = term
            .parts()
            .iter()
            .map(|part| if named[part.0] { by_name(*part) } else { extents[part.0] });
        let extent = parts.fold(own_extent(term, count), |all, part| Extent {
            length: all.length + part.length + 2,
            depth: all.depth.max(part.depth + usize::from(!matches!(term, Term::Seq(_)))),
            rules: all.rules.saturating_add(part.rules),
        });
        extents[index] = extent;
        let is_large = !term.parts().is_empty() && (extent.length > LONG || extent.depth > DEEP);
        named[index] = match term {
            Term::Rule(_) => true,
            Term::Lexeme(_) => false,
            _ => uses[index] > 1 && extent.length > SHORT || is_large && bodies[index] == 0,
        };
    }
    named
}

fn own_extent(term: &Term, count: usize) -> Extent {
    let (length, rules) = match term {
        Term::Literal(text) => (text.len() + 2, 0),
        Term::Set(set) => (2 + 4 * set.ranges().len(), 0),
        Term::Repeat { .. } => (2, count.saturating_add(1)),
        Term::Seq(_) | Term::Alt(_) => (0, 1),
        Term::Lexeme(_) => (0, 0),
        _ => (10, 0),
    };
    Extent { length, depth: 0, rules }
}

struct Namer {
    target: Target,
    taken: FxHashSet<String>,
    counts: FxHashMap<String, usize>,
}

impl Namer {
    /// An unused name that resembles `wish` and is legal in the target. In Lark, a terminal's name
    /// must be in capitals.
    fn unique(&mut self, wish: &str, is_terminal: bool) -> String {
        let joint = if self.target == Target::Gbnf { "-" } else { "_" };
        let words: Vec<_> = wish
            .split(|c: char| !c.is_ascii_alphanumeric())
            .filter(|word| !word.is_empty())
            .collect();
        let mut base = words.join(joint);
        base.truncate(60);
        if !base.starts_with(|c: char| c.is_ascii_alphabetic()) {
            base = format!("rule{joint}{base}").trim_end_matches(joint).to_owned();
        }
        match self.target {
            Target::Gbnf => {}
            Target::Lark if is_terminal => base.make_ascii_uppercase(),
            Target::Lark => base.make_ascii_lowercase(),
        }
        let count = self.counts.entry(base.clone()).or_insert(1);
        let mut name = base.clone();
        while !self.taken.insert(name.clone()) {
            *count += 1;
            name = format!("{base}{joint}{count}");
        }
        name
    }
}
