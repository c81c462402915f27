//! JSON Schema against its case files and against the `jsonschema` crate, and the tools built on
//! grammars: sampling, linting and conversion.

mod common;
mod corpus;
mod random;
mod random_schema;
#[path = "../support/mod.rs"]
mod support;
