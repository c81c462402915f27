//! Objects that are written entry by entry, each between its own markers.
//!
//! Tool formats have these, and so have the XML-like styles of structural tags. The two differ in their
//! whitespace and in what may nest. The rest is here.

use super::markers::Markers;
use crate::error::{Place, Result};
use crate::grammar::ir::rules::{Expr, ExprId, Member, Rules, Unordered};

/// One `T` for each of a string, a number, a boolean, null, an array and an object.
pub(crate) type ByType<T = ExprId> = [T; 6];

/// The rules for a boolean and for null. `words` are the allowed ones, as JSON writes them, and
/// `spellings` gives the ways to write each here.
pub(crate) fn booleans_and_nulls<S: IntoIterator<Item = &'static str>>(
    rules: &mut Rules,
    words: &[&'static str],
    spellings: impl Fn(&'static str) -> S,
) -> [ExprId; 2] {
    [&["true", "false"][..], &["null"]].map(|of_type| {
        let allowed = of_type.iter().filter(|word| words.contains(word));
        let texts = allowed.flat_map(|&word| spellings(word));
        let texts: Vec<_> = texts.map(|text| rules.literal(text)).collect();
        rules.alt(texts)
    })
}

/// Joins the values of the types that have the same marker, so that the matcher follows it once. Each
/// group comes with the position of its first type.
pub(crate) fn group_by_marker<M: PartialEq>(
    rules: &mut Rules,
    markers: &ByType<M>,
    values: &ByType,
) -> Vec<(usize, ExprId)> {
    let firsts = (0..markers.len()).filter(|&at| !markers[..at].contains(&markers[at]));
    let group = |first: usize| {
        let alike = (first..markers.len()).filter(|&at| markers[at] == markers[first]);
        (first, rules.alt(alike.map(|at| values[at])))
    };
    firsts.map(group).collect()
}

/// A marker with `name` in place of each `{name}`. The name is text, even if it spells a special token.
pub(crate) fn marker_with_name(
    markers: &mut Markers<'_>,
    marker: &str,
    name: &str,
) -> Result<ExprId> {
    let mut parts = Vec::new();
    for (at, piece) in marker.split("{name}").enumerate() {
        if at > 0 {
            parts.push(markers.rules.literal(name));
        }
        parts.push(markers.exact(piece)?);
    }
    Ok(markers.rules.seq(parts))
}

/// The entries of one object.
pub(crate) struct Entries {
    /// Those that the schema names.
    pub(crate) members: Vec<Member>,
    /// Any one of the rest, or [`Rules::NOTHING`].
    pub(crate) other: ExprId,
    pub(crate) separator: ExprId,
    /// Bounds on their number.
    pub(crate) min: u32,
    pub(crate) max: Option<u32>,
}

impl Entries {
    fn required(&self) -> u32 {
        self.members.iter().filter(|member| member.required).count() as u32
    }

    pub(crate) fn may_be_empty(&self) -> bool {
        self.min == 0 && self.required() == 0
    }

    /// Matches one entry or more, in any order, except that required ones may have to keep theirs.
    pub(crate) fn in_any_order(
        self,
        rules: &mut Rules,
        keeps_required: bool,
        place: Place,
    ) -> ExprId {
        let least = self.min.max(self.required()).max(1);
        let Self { members, other, separator, min, max } = self;
        let other = (other != Rules::NOTHING).then_some(other);
        let most = max.into_iter().chain(other.is_none().then_some(members.len() as u32)).min();
        match other {
            _ if most.is_some_and(|most| most < least) => Rules::NOTHING,
            Some(other) if members.is_empty() => {
                let another = rules.seq([separator, other]);
                let more = rules.repeat(another, least - 1, max.map(|max| max - 1));
                rules.seq([other, more])
            }
            _ => {
                let (ordered, min) = (if keeps_required { members.len() } else { 0 }, min.max(1));
                let entries = Unordered { members, ordered, other, separator, min, max, place };
                rules.add(Expr::Unordered(Box::new(entries)))
            }
        }
    }

    /// Matches one entry or more, with the members first and in their order. The bounds must follow
    /// from what is required.
    pub(crate) fn in_order(self, rules: &mut Rules) -> ExprId {
        let another = rules.seq([self.separator, self.other]);
        let more = rules.repeat(another, 0, None);
        // It is built from the end. `some` matches one entry or more, from the current one on.
        let (mut some, mut may_end) = (rules.seq([self.other, more]), true);
        for member in self.members.iter().rev() {
            let later = rules.seq([self.separator, some]);
            let rest = rules.repeat(later, (!may_end).into(), Some(1));
            let taken = rules.seq([member.entry, rest]);
            some = if member.required { taken } else { rules.alt([taken, some]) };
            may_end &= !member.required;
        }
        some
    }
}
