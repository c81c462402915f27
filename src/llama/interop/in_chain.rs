//! The mask as a real `LlamaSampler`, for a chain that the user builds.

use std::ffi::CStr;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};

use llama_cpp_2::sampling::LlamaSampler;
use llama_cpp_2::token::LlamaToken;
use llama_cpp_2::token::data::LlamaTokenData;
use llama_cpp_sys_2::llama_sampler_i;

use super::candidates::refuse_candidates;
use super::custom::{Custom, host_interface, into_sampler};
use crate::error::{Error, ErrorKind, Result};
use crate::matcher::Matcher;
use crate::sampling::nothing_to_sample;
use crate::vocab::TokenId;

/// Makes a sampler to put in place of `LlamaSampler::grammar`, at the head of a chain.
///
/// A sampler can't return an error. After one, it allows only end tokens until it is reset, so
/// call [`MaskHandle::check`] after each `sample`, before using the token.
///
/// ```no_run
/// # use tokenmask::llama::interop::{mask_sampler, llama_cpp_2};
/// # use llama_cpp_2::{context::LlamaContext, sampling::LlamaSampler};
/// # fn step(matcher: tokenmask::Matcher, context: &LlamaContext) -> tokenmask::Result<()> {
/// let (mask, handle) = mask_sampler(matcher);
/// let mut chain = LlamaSampler::chain_simple([mask, LlamaSampler::dist(42)]);
/// let token = chain.sample(context, -1); // accepts the token too
/// handle.check()?;
/// # Ok(()) }
/// ```
pub fn mask_sampler(matcher: Matcher) -> (LlamaSampler, MaskHandle) {
    let state = Arc::new(Mutex::new(State { matcher, error: None, last: Last::Nothing }));
    let handle = MaskHandle { original: Arc::clone(&state), clones: Arc::default() };
    (into_sampler(InChain { state, clones: Arc::clone(&handle.clones) }), handle)
}

/// Reaches into a [`mask_sampler`] after a chain has taken it.
#[derive(Clone, Debug)]
pub struct MaskHandle {
    original: Arc<Mutex<State>>,
    clones: Clones,
}

type Clones = Arc<Mutex<Vec<Weak<Mutex<State>>>>>;

#[derive(Clone, Debug)]
struct State {
    matcher: Matcher,
    error: Option<Error>,
    last: Last,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Last {
    Nothing,
    Applied,
    /// The token that was accepted straight after an `apply`.
    Sampled(i32),
}

struct InChain {
    state: Arc<Mutex<State>>,
    clones: Clones,
}

impl MaskHandle {
    /// Gives the error, if there was one since the last reset, of the sampler or of any clone of
    /// it that is still alive. Clones are independent in all else.
    ///
    /// # Errors
    ///
    /// [`ErrorKind::TokenRefused`] if a refused token was accepted, [`ErrorKind::InvalidArgument`]
    /// if a sampled token was accepted a second time, [`ErrorKind::Sampling`] if no allowed token
    /// had a usable logit, and those of [`Matcher::compute_mask`].
    pub fn check(&self) -> Result<()> {
        let clones: Vec<_> = lock(&self.clones).iter().filter_map(Weak::upgrade).collect();
        let mut states = [&self.original].into_iter().chain(&clones);
        states.find_map(|state| lock(state).error.clone()).map_or(Ok(()), Err)
    }

    /// Lends out the original sampler's matcher, to read it, set a budget or fast-forward. The
    /// chain and this handle must not be used inside `visit`.
    pub fn with_matcher<T>(&self, visit: impl FnOnce(&mut Matcher) -> T) -> T {
        visit(&mut lock(&self.original).matcher)
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl State {
    /// Runs a step unless an earlier one failed, and keeps its error or panic.
    fn attempt(&mut self, step: impl FnOnce(&mut Matcher) -> Result<()>) {
        if self.error.is_none() {
            let outcome = catch_unwind(AssertUnwindSafe(|| step(&mut self.matcher)));
            let panicked = |_| Err(Error::new(ErrorKind::Internal, "the matcher panicked"));
            self.error = outcome.unwrap_or_else(panicked).err();
        }
    }
}

impl Custom for InChain {
    const NAME: &'static CStr = c"tokenmask";
    const INTERFACE: &'static llama_sampler_i = &host_interface::<Self>();

    fn apply(&mut self, candidates: &mut [LlamaTokenData]) {
        let mut state = lock(&self.state);
        state.last = Last::Applied;
        state.attempt(|matcher| {
            let usable = refuse_candidates(matcher.compute_mask()?, candidates);
            if usable { Ok(()) } else { Err(nothing_to_sample()) }
        });
        if state.error.is_some() {
            allow_only(state.matcher.vocabulary().end_tokens(), candidates);
        }
    }

    fn accept(&mut self, token: i32) {
        let mut state = lock(&self.state);
        // The grammar alone wouldn't notice: under `[a-z]+` it would count each letter twice.
        let repeated = state.last == Last::Sampled(token);
        state.last = if state.last == Last::Applied { Last::Sampled(token) } else { Last::Nothing };
        state.attempt(|matcher| {
            if repeated {
                let message = format!("token {token} was accepted twice");
                return Err(Error::new(ErrorKind::InvalidArgument, message).with_hint(
                    "`LlamaSampler::sample` accepts the token itself; drop the `accept`",
                ));
            }
            matcher.consume(token as TokenId)
        });
    }

    fn reset(&mut self) {
        let mut state = lock(&self.state);
        (state.error, state.last) = (None, Last::Nothing);
        state.attempt(|matcher| {
            matcher.reset();
            Ok(())
        });
    }
}

impl Clone for InChain {
    fn clone(&self) -> Self {
        let state = Arc::new(Mutex::new(lock(&self.state).clone()));
        let mut clones = lock(&self.clones);
        clones.retain(|clone| clone.strong_count() > 0);
        clones.push(Arc::downgrade(&state));
        Self { state, clones: Arc::clone(&self.clones) }
    }
}

/// Some logit must stay finite: with all at −∞, `greedy` and `dist` pick an arbitrary token.
fn allow_only(end_tokens: &[TokenId], candidates: &mut [LlamaTokenData]) {
    let is_end = |candidate: &LlamaTokenData| end_tokens.contains(&(candidate.id().0 as TokenId));
    if !candidates.iter().any(is_end)
        && let Some(first) = candidates.first_mut()
    {
        first.set_id(LlamaToken(end_tokens[0] as i32));
    }
    for candidate in candidates {
        candidate.set_logit(if is_end(candidate) { 0.0 } else { f32::NEG_INFINITY });
    }
}
