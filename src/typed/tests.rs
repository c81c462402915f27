#![allow(dead_code, reason = "the types are only deserialised")]

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::num::{NonZeroI8, NonZeroU32};

use schemars::JsonSchema;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::testing::find_mismatch;
use crate::{ErrorKind, Grammar, KeyOrder, Matcher, SchemaOptions, Vocabulary, Whitespace};

/// Walks the masks at random. Most of the bytes on offer are the insides of strings, so the walk
/// leans towards structure and towards the digits that overflow.
fn random_text(matcher: &mut Matcher, rng: &mut fastrand::Rng) -> String {
    matcher.reset();
    let budget = matcher.ending().unwrap().len() + rng.usize(..120);
    matcher.set_budget(Some(budget)).unwrap();
    let favourites = *rng.choice(&["\"[{,:", "9\"", "99999-eE.\",", "\"]}-0.", "\\ud8\""]).unwrap();
    while !matcher.is_finished() {
        let mask = matcher.compute_mask().unwrap();
        let liked: Vec<_> =
            favourites.bytes().map(u32::from).filter(|&token| mask.is_allowed(token)).collect();
        let token = rng.choice(liked).filter(|_| rng.u8(..10) < 8);
        let token = token.or_else(|| rng.choice(mask.iter().collect::<Vec<_>>())).unwrap();
        matcher.consume(token).unwrap();
    }
    String::from_utf8(
        matcher.tokens().iter().filter_map(|&token| u8::try_from(token).ok()).collect(),
    )
    .unwrap()
}

/// All that the grammar gives deserialises, and it gives each of the `examples`.
#[track_caller]
fn check<T: JsonSchema + DeserializeOwned>(examples: &[&str]) {
    for order in [KeyOrder::Schema, KeyOrder::Any] {
        let options = SchemaOptions::default().key_order(order).whitespace(Whitespace::Compact);
        let grammar = Grammar::builder().schema_options(options).for_type::<T>().unwrap();
        assert_eq!(grammar.warnings(), []);
        let mut matcher = Matcher::new(&Vocabulary::bytes(), &grammar).unwrap();
        for example in examples {
            assert_eq!(find_mismatch(&mut matcher, example).unwrap(), None, "{example}");
        }
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..200 {
            let text = random_text(&mut matcher, &mut rng);
            if let Err(error) = serde_json::from_str::<T>(&text) {
                panic!("{text}: {error}");
            }
        }
    }
}

#[test]
fn integers_keep_to_their_width() {
    check::<i8>(&["-128", "0", "127"]);
    check::<u8>(&["0", "255"]);
    check::<(i16, u16)>(&["[-32768,65535]"]);
    check::<i32>(&["-2147483648", "2147483647"]);
    check::<u32>(&["4294967295"]);
    check::<i64>(&["-9223372036854775808", "9223372036854775807"]);
    check::<u64>(&["18446744073709551615"]);
    check::<(isize, usize, i128, u128)>(&["[-1,1,-1,1]"]);
    check::<(i128, u128)>(&[&format!("[{},{}]", i128::MIN, u128::MAX)]);
    check::<(std::time::Duration, std::time::SystemTime)>(&[
        r#"[{"secs":1,"nanos":999999999},{"secs_since_epoch":1700000000,"nanos_since_epoch":0}]"#,
    ]);
    check::<(NonZeroI8, NonZeroU32)>(&["[-1,4294967295]"]);
}

#[test]
fn floats_do_not_overflow() {
    check::<f32>(&["1.5", "-3e38", "7"]);
    check::<f64>(&["1e300", "-0.001"]);
    check::<Value>(&[r#"{"a":[1.5,null,"x",{}]}"#]);
    check::<Vec<Option<Value>>>(&["[null,1]"]);
}

#[test]
fn standard_types() {
    check::<(char, bool, (), String, IpAddr)>(&[r#"["é",true,null,"x","::1"]"#]);
    check::<[Option<u8>; 3]>(&["[1,null,3]"]);
    check::<Result<u8, String>>(&[r#"{"Ok":1}"#, r#"{"Err":"no"}"#]);
    check::<(BTreeSet<u8>, HashSet<String>)>(&[r#"[[2,1],["a","b"]]"#]);
}

#[derive(Deserialize, JsonSchema)]
struct Point {
    x: i32,
    #[serde(default, alias = "z")]
    y: f32,
}

#[test]
fn maps() {
    #[derive(Deserialize, JsonSchema, PartialEq, Eq, Hash)]
    enum Side {
        Left,
        Right,
    }
    #[derive(Deserialize, JsonSchema)]
    struct Years {
        small: Option<BTreeMap<u8, bool>>,
        nested: Vec<BTreeMap<i16, HashMap<u32, u8>>>,
        next: Option<Box<Years>>,
    }
    #[derive(Deserialize, JsonSchema)]
    #[serde(tag = "t")]
    enum Buffered {
        One { keys: BTreeMap<u8, bool> },
    }
    check::<HashMap<String, Point>>(&[r#"{"a":{"x":1}}"#]);
    check::<HashMap<Side, u8>>(&[r#"{"Left":1}"#]);
    check::<BTreeMap<u64, ()>>(&[r#"{"0":null,"18446744073709551615":null}"#]);
    check::<Years>(&[r#"{"small":{"255":true},"nested":[{"-32768":{"4294967295":1},"2024":{}}]}"#]);
    check::<Buffered>(&[r#"{"t":"One","keys":{}}"#]);
}

#[derive(Deserialize, JsonSchema, PartialEq, Eq, Hash)]
enum Documented {
    /// With doc comments, schemars leaves the variants out of a map's schema.
    Left,
    /// The other one.
    #[serde(rename = "on the right")]
    Right,
}

#[derive(Deserialize, JsonSchema)]
struct Flat<T> {
    id: u64,
    #[serde(flatten)]
    rest: T,
}

#[test]
fn maps_have_only_the_keys_that_their_type_reads() {
    check::<HashMap<Documented, u8>>(&[r#"{"Left":1,"on the right":2}"#]);
    check::<HashMap<bool, HashMap<char, u8>>>(&[r#"{"true":{"é":1},"false":{}}"#]);
    check::<HashMap<IpAddr, u8>>(&[r#"{"10.0.0.1":1,"::1":2}"#]);
    check::<HashMap<Ipv4Addr, u8>>(&[r#"{"10.0.0.1":1}"#]);
    check::<HashMap<NonZeroU32, u8>>(&[r#"{"1":1,"4294967295":2}"#]);
    check::<HashMap<NonZeroI8, u8>>(&[r#"{"-128":1,"127":2}"#]);
    check::<HashMap<i128, u8>>(&[&format!(r#"{{"{}":1,"0":2}}"#, i128::MIN)]);
    check::<Flat<HashMap<Documented, u8>>>(&[r#"{"id":1,"Left":2}"#]);
    check::<Flat<HashMap<bool, u8>>>(&[r#"{"id":1}"#]);
    check::<Flat<HashMap<u8, u8>>>(&[r#"{"id":1}"#]);
}

#[test]
fn a_map_is_found_under_every_reference() {
    #[derive(Deserialize, JsonSchema)]
    #[serde(rename = "größe / ~ 100%")]
    struct Escaped {
        map: BTreeMap<u8, bool>,
    }
    #[derive(Deserialize, JsonSchema)]
    struct Holder {
        inner: Escaped,
    }
    check::<Vec<Escaped>>(&[r#"[{"map":{"255":true}}]"#]);
    check::<(Escaped, Flat<Holder>)>(&[r#"[{"map":{}},{"id":1,"inner":{"map":{}}}]"#]);
}

#[test]
fn maps_are_found_inside_enums_and_other_maps() {
    #[derive(Deserialize, JsonSchema, PartialEq, Eq, Hash)]
    struct Id(u16);
    #[derive(Deserialize, JsonSchema)]
    #[serde(tag = "t", content = "c")]
    enum Tagged {
        Keys(HashMap<u8, bool>),
        Wide(Option<u128>),
    }
    #[derive(Deserialize, JsonSchema)]
    enum Tree {
        Leaf(HashMap<Id, Value>),
        Branch { by_side: HashMap<Documented, Vec<Tree>>, names: Option<HashMap<String, i128>> },
    }
    #[derive(Deserialize, JsonSchema)]
    struct Mixed {
        #[serde(flatten)]
        kind: Internal,
        nested: HashMap<String, HashMap<char, HashMap<NonZeroI8, ()>>>,
    }
    check::<Tagged>(&[r#"{"t":"Keys","c":{}}"#]);
    check::<Tree>(&[r#"{"Branch":{"by_side":{"Left":[{"Leaf":{"7":[]}}]},"names":{"a":1}}}"#]);
    check::<Mixed>(&[r#"{"type":"Unit","nested":{"a":{"b":{"-1":null}}}}"#]);
}

#[test]
fn a_key_with_a_syntax_of_its_own_is_not_guessed_at() {
    let grammar = Grammar::for_type::<HashMap<SocketAddr, u8>>().unwrap();
    let mut matcher = Matcher::new(&Vocabulary::bytes(), &grammar).unwrap();
    assert_eq!(find_mismatch(&mut matcher, r#"{"[::1]:80":1}"#).unwrap(), None);
}

#[test]
fn a_field_that_fails_does_not_cost_a_map_its_keys() {
    let grammar =
        Grammar::for_type::<(HashMap<String, u8>, HashMap<u8, u8>, SocketAddr)>().unwrap();
    let mut matcher = Matcher::new(&Vocabulary::bytes(), &grammar).unwrap();
    assert_eq!(find_mismatch(&mut matcher, r#"[{"a":1},{"7":1},"[::1]:80"]"#).unwrap(), None);
}

#[test]
fn wide_integers_are_left_out_where_serde_cannot_read_them() {
    #[derive(Deserialize, JsonSchema)]
    struct Wide<T> {
        wide: T,
    }
    #[derive(Deserialize, JsonSchema)]
    #[serde(untagged)]
    enum Either {
        Wide(u128),
        Text(String),
    }
    check::<Flat<Wide<Option<i128>>>>(&[r#"{"id":1,"wide":null}"#]);
    check::<Either>(&[r#""a""#]);
    let error = Grammar::for_type::<Flat<Wide<u128>>>().unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Unsupported, "{error}");
    assert_eq!(error.place().unwrap().to_string(), "/properties/wide");
}

/// jiff's types, with the schemas that schemars gives them and the parsers that serde calls.
#[cfg(feature = "llama")]
#[test]
fn times_are_those_that_jiff_reads() {
    macro_rules! check_time {
        ($parsed:ty, $format:literal, $example:literal) => {{
            #[derive(Deserialize, JsonSchema, PartialEq, Eq, Hash)]
            #[serde(try_from = "String")]
            #[schemars(extend("format" = $format))]
            struct Time(String);
            impl TryFrom<String> for Time {
                type Error = jiff::Error;
                fn try_from(text: String) -> Result<Self, Self::Error> {
                    // jiff is built here without the database that has the name UTC.
                    text.replace("[UTC]", "[+00:00]").parse::<$parsed>().map(|_| Self(text))
                }
            }
            check::<Time>(&[concat!('"', $example, '"')]);
            check::<HashMap<Time, u8>>(&["{}"]);
        }};
    }
    check_time!(jiff::civil::Date, "date", "2024-02-29");
    check_time!(jiff::civil::Time, "partial-time", "23:59:01.5");
    check_time!(jiff::civil::DateTime, "partial-date-time", "2024-02-29T08:00:00");
    check_time!(jiff::Timestamp, "date-time", "2024-02-29T08:00:00-05:00");
    check_time!(jiff::Zoned, "zoned-date-time", "2024-02-29T08:00:00+00:00[UTC]");
    check_time!(jiff::SignedDuration, "duration", "PT36H5S");
    check_time!(jiff::Span, "duration", "P1Y3DT4H");
}

macro_rules! enum_form {
    ($name:ident, $($form:meta)?) => {
        #[derive(Deserialize, JsonSchema)]
        $(#[$form])?
        enum $name {
            Unit,
            /// A doc comment turns a plain `enum` into `oneOf`.
            Newtype(Point),
            Struct { size: u16, note: Option<String> },
        }
    };
}

enum_form!(External,);
enum_form!(Internal, serde(tag = "type"));
enum_form!(Adjacent, serde(tag = "t", content = "c"));
enum_form!(Untagged, serde(untagged));

#[test]
fn every_enum_form() {
    #[derive(Deserialize, JsonSchema)]
    #[serde(rename_all = "kebab-case")]
    enum Tuples {
        TwoParts(u8, f32),
        Empty(),
    }
    check::<External>(&[r#""Unit""#, r#"{"Newtype":{"x":1}}"#, r#"{"Struct":{"size":1}}"#]);
    check::<Internal>(&[r#"{"type":"Unit"}"#]);
    check::<Adjacent>(&[r#"{"t":"Unit"}"#, r#"{"t":"Newtype","c":{"x":1,"y":2.5}}"#]);
    check::<Untagged>(&["null", r#"{"size":1,"note":"a"}"#]);
    check::<Tuples>(&[r#"{"two-parts":[1,2]}"#]);
}

#[test]
fn flatten() {
    check::<Flat<Point>>(&[r#"{"id":1,"x":2}"#]);
    check::<Flat<Option<Point>>>(&[r#"{"id":1}"#]);
    check::<Flat<BTreeMap<String, i8>>>(&[r#"{"id":1,"other":-2}"#]);
    check::<Flat<BTreeMap<String, Value>>>(&[r#"{"id":1,"other":[]}"#]);
    check::<Flat<External>>(&[r#"{"id":1,"Newtype":{"x":2}}"#]);
    check::<Flat<Internal>>(&[r#"{"id":1,"type":"Unit"}"#]);
    check::<Flat<Adjacent>>(&[r#"{"id":1,"t":"Unit"}"#]);
}

#[test]
fn recursive_types_and_the_users_own_bounds() {
    #[derive(Deserialize, JsonSchema)]
    #[serde(deny_unknown_fields)]
    struct Tree {
        #[schemars(range(min = 1, max = 5))]
        rank: u32,
        children: Vec<Tree>,
    }
    #[derive(Deserialize, JsonSchema)]
    enum Sum {
        Number(i64),
        Add(Box<Sum>, Box<Sum>),
    }
    check::<Tree>(&[r#"{"rank":5,"children":[{"rank":1,"children":[]}]}"#]);
    check::<Sum>(&[r#"{"Add":[{"Number":1},{"Number":-2}]}"#]);
    let mut matcher =
        Matcher::new(&Vocabulary::bytes(), &Grammar::for_type::<Tree>().unwrap()).unwrap();
    assert!(find_mismatch(&mut matcher, r#"{"rank":6,"children":[]}"#).unwrap().is_some());
}
