//! The terminals of Lark's standard modules.
//!
//! Each finds the same match as the terminal of that name in Python. Lark also orders the choices
//! of a terminal by the length of their patterns, so each comes with its length there.

use rustc_hash::FxHashMap;

use crate::error::Result;
use crate::grammar::ir::regex::{Code, Rx};
use crate::grammar::ir::rules::Rules;

pub(super) type Terminal = (&'static str, usize, &'static str);

pub(super) fn module(name: &str) -> Option<&'static [Terminal]> {
    match name {
        "common" => Some(COMMON),
        "unicode" => Some(UNICODE),
        "python" => Some(PYTHON),
        "lark" => Some(LARK),
        _ => None,
    }
}

/// What a terminal of the module `common` matches.
pub(crate) fn common(name: &str, rules: &mut Rules) -> Result<Rx> {
    let source = format!("start: {name}\n%import common.{name}");
    let read = super::written::read(&source, None, None, Rules::new(rules.limits))?;
    let rx = read.terminals.values().next().copied().unwrap_or(Rx::NOTHING);
    Ok(rules.regexes.import(&read.rules.regexes, rx, &mut FxHashMap::default(), Code::Same))
}

const COMMON: &[Terminal] = &[
    ("DIGIT", 5, "/[0-9]/"),
    ("HEXDIGIT", 21, "DIGIT | /[A-Fa-f]/"),
    ("LCASE_LETTER", 5, "/[a-z]/"),
    ("UCASE_LETTER", 5, "/[A-Z]/"),
    ("LETTER", 15, "LCASE_LETTER | UCASE_LETTER"),
    ("WORD", 20, "LETTER LETTER*"),
    ("CNAME", 53, "(LETTER | /_/) (LETTER | DIGIT | /_/)*"),
    ("INT", 10, "DIGIT DIGIT*"),
    ("DECIMAL", 44, r"DIGIT+ /\./ DIGIT* | /\./ DIGIT+"),
    ("_EXP", 31, "/[Ee][-+]?/ INT"),
    ("FLOAT", 126, "DECIMAL [_EXP] | INT _EXP"),
    ("NUMBER", 141, "INT | FLOAT"),
    ("SIGNED_INT", 24, "/[-+]?/ INT"),
    ("SIGNED_FLOAT", 140, "/[-+]?/ FLOAT"),
    ("SIGNED_NUMBER", 155, "/[-+]?/ NUMBER"),
    ("_STRING_INNER", 3, r"/[^\n]*?/"),
    ("_STRING_ESC_INNER", 18, r"/(?:[^\\\n]|\\.)*?/"),
    ("ESCAPED_STRING", 20, r#"/"/ _STRING_ESC_INNER /"/"#),
    ("WS_INLINE", 13, r"/[\t ]+/"),
    ("WS", 12, r"/[\t\n\f\r ]+/"),
    ("CR", 1, r#""\r""#),
    ("LF", 1, r#""\n""#),
    ("NEWLINE", 12, "([CR] LF)+"),
    ("SH_COMMENT", 6, "/#.*/"),
    ("CPP_COMMENT", 9, r#""//" /.*/"#),
    ("SQL_COMMENT", 7, "/--.*/"),
    ("C_COMMENT", 13, r"/\/\*(?s:.*?)\*\//"),
];

const UNICODE: &[Terminal] =
    &[("WS_INLINE", 10, r"/[\t \u00A0]+/"), ("WS", 13, r"/[\t\n\f\r \u00A0]+/")];

const PYTHON: &[Terminal] = &[
    ("NAME", 10, r"/(?!\d)\w+/"),
    ("COMMENT", 6, "/#.*/"),
    ("_NEWLINE", 24, r"/(?:#.*|\r?\n[ \t]*)+/"),
    ("SLASH", 1, r#""/""#),
    ("ASYNC", 5, r#""async""#),
    ("AWAIT", 5, r#""await""#),
    ("_PREFIX", 0, "/(?i:r[bfu]?|[bfu]r?|)/"),
    ("_INSIDE", 0, r"/(?:[^\\\n]|\\.)*?/"),
    ("_LINES", 0, r"/(?s:[^\\]|\\.)*?/"),
    ("STRING", 72, r#"_PREFIX /(?!"{3}|'{3})/ (/"/ _INSIDE /"/ | /'/ _INSIDE /'/)"#),
    ("LONG_STRING", 68, r#"_PREFIX (/"{3}/ _LINES /"{3}/ | /'{3}/ _LINES /'{3}/)"#),
    ("_SPECIAL_DEC", 21, "/[0-9](?:_?[0-9])*/"),
    ("DEC_NUMBER", 48, "/(?:0(?:_?0)*(?![1-9])|[1-9](?:_?[0-9])*)/"),
    ("BIN_NUMBER", 24, "/0[Bb](?:_?[01])+/"),
    ("OCT_NUMBER", 24, "/0[Oo](?:_?[0-7])+/"),
    ("HEX_NUMBER", 40, "/0[Xx](?:_?[0-9A-Fa-f])+/"),
    ("_EXP", 42, "/[Ee][-+]?/ _SPECIAL_DEC"),
    ("DECIMAL", 77, r"_SPECIAL_DEC /\./ [_SPECIAL_DEC] | /\./ _SPECIAL_DEC"),
    ("FLOAT_NUMBER", 192, "DECIMAL [_EXP] | _SPECIAL_DEC _EXP"),
    ("IMAG_NUMBER", 225, "(FLOAT_NUMBER | _SPECIAL_DEC) /[Jj]/"),
];

const LARK: &[Terminal] = &[
    ("RULE", 22, "/!?[?_]?[a-z][0-9_a-z]*/"),
    ("TOKEN", 17, "/_?[A-Z][0-9A-Z_]*/"),
    ("NUMBER", 24, "/[-+]?[0-9]+/"),
    ("STRING", 26, r#"/"(?:[^\\\n]|\\.)*?"i?/"#),
    ("REGEXP", 38, r"/\/(?!\/)(?:\\[\\\/]|[^\/])*?\/[ilmsux]*/"),
    ("OP", 17, r"/[*+]|\?(?![a-z])/"),
    ("_NL", 9, r"/\r?\n\s*/"),
    ("_VBAR", 16, r"[_NL] /\|/"),
    ("COMMENT", 33, r"/\s*(?:\/\/|#).*/"),
];
