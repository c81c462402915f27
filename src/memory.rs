//! Estimates of the memory that collections hold, for keeping caches within their limit.

use std::collections::{HashMap, HashSet};

/// The bytes of a hash table with room for `capacity` entries. Each has one byte of control data.
pub(crate) fn table_bytes<T>(capacity: usize) -> usize {
    capacity * (size_of::<T>() + 1)
}

pub(crate) fn map_bytes<K, V, S>(map: &HashMap<K, V, S>) -> usize {
    table_bytes::<(K, V)>(map.capacity())
}

pub(crate) fn set_bytes<T, S>(set: &HashSet<T, S>) -> usize {
    table_bytes::<T>(set.capacity())
}

/// The bytes of `len` entries of an `IndexSet`, which stores each with its hash and has a table of
/// indexes beside them.
pub(crate) fn index_set_bytes<T>(len: usize) -> usize {
    len * size_of::<(usize, T)>() + table_bytes::<usize>(len)
}

/// `bytes`, plus the spare room of a collection that grows by doubling, which is half on average.
pub(crate) fn with_spare_room(bytes: usize) -> usize {
    bytes + bytes / 2
}
