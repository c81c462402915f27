//! What a grammar costs, and what fast-forward gains, in a real model's decode loop.

#[path = "../tests/support/order.rs"]
mod order;
#[path = "../tests/support/mod.rs"]
mod support;

use std::error::Error;
use std::sync::Arc;
use std::time::{Duration, Instant};

use llguidance::ParserFactory;
use llguidance::api::TopLevelGrammar;
use serde_json::json;
use tokenmask::llama::interop::llama_cpp_2::context::params::LlamaContextParams;
use tokenmask::llama::interop::llama_cpp_2::llama_batch::LlamaBatch;
use tokenmask::llama::interop::llama_cpp_2::sampling::LlamaSampler;
use tokenmask::llama::interop::llama_cpp_2::token::LlamaToken;
use tokenmask::llama::interop::llama_cpp_2::token::data::LlamaTokenData;
use tokenmask::llama::interop::llama_cpp_2::token::data_array::LlamaTokenDataArray;
use tokenmask::llama::{Draft, Generation, Generator, Model, Request, Sampling, interop};
use tokenmask::{Engine, Grammar, Matcher, SchemaOptions, TokenId, Vocabulary, Whitespace};
use toktrie::{ApproximateTokEnv, TokEnv, TokRxInfo, TokTrie};

use crate::order::{FIELDS, schema};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

const PROMPTS: [&str; 3] = [
    "Describe this order as JSON: Ann Lee from Oslo bought 3 lamps, paid by card, and wants them fast.",
    "Describe this order as JSON: Raj Patel from Pune bought 12 mugs as a gift, and paid in cash.",
    "Describe this order as JSON: Eva Novak from Brno bought 1 desk, and asked for an invoice.",
];

/// A rule for each kind of value in [`FIELDS`].
const GBNF_VALUES: &str = r#"
string ::= "\"" ([^"\\\x00-\x1F] | "\\" (["\\/bfnrt] | "u" [0-9a-fA-F]{4})){0,24} "\""
count ::= "0" | [1-9] [0-9]?
flag ::= "true" | "false"
"#;

fn gbnf() -> String {
    let fields = FIELDS.map(|(name, kind)| format!(r#""\"{name}\": " {kind}"#));
    format!(r#"root ::= "{{" {} "}}"{GBNF_VALUES}"#, fields.join(r#" ", " "#))
}

/// Another way to constrain a loop.
#[derive(Clone)]
enum Peer {
    Sampler(LlamaSampler),
    /// What llama.cpp's own programs do by default: they show the grammar only the token that was
    /// sampled, and mask all tokens only if it refuses that one.
    SampledFirst(LlamaSampler),
    /// Makes the calls that llama-cpp-2's llguidance sampler makes. The feature `_peer-sampler`
    /// runs that sampler itself, but turns on llguidance's `rayon` for this whole crate.
    #[cfg_attr(feature = "_peer-sampler", expect(dead_code))]
    Llguidance(Box<llguidance::Matcher>),
}

impl Peer {
    fn llguidance(vocabulary: &Vocabulary) -> Result<Self> {
        let word = |token| {
            let marker = vocabulary.is_special(token).then_some(TokTrie::SPECIAL_TOKEN_MARKER);
            [marker.as_slice(), vocabulary.token_bytes(token).unwrap_or_default()].concat()
        };
        let words: Vec<_> = (0..vocabulary.len() as TokenId).map(word).collect();
        let info = TokRxInfo::new(words.len() as u32, vocabulary.end_tokens()[0]);
        let trie = TokTrie::from(&info, &words).with_eos_tokens(vocabulary.end_tokens());
        let tokens: TokEnv = Arc::new(ApproximateTokEnv::new(trie));
        let mut schema = schema();
        schema["x-guidance"] =
            json!({"whitespace_flexible": false, "item_separator": ", ", "key_separator": ": "});
        let parser = ParserFactory::new_simple(&tokens)?
            .create_parser(TopLevelGrammar::from_json_schema(schema));
        let matcher = llguidance::Matcher::new(parser);
        #[cfg(feature = "_peer-sampler")]
        return Ok(Self::Sampler(matcher.into()));
        #[cfg(not(feature = "_peer-sampler"))]
        Ok(Self::Llguidance(matcher.into()))
    }

    /// `unconstrained` is the token that would be sampled with no grammar.
    fn mask_and_accept(
        &mut self,
        candidates: &mut LlamaTokenDataArray,
        unconstrained: LlamaToken,
        token: LlamaToken,
    ) -> Result<()> {
        match self {
            Self::Sampler(sampler) => {
                sampler.apply(candidates);
                sampler.accept(token);
            }
            Self::SampledFirst(sampler) => {
                let only = LlamaTokenData::new(unconstrained, 1.0, 0.0);
                let mut only = LlamaTokenDataArray::new(vec![only], false);
                sampler.apply(&mut only);
                if !only.data[0].logit().is_finite() {
                    sampler.apply(candidates);
                }
                sampler.accept(token);
            }
            Self::Llguidance(matcher) => {
                let mask = matcher.compute_mask_or_eos()?;
                for refused in
                    candidates.data.iter_mut().filter(|one| !mask.is_allowed(one.id().0 as u32))
                {
                    refused.set_logit(f32::NEG_INFINITY);
                }
                matcher.consume_token(token.0 as u32)?;
            }
        }
        Ok(())
    }
}

/// Sums over several outputs.
#[derive(Default)]
struct Tally {
    tokens: usize,
    total: Duration,
    constraint: Duration,
}

impl Tally {
    /// `time` is the part of the generation's time that counts.
    fn add(&mut self, generation: &Generation, time: Duration) {
        self.tokens += generation.tokens.len();
        self.total += time;
        self.constraint += generation.timings.constraint;
    }

    fn speed(&self) -> f64 {
        self.tokens as f64 / self.total.as_secs_f64()
    }

    fn share(&self) -> f64 {
        self.constraint.div_duration_f64(self.total)
    }

    /// Decodes `output` in a plain loop, with a grammar sampler at the head of each step.
    fn replay(
        &mut self,
        model: &Model,
        grammar: &Peer,
        prompt: &[TokenId],
        output: &[TokenId],
    ) -> Result<()> {
        let params = LlamaContextParams::default().with_n_threads(1).with_n_threads_batch(1);
        let mut context = interop::llama_model(model).new_context(interop::backend(), params)?;
        let convert =
            |tokens: &[TokenId]| tokens.iter().map(|&id| LlamaToken(id as i32)).collect::<Vec<_>>();
        context.decode(&mut LlamaBatch::get_one(&convert(prompt))?)?;
        let (mut grammar, start) = (grammar.clone(), Instant::now());
        for token in convert(output) {
            let mut candidates = context.token_data_array_ith(-1);
            let unconstrained = candidates.sample_token_greedy();
            let masking = Instant::now();
            grammar.mask_and_accept(&mut candidates, unconstrained, token)?;
            self.constraint += masking.elapsed();
            assert!(candidates.data[token.0 as usize].logit().is_finite(), "the grammars disagree");
            candidates.sample_token_greedy();
            context.decode(&mut LlamaBatch::get_one(&[token])?)?;
        }
        self.total += start.elapsed();
        self.tokens += output.len();
        Ok(())
    }
}

/// Without overlap and with it, on masks that are slow enough to be given a thread.
fn slow_masks(model: &Model) -> Result<[Tally; 2]> {
    let grammar = Grammar::builtin("yaml")?;
    let mut tallies = [Tally::default(), Tally::default()];
    for prompt in PROMPTS {
        let request = Request::prompt(prompt.replace("JSON", "YAML")).sampling(Sampling::greedy());
        let request = request.grammar(&grammar).engine(Engine::Llguidance);
        let request = request.draft(Draft::Off).fast_forward(false).steer(false).max_tokens(64);
        for (overlap, tally) in [false, true].into_iter().zip(&mut tallies) {
            let builder = Generator::builder(model).threads(1).context_size(512).overlap(overlap);
            let generation = builder.build()?.generate(request.clone())?;
            tally.add(&generation, generation.timings.generation);
        }
    }
    Ok(tallies)
}

/// A generator on a model of its own, whose vocabulary is indexed and whose caches are empty.
fn fresh_generator() -> Result<Generator> {
    let model = Model::load(support::model_path())?;
    Matcher::new(model.vocabulary(), &Grammar::regex("")?)?;
    Ok(Generator::builder(&model).threads(1).context_size(512).build()?)
}

fn main() -> Result<()> {
    let model = Model::load(support::model_path())?;
    let options = SchemaOptions::default().whitespace(Whitespace::Spaced);
    let grammar = Grammar::builder().schema_options(options).json_schema(&schema())?;
    // Each of our rows starts with empty caches, so that none replays what another has worked out.
    let (mut generator, mut forwarding) = (fresh_generator()?, fresh_generator()?);
    let own_caches = model.vocabulary().with_cache_limit(model.vocabulary().cache_limit());
    let in_chain = interop::mask_sampler(Matcher::new(&own_caches, &grammar)?).0;
    let built_in = LlamaSampler::grammar(interop::llama_model(&model), &gbnf(), "root")?;
    let mut peers = [
        ("tokenmask, in a chain", Peer::Sampler(in_chain)),
        ("llguidance", Peer::llguidance(model.vocabulary())?),
        ("llama.cpp, all tokens", Peer::Sampler(built_in.clone())),
        ("llama.cpp, sampled first", Peer::SampledFirst(built_in)),
    ]
    .map(|(name, peer)| (name, peer, Tally::default()));

    let [mut free, mut masked, mut forwarded] = [(); 3].map(|()| Tally::default());
    for prompt in PROMPTS {
        let request = Request::prompt(prompt).sampling(Sampling::greedy()).draft(Draft::Off);
        let plain = generator.generate(request.clone().grammar(&grammar).fast_forward(false))?;
        masked.add(&plain, plain.timings.generation);
        // With the prompt already in the context, what counts as its time is the first forced run.
        forwarding.generate(request.clone().max_tokens(1))?;
        let fast = forwarding.generate(request.clone().grammar(&grammar))?;
        forwarded.add(&fast, fast.timings.prompt + fast.timings.generation);
        let unconstrained = generator.generate(request.clone().max_tokens(fast.tokens.len()))?;
        free.add(&unconstrained, unconstrained.timings.prompt + unconstrained.timings.generation);
        for (_, peer, tally) in &mut peers {
            tally.replay(&model, peer, &request.tokenize(&model)?, &plain.tokens)?;
        }
    }

    let [in_turn, overlapped] = slow_masks(&model)?;

    println!("{:26} tokens  tokens/s  grammar µs/token  share of the time", "");
    let ours =
        [("no grammar", &free), ("tokenmask", &masked), ("tokenmask, fast-forward", &forwarded)];
    let peers = peers.iter().map(|(name, _, tally)| (*name, tally));
    let slow = [("slow masks, in turn", &in_turn), ("slow masks, overlapped", &overlapped)];
    for (name, tally) in ours.into_iter().chain(peers).chain(slow) {
        let micros = tally.constraint.as_secs_f64() * 1e6 / tally.tokens as f64;
        println!(
            "{name:26}{:7}{:10.1}{micros:18.1}{:18.2}%",
            tally.tokens,
            tally.speed(),
            tally.share() * 100.0
        );
    }
    if std::env::args().any(|argument| argument == "--json") {
        println!(
            "{}",
            json!({"masked": 1.0 - masked.share(), "fast_forward": forwarded.speed() / free.speed()})
        );
    }
    Ok(())
}
