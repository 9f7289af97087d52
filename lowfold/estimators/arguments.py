"""`X`, `y`, `sample_weight` and `groups` as pandas objects. Rows are matched by position.

Some messages have scikit-learn's wording, which its users search for and its checks match.
"""

import math
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from lowfold.arrays import Flags, Floats
from lowfold.errors import InvalidInput
from lowfold.frames.cells import read_cells
from lowfold.supervised.usable_rows import require_weights

MOST_SPARSE_CELLS = 250_000_000
"""A sparse matrix is made dense up to this size: 2 GB, and the most that a service takes."""


def is_labelled(X: Any) -> bool:
    """Whether its columns have names, as those of pandas, Polars and Arrow do."""
    return isinstance(X, pd.DataFrame) or hasattr(X, "to_pandas")


def features_frame(X: Any) -> pd.DataFrame:
    frame = _as_pandas("X", X)
    if not isinstance(frame, pd.DataFrame):
        raise InvalidInput(
            "bad_shape",
            "X must have rows and columns, but it has one dimension, or rows of different "
            "lengths. Reshape your data: a single column is `X.reshape(-1, 1)` or "
            "`frame[[name]]`, and a single row is `X.reshape(1, -1)` or `frame.iloc[[i]]`. "
            "Traces of unequal length are a column of lists: `pd.DataFrame({name: traces})`.",
        )
    if not frame.shape[1]:
        raise InvalidInput(
            "no_features",
            f"X has 0 feature(s) (shape={frame.shape}) while a minimum of 1 is required.",
        )
    return frame


def per_row(name: str, values: Any, n_rows: int) -> pd.Series | pd.DataFrame:
    """Return an argument that has a value, or a row of them, for each row of `X`."""
    converted = _as_pandas(name, values)
    if len(converted) != n_rows:
        raise InvalidInput(
            "bad_shape",
            f"X has {n_rows:,} rows and {name} has {len(converted):,}. They must have the same.",
        )
    return converted.reset_index(drop=True)


def one_per_row(name: str, values: Any, n_rows: int) -> pd.Series:
    return only_column(name, per_row(name, values, n_rows))


def only_column(name: str, converted: pd.Series | pd.DataFrame) -> pd.Series:
    if isinstance(converted, pd.Series):
        return converted
    if converted.shape[1] != 1:
        raise InvalidInput(
            "bad_shape",
            f"{name} has {converted.shape[1]} columns, and must have one value for each row.",
        )
    return converted.iloc[:, 0]


def read_weights(sample_weight: Any, n_rows: int) -> Floats:
    cells = one_per_row("sample_weight", sample_weight, n_rows)
    return read_cells("sample_weight", cells, "number").to_numpy(np.float64, na_value=np.nan)


def scoring_weights(sample_weight: Any, known: Flags) -> Floats:
    """Return the weights of the rows whose target is `known`."""
    weights = np.ones(len(known))
    if sample_weight is not None:
        weights = read_weights(sample_weight, len(known))
        require_weights("sample_weight", weights, known)
    if not weights[known].any():
        raise InvalidInput("too_few_rows", "No row has both a value of y and a weight above zero.")
    return weights[known]


def factorized(name: str, cells: pd.Series) -> tuple[np.ndarray, np.ndarray]:
    """Return each cell's position among the different values, or -1 if empty, and those values."""
    try:
        codes, distinct = pd.factorize(cells.array)
    except TypeError as error:
        raise InvalidInput(
            "unsupported_column",
            f"{name} holds values that cannot be matched ({error}). Use numbers or text.",
        ) from None
    return codes, np.asarray(distinct)


def _as_pandas(name: str, values: Any) -> pd.Series | pd.DataFrame:
    if sparse.issparse(values):
        values = _dense(name, values)
    elif not isinstance(values, pd.Series | pd.DataFrame) and is_labelled(values):
        values = values.to_pandas()
    converted = (
        values if isinstance(values, pd.Series | pd.DataFrame) else _from_array(name, values)
    )
    dtypes = [converted.dtype] if isinstance(converted, pd.Series) else converted.dtypes.tolist()
    if any(dtype.kind == "c" for dtype in dtypes):
        raise InvalidInput(
            "unsupported_column",
            f"Complex data not supported. Give {name}'s real and imaginary parts a column each.",
        )
    return converted


def _dense(name: str, values: Any) -> Any:
    if (n_cells := math.prod(values.shape)) > MOST_SPARSE_CELLS:
        raise InvalidInput(
            "sparse_input",
            f"{name} is sparse, and would have {n_cells:,} cells as the dense table that a model "
            "reads. Reduce it with `TruncatedSVD`, or leave out the one-hot encoding: categories "
            "are read as they are.",
        )
    return values.toarray()


def _from_array(name: str, values: Any) -> pd.Series | pd.DataFrame:
    if isinstance(values, pd.api.extensions.ExtensionArray | pd.Index):
        return pd.Series(values)
    # NumPy would turn a list's numbers into text if any cell were text.
    array = np.asanyarray(values, dtype=object if isinstance(values, list | tuple) else None)
    if array.ndim not in (1, 2):
        what = (
            f"has the shape {array.shape}" if array.ndim else f"is of type {type(values).__name__}"
        )
        raise InvalidInput(
            "bad_shape",
            f"{name} {what}. Pass a DataFrame, or an array or list with one or two dimensions.",
        )
    if not array.dtype.isnative:  # As FITS and MATLAB files give. pandas cannot index it.
        array = array.astype(array.dtype.newbyteorder())
    if array.ndim == 1 and array.dtype.names is None:
        return pd.Series(array, copy=False).infer_objects()
    frame = pd.DataFrame(array, copy=False)
    return frame.infer_objects() if array.dtype == object else frame
