//! Grammars and matchers, on small vocabularies.

mod budget;
mod engines;
mod gbnf;
mod lark;
mod lifecycle;
#[path = "../support/random_gbnf.rs"]
mod random_gbnf;
mod walks;
