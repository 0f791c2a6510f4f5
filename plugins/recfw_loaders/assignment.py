"""The roles that a sheet's columns have been given so far, and the columns that are still free."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import polars as pl

from recfw import COLUMNS, Reading, RecfwError
from recfw.errors import suggest
from recfw_loaders.ambiguity import Ambiguity, column_choice
from recfw_loaders.contents import Column, are_equivalent, table_mark
from recfw_loaders.lexicon import normalize_name
from recfw_loaders.names import USABLE
from recfw_loaders.preset import Preset
from recfw_loaders.roles import PAID, ROLES
from recfw_loaders.sheet import Sheet

SAMPLE_ROWS = 10_000
# The columns that fill a role, of which each row takes the first that is filled, or a formula.
Sources = list[str] | pl.Expr


@dataclass
class Assignment:
    """Built up role by role, from a sample.

    Attributes:
        mark: The decimal mark, if it is given or the table proves it.
        sources: The columns of each role that is settled. An empty list means that it has none.
        inferred: The choices that rested on the contents, which a later export must repeat.
        explained: The unused columns that only repeat what the used ones say.
        per_order: The roles that are filled on an order's first line alone.
        time_unit: "days" or "weeks", if that is what the times count.
        fill_items_by_title: Whether a row without an item id is still an item, known by its title.
    """

    sheet: Sheet
    reading: Reading
    columns: dict[str, Column]
    mark: str | None
    sources: dict[str, Sources] = field(default_factory=dict)
    inferred: dict[str, str] = field(default_factory=dict)
    explained: set[str] = field(default_factory=set)
    per_order: list[str] = field(default_factory=list)
    time_unit: str | None = None
    fill_items_by_title: bool = False
    notes: list[str] = field(default_factory=list)

    @classmethod
    def start(cls, sheet: Sheet, preset: Preset, reading: Reading) -> Assignment:
        """With the user's `--column` options, and then what the preset knows."""
        for role in reading.columns.keys() - {*ROLES, "items", "users", "currency"}:
            raise RecfwError(f"recfw has no column {role!r}; {suggest(role, ROLES)}")
        sample = sheet.sample(SAMPLE_ROWS).cells
        mark = reading.decimal or table_mark(sample)
        found = cls(sheet, reading, {cells.name: Column(cells, mark) for cells in sample}, mark)
        for role in ROLES:
            if (given := given_column(sheet, role, reading)) is not None:
                found.sources[role] = given
            elif role in preset.columns:
                found.sources[role] = _preset_sources(sheet, preset.columns[role])
        if found.get("user") is found.get("item") is not None:
            raise RecfwError("One column cannot be both the user and the item; name two.")
        return found

    def has(self, *roles: str) -> bool:
        """Whether any of these roles is filled."""
        sources = (self.sources.get(role, []) for role in roles)
        return any(isinstance(one, pl.Expr) or one for one in sources)

    @property
    def has_money(self) -> bool:
        return self.has(*PAID)

    def is_given(self, role: str) -> bool:
        return role in self.reading.columns and role in self.sources

    def get(self, role: str) -> Column | None:
        """The first column of a role."""
        sources = self.sources.get(role)
        return self.columns[sources[0]] if isinstance(sources, list) and sources else None

    @property
    def quantities(self) -> pl.Series:
        """The quantity on each row of the sample, or 1."""
        if quantity := self.get("quantity"):
            return quantity.values.fill_null(1)
        return pl.repeat(1.0, len(next(iter(self.columns.values())).cells), eager=True)

    @property
    def free(self) -> list[Column]:
        """The columns without a role."""
        taken = set()
        for sources in self.sources.values():
            if isinstance(sources, list):
                taken.update(sources)
            else:
                taken.update(self.sheet.keys[key][0] for key in sources.meta.root_names())
        return [column for name, column in self.columns.items() if name not in taken]

    def ranked(self, role: str, least: int = USABLE) -> list[Column]:
        """The free columns whose names suggest a role that is still open, the likeliest first."""
        if role in self.sources:
            return []
        named = (column for column in self.free if column.score(role) >= least)
        return sorted(named, key=lambda column: -column.score(role))

    def best(self, role: str, fits: Callable[[Column], object] = bool) -> Column | None:
        """The likeliest column that fits. Two that are as likely, and differ, stop the reading."""
        fitting = [column for column in self.ranked(role) if fits(column)]
        tied = [column for column in fitting if column.score(role) == fitting[0].score(role)]
        tied = [column for column in tied if column.few] or tied[:1]
        if role in (*COLUMNS, "amount") and not all(are_equivalent(tied[0], c) for c in tied[1:]):
            raise self.tie(role, tied)
        return next(iter(tied), None)

    def choose(self, role: str, fits: Callable[[Column], object] = bool) -> None:
        self.set(role, self.best(role, fits))

    def set(self, role: str, column: Column | None, by_contents: bool = False) -> None:
        if column is not None:
            self.sources[role] = [column.name]
            if by_contents:
                self.inferred[role] = column.name

    def tie(self, role: str, columns: Sequence[Column]) -> Ambiguity:
        names = [column.name for column in columns]
        return Ambiguity(
            f"In {self.sheet.name}, {' or '.join(map(repr, names))} could be the {role}; "
            f"choose with --column {role}=NAME.",
            [column_choice(**{role: name}) for name in names],
        )


def given_column(sheet: Sheet, role: str, reading: Reading) -> list[str] | None:
    """The column that the user named for a role: none at all for "none", and None if they did
    not."""
    name = reading.columns.get(role)
    if name is None:
        return None
    if name in sheet.cells.columns:
        return [name]
    if name.strip().lower() in ("", "none"):
        return []
    if normalize_name(name) in sheet.keys:
        return sheet.keys[normalize_name(name)][:1]
    if reading.inherits:
        return None
    if name.isdecimal() and 0 < int(name) <= sheet.cells.width:
        return [sheet.cells.columns[int(name) - 1]]
    raise RecfwError(f"{sheet.name} has no column {name!r}; {suggest(name, sheet.cells.columns)}")


def _preset_sources(sheet: Sheet, sources: str | Sequence[str] | pl.Expr) -> Sources:
    if isinstance(sources, pl.Expr):
        return sources if set(sources.meta.root_names()) <= sheet.keys.keys() else []
    keys = map(normalize_name, [sources] if isinstance(sources, str) else sources)
    return [sheet.keys[key][0] for key in keys if key in sheet.keys]
