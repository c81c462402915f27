//! What has to be read from a Lark grammar's text, because llguidance doesn't tell.

use std::borrow::Cow;
use std::ops::Range;

use regex_syntax::ast::{self, Ast, RepetitionKind, RepetitionRange};

use crate::error::{Error, ErrorKind, Place, Result};
use crate::json::split_json;

/// A name, a `%directive`, a `"string"`, a `/pattern/` or a `~`, outside comments.
pub(super) struct Word {
    pub(super) span: Range<usize>,
    /// Whether it is in braces, where a nested grammar has names of its own.
    pub(super) is_nested: bool,
    pub(super) starts_line: bool,
}

pub(super) fn words(source: &str) -> Vec<Word> {
    let bytes = source.as_bytes();
    let is_in_name = |byte: u8| byte.is_ascii_alphanumeric() || b"_-".contains(&byte);
    let is_in_line = |byte: u8| !b"\r\n".contains(&byte);
    let (mut words, mut at, mut depth, mut starts_line) = (Vec::new(), 0, 0_usize, true);
    while let Some(&byte) = bytes.get(at) {
        let start = at;
        let run = |goes_on: &dyn Fn(u8) -> bool| {
            start + 1 + bytes[start + 1..].iter().take_while(|&&byte| goes_on(byte)).count()
        };
        at += 1;
        let mut is_word = byte == b'~';
        match byte {
            b'#' => at = run(&is_in_line),
            b'/' if bytes.get(at) == Some(&b'/') => at = run(&is_in_line),
            b'"' | b'/' => {
                while bytes.get(at).is_some_and(|&next| next != byte) {
                    at += if bytes[at] == b'\\' { 2 } else { 1 };
                }
                at += 1;
                at += usize::from(byte == b'"' && bytes.get(at) == Some(&b'i'));
                is_word = at <= bytes.len();
            }
            b'<' => at = run(&|byte| !b"<>".contains(&byte) && !byte.is_ascii_whitespace()),
            b'{' => depth += 1,
            b'}' => depth = depth.saturating_sub(1),
            _ if is_in_name(byte) || b"%@".contains(&byte) => {
                (at, is_word) = (run(&is_in_name), true)
            }
            _ => {}
        }
        if is_word {
            words.push(Word { span: start..at, is_nested: depth > 0, starts_line });
        }
        starts_line = !is_in_line(byte) || starts_line && b" \t?!".contains(&byte);
    }
    words
}

/// The source with a line feed for each carriage return that ends a line by itself. Neither dialect's
/// reader knows those, so a comment would swallow the rest of the file. Offsets stay as they are.
pub(crate) fn with_line_feeds(source: &str) -> Cow<'_, str> {
    let is_alone = |&at: &usize| !source[at + 1..].starts_with('\n');
    let mut returns = source.match_indices('\r').map(|(at, _)| at).filter(is_alone).peekable();
    if returns.peek().is_none() {
        return source.into();
    }
    let (words, mut changed) = (words(source), source.to_owned());
    for at in returns {
        let next = words.get(words.partition_point(|word| word.span.end <= at));
        // One in a string or a pattern is text.
        if !next.is_some_and(|word| word.span.contains(&at)) {
            changed.replace_range(at..=at, "\n");
        }
    }
    changed.into()
}

/// The same grammar, but starting from `rule`. llguidance always starts from `start`, so that rule
/// gets another name of the same length, which keeps the places of errors, and a new one is added.
pub(super) fn starting_from(source: &str, rule: &str) -> Result<String> {
    let mut words = words(source);
    words.retain(|word| !word.is_nested);
    let text = |word: &Word| &source[word.span.clone()];
    let is_defined = words.iter().any(|word| word.starts_line && text(word) == rule);
    // llama.cpp's callers name `root` with every grammar, Lark included.
    if rule == "start" || rule == "root" && !is_defined {
        return Ok(source.to_owned());
    }
    if !is_defined {
        let message = format!("the grammar has no rule `{}` to start from", rule.escape_debug());
        return Err(Error::new(ErrorKind::InvalidGrammar, message));
    }
    let mut names = (0..10_000).map(|number| format!("s{number:04}"));
    let taken: std::collections::HashSet<_> = words.iter().map(text).collect();
    let spare = names.find(|name| !taken.contains(name.as_str())).ok_or_else(|| {
        Error::new(ErrorKind::Unsupported, "the grammar leaves no name free for its rule `start`")
    })?;
    let mut renamed = source.to_owned();
    for word in words.iter().filter(|word| text(word) == "start") {
        renamed.replace_range(word.span.clone(), &spare);
    }
    Ok(format!("{renamed}\nstart: {rule}\n"))
}

/// Each `%json` with its schema: where both are, and the schema's text. llguidance reports one with no JSON.
pub(crate) fn schemas_in(source: &str) -> Vec<(Range<usize>, &str)> {
    if !source.contains("%json") {
        return Vec::new();
    }
    let directives = words(source).into_iter().filter(|word| &source[word.span.clone()] == "%json");
    let (mut schemas, mut end) = (Vec::new(), 0);
    for Word { span, .. } in directives {
        let Some((schema, _)) = split_json(&source[span.end..]).filter(|_| span.start >= end)
        else {
            break;
        };
        end = span.end + schema.len();
        schemas.push((span.start..end, schema));
    }
    schemas
}

/// The place of the first lazy quantifier, such as `*?`, which llguidance reads as a greedy one.
pub(crate) fn lazy_quantifier(source: &str) -> Option<Place> {
    let may_have_one = |text: &str| ["*?", "+?", "??", "}?"].iter().any(|sign| text.contains(sign));
    if !may_have_one(source) {
        return None;
    }
    words(source).into_iter().find_map(|Word { span, .. }| {
        let pattern = source[span.clone()].strip_prefix('/')?.strip_suffix('/')?;
        let tree =
            ast::parse::Parser::new().parse(Some(pattern).filter(|text| may_have_one(text))?);
        let offset = ast::visit(&tree.ok()?, LazyFinder).err()?;
        Some(Place::in_text(source, span.start + 1 + offset))
    })
}

/// Stops a visit with the offset of the first lazy quantifier.
struct LazyFinder;

impl ast::Visitor for LazyFinder {
    type Output = ();
    type Err = usize;

    fn finish(self) -> Result<(), usize> {
        Ok(())
    }

    fn visit_pre(&mut self, node: &Ast) -> Result<(), usize> {
        let Ast::Repetition(repetition) = node else { return Ok(()) };
        let is_exact =
            matches!(repetition.op.kind, RepetitionKind::Range(RepetitionRange::Exactly(_)));
        if repetition.greedy || is_exact { Ok(()) } else { Err(repetition.op.span.start.offset) }
    }
}
