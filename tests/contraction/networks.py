"""Networks for the engine's tests."""

import numpy as np

from tqnn.contraction import Problem


def random_problem(seed):
    """Hyper-indices, traces, scalars, indices of size 1, open indices and several components."""
    random = np.random.default_rng(seed)
    sizes = dict(zip("abcdefgh", random.integers(1, 5, 8), strict=True))
    inputs = ["".join(random.choice(list(sizes), random.integers(5))) for _ in range(1 + seed % 8)]
    arrays = [random.normal(size=[sizes[i] for i in labels]) for labels in inputs]
    if seed % 3 == 0:
        arrays[0] = arrays[0] * np.exp(1j * random.normal(size=arrays[0].shape))
    output = "".join(random.permutation(sorted(set("".join(inputs))))[: random.integers(4)])
    return Problem(arrays, inputs, output), np.einsum(f"{','.join(inputs)}->{output}", *arrays)


def lattice(side, bond, batch=None):
    """A square lattice of positive tensors; its first may have an open batch index."""
    random, arrays, inputs = np.random.default_rng(0), [], []
    for r, c in np.ndindex(side, side):
        labels = [f"h{r}_{k}" for k in (c - 1, c) if 0 <= k < side - 1]
        labels += [f"v{k}_{c}" for k in (r - 1, r) if 0 <= k < side - 1]
        arrays.append(random.uniform(size=[bond] * len(labels)))
        inputs.append(labels)
    if batch:
        arrays[0], inputs[0] = random.uniform(size=(batch, bond, bond)), ["batch", *inputs[0]]
    return Problem(arrays, inputs, ["batch"] if batch else [])
