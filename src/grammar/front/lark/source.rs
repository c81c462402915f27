//! What has to be read from a Lark grammar's text, because llguidance doesn't tell.

use std::ops::Range;

use regex_syntax::ast::{self, Ast, RepetitionKind, RepetitionRange};

use crate::error::{Error, ErrorKind, Place, Result, Warning};
use crate::json::{Json, split_json};

/// A name, a `%directive` or a `/pattern/`, outside comments and strings.
struct Word {
    span: Range<usize>,
    /// Whether it is in braces, where a nested grammar has names of its own.
    is_nested: bool,
    starts_line: bool,
}

fn words(source: &str) -> Vec<Word> {
    let bytes = source.as_bytes();
    let is_in_name = |byte: u8| byte.is_ascii_alphanumeric() || b"_-".contains(&byte);
    let (mut words, mut at, mut depth, mut starts_line) = (Vec::new(), 0, 0_usize, true);
    while let Some(&byte) = bytes.get(at) {
        let start = at;
        let run = |goes_on: &dyn Fn(u8) -> bool| {
            start + 1 + bytes[start + 1..].iter().take_while(|&&byte| goes_on(byte)).count()
        };
        at += 1;
        match byte {
            b'#' => at = run(&|byte| byte != b'\n'),
            b'/' if bytes.get(at) == Some(&b'/') => at = run(&|byte| byte != b'\n'),
            b'"' | b'/' => {
                while bytes.get(at).is_some_and(|&next| next != byte) {
                    at += if bytes[at] == b'\\' { 2 } else { 1 };
                }
                at += 1;
                if byte == b'/' && at <= bytes.len() {
                    words.push(Word { span: start..at, is_nested: depth > 0, starts_line });
                }
            }
            b'<' => at = run(&|byte| !b"<>".contains(&byte) && !byte.is_ascii_whitespace()),
            b'{' => depth += 1,
            b'}' => depth = depth.saturating_sub(1),
            _ if is_in_name(byte) || b"%@".contains(&byte) => {
                at = run(&is_in_name);
                words.push(Word { span: start..at, is_nested: depth > 0, starts_line });
            }
            _ => {}
        }
        starts_line = byte == b'\n' || starts_line && b" \t\r?!".contains(&byte);
    }
    words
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

/// Warns of integers in a `%json` schema that llguidance rounds to 64 bits.
pub(super) fn rounded_numbers(source: &str) -> Vec<Warning> {
    if !source.contains("%json") {
        return Vec::new();
    }
    let first = words(source).into_iter().find_map(|Word { span, .. }| {
        if &source[span.clone()] != "%json" {
            return None;
        }
        let (schema, _) = split_json(&source[span.end..])?;
        Some(span.end + schema.find(schema.parse::<Json>().ok()?.first_wide_integer()?)?)
    });
    let message = "`%json` rounds an integer past 64 bits; a JSON Schema of its own keeps it exact";
    Vec::from_iter(first.map(|offset| Warning::new(message, Some(Place::in_text(source, offset)))))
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
