//! JSON Schema against its case files and against the `jsonschema` crate, and the tools built on
//! grammars: sampling, linting and conversion.

mod common;
mod corpus;
mod cover;
mod diagrams;
mod export;
#[path = "../support/extremes.rs"]
mod extremes;
mod inputs;
mod json;
mod keywords;
mod large;
mod limits;
mod lints;
mod numbers;
mod random;
#[path = "../support/random_gbnf.rs"]
mod random_gbnf;
#[path = "../support/random_schema.rs"]
mod random_schema;
mod reasons;
mod sampling;
mod stock;
#[path = "../support/mod.rs"]
mod support;

use fastrand::Rng;
