"""How well a diagnosis recovers the truth."""

from collections.abc import Sequence

import numpy as np
import xarray as xr

Measures = dict[str, float | xr.DataArray]


def accuracy(true: np.ndarray, estimated: np.ndarray, attributes: Sequence[str]) -> Measures:
    """Return the shares of whole profiles and of attributes that are right."""
    right = true == estimated
    return {
        "pmr": float(right.all(axis=1).mean()),
        "aamr": float(right.mean()),
        "attribute_accuracy": xr.DataArray(right.mean(axis=0), {"attribute": list(attributes)}),
    }
