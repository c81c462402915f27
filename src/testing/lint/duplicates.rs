//! Alternatives that are written twice.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::error::{Place, Warning};
use crate::grammar::ir::marks::excerpt;
use crate::grammar::ir::rules::{Expr, ExprId, Rules};
use crate::json::{Json, pointer_to};

pub(super) struct Duplicate {
    /// The later of the two alternatives.
    pub(super) expr: ExprId,
    pub(super) finding: Warning,
}

pub(super) fn in_rules(rules: &Rules) -> Vec<Duplicate> {
    let marks = FxHashMap::from_iter(rules.marks().iter().map(|mark| (mark.expr, mark)));
    // For each expression, the first with the same structure.
    let (mut firsts, mut known) = (Vec::<ExprId>::new(), FxHashMap::default());
    let (mut found, mut places) = (Vec::new(), FxHashSet::default());
    for (id, expr) in (0..).map(ExprId).zip(rules.exprs()) {
        let first = |part: &ExprId| firsts[part.0 as usize];
        if let Expr::Alt(options) = expr {
            let mut seen = FxHashMap::default();
            for mark in options.iter().filter_map(|option| marks.get(option)) {
                let earlier = *seen.entry(first(&mark.expr)).or_insert(&mark.place);
                if *earlier != mark.place && places.insert(&mark.place) {
                    let message =
                        format!("the alternative `{}` repeats the one at {earlier}", mark.source);
                    found.push(Duplicate {
                        expr: mark.expr,
                        finding: Warning::new(message, Some(mark.place.clone())),
                    });
                }
            }
        }
        let structure = match expr {
            Expr::Seq(parts) if parts.len() == 1 => Err(first(&parts[0])),
            Expr::Seq(parts) => Ok(Expr::Seq(parts.iter().map(first).collect())),
            Expr::Alt(options) => Ok(Expr::Alt(options.iter().map(first).collect())),
            &Expr::Repeat { item, min, max } => Ok(Expr::Repeat { item: first(&item), min, max }),
            other => Ok(other.clone()),
        };
        firsts.push(structure.map_or_else(|only| only, |it| *known.entry(it).or_insert(id)));
    }
    found
}

pub(super) fn in_schema(schema: &Json) -> Vec<Warning> {
    let mut found = Vec::new();
    // With whether the value's keys are the names of subschemas, and no keywords.
    let mut pending = vec![(String::new(), schema, false)];
    while let Some((pointer, value, has_names)) = pending.pop() {
        let items = value.as_array().into_iter().flatten().enumerate();
        pending.extend(items.map(|(index, item)| (format!("{pointer}/{index}"), item, false)));
        for (key, inner) in value.as_object().into_iter().flatten() {
            let (pointer, keyword) = (pointer_to(&pointer, key), if has_names { "" } else { key });
            if matches!(keyword, "enum" | "anyOf" | "oneOf") {
                found.extend(repeats(keyword, &pointer, inner));
            }
            if !matches!(keyword, "enum" | "const" | "default" | "examples" | "example") {
                let has_names =
                    matches!(keyword, "properties" | "patternProperties" | "$defs" | "definitions");
                pending.push((pointer, inner, has_names));
            }
        }
    }
    found
}

fn repeats(keyword: &str, pointer: &str, list: &Json) -> Vec<Warning> {
    let mut seen = FxHashMap::default();
    let repeat = |(index, text): (usize, String)| {
        let earlier = Some(*seen.entry(text.clone()).or_insert(index)).filter(|&it| it != index)?;
        let effect = if keyword == "oneOf" { ", so neither allows any value" } else { "" };
        let message =
            format!("`{}` repeats entry {earlier} of `{keyword}`{effect}", excerpt(&text));
        Some(Warning::new(message, Some(Place::in_json(format!("{pointer}/{index}")))))
    };
    let entries = list.as_array().filter(|it| it.len() > 1).into_iter().flatten();
    entries.map(Json::to_string).enumerate().filter_map(repeat).collect()
}
