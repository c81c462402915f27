//! Writes a value as text, and passes it through serde.
//!
//! serde has no way to carry a number's text. serde_json has one of its own, `RawValue`, which other
//! formats would take for a struct. So it is used only where a type's name shows serde_json.

use std::any::type_name;
use std::fmt;

use serde::de::{self, DeserializeOwned, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer, ser};
use serde_json::value::RawValue;

use super::{Json, Map, Number};
use crate::error::{Error, ErrorKind};
use crate::limits::deeper;

impl Json {
    /// The value as a Rust type. A `u128` or a `Json` in that type gets every digit.
    ///
    /// # Errors
    ///
    /// [`ErrorKind::InvalidArgument`] if `T` refuses the value, or would recurse past 127 levels.
    pub fn deserialize_as<T: DeserializeOwned>(&self) -> crate::Result<T> {
        serde_json::from_str(&self.to_string()).map_err(|error| {
            // The place is in a text that the caller has never seen.
            let place = format!(" at line {} column {}", error.line(), error.column());
            Error::new(ErrorKind::InvalidArgument, error.to_string().trim_end_matches(&place))
        })
    }
}

impl fmt::Display for Json {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let write =
            if f.alternate() { serde_json::to_string_pretty } else { serde_json::to_string };
        f.write_str(&write(self).map_err(|_| fmt::Error)?)
    }
}

impl fmt::Debug for Json {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{self}")
    }
}

impl Serialize for Json {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Null => serializer.serialize_unit(),
            Self::Bool(truth) => serializer.serialize_bool(*truth),
            Self::Number(Number { written: Some(text), .. })
                if type_name::<S::Error>().starts_with("serde_json::") =>
            {
                let raw: &RawValue = serde_json::from_str(text).map_err(ser::Error::custom)?;
                raw.serialize(serializer)
            }
            Self::Number(number) => number.nearest.serialize(serializer),
            Self::String(text) => serializer.serialize_str(text),
            Self::Array(items) => deeper(|| serializer.collect_seq(items)),
            Self::Object(fields) => deeper(|| serializer.collect_map(fields)),
        }
    }
}

impl<'de> Deserialize<'de> for Json {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        if type_name::<D>().trim_start_matches("&mut ").starts_with("serde_json::de::") {
            let parsed = Box::<RawValue>::deserialize(deserializer)?.get().parse();
            return parsed.map_err(|error: Error| de::Error::custom(error.message()));
        }
        deeper(|| deserializer.deserialize_any(AnyValue))
    }
}

/// `serde_json::Value`'s own visitor won't do, since it takes one key for the mark of a `RawValue`.
struct AnyValue;

macro_rules! visit_scalars {
    ($($method:ident: $scalar:ty),*) => {$(
        fn $method<E>(self, value: $scalar) -> Result<Json, E> {
            Ok(value.into())
        }
    )*};
}

impl<'de> Visitor<'de> for AnyValue {
    type Value = Json;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a JSON value")
    }

    visit_scalars!(visit_bool: bool, visit_str: &str, visit_f64: f64);
    visit_scalars!(visit_i64: i64, visit_u64: u64, visit_i128: i128, visit_u128: u128);

    fn visit_unit<E>(self) -> Result<Json, E> {
        Ok(Json::Null)
    }

    fn visit_none<E>(self) -> Result<Json, E> {
        Ok(Json::Null)
    }

    fn visit_some<D: Deserializer<'de>>(self, inner: D) -> Result<Json, D::Error> {
        Json::deserialize(inner)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Json, A::Error> {
        std::iter::from_fn(|| items.next_element::<Json>().transpose()).collect()
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<Json, A::Error> {
        let mut fields = Map::default();
        while let Some((key, value)) = entries.next_entry()? {
            fields.push(key, value);
        }
        Ok(fields.into())
    }
}
