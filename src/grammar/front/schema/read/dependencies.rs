//! `dependencies`, `dependentRequired` and `dependentSchemas`.
//!
//! Each dependency has two cases: its key is absent, or its demand holds. Independent ones double
//! the number of shapes, so if there are many, the cases are kept side by side in one shape, as
//! [`Object::choices`], and left to the emitter.

use std::rc::Rc;

use super::Schema;
use super::applicators::objects;
use crate::grammar::front::schema::algebra::{Algebra, Id, Object, Property, Step};
use crate::grammar::front::schema::keywords::Keyword;
use crate::json::Json;

/// The most shapes that dependencies are multiplied out to, for each shape that there was before.
const MAX_SHAPES: usize = 128;

type Shapes<'a> = Vec<Rc<Object<'a>>>;

impl<'a> Algebra<'a> {
    pub(super) fn apply_dependencies(
        &mut self,
        schema: &Schema<'a>,
        keyword: Keyword,
        shapes: Shapes<'a>,
    ) -> Step<Shapes<'a>> {
        let mut dependencies = Vec::new();
        for (name, source) in self.map(schema, keyword)? {
            let mut demand = objects(vec![Rc::default()]);
            match self.documents.value(source.node) {
                names @ Json::Array(_) => {
                    self.require(Rc::make_mut(&mut demand.objects[0]), names)?
                }
                _ => {
                    let id = self.schema(source)?;
                    demand = self.restrict(demand, id)?;
                }
            }
            dependencies.push((name, demand.objects));
        }

        let mut product = shapes.clone();
        for (name, demand) in &dependencies {
            // The two cases may overlap, which lets keys with the same dependency share one shape.
            product = self.in_some_case(product, [&demand[..], &[absent(name)]].concat())?;
            if product.len() > MAX_SHAPES * shapes.len() {
                return self.keep_side_by_side(shapes, dependencies);
            }
        }
        Ok(product)
    }

    fn in_some_case(&mut self, shapes: Shapes<'a>, cases: Shapes<'a>) -> Step<Shapes<'a>> {
        Ok(self.intersect(&objects(shapes), &objects(cases))?.objects)
    }

    fn keep_side_by_side(
        &mut self,
        mut shapes: Shapes<'a>,
        dependencies: Vec<(&'a str, Shapes<'a>)>,
    ) -> Step<Shapes<'a>> {
        let is_closed = shapes.iter().all(|shape| shape.closable);
        let mut all = Object::default();
        for (name, demand) in dependencies {
            if !demand
                .iter()
                .all(|case| case.has_only_properties() && (is_closed || !case.closable))
            {
                shapes = self.in_some_case(shapes, [demand, vec![absent(name)]].concat())?;
                continue;
            }
            let present =
                Rc::new(Object::with_property(name.into(), Property::implied(Id::ANY, true)));
            let mut cases = self.in_some_case(vec![present], demand)?;
            cases.push(absent(name));
            for (name, property) in cases.iter().flat_map(|case| &case.properties) {
                let free = Property { value: Id::ANY, required: false, ..*property };
                let known = all.properties.entry(name.clone()).or_insert(free);
                known.origin = known.origin.max(property.origin);
            }
            all.choices.push(Rc::new((cases, self.keyword_ref)));
        }
        self.in_some_case(shapes, vec![Rc::new(all)])
    }
}

fn absent(name: &str) -> Rc<Object<'_>> {
    Rc::new(Object::with_property(name.into(), Property::implied(Id::NONE, false)))
}
