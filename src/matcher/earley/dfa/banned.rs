//! Takes apart a string that has both a greatest length and banned parts.
//!
//! Such a terminal has a DFA state for each pair of a length and a state of the search for the banned
//! parts, which is far too many to scan. But the two conditions are independent: a text that has no
//! banned part can always be closed at once. So a token is allowed just if each alone allows it.

use crate::grammar::ir::regex::{Node, Regexes, Rx};

/// How many parts of the excluded expression to look at.
const MOST_PARTS: usize = 256;

/// The two conditions, each with the closing quote.
pub(super) struct Conditions {
    pub(super) length: Rx,
    pub(super) not_banned: Rx,
}

/// If `rx` is `(c{0,n} - x c*) q` for a character `c` and a closing byte `q`, its two conditions.
pub(super) fn split(regexes: &mut Regexes, rx: Rx) -> Option<Conditions> {
    let (head, close) = regexes.head_and_rest(rx);
    let Node::Minus(counted, banned) = *regexes.node(head) else { return None };
    let Node::Repeat { item, min: 0, max: Some(_) } = *regexes.node(counted) else { return None };
    let &[(byte, last)] = regexes.as_set(close)?.ranges() else { return None };
    if byte != last || regexes.facts(item).can_start_with(byte) || !regexes.facts(item).plain {
        return None;
    }
    let any = regexes.repeat(item, 0, None);
    if !ends_with(regexes, banned, any) {
        return None;
    }
    let not_banned = regexes.minus(any, banned);
    Some(Conditions {
        length: regexes.concat(counted, close),
        not_banned: regexes.concat(not_banned, close),
    })
}

/// Whether each choice of `rx` has `last` as its last part.
fn ends_with(regexes: &Regexes, rx: Rx, last: Rx) -> bool {
    let mut pending = vec![rx];
    for _ in 0..MOST_PARTS {
        let Some(rx) = pending.pop() else { return true };
        match regexes.node(rx) {
            _ if rx == last => {}
            Node::Concat(_, rest) => pending.push(*rest),
            Node::Alt(choices) => pending.extend(choices.iter()),
            _ => return false,
        }
    }
    false
}
