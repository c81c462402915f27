//! Punctuation and whitespace.

use std::sync::LazyLock;

use super::{Depth, Emitter};
use crate::grammar::front::pattern::Fixed;
use crate::grammar::front::schema::options::Whitespace;
use crate::grammar::ir::rules::{ExprId, Rules};

/// Exact indentation takes a copy of the rules for each level, so it has to stop somewhere.
const PRETTY_LEVELS: Depth = 16;

/// The name of the rule for optional whitespace.
pub(crate) const GAP_RULE: &str = "ws";

static GAP: LazyLock<Fixed> =
    LazyLock::new(|| Fixed::new(r"[ \t\r\n]{1,16}|[\r\n]{1,2}[ \t]{15,160}"));
static DEEP_INDENT: LazyLock<Fixed> = LazyLock::new(|| Fixed::new(r"\n {32,400}"));

/// What goes around the items of one array or object. Two runs of whitespace never meet.
#[derive(Clone, Copy)]
pub(super) struct Layout {
    /// After the opening bracket and after each item.
    pub gap: ExprId,
    /// Before the first item and after the last, if there are any.
    lead: ExprId,
    trail: ExprId,
    pub colon: ExprId,
    pub comma: ExprId,
    /// The depth of the items.
    pub inner: Depth,
}

impl Emitter<'_> {
    pub(super) fn layout(&mut self, depth: Depth) -> Layout {
        if let Some(&known) = self.layouts.get(&depth) {
            return known;
        }
        let is_spaced = matches!(self.whitespace, Whitespace::Spaced | Whitespace::Pretty);
        let mut layout = Layout {
            gap: Rules::EMPTY,
            lead: Rules::EMPTY,
            trail: Rules::EMPTY,
            colon: self.literal(if is_spaced { ": " } else { ":" }),
            comma: self.literal(if self.whitespace == Whitespace::Spaced { ", " } else { "," }),
            inner: 0,
        };
        match self.whitespace {
            Whitespace::Compact | Whitespace::Spaced => {}
            Whitespace::Bounded => {
                layout.gap = self.bounded_gap();
                let rules = self.rules();
                layout.colon = rules.seq([layout.gap, layout.colon, layout.gap]);
                layout.comma = rules.seq([layout.comma, layout.gap]);
            }
            Whitespace::Pretty => {
                layout.inner = PRETTY_LEVELS.min(depth + 1);
                if depth < PRETTY_LEVELS {
                    let indent = |level: Depth| format!("\n{}", "  ".repeat(level as usize));
                    layout.lead = self.literal(&indent(depth + 1));
                    layout.trail = self.literal(&indent(depth));
                } else {
                    let any = DEEP_INDENT.add_to(&mut self.rules().regexes);
                    layout.lead = self.text(any);
                    layout.trail = layout.lead;
                }
                layout.comma = self.rules().seq([layout.comma, layout.lead]);
            }
        }
        self.layouts.insert(depth, layout);
        layout
    }

    /// Optional whitespace, of any ordinary length.
    pub(super) fn bounded_gap(&mut self) -> ExprId {
        let run = GAP.add_to(&mut self.rules().regexes);
        let run = self.text(run);
        let optional = self.rules().optional(run);
        self.rules().named(GAP_RULE, None, optional)
    }

    /// Puts `items`, which matches one item or more, between `brackets`.
    pub(super) fn enclose(
        &mut self,
        brackets: [&str; 2],
        items: ExprId,
        may_be_empty: bool,
        layout: Layout,
    ) -> ExprId {
        let [open, close] = brackets.map(|bracket| self.literal(bracket));
        let rules = self.rules();
        let filled = rules.seq([layout.lead, items, layout.trail]);
        let inside = if may_be_empty { rules.optional(filled) } else { filled };
        rules.seq([open, layout.gap, inside, close])
    }

    /// What may follow an item: a comma and then `more`, or if `may_end` nothing.
    pub(super) fn then(&mut self, more: ExprId, may_end: bool, layout: Layout) -> ExprId {
        let more = self.rules().seq([layout.comma, more]);
        if may_end { self.rules().optional(more) } else { more }
    }

    /// `item` at least once, and between `min` and `max` times.
    pub(super) fn run(
        &mut self,
        item: ExprId,
        min: u32,
        max: Option<u32>,
        layout: Layout,
    ) -> ExprId {
        if max == Some(0) {
            return Rules::NOTHING;
        }
        let rules = self.rules();
        let another = rules.seq([layout.comma, item]);
        let others = rules.repeat(another, min.saturating_sub(1), max.map(|max| max - 1));
        rules.seq([item, others])
    }
}
