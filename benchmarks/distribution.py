"""One exact distribution, against building the dense network and contracting it with quimb."""

from _common import race, random_model

import tqnn


def main() -> None:
    model, X = random_model((64, 32, 1), "tanh")
    q = tqnn.quantize(model, X, spin=32)
    network = q.tensor_network(X[0])
    opened = network.outer_inds()
    # The peer's path is found beforehand, and is not timed.
    path = network.contraction_path("greedy", output_inds=opened)

    def dense() -> object:
        return q.tensor_network(X[0]).contract(output_inds=opened, optimize=path).data

    difference = abs(q.distribution(X[0]).probabilities - dense()).max()
    ours, peer, contracting, batch, loop = race(
        lambda: q.distribution(X[0]),
        dense,
        lambda: network.contract(output_inds=opened, optimize=path),
        lambda: q.distribution(X[:200]),
        lambda: [q.distribution(x) for x in X[:200]],
    )
    print("64-32-1 tanh at spin 32")
    print(
        f"  dense network   {peer * 1e3:8.1f} ms, of which contracting {contracting * 1e3:.1f} ms"
    )
    print(f"  distribution    {ours * 1e3:8.1f} ms, {peer / ours:.0f} times faster")
    print(f"  a batch of 200  {batch * 1e3:8.1f} ms, {loop / batch:.1f} times faster than a loop")
    print(f"  largest difference {difference:.1e}")


if __name__ == "__main__":
    main()
