//! Requests for a Rust value.

use schemars::JsonSchema;
use serde::de::DeserializeOwned;

use super::{Finish, Generation, Generator, Request};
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
    /// tokens ran out before the model had finished, unless [`Request::steer`] asked for a value
    /// even then; and [`ErrorKind::InvalidArgument`] if `T` refuses a value that its schema allows.
    /// With the last two, [`Error::output`] holds the text.
    pub fn typed<T: JsonSchema + DeserializeOwned>(&mut self, request: Request) -> Result<T> {
        self.typed_with_generation(request).map(|(value, _)| value)
    }

    /// [`Generator::typed`], with the [`Generation`] that the value was read from.
    ///
    /// # Errors
    ///
    /// As for [`Generator::typed`].
    pub fn typed_with_generation<T: JsonSchema + DeserializeOwned>(
        &mut self,
        mut request: Request,
    ) -> Result<(T, Generation)> {
        let spaced = || {
            Grammar::builder()
                .schema_options(SchemaOptions::default().whitespace(Whitespace::Spaced))
        };
        if request.settings.grammar.is_none() {
            let options = request.settings.grammar_options.take().unwrap_or_else(spaced);
            request = request.grammar(&options.for_generating().for_type::<T>()?);
        }
        let mut schema = schemars::schema_for!(T);
        schema.remove("$schema");
        let schema = spaced_json(schema.as_value());
        request.settings.tell(&format!("Answer with JSON that follows this schema:\n{schema}"));

        let takes_overruled = request.settings.steer == Some(true);
        let generation = self.generate(request)?;
        match read_value(&generation, takes_overruled) {
            Ok(value) => Ok((value, generation)),
            Err(error) => Err(error.with_output(generation.text)),
        }
    }
}

fn read_value<T: DeserializeOwned>(generation: &Generation, takes_overruled: bool) -> Result<T> {
    let (text, tokens) = (&generation.text, generation.tokens.len());
    if generation.finish != Finish::Stop {
        let message = format!("the output was cut off after {tokens} tokens: {text}");
        return Err(Error::new(ErrorKind::Budget, message));
    }
    if let Some(offset) = generation.overruled_at
        && !takes_overruled
    {
        let message = format!(
            "{tokens} tokens were too few, so from byte {offset} on, this is not what the model \
             would have written: {text}"
        );
        return Err(Error::new(ErrorKind::Budget, message).with_hint(
            "raise `max_tokens` or the context size, or accept such values with `steer(true)`",
        ));
    }
    serde_json::from_str(text).map_err(|error| {
        let name = std::any::type_name::<T>();
        Error::new(ErrorKind::InvalidArgument, format!("`{name}` refuses {text}: {error}"))
            .with_hint("make its `JsonSchema` as strict as its `Deserialize`")
    })
}
