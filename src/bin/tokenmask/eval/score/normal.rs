//! The form in which strings, numbers and booleans are compared.

use tokenmask::Json;

/// Two values are equal if this is. It is empty for `null` and for a blank string.
pub fn scalar(value: &Json) -> String {
    match value {
        Json::Null => String::new(),
        Json::String(text) => string(text.trim()),
        _ => number(value).unwrap_or_else(|| value.to_string()),
    }
}

/// Whether a value is `null` or a blank string, or holds nothing else.
pub fn is_empty(value: &Json) -> bool {
    match value {
        Json::Array(items) => items.iter().all(is_empty),
        Json::Object(fields) => fields.values().all(is_empty),
        _ => scalar(value).is_empty(),
    }
}

fn string(text: &str) -> String {
    if let Some(number) = text.parse().ok().as_ref().and_then(number) {
        return number;
    }
    let kept: String = text.to_lowercase().chars().filter(|c| c.is_alphanumeric()).collect();
    // Or else `<` would equal `>`.
    if kept.is_empty() { text.into() } else { kept }
}

/// An integer keeps all its digits. Any other number is written as its nearest float, with no exponent.
fn number(value: &Json) -> Option<String> {
    let (written, float) = (value.as_number()?.to_string(), value.as_f64()?);
    Some(match float {
        0.0 => "0".into(),
        _ if written.contains(['.', 'e', 'E']) => float.to_string(),
        _ => written,
    })
}
