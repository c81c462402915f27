//! Back ends: each translates a compiled grammar for another engine.

mod export;
pub(crate) mod llguidance;
