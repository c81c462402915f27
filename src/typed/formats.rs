//! What schemars' formats mean to the types that they stand for.

use serde_json::{Value, json};

use crate::grammar::front::schema::date_pattern;

/// Round bounds just inside the types' ranges. The exact ones would take a grammar of 309 digits.
pub(super) const LARGEST_F64: f64 = 1e308;
const LARGEST_F32: f64 = 3.4e38;

/// jiff reads no more than nanoseconds, and changes a leap second.
const TIME: &str = r"([01]\d|2[0-3]):[0-5]\d:[0-5]\d(\.\d{1,9})?";

/// The durations that jiff's `SignedDuration` reads. These numbers are within a `Span`'s too.
const CLOCK_DURATION: &str = r"T(\d{1,8}H(\d{1,9}M)?(\d{1,9}S)?|\d{1,9}M(\d{1,9}S)?|\d{1,9}S)";

/// A schema for the values of a type with this `format`, where the format alone says less.
pub(super) fn meaning(format: &str) -> Option<Value> {
    let range = |least: Value, most: Value| json!({"minimum": least, "maximum": most});
    let pattern = |pattern: &str| json!({"pattern": format!("^({pattern})$")});
    let dated = |zone: &str| pattern(&format!("({})T{TIME}{zone}", date_pattern()));
    // jiff's instants end a day before its dates do.
    let instant = |zone: &str| json!({"allOf": [dated(zone)], "not": {"pattern": "^9999-12-3"}});
    Some(match format {
        "int8" => range(json!(i8::MIN), json!(i8::MAX)),
        "int16" => range(json!(i16::MIN), json!(i16::MAX)),
        "int32" => range(json!(i32::MIN), json!(i32::MAX)),
        "int64" => range(json!(i64::MIN), json!(i64::MAX)),
        "int128" => range(wide(i128::MIN), wide(i128::MAX)),
        "int" => range(json!(isize::MIN), json!(isize::MAX)),
        "uint8" => range(json!(0), json!(u8::MAX)),
        "uint16" => range(json!(0), json!(u16::MAX)),
        "uint32" => range(json!(0), json!(u32::MAX)),
        "uint64" => range(json!(0), json!(u64::MAX)),
        "uint128" => range(json!(0), wide(u128::MAX)),
        "uint" => range(json!(0), json!(usize::MAX)),
        "float" => range(json!(-LARGEST_F32), json!(LARGEST_F32)),
        "double" => range(json!(-LARGEST_F64), json!(LARGEST_F64)),
        "ip" => json!({"anyOf": [{"format": "ipv4"}, {"format": "ipv6"}]}),
        "partial-time" => pattern(TIME),
        "partial-date-time" => dated(""),
        "date-time" => instant(r"(Z|[+-]([01]\d|2[0-3]):[0-5]\d)"),
        "zoned-date-time" => instant(&zones()),
        "duration" => pattern(&format!("P{CLOCK_DURATION}")),
        _ => return None,
    })
}

/// UTC, or a fixed offset of whole or half hours. A named zone would have to exist, and to agree
/// with the offset on that date.
fn zones() -> String {
    let mut pattern = String::from(r"(Z|\+00:00)\[UTC\]");
    for minutes in (30..=14 * 60).step_by(30) {
        let offset = format!("{:02}:{:02}", minutes / 60, minutes % 60);
        pattern += &format!(r"|\+{offset}\[\+{offset}\]|-{offset}\[-{offset}\]");
    }
    format!("({pattern})")
}

/// Durations with years, months, weeks and days too, as jiff's `Span` reads them.
pub(super) fn calendar_durations() -> Value {
    let date = r"\d{1,4}Y(\d{1,5}M)?(\d{1,6}D)?|\d{1,5}M(\d{1,6}D)?|\d{1,6}D";
    json!({"pattern": format!(r"^P(({date})({CLOCK_DURATION})?|{CLOCK_DURATION}|\d{{1,6}}W)$")})
}

const WIDE: &str = "tokenmask.integer:";

/// A stand-in for an integer that a `Value` can't hold. [`to_text`] writes it as the integer.
fn wide(integer: impl std::fmt::Display) -> Value {
    format!("{WIDE}{integer}").into()
}

/// The schema as JSON text.
pub(super) fn to_text(schema: &Value) -> String {
    let text = schema.to_string();
    let opening = format!("\"{WIDE}");
    let mut pieces = text.split(&opening);
    let first = pieces.next().unwrap_or_default().to_owned();
    pieces.fold(first, |text, piece| text + &piece.replacen('"', "", 1))
}
