//! Conversions and comparisons with Rust's types and with `serde_json::Value`.

use serde_json::Value;

use super::{Json, Map, Number};
use crate::limits::deeper;

macro_rules! from {
    ($($source:ty => |$value:ident| $body:expr;)*) => {$(
        impl From<$source> for Json {
            fn from($value: $source) -> Self {
                $body
            }
        }
    )*};
}

from! {
    bool => |truth| Self::Bool(truth);
    String => |text| Self::String(text);
    &str => |text| Self::String(text.into());
    Map => |fields| Self::Object(fields);
    serde_json::Number => |nearest| Self::Number(Number { nearest, written: None });
    f32 => |float| Value::from(float).into();
    f64 => |float| Value::from(float).into();
    Value => |value| match value {
        Value::String(text) => Self::String(text),
        Value::Array(items) => deeper(|| items.into_iter().collect()),
        Value::Object(fields) => deeper(|| fields.into_iter().collect()),
        scalar => Self::from(&scalar),
    };
    &Value => |value| match value {
        Value::Null => Self::Null,
        Value::Bool(truth) => Self::Bool(*truth),
        Value::Number(number) => number.clone().into(),
        Value::String(text) => Self::String(text.clone()),
        Value::Array(items) => deeper(|| items.iter().collect()),
        Value::Object(fields) => deeper(|| fields.iter().collect()),
    };
}

macro_rules! equal {
    ($($other:ty),* => |$json:ident, $value:ident| $body:expr) => {$(
        impl PartialEq<$other> for Json {
            fn eq(&self, $value: &$other) -> bool {
                let $json = self;
                $body
            }
        }
    )*};
}

equal!(str, &str, String => |json, text| json.as_str().is_some_and(|own| own.as_bytes() == text.as_bytes()));
equal!(bool => |json, truth| json.as_bool() == Some(*truth));
equal!(f64 => |json, float| json.as_f64() == Some(*float));
equal!(Value => |json, value| json.eq(&Json::from(value)));

macro_rules! integers {
    ($($integer:ty),*) => {$(
        from!($integer => |whole| Number::parse(&whole.to_string()).map_or(Self::Null, Self::Number););
        equal!($integer => |json, whole| json.as_number().is_some_and(|number| number.to_string().parse() == Ok(*whole)));
    )*};
}

integers!(i8, i16, i32, i64, i128, isize, u8, u16, u32, u64, u128, usize);

impl<T: Into<Json>> From<Option<T>> for Json {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::Null, T::into)
    }
}

impl<T: Into<Json>> From<Vec<T>> for Json {
    fn from(items: Vec<T>) -> Self {
        items.into_iter().collect()
    }
}

impl<T: Into<Json>> FromIterator<T> for Json {
    fn from_iter<I: IntoIterator<Item = T>>(items: I) -> Self {
        Self::Array(items.into_iter().map(T::into).collect())
    }
}

impl<K: Into<String>, V: Into<Json>> FromIterator<(K, V)> for Json {
    fn from_iter<I: IntoIterator<Item = (K, V)>>(fields: I) -> Self {
        Self::Object(fields.into_iter().collect())
    }
}

impl<K: Into<String>, V: Into<Json>> FromIterator<(K, V)> for Map {
    fn from_iter<I: IntoIterator<Item = (K, V)>>(fields: I) -> Self {
        let fields = fields.into_iter().map(|(key, value)| (key.into(), value.into()));
        Self { fields: fields.collect(), repeated_key: None }
    }
}

/// Rounds each number to 64 bits.
impl From<&Json> for Value {
    fn from(json: &Json) -> Self {
        match json {
            Json::Null => Self::Null,
            Json::Bool(truth) => Self::Bool(*truth),
            Json::Number(number) => Self::Number(number.nearest.clone()),
            Json::String(text) => Self::String(text.clone()),
            Json::Array(items) => deeper(|| items.iter().collect()),
            Json::Object(fields) => deeper(|| fields.iter().collect()),
        }
    }
}

impl From<Json> for Value {
    fn from(json: Json) -> Self {
        Self::from(&json)
    }
}
