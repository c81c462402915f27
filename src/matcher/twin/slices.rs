//! Many short lists in one allocation, each stored once.

use std::hash::{BuildHasher, Hash};

use hashbrown::HashTable;
use rustc_hash::FxBuildHasher;

/// Interned lists, numbered from 0, which is the empty list. A cache holds millions, and a `Box`
/// for each would cost more to free than to fill.
#[derive(Debug)]
pub(super) struct Slices<T> {
    items: Vec<T>,
    /// List `n` is `items[bounds[n]..bounds[n + 1]]`.
    bounds: Vec<usize>,
    /// Each list's hash and number.
    table: HashTable<(u32, u32)>,
}

impl<T> Default for Slices<T> {
    fn default() -> Self {
        Self { items: Vec::new(), bounds: vec![0, 0], table: HashTable::new() }
    }
}

/// The table takes its control bits from the top of a hash, and the bucket from the bottom.
fn spread(hash: u32) -> u64 {
    u64::from(hash) << 32 | u64::from(hash)
}

impl<T: Copy + Eq + Hash> Slices<T> {
    pub(super) fn intern(&mut self, list: &[T]) -> u32 {
        if list.is_empty() {
            return 0;
        }
        let hash = FxBuildHasher.hash_one(list) as u32;
        let is_same = |&(other, id): &(u32, u32)| other == hash && self.get(id) == list;
        if let Some(&(_, id)) = self.table.find(spread(hash), is_same) {
            return id;
        }
        let id = self.len() as u32;
        self.items.extend_from_slice(list);
        self.bounds.push(self.items.len());
        self.table.insert_unique(spread(hash), (hash, id), |&(hash, _)| spread(hash));
        id
    }

    pub(super) fn get(&self, id: u32) -> &[T] {
        &self.items[self.bounds[id as usize]..self.bounds[id as usize + 1]]
    }

    pub(super) fn len(&self) -> usize {
        self.bounds.len() - 1
    }

    pub(super) fn bytes(&self) -> usize {
        size_of_val(&self.items[..]) + self.bounds.len() * 8 + self.table.capacity() * 9
    }
}

/// About how much memory a table holds.
pub(super) fn table_bytes<K, V>(table: &rustc_hash::FxHashMap<K, V>) -> usize {
    table.capacity() * (size_of::<(K, V)>() + 1)
}
