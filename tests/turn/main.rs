//! `Turn`, against a scripted model. Nothing here needs llama.cpp or a download.

mod branches;
mod choices;
mod drafts;
mod endings;
mod model;
mod parts;
mod prompts;
mod quotes;
mod values;
