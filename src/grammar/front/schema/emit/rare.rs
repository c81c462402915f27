//! The spellings that are valid but seldom seen, so that samples can seldom have them too.

use rustc_hash::FxHashMap;

use crate::grammar::front::pattern::whole;
use crate::grammar::front::schema::formats::rare_parts;
use crate::grammar::ir::regex::{Code, Regexes, Rx};

/// For each rare part that a schema's expressions in `regexes` may have, what usually stands in its
/// place. Equal expressions have equal ids, so building a part again finds it.
pub(crate) fn rare_forms(regexes: &mut Regexes) -> FxHashMap<Rx, Rx> {
    let mut forms = FxHashMap::default();
    let mut spelled = FxHashMap::default();
    for pattern in rare_parts() {
        let decoded = whole(regexes, &pattern);
        // A tool format with no quotes has the first, and JSON has the second.
        for part in [decoded, regexes.map_sets(decoded, &mut spelled, Code::Json)] {
            forms.extend(regexes.choices(&part).iter().map(|&one| (one, Rx::NOTHING)));
        }
    }
    for exponent_or_minus_zero in ["[eE]", r"-0(\.0+)?", r"-0\.0"] {
        forms.insert(whole(regexes, exponent_or_minus_zero), Rx::NOTHING);
    }
    for (either_case, capital) in [("[Tt]", "T"), ("[Zz]", "Z")] {
        forms.insert(whole(regexes, either_case), regexes.literal(capital));
    }
    forms
}
