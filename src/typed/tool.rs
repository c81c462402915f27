//! Tools that are made from Rust types.

use schemars::JsonSchema;
use serde::de::DeserializeOwned;

use crate::error::Result;
use crate::grammar::{Grammar, KeyOrder, SchemaOptions};
use crate::tools::Tools;

impl Tools {
    /// Adds a tool whose arguments are a `T` (feature `schemars`). Doc comments describe the tool
    /// and its arguments. [`ToolCall::arguments_as`](crate::ToolCall::arguments_as) reads them back.
    ///
    /// ```
    /// /// The weather in a city.
    /// #[derive(serde::Deserialize, schemars::JsonSchema)]
    /// struct Weather {
    ///     city: String,
    ///     days: Option<u8>,
    /// }
    /// let tools = tokenmask::Tools::default().with_type::<Weather>("get_weather")?;
    /// # Ok::<(), tokenmask::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// [`ErrorKind::InvalidArgument`](crate::ErrorKind::InvalidArgument) if the name is empty or
    /// taken. A `T` that is no JSON object is refused when the grammar is compiled.
    pub fn with_type<T: JsonSchema + DeserializeOwned>(self, name: &str) -> Result<Self> {
        let options = SchemaOptions::default().key_order(KeyOrder::Any).strict(true);
        let (parameters, _) = super::tight_schema::<T>(&Grammar::builder().schema_options(options));
        let mut shown = schemars::schema_for!(T);
        let description = shown.remove("description").unwrap_or_default();
        shown.remove("$schema");
        shown.remove("title");
        // Some chat templates fail on an object with no `properties`.
        if shown.get("type").is_some_and(|kind| kind == "object")
            && shown.get("properties").is_none()
        {
            shown.insert("properties".into(), serde_json::json!({}));
        }
        self.with_tool(name, description.as_str().unwrap_or_default(), &parameters, shown.into())
    }
}
