//! llguidance's matcher, made safe to use: errors don't stick, and clones share nothing.

use std::sync::Arc;

use llguidance::api::{GrammarInit, StopReason};
use llguidance::earley::SlicedBiasComputer;
use llguidance::{Logger, ParserFactory};
use toktrie::InferenceCapabilities;

use super::dead_end;
use crate::error::{Error, ErrorKind, Result};
use crate::grammar::lark::{from_llguidance, is_about_limits, parser_limits};
use crate::limits::{Limit, Limits};
use crate::mask::bits::clear_bit;
use crate::vocab::{TokenId, Vocabulary};

pub(super) struct Reference {
    /// Never used itself. llguidance's own `reset` keeps errors, captures and a stale mask.
    template: Arc<llguidance::Matcher>,
    /// `None` after an error or a rollback that it can't do, until the tokens are replayed.
    current: Option<llguidance::Matcher>,
    tokens: Vec<TokenId>,
    can_roll_back: bool,
    limits: Limits,
}

impl Clone for Reference {
    /// A plain clone shares its lexer, and one's limit error would break the others.
    fn clone(&self) -> Self {
        Self {
            template: Arc::clone(&self.template),
            current: self
                .current
                .as_ref()
                .filter(|_| !self.tokens.is_empty())
                .map(llguidance::Matcher::deep_clone),
            tokens: self.tokens.clone(),
            ..*self
        }
    }
}

impl Reference {
    pub(super) fn new(
        vocabulary: &Vocabulary,
        grammar: GrammarInit,
        limits: Limits,
    ) -> Result<Self> {
        let factory = vocabulary.shared(|| {
            let slices = SlicedBiasComputer::general_slices();
            let factory =
                ParserFactory::new(vocabulary.tok_env(), InferenceCapabilities::default(), &slices);
            factory.map_err(|error| from_llguidance(ErrorKind::Vocabulary, error))
        });
        let parser = factory.as_ref().as_ref().map_err(Error::clone)?.create_parser_from_init_ext(
            grammar,
            Logger::new(0, 0),
            InferenceCapabilities::default(),
            parser_limits(&limits),
        );
        let parser = parser.map_err(|error| match error.to_string() {
            message if is_about_limits(&message) => {
                Limit::CompileWork.exceeded(limits.get(Limit::CompileWork))
            }
            message => from_llguidance(ErrorKind::Unsupported, message),
        })?;
        let lexer = parser.parser.grammar().lexer_spec();
        // It undoes a token by its length in bytes, which is not what a token terminal took.
        let can_roll_back = lexer.can_rollback() && lexer.special_token_rx.is_none();
        let template = Arc::new(llguidance::Matcher::new(Ok(parser)));
        Ok(Self { template, current: None, tokens: Vec::new(), can_roll_back, limits })
    }

    fn run<T, E: ToString>(
        &mut self,
        work: impl FnOnce(&mut llguidance::Matcher) -> Result<T, E>,
    ) -> Result<T> {
        let mut matcher = match self.current.take() {
            Some(matcher) => matcher,
            None => {
                let mut matcher = self.template.deep_clone();
                let replayed =
                    self.tokens.iter().try_for_each(|&token| matcher.consume_token(token));
                replayed.map_err(|error| self.error(&error.to_string()))?;
                matcher
            }
        };
        let result = work(&mut matcher).map_err(|error| self.error(&error.to_string()))?;
        self.current = Some(matcher).filter(|matcher| !matcher.is_error());
        Ok(result)
    }

    fn error(&self, message: &str) -> Error {
        if is_about_limits(message) {
            Limit::MaskWork.exceeded(self.limits.get(Limit::MaskWork))
        } else if message.starts_with(&StopReason::NoExtensionBias.to_string()) {
            dead_end()
        } else {
            from_llguidance(ErrorKind::Internal, message)
        }
    }

    pub(super) fn fill(&mut self, mask: &mut [u32], end_tokens: &[TokenId]) -> Result<()> {
        let allowed = self.run(llguidance::Matcher::compute_mask_or_eos)?;
        mask.copy_from_slice(&allowed.as_slice()[..mask.len()]);
        // It also lets an end token close a lexeme in the middle of a text, and ours end it.
        for &token in end_tokens.iter().filter(|&&token| allowed.is_allowed(token)) {
            if !self.may_end_with(token)? {
                clear_bit(mask, token);
            }
        }
        Ok(())
    }

    /// Takes a token that isn't an end token, or changes nothing and gives `false`.
    pub(super) fn consume(&mut self, token: TokenId) -> Result<bool> {
        let taken = self.run(|matcher| matcher.try_consume_tokens(&[token]))? == 1;
        self.tokens.extend(taken.then_some(token));
        Ok(taken)
    }

    pub(super) fn is_accepting(&mut self) -> Result<bool> {
        self.run(llguidance::Matcher::is_accepting)
    }

    /// Whether the output may end with this end token. A grammar may name it as its last terminal.
    pub(super) fn may_end_with(&mut self, token: TokenId) -> Result<bool> {
        self.run(|matcher| {
            let accepting = matcher.is_accepting()?;
            if accepting || !matcher.compute_mask_or_eos()?.is_allowed(token) {
                return Ok(accepting);
            }
            let mut probe = matcher.deep_clone();
            probe
                .consume_token(token)
                .and_then(|()| probe.is_accepting())
                .or_else(|_| matcher.is_accepting())
        })
    }

    /// Goes back to just after the first `kept` tokens.
    pub(super) fn rewind(&mut self, kept: usize) {
        let undone = self.tokens.len() - kept;
        self.tokens.truncate(kept);
        if undone > 0 {
            self.current = self.current.take().filter(|_| self.can_roll_back && kept > 0).and_then(
                |mut matcher| {
                    matcher.rollback(undone).ok()?;
                    // It would serve the last mask again if the new state looked alike.
                    matcher.invalidate_bias_cache();
                    Some(matcher)
                },
            );
        }
    }
}
