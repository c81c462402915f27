//! Healing, forced text, reasoning and prefills.

use tokenmask::chat::Message;
use tokenmask::turn::{Finish, Generation, Request, Turn};
use tokenmask::{Grammar, Reasoning};

use crate::model::{CONTEXT_SIZE, Model, encode, greedy, run, start, tokenizer};

/// Its closing marker starts with a line break, as Qwen's does.
const THINKING_TEMPLATE: &str = "{% for m in messages %}<|{{ 'model' if m.role == 'assistant' else 'user' }}|>\n\
    {% if m.reasoning_content %}<think>\n{{ m.reasoning_content }}\n</think>\n\n{% endif %}\
    {{ m.content }}<|end|>{% endfor %}{% if add_generation_prompt %}<|model|>\n{% endif %}";

fn cities() -> Grammar {
    Grammar::choice(["Paris", "Rome"]).unwrap()
}

#[test]
fn the_first_token_may_carry_a_space_or_the_end_of_the_prompt() {
    for (prompt, answer) in [("Capital", " Paris"), ("Capital ", "Paris")] {
        let healed = run(Request::raw(prompt).grammar(&cities()), answer);
        assert_eq!((&*healed.text, healed.tokens), ("Paris", encode(" Paris")));
    }
    let turn = start(Request::raw("Capital ").grammar(&cities()).heal(false));
    assert_eq!(turn.tokens(), encode("Capital "));
}

#[test]
fn forced_text_needs_no_logits() {
    let request =
        Request::prompt("Id?").grammar(&Grammar::regex("id number [0-9] of ten").unwrap());
    let decodes = |request: Request| {
        let mut model = Model::answering(&request, "id number 7 of ten");
        assert_eq!(model.finish(&mut start(greedy(request))).text, "id number 7 of ten");
        model.decodes
    };
    assert_eq!([decodes(request.clone()), decodes(request.fast_forward(false))], [1, 18]);
}

#[test]
fn reasoning_is_closed_at_its_budget_which_overrules_nothing() {
    let request = Request::prompt("Where?").grammar(&cities()).reasoning(Reasoning::think());
    let whole = run(request.clone(), "<think>Not Rome.</think>\n\nParis");
    assert_eq!((whole.reasoning.as_deref(), &*whole.text), (Some("Not Rome."), "Paris"));
    let short = run(request.reasoning_budget(3), "<think>Not Rome.</think>\n\nParis");
    assert_eq!((short.reasoning.as_deref(), short.finish), (Some("Not"), Finish::Stop));
}

#[test]
fn a_prefill_is_continued_and_the_names_of_tokens_in_it_stay_text() {
    let request = Request::messages([Message::user("Hi"), Message::assistant("a <|end|> P")]);
    let request =
        request.prefill(true).grammar(&Grammar::regex(r"a <\|end\|> [A-Z][a-z]+").unwrap());
    let ends =
        request.tokenize(tokenizer()).unwrap().into_iter().filter(|&it| [it] == *encode("<|end|>"));
    assert_eq!((ends.count(), &*run(request, "aris").text), (1, "a <|end|> Paris"));
}

#[test]
fn a_suppressed_token_is_spelled_another_way() {
    let request = greedy(Request::prompt("Where?").grammar(&cities()));
    let tokenizer = tokenizer().clone().suppress_tokens(&encode("Paris"));
    let mut turn = Turn::new(request.clone(), &tokenizer, CONTEXT_SIZE).unwrap();
    let generation = Model::answering(&request, "Paris").finish(&mut turn);
    assert_eq!((&*generation.text, generation.tokens.len()), ("Paris", 5));
}

#[test]
fn reasoning_may_quote_its_closing_token() {
    let thinker = tokenizer().clone().chat_template(THINKING_TEMPLATE, None);
    let spelled = |text: &str| Vec::from_iter(text.bytes().map(u32::from));
    let thought = "</think> is a tag, as is </think>";
    for request in
        [Request::prompt("Where?").grammar(&cities()).think(true), Request::prompt("Where?")]
    {
        let mut turn = Turn::new(request.fast_forward(false), &thinker, CONTEXT_SIZE).unwrap();
        let output = [encode("<think>\n"), spelled(thought), encode("</think>\n\nParis<|end|>")];
        for token in output.concat() {
            if !turn.is_finished() {
                turn.accept(token).unwrap();
            }
        }
        let generation = turn.generation().unwrap();
        assert_eq!((generation.reasoning.as_deref(), &*generation.text), (Some(thought), "Paris"));
    }
}

#[test]
fn a_marker_keeps_its_leading_line_break() {
    let request = Request::prompt("Where?").grammar(&cities());
    let request = request.reasoning(Reasoning::new("", "\nAnswer: "));
    let Generation { reasoning, text, .. } = run(request, "My Answer: Rome?\nAnswer: Paris");
    assert_eq!((reasoning.as_deref(), &*text), (Some("My Answer: Rome?"), "Paris"));
}
