//! Draws diagrams as SVG. The page's style sheet colours them.

use railroad::{
    Choice, Comment, Empty, LabeledBox, Node, NonTerminal, Optional, Repeat, Sequence, SimpleEnd,
    SimpleStart, Stack, Terminal,
};
use serde_json::{Value, json};
use tokenmask::testing::{Diagram, Shape};

use crate::report::place_json;

/// How many diagrams the page shows at once.
const PAGE: usize = 30;

/// The most characters in a box.
const MOST_CHARS: usize = 60;

/// A rule's track goes on in a new row past this many pixels.
const ROW_WIDTH: i64 = 620;

type Part = Box<dyn Node>;

/// The names of all, and the drawings from the index `first` on.
pub fn page(all: &[Diagram], first: usize) -> Value {
    let first = first.min(all.len().saturating_sub(1)) / PAGE * PAGE;
    let drawn = all.iter().skip(first).take(PAGE).map(|diagram| {
        let ends: Vec<Part> = vec![Box::new(SimpleStart), in_rows(&diagram.shape, all), Box::new(SimpleEnd)];
        json!({"place": place_json(diagram.place.as_ref()), "svg": railroad::Diagram::new(Sequence::new(ends)).to_string()})
    });
    json!({"names": Value::from_iter(all.iter().map(|it| label(&it.name))), "first": first, "page": PAGE, "drawn": Value::from_iter(drawn)})
}

/// XML has no way to write most control characters, and a reader would not see them.
fn label(text: &str) -> String {
    let visible = |symbol: char| match symbol {
        '"' | '\'' | '\\' => symbol.to_string(),
        _ => symbol.escape_debug().to_string(),
    };
    let more = text.chars().nth(MOST_CHARS).map(|_| "…".into());
    text.chars().take(MOST_CHARS).map(visible).chain(more).collect()
}

fn in_rows(shape: &Shape, all: &[Diagram]) -> Part {
    let Shape::Sequence(parts) = shape else { return draw(shape, all) };
    if parts.iter().any(|part| matches!(part, Shape::Entries(_))) {
        return draw(shape, all);
    }
    let (mut rows, mut width) = (vec![Vec::new()], 0);
    for part in parts.iter().map(|part| draw(part, all)) {
        if width > 0 && width + part.width() > ROW_WIDTH {
            rows.push(Vec::new());
            width = 0;
        }
        width += part.width();
        rows.last_mut().into_iter().zip([part]).for_each(|(row, part)| row.push(part));
    }
    match rows.len() {
        1 => Box::new(Sequence::new(rows.swap_remove(0))),
        _ => Box::new(Stack::new(rows.into_iter().map(Sequence::new).collect())),
    }
}

fn draw(shape: &Shape, all: &[Diagram]) -> Part {
    let each = |shapes: &[Shape]| Vec::from_iter(shapes.iter().map(|it| draw(it, all)));
    match shape {
        Shape::Text(text) => {
            let has_hidden_blanks =
                text.starts_with(' ') || text.ends_with(' ') || text.contains("  ");
            Box::new(Terminal::new(label(&if has_hidden_blanks {
                text.replace(' ', "␣")
            } else {
                text.clone()
            })))
        }
        Shape::Class(words) => {
            let mut class = Terminal::new(label(words));
            class.attr("data-kind".into()).or_insert("class".into());
            Box::new(class)
        }
        &Shape::Rule(index) => {
            let mut rule = NonTerminal::new(label(&all[index].name));
            rule.attr("data-rule".into()).or_insert(index.to_string());
            Box::new(rule)
        }
        Shape::Sequence(parts) | Shape::Entries(parts) if parts.is_empty() => Box::new(Empty),
        Shape::Sequence(parts) => Box::new(Sequence::new(each(parts))),
        Shape::Entries(entries) if entries.len() == 1 => draw(&entries[0], all),
        Shape::Entries(entries) => Box::new(Stack::new(each(entries))),
        Shape::Choice(options) => Box::new(Choice::new(each(options))),
        &Shape::Repeat(ref item, min, max) => repeat(draw(item, all), min, max),
        Shape::Noted(inner, note) => {
            Box::new(LabeledBox::new(draw(inner, all), Comment::new(label(note))))
        }
        Shape::Unreached(inner) => {
            let mut marked = Sequence::new(vec![draw(inner, all)]);
            marked.attr("data-kind".into()).or_insert("unreached".into());
            Box::new(marked)
        }
        _ => Box::new(Empty),
    }
}

fn repeat(item: Part, min: u32, max: Option<u32>) -> Part {
    let counted = |item, words| -> Part { Box::new(Repeat::new(item, Comment::new(words))) };
    let rounds: Part = match (min, max) {
        (_, Some(0)) => return Box::new(Empty),
        (_, Some(1)) => item,
        (0 | 1, None) => Box::new(Repeat::new(item, Empty)),
        (_, None) => counted(item, format!("{min} or more")),
        (_, Some(max)) if min == max => counted(item, format!("{max} times")),
        (0 | 1, Some(max)) => counted(item, format!("up to {max}")),
        (_, Some(max)) => counted(item, format!("{min} to {max}")),
    };
    if min == 0 { Box::new(Optional::new(rounds)) } else { rounds }
}
