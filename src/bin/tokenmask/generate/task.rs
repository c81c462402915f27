//! From flags and files to a request.

use std::path::Path;

use tokenmask::llama::{Model, Request, Sampling};
use tokenmask::{Grammar, Reasoning, ToolChoice, ToolFormat, Tools, Vocabulary, Warning};

use super::args::{Args, set};
use super::exact;
use crate::input::Source;
use crate::report::{Failure, Problem};

/// All of a request but its prompt. A line of a batch file may change some of it.
#[derive(Clone)]
pub struct Task {
    pub grammar: Option<Grammar>,
    pub tools: Option<Tools>,
    pub system: Option<String>,
    pub max_tokens: Option<usize>,
    /// `None` where the graph's own settings hold.
    pub sampling: Option<Sampling>,
    tool_format: Option<ToolFormat>,
}

impl Task {
    /// Reads every file that the flags name, so that a fault shows before the model is loaded.
    pub fn read(args: &Args) -> Result<Self, Failure> {
        let output = &args.output;
        let grammar = match &output.grammar {
            Some(path) => Some(args.grammar_options.load(path)?.grammar),
            None if output.choice.is_empty() => None,
            None => Some(Grammar::choice(&output.choice)?),
        };
        let tools = output.tools.as_deref().map(|path| {
            let source = Source::read(path)?;
            source.json(&args.grammar_options.compile.limits())?;
            read_tools(&source, args)
        });
        Ok(Self {
            grammar,
            tools: tools.transpose()?,
            system: args.system.clone(),
            max_tokens: output.max_tokens,
            sampling: (!args.runtime.backend_sampling).then(|| args.sampling.settings()),
            tool_format: output
                .tool_format
                .as_deref()
                .map(|name| read_format(name, args))
                .transpose()?,
        })
    }

    pub fn request(self, prompt: Request, args: &Args, model: &Model) -> Result<Request, Problem> {
        let output = &args.output;
        let has_tool_flags =
            output.tool_choice.is_some() || output.tool_format.is_some() || output.single_call;
        if has_tool_flags && self.tools.is_none() && args.batch.is_none() {
            return Err(Problem::new(
                "--tool-choice, --tool-format and --single-call need --tools",
            ));
        }
        let grammar = match (self.grammar, &output.trigger) {
            (Some(grammar), Some(trigger)) => Some(grammar.lazy(trigger, model.vocabulary())?),
            (None, Some(_)) => return Err(Problem::new("--trigger needs a grammar")),
            (grammar, None) => grammar,
        };
        let tools = self.tools.map(|tools| {
            let tools = set(tools, output.tool_choice.as_deref().map(choice), Tools::choice);
            set(tools, output.single_call.then_some(false), Tools::parallel)
        });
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
            _ => (output.reasoning || output.reasoning_budget.is_some()).then(Reasoning::think),
        };

        let mut request = prompt
            .steer(!output.no_steer)
            .heal(!output.no_heal)
            .fast_forward(!output.no_fast_forward)
            .explain(args.explain)
            .grammar_options(args.grammar_options.compile.builder()?)
            .engine(args.grammar_options.compile.engine());
        request = set(request, self.system, Request::system);
        request = set(request, grammar.as_ref(), Request::grammar);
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
    let tools = exact::tools(&source.text).map_err(|error| Problem::from_error(source, &error))?;
    for warning in tool_warnings(&tools, args)? {
        Problem::in_source(source, warning.place(), warning.message()).show_warning();
    }
    Ok(tools)
}

/// These don't depend on the model. An error may, so that is left for the request to report.
pub fn tool_warnings(tools: &Tools, args: &Args) -> Result<Vec<Warning>, Problem> {
    let builder = args.grammar_options.compile.builder()?;
    let grammar = builder.tools(tools, &ToolFormat::hermes(), &Vocabulary::bytes());
    Ok(grammar.map(|grammar| grammar.warnings().to_vec()).unwrap_or_default())
}

fn choice(word: &str) -> ToolChoice {
    match word {
        "auto" => ToolChoice::Auto,
        "required" => ToolChoice::Required,
        "none" => ToolChoice::None,
        name => ToolChoice::Named(name.into()),
    }
}

fn read_format(name: &str, args: &Args) -> Result<ToolFormat, Problem> {
    if let Some(format) = ToolFormat::named(name) {
        return Ok(format);
    }
    let built_in = format!("the built-in formats are {}", ToolFormat::NAMES.join(", "));
    let source = Source::read(Path::new(name)).map_err(|problem| problem.with_hint(built_in))?;
    let json = source.json(&args.grammar_options.compile.limits())?;
    serde_json::from_value(json).map_err(|error| Problem::in_source(&source, None, error))
}
