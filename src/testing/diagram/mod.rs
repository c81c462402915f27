//! A grammar's rules as trees, from which a program can draw railroad diagrams.

mod rules;
mod schema;

use super::unreached;
use crate::error::{Place, Result};
use crate::grammar::Grammar;
use crate::grammar::front::schema::located;

/// The most shapes in one diagram, and the most that lie inside each other.
const MOST_SHAPES: usize = 400;
const MOST_DEPTH: usize = 40;

/// One rule, or a schema's root, definition or inner object.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Diagram {
    /// What a [`Shape::Rule`] calls it.
    pub name: String,
    /// Where it is written.
    pub place: Option<Place>,
    /// Its texts.
    pub shape: Shape,
}

/// A part of a [`Diagram`].
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Shape {
    /// This very text.
    Text(String),
    /// Any of the texts that this describes, such as `[a-z]` or `integer, ≤ 130`.
    Class(String),
    /// The texts of the diagram with this index.
    Rule(usize),
    /// One after the other. With no parts, the empty text.
    Sequence(Vec<Shape>),
    /// An object's entries, with commas between those that are there.
    Entries(Vec<Shape>),
    /// Any one of these.
    Choice(Vec<Shape>),
    /// An item, with the least and the most rounds.
    Repeat(Box<Shape>, u32, Option<u32>),
    /// A part with a further condition, in words.
    Noted(Box<Shape>, String),
    /// A part that none of the given texts goes through.
    Unreached(Box<Shape>),
}

impl Shape {
    /// Stands for the rest of a diagram that is too large.
    fn omitted() -> Self {
        Self::Class("…".into())
    }

    fn unreached_if(self, is_unreached: bool) -> Self {
        if is_unreached { Self::Unreached(self.into()) } else { self }
    }
}

/// A diagram for each rule as it is written, or for a schema's root and each of its definitions and inner objects.
/// What is past 400 shapes in one of them is left out. Whitespace that a schema allows or Lark ignores is not shown.
///
/// If there are any `texts`, the parts that they [don't reach](unreached) are marked.
///
/// ```
/// use tokenmask::testing::{Shape, diagrams};
///
/// let grammar = tokenmask::Grammar::gbnf(r#"root ::= "yes" | "no""#)?;
/// let [yes, no] = ["yes", "no"].map(|word| Shape::Text(word.into()));
/// assert_eq!(diagrams(&grammar, &["yes"])?[0].shape, Shape::Choice(vec![yes, Shape::Unreached(no.into())]));
/// # Ok::<(), tokenmask::Error>(())
/// ```
///
/// # Errors
///
/// As for [`unreached`].
pub fn diagrams(grammar: &Grammar, texts: &[impl AsRef<str>]) -> Result<Vec<Diagram>> {
    let Some(given) = grammar.schema() else { return rules::diagrams(grammar, texts) };
    let gaps = if texts.is_empty() { Vec::new() } else { unreached(grammar, texts)? };
    let (root, pointer) = located(given)?;
    Ok(schema::diagrams(root, pointer, &gaps))
}
