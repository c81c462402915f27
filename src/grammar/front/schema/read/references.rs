//! `$ref`, `$dynamicRef` and `$recursiveRef`.

use super::{Schema, Scope, Source};
use crate::error::ErrorKind;
use crate::grammar::front::schema::algebra::{Algebra, Step};
use crate::grammar::front::schema::document::NodeId;
use crate::grammar::front::schema::keywords::{Draft, Keyword};
use crate::json::Json;

pub(super) const REFERENCES: [Keyword; 3] =
    [Keyword::Ref, Keyword::DynamicRef, Keyword::RecursiveRef];

impl<'a> Algebra<'a> {
    /// `node`, as reached from `from`.
    pub(super) fn enter(&mut self, from: Source, node: NodeId) -> Step<Source> {
        let resource = self.documents.resource(node);
        let mut scope = from.scope;
        if resource != self.documents.resource(from.node)
            && resource != NodeId::ROOT
            && self.documents.draft(node) >= Draft::Of2019
            && self.documents.has_dynamic_anchors(resource)?
            && !self.resources(scope).contains(&resource)
        {
            let resources = [self.resources(scope), &[resource]].concat();
            self.spend(resources.len())?;
            scope = Scope(Some(self.memory.scopes.insert_full(resources).0 as u32));
        }
        Ok(Source { node, scope })
    }

    /// Those in `scope`, but for the main schema, which comes before them all.
    fn resources(&self, scope: Scope) -> &[NodeId] {
        scope.0.map_or(&[], |index| &self.memory.scopes[index as usize])
    }

    /// What one of [`REFERENCES`] points to, if the schema has that keyword.
    pub(super) fn follow(&mut self, schema: &Schema<'a>, keyword: Keyword) -> Step<Option<Source>> {
        let Some(reference) = self.typed(schema, keyword, "a string", Json::as_str)? else {
            return Ok(None);
        };
        self.spend(8 + reference.len() / 4)?;
        let Some(mut target) = self.documents.resolve(schema.source.node, reference)? else {
            let predicate = format!("names `{}`, which is not there", reference.escape_debug());
            let hint = if reference.starts_with('#') {
                "check the spelling, and that the definition is included"
            } else {
                "nothing is fetched: supply other documents with `SchemaOptions::document`, or on \
                 the command line as files beside the schema. If it is this schema's own address, \
                 say so in `$id`"
            };
            return Err(self.error(ErrorKind::InvalidGrammar, &predicate).with_hint(hint).into());
        };
        // A reference is dynamic only if its static target has a dynamic anchor of the same name.
        let name = reference.split_once('#').map_or("", |(_, fragment)| fragment);
        let resource = self.documents.resource(target);
        if keyword != Keyword::Ref && self.documents.dynamic_anchor(resource, name)? == Some(target)
        {
            for outer in [&[NodeId::ROOT], self.resources(schema.source.scope)].concat() {
                if let Some(outermost) = self.documents.dynamic_anchor(outer, name)? {
                    target = outermost;
                    break;
                }
            }
        }
        self.enter(schema.source, target).map(Some)
    }
}
