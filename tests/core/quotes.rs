//! `x-quote` and long lists of choices, against the same sets written out as an `enum` or a regex.

use serde_json::{Value, json};
use tokenmask::testing::{TextSampler, find_mismatch};
use tokenmask::{
    Engine, ErrorKind, Grammar, Limit, Limits, Matcher, SchemaOptions, ToolChoice, ToolFormat,
    Tools, Vocabulary,
};

const PIECES: &[&str] = &[
    "a", "ab", "b", "é", "7", "42", " ", " ", "\n ", ".", "\"", "\\", "'", "東", "京", "\u{1}", "@",
];

fn random_text(random: &mut fastrand::Rng, pieces: usize) -> String {
    (0..pieces).map(|_| PIECES[random.usize(..PIECES.len())]).collect()
}

/// Every quote of a text made of [`PIECES`], by the definition.
fn all_quotes(source: &str) -> Vec<String> {
    let text = Vec::from_iter(Vec::from_iter(source.split_whitespace()).join(" ").chars());
    let in_word =
        |at: usize| text.get(at).is_some_and(|it| it.is_alphanumeric() && !"東京".contains(*it));
    let is_cut = |at: usize| at == 0 || !(in_word(at - 1) && in_word(at));
    let runs =
        (0..text.len()).flat_map(|start| (start + 1..=text.len()).map(move |end| start..end));
    let runs = runs.filter(|run| is_cut(run.start) && is_cut(run.end));
    runs.map(|run| String::from_iter(&text[run])).filter(|it| it.trim() == it).collect()
}

/// Each byte, and tokens that cross words, escapes and the ends of strings.
fn vocabulary() -> Vocabulary {
    let longer =
        ["ab", " a", "b ", "\\\"", "\",", "\",\"", "[\"a", "\"]", "東京", "42", "a\"", ".\""];
    let tokens = (0..=u8::MAX).map(|byte| vec![byte]).chain(longer.map(Vec::from));
    let tokens = Vec::from_iter(tokens.chain([b"</s>".to_vec()]));
    let end = tokens.len() as u32 - 1;
    Vocabulary::builder(tokens).special_tokens([end]).end_tokens([end]).build().unwrap()
}

fn accepts(grammar: &Grammar, text: &str) -> bool {
    let mut matcher = Matcher::new(&Vocabulary::bytes(), grammar).unwrap();
    find_mismatch(&mut matcher, text).unwrap().is_none()
}

/// Walks both matchers at random, and gives how many masks it compared.
fn compare(mut ours: Matcher, mut plain: Matcher, random: &mut fastrand::Rng, what: &str) -> usize {
    for step in 0..60 {
        if plain.is_finished() {
            return step;
        }
        let allowed = Vec::from_iter(plain.compute_mask().unwrap().iter());
        let own = Vec::from_iter(ours.compute_mask().unwrap().iter());
        assert_eq!(own, allowed, "{what} after {:?}", plain.tokens());
        let token = allowed[random.usize(..allowed.len())];
        ours.consume(token).and_then(|()| plain.consume(token)).unwrap();
    }
    60
}

fn constraints() -> [Value; 6] {
    [
        json!({}),
        json!({"pattern": "@"}),
        json!({"pattern": "^[a-z é]+$", "minLength": 2}),
        json!({"maxLength": 3}),
        json!({"minLength": 5, "not": {"pattern": "7$"}}),
        json!({"not": {"enum": ["a", "."]}}),
    ]
}

/// A list of distinct strings that satisfy `constraint` and `own`.
fn list_of(constraint: &Value, own: Value, source: &str) -> Value {
    let items = json!({"type": "string", "allOf": [constraint, own]});
    json!({"type": "array", "items": items, "minItems": 2, "uniqueItems": true, "x-source": source})
}

#[test]
fn masks_are_those_of_the_quotes_written_out() {
    let (vocabulary, mut random, mut masks) = (vocabulary(), fastrand::Rng::with_seed(1), 0);
    for round in 0..180 {
        let (source, constraint) = (random_text(&mut random, 24), &constraints()[round % 6]);
        let [ours, plain] = [json!({"x-quote": true}), json!({"enum": all_quotes(&source)})]
            .map(|own| Grammar::json_schema(&list_of(constraint, own, &source)));
        assert_eq!(ours.is_ok(), plain.is_ok(), "{source:?} {constraint}");
        let (Ok(ours), Ok(plain)) = (ours, plain) else { continue };
        let engine = if round % 5 == 0 { Engine::Llguidance } else { Engine::Auto };
        let ours = Matcher::builder(&vocabulary, &ours).engine(engine).build().unwrap();
        let plain = Matcher::new(&vocabulary, &plain).unwrap();
        masks += compare(ours, plain, &mut random, &format!("{source:?} {constraint}"));
    }
    assert!(masks > 4000, "{masks}");
}

#[test]
fn a_tight_budget_still_ends_in_quotes() {
    let (vocabulary, mut random, mut walks) = (vocabulary(), fastrand::Rng::with_seed(2), 0);
    for round in 0..120 {
        let (source, constraint) = (random_text(&mut random, 60), &constraints()[round % 6]);
        let schema = list_of(constraint, json!({"x-quote": true}), &source);
        let Ok(grammar) = Grammar::json_schema(&schema) else { continue };
        let mut matcher = Matcher::new(&vocabulary, &grammar).unwrap();
        let budget = matcher.ending().unwrap().len() + random.usize(..30);
        matcher.set_budget(Some(budget)).unwrap();
        while !matcher.is_finished() {
            let allowed = Vec::from_iter(matcher.compute_mask().unwrap().iter());
            matcher.consume(allowed[random.usize(..allowed.len())]).unwrap();
        }
        let (_, tokens) = matcher.tokens().split_last().unwrap();
        let text = Vec::from_iter(tokens.iter().map(|&it| vocabulary.token_bytes(it).unwrap()));
        let value: Value = serde_json::from_slice(&text.concat()).unwrap();
        let plain = list_of(constraint, json!({"enum": all_quotes(&source)}), "");
        assert!(
            tokens.len() <= budget && jsonschema::is_valid(&plain, &value),
            "{source:?} {value}"
        );
        walks += 1;
    }
    assert!(walks > 100, "{walks}");
}

#[test]
fn every_tool_format_writes_only_quotes() {
    let source = "27\" wide,\nit's C:\\dir 東京 <b>";
    let (quotes, vocabulary) = (all_quotes(source), Vocabulary::bytes());
    let quote = json!({"type": "string", "x-quote": true});
    let fields = json!({"a": quote, "b": {"type": "array", "items": quote, "minItems": 1}});
    let parameters = json!({"properties": fields, "required": ["a", "b"], "x-source": source});
    let tools = Tools::from_json(&json!([{"name": "f", "parameters": parameters}])).unwrap();
    let tools = tools.choice(ToolChoice::Required).parallel(false);
    for name in ToolFormat::NAMES {
        let format = ToolFormat::named(name).unwrap();
        let grammar = Grammar::tools(&tools, &format, &vocabulary).unwrap();
        let (mut sampler, mut seen) = (TextSampler::new(&grammar).unwrap(), String::new());
        for seed in 0..40 {
            let (_, calls) = tools.parse(&format, &sampler.sample(seed).unwrap()).unwrap();
            let arguments = &calls[0].arguments;
            for value in arguments["b"].as_array().unwrap().iter().chain([&arguments["a"]]) {
                let text = value.as_str().unwrap();
                assert!(quotes.iter().any(|it| it == text), "{name}: {text:?}");
                seen += text;
            }
        }
        assert!(['"', '\'', '\\', '東'].iter().all(|&it| seen.contains(it)), "{name}: {seen}");
    }
}

#[test]
fn a_number_is_one_that_the_source_writes() {
    let source = "Pay $1,240.50 by 2024-03-15, at -7.5 °C, or 1.200,25 €.";
    let with = |schema: Value| {
        Grammar::json_schema(&json!({"allOf": [schema], "x-quote": true, "x-source": source}))
    };
    let any = with(json!({"type": "number"})).unwrap();
    for text in ["1240.5", "1240.50", "2024", "3", "-7.5", "1200.25"] {
        assert!(accepts(&any, text), "{text}");
    }
    for text in ["1", "240.5", "1240", "50", "-15", "7.5", "202"] {
        assert!(!accepts(&any, text), "{text}");
    }
    let small = with(json!({"type": "integer", "maximum": 20})).unwrap();
    assert_eq!(
        ["3", "15", "2024", "3.0"].map(|it| accepts(&small, it)),
        [true, true, false, false]
    );
    assert_eq!(with(json!({"const": 8})).unwrap_err().kind(), ErrorKind::Unsatisfiable);
}

#[test]
fn sources_have_names_and_no_quote_spans_two() {
    let schema = json!({"prefixItems": [{"x-quote": true}, {"x-quote": "b"}], "type": "array"});
    let given = SchemaOptions::default().source("a", "one two").source("b", "three");
    let builder = Grammar::builder().schema_options(given);
    let grammar = builder.json_schema(&schema).unwrap();
    let texts = [r#"["two","three"]"#, r#"["three","two"]"#, r#"["two three"]"#, r#"[""]"#];
    assert_eq!(texts.map(|it| accepts(&grammar, it)), [true, false, false, false]);

    let mut own = schema.clone();
    own["x-source"] = json!({"b": "four"});
    let grammar = builder.json_schema(&own).unwrap();
    assert_eq!([r#"["four"]"#, r#"["two"]"#].map(|it| accepts(&grammar, it)), [true, false]);
    assert!(grammar.warnings()[0].message().contains("no other source"));
    assert!(builder.json_schema(&json!({})).unwrap().warnings()[0].message().contains("no source"));
}

#[test]
fn a_quote_with_no_source_is_never_run() {
    let schema = json!({"properties": {"a": {"type": "string", "x-quote": true}}});
    let (grammar, vocabulary) = (Grammar::json_schema(&schema).unwrap(), Vocabulary::bytes());
    let tools = Tools::from_json(&json!([{"name": "f", "parameters": schema}])).unwrap();
    let others = Tools::from_json(&json!([{"name": "g"}])).unwrap().answer(&grammar);
    let with = |tools| Grammar::tools(tools, &ToolFormat::hermes(), &vocabulary).unwrap();
    for grammar in
        [&grammar, &grammar.lazy("go", &vocabulary).unwrap(), &with(&tools), &with(&others)]
    {
        assert!(grammar.needs_source() && grammar.to_gbnf_lossy().is_err());
        let place = Matcher::new(&vocabulary, grammar).unwrap_err().place().unwrap().to_string();
        assert!(place.contains("/properties/a/x-quote"), "{place}");
    }
}

#[test]
fn a_faulty_quote_or_source_is_refused_at_its_place() {
    let limits = Limits::default().with(Limit::QuotedBytes, 500).with(Limit::SourceBytes, 200);
    let compile = |schema: &Value| Grammar::builder().limits(limits).json_schema(schema);
    compile(&json!({"x-quote": true, "x-source": "a".repeat(500)})).unwrap();
    for (schema, place) in [
        (json!({"x-quote": true, "x-source": "a".repeat(501)}), "/x-source"),
        (json!({"x-quote": true, "x-source": 7}), "/x-source"),
        (json!({"x-quote": 1, "x-source": "a"}), "/x-quote"),
        (json!({"x-quote": "b", "x-source": {"a": "a"}}), "/x-quote"),
        (json!({"x-quote": true, "x-source": "a", "type": "array"}), "/x-quote"),
        (json!({"x-quote": true, "x-source": "a", "type": "number"}), "/x-quote"),
        (json!({"items": {"x-quote": true, "x-source": "a"}}), "/items/x-quote"),
    ] {
        let error = compile(&schema).unwrap_err();
        assert!(
            error.place().is_some_and(|it| it.to_string().ends_with(place)),
            "{schema}: {error}"
        );
    }
}

#[test]
fn an_export_has_the_same_quotes() {
    let source = "a 27\" b.é a b";
    let schema = json!({"type": "string", "x-quote": true, "x-source": source});
    let grammar = Grammar::json_schema(&schema).unwrap();
    let (vocabulary, mut random) = (vocabulary(), fastrand::Rng::with_seed(3));
    for export in [grammar.to_gbnf().unwrap(), grammar.to_lark().unwrap()] {
        for _ in 0..20 {
            let [ours, exported] = [&grammar, &Grammar::parse(&export).unwrap()]
                .map(|it| Matcher::new(&vocabulary, it).unwrap());
            assert!(compare(ours, exported, &mut random, &export) > 2);
        }
    }
}

#[test]
fn a_long_list_of_choices_is_the_same_as_its_regex() {
    let (vocabulary, mut random) = (vocabulary(), fastrand::Rng::with_seed(4));
    let choices = Vec::from_iter((0..6000).map(|at| random_text(&mut random, at % 7)));
    assert!(choices.concat().len() > 16 << 10, "a shorter list is written out");
    let escaped =
        |text: &String| text.chars().map(|it| format!(r"\x{{{:x}}}", it as u32)).collect();
    let pattern = Vec::<String>::from_iter(choices.iter().map(escaped)).join("|");
    let (ours, plain) = (Grammar::choice(&choices).unwrap(), Grammar::regex(&pattern).unwrap());
    let exported = Grammar::gbnf(&ours.to_gbnf().unwrap()).unwrap();
    let mut masks = 0;
    for round in 0..300 {
        let other = if round % 10 == 0 { &exported } else { &plain };
        let [mut ours, mut other] = [&ours, other].map(|it| Matcher::new(&vocabulary, it).unwrap());
        if round % 2 == 1 {
            // With tokens of one byte, a budget has only one reading.
            [ours, other] = [&Grammar::choice(&choices).unwrap(), &plain].map(|grammar| {
                let mut matcher = Matcher::new(&Vocabulary::bytes(), grammar).unwrap();
                matcher.set_budget(Some(round % 7)).map(|()| matcher).unwrap()
            });
        }
        masks += compare(ours, other, &mut random, "choices");
    }
    assert!(masks > 900, "{masks}");
}
