//! Reasoning before the answer, lazy grammars and choices.

use serde_json::json;
use tokenmask::llama::{Event, Generator, Model, Request, Sampling};
use tokenmask::{ErrorKind, Grammar, Matcher, Reasoning};

use crate::{assert_valid, encode, generator, greedy, model, support, tokenizer, wild};

#[test]
fn reasoning_closes_within_its_budget_and_the_answer_follows() {
    let schema = json!({"type": "object", "properties": {"answer": {"type": "integer"}}, "required": ["answer"]});
    let request = Request::prompt("What is 17 * 23? Think it through.")
        .grammar(&Grammar::json_schema(&schema).unwrap())
        .reasoning(Reasoning::think())
        .reasoning_budget(10)
        .max_tokens(40);
    let mut generator = generator();
    for seed in 0..3 {
        let (mut thought, mut answer) = (String::new(), String::new());
        for (_, event) in generator.batch([request.clone().sampling(wild(seed))]) {
            match event {
                Event::Reasoning(piece) => thought += &piece,
                Event::Text(piece) => answer += &piece,
                Event::Done(result) => {
                    let generation = result.unwrap();
                    assert!(crate::is_closed(&generation));
                    let inner = generation.raw.strip_prefix("<think>").unwrap();
                    let (inner, _) = inner.split_once("</think>\n\n").unwrap();
                    assert_eq!(
                        (&*generation.reasoning.unwrap(), &*thought),
                        (inner.trim(), inner.trim())
                    );
                    assert!((5..=14).contains(&encode(model(), inner).len()), "{inner:?}");
                    assert_eq!(generation.text, answer);
                }
                _ => {}
            }
        }
        assert_valid(&schema, &answer);
    }
    assert_eq!(generator.generate(request.max_tokens(8)).unwrap_err().kind(), ErrorKind::Budget);
}

#[test]
fn reasoning_that_the_template_opened_is_closed_before_a_lark_answer() {
    let template = "{{ messages[0].content }}\n<think>\n";
    let model = Model::builder().chat_template(template).load(support::model_path()).unwrap();
    let grammar = Grammar::lark(r#"start: "yes" | "no""#).unwrap();
    let mut generator = Generator::builder(&model).threads(1).context_size(64).build().unwrap();
    let generation =
        generator.generate(greedy("Is ice cold?").grammar(&grammar).max_tokens(20)).unwrap();
    let written = crate::spell(&model, &generation.tokens);
    assert!(!written.starts_with("<think>") && generation.reasoning.is_some());
    assert!(["yes", "no"].contains(&&*generation.text));
    assert!(written.ends_with(&format!("</think>\n\n{}", generation.text)));
}

#[test]
fn markers_that_are_special_tokens_are_matched_as_tokens() {
    let gemma = tokenizer("gemma-4", None);
    assert!(gemma.vocabulary().is_special(encode(&gemma, "<channel|>")[0]));
    let accepts = |grammar: tokenmask::Result<Grammar>, text| {
        let mut matcher = Matcher::new(gemma.vocabulary(), &grammar.unwrap()).unwrap();
        encode(&gemma, text).into_iter().all(|token| matcher.consume(token).is_ok())
            && matcher.is_accepting()
    };
    let answer = Grammar::choice(["yes", "no"]).unwrap();
    let reasoning = Reasoning::new("<|channel>thought\n", "<channel|>");
    let whole = || answer.after_reasoning(&reasoning, gemma.vocabulary());
    assert!(accepts(whole(), "<|channel>thought\nHmm, 2 < 3.<channel|>yes"));
    assert!(!accepts(whole(), "<|channel>thought\na<channel|>maybe"));
    assert!(!accepts(whole(), "<|channel>thought\na<|turn><channel|>yes"));
    assert!(!accepts(whole(), "<|channel>thought\nyes"));
    assert!(accepts(
        answer.after_reasoning(&reasoning.clone().already_open(), gemma.vocabulary()),
        "Hmm.<channel|>no"
    ));

    let lazy = || answer.lazy("<|tool_call>", gemma.vocabulary());
    assert!(accepts(lazy(), "Free text.") && accepts(lazy(), "Free text.<|tool_call>no"));
    assert!(!accepts(lazy(), "Free text.<|tool_call>maybe"));
}

#[test]
fn a_lazy_grammar_starts_inside_the_token_that_ends_its_trigger() {
    // The model writes " is" and " Paris", so the trigger starts in one token and ends in the next.
    let grammar = Grammar::choice(["lermo."]).unwrap().lazy("s Pa", model().vocabulary()).unwrap();
    let mut matcher = Matcher::new(model().vocabulary(), &grammar).unwrap();
    assert_eq!(matcher.validate(&encode(model(), "It is Paris")).unwrap(), 2);
    assert_eq!(
        matcher.validate(&encode(model(), "It is Palermo.")).unwrap(),
        encode(model(), "It is Palermo.").len()
    );

    let grammar =
        Grammar::regex(" [0-9]{3}").unwrap().lazy("France is", model().vocabulary()).unwrap();
    let text = generator()
        .generate(greedy("What is the capital of France?").grammar(&grammar))
        .unwrap()
        .text;
    let number = text.strip_prefix("The capital of France is ").unwrap();
    assert!(number.len() == 3 && number.parse::<u32>().is_ok(), "{text}");
}

#[test]
fn the_model_picks_among_choices() {
    let cities = Grammar::choice([" Rome", " Paris", " Oslo (Norway)"]).unwrap();
    let request =
        Request::raw("The capital of France is").sampling(Sampling::greedy()).grammar(&cities);
    assert_eq!(generator().generate(request).unwrap().text, " Paris");
}
