"""Tell patients from controls with brain MRI."""

from importlib import import_module
from typing import Any

__version__ = "0.3.0"

# Imported on first use: every job imports this package, and most need only NumPy.
_HOMES = {
    "evaluate": "api",
    "falff": "sources.fmri.falff",
    "load": "statistics.result",
    "mlmt_path": "solvers.mlmt",
    "AdaptiveClassifier": "estimators.adaptive",
    "AdaptiveRegressor": "estimators.adaptive",
    "MLMTSelector": "estimators.papers",
    "MLMTClassifier": "estimators.papers",
    "COMKLClassifier": "estimators.papers",
    "SimpleMKLClassifier": "estimators.papers",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'psyfold' has no attribute {name!r}")
    return getattr(import_module(f"psyfold.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
