//! Sets of values, spelled as JSON text.
//!
//! Each of JSON's tokens is one [`Expr::Text`], and so is each run of whitespace. What follows a
//! token can never continue it, so a greedy lexer cuts the text the same way.

mod arguments;
mod arrays;
mod cardinality;
mod explain;
mod layout;
mod notation;
mod numbers;
mod objects;
mod rare;
mod strings;
mod xml;

use std::rc::Rc;

use rustc_hash::FxHashMap;

pub(crate) use self::arguments::{Arguments, Values};
pub(crate) use self::layout::GAP_RULE;
use self::layout::Layout;
pub(crate) use self::notation::Notation;
pub(crate) use self::rare::rare_forms;
pub(crate) use self::xml::{Xml, XmlStyle};
use super::algebra::{Algebra, Approximation, Id, Language, Range, Set, Step, Stop};
use super::document::NodeId;
use super::options::{KeyOrder, SchemaOptions, Whitespace};
use crate::error::{Error, ErrorKind, Place, Result};
use crate::grammar::ir::regex::Rx;
use crate::grammar::ir::rules::{Expr, ExprId, RuleId, Rules};
use crate::limits::deeper;

pub(super) fn run<'a, T>(
    algebra: Algebra<'a>,
    options: &SchemaOptions,
    entry: impl FnOnce(&mut Emitter<'a>) -> Step<T>,
) -> Result<T> {
    let mut emitter = Emitter {
        first: algebra.rules.exprs().len(),
        algebra,
        key_order: options.spelling().key_order,
        whitespace: options.spelling().whitespace,
        values: FxHashMap::default(),
        shapes: FxHashMap::default(),
        texts: FxHashMap::default(),
        ranges: FxHashMap::default(),
        spelled: FxHashMap::default(),
        decoded: FxHashMap::default(),
        character: None,
        entries: FxHashMap::default(),
        layouts: FxHashMap::default(),
        recursive: false,
        approximation: None,
    };
    entry(&mut emitter).map_err(|stop| match stop {
        Stop::Failed(error) => error,
        Stop::Waiting(_) => Error::new(ErrorKind::Internal, "a schema was left half read"),
    })
}

/// How many arrays and objects are around a value, as far as the layout depends on it.
type Depth = u32;

/// An array or object shape. Its address names it, since the algebra keeps every set.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Shape {
    Free(&'static str),
    At(*const ()),
}

impl Shape {
    fn of<T>(shape: &Rc<T>, is_free: bool, name: &'static str) -> Self {
        if is_free { Self::Free(name) } else { Self::At(Rc::as_ptr(shape).cast()) }
    }
}

#[derive(Clone, Copy)]
enum Progress {
    Begun(RuleId),
    Done(ExprId),
}

pub(super) struct Emitter<'a> {
    algebra: Algebra<'a>,
    key_order: KeyOrder,
    whitespace: Whitespace,
    /// The first expression that belongs to this schema.
    first: usize,
    values: FxHashMap<(Id, Depth), ExprId>,
    shapes: FxHashMap<(Shape, Depth), Progress>,
    texts: FxHashMap<Rx, ExprId>,
    ranges: FxHashMap<Range, Rx>,
    /// From languages of decoded strings to their ordinary JSON spelling.
    spelled: FxHashMap<Rx, Rx>,
    /// From JSON strings with their quotes to the languages that they spell. Literals are left out.
    decoded: FxHashMap<Rx, Rx>,
    /// Any one character of a string, in any spelling.
    character: Option<Rx>,
    entries: FxHashMap<(Rx, Id, Depth, Option<NodeId>), ExprId>,
    layouts: FxHashMap<Depth, Layout>,
    recursive: bool,
    /// The first thing that was left out for want of a way to enforce it.
    approximation: Option<Approximation>,
}

impl<'a> Emitter<'a> {
    pub(super) fn root(&mut self) -> Step<ExprId> {
        let id = self.algebra.root()?;
        let expr = self.value(id, 0)?;
        self.algebra.spend(0)?;
        // In a schema with no recursion, the constructors have already reduced any empty expression
        // to `NOTHING`. Only a recursive one needs the analysis.
        if expr == Rules::NOTHING || self.recursive && !self.productive()(expr) {
            return Err(self.explain(id)?.into());
        }
        Ok(expr)
    }

    fn rules(&mut self) -> &mut Rules {
        self.algebra.rules
    }

    fn value(&mut self, id: Id, depth: Depth) -> Step<ExprId> {
        if let Some(&known) = self.values.get(&(id, depth)) {
            return Ok(known);
        }
        let outer = self.algebra.keyword_ref;
        self.algebra.focus(id);
        self.algebra.descend()?;
        let expr = deeper(|| self.choices(id, depth));
        let expr = self.algebra.ascend(expr)?;
        self.algebra.keyword_ref = outer;
        self.values.insert((id, depth), expr);
        Ok(expr)
    }

    fn choices(&mut self, id: Id, depth: Depth) -> Step<ExprId> {
        let set = self.algebra.set(id)?;
        let mut choices = Vec::new();
        for object in &set.objects {
            if self.is_sure(object.approximation) {
                let key = (Shape::of(object, object.is_free(), "object"), depth);
                choices.push(self.shape(key, object.node, |this| this.object(object, depth))?);
            }
        }
        for array in &set.arrays {
            if self.is_sure(array.approximation) {
                let key = (Shape::of(array, array.is_free(), "array"), depth);
                choices.push(self.shape(key, array.node, |this| this.array(array, depth))?);
            }
        }
        // A recursive reference may have reached this value and emitted it in the meantime.
        if id == Id::ANY
            && let Some(&known) = self.values.get(&(id, depth))
        {
            return Ok(known);
        }
        let is_one_shape = choices.len() == 1;
        self.scalars(&set, &mut choices)?;
        let is_named = is_one_shape && choices.len() == 1;
        let body = self.rules().alt(choices);
        let node = self.algebra.positive_source(id).map(|source| source.node);
        Ok(match node {
            _ if id == Id::ANY => self.rules().named("value", None, body),
            Some(node)
                if !is_named
                    && body != Rules::NOTHING
                    && self.algebra.documents.is_definition(node) =>
            {
                let (name, place) = (self.algebra.documents.name(node), self.place(node));
                self.rules().named(name, Some(place), body)
            }
            _ => body,
        })
    }

    /// The rule for an array or object shape. It is declared first, so that it can recur.
    fn shape(
        &mut self,
        key: (Shape, Depth),
        node: Option<NodeId>,
        build: impl FnOnce(&mut Self) -> Step<ExprId>,
    ) -> Step<ExprId> {
        match self.shapes.get(&key) {
            Some(&Progress::Done(expr)) => return Ok(expr),
            Some(&Progress::Begun(rule)) => {
                self.recursive |= matches!(key.0, Shape::At(_));
                return Ok(self.rules().add(Expr::Rule(rule)));
            }
            None => {}
        }
        let node = node.unwrap_or(self.algebra.keyword_ref.node);
        let (name, place) = match key.0 {
            Shape::Free(name) => (name.to_owned(), None),
            Shape::At(_) => (self.algebra.documents.name(node), Some(self.place(node))),
        };
        let rule = self.rules().declare(name, place);
        self.shapes.insert(key, Progress::Begun(rule));
        let body = build(self)?;
        self.rules().define(rule, body);
        let expr = if body == Rules::NOTHING { body } else { self.rules().add(Expr::Rule(rule)) };
        self.shapes.insert(key, Progress::Done(expr));
        Ok(expr)
    }

    fn place(&mut self, node: NodeId) -> Place {
        let pointer = self.algebra.documents.pointer(node);
        self.rules().fuel.charge(pointer.len() / 8);
        Place::in_json(pointer)
    }

    /// Returns true if there is no approximation. Otherwise it warns of the values that are left
    /// out.
    fn is_sure(&mut self, approximation: Option<Approximation>) -> bool {
        let Some(Approximation { keyword_ref, lost }) = approximation else { return true };
        self.approximation = self.approximation.or(approximation);
        let subject = keyword_ref.subject();
        let message =
            format!("{subject} can't be enforced exactly, so the grammar leaves out {lost}");
        self.algebra.warn(message, |algebra| algebra.place(keyword_ref));
        false
    }

    fn scalars(&mut self, set: &Set<'a>, choices: &mut Vec<ExprId>) -> Step<()> {
        let open = set.strings.open;
        let written = self.written(open)?;
        if !self.rules().is_empty(written)? {
            choices.push(self.string(written));
        } else if !self.rules().is_empty(open.maybe)? {
            self.is_sure(Some(
                self.algebra.approximation("strings whose validity is past deciding"),
            ));
        }
        for range in &set.numbers.ranges {
            choices.push(self.range(range)?);
        }
        let mut listed = Vec::with_capacity(set.strings.listed.len());
        for text in &set.strings.listed {
            listed.push(self.quoted(text)?);
        }
        for (&point, &spelling) in &set.numbers.points {
            self.algebra.spend(1)?;
            let style = self.style();
            listed.push(numbers::point(&mut self.rules().regexes, point, spelling, style));
        }
        for (bit, word) in [(Set::TRUE, "true"), (Set::FALSE, "false"), (Set::NULL, "null")] {
            if set.words & bit != 0 {
                listed.push(self.rules().regexes.literal(word));
            }
        }
        if !listed.is_empty() {
            let listed = self.rules().regexes.alt(&listed);
            choices.push(self.text(listed));
        }
        Ok(())
    }

    /// The strings of `language` that are written: the brief ones, unless there are none.
    fn written(&mut self, language: Language) -> Step<Rx> {
        let Language { sure, brief, .. } = language;
        Ok(if brief != sure && self.rules().is_empty(brief)? { sure } else { brief })
    }

    fn text(&mut self, rx: Rx) -> ExprId {
        *self.texts.entry(rx).or_insert_with(|| self.algebra.rules.text(rx))
    }

    /// Like [`Emitter::text`], for one that many schemas share.
    fn named_text(&mut self, name: &str, rx: Rx) -> ExprId {
        *self.texts.entry(rx).or_insert_with(|| {
            let text = self.algebra.rules.text(rx);
            self.algebra.rules.named(name, None, text)
        })
    }

    fn literal(&mut self, text: &str) -> ExprId {
        let rx = self.rules().regexes.literal(text);
        self.text(rx)
    }
}
