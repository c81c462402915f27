//! The formats that hold a pattern, a grammar or a schema.

use super::Lowering;
use super::node::Node;
use crate::error::{Error, Result, Warning};
use crate::grammar::Grammar;
use crate::grammar::front::dispatch::FreeText;
use crate::grammar::front::embed::embed;
use crate::grammar::front::pattern::{self, Syntax};
use crate::grammar::front::schema::{self, Input, KeyOrder, Notation, Xml, XmlStyle};
use crate::grammar::front::{gbnf, python_lark};
use crate::grammar::ir::regex::{CharSet, Rx};
use crate::grammar::ir::rules::{Expr, ExprId, RuleId, Rules};
use crate::json::Json;

const GEMMA_QUOTE: &str = "<|\"|>";

const PLAIN: XmlStyle = XmlStyle {
    open: "",
    middle: &[">"],
    close: "</parameter>",
    types: [""; 6],
    item: None,
    pads_strings: true,
    pads_values: true,
};

const DEEPSEEK: XmlStyle = XmlStyle {
    open: "<｜DSML｜parameter name=\"",
    middle: &["\" string=\"{type}\">"],
    close: "</｜DSML｜parameter>",
    types: ["true", "false", "false", "false", "false", "false"],
    pads_strings: false,
    ..PLAIN
};

const XML_STYLES: [(&str, XmlStyle); 8] = [
    ("qwen_xml", XmlStyle { open: "<parameter=", ..PLAIN }),
    ("minimax_xml", XmlStyle { open: "<parameter name=\"", middle: &["\">"], ..PLAIN }),
    ("deepseek_xml", DEEPSEEK),
    (
        "deepseek_v4_1_xml",
        XmlStyle {
            open: "<｜DSML｜ parameter name=\"",
            close: "</｜DSML｜ parameter>",
            ..DEEPSEEK
        },
    ),
    (
        "glm_xml",
        XmlStyle {
            open: "<arg_key>",
            middle: &["</arg_key>", "<arg_value>"],
            close: "</arg_value>",
            ..PLAIN
        },
    ),
    (
        "kimi_k3_xml",
        XmlStyle {
            open: "<|open|>argument key=\"",
            middle: &["\" type=\"{type}\"<|sep|>"],
            close: "<|close|>argument<|sep|>",
            types: ["string", "number", "boolean", "null", "array", "object"],
            ..PLAIN
        },
    ),
    (
        "cohere_xml",
        XmlStyle {
            open: "<cofl:value name=\"",
            middle: &["\" type=\"{type}\">"],
            close: "</cofl:value>",
            types: ["raw", "json", "json", "json", "list", "dict"],
            item: Some("<cofl:value type=\"{type}\">"),
            ..PLAIN
        },
    ),
    (
        "minimax_m3_xml",
        XmlStyle {
            open: "]<]minimax[>[<",
            close: "]<]minimax[>[</{name}>",
            item: Some("]<]minimax[>[<item>"),
            pads_strings: false,
            pads_values: false,
            ..PLAIN
        },
    ),
];

fn style_name(format: &Json) -> &str {
    let default = if format["type"] == "json_schema" { "json" } else { "qwen_xml" };
    format["style"].as_str().unwrap_or(default)
}

fn xml_style(name: &str) -> Option<&'static XmlStyle> {
    XML_STYLES.iter().find(|(known, _)| *known == name).map(|(_, style)| style)
}

/// The markers in the style of a `json_schema` format.
pub(super) fn markers_of(format: &Json) -> Vec<String> {
    match xml_style(style_name(format)) {
        Some(style) => style.markers(),
        None => Vec::from_iter((style_name(format) == "gemma").then(|| GEMMA_QUOTE.to_owned())),
    }
}

impl Lowering<'_> {
    pub(super) fn regex(&mut self, pattern: &Node<'_>) -> Result<ExprId> {
        let rx = pattern::full_match(self.rules(), pattern.text()?, Syntax::XGrammar);
        Ok(self.rules().text(rx.map_err(|error| pattern.relocated(error))?))
    }

    pub(super) fn grammar(&mut self, node: &Node<'_>) -> Result<ExprId> {
        let (source, limits) = (node.field("grammar")?, self.rules().limits);
        let parsed = match node.get("syntax") {
            Some(syntax) if syntax.text()? == "lark" => {
                let message =
                    "this Lark is read in Python's dialect, which may differ from XGrammar's";
                self.warnings.push(Warning::new(message, Some(syntax.place())));
                python_lark::parse(source.text()?, None, None, limits)
            }
            Some(syntax) if syntax.text()? != "ebnf" => {
                return Err(syntax.must_be("\"ebnf\" or \"lark\""));
            }
            _ => gbnf::parse_xgrammar(source.text()?, limits),
        };
        let grammar = parsed.and_then(|(rules, warnings)| Grammar::from_rules(rules, warnings));
        let grammar = grammar.map_err(|error| source.relocated(error))?;
        self.rules().spend(grammar.rules().map_or(0, |rules| rules.fuel.spent() as usize))?;
        self.inside(&source, |this, warnings| {
            warnings.extend_from_slice(grammar.warnings());
            embed(this.rules(), &grammar, |_, rx| rx)
        })
    }

    /// Runs `lower` on the schema or grammar in `node`, and makes its places point into the tag.
    fn inside(
        &mut self,
        node: &Node<'_>,
        lower: impl FnOnce(&mut Self, &mut Vec<Warning>) -> Result<ExprId>,
    ) -> Result<ExprId> {
        let (first, mut warnings) = (self.rules().rules().len(), Vec::new());
        let expr = lower(self, &mut warnings).map_err(|error| node.relocated(error))?;
        for warning in warnings {
            let (message, place) = node.relocate(warning.message(), warning.place());
            self.warnings.push(Warning::new(message, Some(place)));
        }
        let rules = self.rules();
        for rule in (first as u32..rules.rules().len() as u32).map(RuleId) {
            if let Some(place) = &rules.rule(rule).place {
                rules.set_place(rule, node.relocate("", Some(place)).1);
                rules.spend(node.pointer.len() / 8)?;
            }
        }
        Ok(expr)
    }

    /// The `schema` of one of the older form's `structures`, which may be a string of JSON.
    pub(super) fn legacy_schema(&mut self, schema: &Node<'_>) -> Result<ExprId> {
        self.inside(schema, |this, warnings| {
            let limits = this.rules().limits;
            let text = schema.json.as_str();
            let parsed = text.map(|text| Json::parse(text, &limits));
            let parsed = parsed.transpose().map_err(Error::in_grammar)?;
            let options = this.options.clone().strict(true);
            let schema = parsed.as_ref().unwrap_or(schema.json);
            let input = Input { schema, documents: this.documents, options: &options };
            schema::lower_into(this.markers.rules, input, warnings)
        })
    }

    pub(super) fn json_schema(&mut self, node: &Node<'_>) -> Result<ExprId> {
        let schema = node.field("json_schema")?;
        let name = node.get("style").map_or(Ok(style_name(node.json)), |style| style.text())?;
        if !["json", "gemma"].contains(&name) && xml_style(name).is_none() {
            let names = XML_STYLES.map(|(name, _)| name).join(", ");
            return Err(node.field("style")?.must_be(&format!("one of json, gemma, {names}")));
        }
        // As in XGrammar, an object with `properties` takes no other keys unless its schema says so.
        let mut options = self.options.clone().strict(true);
        if node.flag("any_order", false)? {
            options = options.key_order(KeyOrder::Any);
        }
        let excludes = node.words("excludes")?;
        let strings = FreeText::new(self.rules(), &[], &excludes)?.whole;
        let most_blanks = node.bound("max_whitespace_cnt")?;
        let (first_expr, first_rule) = (self.rules().exprs().len(), self.rules().rules().len());
        let expr = self.inside(&schema, |this, warnings| {
            let input = Input { schema: schema.json, documents: this.documents, options: &options };
            if let Some(style) = xml_style(name) {
                let xml = Xml { style, vocabulary: this.markers.vocabulary, strings };
                schema::lower_xml_into(this.markers.rules, input, xml, warnings)
            } else if name == "gemma" {
                let notation = this.gemma(strings)?;
                schema::lower_object_into(this.markers.rules, input, notation, warnings)
            } else {
                schema::lower_into(this.markers.rules, input, warnings)
            }
        })?;
        if !excludes.is_empty() && name != "gemma" {
            narrow_strings(self.rules(), first_expr, strings)?;
        }
        if let Some(most) = most_blanks {
            bound_whitespace(self.rules(), first_rule, most);
        }
        Ok(expr)
    }

    fn gemma(&mut self, allowed: Rx) -> Result<Notation> {
        let (quote, strings) =
            (self.markers.exact(GEMMA_QUOTE)?, self.markers.ending_at(GEMMA_QUOTE));
        let regexes = &mut self.rules().regexes;
        let keys = pattern::whole(regexes, r#"[^\s:,"<{}\[\]]+"#);
        let [strings, bare_keys] = [strings, keys].map(|rx| regexes.and(&[rx, allowed]));
        Ok(Notation::Delimited { quote, strings, bare_keys })
    }
}

/// Keeps each JSON string, from the expression `first` on, to the `allowed` texts between its quotes.
fn narrow_strings(rules: &mut Rules, first: usize, allowed: Rx) -> Result<()> {
    let regexes = &mut rules.regexes;
    let (quote, anything) = (regexes.symbol('"'.into()), regexes.anything());
    let others = regexes.minus(anything, allowed);
    let forbidden = regexes.seq(&[quote, others, quote]);
    for id in (first as u32..rules.exprs().len() as u32).map(ExprId) {
        let Expr::Text(rx) = *rules.expr(id) else { continue };
        let both = rules.regexes.and(&[rx, forbidden]);
        // A string that is not JSON's has been kept to the allowed texts already.
        if !rules.is_empty(both)? {
            let narrowed = rules.regexes.minus(rx, forbidden);
            rules.replace(id, Expr::Text(narrowed));
        }
    }
    Ok(())
}

/// Keeps each run of optional whitespace, in the rules from `first` on, to `most` characters.
fn bound_whitespace(rules: &mut Rules, first: usize, most: u32) {
    let blank = rules.regexes.set(CharSet::of(" \t\r\n"));
    let run = rules.regexes.repeat(blank, 1, Some(most));
    let run = rules.text(run);
    let gap = rules.optional(run);
    for rule in (first as u32..rules.rules().len() as u32).map(RuleId) {
        if rules.rule(rule).name == schema::GAP_RULE && rules.rule(rule).place.is_none() {
            rules.define(rule, gap);
        }
    }
}
