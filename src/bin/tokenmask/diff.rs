//! `tokenmask diff`

use std::io::{self, Write};
use std::path::PathBuf;

use clap::ValueEnum;
use serde_json::{Value, json};
use tokenmask::testing::{Diff, Verdict, diff, diff_schemas};
use tokenmask::{Error, Warning};

use crate::input::{self, Source};
use crate::load::{GrammarArgs, Lenient};
use crate::report::{Answer, Failure, Problem, printable};

/// For people, a longer example is cut in the middle.
const MAX_SHOWN_CHARACTERS: usize = 2_000;

#[derive(clap::Args)]
pub struct Args {
    /// The old grammar's file, or - for stdin
    old: PathBuf,
    /// The new grammar's file, or - for stdin
    new: PathBuf,
    /// What gives exit status 0, beside `same`; may be repeated
    #[arg(long, value_enum, value_delimiter = ',', value_name = "VERDICT", ignore_case = true)]
    allow: Vec<Allowed>,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    options: GrammarArgs,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
enum Allowed {
    /// NEW may accept more than OLD
    Wider,
    /// NEW may accept less than OLD
    Narrower,
    /// A direction passes with no proof, if no example was found either
    Unknown,
}

pub fn run(args: &Args) -> Result<Answer, Failure> {
    input::check_one_stdin([&*args.old, &*args.new])?;
    let (old, new) =
        (args.options.load_leniently(&args.old)?, args.options.load_leniently(&args.new)?);
    if are_schemas(&old, &new) && args.options.compile.schema.sets_spelling() {
        let message = "the flags for how JSON is written are ignored, since two schemas are compared by their values";
        Problem::new(message)
            .with_hint("to compare their texts, `convert` one first")
            .show_warning();
    }
    let found = compare(&old, &new)?;
    if args.json {
        writeln!(io::stdout(), "{}", escaped(&to_json(&found, [&old.source, &new.source])))?;
    } else {
        io::stdout().write_all(for_people(&found, &old, &new).as_bytes())?;
    }
    let allows = |what| args.allow.contains(&what);
    let passes = |direction, is_proven: bool, example: &Option<String>| {
        allows(direction) || is_proven || allows(Allowed::Unknown) && example.is_none()
    };
    Ok(Answer::from(
        passes(Allowed::Narrower, found.loses_nothing, &found.only_old)
            && passes(Allowed::Wider, found.gains_nothing, &found.only_new),
    ))
}

fn are_schemas(old: &Lenient, new: &Lenient) -> bool {
    // A structural tag is JSON too, but its grammar has no schema.
    let is_schema = |side: &Lenient| match &side.grammar {
        Ok(grammar) => grammar.schema().is_some(),
        Err(_) => side.schema.is_some(),
    };
    is_schema(old) && is_schema(new)
}

fn compare(old: &Lenient, new: &Lenient) -> Result<Diff, Problem> {
    let refusal = |side: &Lenient, error: &Error| Problem::from_error(&side.source, error);
    match (&old.grammar, &new.grammar, old.schema.as_ref().zip(new.schema.as_ref())) {
        (Ok(one), Ok(other), _) => diff(one, other).map_err(|error| match error.place() {
            Some(_) if one.needs_source() => refusal(old, &error),
            Some(_) if other.needs_source() => refusal(new, &error),
            _ => error.into(),
        }),
        // The values of a schema can be compared even if no grammar can enforce them.
        (.., Some((one, other))) if are_schemas(old, new) => {
            diff_schemas((&one.0, &one.1), (&other.0, &other.1)).map_err(|error| {
                let is_in_old = diff_schemas((&one.0, &one.1), (&true.into(), &one.1)).is_err();
                refusal(if is_in_old { old } else { new }, &error)
            })
        }
        (Err(error), ..) => Err(refusal(old, error)),
        (_, Err(error), _) => Err(refusal(new, error)),
    }
}

fn to_json(found: &Diff, [old, new]: [&Source; 2]) -> Value {
    let reason = |source, why: &Option<Warning>| {
        why.as_ref().map(|why| Problem::in_source(source, why.place(), why.message()).to_json())
    };
    json!({
        "verdict": found.verdict.to_string(),
        "only_old": found.only_old,
        "only_new": found.only_new,
        "why_only_old": reason(new, &found.why_only_old),
        "why_only_new": reason(old, &found.why_only_new),
        "loses_nothing": found.loses_nothing,
        "gains_nothing": found.gains_nothing,
        "why_unknown": found.why_unknown,
    })
}

fn for_people(found: &Diff, old: &Lenient, new: &Lenient) -> String {
    let [old_name, new_name] = [old, new].map(|side| &side.source.name);
    let summary = match found.verdict {
        Verdict::Same => "both accept the same".to_owned(),
        Verdict::Wider => format!("{new_name} accepts all that {old_name} does, and more"),
        Verdict::Narrower => format!("{new_name} accepts only a part of what {old_name} does"),
        Verdict::Different => "each accepts something that the other doesn't".to_owned(),
        Verdict::Unknown if found.only_old.is_some() || found.only_new.is_some() => {
            "they differ, but it is not known whether in both directions".to_owned()
        }
        Verdict::Unknown => "no difference was found, but there is no proof either".to_owned(),
    };
    let mut lines = vec![format!("{}: {summary}", found.verdict)];
    let are_schemas = are_schemas(old, new);
    let mut why_unknown = found.why_unknown.as_ref();
    for (own, other, example, why, is_proven) in [
        (old_name, new, &found.only_old, &found.why_only_old, found.loses_nothing),
        (new_name, old, &found.only_new, &found.why_only_new, found.gains_nothing),
    ] {
        match example {
            Some(text) => {
                let shown =
                    if are_schemas { escaped(text) } else { escaped(&Value::from(&**text)) };
                lines.push(format!("only {own} accepts: {}", cut(&shown)));
                let reason =
                    |why: &Warning| Problem::in_source(&other.source, why.place(), why.message());
                lines.extend(why.as_ref().map(|why| format!("  {}", reason(why))));
            }
            None if found.verdict != Verdict::Unknown => {}
            None if is_proven => lines.push(format!("only {own} accepts: nothing")),
            None => {
                lines.push(format!("only {own} accepts: not known"));
                lines.extend(why_unknown.take().map(|why| format!("  {}", cut(why))));
            }
        }
    }
    lines.iter().map(|line| printable(line) + "\n").collect()
}

/// JSON text, with escapes for the control characters that JSON lets through.
fn escaped(json: &impl ToString) -> String {
    let escape = |symbol: char| match symbol.is_control() {
        true => format!("\\u{:04x}", u32::from(symbol)),
        false => symbol.into(),
    };
    json.to_string().chars().map(escape).collect()
}

fn cut(text: &str) -> String {
    let symbols = Vec::from_iter(text.chars());
    if symbols.len() <= MAX_SHOWN_CHARACTERS {
        return text.into();
    }
    let kept = MAX_SHOWN_CHARACTERS / 10;
    let [start, end] = [&symbols[..kept], &symbols[symbols.len() - kept..]].map(String::from_iter);
    let hidden = symbols.len() - 2 * kept;
    format!("{start} … {end} ({hidden} characters are left out; --json has them all)")
}
