"""Multiplies Dask arrays block by block on a local cluster. Each worker process opens its own device.

Needs `pip install "dask[array,distributed]"`.
"""

import dask.array as da
import numpy as np
from dask.distributed import Client, LocalCluster

from shaderir.graph import Graph


def block_multiplier():
    """A compiled graph pickles, so Dask can send it to the workers. Blocks may have any size."""
    graph = Graph("block product")
    a, b = graph.input("a", ("m", "k")), graph.input("b", ("k", "n"))
    graph.output("c", graph.node("matmul", a, b))
    return graph.compile()


def multiply_blocks(a, b, compiled):
    return compiled.run(a=a, b=b)["c"][:, np.newaxis, :]


def matmul(a, b):
    """One task for each pair of blocks, then a sum over the axis that they share."""
    products = da.blockwise(
        multiply_blocks,
        "ikj",
        a,
        "ik",
        b,
        "kj",
        compiled=block_multiplier(),
        adjust_chunks={"k": 1},
        meta=np.empty((0, 0, 0), np.float32),
    )
    return products.sum(axis=1)


def main():
    rng = np.random.default_rng(0)
    a, b = rng.standard_normal((500, 384), np.float32), rng.standard_normal((384, 300), np.float32)
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None) as cluster,
        Client(cluster),
    ):
        product = matmul(da.from_array(a, chunks=(256, 128)), da.from_array(b, chunks=(128, 160)))
        c = product.compute()
    exact = a.astype(np.float64) @ b
    error = np.linalg.norm(c - exact) / np.linalg.norm(exact)
    if not error < 1e-5:
        raise SystemExit(f"the product differs from NumPy's: relative error {error:.1e}")
    print(f"{c.shape} in {product.npartitions} blocks matches NumPy: relative error {error:.1e}")


if __name__ == "__main__":
    main()
