//! Lark as Python's `lark` package reads it, with its default Earley parser.
//!
//! That parser has no separate lexer. Wherever the rules expect a terminal, it tries that
//! terminal's pattern with `re.match`, and takes the one match that this finds. Ignored text may
//! come before and after each terminal.
//!
//! 1. [`tokens`] and [`syntax`] read one file.
//! 2. [`modules`] follows its imports, and applies `%override` and `%extend`.
//! 3. [`terminals`] writes out each terminal as one pattern.
//! 4. [`expand`] applies the templates, which leaves a plain context-free grammar over terminals.
//! 5. [`lower`] makes rules that cut a text into terminals only where Python would.

mod expand;
mod literals;
mod lower;
mod modules;
mod outline;
pub(super) mod standard;
mod syntax;
mod terminals;
mod tokens;
pub(crate) mod written;

use std::path::Path;

use crate::error::{Result, Warning};
use crate::grammar::ir::rules::Rules;
use crate::limits::Limits;

/// `folder` is where `%import` looks for files. Without one, only the standard modules are found.
pub(crate) fn parse(
    source: &str,
    start_rule: Option<&str>,
    folder: Option<&Path>,
    limits: Limits,
) -> Result<(Rules, Vec<Warning>)> {
    let (mut rules, mut warnings) = (Rules::new(limits), Vec::new());
    rules.is_from_lark = true;
    let program = modules::load(source, folder, &mut rules)?;
    let grammar = expand::expand(&program, start_rule, &mut rules, &mut warnings)?;
    lower::lower(&grammar, &mut rules)?;
    Ok((rules, warnings))
}
