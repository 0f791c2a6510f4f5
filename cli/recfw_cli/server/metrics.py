"""Counts and times the requests, for Prometheus."""

import time
from collections.abc import Mapping
from functools import cache, partial

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from recfw_cli.server.served_model import ServedModel

ROUTES = ("/recommend", "/similar", "/audience", "/events", "/health")
BUCKETS = (0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 5)


class Metrics:
    def __init__(self, models: Mapping[str, ServedModel]) -> None:
        self.registry = own = CollectorRegistry()
        ProcessCollector(registry=own)
        seconds = Histogram(
            "recfw_request_seconds",
            "Time to answer",
            ["route", "status"],
            buckets=BUCKETS,
            registry=own,
        )
        self.seconds = cache(seconds.labels)
        self.events = Counter("recfw_events", "New events that were kept", registry=own)
        age = Gauge("recfw_model_age_seconds", "Since the fit", ["model"], registry=own)
        problems = Gauge("recfw_problems", "Files that were not taken up", ["model"], registry=own)
        for name, served in models.items():
            age.labels(name).set_function(partial(age_of, served))
            problems.labels(name).set_function(served.problems.__len__)


def age_of(served: ServedModel) -> float:
    return time.time() - served.release.fitted


class Timing:
    def __init__(self, app: ASGIApp, metrics: Metrics) -> None:
        self.app, self.metrics = app, metrics

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http" or scope["path"] not in ROUTES:
            return await self.app(scope, receive, send)
        started, status = time.perf_counter(), 500

        async def sending(message: Message) -> None:
            nonlocal status
            status = message.get("status", status)
            await send(message)

        try:
            return await self.app(scope, receive, sending)
        finally:
            self.metrics.seconds(scope["path"], status).observe(time.perf_counter() - started)
