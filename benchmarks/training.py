"""Training at finite spin: the accuracy of one exact shot, and the time that it takes."""

import argparse
import time
import warnings
from itertools import pairwise

import numpy as np
import torch
from _common import validation_split
from sklearn.neural_network import MLPClassifier
from torch import nn
from torch.nn.utils import prune

import tqnn
from tqnn.nn import SpinLinear
from tqnn.viz import NEGATIVE, POSITIVE, TWINS, panels

SEEDS = range(5)
SHARES = 0.2, 0.1, 0.05, 0.02, 0.01
# The layer, and Adam's settings from the root of its sources. The spins' are SpinClassifier's.
RIVALS = {
    "one shot at spin 1/2": (SpinLinear, lambda n: {"lr": 0.08 / n, "weight_decay": 0.03 * n}),
    "classical": (nn.Linear, lambda _: {"lr": 0.003}),
}


def one_shot(q, X, y, seeds=SEEDS):
    return np.array([np.mean(q.sample(X, 1, seed)[0].argmax(axis=1) == y) for seed in seeds])


def plain_shot(q, X, seed):
    """NumPy alone, from the four lists. At spin 1/2 each link is one coin."""
    random = np.random.default_rng(seed)
    for j, (low, high), scale, offset in zip(q.spins, q.ranges, q.scales, q.offsets, strict=True):
        up, signs = np.clip((X - low) / (high - low), 0, 1).astype("f4"), np.sign(j).astype("f4")
        coins = (random.random(j.shape, "f4") < chances for chances in up)
        M = np.array([np.einsum("ab,ab->a", signs, ups) for ups in coins]) - j.sum(axis=1)
        X = np.maximum(z := offset + scale * M / q.spin, 0)
    return z.argmax(axis=1)


def show(name, scores, rest=""):
    print(f"{name:34}{np.mean(scores):.4f} +- {np.std(scores, ddof=1):.4f}  {rest}", flush=True)


def fitted(train, **parameters):
    start = time.perf_counter()
    model = tqnn.SpinClassifier(image_shape=train.image_shape, progress=False, **parameters)
    return model.fit(train.X, train.y), time.perf_counter() - start


def dense(train, test, options):
    """A network and a shot for each seed."""
    models, times = zip(*(fitted(train, random_state=s, **options) for s in SEEDS), strict=True)
    networks = list(enumerate(model.quantized_ for model in models))
    scores = [one_shot(q, test.X, test.y, [seed])[0] for seed, q in networks]
    show("dense, one shot", scores, f"trained in {max(times):.0f} s at most")
    show("  by NumPy's sampler", [np.mean(plain_shot(q, test.X, s) == test.y) for s, q in networks])
    show("  five shots vote", [model.score(test.X, test.y) for model in models])
    limits = (q.classical_limit()(test.X).argmax(axis=1) for _, q in networks)
    show("  classical limit", [np.mean(found == test.y) for found in limits])


def convolutions(train, test, options):
    """One network, and a shot for each seed."""
    model, seconds = fitted(train, hidden=(256,), channels=(32, 64), random_state=0, **options)
    scores = one_shot(model.quantized_, test.X, test.y)
    show("convolutions, one shot", scores, f"trained in {seconds:.0f} s")


def finetune(train, test, options):
    with warnings.catch_warnings(action="ignore"):  # It stops before it has converged.
        model = MLPClassifier((64,), max_iter=30, random_state=0).fit(train.X / 255, train.y)
    q, start = tqnn.quantize(model, train.X / 255, spin=2), time.perf_counter()
    tuned = tqnn.finetune(q, train.X / 255, train.y, progress=False, **options)
    seconds = time.perf_counter() - start
    print(f"{'classical':34}{model.score(test.X / 255, test.y):.4f}")
    show("rounded to spin 2", one_shot(q, test.X / 255, test.y))
    show("fine-tuned", one_shot(tuned, test.X / 255, test.y), f"in {seconds:.0f} s")


def pruned(train, test, share, epochs, layer, settings):
    """Gradual pruning by magnitude: the links fall as a cubic, over the middle of the training."""
    torch.manual_seed(0)
    layers = [layer(*sizes) for sizes in pairwise((train.X.shape[1], 256, 128, 10))]
    net = nn.Sequential(*[part for each in layers for part in (each, nn.ReLU())][:-1])
    X, y = torch.tensor(train.X / 255).float(), torch.tensor(train.y).long()
    groups = [{"params": [each.weight], **settings(each.in_features**0.5)} for each in layers]
    others = [p for name, p in net.named_parameters() if not name.endswith("weight")]
    optimizer = torch.optim.AdamW([*groups, {"params": others}], 0.01, weight_decay=0, fused=True)
    steps, total = epochs * -(-len(X) // 128), sum(each.weight.numel() for each in layers)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, steps)
    masks = [prune.identity(each, "weight").weight_mask for each in layers]
    batches = (batch for _ in range(epochs) for batch in torch.randperm(len(X)).split(128))
    for step, batch in enumerate(batches):
        if step % 50 == 0:
            left = min(max(0.7 - step / steps, 0) / 0.6, 1) ** 3
            sizes = [magnitudes(each) * mask for each, mask in zip(layers, masks, strict=True)]
            kept = int(total * (share + (1 - share) * left))
            least = torch.cat([size.ravel() for size in sizes]).topk(kept, sorted=False)[0].min()
            for mask, size in zip(masks, sizes, strict=True):
                mask *= size >= least
        optimizer.zero_grad()
        nn.functional.cross_entropy(net(X[batch]), y[batch], label_smoothing=0.02).backward()
        optimizer.step()
        schedule.step()
    if layer is nn.Linear:
        found = net(torch.tensor(test.X / 255).float()).argmax(dim=1).numpy()
        return int(sum(mask.sum() for mask in masks)), np.mean(found == test.y)
    q = tqnn.quantize(net, X[:100])
    return q.topology().links, one_shot(q, test.X / 255, test.y).mean()


def magnitudes(layer):
    weights = layer.weight_orig.detach()
    spins = isinstance(layer, SpinLinear)
    return (weights * layer.in_features**0.5).sin().abs() if spins else weights.abs()


def links(train, test, options, picture=None):
    epochs, curves = options.get("epochs", 10), {}
    for penalty in (1e-6, 5e-6, 1.5e-5, 5e-5, 1.2e-4):
        q = fitted(train, penalty=penalty, epochs=epochs, random_state=0)[0].quantized_
        point = q.topology().links, one_shot(q, test.X, test.y).mean()
        curves.setdefault("learnt by a penalty, one shot at spin 1/2", []).append(point)
    for name, how in RIVALS.items():
        curves[f"pruned by magnitude, {name}"] = [
            pruned(train, test, s, epochs, *how) for s in SHARES
        ]
    total, (figure, (ax,)) = sum(spins.size for spins in q.spins), panels(1, height=4)
    for (name, points), colour in zip(curves.items(), (POSITIVE, NEGATIVE, TWINS[0]), strict=True):
        print(name, *(f"  {n:7,} links ({n / total:.1%}): {a:.4f}" for n, a in points), sep="\n")
        counts, scores = np.transpose(points)
        ax.semilogx(100 * counts / total, scores, "o-", color=colour, label=name)
    ax.set(xlabel=f"links, in % of {total:,}", ylabel="test accuracy")
    ax.set_xticks([1, 2, 5, 10, 20], ["1", "2", "5", "10", "20"])
    ax.legend(frameon=False)
    ax.grid(alpha=0.25)
    if picture:
        figure.set_figwidth(7)
        figure.savefig(picture, dpi=110)


PARTS = {part.__name__: part for part in (dense, convolutions, finetune, links)}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--data", required=True, help="a folder like MNIST's")
    add("--only", nargs="+", choices=PARTS, default=PARTS)
    add("--held-out", action="store_true", help="test on the last sixth of the training rows")
    add("--picture", help="where the curve of links goes")
    for name in ("--epochs", "--shift", "--kernel-size"):
        add(name, type=int, default=argparse.SUPPRESS)
    options = vars(parser.parse_args())
    folder, names, held_out, picture = map(options.pop, ("data", "only", "held_out", "picture"))
    train, test = (tqnn.read_dataset(folder, split=split) for split in ("train", "test"))
    if held_out:
        train, test = validation_split(train)
    for name in names:
        PARTS[name](train, test, options, *[picture] * (name == "links"))


if __name__ == "__main__":
    main()
