//! Any sequence of calls, on both engines at once, with caches of any size.
#![no_main]

use std::fmt::Debug;
use std::sync::LazyLock;

use tokenmask::{ErrorKind, Matcher, Result, TokenId, Vocabulary};
use tokenmask_fuzz::random_gbnf::{LETTERS, random_gbnf};
use tokenmask_fuzz::random_lark::random_lark;
use tokenmask_fuzz::random_schema::schema;
use tokenmask_fuzz::walks::{ENGINES, json_vocabulary, text_of, vocabulary_of};
use tokenmask_fuzz::{Rng, builder, schema_options, unless_refused, within_limits};

/// For schemas and for the rest, each with a cache that is ample, small, and never enough.
static VOCABULARIES: LazyLock<[[Vocabulary; 3]; 2]> = LazyLock::new(|| {
    [json_vocabulary(), vocabulary_of(&LETTERS, 600)]
        .map(|vocabulary| [16 << 20, 200_000, 0].map(|bytes| vocabulary.with_cache_limit(bytes)))
});

struct Pair {
    matchers: [Matcher; 2],
    source: String,
    is_lark: bool,
}

impl Pair {
    /// What both engines answer. `None` at a limit, which may stop only one of them.
    #[track_caller]
    fn both<T: Debug + PartialEq>(
        &mut self,
        call: impl Fn(&mut Matcher) -> Result<T>,
    ) -> Option<Result<T, ErrorKind>> {
        let answers = self.matchers.each_mut().map(|it| call(it).map_err(|error| error.kind()));
        let at = || format!("after {:?} in\n{}", text_of(&self.matchers[0]), self.source);
        assert!(!answers.contains(&Err(ErrorKind::Internal)), "a fault {}", at());
        assert!(self.is_lark || !answers.contains(&Err(ErrorKind::DeadEnd)), "a dead end {}", at());
        let [ours, theirs] = Some(answers).filter(|all| !all.contains(&Err(ErrorKind::Limit)))?;
        assert!(ours == theirs, "{ours:?} against {theirs:?} {}", at());
        Some(ours)
    }

    /// Takes a token of the mask, or any other, which must then be refused.
    fn step(&mut self, rng: &mut Rng) -> Option<()> {
        let mask = self.both(|matcher| matcher.compute_mask().cloned())?.ok()?;
        let token = match rng.usize(..8) {
            7 => rng.usize(..mask.len() + 2) as TokenId,
            _ => mask.iter().nth(rng.usize(..mask.count()))?,
        };
        let taken = self.both(|matcher| matcher.consume(token))?;
        assert_eq!(taken.is_ok(), mask.is_allowed(token), "token {token} in\n{}", self.source);
        Some(())
    }

    /// Two engines may choose different endings, so under a budget one goes on alone.
    fn finish_within(&self, tokens: usize, rng: &mut Rng) -> Option<()> {
        let mut matcher = self.matchers[usize::from(rng.bool())].clone();
        unless_refused(matcher.set_budget(Some(tokens)))?;
        let most = matcher.tokens().len() + tokens + 1;
        within_limits(matcher.rollback(rng.usize(..=matcher.tokens().len())))?;
        while !matcher.is_finished() {
            let mask = within_limits(matcher.compute_mask())?;
            let token = mask.iter().nth(rng.usize(..mask.count()))?;
            within_limits(matcher.consume(token))?;
        }
        assert!(matcher.tokens().len() <= most, "past the budget in\n{}", self.source);
        Some(())
    }

    fn call(&mut self, rng: &mut Rng) -> Option<()> {
        let count = rng.usize(..12);
        match rng.usize(..24) {
            16 => _ = self.both(|matcher| matcher.rollback(count))?,
            17 => self.matchers.iter_mut().for_each(Matcher::reset),
            18 => self.matchers = self.matchers.clone(),
            19 => _ = self.both(|matcher| matcher.prepare(count as u64 * 500))?,
            20 => {
                let draft: Vec<_> = (0..count).map(|_| rng.usize(..900) as TokenId).collect();
                _ = self.both(|matcher| matcher.validate(&draft))?;
            }
            21 => {
                let forced = within_limits(self.matchers[0].forced_bytes())?;
                self.assert_taken(forced.into_iter().map(TokenId::from).collect())?;
            }
            22 => {
                let mut ending = unless_refused(self.matchers[0].ending())?;
                ending.push(self.matchers[0].vocabulary().end_tokens()[0]);
                self.assert_taken(ending)?;
            }
            23 => self.finish_within(count, rng).unwrap_or_default(),
            _ => self.step(rng)?,
        }
        self.both(|matcher| Ok((matcher.is_accepting(), matcher.tokens().to_vec()))).map(drop)
    }

    #[track_caller]
    fn assert_taken(&mut self, tokens: Vec<TokenId>) -> Option<()> {
        let taken = self.both(|matcher| matcher.validate(&tokens))?;
        assert_eq!(taken, Ok(tokens.len()), "{tokens:?} in\n{}", self.source);
        Some(())
    }
}

fn run(rng: &mut Rng) -> Option<()> {
    let (kind, cache) = (rng.usize(..3), rng.usize(..3));
    let builder = builder().schema_options(schema_options(rng));
    let source = match kind {
        0 => schema(rng).to_string(),
        1 => random_gbnf(rng),
        _ => random_lark(rng),
    };
    let grammar = unless_refused(match kind {
        0 => builder.json_schema(&serde_json::from_str(&source).ok()?),
        1 => builder.gbnf(&source),
        _ => builder.lark(&source),
    })?;
    let vocabulary = &VOCABULARIES[kind.min(1)][cache];
    let [ours, theirs] = ENGINES
        .map(|engine| within_limits(Matcher::builder(vocabulary, &grammar).engine(engine).build()));
    let mut pair = Pair { matchers: [ours?, theirs?], source, is_lark: kind == 2 };
    for _ in 0..40 {
        pair.call(rng).filter(|()| !rng.is_spent())?;
    }
    Some(())
}

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    run(&mut Rng::new(input));
});
