//! `$ref`, `$dynamicRef` and `$recursiveRef`.

use serde_json::Value;

use super::{Schema, Scope, Source};
use crate::error::ErrorKind;
use crate::grammar::schema::algebra::{Algebra, Step};
use crate::grammar::schema::document::Site;
use crate::grammar::schema::keywords::{Draft, Keyword};

pub(super) const REFERENCES: [Keyword; 3] =
    [Keyword::Ref, Keyword::DynamicRef, Keyword::RecursiveRef];

impl<'a> Algebra<'a> {
    /// `site`, as reached from `from`.
    pub(super) fn enter(&mut self, from: Source, site: Site) -> Step<Source> {
        let resource = self.documents.resource(site);
        let mut scope = from.scope;
        if resource != self.documents.resource(from.site)
            && resource != Site::ROOT
            && self.documents.draft(site) >= Draft::Of2019
            && self.documents.has_dynamic_anchors(resource)?
            && !self.resources(scope).contains(&resource)
        {
            let resources = [self.resources(scope), &[resource]].concat();
            self.spend(resources.len())?;
            scope = Scope(Some(self.memory.scopes.insert_full(resources).0 as u32));
        }
        Ok(Source { site, scope })
    }

    /// Those in `scope`, but for the main schema, which comes before them all.
    fn resources(&self, scope: Scope) -> &[Site] {
        scope.0.map_or(&[], |index| &self.memory.scopes[index as usize])
    }

    /// What one of [`REFERENCES`] points to, if the schema has that keyword.
    pub(super) fn follow(&mut self, schema: &Schema<'a>, keyword: Keyword) -> Step<Option<Source>> {
        let Some(reference) = self.typed(schema, keyword, "a string", Value::as_str)? else {
            return Ok(None);
        };
        self.spend(8 + reference.len() / 4)?;
        let Some(mut target) = self.documents.resolve(schema.source.site, reference)? else {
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
        // It is dynamic only if it first lands on a dynamic anchor of its own name.
        let name = reference.split_once('#').map_or("", |(_, fragment)| fragment);
        let resource = self.documents.resource(target);
        if keyword != Keyword::Ref && self.documents.dynamic_anchor(resource, name)? == Some(target)
        {
            for outer in [&[Site::ROOT], self.resources(schema.source.scope)].concat() {
                if let Some(outermost) = self.documents.dynamic_anchor(outer, name)? {
                    target = outermost;
                    break;
                }
            }
        }
        self.enter(schema.source, target).map(Some)
    }
}
