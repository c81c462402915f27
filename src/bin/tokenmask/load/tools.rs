//! The flags about tools, and the loading of a list of them.

use std::path::{Path, PathBuf};

use tokenmask::{Limits, ToolChoice, ToolFormat, Tools, Vocabulary};

use crate::input::Source;
use crate::load::{GrammarArgs, Loaded};
use crate::report::Problem;

#[derive(clap::Args)]
#[command(next_help_heading = "Tools")]
pub struct ToolArgs {
    /// A JSON list of tools that the model may call; with a grammar, it calls them or answers
    #[arg(long, value_name = "FILE")]
    pub tools: Option<PathBuf>,
    /// auto, required, none, or a tool's name [default: the file's, or auto]
    #[arg(long, value_name = "CHOICE")]
    pub tool_choice: Option<String>,
    /// A built-in format's name, or a JSON file with one [default: the chat template's]
    #[arg(long, value_name = "FORMAT")]
    tool_format: Option<String>,
    /// Allow only one tool call
    #[arg(long)]
    pub single_call: bool,
}

/// The flags of the commands that test a grammar or a list of tools, and run no model.
#[derive(clap::Args)]
pub struct SubjectArgs {
    #[command(flatten)]
    pub options: GrammarArgs,
    #[command(flatten)]
    pub calls: ToolArgs,
    /// The Jinja chat template or tokenizer_config.json to take the tool format from
    #[arg(long, value_name = "FILE", requires = "tools", conflicts_with = "tool_format")]
    chat_template: Option<PathBuf>,
    /// A model, whose template gives the tool format; `check` also tests its vocabulary
    #[arg(long, value_name = "M.gguf")]
    pub model: Option<PathBuf>,
}

/// What such a command works on.
pub struct Subject {
    /// With tools, the format's markers are text in its grammar.
    pub loaded: Loaded,
    pub tools: Option<(Tools, ToolFormat)>,
    /// That of `--model`.
    pub vocabulary: Option<Vocabulary>,
}

impl ToolArgs {
    pub fn check_has_tools(&self, has_tools: bool) -> Result<(), Problem> {
        if !has_tools
            && (self.tool_choice.is_some() || self.tool_format.is_some() || self.single_call)
        {
            return Err(Problem::new(
                "--tool-choice, --tool-format and --single-call need --tools",
            ));
        }
        Ok(())
    }

    pub fn choice(&self) -> Option<ToolChoice> {
        Some(match self.tool_choice.as_deref()? {
            "auto" => ToolChoice::Auto,
            "required" => ToolChoice::Required,
            "none" => ToolChoice::None,
            name => ToolChoice::Named(name.into()),
        })
    }

    /// The format of `--tool-format`.
    pub fn format(&self, limits: &Limits) -> Result<Option<ToolFormat>, Problem> {
        self.tool_format.as_deref().map(|name| read_format(name, limits)).transpose()
    }
}

/// The built-in format of this name, or else the one in this file.
pub fn read_format(name: &str, limits: &Limits) -> Result<ToolFormat, Problem> {
    if let Some(format) = ToolFormat::named(name) {
        return Ok(format);
    }
    let built_in = format!("the built-in formats are {}", ToolFormat::NAMES.join(", "));
    let source = Source::read(Path::new(name)).map_err(|problem| problem.with_hint(built_in))?;
    source.json(limits)?.deserialize_as().map_err(|error| Problem::from_error(&source, &error))
}

impl SubjectArgs {
    /// Reads and compiles the grammar, the tools or both, and shows the warnings.
    pub fn load(&self, grammar: Option<&Path>) -> Result<Subject, Problem> {
        self.calls.check_has_tools(self.calls.tools.is_some())?;
        let answer = grammar.map(|path| self.options.load(path)).transpose()?;
        let model = self.model.as_deref().map(load_model).transpose()?;
        let vocabulary = model.as_ref().map(|(vocabulary, _)| vocabulary.clone());
        let Some(path) = &self.calls.tools else {
            let loaded =
                answer.ok_or_else(|| Problem::new("there is no grammar and no --tools"))?;
            return Ok(Subject { loaded, tools: None, vocabulary });
        };

        let limits = self.options.compile.limits();
        let source = Source::read(path)?;
        let problem = |error| Problem::from_error(&source, &error);
        let mut tools = Tools::try_from(&source.json(&limits)?).map_err(problem)?;
        tools = self.calls.choice().into_iter().fold(tools, Tools::choice);
        tools = if self.calls.single_call { tools.parallel(false) } else { tools };
        let format = match (self.calls.format(&limits)?, &self.chat_template, model) {
            (Some(format), ..) => format,
            (_, Some(path), _) => {
                let template = Source::read(path)?;
                let vocabulary = vocabulary.clone().unwrap_or_else(Vocabulary::bytes);
                ToolFormat::from_template(&template.text, &vocabulary)
                    .map_err(|error| Problem::from_error(&template, &error))?
            }
            (.., Some((_, format))) => format()?,
            _ => {
                Problem::new("no tool format is given, so `hermes` is used")
                    .with_hint("pass --chat-template, --model or --tool-format")
                    .show_warning();
                ToolFormat::hermes()
            }
        };
        if let Some(answer) = &answer {
            tools = tools.answer(&answer.grammar);
        }
        let builder = self.options.compile.builder()?;
        let grammar = builder.tools(&tools, &format, &Vocabulary::bytes()).map_err(problem)?;
        let shown = answer.as_ref().map_or(&[][..], |answer| answer.grammar.warnings());
        for warning in grammar.warnings().iter().filter(|warning| !shown.contains(warning)) {
            match format.warnings().contains(warning) {
                true => Problem::new(warning).show_warning(),
                false => {
                    Problem::in_source(&source, warning.place(), warning.message()).show_warning()
                }
            }
        }
        let loaded = Loaded { grammar, source, engine: self.options.compile.engine() };
        Ok(Subject { loaded, tools: Some((tools, format)), vocabulary })
    }

    /// For a command that has no other use for a model.
    pub fn check_model_is_used(&self) -> Result<(), Problem> {
        match (&self.model, &self.calls.tools) {
            (Some(_), None) => Err(Problem::new("--model needs --tools")),
            _ => Ok(()),
        }
    }
}

/// Finds a model's tool format, when that is asked for.
type FindFormat = Box<dyn FnOnce() -> tokenmask::Result<ToolFormat>>;

#[cfg(feature = "llama")]
fn load_model(path: &Path) -> Result<(Vocabulary, FindFormat), Problem> {
    let file = crate::load::runtime::model_file(path)?;
    let model = tokenmask::llama::Model::builder().vocabulary_only(true).load(file)?;
    Ok((model.vocabulary().clone(), Box::new(move || model.tool_format())))
}

#[cfg(not(feature = "llama"))]
fn load_model(_: &Path) -> Result<(Vocabulary, FindFormat), Problem> {
    Err(Problem::new("--model needs a build with the `llama` feature"))
}
