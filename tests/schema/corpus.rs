//! The case files: verdicts on their texts, and soundness on samples beyond them.

use serde_json::Value;
use tokenmask::SchemaOptions;
use tokenmask::testing::TextSampler;

use crate::common::{
    Case, accepts, any_order, compile, field_reports, judge, maskbench_share, matcher, rounds,
    schema_cases,
};
use crate::support::shared_cases;

/// The share of the cases with a valid text that pass. No invalid text may be accepted.
fn score(cases: &[Case], options: &SchemaOptions) -> f64 {
    let (mut passed, mut counted) = (0, 0);
    for case in cases {
        counted += usize::from(!case.accept.is_empty());
        let grammar = match compile(&case.grammar, options) {
            Ok(grammar) => grammar,
            Err(error) => {
                println!("{}: {:?} {error}", case.name, error.kind());
                continue;
            }
        };
        for warning in grammar.warnings().iter().filter(|one| one.message().contains("leaves out"))
        {
            println!("{}: {warning}", case.name);
        }
        let mut matcher = matcher(&grammar);
        for text in &case.reject {
            assert!(!accepts(&mut matcher, text), "{} accepts {text}", case.name);
        }
        let takes_all = case.accept.iter().all(|text| accepts(&mut matcher, text));
        passed += usize::from(takes_all && !case.accept.is_empty());
    }
    println!("{passed} of {counted}");
    passed as f64 / counted as f64
}

fn assert_samples_validate(cases: &[Case], samples: u64) {
    let (mut faults, mut judged) = (Vec::new(), 0);
    for (index, case) in cases.iter().enumerate() {
        let options = if index % 2 == 0 { any_order() } else { SchemaOptions::default() };
        let Ok(grammar) = compile(&case.grammar, &options) else { continue };
        let (mut sampler, judge) = (TextSampler::new(&grammar).unwrap(), judge(&case.grammar));
        let fault = (0..rounds(samples)).find_map(|seed| {
            let text = match sampler.sample(seed ^ (index as u64) << 32) {
                Ok(text) => text,
                Err(error) => return Some(error.to_string()),
            };
            match serde_json::from_str::<Value>(&text) {
                Ok(value) => {
                    let error = judge.as_ref()?.validate(&value).err();
                    judged += 1;
                    error.map(|error| format!("{}: {error}", error.schema_path()))
                }
                Err(error) if error.to_string().contains("recursion limit") => None,
                Err(error) => Some(format!("{error}: {text}")),
            }
        });
        faults.extend(fault.map(|fault| format!("{}: {fault:.400}", case.name)));
    }
    println!("{judged} samples judged");
    assert!(faults.is_empty() && judged > cases.len(), "{}", faults.join("\n"));
}

#[test]
fn every_field_report_passes() {
    let cases = field_reports();
    for options in [SchemaOptions::default(), any_order()] {
        assert_eq!(score(&cases, &options), 1.0);
        for case in &cases {
            assert_eq!(compile(&case.grammar, &options).is_err(), case.error, "{}", case.name);
        }
    }
}

#[test]
fn samples_of_the_field_reports_validate() {
    assert_samples_validate(&field_reports(), 40);
}

#[test]
#[ignore = "needs the public case files"]
fn maskbench_scores() {
    let cases = schema_cases(&shared_cases("maskbench.jsonl.gz"));
    assert_eq!(score(&cases, &any_order()), 1.0);
    assert!(score(&cases, &SchemaOptions::default()) >= 0.964);
}

#[test]
#[ignore = "needs the public case files"]
fn suite_scores() {
    assert_eq!(score(&schema_cases(&shared_cases("schema-suite.jsonl")), &any_order()), 1.0);
    assert!(score(&schema_cases(&shared_cases("schema-formats.jsonl")), &any_order()) >= 0.88);
}

#[test]
#[ignore = "needs the public case files"]
fn samples_of_maskbench_validate() {
    assert_samples_validate(&maskbench_share(), 2);
}

#[test]
#[ignore = "needs the public case files"]
fn samples_of_the_suite_validate() {
    assert_samples_validate(&schema_cases(&shared_cases("schema-suite.jsonl")), 20);
    assert_samples_validate(&schema_cases(&shared_cases("schema-formats.jsonl")), 500);
}

#[test]
#[ignore = "needs the public case files"]
fn covers_of_maskbench_validate_and_near_misses_do_not() {
    let (mut schemas, mut covered, mut missed, mut faults) = (0, 0, 0, Vec::new());
    for case in maskbench_share().iter().step_by(6) {
        let compiled = compile(&case.grammar, &SchemaOptions::default());
        let (Ok(grammar), Some(judge)) = (compiled, judge(&case.grammar)) else { continue };
        let is_valid = |text: &str| serde_json::from_str(text).map(|it| judge.is_valid(&it)).ok();
        let mut sampler = TextSampler::new(&grammar).unwrap();
        schemas += 1;
        let both = sampler.cover().and_then(|cover| Ok((cover, sampler.violations()?)));
        let Ok((cover, misses)) = both.inspect_err(|it| println!("{}: {it}", case.name)) else {
            continue;
        };
        (covered, missed) = (covered + 1, missed + misses.len());
        let invalid = cover.iter().filter(|text| is_valid(text) == Some(false)).cloned();
        // The validator ignores a format that the schema's draft doesn't define.
        let judged = misses.iter().filter(|miss| miss.reason.keyword.as_deref() != Some("format"));
        let valid = judged.filter(|miss| is_valid(&miss.text) == Some(true));
        let wrong = invalid.chain(valid.map(ToString::to_string));
        faults.extend(wrong.map(|text| format!("{}: {text}", case.name)));
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
    assert!(100 * covered >= 98 * schemas && missed > 5 * schemas, "{covered} {missed} {schemas}");
}
