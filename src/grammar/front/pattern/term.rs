//! A parsed pattern. Flags and capture groups have been resolved, and leave no trace.

use crate::grammar::ir::regex::CharSet;

#[derive(Clone, Debug)]
pub(crate) enum Term {
    Char(u32),
    Set(CharSet),
    Seq(Vec<Term>),
    /// The choices are in the order in which a backtracking engine tries them.
    Alt(Vec<Term>),
    Repeat {
        item: Box<Term>,
        min: u32,
        max: Option<u32>,
        /// Fewer rounds are tried first.
        lazy: bool,
    },
    Start,
    End,
    /// A schema's `\b`, whose word characters depend on the validator. Python's is exact, and is
    /// written out by [`Term::boundary`].
    WordBoundary {
        negated: bool,
    },
    Ahead {
        inner: Box<Term>,
        negated: bool,
    },
    Behind {
        inner: Box<Term>,
        negated: bool,
    },
}

impl Term {
    pub(super) fn repeat(item: Self, min: u32, max: Option<u32>) -> Self {
        Self::Repeat { item: Box::new(item), min, max, lazy: false }
    }

    pub(super) fn ahead(inner: Self, negated: bool) -> Self {
        Self::Ahead { inner: Box::new(inner), negated }
    }

    pub(super) fn behind(inner: Self, negated: bool) -> Self {
        Self::Behind { inner: Box::new(inner), negated }
    }

    /// `\b`, or if `negated` `\B`, in terms of lookaround.
    pub(super) fn boundary(word: &CharSet, negated: bool) -> Self {
        let word = || Self::Set(word.clone());
        let after = |is_word: bool| {
            Self::Seq(vec![Self::behind(word(), !is_word), Self::ahead(word(), is_word != negated)])
        };
        Self::Alt(vec![after(true), after(false)])
    }

    /// The characters that it matches, if it is just one of some characters.
    pub(super) fn as_set(&self) -> Option<CharSet> {
        match self {
            &Self::Char(code) => Some(CharSet::new([(code, code)])),
            Self::Set(set) => Some(set.clone()),
            Self::Alt(choices) => {
                let sets = choices.iter().map(Self::as_set).collect::<Option<Vec<_>>>()?;
                Some(CharSet::new(sets.iter().flat_map(|set| set.ranges().iter().copied())))
            }
            _ => None,
        }
    }

    pub(super) fn parts(&self) -> &[Term] {
        match self {
            Self::Seq(parts) | Self::Alt(parts) => parts,
            Self::Repeat { item: inner, .. }
            | Self::Ahead { inner, .. }
            | Self::Behind { inner, .. } => std::slice::from_ref(inner),
            _ => &[],
        }
    }

    /// Whether `test` holds of it or of anything in it.
    pub(crate) fn any(&self, test: &impl Fn(&Self) -> bool) -> bool {
        test(self) || self.parts().iter().any(|part| part.any(test))
    }

    pub(super) fn has_word_boundary(&self) -> bool {
        self.any(&|term| matches!(term, Self::WordBoundary { .. }))
    }

    pub(super) fn is_lookaround(&self) -> bool {
        matches!(self, Self::WordBoundary { .. } | Self::Ahead { .. } | Self::Behind { .. })
    }

    pub(crate) fn is_assertion(&self) -> bool {
        self.is_lookaround() || matches!(self, Self::Start | Self::End)
    }

    /// The fewest and the most characters in a match, with assertions taken to hold. `u64::MAX`
    /// stands for any number.
    pub(crate) fn width(&self) -> (u64, u64) {
        let widths = self.parts().iter().map(Self::width);
        match self {
            Self::Char(_) | Self::Set(_) => (1, 1),
            Self::Seq(_) => {
                widths.fold((0, 0), |a, b| (a.0.saturating_add(b.0), a.1.saturating_add(b.1)))
            }
            Self::Alt(_) => widths.fold((u64::MAX, 0), |a, b| (a.0.min(b.0), a.1.max(b.1))),
            Self::Repeat { item, min, max, .. } => {
                let (least, most) = item.width();
                let max = max.map_or(u64::MAX, u64::from);
                (least.saturating_mul((*min).into()), most.saturating_mul(max))
            }
            _ => (0, 0),
        }
    }

    /// The largest count that it demands, nested repetitions multiplied.
    pub(crate) fn demanded(&self) -> usize {
        let inner = self.parts().iter().map(Self::demanded).max().unwrap_or(1);
        match self {
            Self::Repeat { min, .. } => inner.saturating_mul((*min as usize).max(1)),
            _ => inner,
        }
    }
}
