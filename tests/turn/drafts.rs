//! A turn's own guesses. They must save decodes, and change nothing else.

use serde_json::json;
use tokenmask::turn::{Draft, Request};
use tokenmask::{Grammar, Sampling};

use crate::branches::requests;
use crate::model::{Model, greedy, start, summary};

const TEXT: &str = "Wilhelmina Vandersloot flew from Ouagadougou to Thiruvananthapuram.";

fn trip() -> Request {
    let (text, day) = (json!({"type": "string"}), json!({"type": "integer", "maximum": 31}));
    let fields = json!({"traveller": text, "origin": text, "destination": text, "day": day});
    let schema = json!({"type": "object", "properties": fields});
    Request::prompt(TEXT).grammar(&Grammar::json_schema(&schema).unwrap()).max_tokens(200)
}

fn answer(origin: &str, day: &str) -> String {
    format!(
        "{{\n  \"traveller\": \"Wilhelmina Vandersloot\",\n  \"origin\": \"{origin}\",\n  \
         \"destination\": \"Thiruvananthapuram\",\n  \"day\": {day}\n}}"
    )
}

/// Runs a request with no guesses and with some, and gives the decodes of each.
fn compare(request: Request, model: &mut Model, most: usize) -> [usize; 2] {
    let begun = start(request);
    let [plain, guessed] = [None, Some(most)].map(|most| {
        let (mut turn, before, mut events) = (begun.clone(), model.decodes, Vec::new());
        while !turn.is_finished() {
            assert!(most.is_none_or(|most| turn.guess(most) <= most));
            model.step(&mut turn);
            events.extend(turn.events());
        }
        (summary(&turn.generation().unwrap()), format!("{events:?}"), model.decodes - before)
    });
    assert_eq!((plain.0, plain.1), (guessed.0, guessed.1));
    [plain.2, guessed.2]
}

/// Equal results for every seed are an equal distribution.
#[test]
fn guesses_change_no_result_under_any_sampling() {
    let warm = Sampling::default().temperature(1.0);
    let settings = [
        Sampling::greedy(),
        warm,
        warm.temperature(1.7).top_k(0).top_p(1.0).min_p(0.0),
        warm.top_k(2).top_p(0.7),
        warm.repeat_penalty(1.3).presence_penalty(0.5),
    ];
    // The last two are repaired or overruled.
    let answers = [("Ouagadougou", "3"), ("Ouagadou", "12"), ("Rome", "\"3\""), ("Paris", "45")];
    let answers = answers.map(|(origin, day)| answer(origin, day));
    let answers = answers.each_ref().map(|it| (it.as_str(), 0.25));
    let (mut plain, mut guessed) = (0, 0);
    for (seed, sampling) in (0..10).zip(settings.iter().cycle()) {
        let trips =
            [trip(), trip().confidence(true), trip().log_probabilities(2), trip().max_tokens(70)];
        let trips = trips.map(|request| (request.clone(), Model::weighing(&request, &answers)));
        for (request, mut model) in requests().into_iter().chain(trips) {
            let [before, after] =
                compare(request.sampling(sampling.seed(seed)), &mut model, 3 + seed as usize);
            (plain, guessed) = (plain + before, guessed + after);
        }
    }
    assert!(guessed * 4 < plain * 3, "{guessed} decodes against {plain}");
}

#[test]
fn keys_layout_and_copied_values_are_guessed() {
    let mut model = Model::answering(&trip(), &answer("Ouagadougou", "3"));
    let [plain, guessed] = compare(greedy(trip()), &mut model, 16);
    assert!(guessed * 3 < plain, "{guessed} decodes against {plain}");

    let request = Request::prompt(format!("Repeat: {TEXT}"));
    let [plain, guessed] =
        compare(greedy(request.clone()), &mut Model::answering(&request, TEXT), 16);
    assert!(guessed * 3 < plain, "{guessed} decodes against {plain}");
}

#[test]
fn a_setting_is_auto_off_or_a_small_number() {
    let parsed = ["auto", "off", "0", "32", "33", "-1", "on"].map(|it| it.parse().ok());
    let known = [Draft::Auto, Draft::Off, Draft::Off, Draft::Tokens(32)].map(Some);
    assert_eq!((&parsed[..4], &parsed[4..]), (&known[..], &[None; 3][..]));
}
