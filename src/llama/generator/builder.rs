//! The settings that a context is made with.

use std::sync::Arc;

use llama_cpp_2::sampling::LlamaSampler;

use super::context::{CacheSettings, Context, MAX_SEQUENCES, Shape};
use super::samplers::graph_samplers;
use super::{CacheType, Generator};
use crate::error::{Error, ErrorKind, Result};
use crate::llama::Model;
use crate::llama::architecture::check_writes_text;
use crate::llama::interop::BackendMask;
use crate::llama::scheduler::{Costs, Overlap};
use crate::sampling::Sampling;
use crate::turn::Memory;

const DEFAULT_CONTEXT_SIZE: usize = 4096;

const DEFAULT_CHECKPOINT_BYTES: usize = 1 << 30;

/// ggml's own bound, past which it aborts.
const MAX_THREADS: usize = 512;

/// llama.cpp fills in a table of this length before it finds out that the cache won't fit.
const MAX_CONTEXT_SIZE: usize = 1 << 24;

/// Makes a [`Generator`] with options.
#[derive(Clone, Debug)]
#[must_use]
pub struct GeneratorBuilder {
    model: Model,
    context_size: Option<usize>,
    batch_size: usize,
    parallel: usize,
    threads: Option<usize>,
    cache: CacheSettings,
    overlap: Option<bool>,
    backend_sampling: Option<Sampling>,
}

impl GeneratorBuilder {
    pub(super) fn new(model: &Model) -> Self {
        Self {
            model: model.clone(),
            context_size: None,
            batch_size: 512,
            parallel: 1,
            threads: None,
            cache: CacheSettings {
                keys: CacheType::default(),
                values: CacheType::default(),
                swa_full: false,
                checkpoint_bytes: DEFAULT_CHECKPOINT_BYTES,
            },
            overlap: None,
            backend_sampling: None,
        }
    }

    /// The tokens that each request may take, prompt and output together. Default: 4,096, or what
    /// the model was trained on if that is less.
    pub fn context_size(self, tokens: usize) -> Self {
        Self { context_size: Some(tokens), ..self }
    }

    /// The most tokens in one decode. A longer prompt takes several. Default: 512.
    pub fn batch_size(self, tokens: usize) -> Self {
        Self { batch_size: tokens, ..self }
    }

    /// How many requests of a [`Batch`](crate::llama::Batch) or a [`Scheduler`](crate::llama::Scheduler) decode
    /// together. Each takes a context's worth of memory. Default: 1.
    pub fn parallel(self, requests: usize) -> Self {
        Self { parallel: requests, ..self }
    }

    /// llama.cpp's CPU threads. Default: half of the logical CPUs.
    pub fn threads(self, threads: usize) -> Self {
        Self { threads: Some(threads), ..self }
    }

    /// How the cache stores the attention's keys. A smaller type saves memory, and changes the logits a little.
    /// Default: [`CacheType::F16`].
    pub fn cache_type_k(self, keys: CacheType) -> Self {
        Self { cache: CacheSettings { keys, ..self.cache }, ..self }
    }

    /// The same as [`cache_type_k`](Self::cache_type_k), for the attention's values.
    pub fn cache_type_v(self, values: CacheType) -> Self {
        Self { cache: CacheSettings { values, ..self.cache }, ..self }
    }

    /// Whether the layers with a sliding window get a cache for the whole context. That takes more memory, and lets
    /// more prompts be reused with no checkpoint. Default: they get a window for each request, and 512 tokens more.
    pub fn swa_full(self, swa_full: bool) -> Self {
        Self { cache: CacheSettings { swa_full, ..self.cache }, ..self }
    }

    /// The most bytes that checkpoints may take together. Those are copies of a recurrent state or a sliding window,
    /// from which such a model can reuse a prompt or go back. With 0 there are none. Default: 1 GiB.
    pub fn checkpoint_limit(self, bytes: usize) -> Self {
        Self { cache: CacheSettings { checkpoint_bytes: bytes, ..self.cache }, ..self }
    }

    /// Whether other threads may work while llama.cpp decodes. They make the next requests of a batch
    /// ready, prepare the grammar during the prompt, and compute slow masks. Default: if llama.cpp's threads leave a CPU free.
    pub fn overlap(self, overlap: bool) -> Self {
        Self { overlap: Some(overlap), ..self }
    }

    /// Masks and samples inside llama.cpp's graph, so that the logits stay on the device.
    ///
    /// llama.cpp fixes the samplers when it makes the context. So these settings serve every
    /// request, and the seed starts one series of draws for them all. Penalties and
    /// [`Request::explain`](super::Request::explain) need the host. So do XTC and Mirostat, and
    /// if the model's file recommends one of these samplers, it is left out.
    pub fn backend_sampling(self, sampling: Sampling) -> Self {
        Self { backend_sampling: Some(sampling), ..self }
    }

    /// Makes the context.
    ///
    /// # Errors
    ///
    /// [`ErrorKind::InvalidArgument`] for a setting out of range, and [`ErrorKind::Model`] for an
    /// embedding, diffusion or encoder-decoder model, or if llama.cpp fails, as it does when memory
    /// is short or the model can't have a cache of the type given.
    pub fn build(self) -> Result<Generator> {
        if !self.model.has_weights {
            return Err(Error::new(ErrorKind::Model, "the model was loaded without its weights"));
        }
        check_writes_text(&self.model.llama)?;
        let cpus = std::thread::available_parallelism().map_or(1, usize::from);
        let threads = self.threads.unwrap_or((cpus / 2).clamp(1, MAX_THREADS));
        let trained = self.model.llama.n_ctx_train() as usize;
        let context_size = self.context_size.unwrap_or(trained.clamp(1, DEFAULT_CONTEXT_SIZE));
        let slots = within("the number of parallel requests", self.parallel, MAX_SEQUENCES)?;
        let shape = Shape {
            slots,
            slot_size: within("the context size", context_size, MAX_CONTEXT_SIZE / self.parallel)?,
            batch_size: within("the batch size", self.batch_size, MAX_CONTEXT_SIZE)?.max(slots),
            threads: within("the number of threads", threads, MAX_THREADS)? as i32,
            cache: self.cache,
        };

        let (mut chains, mut backend_masks) = (Vec::new(), Vec::new());
        if let Some(sampling) = &self.backend_sampling {
            for slot in 0..slots {
                let (mask, input) = BackendMask::new();
                let samplers = graph_samplers(sampling, &self.model, slot)?;
                chains.push(LlamaSampler::chain_simple([mask].into_iter().chain(samplers)));
                backend_masks.push(input);
            }
        }
        Ok(Generator {
            context: Context::new(Arc::clone(&self.model.llama), &shape, chains)?,
            overlap: Overlap::new(self.overlap.unwrap_or(threads < cpus)),
            memory: Memory::default(),
            costs: Costs::USUAL,
            threads,
            model: self.model,
            context_size,
            backend_masks,
        })
    }
}

fn within(what: &str, value: usize, max: usize) -> Result<u32> {
    if (1..=max).contains(&value) {
        return Ok(value as u32);
    }
    Err(Error::new(
        ErrorKind::InvalidArgument,
        format!("{what} is {value}, but must be from 1 to {max}"),
    ))
}
