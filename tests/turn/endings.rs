//! How a turn ends, and what it refuses.

use serde_json::json;
use tokenmask::turn::{Finish, Generation, Request, Turn};
use tokenmask::{ErrorKind, Grammar, Reasoning, ToolChoice, Tools};

use crate::model::{CONTEXT_SIZE, Model, encode, greedy, run, start, summary, tokenizer};

const ANSWER: &str = r#"{"name": "Ann Lee", "city": "Paris"}"#;

pub fn person() -> Request {
    let properties = json!({"name": {"type": "string"}, "city": {"type": "string"}});
    let schema = json!({"type": "object", "properties": properties, "required": ["name", "city"]});
    Request::prompt("Who?").grammar(&Grammar::json_schema(&schema).unwrap())
}

pub fn tools(choice: ToolChoice) -> Request {
    let parameters = json!({"properties": {"city": {"type": "string"}}, "required": ["city"]});
    let tools = Tools::from_json(&json!([{"name": "go", "parameters": parameters}])).unwrap();
    Request::prompt("Go.").tools(&tools.choice(choice))
}

pub const CALL: &str =
    "<tool_call>\n{\"name\": \"go\", \"arguments\": {\"city\": \"Santiago\"}}\n</tool_call>";

#[test]
fn an_output_stops_if_it_is_the_models_own_and_is_otherwise_overruled() {
    let (mut overruled, needed) = (0, encode(ANSWER).len());
    for budget in 0..=needed + 8 {
        let request = greedy(person().max_tokens(budget));
        let Ok(mut turn) = Turn::new(request.clone(), tokenizer(), CONTEXT_SIZE) else { continue };
        let Generation { text, finish, overruled_at, tokens, .. } =
            Model::answering(&request, ANSWER).finish(&mut turn);
        assert!(
            tokens.len() <= budget
                && text.parse::<serde_json::Value>().unwrap()["city"].is_string()
        );
        // The ending that a budget plans for is not always the shortest, so it may need a few tokens more.
        if text == ANSWER || budget == needed + 8 {
            assert_eq!((&*text, finish, overruled_at), (ANSWER, Finish::Stop, None));
        } else {
            assert!(
                finish == Finish::Overruled && ANSWER.starts_with(&text[..overruled_at.unwrap()])
            );
            overruled += 1;
        }
    }
    assert!(overruled >= 5, "{overruled}");
}

#[test]
fn an_overruled_call_is_kept_but_is_no_success() {
    let request = tools(ToolChoice::Required);
    let whole = run(request.clone(), CALL);
    assert!(whole.finish == Finish::Stop && whole.tool_calls[0].arguments["city"] == "Santiago");
    let short = run(request.max_tokens(whole.tokens.len() - 6), CALL);
    let city = short.tool_calls[0].arguments["city"].as_str().unwrap();
    assert!(short.finish == Finish::Overruled && city != "Santiago", "{short:?}");
}

#[test]
fn free_text_is_cut_off_unless_the_budget_has_kept_a_call_from_it() {
    for request in [Request::prompt("Go."), tools(ToolChoice::Auto)] {
        let cut = run(request.max_tokens(4), "Far away");
        assert_eq!((&*cut.text, cut.finish), ("Far ", Finish::Length));
    }
    assert_eq!(run(tools(ToolChoice::Auto).max_tokens(14), CALL).finish, Finish::Overruled);
    assert_eq!(run(person().max_tokens(4).steer(false), ANSWER).finish, Finish::Length);
}

#[test]
fn a_stop_string_ends_the_text_and_is_judged_by_the_grammar() {
    let stopped = |request: Request| {
        let generation = run(request.stop(", t"), "one, two");
        assert_eq!((&*generation.text, generation.stop_string.as_deref()), ("one", Some(", t")));
        generation.finish
    };
    let with = |pattern| Request::prompt("Count.").grammar(&Grammar::regex(pattern).unwrap());
    let finishes = [Request::prompt("Count."), with("one(, two)?"), with("one, two")].map(stopped);
    assert_eq!(finishes, [Finish::Stop, Finish::Stop, Finish::StopString]);
}

#[test]
fn every_refusal_comes_before_the_first_logits() {
    let refusals = [
        (person().max_tokens(2), CONTEXT_SIZE, ErrorKind::Budget),
        (person(), 12, ErrorKind::ContextFull),
        (Request::raw("abc"), 3, ErrorKind::ContextFull),
        (person().stop(""), CONTEXT_SIZE, ErrorKind::InvalidArgument),
        (person().logit_bias(9999, 1.0), CONTEXT_SIZE, ErrorKind::InvalidArgument),
        (Request::tokens([1, 9999]), CONTEXT_SIZE, ErrorKind::InvalidArgument),
        (Request::tokens([]), CONTEXT_SIZE, ErrorKind::InvalidArgument),
    ];
    for (request, context_size, kind) in refusals {
        assert_eq!(Turn::new(request, tokenizer(), context_size).unwrap_err().kind(), kind);
    }
}

#[test]
fn misuse_is_an_error_that_changes_nothing() {
    let (mut turn, mut model) = (start(greedy(person())), Model::answering(&person(), ANSWER));
    let logits = model.logits(turn.tokens());
    assert!(turn.feed(&[&logits, &logits]).is_err() && turn.feed(&[&logits[..9]]).is_err());
    assert_eq!(turn.accept(b'x'.into()).unwrap_err().kind(), ErrorKind::TokenRefused);
    assert!(turn.accept(9999).is_err() && turn.generation().unwrap().finish == Finish::Cancelled);
    assert_eq!(model.finish(&mut turn).text, ANSWER);
    assert!(turn.feed(&[&logits]).is_err() && turn.generation().unwrap().finish == Finish::Stop);
}

#[test]
fn an_engine_that_samples_by_itself_gets_the_same_result() {
    let request = greedy(person().max_tokens(14));
    let (mut turn, model) = (start(request.clone()), Model::answering(&request, ANSWER));
    while !turn.is_finished() {
        let logits = model.logits(turn.tokens());
        let best = |mask: &tokenmask::TokenMask| {
            mask.iter().max_by(|&a, &b| logits[a as usize].total_cmp(&logits[b as usize]))
        };
        if let Some(mask) = turn.mask_before_budget().unwrap() {
            turn.overrules(best(&mask).unwrap()).unwrap();
        }
        let token = best(&turn.mask().unwrap().unwrap());
        turn.accept(token.unwrap()).unwrap();
    }
    let fed = run(request, ANSWER);
    assert!(
        fed.finish == Finish::Overruled && summary(&turn.generation().unwrap()) == summary(&fed)
    );
}

#[test]
fn a_result_that_version_0_2_saved_as_stopped_reads_as_overruled() {
    let saved = |at: &str| {
        let text =
            format!(r#"{{"text": "2", "finish": "stop", "steered": true, "overruled_at": {at}}}"#);
        serde_json::from_str::<Generation>(&text).unwrap().finish
    };
    assert_eq!([saved("1"), saved("null")], [Finish::Overruled, Finish::Stop]);
}

#[test]
fn the_budget_that_a_refusal_suggests_works() {
    let item = json!({"type": ["string", "null"]});
    let properties = json!({
        "id": {"type": "string", "format": "uuid"},
        "any": {"type": "array", "items": item, "minItems": 2, "uniqueItems": true},
        "one": {"enum": ["Paris", "Dijon", "Nancy"]},
    });
    let parameters = json!({"properties": properties, "required": ["id", "any", "one"]});
    let tools = Tools::from_json(&json!([{"name": "f", "parameters": parameters}])).unwrap();
    let call = Request::prompt("Go.").tools(&tools.choice(ToolChoice::Required));
    for request in [call, person()] {
        let reasoned = request.clone().reasoning(Reasoning::think()).reasoning_budget(1000);
        for request in [reasoned, request.clone().think(true), request] {
            let error = Turn::new(request.clone().max_tokens(1), tokenizer(), CONTEXT_SIZE);
            let hint = error.unwrap_err().hint().unwrap().to_owned();
            let least: usize = hint.split(' ').find_map(|word| word.parse().ok()).unwrap();
            for budget in [least, least + 1, least + 9] {
                let generation =
                    Model::noise().finish(&mut start(request.clone().max_tokens(budget)));
                assert!(matches!(generation.finish, Finish::Stop | Finish::Overruled));
                assert!(generation.tokens.len() <= budget);
            }
        }
    }
}

/// Each of these bytes comes back in the second prompt as the three of U+FFFD.
#[test]
fn thinking_first_leaves_room_for_the_answer_however_it_is_tokenised() {
    let mut turn = start(person().think(true).reasoning_budget(900));
    (0..900).for_each(|_| turn.accept(0x80).unwrap());
    let generation = Model::noise().finish(&mut turn);
    assert!(serde_json::from_str::<serde_json::Value>(&generation.text).is_ok());
}
