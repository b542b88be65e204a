"""Torch layers that train at finite spin. The names in ``__all__`` are public, and need torch.

The others in ``__init__.pyi`` are for tqnn's own packages.
"""

import lazy_loader

__getattr__, __dir__, _ = lazy_loader.attach_stub(__name__, __file__)
__all__ = ["SpinConv2d", "SpinLinear", "shots", "total_spin"]
