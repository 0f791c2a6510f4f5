"""Public data sets, downloaded when asked for as `public:NAME`."""

import zipfile
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from recfw import Log, Reading, RecfwError, option
from recfw.errors import suggest, warn
from recfw_loaders.files import Files

PREFIX = "public:"
TIMEOUT_SECONDS = 60
_GROUPLENS = "https://files.grouplens.org/datasets/movielens/"
_MOVIELENS_TERMS = (
    "MovieLens is for research: cite Harper and Konstan (2015), and ask GroupLens before any "
    "commercial use or redistribution. The README in the archive has the full terms."
)
_UCI = "https://archive.ics.uci.edu/static/public/"
_RETAIL_TERMS = (
    "Online Retail is licensed CC BY 4.0: credit Daqing Chen and the UCI Machine Learning "
    "Repository."
)
SETS = {
    "ml-100k": (_GROUPLENS + "ml-100k.zip", _MOVIELENS_TERMS),
    "ml-1m": (_GROUPLENS + "ml-1m.zip", _MOVIELENS_TERMS),
    "ml-25m": (_GROUPLENS + "ml-25m.zip", _MOVIELENS_TERMS),
    "ml-latest-small": (_GROUPLENS + "ml-latest-small.zip", _MOVIELENS_TERMS),
    "online-retail": (_UCI + "352/online+retail.zip", _RETAIL_TERMS),
    "online-retail-ii": (_UCI + "502/online+retail+ii.zip", _RETAIL_TERMS),
}


@dataclass
class Public:
    """Sets: ml-100k, ml-1m, ml-25m, ml-latest-small, online-retail and online-retail-ii."""

    cache: str | None = option(None, "Where downloads are kept; by default the user's cache")
    mirror: str | None = option(None, "Fetch MIRROR/NAME.zip instead of the publisher's file")

    def accepts(self, source: Any) -> bool:
        return isinstance(source, str) and source.startswith(PREFIX)

    def paths(self, source: str) -> list[Path]:
        return [self._fetch(source.removeprefix(PREFIX))]

    def load(self, source: str, reading: Reading) -> Log:
        log = Files().load(self.paths(source)[0], reading)
        return replace(log, notes=[*log.notes, SETS[source.removeprefix(PREFIX)][1]])

    def _fetch(self, name: str) -> Path:
        import pooch

        if name not in SETS:
            raise RecfwError(f"There is no public data set {name!r}; {suggest(name, SETS)}")
        path = Path(self.cache or pooch.os_cache("recfw"), f"{name}.zip")
        if path.exists():
            return path
        url, terms = SETS[name]
        url = f"{self.mirror.rstrip('/')}/{path.name}" if self.mirror else url
        warn(f"Downloading {url} to {path}. {terms}")
        pooch.get_logger().setLevel("WARNING")
        downloader = pooch.HTTPDownloader(progressbar=True, timeout=TIMEOUT_SECONDS)
        try:  # pooch writes under a temporary name, so a broken download leaves nothing
            pooch.retrieve(url, None, path.name, path.parent, downloader=downloader)
        except OSError as error:
            raise RecfwError(
                f"{url} cannot be downloaded ({type(error).__name__}); check the connection, or "
                "fetch the file yourself and give its path."
            ) from error
        if not zipfile.is_zipfile(path):
            path.unlink()
            raise RecfwError(f"{url} did not give a zip archive; check for a proxy or login page.")
        return path
