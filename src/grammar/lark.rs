//! Lark, which llguidance reads for us.

use std::fmt::Display;
use std::panic::AssertUnwindSafe;

use llguidance::api::{GrammarInit, ParserLimits, TopLevelGrammar};
use llguidance::panic_utils::catch_unwind;
use toktrie::TokEnv;

use crate::error::{Error, ErrorKind, Place, Result, Warning};
use crate::limits::{Limit, Limits};

/// llguidance recurses through each reference to a rule or `$ref`, taking less than this a level.
const STACK_PER_LEVEL: usize = 12 << 10;

#[derive(Debug)]
pub(crate) struct Lark {
    pub(crate) source: String,
    pub(crate) limits: Limits,
}

impl Lark {
    pub(super) fn new(source: &str, limits: Limits) -> Result<(Self, Vec<Warning>)> {
        // A blank keeps offsets as they are, where a byte-order mark would be a syntax error.
        let source =
            source.strip_prefix('\u{FEFF}').map_or(source.into(), |rest| format!("   {rest}"));
        let lark = Self { source, limits };
        // Most definitions of a large grammar are side by side, not chained.
        limits.check(Limit::Nesting, lark.definitions() / 4)?;
        let GrammarInit::Internal(_, lexer) = lark.compile(None)? else {
            return Ok((lark, Vec::new()));
        };
        // Token names are checked when the grammar meets a vocabulary.
        let warnings =
            lexer.render_warnings().into_iter().filter(|text| !text.starts_with("no tokenizer"));
        Ok((lark, warnings.map(|text| Warning::new(text, None)).collect()))
    }

    /// At least as many as the longest chain of references has links.
    fn definitions(&self) -> usize {
        self.source.lines().filter(|line| line.contains(':')).count()
            + self.source.matches("\"$ref\"").count()
            + self.source.matches("\\u00").count().min(self.source.matches("\":").count())
    }

    /// Runs `work` on a stack that llguidance's recursion over this grammar fits in.
    pub(crate) fn with_stack<T>(&self, work: impl FnOnce() -> T) -> T {
        let size = (512 << 10) + self.definitions() * STACK_PER_LEVEL;
        stacker::maybe_grow(size, size, work)
    }

    pub(crate) fn compile(&self, tokens: Option<TokEnv>) -> Result<GrammarInit> {
        let kind = if tokens.is_some() { ErrorKind::Vocabulary } else { ErrorKind::InvalidGrammar };
        let source = GrammarInit::Serialized(TopLevelGrammar::from_lark(self.source.clone()));
        let compile = AssertUnwindSafe(|| source.to_internal(tokens, parser_limits(&self.limits)));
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
            let before = self.source.split_inclusive('\n').take(line.saturating_sub(1));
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
        // It searches a row for each item that it adds.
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
    let line = text.lines().find(|line| line.starts_with("error: ")).or(text.lines().next());
    let line = line.unwrap_or_default().trim_start_matches("error: ");
    Error::new(kind, line.chars().filter(|c| !c.is_control()).take(300).collect::<String>())
}
