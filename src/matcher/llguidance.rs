//! llguidance's matcher, made safe to use: errors don't stick, and clones share nothing.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;

use llguidance::api::{GrammarInit, StopReason};
use llguidance::earley::SlicedBiasComputer;
use llguidance::panic_utils::catch_unwind;
use llguidance::{Logger, ParserFactory, TokenParser};
use toktrie::InferenceCapabilities;

use super::dead_end;
use super::lead::Lead;
use crate::error::{Error, ErrorKind, Result};
use crate::grammar::front::lark::{from_llguidance, is_about_limits, parser_limits};
use crate::limits::{Limit, Limits};
use crate::mask::bits::{clear_bit, ones, set_bits};
use crate::vocab::{TokenId, Vocabulary};

pub(super) struct Llguidance {
    vocabulary: Vocabulary,
    /// Never used itself. llguidance's own `reset` keeps errors, captures and a stale mask.
    template: Arc<TokenParser>,
    /// `None` after an error or a rollback that it can't do, until the tokens are replayed.
    current: Option<llguidance::Matcher>,
    /// What llguidance has been given. A token that holds part of the lead is not among them: the
    /// rest of its text is, one token a byte.
    tokens: Vec<TokenId>,
    /// What is left of the lead.
    lead: Lead,
    /// For each token that was consumed while some of the lead was left: the lead before it.
    earlier_leads: Vec<Lead>,
    /// How many of `tokens` stand for those tokens.
    lead_tokens: usize,
    can_roll_back: bool,
    limits: Limits,
}

impl Clone for Llguidance {
    /// A plain clone shares its lexer, and one's limit error would break the others.
    fn clone(&self) -> Self {
        // At the start of a text, the template is as good as a copy.
        let current = if self.tokens.is_empty() { None } else { self.current.as_ref() };
        Self {
            vocabulary: self.vocabulary.clone(),
            template: Arc::clone(&self.template),
            lead: self.lead.clone(),
            earlier_leads: self.earlier_leads.clone(),
            current: current.map(llguidance::Matcher::deep_clone),
            tokens: self.tokens.clone(),
            ..*self
        }
    }
}

impl Llguidance {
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
        // llguidance takes a token back by its length in bytes, which is wrong for a token terminal.
        let can_roll_back = lexer.can_rollback() && lexer.special_token_rx.is_none();
        Ok(Self {
            vocabulary: vocabulary.clone(),
            template: Arc::new(parser),
            current: None,
            tokens: Vec::new(),
            lead: Lead::default(),
            earlier_leads: Vec::new(),
            lead_tokens: 0,
            can_roll_back,
            limits,
        })
    }

    fn run<T, E: ToString>(
        &mut self,
        work: impl FnOnce(&mut llguidance::Matcher) -> Result<T, E>,
    ) -> Result<T> {
        let mut matcher = match self.current.take() {
            Some(matcher) => matcher,
            None => {
                let mut matcher = llguidance::Matcher::new(Ok(self.template.deep_clone()));
                let replayed =
                    self.tokens.iter().try_for_each(|&token| matcher.consume_token(token));
                replayed.map_err(|error| self.error(&error.to_string()))?;
                matcher
            }
        };
        let result = work(&mut matcher).map_err(|error| self.error(&error.to_string()))?;
        if !matcher.is_error() {
            self.current = Some(matcher);
        }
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

    pub(super) fn fill(&mut self, mask: &mut [u32]) -> Result<()> {
        let repeated = self.lead.repeated.clone();
        if repeated.is_empty() {
            self.fill_plain(mask)?;
        } else {
            mask.fill(0);
            set_bits(mask, &self.tokens_through(&repeated)?);
        }
        if self.lead.space {
            set_bits(mask, &self.tokens_through(&[&repeated, &b" "[..]].concat())?);
        }
        Ok(())
    }

    /// The tokens that are a start of `prefix`, or `prefix` and then a start of the grammar's text.
    fn tokens_through(&self, prefix: &[u8]) -> Result<Vec<TokenId>> {
        let mut copy = self.template.deep_clone();
        let allowed = catch_unwind(AssertUnwindSafe(|| {
            Ok(copy.parser.compute_bias(&*copy.bias_computer, prefix))
        }));
        let allowed = allowed.map_err(|error| self.error(&error.to_string()))?;
        if let Some(error) = copy.parser.get_error() {
            return Err(self.error(&error.message()));
        }
        let can_be_fed = |&token: &TokenId| {
            let text = self.vocabulary.text_bytes(token).get(prefix.len()..).unwrap_or_default();
            text.iter().all(|&byte| self.byte_token(byte).is_some())
        };
        Ok(ones(allowed.as_slice()).filter(can_be_fed).collect())
    }

    fn byte_token(&self, byte: u8) -> Option<TokenId> {
        self.vocabulary.tok_env().tok_trie().token_id(&[byte])
    }

    fn fill_plain(&mut self, mask: &mut [u32]) -> Result<()> {
        let allowed = self.run(llguidance::Matcher::compute_mask_or_eos)?;
        mask.copy_from_slice(&allowed.as_slice()[..mask.len()]);
        // llguidance also lets an end token close a lexeme in the middle of a text. For us an end
        // token always ends the output, so it stays only where the text is complete.
        for token in self.vocabulary.end_tokens().to_vec() {
            if allowed.is_allowed(token) && !self.may_end_with(token)? {
                clear_bit(mask, token);
            }
        }
        Ok(())
    }

    /// Takes a token that isn't an end token, or changes nothing and gives `false`.
    pub(super) fn consume(&mut self, token: TokenId) -> Result<bool> {
        if self.lead.is_empty() {
            return self.feed(&[token]);
        }
        let bytes = self.vocabulary.text_bytes(token);
        let Some((left, text)) = self.lead.after(bytes) else { return Ok(false) };
        let tokens = if text.len() == bytes.len() {
            Some(vec![token])
        } else {
            text.iter().map(|&byte| self.byte_token(byte)).collect()
        };
        let Some(tokens) = tokens else { return Ok(false) };
        if !self.feed(&tokens)? {
            return Ok(false);
        }
        self.earlier_leads.push(std::mem::replace(&mut self.lead, left));
        self.lead_tokens = self.tokens.len();
        Ok(true)
    }

    /// Gives llguidance all of the tokens, or none.
    fn feed(&mut self, tokens: &[TokenId]) -> Result<bool> {
        let taken = self.run(|matcher| matcher.try_consume_tokens(tokens))?;
        if taken == tokens.len() {
            self.tokens.extend(tokens);
        } else if taken > 0 {
            self.current = None;
        }
        Ok(taken == tokens.len())
    }

    pub(super) fn is_accepting(&mut self) -> Result<bool> {
        Ok(self.lead.repeated.is_empty() && self.run(llguidance::Matcher::is_accepting)?)
    }

    /// Whether the output may end with this end token. A grammar may name it as its last terminal.
    pub(super) fn may_end_with(&mut self, token: TokenId) -> Result<bool> {
        if !self.lead.repeated.is_empty() {
            return Ok(false);
        }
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

    /// Goes back to the start of an output, which will begin with `lead`.
    pub(super) fn restart(&mut self, lead: Lead) {
        self.rewind(0);
        self.lead = lead;
    }

    /// Goes back to just after the first `kept` tokens that it consumed.
    pub(super) fn rewind(&mut self, kept: usize) {
        if kept < self.earlier_leads.len() {
            self.lead = self.earlier_leads[kept].clone();
            self.earlier_leads.truncate(kept);
            // Only the token that ends the lead can hold any of the grammar's text.
            self.lead_tokens = 0;
        }
        let kept = self.lead_tokens + kept - self.earlier_leads.len();
        let undone = self.tokens.len() - kept;
        self.tokens.truncate(kept);
        if undone > 0
            && let Some(mut matcher) = self.current.take()
            && self.can_roll_back
            && kept > 0
            && matcher.rollback(undone).is_ok()
        {
            // Otherwise llguidance would serve its last mask again if the new state looked the same.
            matcher.invalidate_bias_cache();
            self.current = Some(matcher);
        }
    }
}
