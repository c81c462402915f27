//! Our picker, against the mask followed by llama.cpp's own samplers.

use std::collections::HashMap;

use fastrand::Rng;
use tokenmask::llama::interop::Sampler;
use tokenmask::llama::interop::llama_cpp_2::sampling::LlamaSampler;
use tokenmask::llama::interop::llama_cpp_2::token::LlamaToken;
use tokenmask::llama::interop::llama_cpp_2::token::data::LlamaTokenData;
use tokenmask::llama::interop::llama_cpp_2::token::data_array::LlamaTokenDataArray;
use tokenmask::llama::interop::llama_cpp_2::token::logit_bias::LlamaLogitBias;
use tokenmask::{
    ErrorKind, Grammar, LogProbabilities, Matcher, Picker, Sampling, TokenId, TokenMask, Vocabulary,
};

use crate::{tiny_generator, tiny_model};

/// Not a whole number of blocks, nor of words.
const TOKENS: usize = 20_011;

fn matcher(pattern: &str) -> Matcher {
    let tokens = (0..TOKENS).map(|token| token.to_string());
    let vocabulary = Vocabulary::builder(tokens).end_tokens([0]).build().unwrap();
    Matcher::new(&vocabulary, &Grammar::regex(pattern).unwrap()).unwrap()
}

/// No mask, then nearly all tokens, runs of them, scattered ones, and a handful.
fn masks() -> Vec<Option<TokenMask>> {
    let patterns = [r"\d+", r"1[2-7]\d*", r"[0-37]+", "4[0-2]|20010"];
    let masks = patterns.map(|pattern| Some(matcher(pattern).compute_mask().unwrap().clone()));
    [None].into_iter().chain(masks).collect()
}

fn random_logits(rng: &mut Rng) -> Vec<f32> {
    let spread = [1.0, 3.0, 6.0][rng.usize(..3)];
    // A sum of uniform numbers is roughly normal.
    let mut normal = || (0..4).map(|_| rng.f64() - 0.5).sum::<f64>() as f32 * 1.7;
    (0..TOKENS).map(|_| normal() * spread).collect()
}

/// The same random settings, bias and recent tokens on both sides.
fn random_pair(rng: &mut Rng, logits: &[f32]) -> (Picker, LlamaSampler) {
    let top_k = rng.choice([0, 0, 1, 40, 3000]).unwrap();
    let top_p = rng.choice([1.0, 1.0, 0.95, 0.5, 0.0]).unwrap();
    let min_p = rng.choice([0.0, 0.0, 0.05, 0.7]).unwrap();
    let temperature = rng.choice([0.0, 0.3, 0.8, 1.0, 1.0, 2.5]).unwrap();
    let (repeat, frequency, presence) = rng.choice([(1.0, 0.0, 0.0), (1.3, 0.2, -0.4)]).unwrap();
    let seed = rng.u32(..1000);
    let sampling =
        Sampling::default().top_k(top_k).top_p(top_p).min_p(min_p).temperature(temperature);
    let sampling =
        sampling.repeat_penalty(repeat).frequency_penalty(frequency).presence_penalty(presence);
    let mut picker = Picker::new(&sampling.penalty_window(20).seed(seed)).unwrap();

    let mut likeliest: Vec<_> = (0..TOKENS as TokenId).collect();
    likeliest.sort_by(|&a, &b| logits[b as usize].total_cmp(&logits[a as usize]));
    let mut bias = Vec::new();
    if rng.bool() {
        for (token, by) in
            [(likeliest[1], -3.0), (likeliest[2], f32::NEG_INFINITY), (likeliest[9000], 9.0)]
        {
            picker.set_bias(token, by).unwrap();
            bias.push(LlamaLogitBias::new(LlamaToken(token as i32), by));
        }
    }
    let mut samplers = vec![
        LlamaSampler::logit_bias(TOKENS as i32, &bias),
        LlamaSampler::penalties(TOKENS as i32, 20, repeat, frequency, presence),
    ];
    if temperature == 0.0 {
        samplers.push(LlamaSampler::greedy());
    } else {
        let cuts = [
            LlamaSampler::top_k(top_k as i32),
            LlamaSampler::top_p(top_p, 1),
            LlamaSampler::min_p(min_p, 1),
        ];
        samplers.extend(
            cuts.into_iter().chain([LlamaSampler::temp(temperature), LlamaSampler::dist(seed)]),
        );
    }
    let mut chain = LlamaSampler::chain_simple(samplers);
    for _ in 0..30 {
        let token = likeliest[rng.usize(..25)];
        picker.accept(token);
        chain.accept(LlamaToken(token as i32));
    }
    (picker, chain)
}

fn run_chain(
    chain: &mut LlamaSampler,
    logits: &[f32],
    mask: Option<&TokenMask>,
) -> LlamaTokenDataArray {
    let mut logits = logits.to_vec();
    mask.map_or(Ok(()), |mask| mask.apply(&mut logits)).unwrap();
    let entries =
        (0..).zip(logits).map(|(id, logit)| LlamaTokenData::new(LlamaToken(id), logit, 0.0));
    let mut array = LlamaTokenDataArray::from_iter(entries, false);
    chain.apply(&mut array);
    array
}

#[test]
fn the_candidates_and_the_draws_are_llama_cpps() {
    let (masks, mut rng) = (masks(), Rng::with_seed(1));
    let (mut same_sets, mut same_draws) = (0, 0);
    for (case, mask) in (0..400).zip(masks.iter().cycle()) {
        let (logits, mask) = (random_logits(&mut rng), mask.as_ref());
        let (mut picker, mut chain) = random_pair(&mut rng, &logits);
        let array = run_chain(&mut chain, &logits, mask);
        let drawn = array.selected_token().unwrap().0 as TokenId;
        let mut theirs: HashMap<_, _> =
            array.data.iter().map(|it| (it.id().0 as TokenId, it.p())).collect();
        theirs.retain(|_, probability| *probability > 0.0);
        if theirs.is_empty() {
            theirs.insert(drawn, 1.0);
        }

        let mut ours = picker.candidates(&logits, mask).unwrap();
        ours.retain(|&(_, probability)| probability > 0.0);
        // llama.cpp adds up its probabilities in single precision, so its top-p may end a few tokens off.
        let shared: f32 =
            ours.iter().map(|(token, p)| p.min(theirs.get(token).copied().unwrap_or(0.0))).sum();
        assert!(shared > 0.999, "case {case}: {picker:?} shares only {shared}");
        same_sets += usize::from(
            ours.len() == theirs.len() && ours.iter().all(|it| theirs.contains_key(&it.0)),
        );
        same_draws += usize::from(picker.pick(&logits, mask).unwrap() == drawn);
    }
    assert!(
        same_sets >= 385 && same_draws >= 385,
        "{same_sets} sets and {same_draws} draws of 400"
    );
}

#[test]
fn tokens_come_as_often_as_llama_cpps_probabilities_say() {
    const DRAWS: usize = 3000;
    let (mask, mut rng) = (masks().swap_remove(3).unwrap(), Rng::with_seed(2));
    let logits: Vec<_> =
        (0..TOKENS).map(|_| (rng.f32() * 8.0).powi(2) * rng.f32().powi(8) / 4.0).collect();
    let plain = Sampling::default().top_k(0).top_p(1.0).min_p(0.0).temperature(1.5).seed(1);
    for (sampling, cut) in [
        (plain, LlamaSampler::top_k(0)),
        (plain.top_k(12), LlamaSampler::top_k(12)),
        (plain.top_p(0.97), LlamaSampler::top_p(0.97, 1)),
        (plain.min_p(0.01), LlamaSampler::min_p(0.01, 1)),
    ] {
        let (mut picker, mut counts) = (Picker::new(&sampling).unwrap(), vec![0.0; TOKENS]);
        (0..DRAWS).for_each(|_| counts[picker.pick(&logits, Some(&mask)).unwrap() as usize] += 1.0);
        let mut chain =
            LlamaSampler::chain_simple([cut, LlamaSampler::temp(1.5), LlamaSampler::dist(2)]);
        let (mut seen, mut frequent) = (0.0, 0);
        for entry in
            run_chain(&mut chain, &logits, Some(&mask)).data.iter().filter(|it| it.p() > 0.0)
        {
            let (count, expected) = (counts[entry.id().0 as usize], entry.p() * DRAWS as f32);
            assert!(
                (count - expected).abs() < 4.0 * expected.sqrt() + 3.0,
                "{sampling:?}: {count} of {expected}"
            );
            (seen, frequent) = (seen + count, frequent + usize::from(expected > 30.0));
        }
        assert!(
            seen == DRAWS as f32 && frequent >= 3,
            "{sampling:?}: {seen} draws, {frequent} frequent tokens"
        );
    }
}

#[test]
fn log_probabilities_are_those_of_a_softmax_over_the_allowed_tokens() {
    for mask in masks() {
        let logits = random_logits(&mut Rng::with_seed(3));
        let is_allowed = |&token: &TokenId| mask.as_ref().is_none_or(|mask| mask.is_allowed(token));
        let mut allowed: Vec<_> = (0..TOKENS as TokenId).filter(is_allowed).collect();
        allowed.sort_by(|&a, &b| logits[b as usize].total_cmp(&logits[a as usize]));
        let total: f64 = allowed.iter().map(|&token| f64::from(logits[token as usize]).exp()).sum();

        let step = LogProbabilities::new(&logits, mask.as_ref()).unwrap();
        let likeliest = step.likeliest(20);
        assert!(likeliest.iter().map(|it| it.0).eq(allowed.into_iter().take(20)));
        for (token, log) in likeliest {
            assert!((log - (logits[token as usize] - total.ln() as f32)).abs() < 1e-4);
        }
        assert_eq!(step.of(TOKENS as TokenId + 700), f32::NEG_INFINITY);
        assert_eq!(step.of(0) == f32::NEG_INFINITY, mask.is_some());
    }
}

#[test]
fn odd_logits_never_give_a_refused_token() {
    let plain = Sampling::default().top_k(0).min_p(0.0);
    for sampling in
        [Sampling::greedy(), Sampling::default(), plain, plain.top_p(1.0).temperature(1e-5)]
    {
        let pick = |base: f32, others: &[(usize, f32)]| {
            let mut logits = vec![base; TOKENS + 5];
            others.iter().for_each(|&(token, logit)| logits[token] = logit);
            let mut picker = Picker::new(&sampling).unwrap();
            picker.set_bias(7, 1e30).unwrap();
            let mut sampler = Sampler::with_picker(matcher("4[0-2]"), picker);
            sampler.sample_logits(&logits).map(|token| token.0).map_err(|error| error.kind())
        };
        assert_eq!(
            pick(f32::NEG_INFINITY, &[(7, 1.0), (TOKENS + 1, 1.0)]),
            Err(ErrorKind::Sampling)
        );
        assert_eq!(pick(0.0, &[(41, f32::NAN)]), Err(ErrorKind::Sampling));
        assert_eq!(pick(f32::MIN, &[(41, f32::MAX), (7, f32::NAN), (8, f32::INFINITY)]), Ok(41));
        assert_eq!(pick(f32::MAX, &[(42, f32::INFINITY)]), Ok(42));
    }
}

#[test]
fn a_requests_bias_works_with_our_picker_and_with_llama_cpps_samplers() {
    for name in ["full", "recommending-mirostat"] {
        let model = tiny_model(name);
        let mut generator = tiny_generator(&model).build().unwrap();
        let token = |text| model.vocabulary().token_named(text).unwrap();
        let mut text = |bias: &[(TokenId, f32)]| {
            let request =
                generator.prompt("Go.").grammar(&Grammar::regex("[x-z]{6}").unwrap()).heal(false);
            let request =
                bias.iter().fold(request, |request, &(token, by)| request.logit_bias(token, by));
            request.generate().map(|generation| generation.text).map_err(|error| error.kind())
        };
        assert_eq!(text(&[(token("y"), 50.0), (token("q"), 99.0)]).unwrap(), "yyyyyy");
        let banned =
            [(token("y"), 50.0), (token("x"), f32::NEG_INFINITY), (token("y"), f32::NEG_INFINITY)];
        assert_eq!(text(&banned).unwrap(), "zzzzzz");
        assert_eq!(text(&[(1 << 20, 1.0)]), Err(ErrorKind::InvalidArgument));
        assert_eq!(text(&[(token("x"), f32::NAN)]), Err(ErrorKind::InvalidArgument));
    }
}
