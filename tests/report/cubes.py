"""Cubes with known means, laid out as the engine lays them out."""

import numpy as np
import xarray as xr


def make_cube(factors, measures, replications=30, paired=(), report=None, seed=0, **attributes):
    """Return a cube. Cells that differ only in `paired` factors share their data.

    A measure is a function of the factors' levels, of `shared` (standard normal noise that comes
    with the data) and of `own` (noise that each cell has alone), all as DataArrays.
    """
    rng = np.random.default_rng(seed)
    coords = {
        name: np.array(levels, object if isinstance(levels[0], str) else None)
        for name, levels in factors.items()
    } | {"replication": np.arange(replications)}
    cube = xr.Dataset(coords=coords)
    dims, shape = list(coords), [len(levels) for levels in coords.values()]
    of_data = [1 if dim in paired else size for dim, size in zip(dims, shape, strict=True)]
    groups = np.arange(np.prod(of_data[:-1], dtype=int)).reshape(of_data[:-1])
    cube.coords["data_group"] = dims[:-1], np.broadcast_to(groups, shape[:-1]).copy()
    for name, measure in measures.items():
        shared = xr.DataArray(np.broadcast_to(rng.normal(size=of_data), shape), dims=dims)
        own = xr.DataArray(rng.normal(size=shape), dims=dims)
        cube[name] = (0 * own + measure(cube, shared, own)).transpose(*dims, ...).copy()
    cube["done"] = dims, np.ones(shape, bool)
    cube["seconds"] = dims, np.full(shape, 0.001)
    study = {"experiment": "made.py", "seed": seed, "factors": factors, "report": report or {}}
    defaults = {"name": "made", "title": "A made study", "digest": "0123abcd", "failures": []}
    known = {"factors": list(factors), "measures": list(measures), "study": study}
    return cube.assign_attrs(defaults | known | {"versions": {"psysim": "0.1.0"}} | attributes)


def fail(cube, where):
    for name in cube.attrs["measures"]:
        cube[name].loc[where] = np.nan
    cube["done"].loc[where] = False


def exclude(cube, where):
    fail(cube, where)
    cube["seconds"].loc[where] = np.nan
    cube["data_group"].loc[where] = -1


def rank(coordinate):
    return xr.DataArray(np.arange(coordinate.size), dims=coordinate.dims)
