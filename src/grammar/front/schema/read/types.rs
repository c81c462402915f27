//! `type`, with the names that other vendors have for JSON's types.

use super::Schema;
use crate::grammar::front::schema::algebra::{Algebra, Set, Spelling, Step};
use crate::grammar::front::schema::keywords::{Draft, Keyword};
use crate::json::Json;

const NAMES: [&str; 7] = ["null", "boolean", "integer", "number", "string", "array", "object"];

/// The types that `type` allows.
#[derive(Clone, Copy, Default)]
pub(super) struct Types {
    pub(super) words: u8,
    pub(super) numbers: Option<Spelling>,
    pub(super) strings: bool,
    pub(super) arrays: bool,
    pub(super) objects: bool,
}

impl Types {
    const ALL: Self = Self {
        words: Set::NULL | Set::TRUE | Set::FALSE,
        numbers: Some(Spelling::Any),
        strings: true,
        arrays: true,
        objects: true,
    };
}

/// JSON Schema's name for a type, or `any`. Gemini writes the names in capitals, and the Berkeley
/// Function Calling Leaderboard (BFCL) takes them from Python, Java and JavaScript.
pub(super) fn standard_name(name: &str) -> Option<&'static str> {
    Some(match name {
        "any" | "TYPE_UNSPECIFIED" => "any",
        "dict" | "HashMap" | "Hashtable" => "object",
        "tuple" | "ArrayList" => "array",
        "float" | "double" => "number",
        "long" | "Bigint" => "integer",
        _ => return NAMES.into_iter().find(|standard| standard.eq_ignore_ascii_case(name)),
    })
}

impl Schema<'_> {
    /// Whether it is in Gemini's dialect, which writes counts as strings.
    pub(super) fn is_from_gemini(&self) -> bool {
        let name = self.keywords.get(Keyword::Type).and_then(Json::as_str);
        matches!(name, Some("STRING" | "ARRAY" | "OBJECT"))
    }
}

impl<'a> Algebra<'a> {
    pub(super) fn types(&mut self, schema: &Schema<'a>) -> Step<Types> {
        let Some(value) = self.keyword(schema, Keyword::Type) else { return Ok(Types::ALL) };
        let mut types = Types::default();
        for name in value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice) {
            let mut name = name.as_str().unwrap_or_default();
            if schema.draft == Draft::Unstated {
                name = standard_name(name).unwrap_or(name);
            }
            match name {
                "null" => types.words |= Set::NULL,
                "boolean" => types.words |= Set::TRUE | Set::FALSE,
                "number" => types.numbers = Some(Spelling::Any),
                "integer" if types.numbers.is_some() => {}
                "integer" if schema.draft == Draft::Four && !self.documents.has_wide_integers => {
                    types.numbers = Some(Spelling::Integer64)
                }
                "integer" => types.numbers = Some(Spelling::Integer),
                "string" => types.strings = true,
                "array" => types.arrays = true,
                "object" => types.objects = true,
                "any" if schema.draft == Draft::Unstated => types = Types::ALL,
                _ => return Err(self.malformed(&format!("one or more of {}", NAMES.join(", ")))),
            }
        }
        if schema.keywords.get(Keyword::Nullable).is_some_and(|nullable| *nullable == true) {
            types.words |= Set::NULL;
        }
        Ok(types)
    }
}
