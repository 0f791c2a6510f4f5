"""Public data sets, downloaded when asked for as `public:NAME`."""

import warnings
import zipfile
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from recfw import Log, Reading, RecfwError, RecfwWarning, option
from recfw.errors import suggest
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

# SHA-256. MovieLens's are those that TensorFlow Datasets records; UCI publishes none, and its files
# have these in ten public copies. ml-latest-small changes with each release.
CHECKSUMS = {
    "ml-100k": "50d2a982c66986937beb9ffb3aa76efe955bf3d5c6b761f4e3a7cd717c6a3229",
    "ml-1m": "a6898adb50b9ca05aa231689da44c217cb524e7ebd39d264c56e2832f2c54e20",
    "ml-25m": "8b21cfb7eb1706b4ec0aac894368d90acf26ebdfb6aced3ebd4ad5bd1eb9c6aa",
    "online-retail": "f5385cbb54bbebf7196389109c6b0621faab0c304e3702548165e71c84aede8b",
    "online-retail-ii": "572e36277c2390fbfde10664750731e0a86f55e33470d91919085f0408e67bfb",
}


@dataclass
class Public:
    """Sets: ml-100k, ml-1m, ml-25m, ml-latest-small, online-retail and online-retail-ii."""

    cache: str | None = option(None, "Where downloads are kept; by default the user's cache")
    mirror: str | None = option(None, "Fetch MIRROR/NAME.zip instead of the publisher's file")
    verify: bool = option(True, "Refuse a download that is not the published file, byte for byte")

    def accepts(self, source: Any) -> bool:
        return isinstance(source, str) and source.startswith(PREFIX)

    def paths(self, source: str) -> list[Path]:
        return [self._fetch(source.removeprefix(PREFIX))]

    def load(self, source: str, reading: Reading) -> Log:
        log = Files().read(self.paths(source)[0], reading)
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
        # Not through `warn`, whose warnings stay with the data.
        warnings.warn(f"Downloading {url} to {path}. {terms}", RecfwWarning, stacklevel=2)
        pooch.get_logger().setLevel("WARNING")
        downloader = pooch.HTTPDownloader(progressbar=True, timeout=TIMEOUT_SECONDS)
        checksum = CHECKSUMS.get(name) if self.verify else None
        try:  # pooch writes under a temporary name, so a broken download leaves nothing
            pooch.retrieve(url, checksum, path.name, path.parent, downloader=downloader)
        except ValueError as error:
            raise RecfwError(
                f"{url} did not give the published file, since its checksum differs; check for a "
                "proxy or login page, or for a copy that you trust add --set public.verify=false."
            ) from error
        except OSError as error:
            raise RecfwError(
                f"{url} cannot be downloaded ({type(error).__name__}); check the connection, or "
                "fetch the file yourself and give its path."
            ) from error
        if not zipfile.is_zipfile(path):
            path.unlink()
            raise RecfwError(f"{url} did not give a zip archive; check for a proxy or login page.")
        return path
