//! The metaschemas of the drafts, which every validator knows without fetching them.

use std::sync::LazyLock;

use referencing::meta;

use crate::json::Json;

/// A metaschema, which is converted when it is first needed.
macro_rules! converted {
    ($name:ident) => {{
        static DOCUMENT: LazyLock<Json> = LazyLock::new(|| Json::from(&**meta::$name));
        &DOCUMENT
    }};
}

/// The crate's copy lacks two demands that the published one makes of `enum`.
static DRAFT4: LazyLock<Json> = LazyLock::new(|| {
    let mut document = Json::from(&**meta::DRAFT4);
    document["properties"]["enum"]["minItems"] = 1.into();
    document["properties"]["enum"]["uniqueItems"] = true.into();
    document
});

/// The metaschema or vocabulary with this URI, and its own spelling of that.
pub(super) fn find(uri: &str) -> Option<(&'static str, &'static Json)> {
    let path = uri.strip_prefix("http://").or_else(|| uri.strip_prefix("https://"))?;
    let document: &'static Json = match path.strip_prefix("json-schema.org/")? {
        "draft-04/schema" => &DRAFT4,
        "draft-06/schema" => converted!(DRAFT6),
        "draft-07/schema" => converted!(DRAFT7),
        "draft/2019-09/schema" => converted!(DRAFT201909),
        "draft/2019-09/meta/applicator" => converted!(DRAFT201909_APPLICATOR),
        "draft/2019-09/meta/content" => converted!(DRAFT201909_CONTENT),
        "draft/2019-09/meta/core" => converted!(DRAFT201909_CORE),
        "draft/2019-09/meta/format" => converted!(DRAFT201909_FORMAT),
        "draft/2019-09/meta/meta-data" => converted!(DRAFT201909_META_DATA),
        "draft/2019-09/meta/validation" => converted!(DRAFT201909_VALIDATION),
        "draft/2020-12/schema" => converted!(DRAFT202012),
        "draft/2020-12/meta/applicator" => converted!(DRAFT202012_APPLICATOR),
        "draft/2020-12/meta/content" => converted!(DRAFT202012_CONTENT),
        "draft/2020-12/meta/core" => converted!(DRAFT202012_CORE),
        "draft/2020-12/meta/format-annotation" => converted!(DRAFT202012_FORMAT_ANNOTATION),
        "draft/2020-12/meta/format-assertion" => converted!(DRAFT202012_FORMAT_ASSERTION),
        "draft/2020-12/meta/meta-data" => converted!(DRAFT202012_META_DATA),
        "draft/2020-12/meta/unevaluated" => converted!(DRAFT202012_UNEVALUATED),
        "draft/2020-12/meta/validation" => converted!(DRAFT202012_VALIDATION),
        _ => return None,
    };
    let id = document.get("$id").or_else(|| document.get("id"))?.as_str()?;
    Some((id.trim_end_matches('#'), document))
}
