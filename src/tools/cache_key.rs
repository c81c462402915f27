//! What tells one grammar for tools from another.

use super::list::Tool;
use super::{ToolFormat, Tools};
use crate::grammar::cache_key::CacheKey;
use crate::grammar::front::schema::SchemaOptions;
use crate::grammar::intern::Source;
use crate::vocab::Vocabulary;

/// Each field is named here, so that a new one can't be forgotten.
pub(super) fn source(
    tools: &Tools,
    format: &ToolFormat,
    options: &SchemaOptions,
    vocabulary: &Vocabulary,
) -> Source {
    let Tools { list, choice, allowed, parallel, answer, sources, warnings } = tools;
    let spelling = options.spelling();
    let settings = (format, spelling, choice, allowed, parallel, answer.is_some(), warnings);
    let (mut key, mut inner) = (format!("{settings:?}").into_bytes(), Vec::from_iter(answer));
    for tool in list.iter() {
        let Tool {
            name,
            namespace,
            parameters,
            grammar,
            pointer,
            description: _,
            shown: _,
            is_custom: _,
        } = &**tool;
        let names = (name, namespace, pointer, grammar.is_some());
        key.extend(format!("{names:?}").bytes());
        parameters.write_key(&mut key);
        inner.extend(grammar);
    }
    sources.write_key(&mut key);
    Source::with_markers("tools", key, vocabulary, &inner)
}
