//! Constrained generation on llama.cpp (feature `llama`).
//!
//! ```no_run
//! use tokenmask::Grammar;
//! use tokenmask::llama::{Generator, Model};
//!
//! let model = Model::load("model.gguf")?;
//! let grammar = Grammar::regex("[0-9]{4}")?;
//! let year = Generator::new(&model)?.prompt("When did WWII end?").grammar(&grammar).generate()?;
//! println!("{}", year.text);
//! # Ok::<(), tokenmask::Error>(())
//! ```
//!
//! For a decode loop of your own, see [`interop`].

mod architecture;
mod file_kind;
mod generator;
mod gguf;
mod instructions;
pub mod interop;
mod log;
mod model;
mod preflight;
mod scheduler;
mod template;
mod tokenizer;

pub use generator::{CacheType, Generator, GeneratorBuilder};
pub use instructions::unused_instructions;
pub use log::show_log;
pub use model::{Model, ModelBuilder};
pub use scheduler::{Batch, Scheduler};

pub use crate::chat::Message;
pub use crate::sampling::Sampling;
pub use crate::turn::{
    Decision, Draft, Event, Finish, Generation, Question, Request, ScoredChoice, ScoredToken, Step,
    Timings,
};
