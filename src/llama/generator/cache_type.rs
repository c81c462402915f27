//! The number formats of llama.cpp's cache.

use std::fmt;
use std::str::FromStr;

use llama_cpp_2::context::params::KvCacheType;

use crate::error::{Error, ErrorKind, Result};

/// How the attention's keys or values are stored. It parses from llama-server's names, such as `q8_0`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum CacheType {
    /// 32 bits a number.
    F32,
    /// 16 bits.
    #[default]
    F16,
    /// 16 bits, with the range of `F32`.
    Bf16,
    /// 8.5 bits.
    Q8_0,
    /// 6 bits.
    Q5_1,
    /// 5.5 bits.
    Q5_0,
    /// 5 bits.
    Q4_1,
    /// 4.5 bits.
    Q4_0,
    /// 4.5 bits, in steps of unequal size.
    Iq4Nl,
}

/// In the order of the variants.
const TYPES: [(CacheType, &str, KvCacheType); 9] = [
    (CacheType::F32, "f32", KvCacheType::F32),
    (CacheType::F16, "f16", KvCacheType::F16),
    (CacheType::Bf16, "bf16", KvCacheType::BF16),
    (CacheType::Q8_0, "q8_0", KvCacheType::Q8_0),
    (CacheType::Q5_1, "q5_1", KvCacheType::Q5_1),
    (CacheType::Q5_0, "q5_0", KvCacheType::Q5_0),
    (CacheType::Q4_1, "q4_1", KvCacheType::Q4_1),
    (CacheType::Q4_0, "q4_0", KvCacheType::Q4_0),
    (CacheType::Iq4Nl, "iq4_nl", KvCacheType::IQ4_NL),
];

impl CacheType {
    pub(super) fn for_llama(self) -> KvCacheType {
        TYPES[self as usize].2
    }
}

impl fmt::Display for CacheType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(TYPES[*self as usize].1)
    }
}

impl FromStr for CacheType {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        let found = TYPES.iter().find(|(_, known, _)| known.eq_ignore_ascii_case(name));
        found.map(|&(kind, ..)| kind).ok_or_else(|| {
            let names = TYPES.map(|(_, name, _)| name).join(", ");
            let message = format!("the cache type is {name:?}, but must be one of {names}");
            Error::new(ErrorKind::InvalidArgument, message)
        })
    }
}
