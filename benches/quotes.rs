//! What sources, long lists of choices and typed questions cost, beside the test model's decode step.
//!
//! Masks are on Llama 3's vocabulary and an empty cache. A source is made-up prose whose words follow Zipf's law.

#[path = "../tests/support/mod.rs"]
mod support;

use std::time::Instant;

use serde_json::json;
use tokenmask::llama::{Generator, Model, Question, Request};
use tokenmask::{Grammar, Matcher, Result, Vocabulary};

fn milliseconds<T>(work: impl FnOnce() -> Result<T>) -> Result<(T, f64)> {
    let start = Instant::now();
    Ok((work()?, start.elapsed().as_secs_f64() * 1e3))
}

/// The vocabulary's words of plain letters, roughly the commonest first.
fn words(vocabulary: &Vocabulary) -> Vec<&str> {
    let tokens = (0..vocabulary.len() as u32).filter_map(|token| vocabulary.token_bytes(token));
    let words = tokens.filter_map(|bytes| str::from_utf8(bytes.strip_prefix(b" ")?).ok());
    words.filter(|word| word.len() > 1 && word.bytes().all(|it| it.is_ascii_alphabetic())).collect()
}

fn prose(words: &[&str], bytes: usize, random: &mut fastrand::Rng) -> String {
    let mut text = String::new();
    while text.len() < bytes {
        text += words[(words.len() as f64).powf(random.f64()) as usize - 1];
        match random.usize(..60) {
            0 => text += &format!(" {}.{}.\n", random.u32(..5000), random.u32(..100)),
            1..6 => text += ", ",
            _ => text += " ",
        }
    }
    text
}

/// The same tokens with an empty cache, indexed before any clock starts.
fn fresh(model: &Model) -> Result<Vocabulary> {
    let vocabulary = model.vocabulary().with_cache_limit(model.vocabulary().cache_limit());
    Matcher::new(&vocabulary, &Grammar::regex("")?)?;
    Ok(vocabulary)
}

/// For twenty quotes of six words: the milliseconds to the first mask, of the mean step and of the worst, and the
/// MiB that it all took.
fn quotes(model: &Model, source: &str) -> Result<[f64; 4]> {
    let quote = json!({"type": "string", "x-quote": true});
    let schema = json!({"type": "array", "items": quote, "x-source": source});
    let quotes =
        (0..20).map(|at| source[source.len() / 20 * at..].split_whitespace().skip(1).take(6));
    let answer = json!(Vec::from_iter(quotes.map(|words| Vec::from_iter(words).join(" "))));
    let tokens = model.tokenize(&answer.to_string())?;
    let (vocabulary, before) = (fresh(model)?, support::reset_peak_memory());
    let (mut matcher, ready) = milliseconds(|| {
        let mut matcher = Matcher::new(&vocabulary, &Grammar::json_schema(&schema)?)?;
        matcher.set_budget(Some(4096))?;
        matcher.compute_mask().map(drop).map(|()| matcher)
    })?;
    let step = |&token| {
        milliseconds(|| matcher.consume(token).and_then(|()| matcher.compute_mask().map(drop)))
    };
    // The first token is the one that begins every prompt.
    let steps = tokens[1..].iter().map(step).collect::<Result<Vec<_>>>()?;
    let times = || steps.iter().map(|&((), time)| time);
    let mean = times().sum::<f64>() / steps.len() as f64;
    Ok([ready, mean, times().fold(0.0, f64::max), support::peak_memory() - before])
}

/// For a million choices: the milliseconds to the first mask, and the memory as a multiple of their bytes.
fn choices(model: &Model, words: &[&str], random: &mut fastrand::Rng) -> Result<[f64; 2]> {
    let name = |at| format!("{} {at}\n", prose(words, 16, random).replace('\n', " "));
    let list = String::from_iter((0..1_000_000).map(name));
    let (vocabulary, before) = (fresh(model)?, support::reset_peak_memory());
    let ((), ready) = milliseconds(|| {
        Matcher::new(&vocabulary, &Grammar::choice(list.lines())?)?.compute_mask().map(drop)
    })?;
    Ok([ready, (support::peak_memory() - before) * f64::from(1 << 20) / list.len() as f64])
}

/// The milliseconds for so many questions about a text, on the test model with an empty context.
fn questions(text: &str, count: usize) -> Result<f64> {
    let model = Model::load(support::model_path())?;
    let mut generator = Generator::builder(&model).threads(1).parallel(4).build()?;
    let topics = ["sport", "money", "health", "travel", "law", "music", "food", "weather"];
    let options = ["not at all", "in passing", "throughout"].map(|label| (label, None));
    let ask = |topic| Question::choice(&format!("Is this text about {topic}?"), options);
    let questions = topics[..count].iter().map(ask).collect::<Result<Vec<_>>>()?;
    Ok(milliseconds(|| generator.decide(Request::prompt(text), &questions))?.1)
}

fn main() -> Result<()> {
    let model =
        Model::builder().vocabulary_only(true).load(support::vocabulary_path("llama-bpe"))?;
    let (words, mut random) = (words(model.vocabulary()), fastrand::Rng::with_seed(1));
    let decode = support::decode_step()?;
    println!("a decode step takes {decode:.2} ms");
    println!("{:>12}{:>12}{:>12}{:>12}{:>12}", "source kB", "ready ms", "mean ms", "max ms", "MiB");
    let mut rows = Vec::new();
    for kilobytes in [100, 1000, 10_000] {
        let row @ [ready, mean, max, memory] =
            quotes(&model, &prose(&words, kilobytes * 1000, &mut random))?;
        println!("{kilobytes:12}{ready:12.1}{mean:12.3}{max:12.1}{memory:12.1}");
        rows.push(row);
    }
    let [ready, memory] = choices(&model, &words, &mut random)?;
    println!("a million choices are ready in {ready:.0} ms, in {memory:.1} times their bytes");
    let text = prose(&words, 8000, &mut random);
    let (one, eight) = (questions(&text, 1)?, questions(&text, 8)?);
    println!("about a text of 8 kB, one question takes {one:.0} ms, and eight take {eight:.0} ms");

    if std::env::args().any(|argument| argument == "--json") {
        let ratios = json!({
            "source_ready": decode / rows[0][0],
            "source_step": decode / rows[0][1],
            "source_time_linear": 10.0 * rows[1][0] / rows[2][0],
            "source_memory_linear": 10.0 * rows[1][3] / rows[2][3],
            "choices_ready": decode / ready,
            "choices_memory": 1.0 / memory,
            "eight_questions": one / eight,
        });
        println!("{ratios}");
    }
    Ok(())
}
