//! Replays MaskBench's accepted texts on Llama 3's vocabulary, beside plain llguidance.
//!
//! `--every N` takes each Nth schema, `--glrmask` adds that engine on each tenth of those, and
//! `--only PART` runs one of `steps`, `budget`, `threads`, `long` and `memory`.

mod corpus;
mod engines;
mod glrmask;
mod scaling;
mod steps;
#[path = "../../tests/support/mod.rs"]
mod support;
mod table;

use serde_json::json;
use tokenmask::llama::Model;

use crate::glrmask::Glrmask;
use crate::steps::Bench;
use crate::table::Statistic;

fn main() -> tokenmask::Result<()> {
    let has = |flag| std::env::args().any(|argument| argument == flag);
    let value_of = |flag| std::env::args().skip_while(|argument| argument != flag).nth(1);
    let runs = |part| value_of("--only").is_none_or(|only| only == part);
    let model =
        Model::builder().vocabulary_only(true).load(support::vocabulary_path("llama-bpe"))?;
    let cases = corpus::load(
        &model,
        value_of("--every").map_or(1, |every| every.parse().expect("a number")),
    );
    if let Some(engine) = value_of("--memory") {
        scaling::measure_memory(&engine, &model, &cases);
        return Ok(());
    }

    let vocabulary = model.vocabulary();
    let mut bench = Bench::new(vocabulary, has("--glrmask").then(|| Glrmask::build(vocabulary)));
    if runs("steps") {
        bench.index_vocabulary();
        cases.iter().for_each(|case| _ = bench.run(case));
        println!("{} of {} schemas with a text are taken by both", bench.schemas, cases.len());
        bench.table.print();
        for row in ["request, cold", "request, empty cache", "request, with prepare"] {
            let (slower, all) = bench.table.count_slower(row);
            println!("{row}: we are slower on {slower} of {all}");
        }
    }
    if value_of("--only").as_deref() == Some("budget") {
        cases.iter().for_each(|case| _ = bench.run_with_budget(case));
        bench.table.print();
    }

    let keys = [
        ("budget_mean", "step, budget (peer: ours, none)", Statistic::Mean),
        ("request_mean", "request, cold", Statistic::Mean),
        ("request_warm_mean", "request, warm", Statistic::Mean),
        ("request_empty_cache_mean", "request, empty cache", Statistic::Mean),
        ("request_prepared_mean", "request, with prepare", Statistic::Mean),
        ("empty_cache_mean", "step, empty cache", Statistic::Mean),
        ("prepared_indented_mean", "step, prepared, indented", Statistic::Mean),
        ("first_mask_kept_p50", "first mask, kept matcher", Statistic::P50),
        ("cold_mean", "step, cold", Statistic::Mean),
        ("cold_p99", "step, cold", Statistic::P99),
        ("warm_mean", "step, warm", Statistic::Mean),
        ("prepared_mean", "step, prepared", Statistic::Mean),
        ("prepared_p99", "step, prepared", Statistic::P99),
        ("first_mask_p50", "first mask, cold", Statistic::P50),
        ("first_mask_seen_p50", "first mask, seen (peer: compiles)", Statistic::P50),
        ("glrmask_mean", "with GLRMask: step, prepared", Statistic::Mean),
        ("glrmask_p99", "with GLRMask: step, prepared", Statistic::P99),
        ("glrmask_compile_p50", "with GLRMask: compile and prepare", Statistic::P50),
    ];
    let ratio = |(key, row, statistic): (&str, _, _)| {
        Some((key.into(), json!(bench.table.ratio(row, statistic)?)))
    };
    let mut ratios: serde_json::Map<_, _> = keys.into_iter().filter_map(ratio).collect();
    if runs("threads") {
        let [two_threads, apart] = scaling::two_threads(&model, &cases);
        println!(
            "two threads over one: {two_threads:.2} on one grammar, {apart:.2} sharing nothing"
        );
        ratios.insert("two_threads".into(), json!(two_threads));
        let [ours, theirs] = [(tokenmask::Engine::Auto, 40), (tokenmask::Engine::Llguidance, 4)]
            .map(|(engine, count)| scaling::batches(&model, &cases, engine, count));
        println!("the same in batches: {ours:.2}, and {theirs:.2} with `Engine::Llguidance`");
    }
    if runs("long") {
        scaling::print_long_outputs(&model);
    }
    if runs("memory") {
        scaling::print_memory();
    }
    if has("--json") {
        println!("{}", json!(ratios));
    }
    Ok(())
}
