use std::sync::Arc;

use crate::vocab::TokenId;

/// An iterator over tokens that complete a text. It is a linked list of shared segments, so clones are cheap
/// and endings store a common tail once. It holds no state ids, so it outlives any cache.
#[derive(Clone, Default)]
pub(crate) struct Ending {
    segment: Option<Arc<Segment>>,
    len: usize,
}

struct Segment {
    /// Never empty.
    tokens: Box<[TokenId]>,
    then: Ending,
}

impl Ending {
    /// A segment's memory without its tokens: the struct and its `Arc`'s two reference counts.
    pub(super) const SEGMENT_BYTES: usize = size_of::<Segment>() + 2 * size_of::<usize>();

    pub(crate) fn preceded_by(self, tokens: &[TokenId]) -> Self {
        if tokens.is_empty() {
            return self;
        }
        let len = tokens.len() + self.len;
        Self { segment: Some(Arc::new(Segment { tokens: tokens.into(), then: self })), len }
    }

    /// The rest of the ending, if it starts with `token`.
    pub(crate) fn after(mut self, token: TokenId) -> Option<Self> {
        (self.next()? == token).then_some(self)
    }
}

impl From<&[TokenId]> for Ending {
    fn from(tokens: &[TokenId]) -> Self {
        Self::default().preceded_by(tokens)
    }
}

impl Iterator for Ending {
    type Item = TokenId;

    fn next(&mut self) -> Option<TokenId> {
        let segment = self.segment.as_ref()?;
        let token = segment.tokens[segment.tokens.len() + segment.then.len - self.len];
        self.len -= 1;
        if self.len == segment.then.len {
            *self = segment.then.clone();
        }
        Some(token)
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        (self.len, Some(self.len))
    }
}

impl ExactSizeIterator for Ending {}

impl Drop for Segment {
    /// Drops the following segments in a loop. By recursion, a long ending would overflow the stack.
    fn drop(&mut self) {
        let mut next = self.then.segment.take();
        while let Some(mut segment) = next.and_then(Arc::into_inner) {
            next = segment.then.segment.take();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Ending;

    #[test]
    fn a_shared_end_outlives_the_endings_that_lead_to_it() {
        let shared = Ending::from(&[3, 4][..]).preceded_by(&[]);
        let long = (0..500_000).fold(shared.clone(), |ending, _| ending.preceded_by(&[0]));
        assert_eq!(long.len(), 500_002);
        drop(long);
        let ending = shared.preceded_by(&[1, 2]);
        assert!(ending.clone().after(2).is_none());
        assert_eq!(ending.after(1).unwrap().collect::<Vec<_>>(), [2, 3, 4]);
    }
}
