//! From a schema's keywords to the terms that two schemas are compared in.
//!
//! Each keyword becomes a term of its own, so that it can cancel against the same keyword of the other schema.

mod containers;
mod scalars;
mod unevaluated;

use rustc_hash::FxHashMap;

use super::Schema;
use super::references::REFERENCES;
use super::types::Types;
use crate::grammar::front::schema::algebra::{Algebra, KeywordRef, Scope, Source, Step};
use crate::grammar::front::schema::compare::terms::{Literal, Term, Terms};
use crate::grammar::front::schema::document::NodeId;
use crate::grammar::front::schema::keywords::Keyword;
use crate::limits::deeper;

enum Progress {
    /// With the link that stands for it, once it has been met inside itself.
    Begun(Option<usize>),
    Done(Literal),
}

/// What each keyword of one subschema says.
type Parts = Vec<(Keyword, Literal)>;

pub(in super::super) struct TermReader<'a, 't> {
    algebra: Algebra<'a>,
    terms: &'t mut Terms,
    /// The term for each value of `x-quote`. Schemas with the same sources share these.
    quotes: &'t mut FxHashMap<String, Literal>,
    /// "old" or "new".
    side: &'static str,
    subschemas: FxHashMap<Source, Progress>,
    /// The subschema for each of this side's indexes into [`Terms::pointers`].
    nodes: FxHashMap<usize, NodeId>,
}

impl<'a, 't> TermReader<'a, 't> {
    pub fn new(
        algebra: Algebra<'a>,
        terms: &'t mut Terms,
        quotes: &'t mut FxHashMap<String, Literal>,
        side: &'static str,
    ) -> Self {
        let (subschemas, nodes) = Default::default();
        Self { algebra, terms, quotes, side, subschemas, nodes }
    }

    /// Reads the whole schema, and gives the algebra back.
    pub fn root(mut self) -> Step<(Literal, Algebra<'a>)> {
        let root = self.subschema(Source { node: NodeId::ROOT, scope: Scope::default() })?;
        if let Some(&node) = self.terms.circular_subschema().and_then(|it| self.nodes.get(&it)) {
            self.algebra.keyword_ref = KeywordRef { node, keyword: None };
            return Err(self.algebra.cycle().into());
        }
        Ok((root, self.algebra))
    }

    fn subschema(&mut self, source: Source) -> Step<Literal> {
        match self.subschemas.get_mut(&source) {
            Some(Progress::Done(literal)) => return Ok(*literal),
            Some(Progress::Begun(link)) => {
                let link = *link.get_or_insert_with(|| {
                    self.terms.links.push(Literal::TRUE);
                    self.terms.links.len() - 1
                });
                return Ok(self.terms.add(Term::Link(link)));
            }
            None => _ = self.subschemas.insert(source, Progress::Begun(None)),
        }
        self.algebra.descend()?;
        let literal = deeper(|| self.read(source));
        let literal = self.algebra.ascend(literal)?;
        let before = self.subschemas.insert(source, Progress::Done(literal));
        if let Some(Progress::Begun(Some(link))) = before {
            self.terms.links[link] = literal;
        }
        Ok(literal)
    }

    fn read(&mut self, source: Source) -> Step<Literal> {
        if *self.algebra.documents.value(source.node) == false {
            return Ok(Literal::FALSE);
        }
        let schema = self.algebra.open(source)?;
        let types = self.algebra.types(&schema)?;
        let mut parts = vec![(Keyword::Type, self.of_types(types))];
        self.own_keywords(&schema, types, &mut parts)?;
        self.applicators(&schema, &mut parts)?;

        let pointer = self.algebra.documents.pointer(source.node);
        self.algebra.spend(pointer.len() / 8 + 8 * parts.len())?;
        let subschema = self.terms.pointers.len();
        self.terms.pointers.push(pointer);
        self.nodes.insert(subschema, source.node);
        let parts = parts.into_iter().filter(|&(_, part)| part != Literal::TRUE);
        let parts =
            parts.map(|(keyword, it)| self.terms.add(Term::Keyword(subschema, keyword, it)));
        let parts = Vec::from_iter(parts);
        Ok(self.terms.all(parts))
    }

    fn own_keywords(&mut self, schema: &Schema<'a>, types: Types, parts: &mut Parts) -> Step<()> {
        if types.numbers.is_some() {
            self.numbers(schema, parts)?;
        }
        if types.strings {
            self.strings(schema, parts)?;
        }
        if types.arrays {
            self.arrays(schema, parts)?;
        }
        if types.objects {
            self.objects(schema, parts)?;
        }
        self.quotes(schema, parts)?;
        if let Some(value) = self.algebra.keyword(schema, Keyword::Const) {
            parts.push((Keyword::Const, self.one_of_values(std::slice::from_ref(value))?));
        }
        if let Some(values) =
            self.algebra.typed(schema, Keyword::Enum, "an array", |it| it.as_array())?
        {
            parts.push((Keyword::Enum, self.one_of_values(values)?));
        }
        Ok(())
    }

    fn applicators(&mut self, schema: &Schema<'a>, parts: &mut Parts) -> Step<()> {
        for keyword in REFERENCES {
            if let Some(target) = self.algebra.follow(schema, keyword)? {
                parts.push((keyword, self.subschema(target)?));
            }
        }
        for keyword in [Keyword::AllOf, Keyword::AnyOf, Keyword::OneOf] {
            if schema.keywords.has(keyword) {
                let branches = self.list(schema, keyword)?;
                let literal = match keyword {
                    Keyword::AllOf => self.terms.all(branches),
                    Keyword::AnyOf => self.terms.any(branches),
                    _ => self.terms.exactly_one(&branches),
                };
                parts.push((keyword, literal));
            }
        }
        parts.extend(self.inner(schema, Keyword::Not)?.map(|inner| (Keyword::Not, !inner)));
        if let Some(condition) = self.inner(schema, Keyword::If)? {
            for (keyword, is_exempt) in [(Keyword::Then, !condition), (Keyword::Else, condition)] {
                let demand = self.inner(schema, keyword)?.unwrap_or(Literal::TRUE);
                parts.push((keyword, self.terms.any([is_exempt, demand])));
            }
        }
        self.unevaluated(schema, parts)
    }

    fn inner(&mut self, schema: &Schema<'a>, keyword: Keyword) -> Step<Option<Literal>> {
        self.algebra.inner(schema, keyword)?.map(|source| self.subschema(source)).transpose()
    }

    fn list(&mut self, schema: &Schema<'a>, keyword: Keyword) -> Step<Vec<Literal>> {
        self.algebra.list(schema, keyword)?.into_iter().map(|it| self.subschema(it)).collect()
    }
}
