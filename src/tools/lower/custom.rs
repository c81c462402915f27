//! Custom tools, which take one text that matches a grammar.
//!
//! Open models know only calls with named arguments, so the text is the one argument, `input`.

use rustc_hash::FxHashMap;

use crate::error::{Error, ErrorKind, Result};
use crate::grammar::Grammar;
use crate::grammar::front::embed::embed;
use crate::grammar::front::markers::Markers;
use crate::grammar::ir::regex::Code;
use crate::grammar::ir::rules::{Expr, ExprId, Rules};
use crate::tools::INPUT;
use crate::tools::layout::{Notation, StringForm, Style, Tags};

/// The arguments of a custom tool.
pub(super) fn lower(markers: &mut Markers<'_>, style: &Style, grammar: &Grammar) -> Result<ExprId> {
    let is_not_text = |expr: &Expr| matches!(expr, Expr::Token(_) | Expr::Guarded { .. });
    if grammar.rules().is_some_and(|rules| rules.exprs().iter().any(is_not_text)) {
        let message = "the grammar of a custom tool can't name tokens or forbid repeats";
        return Err(Error::new(ErrorKind::Unsupported, message));
    }
    let parts = match (&style.tags, &style.notation) {
        (Some(tags), _) => return tagged(markers, tags, grammar),
        (None, Notation::Delimited(quote)) => vec![
            markers.rules.literal(&format!("{{{INPUT}:")),
            markers.exact(quote)?,
            raw(markers, grammar, &[quote])?,
            markers.exact(quote)?,
            markers.rules.literal("}"),
        ],
        (None, _) => {
            let Rules { regexes, fuel, .. } = &mut *markers.rules;
            let open = regexes.parse(&format!(r#"\{{(\n {{0,32}})?"{INPUT}": ?"#), fuel)?;
            let close = regexes.parse(r"(\n {0,32})?\}", fuel)?;
            vec![
                markers.rules.text(open),
                json_string(markers, grammar)?,
                markers.rules.text(close),
            ]
        }
    };
    Ok(markers.rules.seq(parts))
}

fn tagged(markers: &mut Markers<'_>, tags: &Tags, grammar: &Grammar) -> Result<ExprId> {
    let value = match tags.strings.last() {
        Some(StringForm::Raw { open, close }) => {
            let text = raw(markers, grammar, &tags.value_ends(close))?;
            let parts = [markers.exact(open)?, text, markers.exact(close)?];
            markers.rules.seq(parts)
        }
        _ => json_string(markers, grammar)?,
    };
    let after = markers.exact(&tags.after(""))?;
    let parts = [
        markers.exact(&tags.before)?,
        markers.rules.literal(INPUT),
        markers.exact(&tags.betweens[0])?,
        value,
        tags.lower_after(markers, INPUT, after)?,
    ];
    Ok(markers.rules.seq(parts))
}

fn json_string(markers: &mut Markers<'_>, grammar: &Grammar) -> Result<ExprId> {
    let mut done = FxHashMap::default();
    let inside =
        embed(markers.rules, grammar, |regexes, rx| regexes.map_sets(rx, &mut done, Code::Json))?;
    let quote = markers.rules.literal("\"");
    Ok(markers.rules.seq([quote, inside, quote]))
}

/// The grammar's texts as they are, with none of `ends` inside any one terminal. Several terminals
/// together could still spell one, so the parser checks the text that it has read.
fn raw(markers: &mut Markers<'_>, grammar: &Grammar, ends: &[impl AsRef<str>]) -> Result<ExprId> {
    let regexes = &mut markers.rules.regexes;
    let ends: Vec<_> = ends.iter().map(|end| regexes.literal(end.as_ref())).collect();
    let (anything, end) = (regexes.anything(), regexes.alt(&ends));
    let holding = regexes.seq(&[anything, end, anything]);
    embed(markers.rules, grammar, |regexes, rx| regexes.minus(rx, holding))
}
