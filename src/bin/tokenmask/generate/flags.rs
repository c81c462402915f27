//! From the flags, and the files that they name, to the reader of requests.

use std::path::Path;

use tokenmask::api::{Flags, Reader};
use tokenmask::llama::{Model, Request};
use tokenmask::{Reasoning, Tools};

use super::args::Args;
use crate::input::Source;
use crate::load::{choices, set};
use crate::report::Problem;

/// The flags that need no model. They are read first, so that a fault shows before a long load.
pub struct Early {
    flags: Flags,
    /// The texts of `--grammar`, `--choices`, `--tools` and `--source`, by those names.
    pub files: Vec<(&'static str, String)>,
}

impl Early {
    pub fn read(args: &Args) -> Result<Self, Problem> {
        let (output, compile) = (&args.output, &args.grammar_options.compile);
        let mut request = Request::default()
            .prefill(args.prefill.is_some())
            .steer(!output.no_steer)
            .heal(!output.no_heal)
            .fast_forward(!output.no_fast_forward)
            .draft(output.draft)
            .repair(!output.no_repair)
            .confidence(output.confidence)
            .think(output.reasoning || output.reasoning_budget.is_some())
            .explain(args.explain)
            .grammar_options(compile.builder()?)
            .engine(compile.engine());
        // The file of `--messages` gives its own grammar and tools.
        let is_other_file = |path: &&Path| Some(*path) != args.messages.as_deref();
        let mut files = Vec::new();
        let sources = compile.schema.sources(&compile.limits())?;
        files.push(("source", Vec::from_iter(sources.iter().map(|it| &*it.text)).join("\0")));
        if let Some(path) = output.grammar.as_deref().filter(is_other_file) {
            let loaded = args.grammar_options.load(path)?;
            request = request.grammar(&loaded.grammar);
            files.push(("grammar", loaded.source.text));
        } else if let Some(path) = &output.choices {
            let (grammar, text) = choices::load(path, compile)?;
            request = request.grammar(&grammar);
            files.push(("choices", text));
        } else if !output.choice.is_empty() {
            request = request.grammar(&compile.builder()?.choice(&output.choice)?);
        }
        request =
            set(request, args.top.or(args.probabilities.then_some(usize::MAX)), Request::likeliest);
        if let Some(path) = args.calls.tools.as_deref().filter(is_other_file) {
            let source = Source::read(path)?;
            let tools = Tools::try_from(&source.json(&compile.limits())?);
            request = request.tools(&tools.map_err(|error| Problem::from_error(&source, &error))?);
            files.push(("tools", source.text));
        }
        request = output.stop.iter().fold(request, Request::stop);
        for (name, value) in &args.variables {
            request = request.template_variable(name, value.clone());
        }
        request = set(request, args.calls.format(&compile.limits())?, Request::tool_format);
        request = set(request, output.reasoning_budget, Request::reasoning_budget);
        if let [open, close] = &output.reasoning_markers[..] {
            request = request.reasoning(Reasoning::new(open, close));
        }
        let shows_schema =
            (output.show_schema || output.no_show_schema).then_some(output.show_schema);
        request = set(request, shows_schema, Request::schema_in_prompt);
        request = set(request, output.max_tokens, Request::max_tokens);
        // With backend sampling, the settings are the graph's.
        let sampling = (!args.decoding.backend_sampling).then(|| args.sampling.settings());
        let flags = Flags {
            request: set(request, sampling, Request::sampling),
            system: args.system.clone(),
            prefill: args.prefill.clone().flatten(),
            raw: args.raw,
            trigger: output.trigger.clone(),
            tool_choice: args.calls.choice(),
            single_call: args.calls.single_call,
        };
        Ok(Self { flags, files })
    }

    /// Adds the flags that depend on the model.
    pub fn into_reader(self, args: &Args, model: &Model) -> Result<Reader, Problem> {
        let mut flags = self.flags;
        for (token, bias) in &args.sampling.logit_bias {
            let id = token.parse().ok().or_else(|| model.vocabulary().token_named(token));
            let unknown =
                || Problem::new(format!("the logit bias is for {token:?}, which is not one token"));
            flags.request = flags.request.logit_bias(id.ok_or_else(unknown)?, *bias);
        }
        Ok(Reader::new(model.tokenizer(), &args.runtime.model_name(), flags))
    }
}
