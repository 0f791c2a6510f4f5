"""implicit, irspack, Surprise and myFM. Each job's matrices are built before the clock starts."""

import numpy as np
import pandas as pd
from runner import main
from scipy.sparse import csr_matrix
from threadpoolctl import threadpool_limits


def interactions(folder):
    """The binary matrix, and a function from each user's best items to a frame of lists."""
    train = pd.read_parquet(folder / "train.parquet")
    (user, users), (item, items) = pd.factorize(train["user"]), pd.factorize(train["item"])

    def lists(best):
        rank = np.tile(np.arange(1, best.shape[1] + 1), len(best))
        columns = {"user": users.repeat(best.shape[1]), "item": items[best.ravel()], "rank": rank}
        return pd.DataFrame(columns)[best.ravel() >= 0].drop_duplicates(["user", "item"])

    return csr_matrix((np.ones(len(train), np.float32), (user, item))), lists


def implicit_job(folder, model, timed="both", **settings):
    import implicit

    threadpool_limits(1, "blas")  # as its documentation asks
    matrix, lists = interactions(folder)
    kinds = {
        "knn": implicit.nearest_neighbours.CosineRecommender,
        "bpr": implicit.bpr.BayesianPersonalizedRanking,
        "als": implicit.als.AlternatingLeastSquares,
    }
    matrix = matrix.astype(np.float64) if model == "knn" else matrix

    def fit():
        fitted = kinds[model](**settings)
        fitted.fit(matrix, show_progress=False)
        return fitted

    def recommend(fitted):
        return fitted.recommend(np.arange(matrix.shape[0]), matrix, N=10)[0]

    return phases(fit, recommend, lists, timed)


def irspack_job(folder, model, timed="both", **settings):
    import irspack

    matrix, lists = interactions(folder)

    def recommend(fitted):
        scores = fitted.get_score_remove_seen(np.arange(matrix.shape[0]))
        found = irspack.utils._util_cpp.retrieve_recommend_from_score_f32
        best = found(np.ascontiguousarray(scores, np.float32), [], 10, 2)
        return lambda: np.array([[item for item, _ in row] for row in best])

    def fit():
        return getattr(irspack, f"{model}Recommender")(matrix, **settings).learn()

    return phases(fit, recommend, lambda best: lists(best()), timed)


def phases(fit, recommend, lists, timed):
    """The work to time: "fit", "lists" or "both". It returns a function that makes the frame."""
    ready = fit() if timed == "lists" else None

    def work():
        fitted = ready or fit()
        if timed == "fit":
            return lambda: lists(recommend(fitted))
        best = recommend(fitted)
        return lambda: lists(best)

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


def myfm_job(folder, rank=16, sweeps=100):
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
        model = MyFMRegressor(rank=rank, random_seed=0)
        shapes = [*seen.shape, *seen.shape[::-1]]
        model.fit(
            None,
            train["rating"].to_numpy(float),
            X_rel=relations(slice(count)),
            n_iter=sweeps,
            n_kept_samples=sweeps - 10,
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
            "myfm": myfm_job,
            "similarity": surprise_similarity,
        }
    )
