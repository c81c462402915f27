//! Every limit on input, with its default.

use std::fmt;

use crate::cancel;
use crate::error::{Error, ErrorKind, Result};

/// One of the [`Limits`]. Each counts size or work, never time, so a refusal repeats on every
/// machine.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Limit {
    /// Bytes of grammar source. Default: 16 MiB.
    SourceBytes,
    /// Levels of brackets, subschemas or chained references. Default: 5,000.
    Nesting,
    /// Rules in the compiled grammar. Default: 500,000.
    Rules,
    /// The most items or characters that one part of a grammar may demand, nested repetitions
    /// multiplied. Upper bounds cost nothing, and may be up to 4,294,967,295. Default: 1,000,000.
    Repetition,
    /// Nodes in all of a grammar's regular expressions. Default: 4,000,000.
    RegexSize,
    /// Steps of work to compile or export a grammar. Default: 30,000,000.
    CompileWork,
    /// Steps of work for one mask or one token. Default: 30,000,000.
    MaskWork,
    /// Bytes of the sources that a schema's `x-quote` takes from, together. Default: 16 MiB.
    QuotedBytes,
    /// Bytes of a list of choices, and one more for each. Default: 256 MiB.
    ChoiceBytes,
}

impl Limit {
    /// Every limit.
    pub const ALL: &'static [Limit] = &[
        Self::SourceBytes,
        Self::Nesting,
        Self::Rules,
        Self::Repetition,
        Self::RegexSize,
        Self::CompileWork,
        Self::MaskWork,
        Self::QuotedBytes,
        Self::ChoiceBytes,
    ];

    /// The name in messages and on the command line, such as `compile-work`.
    pub fn name(self) -> &'static str {
        match self {
            Self::SourceBytes => "source-bytes",
            Self::Nesting => "nesting",
            Self::Rules => "rules",
            Self::Repetition => "repetition",
            Self::RegexSize => "regex-size",
            Self::CompileWork => "compile-work",
            Self::MaskWork => "mask-work",
            Self::QuotedBytes => "quoted-bytes",
            Self::ChoiceBytes => "choice-bytes",
        }
    }

    fn default_value(self) -> u64 {
        match self {
            Self::SourceBytes | Self::QuotedBytes => 16 << 20,
            Self::ChoiceBytes => 256 << 20,
            Self::Nesting => 5_000,
            Self::Rules => 500_000,
            Self::Repetition => 1_000_000,
            Self::RegexSize => 4_000_000,
            Self::CompileWork | Self::MaskWork => 30_000_000,
        }
    }

    pub(crate) fn exceeded(self, value: u64) -> Error {
        Error::new(ErrorKind::Limit, format!("the grammar is past the `{self}` limit of {value}"))
            .with_hint("if you trust the grammar, raise this limit")
            .with_limit(self)
    }
}

impl fmt::Display for Limit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

/// How much a grammar may ask for. Past a limit comes an error of kind [`ErrorKind::Limit`]; a
/// limit never changes what a grammar matches.
///
/// ```
/// use tokenmask::{Limit, Limits};
///
/// let limits = Limits::default().with(Limit::SourceBytes, 64 << 10);
/// assert_eq!(limits.get(Limit::SourceBytes), 65_536);
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Limits([u64; Limit::ALL.len()]);

impl Default for Limits {
    fn default() -> Self {
        Self(std::array::from_fn(|index| Limit::ALL[index].default_value()))
    }
}

impl Limits {
    /// These limits, with one changed. Those on quoted sources and on choices go no higher than 2 GiB.
    #[must_use]
    pub fn with(mut self, limit: Limit, value: u64) -> Self {
        // An index has offsets of 32 bits, and a byte after each source.
        let is_indexed = matches!(limit, Limit::QuotedBytes | Limit::ChoiceBytes);
        self.0[limit as usize] = if is_indexed { value.min(2 << 30) } else { value };
        self
    }

    /// The value of one limit.
    pub fn get(&self, limit: Limit) -> u64 {
        self.0[limit as usize]
    }

    pub(crate) fn check(&self, limit: Limit, amount: usize) -> Result<()> {
        match limit {
            _ if amount as u64 > self.get(limit) => Err(limit.exceeded(self.get(limit))),
            // This is an estimate of work that is about to be done, and can't be stopped once it has begun.
            Limit::CompileWork => self.fuel(limit).spend(amount),
            _ => Ok(()),
        }
    }

    /// A full tank for one of the two limits on work.
    pub(crate) fn fuel(&self, limit: Limit) -> Fuel {
        Fuel::new(limit, self.get(limit))
    }
}

/// Counts work against a limit. One step is about one hash-table operation.
#[derive(Clone, Debug)]
pub(crate) struct Fuel {
    limit: Limit,
    capacity: u64,
    spent: u64,
    /// Once more than this is spent, the limit and the thread's [`Cancel`](crate::Cancel) are looked at.
    next_check: u64,
    /// What had been spent at the last look.
    checked: u64,
}

impl Fuel {
    /// The steps between two looks at the thread's [`Cancel`](crate::Cancel).
    const STEPS_PER_CHECK: u64 = 4096;

    pub(crate) fn new(limit: Limit, capacity: u64) -> Self {
        Self { limit, capacity, spent: 0, next_check: 0, checked: 0 }
    }

    #[inline]
    pub(crate) fn spend(&mut self, steps: usize) -> Result<()> {
        self.charge(steps);
        if self.spent > self.next_check { self.check() } else { Ok(()) }
    }

    #[cold]
    fn check(&mut self) -> Result<()> {
        if self.spent > self.capacity {
            return Err(self.limit.exceeded(self.capacity));
        }
        cancel::spend(self.spent - std::mem::replace(&mut self.checked, self.spent));
        cancel::check()?;
        self.next_check = self.capacity.min(self.spent.saturating_add(Self::STEPS_PER_CHECK));
        Ok(())
    }

    /// Counts work in code that can't fail; the next [`Fuel::spend`] reports an overrun.
    pub(crate) fn charge(&mut self, steps: usize) {
        self.spent = self.spent.saturating_add(steps as u64);
    }

    pub(crate) fn spent(&self) -> u64 {
        self.spent
    }
}

/// Many calls that each end before their next check add up too. The quickest are not worth counting.
impl Drop for Fuel {
    fn drop(&mut self) {
        if self.spent - self.checked > 64 {
            cancel::spend(self.spent - self.checked);
        }
    }
}

/// Runs one level of a recursion whose depth the input decides, on a new stack segment if this
/// one is nearly used up.
pub(crate) fn deeper<T>(level: impl FnOnce() -> T) -> T {
    stacker::maybe_grow(128 << 10, 2 << 20, level)
}
