//! Compiles the Rust blocks of the README and the manual, as doctests. `tests/core/manual.rs`
//! checks that every page is listed here.

macro_rules! pages {
    ($($name:ident: $path:literal,)*) => {
        $(
            #[doc = include_str!(concat!("../", $path))]
            mod $name {}
        )*
    };
}

pages! {
    readme: "README.md",
    architecture: "docs/architecture.md",
    batches: "docs/batches.md",
    budgets: "docs/budgets.md",
    choices: "docs/choices.md",
    cli: "docs/cli.md",
    convert: "docs/convert.md",
    development: "docs/development.md",
    diff: "docs/diff.md",
    eval: "docs/eval.md",
    explain: "docs/explain.md",
    extraction: "docs/extraction.md",
    gbnf: "docs/gbnf.md",
    generating: "docs/generating.md",
    getting_started: "docs/getting-started.md",
    json_schema: "docs/json-schema.md",
    limits: "docs/limits.md",
    logits_processors: "docs/logits-processors.md",
    migrating: "docs/migrating.md",
    models: "docs/models.md",
    own_loop: "docs/own-loop.md",
    performance: "docs/performance.md",
    playground: "docs/playground.md",
    pydantic: "docs/pydantic.md",
    python: "docs/python.md",
    python_dialects: "docs/python-dialects.md",
    quotes: "docs/quotes.md",
    reasoning: "docs/reasoning.md",
    server: "docs/server.md",
    structural_tags: "docs/structural-tags.md",
    testing: "docs/testing.md",
    tool_formats: "docs/tool-formats.md",
    tools: "docs/tools.md",
    transformers: "docs/transformers.md",
    typed: "docs/typed.md",
    vllm: "docs/vllm.md",
}
