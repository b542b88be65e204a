"""Five pretrained models from Hugging Face: what becomes spins, and what that costs.

It downloads about 1.2 GB. Each model runs in a fresh process.
"""

import argparse
import itertools
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
import psutil
import torch
import transformers as hf
from _common import apart, peak_memory, race
from huggingface_hub import hf_hub_download
from PIL import Image
from sklearn.datasets import load_sample_images

import tqnn

ROWS, BATCH, GIB = 32, 8, 2**30
MODELS = {
    "distilbert": "distilbert/distilbert-base-uncased-finetuned-sst-2-english",
    "resnet": "microsoft/resnet-50",
    "vit": "google/vit-base-patch16-224",
    "gpt2": "distilbert/distilgpt2",
    "minilm": "Xenova/all-MiniLM-L6-v2",
}
_SUBJECTS = "The film", "Her second novel", "This little restaurant", "The band's new album"
_VERDICTS = (
    "is a delight from start to finish, and I would gladly pay for it twice.",
    "left me bored, then annoyed, and finally asleep in my chair.",
    "has its faults, but there is enough warmth in it to forgive them.",
    "promises a great deal and delivers rather less than that.",
    "is not as bad as the newspapers said it would be last week.",
    "may please some people, though I am not sure that I am one of them.",
    "was the best thing that happened to us during a long, wet summer.",
    "tries hard to be clever, and is mostly just loud.",
)


def sentences(name: str) -> dict[str, Any]:
    texts = [" ".join(parts) for parts in itertools.product(_SUBJECTS, _VERDICTS)]
    tokenizer = hf.AutoTokenizer.from_pretrained(name)
    tokenizer.pad_token = tokenizer.pad_token or tokenizer.eos_token
    return dict(tokenizer(texts, padding=True, return_tensors="np"))


def crops(name: str) -> dict[str, Any]:
    """Random squares of scikit-learn's two photographs."""
    random, photographs, pictures = np.random.default_rng(0), load_sample_images().images, []
    for photograph in itertools.islice(itertools.cycle(photographs), ROWS):
        side = random.integers(150, 420)
        top, left = random.integers(np.subtract(photograph.shape[:2], side))
        pictures.append(Image.fromarray(photograph[top : top + side, left : left + side]))
    return dict(hf.AutoImageProcessor.from_pretrained(name)(pictures, return_tensors="np"))


def runner(model: Any) -> Callable[[dict[str, Any]], np.ndarray]:
    """The forward pass of the model's own framework."""
    if isinstance(model, torch.nn.Module):
        return lambda X: model(**{k: torch.from_numpy(v) for k, v in X.items()}).logits.numpy()
    options = onnxruntime.SessionOptions()
    options.add_session_config_entry("session.force_spinning_stop", "1")  # Or it slows its rival.
    graph = model if isinstance(model, str) else model.SerializeToString()
    session = onnxruntime.InferenceSession(graph, options)
    return lambda X: session.run(None, X)[0]


def kind_of(key: str) -> Any:
    if key == "minilm":
        return None
    return getattr(hf, hf.AutoConfig.from_pretrained(MODELS[key]).architectures[0])


def timed(work: Callable[[], Any]) -> tuple[Any, float]:
    start = time.perf_counter()
    return work(), time.perf_counter() - start


@torch.no_grad()
def measure(key: str, critical: bool) -> None:
    name, kind = MODELS[key], kind_of(key)
    X = (crops if key in ("resnet", "vit") else sentences)(name)
    tqnn.quantize(torch.nn.Linear(2, 2), np.eye(2), select=lambda out: out)  # It imports the rest.
    before = psutil.Process().memory_info().rss
    if kind:
        model = kind.from_pretrained(name).eval()
        size = model.get_memory_footprint()
    else:
        model = hf_hub_download(name, "onnx/model.onnx")
        size = Path(model).stat().st_size
    q, seconds = timed(partial(tqnn.quantize, model, X, 2**24))
    peak = peak_memory() - before
    print(f"{name}: {len(q.coverage.spins)} matrices, {q.coverage.share:.1%} of the parameters")
    print(f"  quantize: {seconds:.1f} s, {peak / GIB:.2f} GiB, {peak / size:.2f} times the model")
    forward = runner(model)
    theirs, ours = forward(X), runner(q.classical_limit())(X)
    print(f"  error of the limit: {np.linalg.norm(ours - theirs) / np.linalg.norm(theirs):.1e}")
    batch = {part: array[: BATCH if "pixel_values" in X else ROWS] for part, array in X.items()}
    shot = partial(q.at_spin(256).sample, batch, 1, method="semiclassical")
    one, other = race(partial(forward, batch), shot)
    print(f"  a pass: {one:.3f} s; a semi-classical shot: {other / one:.2f} passes", flush=True)
    del q, shot
    if critical:
        found, seconds = timed(partial(tqnn.critical_spin, model, X))
        low, high = found.interval
        print(f"  J* {found:g} [{low:g}, {high:g}], {found.task}: {seconds:.0f} s", flush=True)
        layers, seconds = timed(partial(tqnn.layer_critical_spins, model, X))
        worst = int(np.argmax(layers.spins))
        print(f"  most fragile: {layers.names[worst]}, {layers.spins[worst]:g}: {seconds:.0f} s")
        print(f"  the process's peak: {peak_memory() / GIB:.2f} GiB")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", nargs="+", choices=MODELS, default=list(MODELS))
    parser.add_argument("--critical", action="store_true", help="also J*, and that of each layer")
    arguments = parser.parse_args()
    for key in arguments.models:
        apart(measure, key, arguments.critical)


if __name__ == "__main__":
    main()
