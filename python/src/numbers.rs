//! Whole numbers as arguments.

use pyo3::exceptions::PyOverflowError;
use pyo3::prelude::*;

use crate::errors::invalid;

/// A token's id, a count or an index. One out of range is our error, not an `OverflowError`.
pub(crate) struct Natural<T>(pub(crate) T);

impl<T: TryFrom<u64>> FromPyObject<'_, '_> for Natural<T> {
    type Error = PyErr;

    fn extract(object: Borrowed<'_, '_, PyAny>) -> PyResult<Self> {
        let out_of_range = || invalid(format!("{} is out of range", *object)).into();
        match object.extract::<u64>() {
            Ok(number) => T::try_from(number).map(Self).map_err(|_| out_of_range()),
            Err(error) if error.is_instance_of::<PyOverflowError>(object.py()) => {
                Err(out_of_range())
            }
            Err(error) => Err(error),
        }
    }
}

/// The numbers of any iterable, such as a list, a set or an array.
pub(crate) struct Naturals<T>(pub(crate) Vec<T>);

impl<T: TryFrom<u64>> FromPyObject<'_, '_> for Naturals<T> {
    type Error = PyErr;

    fn extract(object: Borrowed<'_, '_, PyAny>) -> PyResult<Self> {
        let numbers = object.try_iter()?.map(|item| Ok(item?.extract::<Natural<T>>()?.0));
        numbers.collect::<PyResult<_>>().map(Self)
    }
}
