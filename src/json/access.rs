//! Looks inside a value.

use std::ops::{Index, IndexMut};

use super::{Json, Map, Number};

/// For each variant: the method that tests for it, and the one that gives what it holds.
macro_rules! accessors {
    ($($variant:ident: $is:ident, $get:ident -> $output:ty = |$inner:ident| $body:expr;)*) => {$(
        #[doc = concat!("Whether this is a [`Json::", stringify!($variant), "`] that [`Json::", stringify!($get), "`] can read.")]
        pub fn $is(&self) -> bool {
            self.$get().is_some()
        }

        #[doc = concat!("What a [`Json::", stringify!($variant), "`] holds, if this type can stand for it.")]
        pub fn $get(&self) -> Option<$output> {
            if let Self::$variant($inner) = self { $body } else { None }
        }
    )*};
}

impl Json {
    accessors! {
        Bool: is_boolean, as_bool -> bool = |truth| Some(*truth);
        Number: is_number, as_number -> &Number = |number| Some(number);
        Number: is_i64, as_i64 -> i64 = |number| number.nearest.as_i64();
        Number: is_u64, as_u64 -> u64 = |number| number.nearest.as_u64();
        String: is_string, as_str -> &str = |text| Some(text);
        Array: is_array, as_array -> &Vec<Json> = |items| Some(items);
        Object: is_object, as_object -> &Map = |fields| Some(fields);
    }

    /// Whether this is `null`.
    pub fn is_null(&self) -> bool {
        matches!(self, Self::Null)
    }

    /// The float that is nearest to a number.
    pub fn as_f64(&self) -> Option<f64> {
        self.as_number()?.nearest.as_f64()
    }

    /// An array's items, to change.
    pub fn as_array_mut(&mut self) -> Option<&mut Vec<Json>> {
        if let Self::Array(items) = self { Some(items) } else { None }
    }

    /// An object's fields, to change.
    pub fn as_object_mut(&mut self) -> Option<&mut Map> {
        if let Self::Object(fields) = self { Some(fields) } else { None }
    }

    /// A field or an item. Indexing gives the same, with `null` for one that is missing.
    pub fn get(&self, key: impl Key) -> Option<&Json> {
        match key.step() {
            Step::Field(name) => self.as_object()?.get(name),
            Step::Item(index) => self.as_array()?.get(index),
        }
    }

    /// A field or an item, to change.
    pub fn get_mut(&mut self, key: impl Key) -> Option<&mut Json> {
        match key.step() {
            Step::Field(name) => self.as_object_mut()?.get_mut(name),
            Step::Item(index) => self.as_array_mut()?.get_mut(index),
        }
    }

    /// The part at a JSON pointer, such as `/tools/0/name`.
    pub fn pointer(&self, pointer: &str) -> Option<&Json> {
        let mut steps = pointer.split('/');
        steps.next().filter(|before| before.is_empty())?;
        steps.try_fold(self, |value, step| match value {
            Self::Array(items) => {
                items.get(step.parse().ok().filter(|n: &usize| n.to_string() == step)?)
            }
            _ if step.contains('~') => value.get(unescape_key(step)),
            _ => value.get(step),
        })
    }

    /// Moves the value out, and leaves `null`.
    pub fn take(&mut self) -> Json {
        std::mem::take(self)
    }

    /// How many arrays and objects lie inside each other: 0 for `1`, and 2 for `[{}]`.
    pub fn depth(&self) -> usize {
        let nests = |value: &&Json| value.is_array() || value.is_object();
        let (mut level, mut depth) = (Vec::from_iter(Some(self).filter(nests)), 0);
        while !level.is_empty() {
            level = level.into_iter().flat_map(Self::children).filter(nests).collect();
            depth += 1;
        }
        depth
    }

    /// An array's items, or an object's values.
    pub(crate) fn children(&self) -> impl DoubleEndedIterator<Item = &Json> {
        let values = self.as_object().into_iter().flat_map(|fields| fields.values());
        self.as_array().into_iter().flatten().chain(values)
    }

    /// The text of the first integer past 64 bits, at any depth.
    pub(crate) fn first_wide_integer(&self) -> Option<&str> {
        let mut pending = vec![self];
        while let Some(value) = pending.pop() {
            match value.as_number().and_then(Number::wide_integer) {
                None => pending.extend(value.children().rev()),
                found => return found,
            }
        }
        None
    }
}

/// The JSON pointer to a field of the object at `pointer`.
pub fn pointer_to(pointer: &str, key: &str) -> String {
    let mut inner = pointer.to_owned();
    push_key(&mut inner, key);
    inner
}

pub(crate) fn push_key(pointer: &mut String, key: &str) {
    pointer.push('/');
    if key.contains(['~', '/']) {
        pointer.push_str(&key.replace('~', "~0").replace('/', "~1"));
    } else {
        pointer.push_str(key);
    }
}

/// The key that one step of a JSON pointer stands for.
pub(crate) fn unescape_key(step: &str) -> String {
    step.replace("~1", "/").replace("~0", "~")
}

/// What indexes a [`Json`]: a string for a field, or a `usize` for an item.
pub trait Key {
    #[doc(hidden)]
    fn step(&self) -> Step<'_>;
}

pub enum Step<'a> {
    Field(&'a str),
    Item(usize),
}

impl Key for usize {
    fn step(&self) -> Step<'_> {
        Step::Item(*self)
    }
}

impl Key for str {
    fn step(&self) -> Step<'_> {
        Step::Field(self)
    }
}

impl Key for String {
    fn step(&self) -> Step<'_> {
        Step::Field(self)
    }
}

impl<K: Key + ?Sized> Key for &K {
    fn step(&self) -> Step<'_> {
        K::step(self)
    }
}

impl<K: Key> Index<K> for Json {
    type Output = Json;

    fn index(&self, key: K) -> &Json {
        self.get(key).unwrap_or(const { &Json::Null })
    }
}

/// Adds a missing field, and takes `null` for an empty object. Any other missing part is a panic.
impl<K: Key> IndexMut<K> for Json {
    fn index_mut(&mut self, key: K) -> &mut Json {
        if self.is_null() {
            *self = Self::Object(Map::default());
        }
        match (self, key.step()) {
            (Self::Object(fields), Step::Field(name)) => fields.entry(name.into()).or_default(),
            (Self::Array(items), Step::Item(index)) => &mut items[index],
            _ => panic!("only an object has fields, and only an array has items"),
        }
    }
}
