"""recfw: a plugin-based recommender framework.

`__init__.pyi` lists the public names. Each is imported on first use, so that a plugin package can
import `Spec` and `hookimpl`, and the command line can print its help, without a numerical library.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
