"""Forecast concrete's compressive strength with an honest range, updated by every test."""

import lazy_loader

__version__ = "0.2.0"

# The public names are in __init__.pyi. Each loads on first use, so that the command line starts
# without NumPy and pandas.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
