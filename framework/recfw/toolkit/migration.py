"""For a plugin's `migrate`."""

from typing import Any


def rename_keys(saved: dict[str, Any], **new_names: str) -> None:
    """Rename options or state in place, as in `rename_keys(state, old_="new_")`. Keys that are
    absent are skipped."""
    for old, new in new_names.items():
        if old in saved:
            saved[new] = saved.pop(old)
