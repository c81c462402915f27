//! Fills the masks of many sequences at once.

use std::time::{Duration, Instant};

use super::Matcher;
use crate::error::{Error, ErrorKind, Result};
use crate::threads;

/// A cached mask takes microseconds. A thread takes tens of them to start, and must warm a cache of
/// its own. So the caller works alone until the rows that are left look like taking this long.
const WORTH_A_THREAD: Duration = Duration::from_micros(800);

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
        let mut rows = matchers.into_iter().zip(buffer.chunks_mut(row_words)).zip(&mut outcomes);
        let (start, mut done) = (Instant::now(), 0.0);
        let [mut spent, mut slowest] = [Duration::ZERO; 2];
        while let Some(row) = rows.next() {
            fill(row);
            done += 1.0;
            let before = std::mem::replace(&mut spent, start.elapsed());
            // One slow mask says nothing about the other rows, so the slowest doesn't count.
            slowest = slowest.max(spent - before);
            let to_come = (spent - slowest).mul_f64(rows.len() as f64 / done);
            if threads > 1 && rows.len() > 1 && to_come > WORTH_A_THREAD {
                fill_in_parallel(rows.by_ref().collect(), threads);
            }
        }
        Ok(outcomes)
    }
}

type Row<'a> = ((&'a mut Matcher, &'a mut [u32]), &'a mut Result<()>);

fn fill(((matcher, words), outcome): Row<'_>) {
    *outcome = matcher.fill_mask(words);
}

/// The matchers in one cache stay on one thread: two threads would drive each other out of it at
/// each call. Only a cache with far more than its share is split, and some of its matchers move.
fn fill_in_parallel(mut rows: Vec<Row<'_>>, threads: usize) {
    let threads = threads.min(rows.len());
    let most = rows.len().div_ceil(threads) * 3 / 2;
    rows.sort_by_key(|((matcher, _), _)| matcher.engines.cache_id());
    let mut jobs: Vec<Vec<Row<'_>>> = Vec::new();
    let mut last_cache = None;
    for row in rows {
        let cache = row.0.0.engines.cache_id();
        match jobs.last_mut() {
            Some(job) if cache.is_some() && cache == last_cache && job.len() < most => {
                job.push(row)
            }
            _ => jobs.push(vec![row]),
        }
        last_cache = cache;
    }
    threads::for_each(jobs, threads, |job| job.into_iter().for_each(fill));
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

    #[test]
    fn threads_fill_the_rows_of_matchers_that_share_a_cache() {
        let vocabulary = Vocabulary::bytes().with_cache_limit(1 << 20);
        let start = |row: u8| {
            let grammar = Grammar::regex(&format!(r"a\x{row:02x}")).unwrap();
            let mut matcher = Matcher::new(&vocabulary, &grammar).unwrap();
            matcher.consume(b'a'.into()).unwrap();
            matcher
        };
        let mut matchers: Vec<_> = (0..32).map(start).collect();
        for threads in [2, 3, 64] {
            let (mut buffer, mut outcomes) = ([[0; 9]; 32], vec![Ok(()); 32]);
            let rows = matchers.iter_mut().zip(buffer.iter_mut().map(|row| &mut row[..]));
            super::fill_in_parallel(rows.zip(&mut outcomes).collect(), threads);
            assert_eq!(buffer.map(|row| row[0]), std::array::from_fn(|row| 1 << row));
        }
    }
}
