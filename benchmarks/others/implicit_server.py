"""A plain FastAPI endpoint around implicit's `recommend`, and one that does nothing at all."""

import sys

import numpy as np
import pandas as pd
import uvicorn
from fastapi import FastAPI
from implicit.als import AlternatingLeastSquares
from pydantic import BaseModel
from scipy.sparse import csr_matrix
from threadpoolctl import threadpool_limits

threadpool_limits(1, "blas")
train = pd.read_parquet(sys.argv[1])
(user, users), (item, items) = pd.factorize(train["user"]), pd.factorize(train["item"])
matrix = csr_matrix((np.ones(len(train), np.float32), (user, item)))
rows, names = {name: row for row, name in enumerate(users)}, list(items)
model = AlternatingLeastSquares(64, iterations=15)
model.fit(matrix, show_progress=False)
app = FastAPI()


class Request(BaseModel):
    user: str
    k: int = 10


@app.post("/recommend")
def recommend(request: Request):
    row = rows[request.user]
    best, scores = model.recommend(row, matrix[row], N=request.k)
    return {
        "items": [{"item": names[i], "score": float(s)} for i, s in zip(best, scores, strict=True)]
    }


@app.post("/floor")
async def floor(request: Request):
    return {"items": []}


uvicorn.run(app, port=int(sys.argv[2]), access_log=False, log_level="warning")
