"""implicit, irspack, similaripy, rusket, sansa, Surprise, myFM and cmfrec.

A job without `length` times the fit. With `length`, it times the library's own lists for all users.
"""

import numpy as np
import pandas as pd
from matrices import BLOCK, events_of
from runner import main
from scipy.sparse import csr_matrix
from threadpoolctl import threadpool_limits


def timed(events, fit, lists, recommend, length):
    """`lists(model)` is a function that makes the frame, and `recommend(model)` gives indices."""
    if not length:
        return lambda: lists(fit())
    model, everyone = fit(), np.arange(len(events.users))

    def work():
        best = recommend(model, everyone)
        return lambda: events.frame(everyone, best())

    return work


def padded(rows, length):
    return np.array([[*row, *[-1] * (length - len(row))] for row in rows])


def implicit_job(folder, model, length=None, **settings):
    import implicit

    threadpool_limits(1, "blas")  # as its documentation asks
    events, kinds = events_of(folder), implicit.nearest_neighbours
    kind = {
        "cosine": kinds.CosineRecommender,
        "bm25": kinds.BM25Recommender,
        "bpr": implicit.bpr.BayesianPersonalizedRanking,
        "als": implicit.als.AlternatingLeastSquares,
    }[model]
    has_factors = model in ("als", "bpr")
    matrix = events.matrix if has_factors else events.matrix.astype(np.float64)

    def fit():
        (fitted := kind(**settings)).fit(matrix, show_progress=False)
        return fitted

    def lists(fitted):
        if has_factors:
            return events.by_factors(fitted.user_factors, fitted.item_factors)
        return events.by_weights(fitted.similarity)

    def recommend(fitted, users):
        return fitted.recommend(users, matrix, N=length)[0].view

    return timed(events, fit, lists, recommend, length)


def irspack_job(folder, model, length=None, **settings):
    import irspack

    events, kind = events_of(folder), getattr(irspack, f"{model}Recommender")

    def recommend(fitted, users):
        select, best = irspack.utils._util_cpp.retrieve_recommend_from_score_f32, []
        for start in range(0, len(users), BLOCK):
            scores = fitted.get_score_remove_seen_block(start, min(start + BLOCK, len(users)))
            best += select(np.ascontiguousarray(scores, np.float32), [], length, 2)
        return lambda: padded([[item for item, _ in row] for row in best], length)

    return timed(
        events,
        lambda: kind(events.matrix, **settings).learn(),
        lambda fitted: events.lists(fitted.get_score),
        recommend,
        length,
    )


def similaripy_job(folder, model, neighbors, length=None, **settings):
    import similaripy

    events, quiet = events_of(folder), {"verbose": False, "format_output": "csr"}

    def recommend(weights, users):
        best = similaripy.dot_product(
            events.matrix, weights, length, filter_cols=events.matrix, **quiet
        )
        rows = zip(
            *(np.split(a, best.indptr[1:-1]) for a in (best.indices, best.data)), strict=True
        )
        return lambda: padded([items[np.argsort(-scores)] for items, scores in rows], length)

    def fit():
        return getattr(similaripy, model)(events.matrix.T, k=neighbors, **settings, **quiet)

    return timed(events, fit, events.by_weights, recommend, length)


def rusket_job(folder, model, length=None, **settings):
    import rusket

    events = events_of(folder)

    def lists(fitted):
        if model == "EASE":
            return events.by_weights(fitted.item_weights)
        if model == "ItemKNN":
            parts = fitted.w_data, fitted.w_indices, fitted.w_indptr
            return events.by_weights(csr_matrix(parts, shape=[len(events.items)] * 2))
        return events.by_factors(fitted.user_factors, fitted.item_factors)

    def recommend(fitted, users):
        found = fitted.batch_recommend(length, format="pandas")
        return lambda: found["item_id"].to_numpy(int).reshape(len(users), length)

    kind = getattr(rusket, model)
    return timed(events, lambda: kind(**settings).fit(events.matrix), lists, recommend, length)


def sansa_job(folder, l2, density):
    """With the factorization that its docs advise for large, sparse data."""
    import sansa

    events = events_of(folder)
    config = sansa.SANSAConfig(
        l2,
        density,
        sansa.ICFGramianFactorizerConfig(),
        sansa.UMRUnitLowerTriangleInverterConfig(scans=1, finetune_steps=5),
    )

    def work():
        (model := sansa.SANSA(config)).fit(events.matrix.copy())
        return events.lists(lambda rows: model.forward(events.matrix[rows]))

    return work


def cmfrec_job(folder, **settings):
    """With implicit features, which is its most accurate form without side tables."""
    from cmfrec import CMF

    train, pairs = (pd.read_parquet(folder / f"{name}.parquet") for name in ("train", "pairs"))
    ratings = train[["user", "item", "rating"]].set_axis(["UserId", "ItemId", "Rating"], axis=1)

    def work():
        model = CMF(add_implicit_features=True, precompute_for_predictions=False, **settings)
        found = model.fit(ratings).predict(pairs["user"].to_numpy(), pairs["item"].to_numpy())
        return pairs.assign(prediction=np.nan_to_num(found, nan=model.glob_mean_).clip(1, 5))

    return work


def surprise_similarity(folder, name):
    """The first items' similarities, to compare with ours."""
    import surprise

    train = pd.read_parquet(folder / "train.parquet")[["user", "item", "rating"]]
    trainset = surprise.Dataset.load_from_df(train, surprise.Reader()).build_full_trainset()
    model = surprise.KNNBasic(sim_options={"name": name, "user_based": False}, verbose=False)
    model.trainset = trainset

    def work():
        found = model.compute_similarities()
        ids = [trainset.to_raw_iid(inner) for inner in range(200)]
        return lambda: pd.DataFrame(found[:200, :200], columns=ids)

    return work


def myfm_job(folder, rank, sweeps, init_stdev=0.1):
    """With implicit features on both sides, as relation blocks, which is its fast form."""
    from myfm import MyFMRegressor, RelationBlock
    from scipy.sparse import diags, eye, hstack

    train, pairs = (pd.read_parquet(folder / f"{name}.parquet") for name in ("train", "pairs"))
    both, count = pd.concat([train, pairs]), len(train)
    user, item = pd.factorize(both["user"])[0], pd.factorize(both["item"])[0]
    seen = csr_matrix(
        (np.ones(count), (user[:count], item[:count])), (user.max() + 1, item.max() + 1)
    )
    sides = [
        hstack([eye(rows.shape[0]), diags(np.diff(rows.indptr).clip(1) ** -0.5) @ rows]).tocsr()
        for rows in (seen, seen.T.tocsr())
    ]

    def relations(part):
        return [
            RelationBlock(index[part], side)
            for index, side in zip((user, item), sides, strict=True)
        ]

    def work():
        model = MyFMRegressor(rank, init_stdev, random_seed=0)
        shapes = [*seen.shape, *seen.shape[::-1]]
        model.fit(
            None,
            train["rating"].to_numpy(float),
            X_rel=relations(slice(count)),
            n_iter=sweeps,
            n_kept_samples=sweeps - sweeps // 5,
            group_shapes=shapes,
        )
        return pairs.assign(
            prediction=model.predict(None, relations(slice(count, None))).clip(1, 5)
        )

    return work


if __name__ == "__main__":
    main(
        {
            "implicit": implicit_job,
            "irspack": irspack_job,
            "similaripy": similaripy_job,
            "rusket": rusket_job,
            "sansa": sansa_job,
            "myfm": myfm_job,
            "cmfrec": cmfrec_job,
            "similarity": surprise_similarity,
        }
    )
