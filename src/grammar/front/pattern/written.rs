//! A regular expression as rules, so that its alternatives and optional parts keep their places.

use regex_syntax::ast::{self, AssertionKind, Ast, GroupKind, RepetitionKind, RepetitionRange};

use super::{Syntax, full_match};
use crate::error::{Error, ErrorKind, Place, Result};
use crate::grammar::ir::rules::{ExprId, Rules};

/// It is an error if the pattern has syntax that only Python reads, or an assertion other than its anchors.
pub(crate) fn read(pattern: &str, is_python: bool, mut rules: Rules) -> Result<Rules> {
    let tree = ast::parse::Parser::new().parse(pattern).map_err(|_| unsupported())?;
    let mut reader = Reader { pattern, is_python, rules: &mut rules };
    rules.start = reader.group(&tree)?;
    Ok(rules)
}

fn unsupported() -> Error {
    Error::new(ErrorKind::Unsupported, "the pattern can't be taken apart")
}

struct Reader<'a> {
    pattern: &'a str,
    is_python: bool,
    rules: &'a mut Rules,
}

impl<'a> Reader<'a> {
    /// Flags such as `(?i)` hold to the end of their group, so a group that has some is read as a whole.
    fn group(&mut self, tree: &Ast) -> Result<ExprId> {
        if sets_flags(tree) { self.whole(self.source(tree)) } else { self.part(tree) }
    }

    /// The parser has refused patterns that nest deeply.
    fn part(&mut self, tree: &Ast) -> Result<ExprId> {
        match tree {
            Ast::Alternation(choices) => {
                let choices = choices.asts.iter().map(|choice| self.placed(choice, choice));
                let choices = choices.collect::<Result<_>>()?;
                Ok(self.rules.marked_alt(choices))
            }
            Ast::Concat(parts) => {
                let is_literal = |tree: &Ast| matches!(tree, Ast::Literal(_));
                let runs = parts.asts.chunk_by(|a, b| is_literal(a) && is_literal(b));
                let parts = runs.map(|run| match run {
                    [first, .., last] => {
                        self.whole(&self.pattern[first.span().start.offset..last.span().end.offset])
                    }
                    _ => self.part(&run[0]),
                });
                let parts = parts.collect::<Result<Vec<_>>>()?;
                Ok(self.rules.seq(parts))
            }
            Ast::Repetition(repetition) => {
                let (min, max) = match repetition.op.kind {
                    RepetitionKind::ZeroOrOne => (0, Some(1)),
                    RepetitionKind::ZeroOrMore => (0, None),
                    RepetitionKind::OneOrMore => (1, None),
                    RepetitionKind::Range(RepetitionRange::Exactly(count)) => (count, Some(count)),
                    RepetitionKind::Range(RepetitionRange::AtLeast(min)) => (min, None),
                    RepetitionKind::Range(RepetitionRange::Bounded(min, max)) => (min, Some(max)),
                };
                let item = self.placed(&repetition.ast, tree)?;
                Ok(self.rules.marked_repeat(item, min, max))
            }
            Ast::Group(group) => match &group.kind {
                GroupKind::NonCapturing(flags) if !flags.items.is_empty() => {
                    self.whole(self.source(tree))
                }
                _ => self.group(&group.ast),
            },
            Ast::Assertion(assertion) => match assertion.kind {
                AssertionKind::StartLine | AssertionKind::StartText => Ok(Rules::EMPTY),
                AssertionKind::EndLine | AssertionKind::EndText => Ok(Rules::EMPTY),
                _ => Err(unsupported()),
            },
            _ => self.whole(self.source(tree)),
        }
    }

    /// The expression for `tree`, with the place and the source of `shown`.
    fn placed(&mut self, tree: &Ast, shown: &Ast) -> Result<(ExprId, Place, &'a str)> {
        let ast::Position { offset, line, column } = shown.span().start;
        Ok((self.part(tree)?, Place::Text { offset, line, column }, self.source(shown)))
    }

    fn source(&self, tree: &Ast) -> &'a str {
        &self.pattern[tree.span().start.offset..tree.span().end.offset]
    }

    fn whole(&mut self, source: &str) -> Result<ExprId> {
        let rx = match self.is_python {
            true => full_match(self.rules, source, Syntax::Python)?,
            false => self.rules.regexes.parse(source, &mut self.rules.fuel)?,
        };
        Ok(self.rules.text(rx))
    }
}

fn sets_flags(tree: &Ast) -> bool {
    match tree {
        Ast::Flags(_) => true,
        Ast::Concat(parts) => parts.asts.iter().any(sets_flags),
        Ast::Alternation(choices) => choices.asts.iter().any(sets_flags),
        _ => false,
    }
}
