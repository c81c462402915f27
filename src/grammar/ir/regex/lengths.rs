//! Upper bounds on the bytes that it takes to finish an expression, read off its shape.

use super::{CharSet, Facts, Node, Regexes, Rx, UNBOUNDED};

/// A number can always be made a multiple by this many more characters, besides its fraction.
const DIGITS_FOR_A_MULTIPLE: u32 = 12;
/// The longest way to write one character of a JSON string is a pair of `\u` escapes.
const LONGEST_CHARACTER: u32 = 12;
/// The same for a character in its ordinary spelling, in a string inside another, and the bytes that escapes use.
const LONGEST_ESCAPE: u32 = 7;
const IN_ESCAPES: &str = r"\0123456789abcdefnrtux";

/// Bounds in UTF-8 bytes. [`UNBOUNDED`] means that none is known.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct LengthBounds {
    /// Some match is at most this long.
    pub(crate) shortest: u32,
    /// After any start of a match, some way to finish it is at most this long.
    pub(crate) completion: u32,
}

impl LengthBounds {
    fn both(bytes: u32) -> Self {
        Self { shortest: bytes, completion: bytes }
    }
}

impl Regexes {
    /// The bounds of each expression, by its id. `can_write` says which bytes a text may use.
    ///
    /// They are proven for expressions without intersection and difference. With those, they follow
    /// the size of the product automaton, which a contrived pair of patterns can exceed.
    pub(crate) fn length_bounds(&self, can_write: impl Fn(u8) -> bool) -> Vec<LengthBounds> {
        let has_tails = (0x80..=0xBF).all(&can_write);
        let of_set = |set: &CharSet| {
            let example = set.example().and_then(char::from_u32).unwrap_or_default();
            let highest = set.ranges().last().and_then(|range| char::from_u32(range.1));
            let longest = highest.map_or(4, char::len_utf8) as u32;
            let is_writable = example.encode_utf8(&mut [0; 4]).bytes().all(&can_write);
            if is_writable && (longest == 1 || has_tails) {
                LengthBounds { shortest: example.len_utf8() as u32, completion: longest }
            } else {
                LengthBounds::both(UNBOUNDED)
            }
        };

        let mut all: Vec<LengthBounds> = Vec::with_capacity(self.len());
        for (node, facts) in self.nodes.iter().zip(&self.facts) {
            let of = |rx: Rx| all[rx.0 as usize];
            let mut bounds = match *node {
                Node::Nothing => LengthBounds { shortest: UNBOUNDED, completion: 0 },
                Node::Empty => LengthBounds::default(),
                Node::Set(id) => of_set(self.char_set(id)),
                Node::Concat(head, rest) => LengthBounds {
                    shortest: of(head).shortest.saturating_add(of(rest).shortest),
                    completion: of(head).completion.saturating_add(of(rest).completion),
                },
                Node::Alt(ref choices) => {
                    let each = choices.iter().map(|&choice| of(choice));
                    let completion = each.clone().map(|it| it.completion).max().unwrap_or(0);
                    // A choice that is not plain may match nothing, and then has no shortest text.
                    let shortest = each.map(|it| it.shortest).min().filter(|_| facts.plain);
                    LengthBounds { shortest: shortest.unwrap_or(completion), completion }
                }
                Node::Repeat { item, min, .. } => LengthBounds {
                    shortest: of(item).shortest.saturating_mul(min),
                    completion: of(item).completion.saturating_mul(min.max(1)),
                },
                // The next place where a source satisfies a pattern may be anywhere in it.
                Node::And(_) | Node::Minus(..) if facts.has_index && !self.is_near_index(node) => {
                    LengthBounds::both(facts.max_len.saturating_mul(4))
                }
                Node::And(ref parts) => {
                    let (mut sum, mut product) = (0_u32, 1_u32);
                    for &part in parts.iter() {
                        if self.only_adds_length(part) {
                            sum = sum.saturating_add(of(part).completion);
                        } else {
                            product = product.saturating_mul(of(part).completion.max(1));
                        }
                    }
                    LengthBounds::both(sum.saturating_add(product))
                }
                Node::Minus(from, what) => {
                    let (kept, &Facts { max_len, top_count, .. }) =
                        (of(from).completion, self.facts(what));
                    // Follow a match until it is longer than any excluded text, and then finish it.
                    let past_the_longest = max_len.saturating_add(1).saturating_mul(4);
                    let states = of(what).completion.saturating_add(u32::from(top_count) + 1);
                    LengthBounds::both(match max_len {
                        UNBOUNDED => kept.saturating_mul(states),
                        _ => kept.saturating_add(past_the_longest),
                    })
                }
                Node::Multiple(multiple) => {
                    LengthBounds::both(DIGITS_FOR_A_MULTIPLE + multiple.fraction_digits())
                }
                Node::Indexed(ref indexed) => {
                    let index = indexed.prefix.index();
                    let is_needed = |&byte: &u8| index.has_byte[usize::from(byte)];
                    let mut needed = (0..=u8::MAX).filter(is_needed).chain(IN_ESCAPES.bytes());
                    LengthBounds::both(match needed.all(&can_write) {
                        true => index.longest_rest.saturating_add(1).saturating_mul(LONGEST_ESCAPE),
                        false => UNBOUNDED,
                    })
                }
                Node::Table(ref state) => LengthBounds {
                    shortest: state.distance(),
                    completion: state.longest_distance(&can_write),
                },
            };
            if facts.nullable {
                bounds.shortest = 0;
            }
            all.push(bounds);
        }
        all
    }

    /// Whether an intersection or difference only bounds the length of an index's members, or leaves out a few.
    fn is_near_index(&self, node: &Node) -> bool {
        let is_index = |rx: &Rx| matches!(self.node(*rx), Node::Indexed(_));
        match *node {
            Node::And(ref parts) => {
                let mut others = parts.iter().filter(|&&part| !self.only_adds_length(part));
                others.next().is_some_and(is_index) && others.next().is_none()
            }
            Node::Minus(from, what) => is_index(&from) && self.facts(what).max_len < UNBOUNDED,
            _ => false,
        }
    }

    /// Whether `rx` only counts characters or asks for a multiple. An intersection with it is
    /// finished by adding a few characters to what the other parts need.
    fn only_adds_length(&self, rx: Rx) -> bool {
        match *self.node(rx) {
            Node::Repeat { item, .. } => {
                self.facts(item).min_len == 1 && self.facts(item).max_len <= LONGEST_CHARACTER
            }
            Node::Multiple(_) => true,
            _ => false,
        }
    }
}
