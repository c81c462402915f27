//! Grammars and matchers, on small vocabularies.

mod ambiguity;
mod bounds;
mod budget;
mod builtin;
mod cancel;
mod counts;
mod end_tokens;
mod engines;
#[path = "../support/extremes.rs"]
mod extremes;
mod forward;
mod gbnf;
mod guards;
mod heal;
mod lark;
mod lifecycle;
mod limits;
mod literals;
mod manual;
mod quotes;
#[path = "../support/random_gbnf.rs"]
mod random_gbnf;
#[path = "../support/random_lark.rs"]
mod random_lark;
#[path = "../support/random_schema.rs"]
mod random_schema;
mod schemas;
mod schemas_in_lark;
mod shortcuts;
#[path = "../support/mod.rs"]
mod support;
#[path = "../support/walks.rs"]
mod walks;

use fastrand::Rng;
