//! Strings as JSON text.
//!
//! A string that is free but for its length may use every escape. Any other has only its ordinary
//! spelling, so that no second spelling of a key or an excluded value can slip past a difference.

use std::sync::LazyLock;

use super::Emitter;
use crate::grammar::front::pattern::Fixed;
use crate::grammar::front::schema::algebra::{Language, Step};
use crate::grammar::ir::regex::{Code, Node, Regexes, Rx, UNBOUNDED};
use crate::grammar::ir::rules::ExprId;
use crate::limits::Limit;

/// One code point. A surrogate comes only as half of a pair, since parsers refuse a lone one.
static CHARACTER: LazyLock<Fixed> = LazyLock::new(|| {
    let single = "[0-9A-Ca-cEFef]H{3}|[Dd][0-7]H{2}";
    let pair = r"[Dd][89ABab]H{2}\\u[Dd][C-Fc-f]H{2}";
    let pattern = format!(r#"[^"\\\0-\x1F]|\\(["\\/bfnrt]|u({single}|{pair}))"#);
    Fixed::new(&pattern.replace('H', "[0-9A-Fa-f]"))
});

impl Emitter<'_> {
    pub(super) fn string(&mut self, language: Rx) -> ExprId {
        let regexes = &mut self.algebra.rules.regexes;
        let rx = match Language::as_length(regexes, language) {
            Some((min, max)) => {
                let character = *self.character.get_or_insert_with(|| CHARACTER.add_to(regexes));
                let inside = regexes.repeat(character, min, max);
                in_quotes(regexes, inside)
            }
            None => self.spell_ordinarily(language),
        };
        self.decoded.insert(rx, language);
        if language == self.algebra.anything {
            self.named_text("string", rx)
        } else {
            self.text(rx)
        }
    }

    /// The strings of `language`, with their quotes.
    pub(super) fn spell_ordinarily(&mut self, language: Rx) -> Rx {
        let regexes = &mut self.algebra.rules.regexes;
        let mut inside = regexes.map_sets(language, &mut self.spelled, Code::Json);
        // Once an excluded pattern has matched, what is left of it is "any string". With that as a
        // conjunct, `minus` sees at once that nothing is left. A search would have to go through
        // all combinations of the other patterns.
        if let Node::Minus(_, excluded) = *regexes.node(language)
            && regexes.choices(&excluded).len() > 3
            && regexes.facts(excluded).max_len == UNBOUNDED
        {
            let any = regexes.map_sets(self.algebra.anything, &mut self.spelled, Code::Json);
            inside = regexes.and(&[inside, any]);
        }
        let rx = in_quotes(regexes, inside);
        self.decoded.insert(rx, language);
        rx
    }

    pub(super) fn quoted(&mut self, text: &str) -> Step<Rx> {
        self.algebra.spend(text.len() / 4)?;
        self.algebra.check(Limit::RegexSize, text.len())?;
        Ok(self.rules().regexes.literal(&serde_json::Value::from(text).to_string()))
    }
}

fn in_quotes(regexes: &mut Regexes, inside: Rx) -> Rx {
    let quote = regexes.symbol('"'.into());
    regexes.seq(&[quote, inside, quote])
}
