"""The baselines beside their published figures."""

from functools import partial

from quality import run

# The plugins, the task, the metric, the published figure, and its source.
PUBLISHED = [
    ("chebycf", "gowalla-top", "recall@20", 0.1941, "Its paper"),
    ("slist", "diginetica-next", "hit_rate@20", 0.4988, "Its paper"),
    ("slim", "gowalla-top", "recall@20", 0.1699, "BARS"),
    ("lightgcn", "gowalla-top", "recall@20", 0.1820, "BARS"),
    ("gru4rec", "ml-1m-next", "ndcg@10", 0.1648, "Klenitskiy and Vasilev"),
    ("bert4rec", "ml-1m-next", "ndcg@10", 0.1537, "Klenitskiy and Vasilev"),
    ("ease(published=true,regularization=60)", "gowalla-top", "recall@20", 0.1765, "BARS"),
    ("sasrec(published=true,epochs=100)", "ml-1m-next", "ndcg@10", 0.134, "Klenitskiy and Vasilev"),
]


def beside_figure(plugins, name, metric, published, source):
    figures, seconds, _ = run(plugins, name)
    yield {
        "Plugins and task": f"`{plugins}`, {name}",
        "Metric": metric,
        "Ours": figures[metric],
        "Published": published,
        "Difference": f"{figures[metric] / published - 1:+.1%}",
        "Source": source,
        "Fit, seconds": round(seconds[0]),
    }


def jobs():
    return {entry[0]: partial(beside_figure, *entry) for entry in PUBLISHED}
