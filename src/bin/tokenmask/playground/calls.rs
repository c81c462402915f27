//! What the page can ask of a grammar. Each call is one or two of the library's.

use serde::Deserialize;
use serde_json::{Value, json};
use tokenmask::testing::{self, Mismatch, TextSampler};
use tokenmask::{Grammar, Matcher, Vocabulary, Warning};

use super::document::Document;
use super::{Playground, diagram, examples};
use crate::report::{Problem, place_json};

/// How many random texts one call draws, and their most bytes.
const SAMPLES: usize = 8;
const SAMPLE_BYTES: usize = 240;

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Call {
    Start {},
    File { version: String },
    Save { text: String, version: String },
    Compile { grammar: Document },
    Lint { grammar: Document },
    Diagrams { grammar: Document, texts: Vec<String>, first: usize },
    Match { grammar: Document, text: String },
    Samples { grammar: Document, set: Set },
    Cases { grammar: Document, accept: Vec<String>, reject: Vec<String> },
    Diff { saved: Document, grammar: Document },
    Export { grammar: Document, to: Target },
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Set {
    Random,
    Cover,
    NearMisses,
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Target {
    Gbnf,
    Lark,
}

pub fn parse<T: for<'a> Deserialize<'a>>(body: Value) -> Result<T, Problem> {
    serde_json::from_value(body)
        .map_err(|error| Problem::new(format!("the call is malformed: {error}")))
}

pub fn json_of(body: &[u8]) -> Result<Value, Problem> {
    serde_json::from_slice(body)
        .map_err(|error| Problem::new(format!("the call is not JSON: {error}")))
}

pub fn answer(playground: &Playground, name: &str, body: &[u8]) -> Result<Value, Problem> {
    let file = || {
        playground
            .file
            .as_ref()
            .ok_or_else(|| Problem::new("the playground was started with no file"))
    };
    let for_texts = |document| playground.compile_for_texts(document);
    Ok(match parse(json!({name: json_of(body)?}))? {
        Call::Start {} => json!({
            "file": playground.file.as_ref().map(|file| file.describe()),
            "example": playground.example,
            "examples": examples::all(),
            "model": playground.model.as_ref().map(|(name, _)| name),
        }),
        Call::File { version } => file()?.changes_since(&version),
        Call::Save { text, version } => file()?.save(&text, &version)?,
        Call::Compile { grammar } => findings(playground.compile(&grammar)?.warnings()),
        Call::Lint { grammar } => {
            findings(&testing::lint(&playground.compile(&grammar)?).map_err(Problem::bare)?)
        }
        Call::Diagrams { grammar, texts, first } => {
            let grammar = playground.compile(&grammar)?;
            let texts = if grammar.needs_source() { &[] } else { &texts[..] };
            diagram::page(&testing::diagrams(&grammar, texts)?, first)
        }
        Call::Match { grammar, text } => match_text(&for_texts(&grammar)?, &text)?,
        Call::Samples { grammar, set } => samples(&for_texts(&grammar)?, &set)?,
        Call::Cases { grammar, accept, reject } => cases(&for_texts(&grammar)?, &accept, &reject)?,
        Call::Diff { saved, grammar } => {
            let saved = playground
                .compile(&saved)
                .map_err(|it| Problem::new(format!("the saved grammar doesn't compile: {it}")))?;
            diff(&saved, &playground.compile(&grammar)?)?
        }
        Call::Export { grammar, to } => {
            let grammar = for_texts(&grammar)?;
            let exported = match to {
                Target::Gbnf => grammar.to_gbnf_lossy(),
                Target::Lark => grammar.to_lark_lossy(),
            };
            exported.map(|(text, losses)| json!({"text": text, "losses": findings(&losses)}))?
        }
    })
}

fn finding(warning: &Warning) -> Value {
    json!({"message": warning.message(), "place": place_json(warning.place())})
}

fn findings(warnings: &[Warning]) -> Value {
    warnings.iter().map(finding).collect()
}

fn mismatch_of(grammar: &Grammar, text: &str) -> tokenmask::Result<Option<Mismatch>> {
    testing::find_mismatch(&mut Matcher::new(&Vocabulary::bytes(), grammar)?, text)
}

/// `offset` is in the UTF-16 units that the page counts.
fn match_text(grammar: &Grammar, text: &str) -> tokenmask::Result<Value> {
    let mismatch = mismatch_of(grammar, text)?;
    let allowed = &text[..mismatch.as_ref().map_or(text.len(), Mismatch::offset)];
    let reason = |it: &Mismatch| json!({"message": it.to_string(), "place": place_json(it.reason().place.as_ref())});
    Ok(json!({
        "offset": allowed.encode_utf16().count(),
        "reason": mismatch.as_ref().map(reason),
        "next": testing::next_words(grammar, allowed)?,
    }))
}

fn samples(grammar: &Grammar, set: &Set) -> tokenmask::Result<Value> {
    let mut sampler = TextSampler::new(grammar)?;
    let plain = |text| json!({"text": text});
    Ok(match set {
        Set::Random => {
            sampler = sampler.max_len(SAMPLE_BYTES);
            (0..SAMPLES)
                .map(|_| sampler.sample(fastrand::u64(..)).map(plain))
                .collect::<tokenmask::Result<_>>()?
        }
        Set::Cover => sampler.cover()?.into_iter().map(plain).collect(),
        Set::NearMisses => sampler
            .violations()?
            .iter()
            .map(|it| json!({"text": it.text, "reason": it.reason.to_string()}))
            .collect(),
    })
}

/// For each text, what is wrong with the grammar's verdict on it, if anything.
fn cases(grammar: &Grammar, accept: &[String], reject: &[String]) -> tokenmask::Result<Value> {
    let rejected =
        accept.iter().map(|text| Ok(mismatch_of(grammar, text)?.map(|it| it.to_string())));
    let accepted =
        reject.iter().map(|text| Ok(mismatch_of(grammar, text)?.is_none().then_some("it matches")));
    // Some Lark grammars have no report.
    let gaps = (!accept.is_empty()).then(|| testing::unreached(grammar, accept).ok()).flatten();
    Ok(json!({
        "accept": rejected.collect::<tokenmask::Result<Vec<_>>>()?,
        "reject": accepted.collect::<tokenmask::Result<Vec<_>>>()?,
        "unreached": gaps.as_deref().map(findings),
    }))
}

fn diff(saved: &Grammar, edited: &Grammar) -> tokenmask::Result<Value> {
    let found = testing::diff(saved, edited)?;
    let side = |text: &Option<String>, why: &Option<Warning>, is_proven| json!({"text": text, "why": why.as_ref().map(finding), "is_proven": is_proven});
    Ok(json!({
        "verdict": found.verdict.to_string(),
        "lost": side(&found.only_old, &found.why_only_old, found.loses_nothing),
        "gained": side(&found.only_new, &found.why_only_new, found.gains_nothing),
        "why_unknown": found.why_unknown,
    }))
}
