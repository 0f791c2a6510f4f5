"""The merchandising rules, as a TOML file states them. They are data, and are never evaluated."""

import tomllib
from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from recfw.errors import RecfwError

MAX_RANK, MAX_FACTOR, MAX_LISTS = 1_000, 1_000, 50
Rank = Annotated[int, Field(ge=1, le=MAX_RANK, strict=True)]
Texts = Annotated[
    list[str], BeforeValidator(lambda given: given if isinstance(given, list) else [given])
]


class _Table(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, coerce_numbers_to_str=True)


class Boost(_Table):
    """Divides the rank of the items that meet `where` by `factor`. With `by`, a numeric attribute,
    its highest value gets the whole factor and its lowest none."""

    factor: float = Field(ge=1 / MAX_FACTOR, le=MAX_FACTOR)
    where: Texts = []
    by: str | None = None


class Pin(_Table):
    item: str
    rank: Rank = 1


class Explore(_Table):
    """A place in each list for an item that has no events yet."""

    rank: Rank


class Rotation(_Table):
    """A boost by `factor` for each of the user's last `lists` that showed the item."""

    factor: float = Field(0.5, ge=1 / MAX_FACTOR, le=1)
    lists: int = Field(5, ge=1, le=MAX_LISTS)


class Rules(_Table):
    items: Path | None = None
    deny: Texts = []
    where: Texts = []
    cap: dict[str, Rank] = {}
    diversity: float = Field(0, ge=0, le=1)
    boost: list[Boost] = []
    pin: list[Pin] = []
    explore: Explore | None = None
    rotation: Rotation | None = None


def load_rules(source: str | PathLike[str] | Mapping[str, Any]) -> Rules:
    """From a file, or from what it would hold. A file's `items` is relative to its folder."""
    name, folder = "The rules", Path()
    try:
        if not isinstance(source, Mapping):
            name, folder = str(source), Path(source).parent
            # An editor empties a file before it writes, and that moment must not lift the rules.
            if not (text := Path(source).read_text("utf-8-sig")):
                raise RecfwError(f"{name} is empty; for no rules, leave a comment in it.")
            source = tomllib.loads(text)
        rules = Rules.model_validate(source)
    except ValidationError as error:
        first = error.errors()[0]
        raise RecfwError(
            f"{name}, at {'.'.join(map(str, first['loc']))}: {first['msg']}."
        ) from error
    except (OSError, UnicodeError, tomllib.TOMLDecodeError) as error:
        raise RecfwError(f"{name} cannot be read as TOML in UTF-8: {error}.") from error
    return rules.model_copy(update={"items": rules.items and folder / rules.items})
