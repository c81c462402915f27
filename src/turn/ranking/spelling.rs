//! The tokens of choices.
//!
//! A choice counts in the tokenizer's own spelling. To tokenise a million would take many seconds, so near the
//! root a path's children are all tokens that some choice's *text* goes on with. Only once few choices begin with a
//! path's text are they tokenised, and those that are spelled in another way are left to that other path.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use crate::cancel;
use crate::chat::Tokenizer;
use crate::error::Result;
use crate::text_index::TextIndex;
use crate::turn::plan::{Plan, context_full};
use crate::vocab::TokenId;

/// Up to this many choices are tokenised at once.
const FEW: usize = 256;

#[derive(Clone)]
pub(super) struct Spelling {
    /// Its position in the index.
    pub(super) choice: u32,
    pub(super) tokens: Arc<[TokenId]>,
}

/// Each token that may come next, with the spellings that go on with it if those are known.
type Next = Vec<(TokenId, Option<Vec<Spelling>>)>;

#[derive(Clone)]
pub(super) struct Speller {
    pub(super) choices: Arc<TextIndex>,
    tokenizer: Tokenizer,
    /// What may come before a choice: the prompt's last token if healing has taken that off, and then perhaps a space.
    leads: Vec<String>,
    prompt_tokens: usize,
    context_size: usize,
}

impl Speller {
    /// To heal, this takes the prompt's last token off.
    pub(super) fn new(
        plan: &Plan,
        choices: &Arc<TextIndex>,
        prompt: &mut Vec<TokenId>,
        context_size: usize,
    ) -> Self {
        let Plan { tokenizer, options, .. } = plan;
        let last = tokenizer.vocabulary().text_bytes(prompt[prompt.len() - 1]);
        let mut leads = vec![String::new()];
        if options.heals_after(last) {
            if let Some(text) =
                str::from_utf8(last).ok().filter(|it| !it.is_empty() && prompt.len() > 1)
            {
                leads[0] = text.into();
                prompt.pop();
            }
            if !last.last().is_some_and(u8::is_ascii_whitespace) && options.question.is_none() {
                leads.push(format!("{} ", leads[0]));
            }
        }
        let (choices, tokenizer) = (Arc::clone(choices), tokenizer.clone());
        Self { choices, tokenizer, leads, prompt_tokens: prompt.len(), context_size }
    }

    /// The first tokens that agree with the prompt, if healing has taken its last token off.
    pub(super) fn healed_tokens(&self) -> Option<Vec<TokenId>> {
        let (vocabulary, lead) = (self.tokenizer.vocabulary(), self.leads[0].as_bytes());
        let all = 0..vocabulary.len() as TokenId;
        (!lead.is_empty())
            .then(|| all.filter(|&it| vocabulary.text_bytes(it).starts_with(lead)).collect())
    }

    /// By how many nats a path may be behind a choice, and still add much to it as its other spelling.
    pub(super) fn margin(&self) -> f64 {
        if self.leads.len() > 1 { 3.0 } else { 0.0 }
    }

    fn text(&self, path: &[TokenId]) -> Vec<u8> {
        path.iter()
            .flat_map(|&token| self.tokenizer.vocabulary().text_bytes(token))
            .copied()
            .collect()
    }

    /// Those of some choices that begin with `text` once they follow a lead.
    fn narrow(&self, lead: &str, among: Range<u32>, text: &[u8]) -> Range<u32> {
        match text.strip_prefix(lead.as_bytes()) {
            Some(start) => self.choices.starting_with(start, among),
            None if lead.as_bytes().starts_with(text) => among,
            None => 0..0,
        }
    }

    fn ranges(&self, text: &[u8]) -> impl Iterator<Item = (&str, Range<u32>)> {
        self.leads.iter().map(|lead| (&**lead, self.narrow(lead, 0..self.choices.len(), text)))
    }

    /// `None` if the tokenizer can't spell it after a space.
    fn spelling(&self, lead: &str, choice: u32) -> Result<Option<Spelling>> {
        cancel::check()?;
        let text = self.choices.choice(choice);
        self.tokenizer.check_room(&[text], self.context_size)?;
        match self.tokenizer.spell(&format!("{lead}{text}")) {
            Ok(tokens) if self.prompt_tokens + tokens.len() > self.context_size => {
                let detail = format!(", and a choice takes {}", tokens.len());
                Err(context_full(self.prompt_tokens, self.context_size, &detail))
            }
            Err(_) if lead != self.leads[0] => Ok(None),
            tokens => Ok(Some(Spelling { choice, tokens: tokens?.into() })),
        }
    }

    /// All spellings that begin with a path.
    pub(super) fn spell(&self, path: &[TokenId]) -> Result<Vec<Spelling>> {
        let mut spellings = BTreeMap::new();
        for (lead, choices) in self.ranges(&self.text(path)) {
            for choice in choices {
                // ` a` is a choice of its own before it is `a` after a space.
                if let Some(it) =
                    self.spelling(lead, choice)?.filter(|it| it.tokens.starts_with(path))
                {
                    spellings.entry(Arc::clone(&it.tokens)).or_insert(it);
                }
            }
        }
        Ok(spellings.into_values().collect())
    }

    /// The same, or `None` if there may be many.
    pub(super) fn spell_if_few(&self, path: &[TokenId]) -> Result<Option<Vec<Spelling>>> {
        let text = self.text(path);
        if self.ranges(&text).map(|(_, choices)| choices.len()).sum::<usize>() <= FEW {
            return self.spell(path).map(Some);
        }
        // A long start that many choices share can be cut into tokens in countless ways. A tokenizer cuts the start
        // of a text as it cuts that start alone, except at times in a run of spaces or digits, which a sample shows.
        let Ok(whole) = str::from_utf8(&text) else { return Ok(None) };
        let mut may_begin = self.tokenizer.spell(whole).is_ok_and(|tokens| tokens == path);
        for (lead, Range { start, end }) in self.ranges(&text).filter(|it| !it.1.is_empty()) {
            for choice in (0..=8).map(|eighth| start + (end - 1 - start) / 8 * eighth) {
                may_begin = may_begin
                    || self.spelling(lead, choice)?.is_some_and(|it| it.tokens.starts_with(path));
            }
        }
        Ok((!may_begin).then(Vec::new))
    }

    /// The choices that end with a path, and the ways on from it.
    pub(super) fn split(
        &self,
        path: &[TokenId],
        spellings: Option<&[Spelling]>,
    ) -> Result<(Vec<u32>, Next)> {
        let Some(spellings) = spellings else { return self.split_by_text(path) };
        let (mut ended, mut next) = (Vec::new(), BTreeMap::<_, Vec<_>>::new());
        for spelling in spellings {
            match spelling.tokens.get(path.len()) {
                Some(&token) => next.entry(token).or_default().push(spelling.clone()),
                None => ended.push(spelling.choice),
            }
        }
        Ok((ended, next.into_iter().map(|(token, all)| (token, Some(all))).collect()))
    }

    fn split_by_text(&self, path: &[TokenId]) -> Result<(Vec<u32>, Next)> {
        let (vocabulary, text) = (self.tokenizer.vocabulary(), self.text(path));
        let (mut ended, mut next, mut longer) = (Vec::new(), BTreeMap::new(), text.clone());
        for (lead, choices) in self.ranges(&text).filter(|it| !it.1.is_empty()) {
            if lead.len() + self.choices.choice(choices.start).len() == text.len() {
                let first = self.spelling(lead, choices.start)?;
                ended.extend(first.filter(|it| *it.tokens == *path).map(|it| it.choice));
            }
            let mut after = |piece: &[u8], among| {
                longer.truncate(text.len());
                longer.extend_from_slice(piece);
                self.narrow(lead, among, &longer)
            };
            let by_byte = Vec::from_iter((0..=u8::MAX).map(|byte| after(&[byte], choices.clone())));
            for token in 0..vocabulary.len() as TokenId {
                let piece = vocabulary.text_bytes(token);
                let among = piece.first().map_or(0..0, |&it| by_byte[usize::from(it)].clone());
                if !among.is_empty() && !after(piece, among).is_empty() {
                    next.insert(token, None);
                }
            }
        }
        ended.truncate(1);
        Ok((ended, next.into_iter().collect()))
    }
}
