//! Lark in llguidance's dialect, which llguidance reads for us.

mod lift;
mod literals;
mod source;
pub(crate) mod written;

use std::fmt::Display;
use std::panic::AssertUnwindSafe;
use std::sync::{Arc, OnceLock};

use llguidance::api::{GrammarInit, GrammarWithLexer, ParserLimits, TopLevelGrammar};
use llguidance::earley::lexerspec::LexerSpec;
use llguidance::panic_utils::catch_unwind;
use toktrie::TokEnv;

use self::lift::Lifting;
pub(crate) use self::source::{lazy_quantifier, schemas_in, with_line_feeds};
use crate::cancel;
use crate::error::{Error, ErrorKind, Place, Result, Warning};
use crate::grammar::ir::program::Program;
use crate::grammar::ir::regex::class_work;
use crate::limits::{Limit, Limits};
use crate::vocab::Vocabulary;

/// llguidance recurses through each reference to a rule, taking less than this a level.
const STACK_PER_LEVEL: usize = 12 << 10;

/// The steps of work charged for each byte of source, since llguidance's reader counts none.
pub(crate) const WORK_PER_BYTE: usize = 12;

/// Writing out the lexemes' automata delays the first mask, by some microseconds a state.
const STATES_FOR_MASKS: usize = 3_000;
/// The limit for a token budget is higher, since only a program can find endings.
const STATES_FOR_ENDINGS: usize = 100_000;

pub(crate) struct Lark {
    /// The grammar as it was written, but for its start rule.
    pub(crate) source: String,
    /// What llguidance reads: that source with a stand-in for each `%json`, and the grammars that those name.
    text: String,
    nested: Arc<[(String, String)]>,
    pub(crate) limits: Limits,
    pub(crate) names_tokens: bool,
    exact: OnceLock<Option<Arc<Program>>>,
    approximate: OnceLock<Option<Arc<Program>>>,
}

/// What takes the place of a `%json` and its schema.
pub(crate) enum StandIn {
    /// Another grammar, in Lark.
    Grammar(String),
    /// A string of one character.
    Symbol(char),
}

impl Lark {
    /// There must be a stand-in for each of [`schemas_in`] the source.
    pub(crate) fn new(
        source: &str,
        stand_ins: Vec<StandIn>,
        start_rule: Option<&str>,
        limits: Limits,
    ) -> Result<(Self, Vec<Warning>)> {
        // A blank keeps offsets as they are, where a byte-order mark would be a syntax error.
        let mut source =
            source.strip_prefix('\u{FEFF}').map_or(source.into(), |rest| format!("   {rest}"));
        if let Some(rule) = start_rule {
            source = source::starting_from(&source, rule)?;
        }
        let (mut text, mut nested) = (source.clone(), Vec::new());
        for ((span, _), stand_in) in schemas_in(&source).into_iter().zip(stand_ins).rev() {
            let item = match stand_in {
                StandIn::Symbol(symbol) => format!("\"{symbol}\""),
                StandIn::Grammar(grammar) => {
                    let name = format!("-j{:x}", nested.len());
                    nested.push((name.clone(), grammar));
                    format!("@{name}")
                }
            };
            // Blanks keep the offsets of all that follows.
            let blanks = " ".repeat(span.len().saturating_sub(item.len()));
            text.replace_range(span, &(item + &blanks));
        }
        Self::read(source, text, nested.into(), limits)
    }

    /// The same grammar, in which strings also match the special tokens that they name.
    pub(crate) fn with_literal_tokens(&self, vocabulary: &Vocabulary) -> Result<Self> {
        // The new text has other offsets, so a token that the vocabulary lacks is reported first.
        self.compile(Some(vocabulary.tok_env().clone()))?;
        let text = literals::with_tokens(&self.text, vocabulary);
        Ok(Self::read(self.source.clone(), text, Arc::clone(&self.nested), self.limits)?.0)
    }

    fn read(
        source: String,
        text: String,
        nested: Arc<[(String, String)]>,
        limits: Limits,
    ) -> Result<(Self, Vec<Warning>)> {
        let mut lark = Self {
            source,
            text,
            nested,
            limits,
            names_tokens: false,
            exact: OnceLock::new(),
            approximate: OnceLock::new(),
        };
        // Most definitions of a large grammar are side by side, not chained.
        limits.check(Limit::Nesting, lark.definitions() / 8)?;
        // The source is read once more for the program, or for each matcher.
        let classes = class_work(&lark.text).saturating_mul(2);
        let reading =
            classes.saturating_add(lark.texts().map(str::len).sum::<usize>() * WORK_PER_BYTE);
        limits.check(Limit::CompileWork, reading)?;
        let GrammarInit::Internal(_, lexer) = lark.compile(None)? else {
            return Ok((lark, Vec::new()));
        };
        lark.names_tokens = lexer.special_token_rx.is_some();
        // Token names are checked when the grammar meets a vocabulary.
        let warnings =
            lexer.render_warnings().into_iter().filter(|text| !text.starts_with("no tokenizer"));
        Ok((lark, warnings.map(|text| Warning::new(text, None)).collect()))
    }

    fn texts(&self) -> impl Iterator<Item = &str> {
        self.nested.iter().map(|(_, text)| &**text).chain([&*self.text])
    }

    /// A program with the very masks that llguidance gives, if there is one. llguidance has
    /// quirks around nested grammars, lazy lexemes and tokens that a program doesn't copy.
    pub(crate) fn exact_program(&self) -> Option<Arc<Program>> {
        let is_ordinary =
            |lexer: &LexerSpec| lexer.skip_by_class.len() == 1 && lexer.lazy_lexemes().is_empty();
        let lift = || {
            let has_options = self.names_tokens || self.source.contains("ignore_once");
            let program =
                (!has_options).then(|| self.lift(None, STATES_FOR_MASKS, is_ordinary))??;
            (!program.is_pruned).then_some(program)
        };
        self.exact.get_or_init(lift).clone()
    }

    /// A program that is good for finding endings, which llguidance must still be asked about.
    pub(crate) fn approximate_program(&self, tokens: &TokEnv) -> Option<Arc<Program>> {
        if self.names_tokens {
            return self.lift(Some(tokens.clone()), STATES_FOR_ENDINGS, |_| true);
        }
        self.approximate.get_or_init(|| self.lift(None, STATES_FOR_ENDINGS, |_| true)).clone()
    }

    /// Whether a matcher or a vocabulary's cache has one of its programs.
    pub(crate) fn has_program_in_use(&self) -> bool {
        let programs = [&self.exact, &self.approximate].into_iter().filter_map(OnceLock::get);
        programs.flatten().any(|program| Arc::strong_count(program) > 1)
    }

    fn lift(
        &self,
        tokens: Option<TokEnv>,
        states: usize,
        wanted: impl Fn(&LexerSpec) -> bool,
    ) -> Option<Arc<Program>> {
        let lifting = Lifting {
            states,
            tokens: tokens.as_ref().map_or(0, |tokens| tokens.tok_trie().vocab_size() as u32),
            // llguidance keeps this option to itself once it has read it.
            skip_repeats: !self.source.contains("ignore_once"),
            limits: self.limits,
        };
        let GrammarInit::Internal(grammar, lexer) = self.compile(tokens).ok()? else { return None };
        if !wanted(&lexer) {
            return None;
        }
        let lift = AssertUnwindSafe(|| {
            Ok(lifting.lift(&grammar.optimize().compile(lexer, &parser_limits(&self.limits))?))
        });
        // The result is kept for good, so it must not depend on one caller's `Cancel`.
        cancel::obeying(Vec::new(), || self.with_stack(|| catch_unwind(lift))).ok()?.map(Arc::new)
    }

    /// An upper bound on the length of any chain of references. It counts colons, since each rule
    /// has one.
    fn definitions(&self) -> usize {
        self.texts().map(|text| text.matches(':').count()).sum()
    }

    /// Runs `work` on a stack that llguidance's recursion over this grammar fits in.
    pub(crate) fn with_stack<T>(&self, work: impl FnOnce() -> T) -> T {
        let size = (512 << 10) + self.definitions() * STACK_PER_LEVEL;
        stacker::maybe_grow(size, size, work)
    }

    pub(crate) fn compile(&self, tokens: Option<TokEnv>) -> Result<GrammarInit> {
        let kind = if tokens.is_some() { ErrorKind::Vocabulary } else { ErrorKind::InvalidGrammar };
        let mut all = TopLevelGrammar::from_lark(self.text.clone());
        all.grammars.extend(self.nested.iter().map(|(name, text)| GrammarWithLexer {
            name: Some(name.clone()),
            ..GrammarWithLexer::from_lark(text.clone())
        }));
        let source = GrammarInit::Serialized(all);
        let mut limits = parser_limits(&self.limits);
        // Terminals that are built from other terminals take llguidance the most time for each unit
        // of its fuel.
        limits.initial_lexer_fuel /= 4;
        let compile = AssertUnwindSafe(|| source.to_internal(tokens, limits));
        match self.with_stack(|| catch_unwind(compile)) {
            Ok((grammar, lexer)) => Ok(GrammarInit::Internal(grammar, lexer)),
            Err(error) => Err(self.locate(kind, &error.to_string())),
        }
    }

    /// Reads the place out of a message such as `at 3(7): cause`.
    fn locate(&self, kind: ErrorKind, message: &str) -> Error {
        let located = || {
            let (line, rest) = message.strip_prefix("at ").unwrap_or(message).split_once('(')?;
            let (column, cause) = rest.split_once("): ")?;
            let (line, column) = (line.parse::<usize>().ok()?, column.parse::<usize>().ok()?);
            let before = self.text.split_inclusive('\n').take(line.saturating_sub(1));
            let offset = before.map(str::len).sum::<usize>() + column.saturating_sub(1);
            Some((cause, Place::in_text(&self.source, offset)))
        };
        let (cause, place) =
            located().map_or((message, None), |(cause, place)| (cause, Some(place)));
        let error = if is_about_limits(cause) {
            Limit::CompileWork.exceeded(self.limits.get(Limit::CompileWork))
        } else {
            from_llguidance(kind, cause)
        };
        place.into_iter().fold(error, Error::at)
    }
}

/// llguidance's limits, scaled from ours. Its own defaults refuse ordinary inputs.
pub(crate) fn parser_limits(limits: &Limits) -> ParserLimits {
    let (compile, mask) = (limits.get(Limit::CompileWork), limits.get(Limit::MaskWork));
    ParserLimits {
        // llguidance searches a whole Earley row each time it adds an item, so rows must stay
        // short.
        max_items_in_row: mask.isqrt() as usize * 2,
        initial_lexer_fuel: compile / 3,
        step_lexer_fuel: mask / 3,
        step_max_items: (mask / 10) as usize,
        max_lexer_states: (mask / 30) as usize,
        max_grammar_size: limits.get(Limit::Rules) as usize,
        precompute_large_lexemes: false,
        verbose_errors: false,
    }
}

/// llguidance's errors are only text.
pub(crate) fn is_about_limits(message: &str) -> bool {
    let first_line = message.lines().next().unwrap_or_default();
    ["fuel", "too big", "too large", "oo many", "Current row has"]
        .iter()
        .any(|words| first_line.contains(words))
}

/// Keeps the first line: the rest is an excerpt, a dump of state or a backtrace.
pub(crate) fn from_llguidance(kind: ErrorKind, error: impl Display) -> Error {
    let text = error.to_string();
    if text.contains("symbols.len() < u16::MAX") {
        return Error::new(
            ErrorKind::Limit,
            "the grammar is past llguidance's limit of 65,000 symbols",
        )
        .with_hint("this limit is fixed; the default engine runs GBNF and schemas without it");
    }
    let line = text.lines().find(|line| line.starts_with("error: ")).or(text.lines().next());
    let line = line.unwrap_or_default().trim_start_matches("error: ");
    Error::new(kind, line.chars().filter(|c| !c.is_control()).take(300).collect::<String>())
}
