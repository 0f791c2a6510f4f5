from dataclasses import dataclass

import numpy as np


@dataclass
class Fresh:
    last: int = 1000

    def fit(self, data, context):
        self.counts_ = np.bincount(data.item[-self.last :], minlength=data.n_items).astype(
            "float32"
        )

    def score(self, queries):
        return np.tile(self.counts_, (len(queries), 1))
