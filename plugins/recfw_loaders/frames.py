"""The loader for data frames."""

from dataclasses import dataclass
from typing import Any, ClassVar

import polars as pl

from recfw import Log, Reading
from recfw_loaders.assembly import assemble
from recfw_loaders.nested import named_sheet


@dataclass
class Frame:
    """A frame is read like a file: its columns are recognized, and text in them is parsed."""

    general: ClassVar = True

    def accepts(self, source: Any) -> bool:
        return isinstance(source, pl.DataFrame | pl.LazyFrame) or _is_pandas(source)

    def load(self, source: Any, reading: Reading) -> Log:
        frame = _from_pandas(source) if _is_pandas(source) else source.lazy().collect()
        return read_frame("the frame", frame, reading)


def read_frame(name: str, frame: pl.DataFrame, reading: Reading) -> Log:
    return assemble([(named_sheet(name, frame, reading), None)], reading)


def _is_pandas(source: Any) -> bool:
    return any(
        kind.__module__.startswith("pandas") and kind.__name__ == "DataFrame"
        for kind in type(source).__mro__
    )


def _from_pandas(frame: Any) -> pl.DataFrame:
    frame = frame.reset_index(drop=not any(frame.index.names))
    for name, kind in frame.dtypes.astype(str).items():  # Arrow takes neither of these
        if kind.startswith(("period", "Sparse")):
            column = frame[name]
            frame[name] = column.dt.to_timestamp() if kind[0] == "p" else column.sparse.to_dense()
    # Nor an object column that mixes 71053 with "85123A", as spreadsheets give.
    mixed = [
        name
        for name, column in frame.select_dtypes("object", exclude="string").items()
        if column.dropna().map(type).nunique() > 1
    ]
    return pl.from_pandas(frame.astype(dict.fromkeys(mixed, "string")))
