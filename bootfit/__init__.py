"""Bootstrap inference on regressions: `fit` in this process, or `Client(url).fit` on a server."""

import importlib
from typing import TYPE_CHECKING, Any

from bootfit.version import __version__

__all__ = ["Analysis", "BootfitError", "Client", "__version__", "fit"]

if TYPE_CHECKING:
    from bootfit.analysis import Analysis
    from bootfit.client import Client
    from bootfit.errors import BootfitError
    from bootfit.local import fit
else:
    _HOMES = {"Analysis": "analysis", "BootfitError": "errors", "Client": "client", "fit": "local"}

    def __getattr__(name: str) -> Any:
        """Each name is imported when it is first used, so that importing the package costs nothing."""
        if name not in _HOMES:
            raise AttributeError(f"module 'bootfit' has no attribute {name!r}")
        return getattr(importlib.import_module(f"bootfit.{_HOMES[name]}"), name)

    def __dir__() -> list[str]:
        return __all__
