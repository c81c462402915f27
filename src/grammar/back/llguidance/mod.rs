//! Prepares a grammar for llguidance's matcher, in two steps: [`lexemes`] cuts its terminals so
//! that a greedy lexer reads them correctly, and [`translate`] builds llguidance's own structures.

pub(crate) mod lexemes;
pub(crate) mod translate;
