//! A list of tokens that shares its end with others.

use std::sync::Arc;

use crate::vocab::TokenId;

/// The tokens that are left of an ending. A copy is cheap, however many they are, and belongs to
/// no cache.
#[derive(Clone, Default)]
pub(super) struct Plan {
    leg: Option<Arc<Leg>>,
    len: usize,
}

struct Leg {
    /// Never empty.
    tokens: Box<[TokenId]>,
    then: Plan,
}

impl Plan {
    /// About what a leg takes besides its tokens.
    pub(super) const LEG_BYTES: usize = size_of::<Leg>() + 32;

    /// `tokens`, and then this plan.
    pub(super) fn preceded_by(self, tokens: &[TokenId]) -> Self {
        if tokens.is_empty() {
            return self;
        }
        let len = tokens.len() + self.len;
        Self { leg: Some(Arc::new(Leg { tokens: tokens.into(), then: self })), len }
    }

    /// The rest of the plan, if it starts with `token`.
    pub(super) fn after(mut self, token: TokenId) -> Option<Self> {
        (self.next()? == token).then_some(self)
    }
}

impl From<&[TokenId]> for Plan {
    fn from(tokens: &[TokenId]) -> Self {
        Self::default().preceded_by(tokens)
    }
}

impl Iterator for Plan {
    type Item = TokenId;

    fn next(&mut self) -> Option<TokenId> {
        let leg = self.leg.as_ref()?;
        let token = leg.tokens[leg.tokens.len() + leg.then.len - self.len];
        self.len -= 1;
        if self.len == leg.then.len {
            *self = leg.then.clone();
        }
        Some(token)
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        (self.len, Some(self.len))
    }
}

impl ExactSizeIterator for Plan {}

impl Drop for Leg {
    /// In a loop, since a long plan has more legs than the stack has room for calls.
    fn drop(&mut self) {
        let mut next = self.then.leg.take();
        while let Some(mut leg) = next.and_then(Arc::into_inner) {
            next = leg.then.leg.take();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Plan;

    #[test]
    fn a_shared_end_outlives_the_plans_that_lead_to_it() {
        let shared = Plan::from(&[3, 4][..]).preceded_by(&[]);
        let long = (0..500_000).fold(shared.clone(), |plan, _| plan.preceded_by(&[0]));
        assert_eq!(long.len(), 500_002);
        drop(long);
        let plan = shared.preceded_by(&[1, 2]);
        assert!(plan.clone().after(2).is_none());
        assert_eq!(plan.after(1).unwrap().collect::<Vec<_>>(), [2, 3, 4]);
    }
}
