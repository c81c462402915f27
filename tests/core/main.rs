//! Grammars and matchers, on small vocabularies.

mod engines;
mod gbnf;
mod lifecycle;
#[path = "../support/random_gbnf.rs"]
mod random_gbnf;
mod walks;
