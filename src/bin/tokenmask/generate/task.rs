//! From flags and files to a request.

use std::sync::Arc;

use serde_json::Value;
use tokenmask::llama::{Model, Request, Sampling};
use tokenmask::{Grammar, Reasoning, ToolFormat, Tools, Vocabulary, Warning};

use super::args::Args;
use super::show::Shape;
use crate::input::Source;
use crate::report::{Failure, Problem};
use crate::runtime::set;

/// All of a request but its prompt. A line of a batch file may change some of it.
#[derive(Clone)]
pub struct Task {
    pub grammar: Option<Grammar>,
    /// What the grammar was compiled from, if that is a JSON Schema.
    pub schema: Option<Arc<Value>>,
    pub tools: Option<Tools>,
    pub system: Option<String>,
    pub max_tokens: Option<usize>,
    pub prefill: bool,
    pub stops: Vec<String>,
    /// Of two with the same name, the later holds.
    pub variables: Vec<(String, Value)>,
    /// `None` where the graph's own settings hold.
    pub sampling: Option<Sampling>,
    /// Each token is an id or a text. Of two biases for one token, the later holds.
    pub logit_bias: Vec<(String, f32)>,
    tool_format: Option<ToolFormat>,
}

impl Task {
    /// Reads every file that the flags name, so that a fault shows before the model is loaded.
    pub fn read(args: &Args) -> Result<Self, Failure> {
        let output = &args.output;
        let (grammar, schema) = match &output.grammar {
            Some(path) => {
                let loaded = args.grammar_options.load(path)?;
                let limits = args.grammar_options.compile.limits();
                let schema = loaded
                    .is_schema
                    .then(|| loaded.source.json(&limits).map(Value::from))
                    .transpose()?;
                (Some(loaded.grammar), schema.map(Arc::new))
            }
            None if output.choice.is_empty() || output.probabilities => (None, None),
            None => (Some(Grammar::choice(&output.choice)?), None),
        };
        let tools = args.calls.tools.as_deref().map(|path| {
            let source = Source::read(path)?;
            read_tools(&source, args)
        });
        Ok(Self {
            grammar,
            schema,
            tools: tools.transpose()?,
            system: args.system.clone(),
            max_tokens: output.max_tokens,
            sampling: (!args.decoding.backend_sampling).then(|| args.sampling.settings()),
            prefill: args.prefill.is_some(),
            logit_bias: args.sampling.logit_bias.clone(),
            stops: output.stop.clone(),
            variables: args.variables.clone(),
            tool_format: args.calls.format(&args.grammar_options.compile.limits())?,
        })
    }

    /// The warnings of its grammar and its tools, which were shown when those were read.
    pub fn shown_warnings(&self, args: &Args) -> Result<Vec<Warning>, Problem> {
        let Some(tools) = &self.tools else { return Ok(Vec::new()) };
        let of_grammar = self.grammar.iter().flat_map(Grammar::warnings).cloned();
        Ok(tool_warnings(tools, args)?.into_iter().chain(of_grammar).collect())
    }

    pub fn shape(&self, args: &Args) -> Shape {
        let is_json = self.schema.is_some() && args.output.trigger.is_none();
        Shape { has_tools: self.tools.is_some(), is_json }
    }

    pub fn request(self, prompt: Request, args: &Args, model: &Model) -> Result<Request, Problem> {
        let output = &args.output;
        args.calls.check_has_tools(self.tools.is_some() || args.batch.is_some())?;
        let grammar = match (self.grammar, &output.trigger) {
            (Some(grammar), Some(trigger)) => Some(grammar.lazy(trigger, model.vocabulary())?),
            (None, Some(_)) => return Err(Problem::new("--trigger needs a grammar")),
            (grammar, None) => grammar,
        };
        let tools = self.tools.map(|tools| args.calls.apply(tools));
        if tools.is_some() && self.tool_format.is_none() {
            model.tool_format().map_err(|error| {
                let hint = error
                    .hint()
                    .map(|hint| format!("{hint}; see --tool-format and --chat-template"));
                set(Problem::from(error), hint, Problem::with_hint)
            })?;
        }
        let reasoning = match &output.reasoning_markers[..] {
            [open, close] => Some(Reasoning::new(open, close)),
            _ => (output.reasoning || output.reasoning_budget.is_some())
                .then(|| model.reasoning().unwrap_or_else(Reasoning::think)),
        };

        let mut request = prompt
            .prefill(self.prefill)
            .steer(!output.no_steer)
            .heal(!output.no_heal)
            .fast_forward(!output.no_fast_forward)
            .explain(args.explain)
            .grammar_options(args.grammar_options.compile.builder()?)
            .engine(args.grammar_options.compile.engine());
        request = self.stops.into_iter().fold(request, Request::stop);
        for (token, bias) in self.logit_bias {
            let id = token.parse().ok().or_else(|| model.vocabulary().token_named(&token));
            let unknown =
                || Problem::new(format!("the logit bias is for {token:?}, which is not one token"));
            request = request.logit_bias(id.ok_or_else(unknown)?, bias);
        }
        for (name, value) in self.variables {
            request = request.template_variable(&name, value);
        }
        request = set(request, self.system, Request::system);
        request = set(request, grammar.as_ref(), Request::grammar);
        if output.show_schema {
            request = set(request, self.schema.as_deref(), Request::show_schema);
        }
        request = set(request, tools.as_ref(), Request::tools);
        request = set(request, self.tool_format, Request::tool_format);
        request = set(request, reasoning, Request::reasoning);
        request = set(request, output.reasoning_budget, Request::reasoning_budget);
        request = set(request, self.max_tokens, Request::max_tokens);
        Ok(set(request, self.sampling, Request::sampling))
    }
}

/// Reads the tools in a file of valid JSON, and shows the warnings of their schemas.
pub fn read_tools(source: &Source, args: &Args) -> Result<Tools, Problem> {
    let json = source.json(&args.grammar_options.compile.limits())?;
    let tools = Tools::try_from(&json).map_err(|error| Problem::from_error(source, &error))?;
    for warning in tool_warnings(&tools, args)? {
        Problem::in_source(source, warning.place(), warning.message()).show_warning();
    }
    Ok(tools)
}

/// These don't depend on the model. An error may, so that is left for the request to report.
pub fn tool_warnings(tools: &Tools, args: &Args) -> Result<Vec<Warning>, Problem> {
    let builder = args.grammar_options.compile.builder()?;
    let grammar = builder.tools(tools, &ToolFormat::hermes(), &Vocabulary::bytes());
    Ok(grammar.as_ref().map_or(tools.warnings(), Grammar::warnings).to_vec())
}
