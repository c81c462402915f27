//! The key-heavy record that the benchmarks have a model write.

use serde_json::{Value, json};

/// Each field's name, and its kind of value.
pub const FIELDS: [(&str, &str); 10] = [
    ("customer_first_name", "string"),
    ("customer_family_name", "string"),
    ("shipping_address_city", "string"),
    ("number_of_items_ordered", "count"),
    ("is_paid_by_credit_card", "flag"),
    ("is_express_delivery_requested", "flag"),
    ("is_wrapped_as_a_gift", "flag"),
    ("customer_wants_paper_invoice", "flag"),
    ("has_accepted_terms_of_sale", "flag"),
    ("is_first_order_of_customer", "flag"),
];

pub fn schema() -> Value {
    let field = |kind| match kind {
        "string" => json!({"type": "string", "maxLength": 24}),
        "count" => json!({"type": "integer", "minimum": 0, "maximum": 99}),
        _ => json!({"type": "boolean"}),
    };
    let properties: Value = FIELDS.into_iter().map(|(name, kind)| (name, field(kind))).collect();
    json!({"type": "object", "properties": properties, "required": FIELDS.map(|(name, _)| name), "additionalProperties": false})
}
