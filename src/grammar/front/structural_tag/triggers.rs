//! The formats that are free text, or free tokens, until a trigger starts something else.

use rustc_hash::FxHashMap;

use super::node::Node;
use super::{Ends, Lowering};
use crate::error::{ErrorKind, Result};
use crate::grammar::front::dispatch::{FreeText, dispatch, token_dispatch};
use crate::grammar::ir::rules::{ExprId, TokenName};

/// Something that a trigger starts: its first text, which begins with the trigger, and the rest.
struct Started<'j> {
    trigger: &'j str,
    begin: &'j str,
    rest: ExprId,
}

impl Lowering<'_> {
    /// `list` names the field with the tags, which the older form calls `structures`.
    pub(super) fn triggered_tags<'j>(
        &mut self,
        node: &Node<'j>,
        list: &str,
        ends: &Ends<'j>,
    ) -> Result<ExprId> {
        node.field("triggers")?;
        let triggers = node.words("triggers")?;
        let (mut started, mut whole) = (Vec::new(), Vec::new());
        for tag in node.field(list)?.items()? {
            self.check_fields(
                &tag,
                &["begin", if list == "tags" { "content" } else { "schema" }, "end"],
            );
            self.rules().spend(triggers.len())?;
            let begin = tag.field("begin")?.text()?;
            let mut fitting = triggers.iter().filter(|trigger| begin.starts_with(**trigger));
            let (Some(trigger), None) = (fitting.next(), fitting.next()) else {
                return Err(tag.error(
                    ErrorKind::InvalidGrammar,
                    "`begin` must start with exactly one of the `triggers`",
                ));
            };
            let parts = [self.marker(&tag.field("begin")?)?, self.after_begin(&tag)?];
            whole.push(self.rules().seq(parts));
            started.push(Started { trigger, begin, rest: parts[1] });
        }
        let excludes = [node.words("excludes")?, ends.texts.clone()].concat();
        self.with_counts(node, whole, |this, loops| {
            this.free_text_around(&triggers, &excludes, &started, loops)
        })
    }

    pub(super) fn token_triggered_tags<'j>(
        &mut self,
        node: &Node<'j>,
        ends: &Ends<'j>,
    ) -> Result<ExprId> {
        node.field("trigger_tokens")?;
        let (triggers, place) = (node.tokens("trigger_tokens")?, node.place());
        let (mut started, mut whole) = (Vec::new(), Vec::new());
        for tag in node.field("tags")?.items()? {
            self.check_fields(&tag, &["begin", "content", "end"]);
            let begin = tag.field("begin")?;
            let token = begin.token()?;
            self.rules().spend(triggers.len())?;
            // Only the vocabulary knows whether an id and a text name the same token.
            let may_fit = |trigger: &TokenName| {
                *trigger == token
                    || std::mem::discriminant(trigger) != std::mem::discriminant(&token)
            };
            if !begin.json.is_object() || !triggers.iter().any(may_fit) {
                return Err(begin.must_be("a `token` format with one of the `trigger_tokens`"));
            }
            let parts = [self.marker(&begin)?, self.after_begin(&tag)?];
            whole.push(self.rules().seq(parts));
            started.push((token, parts[1]));
        }
        let excluded = [triggers, node.tokens("exclude_tokens")?, ends.tokens.clone()].concat();
        self.with_counts(node, whole, |this, loops| {
            Ok(token_dispatch(this.rules(), started, excluded, loops, &place))
        })
    }

    /// Applies `at_least_one`, which puts one of the `tags` first, and `stop_after_first`.
    fn with_counts(
        &mut self,
        node: &Node<'_>,
        tags: Vec<ExprId>,
        free: impl FnOnce(&mut Self, bool) -> Result<ExprId>,
    ) -> Result<ExprId> {
        let loops = !node.flag("stop_after_first", false)?;
        if !node.flag("at_least_one", false)? {
            return free(self, loops);
        }
        let first = self.rules().alt(tags);
        if !loops {
            return Ok(first);
        }
        let rest = free(self, true)?;
        Ok(self.rules().seq([first, rest]))
    }

    pub(super) fn dispatch<'j>(&mut self, node: &Node<'j>, ends: &Ends<'j>) -> Result<ExprId> {
        let mut started = Vec::new();
        for (trigger, rest) in self.pairs(node, ends)? {
            let trigger = trigger.word()?;
            started.push(Started { trigger, begin: trigger, rest });
        }
        let triggers: Vec<_> = started.iter().map(|one| one.trigger).collect();
        self.free_text_around(
            &triggers,
            &node.words("excludes")?,
            &started,
            node.flag("loop", true)?,
        )
    }

    pub(super) fn token_dispatch<'j>(
        &mut self,
        node: &Node<'j>,
        ends: &Ends<'j>,
    ) -> Result<ExprId> {
        let started =
            self.pairs(node, ends)?.into_iter().map(|(trigger, rest)| Ok((trigger.token()?, rest)));
        let (started, loops) = (started.collect::<Result<_>>()?, node.flag("loop", true)?);
        Ok(token_dispatch(
            self.rules(),
            started,
            node.tokens("exclude_tokens")?,
            loops,
            &node.place(),
        ))
    }

    fn pairs<'j>(&mut self, node: &Node<'j>, ends: &Ends<'j>) -> Result<Vec<(Node<'j>, ExprId)>> {
        let pair = |pair: &Node<'j>| match &pair.items()?[..] {
            [trigger, format] => Ok((trigger.clone(), self.format(format, ends)?)),
            _ => Err(pair.must_be("a trigger and a format")),
        };
        node.field("rules")?.items()?.iter().map(pair).collect()
    }

    /// A trigger with special tokens in it also fires when the model spells their names, since the
    /// output reads the same.
    fn free_text_around(
        &mut self,
        triggers: &[&str],
        excludes: &[&str],
        started: &[Started<'_>],
        loops: bool,
    ) -> Result<ExprId> {
        let free = FreeText::new(self.rules(), triggers, excludes)?;
        let (mut spelled, mut with_tokens) = (FxHashMap::<_, Vec<_>>::default(), Vec::new());
        for &Started { trigger, begin, rest } in started {
            let after_trigger = self.text_marker(&begin[trigger.len()..])?;
            spelled.entry(trigger).or_default().push(self.rules().seq([after_trigger, rest]));
            let vocabulary = self.markers.vocabulary;
            if trigger.char_indices().any(|(at, _)| vocabulary.special_at(&begin[at..]).is_some()) {
                let begin = self.text_marker(begin)?;
                with_tokens.push(self.rules().seq([begin, rest]));
            }
        }
        let rules = self.rules();
        let (whole, with_tokens) = (rules.text(free.whole), rules.alt(with_tokens));
        let mut ways = vec![rules.seq([whole, with_tokens])];
        for trigger in triggers {
            if let Some(rests) = spelled.remove(trigger) {
                let parts = [free.ending_in(rules, trigger)?, rules.alt(rests)];
                ways.push(rules.seq(parts));
            }
        }
        let triggered = rules.alt(ways);
        Ok(dispatch(rules, whole, triggered, loops))
    }
}
