"""Item or user attributes as sparse vectors, whatever the columns hold."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl
from scipy.sparse import hstack

from recfw.data.arrays import Array, Sparse, pair_matrix, unit_rows

STOP_WORDS = "a an and at by de for from in is it la le of on or the to with"
QUANTILES = 9  # the ends and the octiles


def words(text: pl.Expr) -> pl.Expr:
    """Lower-case words, without symbols, figures and stop words."""
    found = (
        text.str.normalize("NFKC").str.to_lowercase().str.extract_all(r"\p{L}[\p{L}\p{M}]+|\p{Han}")
    )
    return found.list.filter(~pl.element().is_in(STOP_WORDS.split()))


@dataclass
class Features:
    """Each column gives a vector of length one, so that all count alike.

    Labels (several may be joined by `|`) and the words of free text are weighted by how rare they
    are. A number or time is shared between its two nearest quantiles, so close values are alike.
    `columns` holds each one's kind, and its quantiles or its terms.
    """

    columns: dict[str, tuple[str, pl.DataFrame]]

    @classmethod
    def fit(cls, table: pl.DataFrame) -> Self:
        """The first column is the id. A term that only one row has makes nothing alike."""
        columns = {}
        for column in table.iter_columns():
            if column.name == table.columns[0] or column.drop_nulls().n_unique() < 2:
                continue
            if column.dtype != pl.String:
                knots = np.unique(np.nanquantile(_numbers(column), np.linspace(0, 1, QUANTILES)))
                columns[column.name] = "number", pl.DataFrame({"knot": knots})
                continue
            is_text = column.name == "title" or (
                column.n_unique() > column.count() / 2
                and not column.str.contains("|", literal=True).any()
            )
            kind = "text" if is_text else "labels"
            counts = _terms(column, kind).group_by("term").len().filter(pl.col("len") > 1)
            weights = counts.select("term", weight=(1 + len(table) / pl.col("len")).log())
            columns[column.name] = kind, weights.sort("term").with_row_index("place")
        return cls(columns)

    @property
    def names(self) -> list[str]:
        """What each feature stands for."""
        return [
            term if kind != "number" else f"{name} near {term:g}"
            for name, (kind, known) in self.columns.items()
            for term in known["knot" if kind == "number" else "term"]
        ]

    def encode(self, table: pl.DataFrame) -> Sparse:
        """Rows of length one, or of zeros where nothing is known."""
        parts = [Sparse((len(table), 0), dtype=np.float32)]
        for name, (kind, known) in self.columns.items():
            if kind == "number":
                part = _interpolated(_numbers(table[name]), known["knot"].to_numpy())
            else:
                found = _terms(table[name], kind).join(known, "term")
                row, place, weight = (found[c].to_numpy() for c in ("row", "place", "weight"))
                part = pair_matrix(row, place, weight, (len(table), len(known)))
            parts.append(unit_rows(part))
        return unit_rows(hstack(parts, format="csr"))


def _numbers(column: pl.Series) -> Array:
    return column.to_physical().cast(pl.Float64).to_numpy()


def _terms(column: pl.Series, kind: str) -> pl.DataFrame:
    cell = pl.col("term")
    labels = cell.str.to_lowercase().str.split("|").list.eval(pl.element().str.strip_chars())
    terms = column.to_frame("term").select(
        (words(cell) if kind == "text" else labels).list.unique()
    )
    return terms.with_row_index("row").explode("term").drop_nulls()


def _interpolated(values: Array, knots: Array) -> Sparse:
    rows = np.flatnonzero(~np.isnan(values))
    place = np.interp(values[rows], knots, np.arange(len(knots)))
    below = place.astype(int)
    columns = np.concatenate([below, np.minimum(below + 1, len(knots) - 1)])
    shares = np.concatenate([1 - (place - below), place - below])
    return pair_matrix(np.tile(rows, 2), columns, shares, (len(values), len(knots)))
