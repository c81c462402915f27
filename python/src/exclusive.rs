//! Objects that take one call at a time.

use std::sync::{Mutex, MutexGuard, TryLockError};

use tokenmask::ErrorKind;

use crate::errors::{Failure, Result, invalid};

/// It never waits, since the holder may be this thread, in a tokenizer's callback or a batch.
pub(crate) fn lock<'a, T>(object: &'a Mutex<T>, name: &str) -> Result<MutexGuard<'a, T>> {
    object.try_lock().map_err(|error| match error {
        TryLockError::WouldBlock => {
            invalid(format!("the {name} is already in use; give each sequence a copy of its own"))
        }
        TryLockError::Poisoned(_) => Failure::Own(
            ErrorKind::Internal,
            format!("an earlier fault has left the {name} in an unknown state"),
        ),
    })
}
