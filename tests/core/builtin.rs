//! The ready grammars.

use std::path::Path;

use fastrand::Rng;
use serde_json::Value;
use tokenmask::{Engine, Grammar};

use crate::walks::*;

#[test]
fn each_passes_its_case_file_and_can_be_finished_from_anywhere() {
    let files = std::fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("grammars")).unwrap();
    let sources =
        files.map(|file| file.unwrap().path()).filter(|path| path.extension().unwrap() != "jsonl");
    let vocabulary = json_vocabulary();
    let mut count = 0;
    for source in sources {
        let name = source.file_stem().unwrap().to_str().unwrap();
        let grammar = Grammar::builtin(name).unwrap();
        let case: Value =
            serde_json::from_slice(&std::fs::read(source.with_extension("cases.jsonl")).unwrap())
                .unwrap();
        for (field, expected) in [("accept", true), ("reject", false)] {
            for text in case[field].as_array().unwrap() {
                assert_eq!(matches(&grammar, text.as_str().unwrap()), expected, "{name}: {text}");
            }
        }
        for seed in 0..5 {
            assert!(crate::engines::compare(
                &vocabulary,
                &grammar,
                25,
                &mut Rng::with_seed(seed),
                name
            ));
        }
        count += 1;
    }
    assert!(count >= 10);
}

#[test]
fn json_gives_json() {
    let (vocabulary, grammar) = (json_vocabulary(), Grammar::builtin("json").unwrap());
    for seed in 0..100 {
        let mut matcher = matcher(&vocabulary, &grammar, Engine::Auto);
        crate::budget::walk_to_the_end(&mut matcher, 30, &mut Rng::with_seed(seed), "json");
        serde_json::from_str::<serde::de::IgnoredAny>(&text_of(&matcher)).unwrap();
    }
}

#[test]
fn an_unknown_name_lists_the_known() {
    assert!(Grammar::builtin("xml").unwrap_err().hint().unwrap().contains("csv, json"));
}
