//! The cases: those in `cases.jsonl`, and more of each kind that are made here. All are model-written,
//! but for the Java grammar, which is SynCode's.

use serde::Deserialize;
use serde_json::{Value, json};
use tokenmask::{Dialect, Grammar, Result, ToolFormat, Tools, Vocabulary};

use crate::support;

#[derive(Clone, Deserialize)]
pub struct Case {
    pub name: String,
    kind: String,
    grammar: Value,
    /// The name of a tool format.
    format: Option<String>,
    pub budget: usize,
    pub text: String,
}

impl Case {
    pub fn compile(&self, vocabulary: &Vocabulary) -> Result<Grammar> {
        let source = self.grammar.as_str().unwrap_or_default();
        match self.kind.as_str() {
            "json_schema" => Grammar::json_schema(&self.grammar),
            "gbnf" => Grammar::gbnf(source),
            "lark" => Grammar::lark(source),
            "python_lark" => Grammar::builder().dialect(Dialect::Python).lark(source),
            "regex" => Grammar::regex(source),
            "builtin" => Grammar::builtin(source),
            "tools" => {
                let format = self.format.as_deref().and_then(ToolFormat::named);
                let tools = Tools::from_json(&self.grammar)?;
                Grammar::tools(&tools, &format.expect("a built-in format"), vocabulary)
            }
            kind => panic!("there is no kind of grammar named {kind}"),
        }
    }
}

pub fn read(lines: &str) -> Vec<Case> {
    lines.lines().map(|line| serde_json::from_str(line).expect("each line is a case")).collect()
}

pub fn all() -> Vec<Case> {
    let mut cases = read(include_str!("cases.jsonl"));
    // The same grammars, with a budget that binds for much of the output.
    let tight = [
        ("script-language", 150),
        ("20-distinct-strings", 70),
        ("10-distinct-objects", 130),
        ("100-distinct-strings", 365),
        ("ranking-of-100", 320),
        ("counted-lines", 100),
        ("banned-words", 100),
        ("counted-words", 60),
        ("whole-enum-once", 900),
        ("chat-with-tools", 100),
    ];
    for (name, budget) in tight {
        let case = cases.iter().find(|case| case.name == name).expect("it is in the file");
        cases.push(Case { name: format!("{name}, tight"), budget, ..case.clone() });
    }
    cases.extend(made_here());
    cases
}

fn made_here() -> Vec<Case> {
    let prose = include_str!("../../LICENSE-APACHE");
    let words: Vec<_> = prose.split(|c: char| !c.is_ascii_alphabetic()).collect();
    let words: Vec<_> = words.into_iter().filter(|word| !word.is_empty()).collect();
    let distinct: Vec<_> =
        words.iter().copied().collect::<indexmap::IndexSet<_>>().into_iter().collect();
    let case = |name: &str, kind: &str, grammar: Value, text: String| {
        let (name, kind) = (name.into(), kind.into());
        Case { name, kind, grammar, format: None, budget: 4096, text }
    };
    let schema = |name, schema, value: Value| case(name, "json_schema", schema, value.to_string());
    let unique = |items: Value, min: usize| json!({"type": "array", "items": items, "uniqueItems": true, "minItems": min});
    let lines = |each: usize, count: usize| -> Vec<String> {
        words.chunks(each).take(count).map(|line| line.join(" ")).collect()
    };

    let record = json!({"type": "object", "additionalProperties": false, "required": ["id", "tags"],
        "properties": {"id": {"type": "integer"}, "tags": unique(json!({"type": "string"}), 2)}});
    let records = distinct.chunks(3).take(40).enumerate();
    let records = records.map(|(id, tags)| json!({"id": id, "tags": tags})).collect();
    let codes = (0..150).map(|code| format!("AB{:03}", code * 7 % 1000)).collect();
    let counts = distinct.iter().take(60).map(|&word| (word, word.len())).collect();
    let settings = "%ignore /[ \\t]+/\nstart: section+\nsection: \"[\" KEY \"]\" NL entry*\n\
        entry: KEY \"=\" value NL\nvalue: KEY | NUMBER | \"[\" [value (\",\" value)*] \"]\"\n\
        KEY: /[A-Za-z_]+/\nNUMBER: /[0-9]+/\nNL: /\\n+/";
    let entries =
        words.chunks(4).take(80).map(|it| format!("{} = [{}, 12]\n", it[0], it[1..].join(", ")));
    let report = "start: \"Title: \" LINE \"\\n\" (\"- \" LINE \"\\n\")+ \"Score: \" /[0-9]+/\nLINE: /[^\\n]+/";
    let banned = distinct.iter().rev().take(200).map(|word| format!("{word}x")).collect::<Vec<_>>();

    let java = support::lark_files_path().join("syncode-0.4.16/syncode/parsers/grammars/java.lark");
    let java = std::fs::read_to_string(java).expect("the grammar has been fetched");

    vec![
        case("java", "python_lark", java.into(), include_str!("Demo.java").into()),
        schema("40-records-with-tags", unique(record, 40), records),
        schema(
            "150-distinct-codes",
            unique(json!({"type": "string", "pattern": "^[A-Z]{2}[0-9]{3}$"}), 150),
            codes,
        ),
        schema(
            "300-distinct-integers",
            unique(json!({"type": "integer"}), 300),
            (0..300).map(|number| number * 37 % 1000).collect(),
        ),
        schema(
            "enum-used-up-in-order",
            unique(json!({"enum": distinct[..250]}), 0),
            distinct[..250].into(),
        ),
        schema(
            "60-distinct-keys",
            json!({"type": "object", "additionalProperties": {"type": "integer"}, "minProperties": 60}),
            counts,
        ),
        schema(
            "banned-words-in-items",
            json!({"type": "array", "items": {"type": "string", "maxLength": 300, "not": {"pattern": banned.join("|")}}}),
            lines(30, 10).into(),
        ),
        schema(
            "words-counted-by-a-pattern",
            json!({"type": "string", "pattern": r"^(\S+\s?){50,200}$"}),
            words[..150].join(" ").into(),
        ),
        case("settings-file", "lark", settings.into(), format!("[main]\n{}", entries.collect::<String>())),
        case(
            "free-text-report",
            "lark",
            report.into(),
            format!("Title: Terms\n- {}\nScore: 3", lines(12, 30).join("\n- ")),
        ),
        case("counted-lines-in-a-regex", "regex", r"([^\n]{1,120}\n){5,30}".into(), lines(10, 25).join("\n") + "\n"),
        case(
            "counted-sentences",
            "gbnf",
            "root ::= sentence{3,12}\nsentence ::= word{2,40} \".\"?\nword ::= \" \"? [A-Za-z]{1,20}".into(),
            lines(25, 8).join(". "),
        ),
    ]
}
