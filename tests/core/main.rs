//! Grammars and matchers, on small vocabularies.

mod budget;
mod builtin;
mod engines;
mod gbnf;
mod lark;
mod lifecycle;
mod limits;
#[path = "../support/random_gbnf.rs"]
mod random_gbnf;
#[path = "../schema/random_schema.rs"]
mod random_schema;
mod schemas;
#[path = "../support/mod.rs"]
mod support;
mod walks;
