//! Replays MaskBench's accepted texts on Llama 3's vocabulary, beside plain llguidance.
//!
//! `--every N` takes each Nth schema, `--glrmask` adds that engine on each tenth of those, and
//! `--only PART` runs one of `steps`, `threads`, `long` and `memory`.

mod corpus;
mod engines;
mod glrmask;
mod scaling;
#[path = "../../tests/support/mod.rs"]
mod support;
mod table;

use std::time::Instant;

use serde_json::json;
use tokenmask::llama::Model;
use tokenmask::{Grammar, KeyOrder, Matcher, SchemaOptions};

use crate::corpus::Case;
use crate::engines::{Engine, Llguidance, Ours, micros};
use crate::glrmask::Glrmask;
use crate::table::{Statistic, Table};

/// The keywords that may need a guard. llguidance refuses nearly all schemas that do.
const GUARDED: [&str; 2] = ["\"uniqueItems\":true", "\"minProperties\""];

struct Bench {
    ours: Ours,
    prepared: Ours,
    any_order: Ours,
    peer: Llguidance,
    glrmask: Option<Glrmask>,
    mask: Vec<u32>,
    table: Table,
    /// How many both engines have taken.
    schemas: usize,
}

impl Bench {
    /// Adds nothing unless both engines take the schema and its first text.
    fn run(&mut self, case: &Case) -> Option<()> {
        let (mask, text, schema) = (&mut self.mask[..], &case.texts[0], &case.schema());
        let (ours, our_start) = self.ours.first_mask(schema, mask)?;
        let our_cold = Ours::replay(&ours, text, mask)?;
        if GUARDED.iter().any(|keyword| case.source.contains(keyword)) {
            return self.run_guarded(case, &our_cold);
        }
        let (peer, peer_start) = self.peer.first_mask(schema, mask)?;
        let peer_cold = Llguidance::replay(&peer, text, mask)?;
        self.table.add("step, cold", &our_cold, &peer_cold);
        self.table.add("first mask, cold", &[our_start], &[peer_start]);
        let total = |start: f64, steps: &[f64]| [start + steps.iter().sum::<f64>()];
        let (mut our_total, mut peer_total) =
            (total(our_start, &our_cold), total(peer_start, &peer_cold));

        for text in &case.texts[1..] {
            if let Some((our_warm, peer_warm)) =
                Ours::replay(&ours, text, mask).zip(Llguidance::replay(&peer, text, mask))
            {
                self.table.add("step, warm", &our_warm, &peer_warm);
            }
        }
        let seen = (self.ours.first_mask(schema, mask)?.1, self.peer.first_mask(schema, mask)?.1);
        self.table.add("first mask, seen before", &[seen.0], &[seen.1]);

        self.schemas += 1;
        if self.schemas.is_multiple_of(50) {
            // A schema has few texts, so they repeat. The ones after the first have been seen.
            for (count, text) in (1..=100).zip(case.texts.iter().cycle().skip(1)) {
                let rows = [
                    (1, "total for 1 text"),
                    (10, "total for 10 texts"),
                    (100, "total for 100 texts"),
                ];
                rows.iter()
                    .filter(|row| row.0 == count)
                    .for_each(|row| self.table.add(row.1, &our_total, &peer_total));
                let steps = Ours::replay(&ours, text, mask)
                    .zip(Llguidance::replay(&peer, text, mask))
                    .unwrap_or_default();
                (our_total, peer_total) =
                    (total(our_total[0], &steps.0), total(peer_total[0], &steps.1));
            }
        }
        if let Some(steps) = self
            .any_order
            .first_mask(schema, mask)
            .and_then(|(matcher, _)| Ours::replay(&matcher, text, mask))
        {
            self.table.add("step, cold, any key order", &steps, &peer_cold);
        }
        self.run_prepared(case, peer_start, &peer_cold)
    }

    /// The peer runs the schema with the keywords that it can't enforce taken out.
    fn run_guarded(&mut self, case: &Case, our_cold: &[f64]) -> Option<()> {
        let loose =
            case.source.replace(GUARDED[0], "\"x-unique\":true").replace(GUARDED[1], "\"x-min\"");
        let (peer, _) =
            self.peer.first_mask(&serde_json::from_str(&loose).ok()?, &mut self.mask)?;
        let peer_cold = Llguidance::replay(&peer, &case.texts[0], &mut self.mask)?;
        self.table.add("step, cold, guards (peer: without)", our_cold, &peer_cold);
        Some(())
    }

    fn run_prepared(&mut self, case: &Case, peer_start: f64, peer_cold: &[f64]) -> Option<()> {
        let schema = &case.schema();
        let start = Instant::now();
        let mut matcher = self.prepared.compile(schema)?;
        matcher.prepare(Matcher::PREPARE_WORK).ok()?;
        let preparing = micros(start);
        let steps = Ours::replay(&matcher, &case.texts[0], &mut self.mask)?;
        self.table.add("step, prepared", &steps, peer_cold);
        self.table.add("compile and prepare (peer: cold)", &[preparing], &[peer_start]);

        let glrmask = self.glrmask.as_mut().filter(|_| self.schemas.is_multiple_of(10))?;
        let (compiling, their_steps) = glrmask.replay(&case.source, &case.texts[0])?;
        self.table.add("with GLRMask: step, prepared", &steps, &their_steps);
        self.table.add("with GLRMask: compile and prepare", &[preparing], &[compiling]);
        Some(())
    }
}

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
    let any_order =
        Grammar::builder().schema_options(SchemaOptions::default().key_order(KeyOrder::Any));
    let mut bench = Bench {
        ours: Ours::new(vocabulary, Grammar::builder()),
        prepared: Ours::new(vocabulary, Grammar::builder()),
        any_order: Ours::new(vocabulary, any_order),
        peer: Llguidance::new(vocabulary),
        glrmask: has("--glrmask").then(|| Glrmask::build(vocabulary)),
        mask: vec![0; vocabulary.len().div_ceil(32)],
        table: Table::default(),
        schemas: 0,
    };
    if runs("steps") {
        cases.iter().for_each(|case| _ = bench.run(case));
        println!("{} of {} schemas with a text are taken by both", bench.schemas, cases.len());
        bench.table.print();
    }

    let keys = [
        ("cold_mean", "step, cold", Statistic::Mean),
        ("cold_p99", "step, cold", Statistic::P99),
        ("warm_mean", "step, warm", Statistic::Mean),
        ("prepared_mean", "step, prepared", Statistic::Mean),
        ("prepared_p99", "step, prepared", Statistic::P99),
        ("first_mask_p50", "first mask, cold", Statistic::P50),
        ("first_mask_seen_p50", "first mask, seen before", Statistic::P50),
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
