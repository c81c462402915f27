//! When a cache drops what it holds. All thresholds are here.
//!
//! Each cache has a *share* of the vocabulary's limit. Past it, the cache first drops the grammars that
//! no matcher is in the middle of, least recently started first. If that isn't enough, or the data that
//! all grammars share has itself grown too large, the cache is retired whole.

use super::store::Cache;

/// The most of a share that the data common to all grammars may take. Without room for the grammars,
/// each would be dropped as soon as it was made.
const MOST_SHARED: Fraction = Fraction(7, 8);
/// If that common data takes more than this, `prepare` starts a new cache. The old one would soon be
/// retired, and the prepared masks with it.
const MOST_SHARED_BEFORE_PREPARE: Fraction = Fraction(3, 4);
/// `prepare` first drops idle grammars until the cache takes at most this.
const MOST_BEFORE_PREPARE: Fraction = Fraction(7, 8);
/// `prepare` stops when the common data and its own grammar take this. That leaves room for the masks
/// that it didn't foresee.
const PREPARE_UP_TO: Fraction = Fraction(13, 16);

/// A call that adds more bytes than this takes over a few milliseconds. If its result didn't fit in the
/// share, the cache would be retired and the work done again at each token. So after such a call, its
/// matcher lets the cache grow to [`SLOW_CALL_ROOM`] times those bytes, whatever the limit.
const SLOW_CALL_BYTES: usize = 1 << 20;
const SLOW_CALL_ROOM: usize = 2;

#[derive(Clone, Copy)]
struct Fraction(usize, usize);

impl Fraction {
    fn of(self, bytes: usize) -> usize {
        bytes / self.1 * self.0
    }
}

/// Brings a cache back within its share after a call. `largest_growth` is the most that one call of this
/// matcher has added to a cache, and is kept up to date.
pub(super) fn after_call(cache: &mut Cache, share: usize, largest_growth: &mut usize) {
    let growth = cache.growth();
    if growth == 0 {
        return;
    }
    *largest_growth = growth.max(*largest_growth);
    let needed =
        if *largest_growth > SLOW_CALL_BYTES { SLOW_CALL_ROOM * *largest_growth } else { 0 };
    let limit = share.max(needed);
    if cache.settle(limit) > limit || cache.shared_bytes() > MOST_SHARED.of(limit) {
        cache.retire();
    }
}

/// Makes room in a cache for `prepare`.
pub(super) fn before_prepare(cache: &mut Cache, share: usize) {
    if cache.shared_bytes() > MOST_SHARED_BEFORE_PREPARE.of(share) {
        cache.retire();
    } else {
        cache.settle(MOST_BEFORE_PREPARE.of(share));
    }
}

/// The size at which `prepare` stops.
pub(super) fn room_for_prepare(share: usize) -> usize {
    PREPARE_UP_TO.of(share)
}
