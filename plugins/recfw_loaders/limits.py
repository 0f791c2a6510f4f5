"""The limits on what is read. Each lies far above real exports and is checked before parsing."""

from recfw import RecfwError

MAX_LINE_BYTES = 8 * 2**20
MAX_COLUMNS = 2_000
MAX_TITLE_ROWS = 100
MAX_SHEET_CELLS = 100_000_000
MAX_NESTING = 20
# An archive may expand to this many times its size, plus an allowance for small ones.
MAX_EXPANSION = 200
FREE_EXPANSION_BYTES = 64 * 2**20
# An empty cell takes memory too, so a table may have this many for each byte, plus an allowance.
MAX_CELLS_PER_BYTE = 2
FREE_CELLS = 5_000_000


def check_width(name: str, n_columns: int) -> None:
    if n_columns > MAX_COLUMNS:
        raise RecfwError(
            f"{name} has {n_columns:,} columns and the limit is {MAX_COLUMNS:,}; "
            "export one event per row, or if it is a matrix give its --shape."
        )


def check_cells(name: str, n_cells: int, n_bytes: float) -> None:
    """Refuse a table that is nearly all empty, and would take far more memory than its size."""
    if n_cells > MAX_CELLS_PER_BYTE * n_bytes + FREE_CELLS:
        raise RecfwError(
            f"{name} spans over {n_cells - 1:,} cells, nearly all empty, and the limit is "
            f"{MAX_CELLS_PER_BYTE} for each byte; leave out the columns that are hardly used."
        )


def check_line(name: str, n_bytes: int) -> None:
    if n_bytes > MAX_LINE_BYTES:
        raise RecfwError(
            f"{name} has a line of over {MAX_LINE_BYTES >> 20} MB, which is the limit; "
            "check that it is a table."
        )


def check_expansion(name: str, packed: int, unpacked: int) -> None:
    if unpacked > FREE_EXPANSION_BYTES + MAX_EXPANSION * packed:
        raise RecfwError(
            f"{name} expands to over {MAX_EXPANSION} times its size, which is the limit; "
            "if you trust it, unpack it yourself."
        )
