//! The formats that are asserted, each as a regular language.
//!
//! Where no regular language is exact, there are two: strings that are surely valid, which may be
//! written, and strings that may be, which `not` and `oneOf` must avoid.

use std::sync::OnceLock;

use super::algebra::Language;
use super::keywords::Draft;
use crate::grammar::front::pattern::{Fixed, whole};
use crate::grammar::ir::regex::{Regexes, Rx};

struct Format {
    name: &'static str,
    sure: fn() -> Fixed,
    /// A pattern for all that may be valid, where that is more than `sure`.
    maybe: Option<&'static str>,
    /// The part of `sure` that plain numbers allow, where that is less.
    brief: Option<fn() -> Fixed>,
}

impl Format {
    const fn brief(self, brief: fn() -> Fixed) -> Self {
        Self { brief: Some(brief), ..self }
    }
}

const fn exact(name: &'static str, sure: fn() -> Fixed) -> Format {
    Format { name, sure, maybe: None, brief: None }
}

const fn subset(name: &'static str, sure: fn() -> Fixed, maybe: &'static str) -> Format {
    Format { name, sure, maybe: Some(maybe), brief: None }
}

const FORMATS: [Format; 22] = [
    exact("date", || Fixed::new(&date())),
    subset("time", || Fixed::new(&time(FRACTION)), LEAP_SECOND)
        .brief(|| Fixed::new(&time(NANOSECONDS))),
    subset("date-time", || date_time(FRACTION), DATED_LEAP_SECOND).brief(|| date_time(NANOSECONDS)),
    exact("duration", || duration(r"\d+")).brief(|| duration(r"\d{1,20}")),
    subset("email", || email("", &mail_domain()), r"[\t -~]+@[!-~]+"),
    subset("idn-email", || email(NON_ASCII, &idn_mail_domain()), "[^]+@[^]+"),
    subset("hostname", || hostname(""), r"[A-Za-z0-9.-]*--[A-Za-z0-9.-]*"),
    subset("idn-hostname", || hostname(&idn_hostname("")), r"[^]*(--|[^\0-\x7F])[^]*"),
    exact("ipv4", || Fixed::new(&ipv4())),
    exact("ipv6", || Fixed::new(&ipv6())),
    exact("uri", || uri(false, false)),
    exact("uri-reference", || uri(false, true)),
    exact("iri", || uri(true, false)),
    exact("iri-reference", || uri(true, true)),
    subset("uri-template", uri_template, r"[^]*[^\0-\x7F][^]*"),
    exact("uuid", || Fixed::new(&format!("{HEX}{{8}}(-{HEX}{{4}}){{3}}-{HEX}{{12}}"))),
    exact("json-pointer", || Fixed::new(POINTER)),
    exact("relative-json-pointer", || Fixed::new(&format!(r"(0|[1-9]\d*)(#|{POINTER})")))
        .brief(|| Fixed::new(&format!(r"(0|[1-9]\d{{0,19}})(#|{POINTER})"))),
    subset("regex", regex, "[^]*"),
    // These three are no values of `format`: draft 7 lets validators assert its content keywords.
    subset("content base64", || Fixed::new(&base64()), "[^]*"),
    subset("content json", shallow_json, "[^]*"),
    subset("content base64 json", || Fixed::new("e30=|W10="), "[^]*"),
];

/// The strings of the format `name`, if it is one that we know.
pub(super) fn format(regexes: &mut Regexes, name: &str, plain_numbers: bool) -> Option<Language> {
    if name.starts_with("content ") { None } else { lookup(regexes, name, plain_numbers) }
}

/// The first draft that defines a format which we know.
pub(super) fn first_draft(name: &str) -> Draft {
    match name {
        "date-time" | "email" | "hostname" | "ipv4" | "ipv6" | "uri" => Draft::Four,
        "uri-reference" | "uri-template" | "json-pointer" => Draft::Six,
        "duration" | "uuid" => Draft::Of2019,
        _ => Draft::Seven,
    }
}

/// The strings that hold base64, or JSON, or JSON in base64.
pub(super) fn content(regexes: &mut Regexes, base64: bool, json: bool) -> Option<Language> {
    let word = |present, word| if present { word } else { "" };
    lookup(regexes, &format!("content{}{}", word(base64, " base64"), word(json, " json")), false)
}

fn lookup(regexes: &mut Regexes, name: &str, plain_numbers: bool) -> Option<Language> {
    static BUILT: [[OnceLock<Fixed>; 3]; FORMATS.len()] =
        [const { [const { OnceLock::new() }; 3] }; FORMATS.len()];
    let (format, built) = FORMATS.iter().zip(&BUILT).find(|(format, _)| format.name == name)?;
    let mut language = Language::from(built[0].get_or_init(format.sure).add_to(regexes));
    if let Some(more) = format.maybe {
        let more = built[1].get_or_init(|| Fixed::new(more)).add_to(regexes);
        language.maybe = regexes.alt(&[language.sure, more]);
    }
    if plain_numbers && let Some(brief) = format.brief {
        language.brief = built[2].get_or_init(brief).add_to(regexes);
    }
    Some(language)
}

const HEX: &str = "[0-9A-Fa-f]";
const POINTER: &str = "(/([^/~]|~[01])*)*";
const NON_ASCII: &str = r"\u0080-\u{10FFFF}";
const LEAP_DAY: &str = r"(\d\d(0[48]|[2468][048]|[13579][26])|([02468][048]|[13579][26])00)-02-29";
const FRACTION: &str = r"(\.\d+)?";
const NANOSECONDS: &str = r"(\.\d{1,9})?";
const LEAP_SECOND: &str = r"\d\d:\d\d:60(\.\d+)?[+-]\d\d:\d\d";
const DATED_LEAP_SECOND: &str = r"\d{4}-\d\d-\d\d[Tt]\d\d:\d\d:60(\.\d+)?[+-]\d\d:\d\d";

/// RFC 3339's `full-date`, as a pattern.
pub(crate) fn date() -> String {
    let long = r"(0[13578]|1[02])-(0[1-9]|[12]\d|3[01])";
    let short = r"(0[469]|11)-(0[1-9]|[12]\d|30)";
    format!(r"\d{{4}}-({long}|{short}|02-(0[1-9]|1\d|2[0-8]))|{LEAP_DAY}")
}

/// RFC 3339, with this pattern for the fraction of a second.
fn time(fraction: &str) -> String {
    let clock = r"([01]\d|2[0-3]):[0-5]\d";
    format!(r"{clock}:[0-5]\d{fraction}([Zz]|[+-]{clock})|{}", leap_seconds(fraction))
}

/// A leap second falls at 23:59 UTC, and is taken in zones of whole and half hours.
fn leap_seconds(fraction: &str) -> String {
    let clock = |minutes: u32| format!("{:02}:{:02}", minutes / 60, minutes % 60);
    let mut pattern = format!("23:59:60{fraction}([Zz]|[+-]00:00)");
    for east in (30..24 * 60).step_by(30) {
        let (local, west) = (clock(east - 1), clock(24 * 60 - east));
        pattern += &format!(r"|{local}:60{fraction}(\+{}|-{west})", clock(east));
    }
    pattern
}

fn date_time(fraction: &str) -> Fixed {
    Fixed::new(&format!("({})[Tt]({})", date(), time(fraction)))
}

/// RFC 3339, appendix A, with the pattern `n` for each number.
fn duration(n: &str) -> Fixed {
    let time = format!("T{n}(H({n}M({n}S)?)?|M({n}S)?|S)");
    Fixed::new(&format!("P({n}(Y({n}M({n}D)?)?|M({n}D)?|D)({time})?|{time}|{n}W)"))
}

/// A label of a host name. `--` as its third and fourth characters marks an encoding such as
/// Punycode, whose validity is no regular language.
fn label(longest: usize) -> String {
    let (end, inner) = ("[A-Za-z0-9]", "[A-Za-z0-9-]");
    let tail = |used: usize| format!("({inner}{{0,{}}}{end})?", longest - used - 1);
    format!("{end}({end}|{inner}({end}{}|-{end}{}))?", tail(3), tail(4))
}

/// RFC 1123's names, and those of the pattern `more`.
fn hostname(more: &str) -> Fixed {
    Fixed::build(|regexes| {
        let parts =
            [whole(regexes, &format!(r"{0}(\.{0})*", label(63))), whole(regexes, "[^]{1,253}")];
        let ascii = regexes.and(&parts);
        let more = if more.is_empty() { ascii } else { whole(regexes, more) };
        regexes.alt(&[ascii, more])
    })
}

/// Up to four labels, in left-to-right scripts, that are short enough to fit once encoded.
fn idn_hostname(accents: &str) -> String {
    let letters = "[a-z0-9à-öø-ÿāăąćčďēėęěğīįıłńňōőœřśşšťūůűźżžά-ώа-яёєіїґぁ-ゖァ-ヺ一-龥가-힣]";
    let label = format!("({}|({letters}{accents}){{1,11}})", label(60));
    format!(r"{label}(\.{label}){{0,3}}")
}

/// Counting to 253 across labels takes some 30,000 states, too many to export for so common a
/// format. These shapes stay under that length without counting.
fn mail_domain() -> String {
    format!(r"{0}((\.{0}){{0,2}}|(\.{1}){{3,9}})", label(63), label(20))
}

fn idn_mail_domain() -> String {
    format!("{}|{}", mail_domain(), idn_hostname(r"|[aeiou][\u0300\u0301\u0308]"))
}

/// RFC 5321's mailbox, with the further characters `more` in its local part.
fn email(more: &str, domain: &str) -> Fixed {
    Fixed::build(|regexes| {
        let atom = format!("[A-Za-z0-9!#$%&'*+/=?^_`{{|}}~{more}-]+");
        let parts = [whole(regexes, &format!(r"{atom}(\.{atom})*")), whole(regexes, "[^]{1,64}")];
        let locals = [regexes.and(&parts), whole(regexes, &quoted_mailbox(more))];
        let local = regexes.alt(&locals);
        let domain = whole(regexes, &format!("@({domain}|{})", address_literal()));
        regexes.concat(local, domain)
    })
}

fn quoted_mailbox(more: &str) -> String {
    let quotable = format!(r"[ !#-;=?-\[\]-~{more}]");
    format!(r#""({quotable}{{1,62}}|({quotable}|\\["\\]){{1,31}})""#)
}

fn address_literal() -> String {
    format!(r"\[({}|IPv6:({}))\]", ipv4(), ipv6())
}

/// Patterns for the parts of formats that are valid but seldom seen, as they are written above.
pub(super) fn rare_parts() -> Vec<String> {
    vec![
        LEAP_DAY.to_owned(),
        leap_seconds(FRACTION),
        leap_seconds(NANOSECONDS),
        quoted_mailbox(""),
        quoted_mailbox(NON_ASCII),
        address_literal(),
        format!("%{HEX}{HEX}"),
    ]
}

fn ipv4() -> String {
    format!(r"{0}(\.{0}){{3}}", r"(25[0-5]|2[0-4]\d|1\d\d|[1-9]?\d)")
}

/// RFC 3986, section 3.2.2.
fn ipv6() -> String {
    let group = format!("{HEX}{{1,4}}");
    let last_two = format!("({group}:{group}|{})", ipv4());
    let mut pattern = format!("({group}:){{6}}{last_two}|::({group}:){{5}}{last_two}");
    for before in 0..7 {
        let after = match before {
            0..5 => format!("({group}:){{{}}}{last_two}", 4 - before),
            5 => group.clone(),
            _ => String::new(),
        };
        pattern += &format!("|({group}(:{group}){{0,{before}}})?::{after}");
    }
    pattern
}

/// RFC 3987's `ucschar`.
fn international() -> String {
    let planes = (1..14).map(|plane| format!(r"\u{{{plane:X}0000}}-\u{{{plane:X}FFFD}}"));
    let first = r"\xA0-\uD7FF\uF900-\uFDCF\uFDF0-\uFFEF\u{E1000}-\u{EFFFD}";
    planes.chain([first.to_owned()]).collect()
}

const PRIVATE_USE: &str = r"\uE000-\uF8FF\u{F0000}-\u{FFFFD}\u{100000}-\u{10FFFD}";

/// RFC 3986, or with `is_iri` RFC 3987.
fn uri(is_iri: bool, is_reference: bool) -> Fixed {
    let (more, private) = if is_iri { (international(), PRIVATE_USE) } else { (String::new(), "") };
    let of = |extra: &str| format!(r"([A-Za-z0-9._~!$&'()*+,;=\-{more}{extra}]|%{HEX}{HEX})");
    let future = format!(r"[Vv]{HEX}+\.[A-Za-z0-9._~!$&'()*+,;=:-]+");
    let host = format!(r"(\[({}|{future})\]|{}*)", ipv6(), of(""));
    let (segment, path) = (of(":@"), of(":@/"));
    let rooted = format!(r"//({}*@)?{host}(:\d*)?(/{path}*)?|/({segment}{path}*)?", of(":"));
    let mut start = format!("[A-Za-z][A-Za-z0-9+.-]*:({rooted}|{segment}{path}*)?");
    if is_reference {
        start += &format!("|{rooted}|({}+(/{path}*)?)?", of("@"));
    }
    let query = of(&format!(":@/?{private}"));
    Fixed::new(&format!(r"({start})(\?{query}*)?(#{}*)?", of(":@/?")))
}

/// RFC 6570.
fn uri_template() -> Fixed {
    let literal = format!(r"[!#$&-;=?-\[\]_a-z~{}{PRIVATE_USE}]|%{HEX}{HEX}", international());
    let name = format!(r"(\w|%{HEX}{HEX})+");
    let variable = format!(r"{name}(\.{name})*(:[1-9]\d{{0,3}}|\*)?");
    Fixed::new(&format!(r"({literal}|\{{[+#./;?&=,!@|]?{variable}(,{variable})*\}})*"))
}

/// ECMA-262 patterns with groups up to three deep. One group may have a name, and a
/// back-reference may follow if that name is one letter: longer ones are no regular language.
fn regex() -> Fixed {
    let escape = r"\\([dDsSwWfnrtv^$\\.*+?()\[\]{}|/]|c[A-Za-z]|x[0-9A-Fa-f]{2})";
    let range = r"a-[a-e]|[a-f]-[f-z]|A-[A-E]|[A-F]-[F-Z]|[01]-[1-9]|\d-9";
    let class = format!(r"\[\^?([^\\\[\]^&~-]|{range}|{escape}|\\-)*(\w-)?\]");
    let count = r"\{(\d{1,3},?|[01],[1-9]|\d,[1-9]\d{1,2})\}";
    let quantifier = format!(r"(([*+?]|{count})\??)?");
    let simple = format!(r"([^\\^$*+?()\[\]{{}}|]|{escape}|{class}){quantifier}|[|^$]|\\[bB]");
    let group = |inner: &str| format!(r"\((\?:)?({inner})*\){quantifier}|\(\?<?[=!]({inner})*\)");
    let mut term = simple.clone();
    for _ in 0..3 {
        term = format!("{simple}|{}", group(&term));
    }
    Fixed::build(|regexes| {
        let (terms, flat) = (whole(regexes, &format!("({term})*")), format!("({simple})*"));
        let rest_of_group = whole(regexes, &format!(r"{flat}\){quantifier}"));
        let flat = whole(regexes, &flat);
        let mut special = vec![Rx::EMPTY];
        let mut add = |open: &str, reference: &str| {
            let parts = [whole(regexes, open), rest_of_group, flat, whole(regexes, reference)];
            special.push(regexes.seq(&parts));
        };
        add(r"\(\?<[A-Za-z_]\w*>", "");
        ('a'..='z').for_each(|name| add(&format!(r"\(\?<{name}>"), &format!(r"\\k<{name}>")));
        let special = regexes.alt(&special);
        regexes.seq(&[terms, special, terms])
    })
}

fn base64() -> String {
    let digit = "[A-Za-z0-9+/]";
    format!("({digit}{{4}})*({digit}[AQgw]==|{digit}{{2}}[AEIMQUYcgkosw048]=)?")
}

/// JSON up to three levels deep.
fn shallow_json() -> Fixed {
    let string = r#""([^"\\\0-\x1F]|\\["\\bfnrt])*""#;
    let scalar = format!(r"{string}|-?(0|[1-9]\d{{0,15}})(\.\d+)?|true|false|null");
    let mut value = scalar.clone();
    for _ in 0..3 {
        let entry = format!("{string}: ?({value})");
        value = format!(r"{scalar}|\[(({value})(, ?({value}))*)?\]|\{{({entry}(, ?{entry})*)?\}}");
    }
    Fixed::new(&value)
}
