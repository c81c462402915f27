//! Requests for a Rust value.

use schemars::JsonSchema;
use serde::de::DeserializeOwned;

use super::{Finish, Generator, Request};
use crate::error::{Error, ErrorKind, Result};
use crate::grammar::{Grammar, SchemaOptions, Whitespace};
use crate::llama::chat::spaced_json;

impl Generator {
    /// Runs one request for a value of type `T` (feature `schemars`).
    ///
    /// The model sees `T`'s schema, doc comments included, after the user's last message, and
    /// writes JSON with `", "` and `": "`. For another layout, set [`Request::grammar_options`].
    ///
    /// # Errors
    ///
    /// Those of [`Grammar::for_type`] and [`Generator::generate`]; [`ErrorKind::Budget`] if
    /// steering was off and the output was cut; and [`ErrorKind::InvalidArgument`] if `T` refuses
    /// a value that its schema allows.
    pub fn typed<T: JsonSchema + DeserializeOwned>(&mut self, mut request: Request) -> Result<T> {
        let spaced = || {
            Grammar::builder()
                .schema_options(SchemaOptions::default().whitespace(Whitespace::Spaced))
        };
        if request.settings.grammar.is_none() {
            let options = request.settings.grammar_options.take().unwrap_or_else(spaced);
            request = request.grammar(&options.for_type::<T>()?);
        }
        let mut schema = schemars::schema_for!(T);
        schema.remove("$schema");
        let schema = spaced_json(schema.as_value());
        request.settings.tell(&format!("Answer with JSON that follows this schema:\n{schema}"));

        let generation = self.generate(request)?;
        if generation.finish != Finish::Stop {
            let message =
                format!("the output was cut off after {} tokens", generation.tokens.len());
            return Err(Error::new(ErrorKind::Budget, message));
        }
        serde_json::from_str(&generation.text).map_err(|error| {
            let (name, text) = (std::any::type_name::<T>(), &generation.text);
            Error::new(ErrorKind::InvalidArgument, format!("`{name}` refuses {text}: {error}"))
                .with_hint("make its `JsonSchema` as strict as its `Deserialize`")
        })
    }
}
