//! A tool's arguments: only the objects that a schema allows, as JSON or taken apart.

use super::notation::{Notation, Respelling};
use super::{Emitter, Shape};
use crate::error::{Error, ErrorKind};
use crate::grammar::front::schema::algebra::{Id, Set, Step};
use crate::grammar::ir::regex::Rx;
use crate::grammar::ir::rules::{ExprId, Rules};

/// One shape of the arguments, for a format that writes them one by one.
pub(crate) struct Arguments {
    pub(crate) declared: Vec<Argument>,
    /// Patterns for further names, as plain text, with their values. A pattern may also match a
    /// declared name.
    pub(crate) others: Vec<(Rx, Values)>,
    pub(crate) min: u32,
    pub(crate) max: Option<u32>,
}

pub(crate) struct Argument {
    pub(crate) name: String,
    pub(crate) required: bool,
    pub(crate) values: Values,
}

/// An argument's values, by type. Arrays and objects are in the notation that was asked for.
pub(crate) struct Values {
    /// The strings as plain text.
    pub(crate) strings: Rx,
    /// Those that the schema lists, and that start as a number does.
    pub(crate) numerals: Vec<String>,
    /// The same strings as JSON writes them, and as the notation does.
    pub(crate) json_strings: ExprId,
    pub(crate) quoted_strings: ExprId,
    /// Those of `null`, `true` and `false` that it may be.
    pub(crate) words: Vec<&'static str>,
    pub(crate) numbers: ExprId,
    pub(crate) arrays: ExprId,
    pub(crate) objects: ExprId,
}

impl<'a> Emitter<'a> {
    pub(in super::super) fn root_objects_in(&mut self, notation: Notation) -> Step<ExprId> {
        let objects = self.root_objects()?;
        self.respell(objects, &mut Respelling::new(notation))
    }

    pub(super) fn root_objects(&mut self) -> Step<ExprId> {
        self.root()?;
        let id = self.algebra.root()?;
        let set = self.algebra.set(id)?;
        match self.objects_of(&set)? {
            Rules::NOTHING => {
                Err(Error::new(ErrorKind::Unsatisfiable, "the schema allows no object").into())
            }
            objects => Ok(objects),
        }
    }

    pub(in super::super) fn root_arguments(&mut self, notation: Notation) -> Step<Vec<Arguments>> {
        let respelling = &mut Respelling::new(notation);
        self.root_objects()?;
        let id = self.algebra.root()?;
        let mut shapes = Vec::new();
        for object in
            self.algebra.set(id)?.objects.iter().filter(|object| object.approximation.is_none())
        {
            for plan in self.plans(object)? {
                if !plan.witnesses.is_empty() || plan.guard.is_some() && !plan.others.is_empty() {
                    let message =
                        "this tool format can't require arguments that the schema doesn't name";
                    return Err(Error::new(ErrorKind::Unsupported, message).into());
                }
                let mut shape = Arguments {
                    declared: Vec::new(),
                    others: Vec::new(),
                    min: plan.min,
                    max: plan.max,
                };
                for entry in plan.declared {
                    let values = self.values_by_type(entry.value, respelling)?;
                    shape.declared.push(Argument {
                        name: entry.name.into(),
                        required: entry.required,
                        values,
                    });
                }
                for (names, value) in plan.others {
                    shape.others.push((names, self.values_by_type(value, respelling)?));
                }
                shapes.push(shape);
            }
        }
        Ok(shapes)
    }

    pub(super) fn values_by_type(&mut self, id: Id, respelling: &mut Respelling) -> Step<Values> {
        let set = self.algebra.set(id)?;
        let (mut numbers, mut arrays) = (Vec::new(), Vec::new());
        self.scalars(&Set { numbers: set.numbers.clone(), ..Set::default() }, &mut numbers)?;
        for array in set.arrays.iter().filter(|array| array.approximation.is_none()) {
            let key = (Shape::of(array, array.is_free(), "array"), 0);
            arrays.push(self.shape(key, array.node, |this| this.array(array, 0))?);
        }
        let words = [(Set::NULL, "null"), (Set::TRUE, "true"), (Set::FALSE, "false")];
        let strings = set.strings.language(&mut self.rules().regexes);
        let mut json_strings = Vec::new();
        self.scalars(&Set { strings: set.strings.clone(), ..Set::default() }, &mut json_strings)?;
        let (json_strings, arrays) = (self.rules().alt(json_strings), self.rules().alt(arrays));
        let objects = self.objects_of(&set)?;
        let listed = set.strings.listed.iter().map(ToString::to_string);
        let is_numeral = |text: &String| text.starts_with(|c: char| c == '-' || c.is_ascii_digit());
        Ok(Values {
            strings: self.written(strings)?,
            numerals: listed.filter(is_numeral).collect(),
            json_strings,
            quoted_strings: self.respell(json_strings, respelling)?,
            words: words
                .into_iter()
                .filter(|(bit, _)| set.words & bit != 0)
                .map(|(_, word)| word)
                .collect(),
            numbers: self.rules().alt(numbers),
            arrays: self.respell(arrays, respelling)?,
            objects: self.respell(objects, respelling)?,
        })
    }

    fn objects_of(&mut self, set: &Set<'a>) -> Step<ExprId> {
        let mut choices = Vec::new();
        for object in set.objects.iter().filter(|object| object.approximation.is_none()) {
            let key = (Shape::of(object, object.is_free(), "object"), 0);
            choices.push(self.shape(key, object.node, |this| this.object(object, 0))?);
        }
        Ok(self.rules().alt(choices))
    }
}
