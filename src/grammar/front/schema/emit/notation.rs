//! Values in the notations that some models use in place of JSON for a tool's arguments.
//!
//! These notations have JSON's brackets, commas and numbers, and differ in their strings, keys and
//! words. So a schema is first emitted as JSON, and its rules are then copied with those respelled.
//! A guarded container is not copied: the check for repeats reads only JSON.

use std::sync::LazyLock;

use rustc_hash::FxHashMap;

use super::Emitter;
use crate::error::{Error, ErrorKind};
use crate::grammar::front::pattern::Fixed;
use crate::grammar::front::schema::algebra::{Language, Step};
use crate::grammar::ir::regex::{CharSet, Code, Node, Regexes, Rx, needing_escapes};
use crate::grammar::ir::rules::{Expr, ExprId, Rules};
use crate::json::WORDS;
use crate::limits::deeper;

/// One code point as an escape of Python's. As in JSON, a surrogate comes only as half of a pair.
static PYTHON_ESCAPE: LazyLock<Fixed> = LazyLock::new(|| {
    let single = "([0-9A-Ca-cEFef]H{3}|[Dd][0-7]H{2})";
    let pair = r"[Dd][89ABab]H{2}\\u[Dd][C-Fc-f]H{2}";
    let wide = "00(0[1-9A-Fa-f]|10)H{4}";
    let pattern = format!(r#"\\(["'\\bfnrt]|xH{{2}}|u({single}|{pair})|U{wide})"#);
    Fixed::new(&pattern.replace('H', "[0-9A-Fa-f]"))
});

/// How strings, keys and words are written.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Notation {
    Json,
    /// JSON, and also Python's single quotes, escapes and words.
    Python,
    /// A string is as it is, between two of the same marker. `None` is another word for `null`.
    Delimited {
        quote: ExprId,
        /// The strings that the marker can end.
        strings: Rx,
        /// The keys that are written with no marker around them.
        bare_keys: Rx,
    },
}

/// The copies that have been made so far.
pub(super) struct Respelling {
    notation: Notation,
    copies: FxHashMap<ExprId, ExprId>,
    /// From languages of strings to their spelling between single quotes.
    single_quoted: FxHashMap<Rx, Rx>,
}

impl Respelling {
    pub(super) fn new(notation: Notation) -> Self {
        Self { notation, copies: FxHashMap::default(), single_quoted: FxHashMap::default() }
    }
}

impl Emitter<'_> {
    /// The values of `id`, which are JSON, in another notation.
    pub(super) fn respell(&mut self, id: ExprId, state: &mut Respelling) -> Step<ExprId> {
        if state.notation == Notation::Json || [Rules::NOTHING, Rules::EMPTY].contains(&id) {
            return Ok(id);
        }
        if let Some(&known) = state.copies.get(&id) {
            return Ok(known);
        }
        self.rules().spend(2)?;
        let copy = deeper(|| self.copy(id, state))?;
        state.copies.insert(id, copy);
        Ok(copy)
    }

    fn copy(&mut self, id: ExprId, state: &mut Respelling) -> Step<ExprId> {
        match self.rules().expr(id).clone() {
            Expr::Text(rx) => self.respell_token(rx, false, state),
            Expr::Guarded { place, .. } => {
                let message = "repeats can be ruled out only in JSON, so this value is written as \
                               JSON, and not in the tool format's own notation";
                self.algebra.warn(message.into(), |_| place);
                Ok(id)
            }
            Expr::Rule(rule) => {
                // The copy is declared first, so that it can recur.
                let old = self.rules().rule(rule).clone();
                let new = self.rules().declare(old.name, old.place);
                let reference = self.rules().add(Expr::Rule(new));
                state.copies.insert(id, reference);
                let body = self.respell(old.body, state)?;
                self.rules().define(new, body);
                Ok(reference)
            }
            expr => {
                let parts = self.rules().parts(id);
                let is_colon = |part| self.layouts.values().any(|layout| layout.colon == part);
                let key = match (&expr, &parts[..]) {
                    (Expr::Seq(_), &[key, next, ..]) if is_colon(next) => Some(key),
                    _ => None,
                };
                let mut copies = Vec::with_capacity(parts.len());
                for (index, &part) in parts.iter().enumerate() {
                    copies.push(match key.filter(|_| index == 0) {
                        Some(key) => self.respell_key(key, state)?,
                        None => self.respell(part, state)?,
                    });
                }
                let mut copies = copies.into_iter();
                Ok(self.rules().add(expr.map_parts(|part| copies.next().unwrap_or(part))))
            }
        }
    }

    fn respell_key(&mut self, key: ExprId, state: &mut Respelling) -> Step<ExprId> {
        match *self.rules().expr(key) {
            Expr::Text(rx) => self.respell_token(rx, true, state),
            Expr::Rule(rule) => {
                let body = self.rules().rule(rule).body;
                self.respell_key(body, state)
            }
            _ => self.respell(key, state),
        }
    }

    /// `rx` is one of JSON's tokens, or a choice of several.
    fn respell_token(&mut self, rx: Rx, is_key: bool, state: &mut Respelling) -> Step<ExprId> {
        let choices = self.rules().regexes.choices(&rx).to_vec();
        self.rules().spend(choices.len())?;
        let (mut kept, mut json_strings, mut languages) = (Vec::new(), Vec::new(), Vec::new());
        for choice in choices {
            if let Some(language) = self.decode(choice)? {
                json_strings.push(choice);
                languages.push(language);
                continue;
            }
            let regexes = &mut self.rules().regexes;
            kept.push(choice);
            for (json, python) in WORDS {
                let is_written = state.notation == Notation::Python || json == "null";
                if is_written && choice == regexes.literal(json) {
                    kept.push(regexes.literal(python));
                }
            }
        }
        let rules = self.rules();
        let [kept, json, language] =
            [kept, json_strings, languages].map(|choices| rules.regexes.alt(&choices));
        let strings = match state.notation {
            _ if language == Rx::NOTHING => Rules::NOTHING,
            Notation::Delimited { quote, strings, bare_keys } => {
                let bare_keys = if is_key { bare_keys } else { Rx::NOTHING };
                let bare = rules.regexes.and(&[language, bare_keys]);
                let delimited = rules.regexes.and(&[language, strings]);
                let delimited = rules.regexes.minus(delimited, bare_keys);
                if rules.is_empty(bare)? && rules.is_empty(delimited)? {
                    // Every one of these strings holds the marker.
                    rules.text(json)
                } else {
                    let inside = rules.text(delimited);
                    let ways = [rules.text(bare), rules.seq([quote, inside, quote])];
                    rules.alt(ways)
                }
            }
            _ => {
                let python = python_strings(&mut rules.regexes, language, &mut state.single_quoted);
                let both = rules.regexes.alt(&[json, python]);
                rules.text(both)
            }
        };
        let ways = [rules.text(kept), strings];
        Ok(rules.alt(ways))
    }

    /// The language of strings that `rx` spells, or `None` if it is another kind of token.
    fn decode(&mut self, rx: Rx) -> Step<Option<Rx>> {
        if let Some(&language) = self.decoded.get(&rx) {
            return Ok(Some(language));
        }
        let regexes = &mut self.algebra.rules.regexes;
        match regexes.node(rx).clone() {
            // The keys that are not declared.
            Node::Minus(all, declared) => match (self.decode(all)?, self.decode(declared)?) {
                (Some(all), Some(declared)) => Ok(Some(self.rules().regexes.minus(all, declared))),
                _ => Ok(None),
            },
            Node::Alt(choices) => {
                let languages = choices.iter().map(|&choice| self.decode(choice));
                let languages = languages.collect::<Step<Option<Vec<_>>>>()?;
                Ok(languages.map(|languages| self.rules().regexes.alt(&languages)))
            }
            Node::Concat(head, _) if head == regexes.symbol('"'.into()) => {
                let symbols = regexes.chain(rx).into_iter();
                let json: Option<String> =
                    symbols.map(|one| regexes.as_set(one)?.single()).collect();
                let text = json.and_then(|json| serde_json::from_str::<String>(&json).ok());
                let unknown = || Error::new(ErrorKind::Internal, "a string can't be respelled");
                Ok(Some(regexes.literal(&text.ok_or_else(unknown)?)))
            }
            _ => Ok(None),
        }
    }
}

/// As in JSON, only a string that is free but for its length may use every escape.
fn python_strings(regexes: &mut Regexes, language: Rx, done: &mut FxHashMap<Rx, Rx>) -> Rx {
    let between = |regexes: &mut Regexes, quote: char, inside| {
        let quote = regexes.symbol(quote.into());
        regexes.seq(&[quote, inside, quote])
    };
    let Some((min, max)) = Language::as_length(regexes, language) else {
        let inside = regexes.map_sets(language, done, Code::SingleQuoted);
        return between(regexes, '\'', inside);
    };
    let escape = PYTHON_ESCAPE.add_to(regexes);
    let ways = ['\'', '"'].map(|quote| {
        let raw = regexes.set(CharSet::any().minus(&needing_escapes(quote)));
        let character = regexes.alt(&[raw, escape]);
        let inside = regexes.repeat(character, min, max);
        between(regexes, quote, inside)
    });
    regexes.alt(&ways)
}
