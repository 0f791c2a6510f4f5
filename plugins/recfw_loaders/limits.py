"""The limits on what is read. Each lies far above real exports and is checked before parsing."""

MAX_LINE_BYTES = 8 * 2**20
MAX_COLUMNS = 2_000
MAX_SHEET_CELLS = 100_000_000
# An archive may expand to this many times its size, plus an allowance for small ones.
MAX_EXPANSION = 200
FREE_EXPANSION_BYTES = 64 * 2**20
