//! Free text around a grammar.

use crate::error::Result;
use crate::grammar::Grammar;
use crate::grammar::front::markers::Markers;
use crate::grammar::intern::{self, Source};
use crate::grammar::ir::rules::ExprId;
#[cfg(feature = "chat")]
use crate::grammar::ir::rules::Rules;
#[cfg(feature = "chat")]
use crate::limits::Limits;
use crate::vocab::Vocabulary;

/// The markers around a model's reasoning.
///
/// In a marker, the name of a special token stands for that token, and the rest is text.
#[derive(Clone, Debug, PartialEq, Eq)]
#[must_use]
pub struct Reasoning {
    open: String,
    close: String,
}

impl Reasoning {
    /// Reasoning between these markers. The answer starts straight after `close`.
    pub fn new(open: impl Into<String>, close: impl Into<String>) -> Self {
        Self { open: open.into(), close: close.into() }
    }

    /// `<think>…</think>` and a blank line, as Qwen and DeepSeek write it.
    pub fn think() -> Self {
        Self::new("<think>", "</think>\n\n")
    }

    /// The same without the opening marker, for a prompt that ends in it.
    pub fn already_open(self) -> Self {
        Self { open: String::new(), ..self }
    }

    fn lower(&self, markers: &mut Markers<'_>) -> Result<ExprId> {
        let parts = [markers.exact(&self.open)?, markers.quoting_text_then(&self.close)?];
        Ok(markers.rules.seq(parts))
    }
}

#[cfg(feature = "chat")]
impl Reasoning {
    pub(crate) fn open(&self) -> &str {
        &self.open
    }

    pub(crate) fn close(&self) -> &str {
        &self.close
    }

    /// The same, but the reasoning may close without the whitespace that its marker starts with.
    pub(crate) fn closing_anywhere(self) -> Self {
        Self { close: self.close.trim_start().into(), ..self }
    }

    pub(crate) fn is_opened_by(&self, prompt: &str) -> bool {
        ends_in(prompt, &self.open) && !self.is_closed_by(prompt)
    }

    pub(crate) fn is_closed_by(&self, prompt: &str) -> bool {
        self.close.trim() != self.open.trim() && ends_in(prompt, &self.close)
    }
}

#[cfg(feature = "chat")]
fn ends_in(text: &str, marker: &str) -> bool {
    !marker.trim().is_empty() && text.trim_end().ends_with(marker.trim())
}

#[cfg(feature = "chat")]
impl Grammar {
    /// Matches what comes before an answer: any reasoning, and then the marker `header`.
    pub(crate) fn before_answer(
        reasoning: Option<&Reasoning>,
        header: &str,
        vocabulary: &Vocabulary,
    ) -> Result<Self> {
        let key = format!("{reasoning:?} {header:?}").into();
        intern::find_or(
            Source::with_markers("before answer", key, vocabulary, &[]),
            Limits::default(),
            || {
                let mut rules = Rules::new(Limits::default());
                let markers = &mut Markers { rules: &mut rules, vocabulary };
                let reasoning =
                    reasoning.map_or(Ok(Rules::EMPTY), |reasoning| reasoning.lower(markers))?;
                let parts = [reasoning, markers.exact(header)?];
                rules.start = rules.seq(parts);
                Self::from_rules(rules, Vec::new())
            },
        )
    }

    /// Matches this grammar, and then a marker.
    pub(crate) fn followed_by(&self, marker: &str, vocabulary: &Vocabulary) -> Result<Self> {
        self.wrap(("followed by", marker.into()), vocabulary, |markers, inner| {
            let parts = [inner, markers.exact(marker)?];
            Ok(markers.rules.seq(parts))
        })
    }
}

impl Grammar {
    /// Matches free text and, if `trigger` comes, this grammar after it.
    ///
    /// The trigger may be text, however the tokens cut it, or hold the names of special tokens. It also
    /// fires if the model spells such a name.
    ///
    /// # Errors
    ///
    /// [`ErrorKind::Unsupported`](crate::ErrorKind) for llguidance's Lark, if what it matches depends on its greedy
    /// lexer, and [`ErrorKind::InvalidArgument`](crate::ErrorKind) for a trigger that is empty or ends the output.
    pub fn lazy(&self, trigger: &str, vocabulary: &Vocabulary) -> Result<Self> {
        let lazy = self.wrap(("lazy", trigger.into()), vocabulary, |markers, inner| {
            let triggered = [markers.free_text_then(trigger)?, inner];
            let ways = [markers.free_text_without(trigger)?, markers.rules.seq(triggered)];
            Ok(markers.rules.alt(ways))
        })?;
        let (inner, trigger, vocabulary) = (self.clone(), trigger.to_owned(), vocabulary.clone());
        Ok(lazy.with_recipe(move |sources| inner.for_request(sources)?.lazy(&trigger, &vocabulary)))
    }

    /// Matches reasoning in free text, and then this grammar.
    ///
    /// This is for a decode loop of your own. `Request::reasoning` also takes Lark, gives the
    /// reasoning a budget, and sees whether the prompt has opened it.
    ///
    /// # Errors
    ///
    /// As for [`Grammar::lazy`].
    pub fn after_reasoning(&self, reasoning: &Reasoning, vocabulary: &Vocabulary) -> Result<Self> {
        let key = format!("{reasoning:?}").into();
        let whole = self.wrap(("after reasoning", key), vocabulary, |markers, inner| {
            let parts = [reasoning.lower(markers)?, inner];
            Ok(markers.rules.seq(parts))
        })?;
        let (inner, reasoning, vocabulary) = (self.clone(), reasoning.clone(), vocabulary.clone());
        Ok(whole.with_recipe(move |sources| {
            inner.for_request(sources)?.after_reasoning(&reasoning, &vocabulary)
        }))
    }

    /// `what` and `key` must tell each `around` from all others.
    fn wrap(
        &self,
        (what, key): (&'static str, Vec<u8>),
        vocabulary: &Vocabulary,
        around: impl FnOnce(&mut Markers<'_>, ExprId) -> Result<ExprId>,
    ) -> Result<Self> {
        let grammar = self.for_vocabulary(vocabulary)?;
        let source = Source::with_markers(what, key, vocabulary, &[&grammar]);
        intern::find_or(source, grammar.limits(), || {
            let mut rules = grammar.to_rules()?.into_owned();
            let inner = rules.start;
            rules.start = around(&mut Markers { rules: &mut rules, vocabulary }, inner)?;
            rules.greedy_safe = false;
            Self::from_rules(rules, self.warnings().to_vec())
        })
    }
}

#[cfg(test)]
mod tests {
    use crate::testing::find_mismatch;
    use crate::{ErrorKind, Grammar, Matcher, Reasoning, Vocabulary};

    fn matcher(grammar: &Grammar) -> impl FnMut(&str) -> bool + use<> {
        let mut matcher = Matcher::new(&Vocabulary::bytes(), grammar).unwrap();
        move |text| find_mismatch(&mut matcher, text).unwrap().is_none()
    }

    #[test]
    fn choices_are_text() {
        let mut matches = matcher(&Grammar::choice(["a.*", "", "a", "\"\\\n"]).unwrap());
        assert_eq!(
            ["a.*", "", "a", "\"\\\n", "ab", "a."].map(&mut matches),
            [true, true, true, true, false, false]
        );
        assert_eq!(Grammar::choice([""; 0]).unwrap_err().kind(), ErrorKind::Unsatisfiable);
    }

    /// Every short text, against a search for the trigger, which overlaps itself.
    #[test]
    fn a_lazy_grammar_starts_at_the_first_trigger() {
        let inner = Grammar::gbnf(r#"root ::= "b" | "a" root"#).unwrap();
        for trigger in ["aba", "a", "ab ", " a"] {
            let (mut lazy, mut plain) =
                (matcher(&inner.lazy(trigger, &Vocabulary::bytes()).unwrap()), matcher(&inner));
            let mut texts = vec![String::new()];
            for index in 0..1000 {
                let text = texts[index].clone();
                let after = text
                    .split_once(trigger.trim_end())
                    .map(|(_, after)| after.strip_prefix(&trigger[trigger.trim_end().len()..]));
                assert_eq!(
                    lazy(&text),
                    after.is_none_or(|after| after.is_some_and(&mut plain)),
                    "{text:?}"
                );
                texts.extend(["a", "b", " "].map(|symbol| format!("{text}{symbol}")));
            }
        }
    }

    #[test]
    fn reasoning_must_close_before_the_answer() {
        let grammar = Grammar::regex("[0-9]+")
            .unwrap()
            .after_reasoning(&Reasoning::think(), &Vocabulary::bytes());
        let texts = [
            "<think>a </thin\n</think>\n\n42",
            "<think>42",
            "42",
            "<think></think>x</think>\n\n42",
        ];
        assert_eq!(texts.map(matcher(&grammar.unwrap())), [true, false, false, false]);
    }

    #[test]
    fn what_cannot_be_wrapped_is_refused() {
        let (lark, regex) =
            (Grammar::lark("start: /a+/ /a+/").unwrap(), Grammar::regex("a").unwrap());
        let fault = |grammar: &Grammar, trigger| {
            grammar.lazy(trigger, &Vocabulary::bytes()).unwrap_err().kind()
        };
        assert_eq!(fault(&lark, "x"), ErrorKind::Unsupported);
        assert_eq!(
            [fault(&regex, ""), fault(&regex, "<|endoftext|>")],
            [ErrorKind::InvalidArgument; 2]
        );
    }
}
