//! Subschemas, which are the leaves of a formula.

use std::rc::Rc;

use indexmap::IndexSet;
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};

use super::{Algebra, Id, Language, Numbers, Set, Step};
use crate::grammar::front::schema::document::NodeId;
use crate::grammar::front::schema::keywords::Keyword;
use crate::json::Json;
use crate::quotes::Sources;

/// Turns a subschema into its set of values. The algebra calls it when a formula first needs one,
/// and doesn't know how keywords are read.
pub(in super::super) type Reader<'a> = fn(&mut Algebra<'a>, Source) -> Step<Set<'a>>;

/// The resources with dynamic anchors that were entered on the way here, outermost first.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(in super::super) struct Scope(pub Option<u32>);

/// A subschema, as reached some way: `$dynamicRef` makes its meaning depend on that.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(in super::super) struct Source {
    pub node: NodeId,
    pub scope: Scope,
}

/// What the reader of subschemas has worked out so far.
#[derive(Default)]
pub(in super::super) struct Memory<'a> {
    pub schemas: FxHashMap<Source, Id>,
    pub scopes: IndexSet<Vec<NodeId>, FxBuildHasher>,
    pub patterns: FxHashMap<&'a str, Language>,
    pub formats: FxHashMap<&'a str, Option<Language>>,
    /// By the names in an `x-quote`.
    pub sources: FxHashMap<Vec<&'a str>, Rc<Sources>>,
    pub quoted_numbers: FxHashMap<*const Sources, Rc<Numbers>>,
    pub unknown_keywords: FxHashSet<&'a str>,
}

impl<'a> Algebra<'a> {
    /// If `id` has a string `const` or a short `enum` of strings, those strings. Two object shapes
    /// whose tags differ for a required key are disjoint.
    pub(in super::super) fn tags(&self, id: Id) -> Option<&'a [Json]> {
        self.positive_sources(id).rev().find_map(|source| {
            let (value, draft) =
                (self.documents.value(source.node), self.documents.draft(source.node));
            let tags = match value.get("const") {
                Some(only) if Keyword::Const.is_in(draft) => std::slice::from_ref(only),
                _ => value.get("enum")?.as_array()?,
            };
            (tags.len() <= 16 && tags.iter().all(Json::is_string)).then_some(tags)
        })
    }
}
