//! Files as people save them.

use std::io::Write;

use serde_json::json;

use crate::Folder;

fn variants(clean: &str) -> Vec<Vec<u8>> {
    let crlf = clean.replace('\n', "\r\n");
    let marked = format!("\u{feff}{crlf}");
    let utf16 = |to_bytes: fn(u16) -> [u8; 2]| marked.encode_utf16().flat_map(to_bytes).collect();
    vec![
        utf16(u16::to_le_bytes),
        utf16(u16::to_be_bytes),
        marked.into(),
        crlf.into(),
        clean.trim_end().into(),
    ]
}

#[test]
fn every_encoding_of_a_grammar_gives_the_clean_result() {
    for (name, clean) in [
        ("g.JSON", "{\n  \"enum\": [\"é\"]\n}\n\n"),
        ("g.Gbnf", "\n# a comment\nroot ::= quote \"é\" quote\n\nquote ::= \"\\\"\"\n"),
        ("g.LARK", "\n// a comment\nstart: Q \"é\" Q\n\nQ: \"\\\"\"\n"),
        ("g.regex", "\"é\"\n"),
    ] {
        for bytes in variants(clean) {
            let folder = Folder::new().with(name, bytes);
            folder.run(&["match", name], "\"é\"").expect(0);
            folder.run(&["match", name], "\"e\"").expect(1);
        }
    }
}

#[test]
fn every_encoding_of_a_case_file_gives_the_clean_result() {
    let clean =
        "\n{\"name\": \"é\", \"kind\": \"regex\", \"grammar\": \"é\", \"accept\": [\"é\"]}\n \n\n";
    let expected = Folder::new().run(&["test", "-", "--json"], clean).expect(0);
    for bytes in variants(clean) {
        let mut packed = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
        packed.write_all(&bytes).unwrap();
        let packed = packed.finish().unwrap();
        let folder = Folder::new()
            .with("c.jsonl", bytes)
            .with("c.JSONL.GZ", &packed)
            .with("cut.jsonl.gz", &packed[..30]);
        assert_eq!(folder.run(&["test", "c.jsonl", "--json"], ""), expected);
        assert_eq!(folder.run(&["test", "c.JSONL.GZ", "--json"], ""), expected);
        folder.run(&["test", "cut.jsonl.gz"], "").expect_refusal("can't unpack");
    }
}

#[test]
fn what_is_not_json_is_named() {
    for (name, contents, cause) in [
        ("s.json", &b"{\n  // a note\n  \"type\": \"null\"\n}"[..], "no comments"),
        ("s.json", b"/* a note */ {}", "no comments"),
        ("s.json", b"{\"type\": \"null\",}", "trailing comma"),
        ("s.json", b"{'type': 'null'}", "double quotes"),
        ("s.json", b"# a note\ntype: object\n", "YAML"),
        ("s.json", b"```json\n{}\n```", "Markdown fence"),
        ("s.YAML", b"type: object\n", "YAML"),
        ("s.json", b"{\n\"const\": \"caf\xE9\"}", "line 2: the file is not valid UTF-8"),
        ("s.json", b"\xFF\xFE1\0\n\0\0\xD8\n\0", "line 2: the file is not valid UTF-16LE"),
        ("s.json", b"\xFE\xFF\x001\0", "line 1: the file is not valid UTF-16BE"),
        ("s.json", b"", "EOF"),
    ] {
        Folder::new().with(name, contents).run(&["check", name], "").expect_refusal(cause);
    }
}

#[test]
fn deep_json_works_or_is_refused() {
    let nested = |levels| {
        format!("{}{{}}{}", r#"{"properties": {"a": "#.repeat(levels), "}}".repeat(levels))
    };
    let folder =
        Folder::new().with("deep.json", nested(300)).with("brackets.json", "[".repeat(100_000));
    folder.run(&["match", "deep.json"], r#"{"a": {"a": 1}}"#).expect(0);
    folder
        .run(&["check", "deep.json", "--limit", "nesting=100"], "")
        .expect_refusal("--limit nesting=N");
    folder.run(&["check", "brackets.json"], "").expect_refusal("`nesting` limit");
    folder
        .run(&["check", "brackets.json", "--limit", "nesting=999999"], "")
        .expect_refusal("deeper than");
    let deepest = format!(r#"{{"default": {}{}}}"#, "[".repeat(49_999), "]".repeat(49_999));
    folder.run(&["check", "-", "--kind", "json", "--limit", "nesting=999999"], deepest).expect(0);
}

#[test]
fn a_reference_finds_its_file_with_or_without_an_extension() {
    let folder = Folder::new()
        .with(
            "main.json",
            r#"{"prefixItems": [{"$ref": "id"}, {"$ref": "https://example.org/s/unit#"}]}"#,
        )
        .with("id.json", r#"{"const": 100000000000000000001}"#)
        .with("unit.schema.json", r#"{"const": "m"}"#);
    folder.run(&["match", "main.json"], r#"[100000000000000000001, "m"]"#).expect(0);
    folder.run(&["match", "main.json"], "[100000000000000000000]").expect(1);
    folder.run(&["match", "main.json"], r#"[100000000000000000001, "s"]"#).expect(1);
}

#[test]
fn a_url_is_the_file_that_mentions_it_only_by_its_id() {
    let url = "https://example.org/schema.json";
    for schema in [json!({"$ref": url}), json!({"items": {"$ref": url}})] {
        let folder = Folder::new().with("schema.json", schema.to_string());
        folder.run(&["check", "schema.json"], "").expect_refusal("nothing is fetched");
    }
    for id in ["$id", "id"] {
        let schema = json!({id: url, "type": "array", "items": {"$ref": url}});
        let folder = Folder::new().with("schema.json", schema.to_string());
        folder.run(&["match", "schema.json"], "[[]]").expect(0);
        folder.run(&["match", "schema.json"], "[1]").expect(1);
    }
}

#[test]
fn numbers_are_plain_only_if_asked_for() {
    let folder = Folder::new().with("s.json", r#"{"minimum": 0, "maximum": 1}"#);
    folder.run(&["match", "s.json"], "5e-1").expect(0);
    folder.run(&["match", "s.json", "--numbers", "plain"], "5e-1").expect(1);
    folder.run(&["test", "-"], include_str!("../cases/schema-inputs.jsonl")).expect(0);
}

#[test]
fn start_names_a_rule_of_lark_and_is_not_ignored_in_silence() {
    let folder = Folder::new().with("g.lark", "start: a a\na: \"a\"").with("s.json", "{}");
    folder.run(&["match", "g.lark", "--start", "a"], "a").expect(0);
    folder.run(&["check", "g.lark", "--start", "b"], "").expect_refusal("no rule `b`");
    let outcome = folder.run(&["check", "s.json", "--start", "a"], "").expect(0);
    assert!(outcome.stderr.contains("--start is ignored"), "{outcome:?}");
}
