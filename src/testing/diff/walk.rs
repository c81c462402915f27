//! Walks two matchers side by side, through the starts of texts that both allow, until their masks differ.
//!
//! Plain breadth-first search would never get out of the first string or name. Matchers don't show their states,
//! so the last few masks stand in for those: a prefix goes first if few others have led through the same masks.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::hash::BuildHasher;

use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};

use crate::cancel;
use crate::error::{ErrorKind, Result};
use crate::matcher::Matcher;

/// Where more bytes than this are allowed, only those are tried again that led to different masks the first time.
const FEW_BYTES: usize = 12;

/// A byte that leaves the masks as they are is repeated this often, to find where a bound on its count differs.
const MOST_REPEATS: usize = 300;

/// A longer prefix is not extended, which bounds the queue's memory.
const LONGEST_PREFIX: usize = 2_000;

/// The bytes that one matcher allows, and whether it accepts.
type View = ([u32; 8], bool);

/// Hashes of the last few different views of both matchers, the latest first.
type History = [u64; 3];

/// A prefix and its history, after what it is ordered by: how many with that history came before, and its length.
type Queued = (usize, usize, Vec<u8>, History);

/// How far a walk got.
#[derive(Default)]
pub(super) struct Reach {
    pub(super) prefixes: usize,
    pub(super) longest: usize,
    /// For each side, whether every text that it accepts was tried.
    pub(super) is_complete: [bool; 2],
}

pub(super) struct Walk<'a> {
    matchers: &'a mut [Matcher; 2],
    is_open: &'a mut [bool; 2],
    examples: &'a mut [Option<String>; 2],
    reach: &'a mut Reach,
    /// For each side, whether some of its texts have been passed over.
    has_gaps: [bool; 2],
    queue: BinaryHeap<Reverse<Queued>>,
    visits: FxHashMap<History, usize>,
    /// For the hash of two views, one byte for each pair of views that came next.
    distinct_bytes: FxHashMap<u64, Vec<u8>>,
}

fn allows((mask, _): &View, byte: u8) -> bool {
    mask[usize::from(byte / 32)] >> (byte % 32) & 1 == 1
}

/// All bytes, with those first that read best in an example.
fn bytes() -> impl Iterator<Item = u8> {
    let others =
        (b' '..=u8::MAX).chain(0..b' ').filter(|byte| !matches!(byte, b'a'..=b'z' | b'0'..=b'9'));
    (b'a'..=b'z').chain(b'0'..=b'9').chain(others)
}

impl<'a> Walk<'a> {
    pub(super) fn new(
        matchers: &'a mut [Matcher; 2],
        is_open: &'a mut [bool; 2],
        examples: &'a mut [Option<String>; 2],
        reach: &'a mut Reach,
    ) -> Self {
        let (queue, visits, distinct_bytes) = Default::default();
        Self {
            matchers,
            is_open,
            examples,
            reach,
            has_gaps: [false; 2],
            queue,
            visits,
            distinct_bytes,
        }
    }

    /// Looks at about `most` prefixes.
    pub(super) fn run(mut self, most: usize) -> Result<()> {
        self.matchers.iter_mut().for_each(Matcher::reset);
        self.queue.push(Reverse((0, 0, Vec::new(), History::default())));
        while self.is_open.contains(&true) && self.reach.prefixes < most {
            let Some(Reverse((.., text, history))) = self.queue.pop() else {
                self.reach.is_complete = self.has_gaps.map(|has_gaps| !has_gaps);
                break;
            };
            cancel::check()?;
            if text.len() < LONGEST_PREFIX {
                self.expand(&text, history)?;
            } else {
                self.has_gaps = [true; 2];
            }
        }
        Ok(())
    }

    /// Queues the prefixes that are one byte longer.
    fn expand(&mut self, text: &[u8], history: History) -> Result<()> {
        let (views, hash) = self.look_at(text)?;
        let mut next =
            Vec::from_iter(bytes().filter(|&byte| views.iter().all(|it| allows(it, byte))));
        let known = self.distinct_bytes.get(&hash);
        let is_first_time = known.is_none();
        if let Some(distinct) = known.filter(|_| next.len() > FEW_BYTES) {
            next.retain(|byte| distinct.contains(byte));
            self.has_gaps = [true; 2];
        }
        let (mut distinct, mut outcomes) = (Vec::new(), FxHashSet::default());
        for byte in next {
            let longer = [text, &[byte]].concat();
            let (_, after) = self.look_at(&longer)?;
            if outcomes.insert(after) {
                distinct.push(byte);
                if is_first_time && after == hash {
                    self.repeat(longer.clone(), byte, hash)?;
                }
            }
            let history =
                if after == history[0] { history } else { [after, history[0], history[1]] };
            let visits = self.visits.entry(history).or_default();
            self.queue.push(Reverse((*visits, longer.len(), longer, history)));
            *visits += 1;
        }
        self.distinct_bytes.entry(hash).or_insert(distinct);
        Ok(())
    }

    fn repeat(&mut self, mut text: Vec<u8>, byte: u8, hash: u64) -> Result<()> {
        for _ in 0..MOST_REPEATS {
            text.push(byte);
            if self.look_at(&text)?.1 != hash {
                break;
            }
        }
        Ok(())
    }

    /// Moves both matchers to the end of a prefix, and notes any example that shows there.
    fn look_at(&mut self, text: &[u8]) -> Result<([View; 2], u64)> {
        self.reach.prefixes += 1;
        self.reach.longest = self.reach.longest.max(text.len());
        let views = [view(&mut self.matchers[0], text)?, view(&mut self.matchers[1], text)?];
        for side in [0, 1] {
            if self.is_open[side] && views[0] != views[1] {
                self.finish(side, text, &views)?;
            }
        }
        Ok((views, FxBuildHasher.hash_one(views)))
    }

    /// Tries to finish the text in a way that only one side allows.
    fn finish(&mut self, side: usize, text: &[u8], views: &[View; 2]) -> Result<()> {
        let (own, other) = (&views[side], &views[1 - side]);
        let mut example = (own.1 && !other.1).then(|| text.to_vec());
        let matcher = &mut self.matchers[side];
        for byte in bytes().filter(|&byte| allows(own, byte) && !allows(other, byte)).take(2) {
            self.has_gaps[side] = true;
            if example.is_none() {
                matcher.consume(byte.into())?;
                example = match matcher.ending() {
                    Ok(ending) => matcher
                        .tokens()
                        .iter()
                        .chain(&ending)
                        .map(|&it| it.try_into().ok())
                        .collect(),
                    Err(error)
                        if matches!(error.kind(), ErrorKind::DeadEnd | ErrorKind::Unsupported) =>
                    {
                        None
                    }
                    Err(error) => return Err(error),
                };
                matcher.rollback(1)?;
            }
        }
        self.has_gaps[side] |= example.is_some();
        if let Some(example) = example.and_then(|bytes| String::from_utf8(bytes).ok()) {
            (self.is_open[side], self.examples[side]) = (false, Some(example));
        }
        Ok(())
    }
}

/// What the matcher allows after a prefix that it allows.
fn view(matcher: &mut Matcher, text: &[u8]) -> Result<View> {
    let tokens = matcher.tokens();
    let common =
        tokens.iter().zip(text).take_while(|&(&token, &byte)| token == u32::from(byte)).count();
    matcher.rollback(tokens.len() - common)?;
    text[common..].iter().try_for_each(|&byte| matcher.consume(byte.into()))?;
    let mut mask = [0; 8];
    match matcher.compute_mask() {
        Err(error) if error.kind() == ErrorKind::DeadEnd => {}
        found => mask.copy_from_slice(&found?.words()[..8]),
    }
    Ok((mask, matcher.is_accepting()))
}
