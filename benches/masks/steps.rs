//! The rows of the table: our times and the peer's for each schema, under each condition.

use std::time::Instant;

use serde_json::Value;
use tokenmask::{Grammar, KeyOrder, Matcher, SchemaOptions, TokenId, Vocabulary};

use crate::corpus::Case;
use crate::engines::{Engine, Llguidance, Ours, micros};
use crate::glrmask::Glrmask;
use crate::table::Table;

/// The keywords that may need a guard. llguidance refuses nearly all schemas that do.
const GUARDED: [&str; 2] = ["\"uniqueItems\":true", "\"minProperties\""];

const BUDGET: usize = 4096;

/// The costlier rows take only each Nth schema.
const INDENTED_EVERY: usize = 4;
const GLRMASK_EVERY: usize = 10;
const EMPTY_CACHE_EVERY: usize = 25;
const MANY_TEXTS_EVERY: usize = 50;

/// One engine's times for one text.
struct Request {
    /// From the schema to a matcher that is ready.
    start: f64,
    steps: Vec<f64>,
}

impl Request {
    /// Compiles the schema and follows the text. Also gives a matcher at the start.
    fn run<E: Engine>(
        engine: &E,
        schema: &Value,
        text: &[TokenId],
        mask: &mut [u32],
    ) -> Option<(Self, E::Matcher)> {
        let (matcher, start) = engine.first_mask(schema, mask)?;
        Some((Self { start, steps: E::replay(&matcher, text, mask)? }, matcher))
    }

    fn run_prepared(
        ours: &Ours,
        schema: &Value,
        text: &[TokenId],
        mask: &mut [u32],
    ) -> Option<Self> {
        let start = Instant::now();
        let mut matcher = ours.compile(schema)?;
        matcher.prepare(Matcher::PREPARE_WORK).ok()?;
        Some(Self { start: micros(start), steps: Ours::replay(&matcher, text, mask)? })
    }

    fn total(&self) -> f64 {
        self.start + self.steps.iter().sum::<f64>()
    }
}

/// Each condition has caches of its own, so that no row warms another.
pub struct Bench {
    ours: Ours,
    prepared: Ours,
    /// Without a budget, and with one.
    budgets: [Ours; 2],
    any_order: Ours,
    indented: Ours,
    indented_prepared: Ours,
    peer: Llguidance,
    glrmask: Option<Glrmask>,
    mask: Vec<u32>,
    pub table: Table,
    /// How many schemas both engines have taken.
    pub schemas: usize,
}

impl Bench {
    pub fn new(vocabulary: &Vocabulary, glrmask: Option<Glrmask>) -> Self {
        let ours = || Ours::new(vocabulary, Grammar::builder());
        let any_order = SchemaOptions::default().key_order(KeyOrder::Any);
        Self {
            ours: ours(),
            prepared: ours(),
            budgets: [ours(), ours()],
            any_order: Ours::new(vocabulary, Grammar::builder().schema_options(any_order)),
            indented: ours(),
            indented_prepared: ours(),
            peer: Llguidance::new(vocabulary),
            glrmask,
            mask: vec![0; vocabulary.len().div_ceil(32)],
            table: Table::default(),
            schemas: 0,
        }
    }

    /// What each engine does once for a model, before its first grammar.
    pub fn index_vocabulary(&mut self) {
        for _ in 0..5 {
            let start = Instant::now();
            let ours = Ours::new(&self.ours.vocabulary, Grammar::builder());
            let (our_time, start) = (micros(start), Instant::now());
            let _peer = Llguidance::new(&ours.vocabulary);
            self.table.add("index the vocabulary", &[our_time], &[micros(start)]);
        }
    }

    /// Adds nothing unless both engines take the schema and its first text.
    pub fn run(&mut self, case: &Case) -> Option<()> {
        self.run_with_budget(case);
        let (text, schema) = (&case.texts[0], &case.schema());
        let (ours, our_matcher) = Request::run(&self.ours, schema, text, &mut self.mask)?;
        if GUARDED.iter().any(|keyword| case.source.contains(keyword)) {
            return self.run_guarded(case, &ours);
        }
        let (peer, peer_matcher) = Request::run(&self.peer, schema, text, &mut self.mask)?;
        self.schemas += 1;
        self.add(["step, cold", "request, cold"], &ours, &peer);
        self.table.add("first mask, cold", &[ours.start], &[peer.start]);

        self.run_warm(case, &our_matcher, &peer_matcher);
        if self.schemas.is_multiple_of(MANY_TEXTS_EVERY) {
            self.run_many_texts(case, (&our_matcher, ours.total()), (&peer_matcher, peer.total()));
        }
        if let Some((any_order, _)) = Request::run(&self.any_order, schema, text, &mut self.mask) {
            self.table.add("step, cold, any key order", &any_order.steps, &peer.steps);
        }
        if self.schemas.is_multiple_of(EMPTY_CACHE_EVERY) {
            self.run_on_empty_cache(case, &peer);
        }
        if self.schemas.is_multiple_of(INDENTED_EVERY) {
            self.run_indented(case);
        }
        self.run_prepared(case, &peer)
    }

    /// Ours with a budget, beside ours with none, on every schema that we take. The two take turns to go
    /// first, since the second finds the text in the CPU's cache.
    pub fn run_with_budget(&mut self, case: &Case) -> Option<()> {
        let (text, mask) = (&case.texts[0], &mut self.mask);
        let mut run = |side: usize| {
            let (schema, start) = (case.unseen(["none", "budget"][side]), Instant::now());
            let mut matcher = self.budgets[side].compile(&schema)?;
            matcher.set_budget([None, Some(BUDGET)][side]).ok()?;
            matcher.fill_mask(mask).ok()?;
            Some(Request { start: micros(start), steps: Ours::replay(&matcher, text, mask)? })
        };
        let (none, with) = match text.len() % 2 {
            // A text that doesn't fit would be steered, and so not followed.
            _ if text.len() > BUDGET * 9 / 10 => return None,
            0 => (run(0)?, run(1)?),
            _ => run(1).zip(run(0)).map(|(with, none)| (none, with))?,
        };
        self.add(
            ["step, budget (peer: ours, none)", "request, budget (peer: ours, none)"],
            &with,
            &none,
        );
        Some(())
    }

    fn add(&mut self, [step_row, request_row]: [&'static str; 2], ours: &Request, peer: &Request) {
        self.table.add(step_row, &ours.steps, &peer.steps);
        self.table.add(request_row, &[ours.total()], &[peer.total()]);
    }

    /// The peer runs the schema with the keywords that it can't enforce taken out.
    fn run_guarded(&mut self, case: &Case, ours: &Request) -> Option<()> {
        let loose =
            case.source.replace(GUARDED[0], "\"x-unique\":true").replace(GUARDED[1], "\"x-min\"");
        let loose = serde_json::from_str(&loose).ok()?;
        let (peer, _) = Request::run(&self.peer, &loose, &case.texts[0], &mut self.mask)?;
        self.table.add("step, cold, guards (peer: without)", &ours.steps, &peer.steps);
        Some(())
    }

    /// The schema's other texts. Each engine clones the matcher that it made for the first.
    fn run_warm(&mut self, case: &Case, ours: &Matcher, peer: &llguidance::Matcher) -> Option<()> {
        for text in &case.texts[1..] {
            let ours = Self::run_kept::<Ours>(ours, text, &mut self.mask);
            let peer = Self::run_kept::<Llguidance>(peer, text, &mut self.mask);
            if let (Some(ours), Some(peer)) = (ours, peer) {
                self.add(["step, warm", "request, warm"], &ours, &peer);
                self.table.add("first mask, kept matcher", &[ours.start], &[peer.start]);
            }
        }
        // A caller that keeps nothing. We find the grammar again, and the peer compiles it again.
        let (_, ours) = self.ours.first_mask(&case.schema(), &mut self.mask)?;
        let (_, peer) = self.peer.first_mask(&case.schema(), &mut self.mask)?;
        self.table.add("first mask, seen (peer: compiles)", &[ours], &[peer]);
        Some(())
    }

    fn run_kept<E: Engine>(
        kept: &E::Matcher,
        text: &[TokenId],
        mask: &mut [u32],
    ) -> Option<Request> {
        let start = Instant::now();
        E::fill(&mut kept.clone(), mask)?;
        Some(Request { start: micros(start), steps: E::replay(kept, text, mask)? })
    }

    /// A schema has few texts, so they repeat, and all but the first have been seen.
    fn run_many_texts(
        &mut self,
        case: &Case,
        (ours, mut our_total): (&Matcher, f64),
        (peer, mut peer_total): (&llguidance::Matcher, f64),
    ) {
        for (count, text) in (2..=100).zip(case.texts.iter().cycle().skip(1)) {
            let steps = Ours::replay(ours, text, &mut self.mask)
                .zip(Llguidance::replay(peer, text, &mut self.mask))
                .unwrap_or_default();
            our_total += steps.0.iter().sum::<f64>();
            peer_total += steps.1.iter().sum::<f64>();
            match count {
                10 => self.table.add("total for 10 texts", &[our_total], &[peer_total]),
                100 => self.table.add("total for 100 texts", &[our_total], &[peer_total]),
                _ => {}
            }
        }
    }

    /// As the first request of a process. The peer keeps nothing between schemas anyway.
    fn run_on_empty_cache(&mut self, case: &Case, peer: &Request) -> Option<()> {
        let empty = Ours::new(&self.ours.vocabulary, Grammar::builder());
        let (ours, _) =
            Request::run(&empty, &case.unseen("empty"), &case.texts[0], &mut self.mask)?;
        self.add(["step, empty cache", "request, empty cache"], &ours, peer);
        Some(())
    }

    fn run_indented(&mut self, case: &Case) -> Option<()> {
        let (text, mask) = (case.indented.as_ref()?, &mut self.mask);
        let (peer, _) = Request::run(&self.peer, &case.schema(), text, mask)?;
        let (ours, _) = Request::run(&self.indented, &case.unseen("indented"), text, mask)?;
        let prepared =
            Request::run_prepared(&self.indented_prepared, &case.unseen("both"), text, mask)?;
        self.add(["step, cold, indented", "request, cold, indented"], &ours, &peer);
        self.table.add("step, prepared, indented", &prepared.steps, &peer.steps);
        Some(())
    }

    fn run_prepared(&mut self, case: &Case, peer: &Request) -> Option<()> {
        let (schema, text) = (case.unseen("prepared"), &case.texts[0]);
        let ours = Request::run_prepared(&self.prepared, &schema, text, &mut self.mask)?;
        self.add(["step, prepared", "request, with prepare"], &ours, peer);
        self.table.add("compile and prepare (peer: cold)", &[ours.start], &[peer.start]);

        if self.schemas.is_multiple_of(GLRMASK_EVERY) {
            let (compiling, their_steps) = self.glrmask.as_mut()?.replay(&case.source, text)?;
            self.table.add("with GLRMask: step, prepared", &ours.steps, &their_steps);
            self.table.add("with GLRMask: compile and prepare", &[ours.start], &[compiling]);
        }
        Some(())
    }
}
