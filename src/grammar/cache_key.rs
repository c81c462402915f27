//! Bytes that identify a JSON value, so that equal schemas can share one compiled grammar.

use serde_json::Value;

use crate::json::{Json, Number};
use crate::quotes::SOURCE;

pub(crate) trait CacheKey {
    /// Appends an encoding that is about as long as the JSON text. Two values get the same bytes
    /// only if they are equal and have their keys in the same order. A `Value` gets those of the
    /// `Json` that it converts to, so its grammar can be found without converting it.
    fn write_key(&self, out: &mut Vec<u8>);

    /// How many of those bytes are for an `x-source`, which has a limit of its own.
    fn source_bytes(&self) -> usize;
}

/// `$has_text` tells a float that was read from text from one that may have been rounded.
macro_rules! cache_key {
    ($tree:ty, $has_text:expr) => {
        impl CacheKey for $tree {
            fn write_key(&self, out: &mut Vec<u8>) {
                let mut pending = vec![Some(self)];
                while let Some(next) = pending.pop() {
                    match next {
                        None => write(out, 0, ""),
                        Some(Self::String(text)) => write(out, 1, text),
                        Some(Self::Array(items)) => {
                            write(out, 2, "");
                            pending.push(None);
                            pending.extend(items.iter().map(Some));
                        }
                        Some(Self::Object(fields)) => {
                            write(out, 3, "");
                            fields.keys().for_each(|key| write(out, 4, key));
                            pending.push(None);
                            pending.extend(fields.values().map(Some));
                        }
                        Some(Self::Number(n)) if $has_text(n) => write(out, 7, &n.to_string()),
                        Some(scalar) => write(out, 5, &scalar.to_string()),
                    }
                }
            }

            fn source_bytes(&self) -> usize {
                let (mut pending, mut sources) = (vec![self], Vec::new());
                while let Some(value) = pending.pop() {
                    pending.extend(value.as_array().into_iter().flatten());
                    for (name, field) in value.as_object().into_iter().flatten() {
                        if name == SOURCE {
                            field.write_key(&mut sources)
                        } else {
                            pending.push(field)
                        }
                    }
                }
                sources.len()
            }
        }
    };
}

cache_key!(Json, Number::has_text);
cache_key!(Value, |_| false);

fn write(out: &mut Vec<u8>, tag: u8, text: &str) {
    // UTF-8 has no byte from 0xF8 on.
    out.push(0xF8 + tag);
    out.extend_from_slice(text.as_bytes());
}
