//! The memory that matchers on one vocabulary share.
//!
//! A [`CachePool`](pool::CachePool) belongs to a vocabulary, and has one [`Cache`](store::Cache) for each
//! thread that has needed its own. A matcher reaches a cache through its [`CacheHandle`], and locks it
//! for the length of one call.
//!
//! Every id in the engine but a trie node's belongs to one cache. A matcher stores no ids but those in
//! its handle. So it can leave a cache that is busy or full: [`migrate`] copies its current state to
//! another one, or else the matcher reads its tokens again there. [`eviction`] decides what is dropped, and when.

mod eviction;
mod grammars;
mod handle;
mod migrate;
mod pool;
mod store;
#[cfg(test)]
mod tests;

pub(crate) use self::handle::{CacheHandle, Locked};
