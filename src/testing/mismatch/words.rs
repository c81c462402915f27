//! What may come next in a text, as whole words.
//!
//! A mask knows only single bytes. The [`Chart`] knows the terminals that are under way, with what is left of each. One
//! with a few spellings gives those, and any other is named by its rule. The rules as written allow more than the
//! grammar does, so the matcher has the last word on each.

use indexmap::IndexSet;

use super::{Reason, valid_start};
use crate::error::{Error, ErrorKind, Place, Result};
use crate::grammar::Grammar;
use crate::grammar::front::schema::either;
use crate::grammar::ir::regex::{CharSet, Rx};
use crate::grammar::ir::rules::{Expr, Rule, Rules};
use crate::limits::{Fuel, Limit};
use crate::matcher::Matcher;
use crate::testing::chart::{Chart, ItemId, Parser};
use crate::testing::text::matches;
use crate::testing::wording::{members, quoted};
use crate::vocab::{TokenId, Vocabulary};

/// The work that reading a text may take. Past it, single characters are listed.
const MOST_WORK: u64 = 8_000_000;

/// The most spellings of one terminal that are listed, and the most characters of one.
const MOST_SPELLINGS: usize = 64;
const MOST_CHARS: usize = 40;

/// The most candidates that are looked at.
const MOST_CANDIDATES: usize = 2_000;

const BLANKS: [&str; 4] = [" ", "\n", "\t", "\r\n"];
const END: &str = "the end of the text";

/// One way to go on.
struct Candidate {
    /// Where it begins, which may be before the end of the text.
    start: usize,
    /// What is left of it. For one with many spellings, the first character of one.
    rest: String,
    /// For one with many spellings, what to call it.
    names: Vec<String>,
    /// The innermost rule that has begun, with where it has.
    rule: Option<(usize, Rule)>,
    /// It only makes a name, a number or the like longer.
    goes_on: bool,
}

/// What may follow `text`, named for people: whole words in quotes, such as `'FROM'`, the rules that have too many
/// texts to list, and `the end of the text`. Whitespace is looked through.
///
/// ```
/// let grammar = tokenmask::Grammar::gbnf(r#"root ::= "go" " "+ ("north" | "south")"#)?;
/// assert_eq!(tokenmask::testing::next_words(&grammar, "go")?, ["'north'", "'south'"]);
/// # Ok::<(), tokenmask::Error>(())
/// ```
///
/// # Errors
///
/// [`ErrorKind::TokenRefused`] if no text of the grammar starts with `text`, and as for [`Matcher::new`].
pub fn next_words(grammar: &Grammar, text: &str) -> Result<Vec<String>> {
    let mut lookahead = Lookahead::new(grammar)?;
    let candidates = lookahead.after(text)?;
    lookahead.names(text, &candidates)
}

/// Says what was expected at `offset`, and what was found.
pub(super) fn explain(grammar: &Grammar, text: &[u8], offset: usize) -> Reason {
    let explained = Lookahead::new(grammar).and_then(|mut it| it.explain(text, offset));
    explained.unwrap_or_else(|_| {
        Reason::in_rule(None, format!("{} is not allowed here", found(text, offset, offset, false)))
    })
}

struct Lookahead {
    matcher: Matcher,
    /// `None` for Lark that only llguidance can follow.
    parser: Option<Parser>,
}

impl Lookahead {
    fn new(grammar: &Grammar) -> Result<Self> {
        let matcher = Matcher::new(&Vocabulary::bytes(), grammar)?;
        Ok(Self { matcher, parser: grammar.as_written().map(|it| Parser::new(it.into())) })
    }

    fn explain(&mut self, text: &[u8], offset: usize) -> Result<Reason> {
        let (whole, mut start) = (valid_start(text), offset);
        let mut candidates = self.after(&whole[..offset])?;
        let next =
            whole[offset..].chars().next().filter(|it| !it.is_whitespace()).map(String::from);
        let lacks_blank = next
            .is_some_and(|next| BLANKS.iter().any(|blank| self.allows(&[blank, &*next].concat())));
        let begun = candidates.iter().filter_map(|it| Some((!it.goes_on, it.rule.as_ref()?)));
        let rule = begun
            .max_by_key(|&(is_new, (start, _))| (is_new, *start))
            .map(|(_, (_, rule))| rule.clone());
        // In the middle of a word that is misspelled, all the words that could have begun there are of interest.
        if !self.matcher.is_accepting()
            && !candidates.is_empty()
            && candidates.iter().all(|it| it.start < offset && it.names.is_empty())
        {
            start = candidates.iter().map(|it| it.start).max().unwrap_or(offset);
            candidates = self.after(&whole[..start])?;
        }
        let mut expected = self.names(&whole[..start], &candidates)?;
        let is_direct = |it: &Candidate| !it.goes_on && self.allows(&it.rest);
        if lacks_blank && start == offset && !candidates.iter().any(is_direct) {
            expected = vec!["whitespace".into()];
        }
        let found = found(text, start, offset, candidates.iter().any(|it| it.rest.len() > 1));
        let message = match expected[..] {
            [] => format!("nothing can follow here, found {found}"),
            _ => format!("expected {}, found {found}", either(&expected)),
        };
        Ok(Reason { expected, ..Reason::in_rule(rule.as_ref(), message) })
    }

    /// Leaves the matcher at the end of `text`.
    fn after(&mut self, text: &str) -> Result<Vec<Candidate>> {
        matches(&mut self.matcher, text.as_bytes())?;
        if self.matcher.tokens().len() < text.len() {
            let place = Place::in_text(text, self.matcher.tokens().len());
            return Err(
                Error::new(ErrorKind::TokenRefused, "the text leaves the grammar").at(place)
            );
        }
        let Some(parser) = &mut self.parser else { return Ok(Vec::new()) };
        let (start, lexer) = (parser.written.rules.start, parser.written.lexer);
        let mut fuel = Fuel::new(Limit::MaskWork, MOST_WORK);
        let found = parser.parse(start, lexer, text, &mut fuel).and_then(candidates_in);
        let mut found = found.unwrap_or_default();
        found.retain(|it| {
            self.allows(&it.rest)
                || it.start == text.len()
                    && BLANKS.iter().any(|blank| self.allows(&[blank, &*it.rest].concat()))
        });
        for candidate in found.iter_mut().filter(|it| it.names.is_empty()) {
            self.complete(text, candidate)?;
        }
        Ok(found)
    }

    fn allows(&mut self, next: &str) -> bool {
        let tokens = Vec::from_iter(next.bytes().map(TokenId::from));
        self.matcher.validate(&tokens).is_ok_and(|count| count == tokens.len())
    }

    /// Puts together a word that the grammar spells letter by letter, as in `[Ff] [Rr] [Oo] [Mm]`.
    fn complete(&mut self, text: &str, candidate: &mut Candidate) -> Result<()> {
        let is_letter = |it: char| it.is_ascii_alphabetic();
        let other_case = candidate.rest.to_ascii_lowercase();
        if candidate.rest.len() != 1 || other_case == candidate.rest || !self.allows(&other_case) {
            return Ok(());
        }
        let mut ahead = self.matcher.clone();
        while let Some(last) =
            candidate.rest.bytes().last().filter(|_| candidate.rest.len() < MOST_CHARS)
        {
            let Ok(mask) = ahead.consume(last.into()).and_then(|()| ahead.compute_mask()) else {
                break;
            };
            match Vec::from_iter(mask.iter().take(3))[..] {
                [upper @ 65..=90, lower] if lower == upper + 32 => {
                    candidate.rest.push(upper as u8 as char)
                }
                _ => break,
            }
        }
        if candidate.rest.len() > 1 {
            candidate.start = text.trim_end_matches(is_letter).len();
        }
        Ok(())
    }

    /// The matcher must be at the end of `text`.
    fn names(&mut self, text: &str, candidates: &[Candidate]) -> Result<Vec<String>> {
        let (mut words, mut others) = (IndexSet::new(), IndexSet::new());
        for Candidate { start, rest, names, .. } in candidates {
            let word = [&text[*start..], rest].concat();
            words.extend(
                names.is_empty().then(|| {
                    quoted(Some(word.trim()).filter(|it| !it.is_empty()).unwrap_or(&word))
                }),
            );
            others.extend(names.iter().cloned());
        }
        // Of very many, only the first are shown, so punctuation comes last.
        words.sort_unstable();
        let (words, signs): (Vec<_>, Vec<_>) =
            words.into_iter().partition(|it| it.contains(char::is_alphanumeric));
        let mut names =
            Vec::from_iter(IndexSet::<_>::from_iter(words.into_iter().chain(others).chain(signs)));
        if names.is_empty() {
            names = self.characters()?;
        }
        names.extend(self.matcher.is_accepting().then(|| END.into()));
        Ok(names)
    }

    /// The characters that the mask allows. Whitespace is among them only if nothing else may come.
    fn characters(&mut self) -> Result<Vec<String>> {
        let is_accepting = self.matcher.is_accepting();
        let bytes = match self.matcher.compute_mask() {
            Err(error) if error.kind() == ErrorKind::DeadEnd => Vec::new(),
            mask => mask?.iter().filter(|&token| token < 256).collect(),
        };
        let ascii =
            CharSet::new(bytes.iter().filter(|&&byte| byte < 0x80).map(|&byte| (byte, byte)));
        let visible = ascii.minus(&CharSet::of(" \t\r\n"));
        let mut names =
            members(if visible.is_empty() && !is_accepting { &ascii } else { &visible });
        names.extend(
            bytes
                .last()
                .filter(|&&byte| byte >= 0x80)
                .map(|_| "certain non-ASCII characters".into()),
        );
        Ok(names)
    }
}

/// The ways to go on that the rules have, at once or after whitespace.
fn candidates_in(mut chart: Chart<'_>) -> Result<Vec<Candidate>> {
    let mut found = Vec::new();
    for _ in 0..4 {
        let mut blanks = Vec::new();
        for (id, rx) in std::mem::take(&mut chart.unfinished).into_iter().take(MOST_CANDIDATES) {
            let edges = chart.regexes.transitions(rx, chart.fuel)?;
            let firsts = edges.iter().fold(CharSet::new([]), |all, (set, _)| all.union(set));
            let is_ignored = rules_around(&chart, id).any(|(_, rule)| rule.name == Rules::IGNORED);
            let spellings = spellings(&mut chart, rx)?;
            // Such as `" FROM "`.
            let has_words =
                spellings.as_ref().is_some_and(|all| all.iter().any(|it| !it.trim().is_empty()));
            if is_ignored || is_blank(&firsts) && !has_words {
                blanks.push(id);
            } else if found.len() < MOST_CANDIDATES {
                found.extend(candidates_of(&chart, id, spellings, &firsts));
            }
        }
        chart.pass_over(&blanks)?;
    }
    Ok(found)
}

fn is_blank(set: &CharSet) -> bool {
    set.ranges()
        .iter()
        .flat_map(|&(low, high)| low..=high)
        .filter_map(char::from_u32)
        .all(char::is_whitespace)
}

/// The rules that an item is in, from the inside out, each with where it has begun.
fn rules_around<'a>(chart: &Chart<'a>, id: ItemId) -> impl Iterator<Item = (usize, &'a Rule)> {
    chart.callers(id).take(200).filter_map(|id| Some((chart.item(id).start, chart.rule(id)?)))
}

fn candidates_of(
    chart: &Chart<'_>,
    id: ItemId,
    spellings: Option<Vec<String>>,
    firsts: &CharSet,
) -> Vec<Candidate> {
    let (start, end, rules) = (chart.item(id).start, chart.text.len(), &chart.written.rules);
    let written = Vec::from_iter(
        rules_around(chart, id).filter(|(_, rule)| matches!(rule.place, Some(Place::Text { .. }))),
    );
    let rule = written
        .iter()
        .find(|&&(at, _)| at < end)
        .or(written.last())
        .map(|&(at, rule)| (at, rule.clone()));
    if let Some(spellings) = spellings {
        let candidate =
            |rest| Candidate { start, rest, names: Vec::new(), rule: rule.clone(), goes_on: false };
        return spellings.into_iter().map(candidate).collect();
    }
    // A rule such as `digit ::= [0-9]` says less than the one that uses it, and the start rule says nothing.
    let is_telling = |rule: &Rule| !matches!(*rules.expr(rule.body), Expr::Text(rx) if rules.regexes.as_set(rx).is_some());
    let owner =
        written.split_last().and_then(|(_, inner)| inner.iter().find(|(_, rule)| is_telling(rule)));
    let is_json = rules.is_from_schema()
        && rules_around(chart, id)
            .next()
            .is_some_and(|(_, it)| !matches!(it.place, Some(Place::Text { .. })));
    let mut own = chart.callers(id).take(4).take_while(|&id| chart.rule(id).is_none());
    let is_round = own.any(
        |id| matches!(rules.expr(chart.item(id).expr), Expr::Repeat { max, .. } if *max != Some(1)),
    );
    let goes_on = start < end || is_round && owner.is_some_and(|&(at, _)| at < end);
    let names = match owner {
        _ if is_json && start == end && firsts.contains('"'.into()) => vec!["a string".into()],
        _ if is_json && start == end => vec!["a number".into()],
        _ if is_json && chart.text[start..].starts_with('"') => {
            vec!["the rest of the string".into()]
        }
        _ if is_json => vec!["more of the number".into()],
        Some((at, rule)) if *at == end => vec![format!("`{}`", rule.name.escape_debug())],
        Some((_, rule)) if goes_on => vec![format!("more of `{}`", rule.name.escape_debug())],
        _ => members(firsts),
    };
    let example = firsts.example().and_then(char::from_u32).unwrap_or_default();
    vec![Candidate { start, rest: example.into(), names, rule, goes_on }]
}

/// The matches of `rx` but the empty one, or `None` if they are too many. Where both cases of a letter will do, it
/// takes the capital.
fn spellings(chart: &mut Chart<'_>, rx: Rx) -> Result<Option<Vec<String>>> {
    let (mut found, mut pending) = (Vec::new(), vec![(String::new(), rx)]);
    while let Some((text, rx)) = pending.pop() {
        let edges = chart.regexes.transitions(rx, chart.fuel)?;
        let ends_in_blanks = || {
            !text.trim().is_empty()
                && chart.regexes.is_nullable(rx)
                && edges.iter().all(|(set, _)| is_blank(set))
        };
        if text.chars().count() == MOST_CHARS || ends_in_blanks() {
            found.push(text);
            continue;
        }
        for (set, next) in &edges {
            let symbols = Vec::from_iter(
                set.ranges()
                    .iter()
                    .flat_map(|&(low, high)| low..=high)
                    .filter_map(char::from_u32)
                    .take(5),
            );
            let is_one_letter = symbols.iter().all(|it| {
                it.to_uppercase().eq(symbols[0].to_uppercase())
                    || it.to_lowercase().eq(symbols[0].to_lowercase())
            });
            if symbols.len() == 5 || set.ranges().iter().any(|(low, high)| high - low >= 2) {
                return Ok(None);
            }
            let taken = symbols.iter().take(if is_one_letter { 1 } else { symbols.len() });
            pending.extend(taken.map(|symbol| (format!("{text}{symbol}"), *next)));
        }
        found.extend((!text.is_empty() && chart.regexes.is_nullable(rx)).then_some(text));
        if found.len() + pending.len() > MOST_SPELLINGS {
            return Ok(None);
        }
    }
    Ok(Some(found))
}

/// What the text has from `start` through `offset`, and with `is_word` on to the end of that word.
fn found(text: &[u8], start: usize, offset: usize, is_word: bool) -> String {
    let valid = valid_start(text);
    let Some(first) = valid[offset..].chars().next() else {
        return match text.get(offset) {
            Some(byte) => format!("the byte {byte:#04X}, which is not UTF-8"),
            None if start == offset => END.into(),
            None => format!("only {}", quoted(&valid[start..])),
        };
    };
    let is_in_word = |it: &char| is_word && (it.is_alphanumeric() || *it == '_');
    let more = valid[offset..]
        .chars()
        .take(MOST_CHARS)
        .take_while(is_in_word)
        .map(char::len_utf8)
        .sum::<usize>();
    let end = match valid[start..].strip_prefix('"').and_then(|inside| inside.find('"')) {
        Some(len) if is_word && len < MOST_CHARS && start + len + 2 > offset => start + len + 2,
        _ if start < offset && !first.is_alphanumeric() => offset,
        _ => offset + more.max(first.len_utf8()),
    };
    let word = valid[start..end].trim_start();
    quoted(if word.is_empty() { &valid[start..end] } else { word })
}
