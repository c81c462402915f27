//! The rows of an array that Python owns, as slices, through the buffer protocol.
//!
//! As in numpy's own loops, the GIL is released while a row is in use. It is up to the caller not to
//! touch the array from another thread meanwhile. Resizing or freeing it is not possible, since the
//! buffer is held.
#![allow(unsafe_code)]

use std::marker::PhantomData;
use std::ops::Range;

use pyo3::buffer::PyUntypedBuffer;
use pyo3::prelude::*;

use crate::errors::{Result, invalid};

/// A type for which every pattern of bits is a value.
pub(crate) trait Plain: Copy {}
impl Plain for u16 {}
impl Plain for u32 {}
impl Plain for f32 {}

/// An array of one or two dimensions, whose rows are each contiguous and aligned, and don't overlap.
pub(crate) struct Matrix<T> {
    buffer: PyUntypedBuffer,
    name: &'static str,
    rows: usize,
    width: usize,
    /// The bytes from one row to the next.
    stride: usize,
    item: PhantomData<T>,
}

/// An object's buffer, and the code of its items' type in Python's `struct` module.
pub(crate) fn open(object: &Bound<'_, PyAny>, name: &str) -> Result<(PyUntypedBuffer, u8)> {
    let buffer = PyUntypedBuffer::get(object)
        .map_err(|error| invalid(format!("the {name} must be an array or a tensor: {error}")))?;
    let native_order = if cfg!(target_endian = "little") { b'<' } else { b'>' };
    let code = match *buffer.format().to_bytes() {
        [code] => code,
        [order, code] if [b'@', b'=', native_order].contains(&order) => code,
        _ => 0,
    };
    Ok((buffer, code))
}

impl Matrix<u32> {
    pub(crate) fn bitmask(object: &Bound<'_, PyAny>) -> Result<Self> {
        match open(object, "bitmask")? {
            (buffer, b'i' | b'I' | b'l' | b'L') if buffer.item_size() == 4 => {
                Self::new(buffer, "bitmask")
            }
            _ => Err(invalid("the bitmask must be int32, as `allocate_token_bitmask` makes it")),
        }
    }
}

impl<T: Plain> Matrix<T> {
    pub(crate) fn new(buffer: PyUntypedBuffer, name: &'static str) -> Result<Self> {
        let (rows, width, stride, step) = match (buffer.shape(), buffer.strides()) {
            (&[width], &[step]) => (1, width, 0, step),
            (&[rows, width], &[stride, step]) => (rows, width, stride, step),
            (shape, _) => {
                let message = format!("the {name} must have one or two dimensions, not {shape:?}");
                return Err(invalid(message));
            }
        };
        let size = size_of::<T>();
        let stride = if rows > 1 { usize::try_from(stride).unwrap_or(0) } else { width * size };
        let is_plain = buffer.item_size() == size
            && buffer.suboffsets().is_none()
            && (width < 2 || usize::try_from(step) == Ok(size))
            && stride >= width * size
            && stride.is_multiple_of(size)
            && buffer.buf_ptr().cast::<T>().is_aligned();
        if !is_plain {
            return Err(invalid(format!("each row of the {name} must be contiguous and aligned")));
        }
        if width == 0 {
            return Err(invalid(format!("the rows of the {name} are empty")));
        }
        Ok(Self { buffer, name, rows, width, stride, item: PhantomData })
    }

    pub(crate) fn rows(&self) -> usize {
        self.rows
    }

    pub(crate) fn width(&self) -> usize {
        self.width
    }

    /// The addresses that it spans.
    pub(crate) fn span(&self) -> Range<usize> {
        let start = self.buffer.buf_ptr().addr();
        let to_last_row = self.rows.saturating_sub(1) * self.stride;
        start..start + to_last_row + self.width * size_of::<T>()
    }

    fn start_of(&self, row: usize) -> Result<*mut T> {
        if row >= self.rows {
            return Err(invalid(format!("no row {row} among {} of the {}", self.rows, self.name)));
        }
        Ok(self.buffer.buf_ptr().wrapping_byte_add(row * self.stride).cast())
    }

    pub(crate) fn row(&self, row: usize) -> Result<&[T]> {
        let start = self.start_of(row)?;
        // SAFETY: `new` has checked that each row is `width` aligned items of `T`'s size, and
        // `start_of` that this is one. Any bits are a `T`. The memory lives as long as the buffer.
        Ok(unsafe { std::slice::from_raw_parts(start, self.width) })
    }

    pub(crate) fn row_mut(&mut self, row: usize) -> Result<&mut [T]> {
        self.items_mut(row, self.width)
    }

    /// The first `rows` rows as one slice, if there are no gaps between them.
    pub(crate) fn packed_mut(&mut self, rows: usize) -> Result<Option<&mut [T]>> {
        if !(1..=self.rows).contains(&rows) || self.stride != self.width * size_of::<T>() {
            return Ok(None);
        }
        self.items_mut(0, rows * self.width).map(Some)
    }

    fn items_mut(&mut self, row: usize, len: usize) -> Result<&mut [T]> {
        if self.buffer.readonly() {
            return Err(invalid(format!("the {} can't be written to", self.name)));
        }
        let start = self.start_of(row)?;
        // SAFETY: as in `row`; both callers ask only for whole rows with no gap between them. The
        // buffer is writable, and `&mut self` keeps this matrix from giving out a second slice.
        Ok(unsafe { std::slice::from_raw_parts_mut(start, len) })
    }
}
