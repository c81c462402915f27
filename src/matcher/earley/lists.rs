//! An arena of short lists, each stored once.

use std::hash::{BuildHasher, Hash};

use hashbrown::HashTable;
use index_vec::Idx;
use rustc_hash::FxBuildHasher;

use crate::memory::table_bytes;

/// Defines the id type of one arena of [`Lists`]. Its default is the empty list.
macro_rules! define_list_id {
    ($(#[$attribute:meta])* $visibility:vis struct $name:ident;) => {
        index_vec::define_index_type! {
            $(#[$attribute])*
            $visibility struct $name = u32;
            DEFAULT = $name::EMPTY;
        }

        impl $name {
            $visibility const EMPTY: Self = Self::from_raw_unchecked(0);
        }
    };
}
pub(crate) use define_list_id;

/// Lists of `T`, named by ids of type `I`. Equal lists have equal ids, and id 0 is the empty list.
///
/// All lists share one allocation. A cache holds millions of them, and freeing a `Box` for each
/// would take longer than filling it.
#[derive(Debug)]
pub(crate) struct Lists<I, T> {
    items: Vec<T>,
    /// List `n` is `items[bounds[n]..bounds[n + 1]]`.
    bounds: Vec<usize>,
    /// Each list's hash and id.
    table: HashTable<(u32, I)>,
}

impl<I, T> Default for Lists<I, T> {
    fn default() -> Self {
        Self { items: Vec::new(), bounds: vec![0, 0], table: HashTable::new() }
    }
}

/// Only 32 bits of a hash are stored, but the table reads both the top and the bottom of 64.
fn widen(hash: u32) -> u64 {
    u64::from(hash) << 32 | u64::from(hash)
}

impl<I: Idx, T: Copy + Eq + Hash> Lists<I, T> {
    /// The id of `list`, which is stored if it is new.
    pub(crate) fn intern(&mut self, list: &[T]) -> I {
        if list.is_empty() {
            return I::from_usize(0);
        }
        let hash = FxBuildHasher.hash_one(list) as u32;
        let is_same = |&(other, id): &(u32, I)| other == hash && self.get(id) == list;
        if let Some(&(_, id)) = self.table.find(widen(hash), is_same) {
            return id;
        }
        let id = I::from_usize(self.len());
        self.items.extend_from_slice(list);
        self.bounds.push(self.items.len());
        self.table.insert_unique(widen(hash), (hash, id), |&(hash, _)| widen(hash));
        id
    }

    /// Sorts `list`, removes its duplicates and interns it, so that equal sets have equal ids.
    pub(crate) fn intern_set(&mut self, list: &mut Vec<T>) -> I
    where
        T: Ord,
    {
        list.sort_unstable();
        list.dedup();
        self.intern(list)
    }

    pub(crate) fn get(&self, id: I) -> &[T] {
        &self.items[self.bounds[id.index()]..self.bounds[id.index() + 1]]
    }

    /// The number of lists, the empty one included.
    pub(crate) fn len(&self) -> usize {
        self.bounds.len() - 1
    }

    pub(crate) fn bytes(&self) -> usize {
        size_of_val(&self.items[..])
            + size_of_val(&self.bounds[..])
            + table_bytes::<(u32, I)>(self.table.capacity())
    }
}
