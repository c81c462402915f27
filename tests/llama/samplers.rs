//! The two routes into a user's own loop: `Sampler`, and the mask inside a chain.

use tokenmask::ErrorKind;
use tokenmask::llama::interop::llama_cpp_2::llama_backend::LlamaBackend;
use tokenmask::llama::interop::llama_cpp_2::sampling::LlamaSampler;
use tokenmask::llama::interop::llama_cpp_2::token::LlamaToken;
use tokenmask::llama::interop::llama_cpp_2::token::data::LlamaTokenData;
use tokenmask::llama::interop::llama_cpp_2::token::data_array::LlamaTokenDataArray;
use tokenmask::llama::interop::llama_cpp_2::token::logit_bias::LlamaLogitBias;
use tokenmask::llama::interop::{MaskHandle, Sampler, mask_sampler};

use crate::{context, decode, encode, matcher, model};

const CAPITALS: &str = "%llguidance {}\nstart: /[A-Z ]*/";

fn token(text: &str) -> LlamaToken {
    LlamaToken(model().vocabulary().token_named(text).unwrap() as i32)
}

fn is_end(token: LlamaToken) -> bool {
    model().vocabulary().end_tokens().contains(&(token.0 as u32))
}

fn logits(base: f32, peaks: &[(LlamaToken, f32)]) -> Vec<f32> {
    let mut logits = vec![base; model().vocabulary().len()];
    peaks.iter().for_each(|&(token, logit)| logits[token.0 as usize] = logit);
    logits
}

fn candidates(logits: &[f32]) -> LlamaTokenDataArray {
    let entries =
        (0..).zip(logits).map(|(id, &logit)| LlamaTokenData::new(LlamaToken(id), logit, 0.0));
    LlamaTokenDataArray::from_iter(entries, false)
}

fn chain<const N: usize>(source: &str, rest: [LlamaSampler; N]) -> (LlamaSampler, MaskHandle) {
    let (mask, handle) = mask_sampler(matcher(source));
    (LlamaSampler::chain_simple([mask].into_iter().chain(rest)), handle)
}

/// What `LlamaSampler::sample` does, on logits of our choosing.
fn sample(chain: &mut LlamaSampler, logits: &[f32]) -> LlamaToken {
    let token = candidates(logits).with_sampler(chain).selected_token().unwrap();
    chain.accept(token);
    token
}

fn bias(token: LlamaToken, by: f32) -> LlamaSampler {
    LlamaSampler::logit_bias(model().vocabulary().len() as i32, &[LlamaLogitBias::new(token, by)])
}

#[test]
fn both_routes_give_a_and_then_an_end_token() {
    let mut context = context();
    let mut sampler = Sampler::new(matcher(r#"root ::= "a""#), [LlamaSampler::greedy()]);
    let (mut chain, handle) = chain(r#"root ::= "a""#, [LlamaSampler::greedy()]);
    decode(&mut context, &encode(model(), "The capital of France is"), 1);
    assert_eq!(
        [sampler.sample(&context, -1).unwrap(), chain.sample(&context, -1)],
        [token("a"); 2]
    );
    decode(&mut context, &encode(model(), "a"), 1);
    assert!(is_end(sampler.sample(&context, -1).unwrap()) && is_end(chain.sample(&context, -1)));
    handle.check().unwrap();
    assert!(
        sampler.matcher().is_finished() && handle.with_matcher(|matcher| matcher.is_finished())
    );
    assert_eq!(sampler.sample(&context, 7).unwrap_err().kind(), ErrorKind::InvalidArgument);
}

#[test]
fn both_routes_draw_the_same_tokens() {
    let rest = || {
        let penalties =
            LlamaSampler::penalties(model().vocabulary().len() as i32, 64, 1.3, 0.1, 0.1);
        let cuts =
            [LlamaSampler::top_k(50), LlamaSampler::top_p(0.98, 1), LlamaSampler::min_p(0.001, 1)];
        [
            penalties,
            LlamaSampler::chain_simple(cuts),
            LlamaSampler::temp(1.2),
            LlamaSampler::dist(7),
        ]
    };
    let source = r#"root ::= [a-z ]{150}"#;
    let (mut sampler, (mut chain, handle)) =
        (Sampler::new(matcher(source), rest()), chain(source, rest()));
    let (mut context, mut next) = (context(), encode(model(), "Once upon a time"));
    for _ in 0..16 {
        decode(&mut context, &next, 1);
        let token = sampler.sample(&context, -1).unwrap();
        assert_eq!(chain.sample(&context, -1), token);
        next = vec![token.0 as u32];
    }
    handle.check().unwrap();
}

#[test]
fn one_hot_logits_spell_a_sentence_in_capitals() {
    let (mut chain, handle) = chain(CAPITALS, [LlamaSampler::dist(42)]);
    for id in encode(model(), "THE QUICK BROWN FOX JUMPS") {
        let wanted = LlamaToken(id as i32);
        assert_eq!(sample(&mut chain, &logits(0.0, &[(wanted, 100.0)])), wanted);
    }
    for &end in model().vocabulary().end_tokens() {
        let end = LlamaToken(end as i32);
        assert_eq!(sample(&mut chain.clone(), &logits(0.0, &[(end, 100.0)])), end);
    }
    handle.check().unwrap();
}

#[test]
fn a_forbidden_top_token_is_never_picked() {
    let logits = logits(0.0, &[(token("a"), 100.0), (token("B"), 50.0)]);
    let rest = || [LlamaSampler::top_k(1), LlamaSampler::dist(42)];
    assert_eq!(sample(&mut chain(CAPITALS, rest()).0, &logits), token("B"));
    assert_eq!(sample(&mut chain(CAPITALS, [LlamaSampler::dist(42)]).0, &logits), token("B"));
    assert_eq!(Sampler::new(matcher(CAPITALS), rest()).sample_logits(&logits).unwrap(), token("B"));
}

#[test]
fn a_sorted_and_shortened_array_is_masked_by_id() {
    let logits = logits(0.0, &[(token("a"), 3.0), (token("B"), 2.0), (token("c"), 1.0)]);
    let top = || candidates(&logits).with_sampler(&mut LlamaSampler::top_k(3));
    let mut masked = top();
    assert!(masked.sorted);
    masked.apply_sampler(&mut mask_sampler(matcher(CAPITALS)).0);
    let left: Vec<_> = masked.data.iter().map(LlamaTokenData::logit).collect();
    assert_eq!((left, masked.sorted), (vec![f32::NEG_INFINITY, 2.0, f32::NEG_INFINITY], false));

    let (mut chain, handle) = chain(r#"root ::= "z""#, [LlamaSampler::greedy()]);
    assert!(is_end(top().with_sampler(&mut chain).selected_token().unwrap()));
    assert_eq!(handle.check().unwrap_err().kind(), ErrorKind::Sampling);
}

#[test]
fn a_second_accept_is_an_error_even_where_the_grammar_allows_it() {
    let wants_a = logits(0.0, &[(token("a"), 9.0)]);
    for source in [r#"root ::= "a""#, r#"root ::= "a"+"#] {
        let (mut chain, handle) = chain(source, [LlamaSampler::greedy()]);
        let sampled = sample(&mut chain, &wants_a);
        chain.accept(sampled);
        assert!(handle.check().unwrap_err().message().contains("accepted twice"));
        assert!(is_end(sample(&mut chain, &wants_a)));

        chain.reset();
        assert_eq!(sample(&mut chain, &wants_a), token("a"));
        handle.check().unwrap();
    }
}

#[test]
fn accepting_prompt_tokens_or_ids_out_of_range_ends_the_output() {
    for bad in [token("a"), LlamaToken(-1), LlamaToken(i32::MAX)] {
        let (mut chain, handle) = chain(r#"root ::= "B""#, [LlamaSampler::dist(1)]);
        chain.accept(bad);
        assert!(handle.check().is_err());
        assert!(is_end(sample(&mut chain, &logits(0.0, &[(token("B"), 99.0)]))));
    }
}

#[test]
fn clones_are_independent_but_report_to_the_handle() {
    let (mut original, handle) = chain(r#"root ::= "a" "1""#, [LlamaSampler::greedy()]);
    let mut clone = original.clone();
    let flat = logits(0.0, &[(token("a"), 1.0)]);
    assert_eq!([sample(&mut original, &flat), sample(&mut clone, &flat)], [token("a"); 2]);
    clone.accept(token("b"));
    assert_eq!(handle.check().unwrap_err().kind(), ErrorKind::TokenRefused);
    assert_eq!(sample(&mut original, &flat), token("1"));
    drop(clone);
    handle.check().unwrap();
}

#[test]
fn an_infinite_bias_after_the_mask_is_caught() {
    let rest = || [bias(token("a"), f32::INFINITY), LlamaSampler::greedy()];
    let logits = logits(0.0, &[(token("B"), 1.0)]);
    assert_eq!(Sampler::new(matcher(CAPITALS), rest()).sample_logits(&logits).unwrap(), token("B"));

    // −∞ + ∞ is NaN, which `greedy` keeps if it meets it first.
    let first = LlamaToken(0);
    let (mut chain, handle) =
        chain(r#"root ::= "B""#, [bias(first, f32::INFINITY), LlamaSampler::greedy()]);
    assert_eq!(sample(&mut chain, &logits), first);
    assert_eq!(handle.check().unwrap_err().kind(), ErrorKind::TokenRefused);
}

#[test]
fn unusable_logits_are_errors_that_change_nothing() {
    let source = r#"root ::= "B" | "C""#;
    let mut sampler = Sampler::new(matcher(source), [LlamaSampler::dist(1)]);
    for unusable in [
        logits(f32::NEG_INFINITY, &[(token("a"), 1.0)]),
        logits(f32::NAN, &[]),
        logits(0.0, &[(token("C"), f32::NAN)]),
    ] {
        assert_eq!(sampler.sample_logits(&unusable).unwrap_err().kind(), ErrorKind::Sampling);
        let (mut chain, handle) = chain(source, [LlamaSampler::dist(1)]);
        assert!(is_end(sample(&mut chain, &unusable)));
        assert_eq!(handle.check().unwrap_err().kind(), ErrorKind::Sampling);
    }
    assert_eq!(sampler.sample_logits(&[0.0; 10]).unwrap_err().kind(), ErrorKind::InvalidArgument);
    let only_refused_are_nan = logits(f32::NAN, &[(token("B"), f32::INFINITY), (token("C"), 5.0)]);
    assert_eq!(sampler.sample_logits(&only_refused_are_nan).unwrap(), token("B"));
}

#[test]
fn logits_padded_past_the_vocabulary_are_refused() {
    let mut padded = logits(0.0, &[(token("B"), 1.0)]);
    padded.resize(padded.len() + 5000, 9.0);
    let mut sampler = Sampler::new(matcher(CAPITALS), [LlamaSampler::greedy()]);
    assert_eq!(sampler.sample_logits(&padded).unwrap(), token("B"));
}

#[test]
fn a_chain_that_selects_nothing_is_an_error() {
    let error =
        Sampler::new(matcher(CAPITALS), [LlamaSampler::top_k(5)]).sample_logits(&logits(0.0, &[]));
    assert!(error.unwrap_err().message().contains("selected no token"));
}

#[test]
fn a_draft_stands_as_far_as_the_model_agrees() {
    let (prompt, draft) =
        (encode(model(), "one, two, three"), encode(model(), ", four, nine, ten"));
    let mut context = context();
    decode(&mut context, &[&prompt[..], &draft].concat(), draft.len() + 1);
    let mut sampler = Sampler::new(matcher(r#"root ::= (", " [a-z]+)+"#), [LlamaSampler::greedy()]);
    assert_eq!(sampler.matcher_mut().validate(&encode(model(), ", four; five")).unwrap(), 2);

    let draft: Vec<_> = draft.into_iter().map(|id| LlamaToken(id as i32)).collect();
    let kept = sampler.sample_draft(&context, prompt.len() as i32 - 1, &draft).unwrap();
    assert_eq!(kept, [",", " four", ",", " five"].map(token));
    assert_eq!(sampler.matcher().tokens().len(), 4);
}

#[test]
fn a_program_can_still_initialise_the_backend_itself() {
    model();
    std::mem::forget(LlamaBackend::init().unwrap());
}
