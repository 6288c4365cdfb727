"""Heed compiles attention models, trains them and runs them. `heed.torch` joins it to PyTorch."""

import importlib
from typing import TYPE_CHECKING

# Under conda this loads the environment's C++ library, which PyTorch needs, before the compiled
# module can load the system's older one.
import numpy  # noqa: F401

from . import _core
from .display import HeatMap, Listing, heat_map
from .errors import Diagnostic, Error, HeedWarning, InternalError, SpecError, UserError
from .model import Model, compile
from .spec import Input, Parameter
from .trained import Answer, Prediction, Trained, load
from .trainer import Trainer
from .training import Status, StopTraining, train

__version__: str = _core.version

__all__ = [
    "Answer",
    "Diagnostic",
    "Error",
    "HeatMap",
    "HeedWarning",
    "Input",
    "InternalError",
    "Listing",
    "Model",
    "Parameter",
    "Prediction",
    "SpecError",
    "Status",
    "StopTraining",
    "Trained",
    "Trainer",
    "UserError",
    "compile",
    "heat_map",
    "load",
    "train",
]


# PyTorch is optional, and slow to import.
if TYPE_CHECKING:
    from . import torch as torch
else:

    def __getattr__(name: str) -> object:
        if name == "torch":
            return importlib.import_module("heed.torch")
        raise AttributeError(f"module 'heed' has no attribute {name!r}")
