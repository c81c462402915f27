//! A number, with the text that it was read from.

use std::fmt;

/// A JSON number. It is written as it was read. `1.50` equals `1.5`, but `1.0` doesn't equal `1`.
#[derive(Clone)]
pub struct Number {
    /// The number itself if it is a 64-bit integer, and otherwise the nearest float.
    pub(super) nearest: serde_json::Number,
    /// The text of a float, if it came from one.
    pub(super) written: Option<Box<str>>,
}

impl Number {
    /// `None` past the range of `f64`.
    pub(crate) fn parse(text: &str) -> Option<Self> {
        let nearest: serde_json::Number = text.parse().ok()?;
        Some(Self { written: nearest.is_f64().then(|| text.into()), nearest })
    }

    /// The text, if the number is *wide*: an integer past 64 bits, or a number whose nearest float
    /// has other digits, such as `0.10000000000000001`.
    pub(crate) fn wide(&self) -> Option<&str> {
        let differs = |text: &&str| digits(text) != digits(&self.nearest.to_string());
        self.wide_integer().or_else(|| self.written.as_deref().filter(differs))
    }

    /// The text, if it is an integer past 64 bits with no point and no exponent.
    pub(crate) fn wide_integer(&self) -> Option<&str> {
        self.written.as_deref().filter(|text| !text.contains(['.', 'e', 'E']) && *text != "-0")
    }

    /// Whether it is a float that came with no text, and that a wide integer would round to.
    pub(crate) fn may_be_rounded(&self) -> bool {
        let is_past_64_bits = |float| float >= u64::MAX as f64 || float <= i64::MIN as f64;
        self.written.is_none()
            && self.nearest.is_f64()
            && self.nearest.as_f64().is_some_and(is_past_64_bits)
    }

    /// The number, unless it is an integer or wide.
    #[cfg(feature = "chat")]
    pub(crate) fn as_float(&self) -> Option<f64> {
        self.nearest.as_f64().filter(|_| self.nearest.is_f64() && self.wide().is_none())
    }

    /// Whether it is a float that has kept its text.
    pub(crate) fn has_text(&self) -> bool {
        self.written.is_some()
    }
}

/// The significant digits of a numeral.
fn digits(numeral: &str) -> String {
    let mantissa = numeral.split(['e', 'E']).next().unwrap_or_default();
    mantissa.replace(['-', '.'], "").trim_matches('0').to_owned()
}

impl PartialEq for Number {
    fn eq(&self, other: &Self) -> bool {
        self.nearest == other.nearest && digits(&self.to_string()) == digits(&other.to_string())
    }
}

impl fmt::Display for Number {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.written {
            Some(text) => f.write_str(text),
            None => write!(f, "{}", self.nearest),
        }
    }
}

impl fmt::Debug for Number {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{self}")
    }
}
