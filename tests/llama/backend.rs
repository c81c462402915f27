//! The mask inside llama.cpp's graph, on the CPU backend.

use serde_json::json;
use tokenmask::llama::interop::llama_cpp_2::sampling::LlamaSampler;
use tokenmask::llama::interop::{self, BackendMask};
use tokenmask::llama::{Request, Sampling};
use tokenmask::{ErrorKind, Grammar};

use crate::{
    assert_valid, builder, context_params, decode, encode, generator, greedy, matcher, model,
    run_all, wild,
};

/// Its first draw is so near 1 that it lies past the rounded sum of the probabilities.
const OVERSHOOTING_SEED: u32 = 317_724;

#[test]
fn greedy_in_the_graph_equals_greedy_on_the_host() {
    let schema = json!({"type": "array", "items": {"type": "string", "maxLength": 12}, "minItems": 2, "maxItems": 3});
    let grammar = Grammar::json_schema(&schema).unwrap();
    let mut in_graph = builder().backend_sampling(Sampling::greedy()).build().unwrap();
    let mut on_host = generator();
    for request in [
        Request::prompt("List three fruits.").grammar(&grammar),
        Request::prompt("Say hello.").max_tokens(6),
    ] {
        let expected = on_host.generate(request.clone().sampling(Sampling::greedy())).unwrap();
        assert_eq!(in_graph.generate(request).unwrap().tokens, expected.tokens);
    }
    assert_eq!(in_graph.generate(greedy("a")).unwrap_err().kind(), ErrorKind::InvalidArgument);
}

#[test]
fn each_sequence_has_its_own_mask() {
    let schemas = [
        json!({"type": "boolean"}),
        json!({"type": "string", "maxLength": 9}),
        json!({"type": "array", "items": {"type": "integer"}}),
    ];
    for sampling in [wild(1), Sampling::default().seed(1)] {
        let mut generator = builder().parallel(3).backend_sampling(sampling).build().unwrap();
        let request = |schema| {
            Request::prompt("Write JSON.")
                .grammar(&Grammar::json_schema(schema).unwrap())
                .max_tokens(12)
        };
        for (schema, result) in
            schemas.iter().zip(run_all(&mut generator, schemas.iter().map(request)))
        {
            assert_valid(schema, &result.unwrap().text);
        }
    }
}

#[test]
fn a_draw_past_the_sum_never_gets_out() {
    let (prompt, source) = ("The capital of France is", "root ::= [A-Z ] [a-z]*");
    let (mask, input) = BackendMask::new();
    let chain = LlamaSampler::chain_simple([
        mask,
        LlamaSampler::temp(1.5),
        LlamaSampler::dist(OVERSHOOTING_SEED),
    ]);
    let llama = interop::llama_model(model());
    let mut context = llama
        .new_context_with_samplers(interop::backend(), context_params(), [(0, chain)])
        .unwrap();
    input.set(matcher(source).compute_mask().unwrap());
    decode(&mut context, &encode(model(), prompt), 1);
    assert_eq!(context.sampled_token_ith(-1).unwrap().0 as usize, model().vocabulary().len() - 1);
    assert_eq!(input.sampled(&context, -1).unwrap_err().kind(), ErrorKind::Sampling);

    let mut generator = builder().backend_sampling(wild(OVERSHOOTING_SEED)).build().unwrap();
    let request = Request::raw(prompt).grammar(&Grammar::gbnf(source).unwrap()).max_tokens(3);
    assert!(crate::is_closed(&generator.generate(request).unwrap()));
}
