//! The bytes that a healed output has before the grammar's text.

/// What is still to come before the grammar's text: the end of the prompt, and then perhaps a space.
/// It is empty unless the matcher was healed; see [`super::heal`].
#[derive(Clone, Debug, Default)]
pub(super) struct Lead {
    /// The bytes that were taken off the prompt, which the output must repeat.
    pub(super) repeated: Vec<u8>,
    /// One space may follow them. The grammar's own text then never starts with a space.
    pub(super) space: bool,
}

impl Lead {
    pub(super) fn is_empty(&self) -> bool {
        self.repeated.is_empty() && !self.space
    }

    /// What is left of the lead after a token with these bytes, and the part of the bytes that is
    /// the grammar's text. `None` if they depart from the lead. A special token has no bytes.
    pub(super) fn after<'t>(&self, bytes: &'t [u8]) -> Option<(Self, &'t [u8])> {
        if !bytes.is_empty()
            && let Some(left) = self.repeated.strip_prefix(bytes)
        {
            return Some((Self { repeated: left.into(), space: self.space }, &[]));
        }
        let text = match bytes.strip_prefix(&self.repeated[..])? {
            [b' ', text @ ..] if self.space => text,
            text => text,
        };
        Some((Self::default(), text))
    }
}
