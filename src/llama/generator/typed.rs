//! Requests for a Rust value.

use std::ops::ControlFlow;

use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::Generator;
use crate::error::{Error, ErrorKind, Result};
use crate::json::partial::partial_json;
use crate::turn::{Event, Finish, Generation, Request};

impl Generator {
    /// Runs one request for a value of type `T` (feature `schemars`).
    ///
    /// The model sees `T`'s schema, doc comments included, as for any [schema](Request::schema_in_prompt).
    /// [`Request::grammar_options`] sets the layout of its JSON.
    ///
    /// # Errors
    ///
    /// Those of [`Grammar::for_type`](crate::Grammar::for_type) and [`Generator::generate`]; [`ErrorKind::Budget`] if
    /// tokens ran out before the model had finished, unless [`Request::accept_overruled`] is
    /// set; and [`ErrorKind::InvalidArgument`] if `T` refuses a value that its schema allows.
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
        request: Request,
    ) -> Result<(T, Generation)> {
        let (request, takes_overruled) = ask_for::<T>(request)?;
        with_value(self.generate(request)?, takes_overruled)
    }

    /// [`Generator::typed`], which passes the [value so far](crate::partial_json) to `on_value`
    /// whenever that changes.
    ///
    /// # Errors
    ///
    /// As for [`Generator::typed`]. If `on_value` cancels the request, the output is cut off.
    pub fn typed_stream<T: JsonSchema + DeserializeOwned>(
        &mut self,
        request: Request,
        mut on_value: impl FnMut(&Value) -> ControlFlow<()>,
    ) -> Result<T> {
        let (request, takes_overruled) = ask_for::<T>(request)?;
        let (mut text, mut latest) = (String::new(), None);
        let generation = self.stream(request, |piece| {
            text += piece;
            match partial_json(&text).filter(|value| latest.as_ref() != Some(value)) {
                Some(value) => on_value(latest.insert(value)),
                None => ControlFlow::Continue(()),
            }
        })?;
        with_value(generation, takes_overruled).map(|(value, _)| value)
    }

    /// [`Generator::typed`] for many requests, which run as in [`Generator::batch`]. The results
    /// are in the order of the requests.
    pub fn typed_batch<T: JsonSchema + DeserializeOwned>(
        &mut self,
        requests: impl IntoIterator<Item = Request>,
    ) -> Vec<Result<T>> {
        let mut batch = self.batch([]);
        let start = |request| {
            ask_for::<T>(request).map(|(one, takes)| (batch.push(one.stream(false)), takes))
        };
        let started: Vec<_> = requests.into_iter().map(start).collect();
        let ended = batch.filter_map(|(index, event)| match event {
            Event::Done(result) => Some((index, result)),
            _ => None,
        });
        let mut ended: std::collections::HashMap<_, _> = ended.collect();
        let results = started.into_iter().map(|started| {
            let (index, takes_overruled) = started?;
            let generation = ended.remove(&index).expect("every request ends with `Done`")?;
            with_value(generation, takes_overruled).map(|(value, _)| value)
        });
        results.collect()
    }
}

impl Request<&mut Generator> {
    /// Runs the request for a value of type `T`; see [`Generator::typed`].
    pub fn typed<T: JsonSchema + DeserializeOwned>(self) -> Result<T> {
        self.typed_with_generation().map(|(value, _)| value)
    }

    /// The same, with the [`Generation`] that the value was read from.
    pub fn typed_with_generation<T: JsonSchema + DeserializeOwned>(
        self,
    ) -> Result<(T, Generation)> {
        self.generator.typed_with_generation(Request { generator: (), options: self.options })
    }
}

/// Gives the request `T`'s grammar and schema, and says whether it takes an overruled value.
fn ask_for<T: JsonSchema + DeserializeOwned>(mut request: Request) -> Result<(Request, bool)> {
    if request.options.tools.is_some() {
        let message = "a request for a typed value takes no tools, since a call is no value";
        return Err(Error::new(ErrorKind::InvalidArgument, message)
            .with_hint("pass `Grammar::for_type` and the tools to `generate`"));
    }
    if request.options.grammar.is_none() {
        let options = request.options.grammar_options.take().unwrap_or_default();
        request = request.grammar(&options.for_generating().for_type::<T>()?);
    }
    let options = &request.options;
    let has_schema = options.answer_grammar().is_some_and(|grammar| grammar.schema().is_some());
    if !has_schema && options.raw.is_none() && options.shown_schema.is_none() {
        request = request.show_schema(schemars::schema_for!(T).as_value());
    }
    let takes_overruled = request.options.accepts_overruled;
    Ok((request, takes_overruled))
}

fn with_value<T: DeserializeOwned>(
    generation: Generation,
    takes_overruled: bool,
) -> Result<(T, Generation)> {
    match read_value(&generation, takes_overruled) {
        Ok(value) => Ok((value, generation)),
        Err(error) => Err(error.with_output(generation.text)),
    }
}

fn read_value<T: DeserializeOwned>(generation: &Generation, takes_overruled: bool) -> Result<T> {
    let (text, tokens) = (&generation.text, generation.tokens.len());
    if !matches!(generation.finish, Finish::Stop | Finish::Overruled) {
        let message = format!("the output was cut off after {tokens} tokens: {text}");
        return Err(Error::new(ErrorKind::Budget, message));
    }
    if let Some(overruling) = generation.overruled_by.first().filter(|_| !takes_overruled) {
        return Err(Error::new(ErrorKind::Budget, format!("{overruling}: {text}"))
            .with_hint("accept such values with `accept_overruled(true)`"));
    }
    if let Some(offset) = generation.overruled_at
        && !takes_overruled
    {
        let message = format!(
            "{tokens} tokens were too few, so from byte {offset} on, this is not what the model \
             would have written: {text}"
        );
        return Err(Error::new(ErrorKind::Budget, message).with_hint(
            "raise `max_tokens` or the context size, or accept such values with `accept_overruled(true)`",
        ));
    }
    serde_json::from_str(text).map_err(|error| {
        let name = std::any::type_name::<T>();
        Error::new(ErrorKind::InvalidArgument, format!("`{name}` refuses {text}: {error}"))
            .with_hint("make its `JsonSchema` as strict as its `Deserialize`")
    })
}
