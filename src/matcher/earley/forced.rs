//! Text that must come next.

use super::parser::Parser;
use super::unique::{Position, UniqueFilter};
use crate::error::Result;

/// More forced text than this is left for the next call.
const MOST_FORCED_BYTES: usize = 4096;

/// The bytes from a position up to the first choice. Ending the text and a token terminal are choices.
pub(super) fn forced_bytes(
    parser: &mut Parser,
    filter: &mut UniqueFilter,
    mut position: Position,
) -> Result<Vec<u8>> {
    let mut forced = Vec::new();
    while forced.len() < MOST_FORCED_BYTES
        && !parser.is_accepting(position.state)
        && parser.chart().tokens(position.state).is_empty()
        && let Some(byte) = only_byte(parser, filter, position)?
        // Trying the other bytes has invalidated the position after this one, so it is made again.
        && let Some(next) = filter.push(parser, position, byte)?
    {
        forced.push(byte);
        position = next;
    }
    Ok(forced)
}

/// The one byte that can come next, if there is exactly one.
fn only_byte(
    parser: &mut Parser,
    filter: &mut UniqueFilter,
    position: Position,
) -> Result<Option<u8>> {
    let mut only = None;
    for byte in parser.first_bytes(position.state).iter() {
        if let Some(next) = filter.push(parser, position, byte)?
            && filter.can_continue(parser, next)?
            && only.replace(byte).is_some()
        {
            return Ok(None);
        }
    }
    Ok(only)
}
