//! Front ends: each reads one kind of source, and adds what it matches to the rules.
//!
//! To *lower* something always means this step, from a source to the rules.

mod choice;
pub(super) mod compose;
mod cursor;
pub(crate) mod dispatch;
pub(crate) mod embed;
pub(super) mod gbnf;
pub(crate) mod lark;
pub(crate) mod markers;
pub(super) mod pattern;
pub(crate) mod python_lark;
pub(crate) mod schema;
pub(super) mod structural_tag;
pub(crate) mod tagged;

pub(crate) use self::pattern::graph::Graph as Automaton;
