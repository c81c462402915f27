//! Rules for a grammar in llguidance's dialect of Lark, where its greedy lexer makes no difference.
//!
//! If no lexeme can run on past the end of another, a text has the same lexemes however it is cut.
//! The grammar then needs no lexer, and can be exported or put after free text like any other.

use std::borrow::Cow;

use rustc_hash::FxHashSet;

use super::back::llguidance::lexemes::suits_greedy_lexer;
use super::front::embed::decode_lexemes;
use super::front::lark::Lark;
use super::ir::regex::Rx;
use super::ir::rules::{Expr, ExprId, Rules};
use super::{Form, Grammar};
use crate::error::{Error, ErrorKind, Result};
use crate::limits::Limit;

impl Grammar {
    /// The grammar as rules. For llguidance's Lark, they leave out ignored text at the very end.
    pub(crate) fn to_rules(&self) -> Result<Cow<'_, Rules>> {
        match &self.form {
            Form::Program(program) => Ok(Cow::Borrowed(&program.rules)),
            Form::Lark(lark) => without_lexer(lark)?.map(Cow::Owned).ok_or_else(|| {
                let message = "what this Lark grammar matches depends on llguidance's greedy lexer or \
                               its extensions, so it can't be converted or put after free text";
                Error::new(ErrorKind::Unsupported, message)
                    .with_hint("read it in Python's dialect, which has no such lexer")
            }),
        }
    }
}

fn without_lexer(lark: &Lark) -> Result<Option<Rules>> {
    let Some(program) = lark.exact_program() else { return Ok(None) };
    let Some(lexer) = &program.lexer else { return Ok(None) };
    let mut source = program.rules.clone();
    source.fuel = source.limits.fuel(Limit::CompileWork);
    let skip = decode_lexemes(&mut source, lexer.skips[0])?;
    let skip = source.regexes.minus(skip, Rx::EMPTY);
    // Ignored text such as `/ +/` is the same lexeme when it is repeated.
    let twice = source.regexes.concat(skip, skip);
    let longer = source.regexes.minus(twice, skip);
    let most_skips = source.is_empty(longer)?.then_some(1);

    let mut rules = Rules::new(source.limits);
    rules.regexes = source.regexes.clone();
    let mut copier = Copier { rules, source: &source, skip, most_skips };
    let Some((padded, opening)) = copier.copy()? else { return Ok(None) };
    let mut rules = copier.rules;
    rules.start = if lexer.skips_at_start || skip == Rx::NOTHING { padded } else { opening };
    Ok(suits_greedy_lexer(&mut rules)?.then_some(rules))
}

/// Makes two copies of each expression. In the *padded* one, ignored text may come before each
/// lexeme. The *opening* one is for the start of the text: it is not empty, and has no ignored text
/// before its first lexeme.
struct Copier<'a> {
    source: &'a Rules,
    rules: Rules,
    skip: Rx,
    most_skips: Option<u32>,
}

impl Copier<'_> {
    /// The two forms of the whole grammar. `None` if a lexeme can be empty or ignored text.
    fn copy(&mut self) -> Result<Option<(ExprId, ExprId)>> {
        let source = self.source;
        let nullable = source.productive_with(0, |rx| rx == Rx::EMPTY);
        let declared = source
            .rules()
            .iter()
            .map(|rule| [(); 2].map(|()| self.rules.declare(&*rule.name, None)));
        let declared: Vec<_> = declared.collect();
        let mut copies = vec![[Rules::NOTHING; 2], [Rules::EMPTY, Rules::NOTHING]];
        let all = (0..source.exprs().len() as u32).map(ExprId);
        let used: FxHashSet<_> = all.clone().flat_map(|id| source.parts(id)).collect();
        for (id, expr) in all.zip(source.exprs()).skip(2) {
            let rules = &mut self.rules;
            let copy = |part: &ExprId, form: usize| copies[part.0 as usize][form];
            let both = match expr {
                // The lexeme for ignored text is among the expressions, though no rule uses it.
                Expr::Text(_) if !used.contains(&id) => [Rules::NOTHING; 2],
                &Expr::Text(rx) => match self.lexeme(rx)? {
                    Some(both) => both,
                    None => return Ok(None),
                },
                Expr::Rule(rule) => {
                    declared[rule.0 as usize].map(|rule| rules.add(Expr::Rule(rule)))
                }
                Expr::Alt(choices) => {
                    [0, 1].map(|form| rules.alt(choices.iter().map(|one| copy(one, form))))
                }
                Expr::Seq(parts) => {
                    let padded: Vec<_> = parts.iter().map(|part| copy(part, 0)).collect();
                    let leading = parts.iter().take_while(|part| nullable[part.0 as usize]).count();
                    rules.spend(parts.len() * (1 + leading))?;
                    let openings = parts.iter().take(leading + 1).enumerate().map(|(at, part)| {
                        rules.seq(
                            [copy(part, 1)].into_iter().chain(padded[at + 1..].iter().copied()),
                        )
                    });
                    let openings: Vec<_> = openings.collect();
                    [rules.seq(padded), rules.alt(openings)]
                }
                _ => return Ok(None),
            };
            copies.push(both);
        }
        for (both, rule) in declared.into_iter().zip(source.rules()) {
            both.into_iter()
                .zip(copies[rule.body.0 as usize])
                .for_each(|(rule, body)| self.rules.define(rule, body));
        }
        let start = source.start.0 as usize;
        let empty = if nullable[start] { Rules::EMPTY } else { Rules::NOTHING };
        Ok(Some((copies[start][0], self.rules.alt([copies[start][1], empty]))))
    }

    fn lexeme(&mut self, rx: Rx) -> Result<Option<[ExprId; 2]>> {
        let rules = &mut self.rules;
        let ignored = rules.regexes.and(&[rx, self.skip]);
        if rules.regexes.is_nullable(rx) || !rules.is_empty(ignored)? {
            return Ok(None);
        }
        let (bare, skip) = (rules.text(rx), rules.text(self.skip));
        let before = rules.repeat(skip, 0, self.most_skips);
        Ok(Some([rules.seq([before, bare]), bare]))
    }
}
