//! Grammars, from source text to the rules that a matcher runs.

pub(crate) mod regex;
pub(crate) mod rules;
