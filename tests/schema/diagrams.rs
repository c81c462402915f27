//! Diagrams of rules and schemas.

use serde_json::json;
use tokenmask::Grammar;
use tokenmask::testing::{Shape, diagrams};

/// A shape in a notation like EBNF. What no text reaches is between `<` and `>`.
fn shown(shape: &Shape) -> String {
    let all = |parts: &[Shape], between| Vec::from_iter(parts.iter().map(shown)).join(between);
    match shape {
        Shape::Text(text) => format!("'{text}'"),
        Shape::Class(class) => class.clone(),
        Shape::Rule(index) => format!("#{index}"),
        Shape::Sequence(parts) => all(parts, " "),
        Shape::Entries(parts) => all(parts, ", "),
        Shape::Choice(parts) => format!("({})", all(parts, " | ")),
        Shape::Repeat(item, min, max) => {
            format!("{}{{{min},{}}}", shown(item), max.map_or(String::new(), |it| it.to_string()))
        }
        Shape::Noted(part, note) => format!("{} ({note})", shown(part)),
        Shape::Unreached(part) => format!("<{}>", shown(part)),
        _ => panic!("{shape:?}"),
    }
}

fn drawn(grammar: tokenmask::Result<Grammar>, texts: &[&str]) -> Vec<String> {
    let all = diagrams(&grammar.unwrap(), texts).unwrap();
    all.iter().map(|it| format!("{} = {}", it.name, shown(&it.shape))).collect()
}

#[test]
fn gbnf_and_lark_are_drawn_as_they_are_written() {
    let gbnf = Grammar::gbnf("root ::= item{1,3} \"!\"\nitem ::= \"a\" | \"(\" root \")\"");
    assert_eq!(drawn(gbnf, &["a!"]), ["root = #1{1,3} '!'", "item = ('a' | <'(' #0 ')'>)"]);
    let lark = Grammar::lark("start: item+ \"!\"\nitem: \"a\" | \"(\" start \")\"\n%ignore \" \"");
    assert_eq!(drawn(lark, &[]), ["start = #1{1,} '!'", "item = ('a' | '(' #0 ')')"]);
}

#[test]
fn a_schema_has_a_diagram_for_each_definition() {
    let schema = json!({"type": "object", "required": ["age"], "additionalProperties": false,
        "properties": {"age": {"type": "integer", "maximum": 130}, "pet": {"$ref": "#/$defs/pet"}},
        "$defs": {"pet": {"enum": ["cat", "dog"]}}});
    let found = drawn(Grammar::json_schema(&schema), &[r#"{"age": 1, "pet": "cat"}"#]);
    assert!(found[0].contains("integer, ≤ 130") && found[0].contains("#1"), "{found:?}");
    assert_eq!(found[1..], [r#"pet = ('"cat"' | <'"dog"'>)"#]);
}

#[test]
fn a_huge_rule_is_cut_short() {
    let words = Vec::from_iter((0..5000).map(|number| format!("\"w{number}\""))).join(" | ");
    let found = drawn(Grammar::gbnf(&format!("root ::= {words}")), &[]);
    assert!(found[0].len() < 5000 && found[0].contains('…'), "{}", found[0].len());
}
