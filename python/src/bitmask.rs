//! Fills the masks of a batch, and applies them to logits.

use pyo3::exceptions::PyBaseException;
use pyo3::prelude::*;
use tokenmask::TokenMask;

use crate::errors::{Failure, Result, detached, invalid};
use crate::matcher::Matcher;
use crate::matrix::{self, Matrix, Plain};
use crate::numbers::{Natural, Naturals};
use crate::turn::Turn;

/// The rows that failed, with their exceptions.
type Failures = Vec<(usize, Py<PyBaseException>)>;

/// Each row's outcome.
type Outcomes = Vec<tokenmask::Result<()>>;

/// Fills one of `rows` for each matcher.
#[pyfunction]
pub(crate) fn fill_masks(
    matchers: Vec<Py<Matcher>>,
    bitmask: &Bound<'_, PyAny>,
    rows: Naturals<usize>,
    threads: Natural<usize>,
) -> Result<Failures> {
    with_rows(bitmask, &rows.0, matchers.len(), |bitmask| {
        let mut locks = matchers.iter().map(|it| it.get().lock()).collect::<Result<Vec<_>>>()?;
        fill(locks.iter_mut().map(|lock| &mut **lock).collect(), bitmask, &rows.0, threads.0)
    })
}

/// The same for turns that have a grammar, and nothing before their answer.
#[pyfunction]
pub(crate) fn fill_answer_masks(
    turns: Vec<Py<Turn>>,
    bitmask: &Bound<'_, PyAny>,
    rows: Naturals<usize>,
    threads: Natural<usize>,
) -> Result<Failures> {
    with_rows(bitmask, &rows.0, turns.len(), |bitmask| {
        let mut locks = turns.iter().map(|it| it.get().lock()).collect::<Result<Vec<_>>>()?;
        let matchers: Option<_> = locks.iter_mut().map(|turn| turn.answer_matcher()).collect();
        fill(matchers.ok_or_else(|| invalid("a turn has no grammar"))?, bitmask, &rows.0, threads.0)
    })
}

/// Checks that the bitmask has `rows`, one for each of `count` matchers, and then runs `work`.
fn with_rows(
    bitmask: &Bound<'_, PyAny>,
    rows: &[usize],
    count: usize,
    work: impl FnOnce(&mut Matrix<u32>) -> Result<Outcomes> + Send,
) -> Result<Failures> {
    let (py, mut bitmask) = (bitmask.py(), Matrix::bitmask(bitmask)?);
    if rows.len() != count {
        return Err(invalid(format!("{} rows for {count} matchers", rows.len())));
    }
    let mut is_taken = vec![false; bitmask.rows()];
    for &row in rows {
        bitmask.row_mut(row)?;
        if std::mem::replace(&mut is_taken[row], true) {
            return Err(invalid(format!("row {row} is given to two matchers")));
        }
    }
    let outcomes = detached(py, || work(&mut bitmask))?;
    let failures = rows.iter().zip(outcomes).filter_map(|(&row, outcome)| {
        Some((row, PyErr::from(Failure::from(outcome.err()?)).into_value(py)))
    });
    Ok(failures.collect())
}

fn fill(
    matchers: Vec<&mut tokenmask::Matcher>,
    bitmask: &mut Matrix<u32>,
    rows: &[usize],
    threads: usize,
) -> Result<Outcomes> {
    let width = bitmask.width();
    if rows.iter().copied().eq(0..rows.len())
        && let Some(words) = bitmask.packed_mut(rows.len())?
    {
        return Ok(tokenmask::Matcher::fill_masks(matchers, words, width, threads)?);
    }
    let mut words = vec![0; rows.len() * width];
    let outcomes = tokenmask::Matcher::fill_masks(matchers, &mut words, width, threads)?;
    for (&row, words) in rows.iter().zip(words.chunks(width)) {
        bitmask.row_mut(row)?.copy_from_slice(words);
    }
    Ok(outcomes)
}

/// The buffer protocol has no code for bfloat16, so such logits come as int16, with a flag.
#[pyfunction]
pub(crate) fn apply_masks(
    py: Python<'_>,
    logits: &Bound<'_, PyAny>,
    bitmask: &Bound<'_, PyAny>,
    rows: Option<Naturals<usize>>,
    is_bfloat16: bool,
) -> Result<()> {
    let (bitmask, rows) = (Matrix::bitmask(bitmask)?, rows.map(|rows| rows.0));
    match matrix::open(logits, "logits")? {
        (buffer, b'f') => {
            apply(py, Matrix::new(buffer, "logits")?, &bitmask, rows, TokenMask::apply_words)
        }
        (buffer, b'e') => {
            apply(py, Matrix::new(buffer, "logits")?, &bitmask, rows, TokenMask::apply_words_f16)
        }
        (buffer, b'h') if is_bfloat16 => {
            apply(py, Matrix::new(buffer, "logits")?, &bitmask, rows, TokenMask::apply_words_bf16)
        }
        _ => Err(invalid("the logits must be float32, float16 or bfloat16")),
    }
}

fn apply<T: Plain + Send>(
    py: Python<'_>,
    mut logits: Matrix<T>,
    bitmask: &Matrix<u32>,
    rows: Option<Vec<usize>>,
    kernel: fn(&[u32], &mut [T]),
) -> Result<()> {
    let (written, read) = (logits.span(), bitmask.span());
    if written.start < read.end && read.start < written.end {
        return Err(invalid("the logits and the bitmask share memory"));
    }
    let rows = rows.unwrap_or_else(|| (0..logits.rows()).collect());
    // An error must come before any row has changed.
    for &row in &rows {
        bitmask.row(row).and(logits.row_mut(row))?;
    }
    detached(py, || {
        for row in rows {
            kernel(bitmask.row(row)?, logits.row_mut(row)?);
        }
        Ok(())
    })
}
