"""How strongly a history speaks for each of its items."""

import numpy as np

from recfw.data.arrays import Sparse, with_values
from recfw.data.events import Events


def strengths(events: Events) -> Sparse:
    """Ratings as they are, and counts as log2(1 + n), so that no bulk buyer outvotes everyone."""
    matrix = events.matrix
    return matrix if events.has_ratings else with_values(matrix, np.log2(1 + matrix.data))
