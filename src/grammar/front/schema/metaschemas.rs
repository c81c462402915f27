//! The metaschemas of the drafts, which every validator knows without fetching them.

use std::sync::LazyLock;

use referencing::meta;
use serde_json::Value;

/// The crate's copy lacks two demands that the published one makes of `enum`.
static DRAFT4: LazyLock<Value> = LazyLock::new(|| {
    let mut document = Value::clone(&meta::DRAFT4);
    document["properties"]["enum"]["minItems"] = 1.into();
    document["properties"]["enum"]["uniqueItems"] = true.into();
    document
});

/// The metaschema or vocabulary with this URI, and its own spelling of that.
pub(super) fn find(uri: &str) -> Option<(&'static str, &'static Value)> {
    let path = uri.strip_prefix("http://").or_else(|| uri.strip_prefix("https://"))?;
    let document: &'static Value = match path.strip_prefix("json-schema.org/")? {
        "draft-04/schema" => &DRAFT4,
        "draft-06/schema" => &meta::DRAFT6,
        "draft-07/schema" => &meta::DRAFT7,
        "draft/2019-09/schema" => &meta::DRAFT201909,
        "draft/2019-09/meta/applicator" => &meta::DRAFT201909_APPLICATOR,
        "draft/2019-09/meta/content" => &meta::DRAFT201909_CONTENT,
        "draft/2019-09/meta/core" => &meta::DRAFT201909_CORE,
        "draft/2019-09/meta/format" => &meta::DRAFT201909_FORMAT,
        "draft/2019-09/meta/meta-data" => &meta::DRAFT201909_META_DATA,
        "draft/2019-09/meta/validation" => &meta::DRAFT201909_VALIDATION,
        "draft/2020-12/schema" => &meta::DRAFT202012,
        "draft/2020-12/meta/applicator" => &meta::DRAFT202012_APPLICATOR,
        "draft/2020-12/meta/content" => &meta::DRAFT202012_CONTENT,
        "draft/2020-12/meta/core" => &meta::DRAFT202012_CORE,
        "draft/2020-12/meta/format-annotation" => &meta::DRAFT202012_FORMAT_ANNOTATION,
        "draft/2020-12/meta/format-assertion" => &meta::DRAFT202012_FORMAT_ASSERTION,
        "draft/2020-12/meta/meta-data" => &meta::DRAFT202012_META_DATA,
        "draft/2020-12/meta/unevaluated" => &meta::DRAFT202012_UNEVALUATED,
        "draft/2020-12/meta/validation" => &meta::DRAFT202012_VALIDATION,
        _ => return None,
    };
    let id = document.get("$id").or_else(|| document.get("id"))?.as_str()?;
    Some((id.trim_end_matches('#'), document))
}
