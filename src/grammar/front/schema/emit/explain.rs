//! Why nothing satisfies a schema.

use rustc_hash::FxHashSet;

use super::Emitter;
use crate::error::{Error, ErrorKind};
use crate::grammar::front::schema::algebra::{Id, KeywordRef, Step, Uniqueness};
use crate::grammar::front::schema::keywords::Keyword;
use crate::grammar::ir::rules::{ExprId, Rules};

/// The keywords that can contradict others in the same subschema, the likeliest first.
const SUSPECTS: [Keyword; 15] = [
    Keyword::OneOf,
    Keyword::AnyOf,
    Keyword::AllOf,
    Keyword::Not,
    Keyword::MultipleOf,
    Keyword::ExclusiveMinimum,
    Keyword::Minimum,
    Keyword::MinLength,
    Keyword::Pattern,
    Keyword::Format,
    Keyword::Contains,
    Keyword::MinItems,
    Keyword::MinProperties,
    Keyword::MaxProperties,
    Keyword::Type,
];

impl Emitter<'_> {
    /// A test of whether one of this schema's expressions matches anything.
    pub(super) fn productive(&self) -> impl Fn(ExprId) -> bool + use<> {
        let (first, known) = (self.first, self.algebra.rules.productive_from(self.first));
        move |expr| {
            (expr.0 as usize).checked_sub(first).map_or(expr != Rules::NOTHING, |at| known[at])
        }
    }

    /// Follows what is required inward, to the part that nothing satisfies.
    pub(super) fn explain(&mut self, mut id: Id) -> Step<Error> {
        if let Some(approximation) = self.approximation {
            self.algebra.keyword_ref = approximation.keyword_ref;
            let predicate = format!("can't be enforced: it allows only {}", approximation.lost);
            return Ok(self.algebra.error(ErrorKind::Unsupported, &predicate));
        }
        let productive = self.productive();
        let mut seen = FxHashSet::default();
        let mut depth = 0;
        let predicate = loop {
            self.algebra.focus(id);
            if !seen.insert(id) {
                break "requires itself inside itself, without end".to_owned();
            }
            let set = self.algebra.set(id)?;
            depth = self.layout(depth).inner;
            let fails =
                |id: Id| self.values.get(&(id, depth)).is_some_and(|&expr| !productive(expr));
            let mut properties = set.objects.iter().flat_map(|object| &object.properties);
            let mut items = set.arrays.iter().flat_map(|array| {
                (0..(array.min as usize).min(array.prefix.len() + 1)).map(|at| array.item(at))
            });
            let unique = set.arrays.iter().find_map(|array| match array.uniqueness {
                Uniqueness::Required(keyword_ref) if array.min > 1 => Some(keyword_ref),
                _ => None,
            });
            if let Some((name, property)) =
                properties.find(|(_, one)| one.required && fails(one.value))
            {
                if property.value == Id::NONE {
                    self.algebra.keyword_ref.keyword = Some(Keyword::Required);
                    break format!(
                        "names `{}`, which the object may not have",
                        name.escape_debug()
                    );
                }
                id = property.value;
            } else if let Some(item) = items.find(|&item| item != Id::NONE && fails(item)) {
                id = item;
            } else if let Some(keyword_ref) = unique {
                self.algebra.keyword_ref = keyword_ref;
                break "needs more distinct values than the items can have".to_owned();
            } else {
                break self.blame(id).to_owned();
            }
        };
        let keyword_ref = self.algebra.keyword_ref;
        let message =
            format!("no value satisfies the schema: {} {predicate}", keyword_ref.subject());
        Ok(Error::new(ErrorKind::Unsatisfiable, message).at(self.algebra.place(keyword_ref)))
    }

    /// Points at the keyword that leaves `id` empty.
    fn blame(&mut self, id: Id) -> &'static str {
        let source = self.algebra.positive_source(id);
        let Some(source) = source.filter(|&source| self.algebra.source(source) == id) else {
            return match id {
                Id::NONE => "is `false`, or negates one that allows anything",
                _ => "contradicts another, or a negation, that applies to the same value",
            };
        };
        let fields = self.algebra.documents.value(source.node);
        let keyword = SUSPECTS.into_iter().find(|keyword| fields.get(keyword.name()).is_some());
        let guess = KeywordRef { node: source.node, keyword };
        self.algebra.keyword_ref = self.algebra.emptied_by.get(&source).copied().unwrap_or(guess);
        match self.algebra.keyword_ref.keyword {
            Some(Keyword::Enum) if fields["enum"].as_array().is_some_and(Vec::is_empty) => {
                "is empty"
            }
            Some(Keyword::Quote) => "finds no such value in its source",
            Some(Keyword::OneOf) => "has no value that is in exactly one branch and suits the rest",
            Some(Keyword::AnyOf) => "has no branch that can be satisfied",
            Some(Keyword::AllOf) => {
                "has parts that contradict each other or the keywords beside it"
            }
            _ => "contradicts the keywords beside it",
        }
    }
}
