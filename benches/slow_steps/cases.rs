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
    /// The case with a budget that binds for much of the output.
    fn tight(self, budget: usize) -> Self {
        Self { name: format!("{}, tight", self.name), budget, ..self }
    }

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
        cases.push(case.clone().tight(budget));
    }
    let prose = include_str!("../../LICENSE-APACHE").split(|c: char| !c.is_ascii_alphabetic());
    let words: Vec<_> = prose.filter(|word| !word.is_empty()).collect();
    cases.extend(made_here(&words));
    cases.extend(markup(&words));
    cases.extend(unicode_runs(&words));
    cases.extend(scripts());
    cases.extend(distinct_objects(&words));
    cases
}

fn case(name: &str, kind: &str, grammar: Value, text: String) -> Case {
    Case { name: name.into(), kind: kind.into(), grammar, format: None, budget: 4096, text }
}

fn schema(name: &str, schema: Value, value: Value) -> Case {
    case(name, "json_schema", schema, value.to_string())
}

fn unique(items: Value, min: usize) -> Value {
    json!({"type": "array", "items": items, "uniqueItems": true, "minItems": min})
}

/// Emphasis nests, and a run of free text can be split anywhere, so a text has very many parses.
fn markup(words: &[&str]) -> Vec<Case> {
    let marked = |marks: [[&str; 2]; 3]| {
        let [[a, end_a], [b, end_b], [c, end_c]] = marks;
        let line = |words: &[&str]| {
            let [p, q, r, s, t] = [0, 3, 6, 9, 12].map(|at| words[at..at + 3].join(" "));
            format!("{p} {a}{q} {b}{r}{end_b} {s}{end_a}, {c}{t}{end_c}.\n")
        };
        words.chunks(15).take(12).map(line).collect::<String>()
    };
    let markdown = marked([["**", "**"], ["*", "*"], ["_", "_"]]);
    let strict = r##"root ::= (("# " | "- ")? inline+ "\n")+
inline ::= text | "*" inline+ "*" | "**" inline+ "**" | "_" inline+ "_" | "`" [^`]+ "`" | link
link ::= "[" inline+ "](" [^) ]+ ")"
text ::= [^*_`\[\]\n]+"##;
    // Here a mark may also be plain text, and emphasis may span lines.
    let loose = r#"root ::= span*
span ::= text | "*" span+ "*" | "**" span+ "**" | "_" span+ "_" | "\n"
text ::= [^\n]+"#;
    let tags = r#"root ::= node+
node ::= words | "<b>" node* "</b>" | "<i>" node* "</i>" | "<u>" node* "</u>" | [<>/\n]
words ::= word (" " word)*
word ::= [a-zA-Z0-9,.']+ | " ""#;
    let html = marked([["<b>", "</b>"], ["<i>", "</i>"], ["<u>", "</u>"]]);
    vec![
        case("markup-strict", "gbnf", strict.into(), markdown.clone()),
        case("markup-loose", "gbnf", loose.into(), markdown.clone()),
        case("markup-tags", "gbnf", tags.into(), html),
        case("markup-strict", "gbnf", strict.into(), markdown.clone()).tight(120),
        case("markup-loose", "gbnf", loose.into(), markdown).tight(120),
    ]
}

fn unicode_runs(words: &[&str]) -> Vec<Case> {
    let prose = words[..300].join(" ");
    let letters = json!({"type": "string", "pattern": r"^[\p{L}\p{N} ]{600,2000}$"});
    vec![
        case("unicode-letters", "regex", r"\p{L}{500,900}".into(), words[..150].concat())
            .tight(130),
        case("unicode-words", "regex", r"[\w\s]{1000}\.".into(), prose.clone()).tight(200),
        schema("unicode-in-a-string", letters, prose.into()).tight(150),
        case(
            "unicode-cyrillic",
            "regex",
            r"[\p{Cyrillic} ]{300,400}".into(),
            "слово за слово ".repeat(25),
        )
        .tight(100),
    ]
}

/// A language like JavaScript, whose names may have any letters.
fn scripts() -> Vec<Case> {
    let (grammar, text) = (include_str!("script.lark"), include_str!("demo.js"));
    let for_python = grammar.replace(r"[\p{L}_$][\p{L}\p{N}_$]*", r"([^\W\d]|\$)[\w$]*");
    let script = case("unicode-script", "lark", grammar.into(), text.into());
    vec![
        script.clone(),
        script.clone().tight(60),
        Case { name: "unicode-script-longer".into(), ..script }.tight(200),
        case("unicode-script-python", "python_lark", for_python.into(), text.into()).tight(120),
    ]
}

fn distinct_objects(words: &[&str]) -> Vec<Case> {
    let objects = |properties: Value, min| {
        let required = Vec::from_iter(properties.as_object().into_iter().flat_map(|it| it.keys()));
        let object = json!({"type": "object", "properties": properties, "required": required,
            "additionalProperties": false});
        unique(object, min)
    };
    let (integer, string) = (json!({"type": "integer"}), json!({"type": "string"}));
    let people = words.chunks(2).take(20).enumerate();
    let people = people.map(|(id, name)| json!({"id": id, "name": name.join(" ")})).collect();
    let points = (0..25).map(|at| json!({"x": at * 37 % 100, "y": at * at})).collect();
    let task = |title: &[&str]| json!({"title": title.join(" "), "state": "open", "urgent": false});
    let tasks = words.chunks(6).take(8).map(task).collect();
    let task = json!({"title": string, "state": {"enum": ["open", "done"]}, "urgent": {"type": "boolean"}});
    vec![
        schema(
            "distinct-objects-people",
            objects(json!({"id": integer, "name": string}), 20),
            people,
        )
        .tight(190),
        schema("distinct-objects-points", objects(json!({"x": integer, "y": integer}), 25), points)
            .tight(215),
        schema("distinct-objects-tasks", objects(task, 8), tasks).tight(115),
    ]
}

fn made_here(words: &[&str]) -> Vec<Case> {
    let distinct: Vec<_> =
        words.iter().copied().collect::<indexmap::IndexSet<_>>().into_iter().collect();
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
