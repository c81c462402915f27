//! Fills the masks of many sequences at once.

use std::sync::{Mutex, PoisonError};
use std::thread;
use std::time::{Duration, Instant};

use super::Matcher;
use crate::error::{Error, ErrorKind, Result};

/// A cached mask takes microseconds, and starting a thread takes tens of them. So the caller works
/// alone until the rows that are left look like taking this long.
const WORTH_A_THREAD: Duration = Duration::from_micros(200);

impl Matcher {
    /// Writes one row of `buffer` for each matcher, as [`fill_mask`](Self::fill_mask) does, on up
    /// to `threads` threads, the caller's included. Rows are `row_words` words apart, and those
    /// past the last matcher are left as they are.
    ///
    /// It gives each row's outcome. A row that fails is cleared, and doesn't affect the others.
    ///
    /// ```
    /// use tokenmask::{Grammar, Matcher, Vocabulary};
    ///
    /// let vocabulary = Vocabulary::builder(["a", "b", "</s>"]).end_tokens([2]).build()?;
    /// let matcher = |pattern| Matcher::new(&vocabulary, &Grammar::regex(pattern)?);
    /// let (mut matchers, mut buffer) = ([matcher("a")?, matcher("b*")?], [0; 2]);
    /// let rows = Matcher::fill_masks(&mut matchers, &mut buffer, 1, 4)?;
    /// assert!(rows.iter().all(Result::is_ok));
    /// assert_eq!(buffer, [0b001, 0b110]);
    /// # Ok::<(), tokenmask::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// [`ErrorKind::InvalidArgument`] if the buffer lacks a row for some matcher.
    pub fn fill_masks<'a>(
        matchers: impl IntoIterator<Item = &'a mut Matcher>,
        buffer: &mut [u32],
        row_words: usize,
        threads: usize,
    ) -> Result<Vec<Result<()>>> {
        let matchers: Vec<_> = matchers.into_iter().collect();
        let rows = matchers.len();
        if buffer.len().checked_div(row_words).is_none_or(|available| available < rows) {
            let message = format!("{} words are not {rows} rows of {row_words}", buffer.len());
            return Err(Error::new(ErrorKind::InvalidArgument, message));
        }

        let mut outcomes = vec![Ok(()); rows];
        let queue =
            Mutex::new(matchers.into_iter().zip(buffer.chunks_mut(row_words)).zip(&mut outcomes));
        let fill_next = || {
            let next = queue.lock().unwrap_or_else(PoisonError::into_inner).next();
            next.map(|((matcher, row), outcome)| *outcome = matcher.fill_mask(row)).is_some()
        };
        let (start, mut done) = (Instant::now(), 0);
        while fill_next() {
            done += 1;
            let left = rows - done;
            if threads > 1
                && left > 1
                && start.elapsed().mul_f64(left as f64 / done as f64) > WORTH_A_THREAD
            {
                thread::scope(|scope| {
                    for _ in 1..threads.min(left) {
                        // If no thread can be had, the others take its rows.
                        let _ = thread::Builder::new().spawn_scoped(scope, || while fill_next() {});
                    }
                    while fill_next() {}
                });
            }
        }
        Ok(outcomes)
    }
}

#[cfg(test)]
mod tests {
    use crate::{ErrorKind, Grammar, Matcher, Vocabulary};

    #[test]
    fn rows_equal_single_masks_and_a_failure_stays_in_its_row() {
        let tokens = (0..20_000).map(|number| number.to_string()).chain(["</s>".into()]);
        let vocabulary = Vocabulary::builder(tokens).end_tokens([20_000]).build().unwrap();
        let patterns =
            (0..64).map(|row| if row == 40 { "x".into() } else { format!("[0-9]*{row}[0-4]") });
        let grammars: Vec<_> =
            patterns.map(|pattern: String| Grammar::regex(&pattern).unwrap()).collect();
        let matchers = |vocabulary: &Vocabulary| -> Vec<_> {
            grammars.iter().map(|grammar| Matcher::new(vocabulary, grammar).unwrap()).collect()
        };

        let row_words = vocabulary.len().div_ceil(32) + 3;
        for threads in [0, 1, 4] {
            let mut buffer = vec![!0; row_words * 65];
            let cold = vocabulary.with_cache_limit(vocabulary.cache_limit());
            let outcomes =
                Matcher::fill_masks(&mut matchers(&cold), &mut buffer, row_words, threads).unwrap();
            let failed: Vec<_> = (0..64).filter(|&row| outcomes[row].is_err()).collect();
            assert_eq!(failed, [40]);
            for (mut matcher, row) in
                matchers(&vocabulary).into_iter().zip(buffer.chunks(row_words))
            {
                let mut expected =
                    matcher.compute_mask().map_or(Vec::new(), |mask| mask.words().to_vec());
                expected.resize(row_words, 0);
                assert_eq!(row, expected);
            }
            assert!(buffer[row_words * 64..].iter().all(|&word| word == !0));
        }
        for row_words in [0, 1000] {
            let error =
                Matcher::fill_masks(&mut matchers(&vocabulary), &mut [0; 999], row_words, 1)
                    .unwrap_err();
            assert_eq!(error.kind(), ErrorKind::InvalidArgument);
        }
    }
}
