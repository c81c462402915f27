//! The intermediate forms of a grammar. Front ends produce [`rules`], whose terminals are
//! [`regex`] expressions. A [`program`] is those rules in the flat form that the engines run.

pub(crate) mod bdd;
pub(super) mod literal_tokens;
pub(crate) mod marks;
mod productive;
pub(crate) mod program;
pub(crate) mod regex;
pub(crate) mod rules;
