//! The keywords that constrain a value, and the drafts that have them.

use crate::json::{Json, Map};

/// A version of JSON Schema.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Draft {
    Four,
    Six,
    Seven,
    Of2019,
    Of2020,
    /// No `$schema` that we know: 2020-12, with the older drafts' forms and OpenAPI's `nullable`.
    Unstated,
}

impl Draft {
    /// `None` for the drafts before 4, whose keywords mean other things.
    pub(super) fn of(uri: &str) -> Option<Self> {
        let Some((_, path)) = uri.split_once("json-schema.org/") else {
            return Some(Self::Unstated);
        };
        let drafts = [
            ("draft-04", Some(Self::Four)),
            ("draft-05", Some(Self::Four)),
            ("draft-06", Some(Self::Six)),
            ("draft-07", Some(Self::Seven)),
            ("draft/2019-09", Some(Self::Of2019)),
            ("draft/2020-12", Some(Self::Of2020)),
            ("draft-0", None),
        ];
        let known = drafts.into_iter().find(|(name, _)| path.starts_with(name));
        known.map_or(Some(Self::Unstated), |(_, draft)| draft)
    }

    /// Before 2019-09, a `$ref` hides every keyword beside it.
    pub(super) fn ref_stands_alone(self) -> bool {
        self <= Self::Seven
    }
}

macro_rules! keywords {
    ($($since:ident: $($variant:ident $name:literal),+;)+) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub(super) enum Keyword { $($($variant,)+)+ }

        impl Keyword {
            const ALL: &[Self] = &[$($(Self::$variant,)+)+];

            pub(super) fn parse(name: &str) -> Option<Self> {
                match name { $($($name => Some(Self::$variant),)+)+ _ => None }
            }

            pub(super) fn name(self) -> &'static str {
                match self { $($(Self::$variant => $name,)+)+ }
            }

            fn since(self) -> Draft {
                match self { $($(Self::$variant)|+ => Draft::$since,)+ }
            }
        }
    };
}

keywords! {
    Four: Ref "$ref", Type "type", Enum "enum", AllOf "allOf", AnyOf "anyOf", OneOf "oneOf",
        Not "not", Minimum "minimum", Maximum "maximum", ExclusiveMinimum "exclusiveMinimum",
        ExclusiveMaximum "exclusiveMaximum", MultipleOf "multipleOf", MinLength "minLength",
        MaxLength "maxLength", Pattern "pattern", Format "format", Items "items",
        AdditionalItems "additionalItems", MinItems "minItems", MaxItems "maxItems",
        UniqueItems "uniqueItems", Properties "properties", Required "required",
        PatternProperties "patternProperties", AdditionalProperties "additionalProperties",
        MinProperties "minProperties", MaxProperties "maxProperties", Dependencies "dependencies",
        Quote "x-quote";
    Six: Const "const", Contains "contains", PropertyNames "propertyNames";
    Seven: If "if", Then "then", Else "else", ContentEncoding "contentEncoding",
        ContentMediaType "contentMediaType";
    Of2019: RecursiveRef "$recursiveRef", DependentRequired "dependentRequired",
        DependentSchemas "dependentSchemas", MinContains "minContains", MaxContains "maxContains",
        UnevaluatedItems "unevaluatedItems", UnevaluatedProperties "unevaluatedProperties";
    Of2020: DynamicRef "$dynamicRef", PrefixItems "prefixItems";
    Unstated: Nullable "nullable";
}

impl Keyword {
    pub(super) fn is_in(self, draft: Draft) -> bool {
        self.since() <= draft && !(self == Self::RecursiveRef && draft == Draft::Of2020)
    }

    /// The keyword that `name` was probably meant to be.
    pub(super) fn resembling(name: &str) -> Option<Self> {
        let alias = match name {
            "regex" | "regexp" => Some(Self::Pattern),
            "min" => Some(Self::Minimum),
            "max" => Some(Self::Maximum),
            _ => None,
        };
        // A leading mark is how authors switch a keyword off.
        if alias.is_some() || name.len() < 3 || name.starts_with(['_', '#', '/']) {
            return alias;
        }
        let name = name.to_ascii_lowercase();
        let distance = |keyword: &Self| {
            let known = keyword.name();
            let slips = if known.len() >= 9 { 2 } else { usize::from(known.len() >= 4) };
            let may_be_near = known.len().abs_diff(name.len()) <= slips
                && known.bytes().take(2).any(|first| name.as_bytes()[0] == first);
            let distance =
                may_be_near.then(|| strsim::osa_distance(&name, &known.to_ascii_lowercase()));
            Some((distance.filter(|&distance| distance <= slips)?, *keyword))
        };
        Self::ALL.iter().filter_map(distance).min_by_key(|near| near.0).map(|near| near.1)
    }
}

/// Whether `name` is a keyword that says nothing about validity.
pub(super) fn is_annotation(name: &str) -> bool {
    matches!(
        name,
        "description" | "title" | "default" | "examples" | "example" | "definitions" | "$defs"
    ) || matches!(name, "$schema" | "id" | "$id" | "$comment" | "readOnly" | "writeOnly")
        || name.starts_with("x-") && name != Keyword::Quote.name()
}

/// One subschema's keywords that are in force.
pub(super) struct Keywords<'a> {
    values: [Option<&'a Json>; Keyword::ALL.len()],
    /// Each keyword's position among its neighbours.
    positions: [u8; Keyword::ALL.len()],
    len: u8,
}

impl<'a> Keywords<'a> {
    pub(super) fn of(fields: &'a Map, draft: Draft) -> Self {
        let mut found = Self::none();
        for (name, value) in fields {
            match Keyword::parse(name).filter(|keyword| keyword.is_in(draft)) {
                Some(Keyword::Ref) if draft.ref_stands_alone() => {
                    found = Self::none();
                    found.push(Keyword::Ref, value);
                    break;
                }
                Some(keyword) => found.push(keyword, value),
                None => {}
            }
        }
        found
    }

    pub(super) fn none() -> Self {
        Self { values: [None; Keyword::ALL.len()], positions: [0; Keyword::ALL.len()], len: 0 }
    }

    fn push(&mut self, keyword: Keyword, value: &'a Json) {
        self.values[keyword as usize] = Some(value);
        self.positions[keyword as usize] = self.len;
        self.len += 1;
    }

    pub(super) fn len(&self) -> usize {
        self.len.into()
    }

    pub(super) fn get(&self, keyword: Keyword) -> Option<&'a Json> {
        self.values[keyword as usize]
    }

    pub(super) fn has(&self, keyword: Keyword) -> bool {
        self.get(keyword).is_some()
    }

    /// Whether both are there, and `first` is written first.
    pub(super) fn precedes(&self, first: Keyword, second: Keyword) -> bool {
        self.has(first)
            && self.has(second)
            && self.positions[first as usize] < self.positions[second as usize]
    }
}
