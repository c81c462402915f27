//! Which of a repository's files are the model that was asked for.

use std::collections::BTreeMap;
use std::path::{Component, Path};

use crate::report::Problem;

/// With no quantisation named, the first of these that the repository has.
pub const USUAL_QUANTS: [&str; 2] = ["Q4_K_M", "Q8_0"];

/// These mark the small models that guess tokens for a large one, and can't run alone.
const DRAFT_MARKS: [&str; 4] = ["mtp-", "eagle3-", "dflash-", "dspark-"];

/// The names of one model's files, in order. There is at least one.
pub fn choose(id: &str, names: &[String], quant: Option<&str>) -> Result<Vec<String>, Problem> {
    let models = models(names);
    let (drafts, all): (Vec<_>, Vec<_>) = models.keys().copied().partition(|stem| is_draft(stem));
    let named = |quant: &str| -> Vec<_> {
        let exact = models.keys().copied().filter(|stem| quant.strip_suffix(".gguf") == Some(stem));
        exact.chain(all.iter().copied().filter(|stem| ends_in(stem, quant))).collect()
    };
    let found = match quant {
        Some(quant) => named(quant),
        None => {
            let usual = USUAL_QUANTS.map(named).into_iter().find(|found| !found.is_empty());
            usual.unwrap_or_else(|| all.clone())
        }
    };
    let hint = |stems: &[&str]| format!("add `:` and the end of one of {}", stems.join(", "));
    match (&found[..], quant) {
        ([one], _) => Ok(models[one].clone()),
        ([], Some(quant)) if !all.is_empty() => {
            Err(Problem::new(format!("{id} has no GGUF model for {quant}")).with_hint(hint(&all)))
        }
        ([], _) if !drafts.is_empty() => {
            let hint =
                format!("to take one anyway, add `:` and its name, as in {}.gguf", drafts[0]);
            Err(Problem::new(format!("{id} has only draft models, by their names")).with_hint(hint))
        }
        ([], _) if names.iter().any(|name| name.ends_with(".safetensors")) => Err(Problem::new(
            format!("{id} has safetensors, and no GGUF model"),
        )
        .with_hint(format!(
            "look for a repository named like {id}-GGUF, or convert this one with llama.cpp's \
                 convert_hf_to_gguf.py"
        ))),
        ([], _) => Err(Problem::new(format!("{id} has no GGUF model"))
            .with_hint("those are often in another repository, whose name ends in -GGUF")),
        (several, _) => {
            Err(Problem::new(format!("{id} has several such models")).with_hint(hint(several)))
        }
    }
}

/// Each whole model's files, by their name less the extension and the number of the part.
fn models(names: &[String]) -> BTreeMap<&str, Vec<String>> {
    let mut parts = BTreeMap::<_, Vec<String>>::new();
    for name in names {
        // The name becomes a path in the cache.
        let is_plain = Path::new(name).components().all(|it| matches!(it, Component::Normal(_)));
        // A projector for images, and an importance matrix, are GGUF files too.
        let is_model = !name.contains("mmproj") && !name.rsplit('/').any(is_importance_matrix);
        if let Some(stem) = name.strip_suffix(".gguf").filter(|_| is_plain && is_model) {
            parts.entry(split_count(stem).unwrap_or((stem, 1))).or_default().push(name.clone());
        }
    }
    parts.values_mut().for_each(|files| files.sort());
    let whole = parts.into_iter().filter(|((_, count), files)| files.len() == *count);
    whole.map(|((stem, _), files)| (stem, files)).collect()
}

fn is_draft(stem: &str) -> bool {
    let name = stem.rsplit('/').next().unwrap_or(stem);
    DRAFT_MARKS.iter().any(|mark| name.contains(mark))
}

fn is_importance_matrix(name: &str) -> bool {
    name.starts_with("imatrix") || name.ends_with("imatrix.gguf")
}

/// Reads `NAME-00001-of-00003` as the name and the number of parts.
fn split_count(stem: &str) -> Option<(&str, usize)> {
    let (rest, count) = stem.rsplit_once("-of-")?;
    let (name, part) = rest.rsplit_once('-')?;
    part.parse::<usize>().ok()?;
    Some((name, count.parse().ok()?))
}

/// Whether a name ends in these whole words, in any case. `BF16` doesn't end in `F16`.
fn ends_in(stem: &str, quant: &str) -> bool {
    let before = stem.to_lowercase().strip_suffix(&quant.to_lowercase()).map(str::to_owned);
    before.is_some_and(|before| before.is_empty() || before.ends_with(['-', '.', '_', '/']))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn pick(names: &[&str], quant: Option<&str>) -> Result<Vec<String>, String> {
        let names: Vec<_> = names.iter().map(|name| name.to_string()).collect();
        choose("o/r", &names, quant).map_err(|problem| problem.to_string())
    }

    #[test]
    fn a_quantisation_is_a_whole_word_in_any_case() {
        let names = ["m-BF16.gguf", "m.f16.gguf", "m-IQ4_0.gguf", "m-Q8_0.gguf", "mmproj-F16.gguf"];
        assert_eq!(pick(&names, Some("F16")).unwrap(), ["m.f16.gguf"]);
        assert_eq!(pick(&names, Some("m-BF16.gguf")).unwrap(), ["m-BF16.gguf"]);
        assert_eq!(pick(&names, None).unwrap(), ["m-Q8_0.gguf"]);
        assert!(pick(&names, Some("Q4_0")).unwrap_err().contains("m-IQ4_0, m-Q8_0"));
    }

    #[test]
    fn a_model_in_parts_needs_all_of_them() {
        let names = ["Q4_K_M/m-Q4_K_M-00002-of-00002.gguf", "Q4_K_M/m-Q4_K_M-00001-of-00002.gguf"];
        assert_eq!(pick(&names, None).unwrap(), [names[1], names[0]]);
        assert!(pick(&names[..1], None).is_err());
    }

    #[test]
    fn a_draft_model_is_taken_only_by_its_whole_name() {
        let names =
            ["m-Q8_0.gguf", "mtp-m-Q4_K_M.gguf", "d/eagle3-m-Q8_0.gguf", "m-mtp-Q4_K_M.gguf"];
        assert_eq!(pick(&names, None).unwrap(), ["m-Q8_0.gguf"]);
        assert_eq!(pick(&names, Some(names[3])).unwrap(), [names[3]]);
        assert!(pick(&names[1..], None).unwrap_err().contains("only draft models"));
    }

    #[test]
    fn nothing_is_guessed_and_no_name_leaves_the_cache() {
        assert!(pick(&["a-Q4_K_M.gguf", "b-Q4_K_M.gguf"], None).unwrap_err().contains("several"));
        assert_eq!(pick(&["README.md", "m.gguf", "imatrix.gguf"], None).unwrap(), ["m.gguf"]);
        assert!(pick(&["../m.gguf", "/m.gguf"], None).unwrap_err().contains("no GGUF"));
    }
}
