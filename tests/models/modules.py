"""Small torch models that between them use every layer that tqnn reads."""

import logging
import warnings

import numpy as np
import torch
from torch import nn
from torch.nn import functional as F

torch.set_num_threads(1)  # On tensors this small, a second thread only waits.


class Custom(nn.Module):
    """A ``forward`` of one's own, from a function of the module and its input."""

    def __init__(self, forward, **parts):
        super().__init__()
        self.function = forward
        for name, part in parts.items():
            self.add_module(name, part)

    def forward(self, x, *others):
        return self.function(self, x, *others)


def _block(self, x):
    out = F.relu(self.norm(self.first(x)), inplace=True)
    out = self.second(out)
    out += self.shortcut(x)
    return F.relu(out)


def block(inputs, outputs, stride=1):
    shortcut = nn.Conv2d(inputs, outputs, 1, stride) if stride > 1 else nn.Identity()
    first = nn.Conv2d(inputs, outputs, 3, stride, 1, bias=False)
    second = nn.Conv2d(outputs, outputs, 3, padding=1)
    return Custom(
        _block, first=first, norm=nn.BatchNorm2d(outputs), second=second, shortcut=shortcut
    )


def _by_hand(self, x):
    if x.dim() == 3:
        x = x[:, None]
    x = (x / 2 - 0.3) / torch.tensor([0.5, -2.0]).view(1, 2, 1, 1).to(x.dtype)
    x = self.conv(x)
    x = F.max_pool2d(x * torch.sigmoid(x), 2)
    x = self.fc(F.dropout(x.view(x.size(0), -1), 0.3, self.training))
    x = 0.5 * x * (1 + torch.erf(x / 2**0.5))
    return F.log_softmax(1 - x @ self.last.weight.T * 2 + self.last.bias, dim=1)


S = nn.Sequential
MODELS = {
    "mlp": (
        lambda: S(
            nn.Flatten(), nn.Linear(6, 6), nn.ReLU(), nn.Dropout(), nn.Linear(6, 3, bias=False)
        ),
        (1, 2, 3),
    ),
    "activations": (
        lambda: S(
            *(
                part
                for f in (
                    nn.LeakyReLU(0.2),
                    nn.GELU(),
                    nn.GELU("tanh"),
                    nn.SiLU(),
                    nn.Tanh(),
                    nn.Sigmoid(),
                )
                for part in (nn.Linear(4, 4), nn.BatchNorm1d(4), f)
            )
        ),
        (4,),
    ),
    "norms": (
        lambda: S(
            nn.BatchNorm1d(4),
            nn.Linear(4, 5),
            nn.ReLU(),
            nn.BatchNorm1d(5, affine=False),
            nn.Linear(5, 2),
        ),
        (4,),
    ),
    "lenet": (
        lambda: S(
            *(nn.Conv2d(1, 3, 3, padding=1), nn.ReLU(), nn.MaxPool2d(2)),
            *(nn.Conv2d(3, 4, (2, 3)), nn.Tanh(), nn.AvgPool2d(2, 1)),
            *(nn.Flatten(), nn.Linear(16, 3), nn.Softmax(1)),
        ),
        (1, 8, 10),
    ),
    "residual": (
        lambda: S(
            block(2, 2), block(2, 3, 2), nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(3, 3)
        ),
        (2, 5, 6),
    ),
    "windows": (
        lambda: S(
            *(nn.BatchNorm2d(2), nn.Conv2d(2, 4, (2, 3), padding="same", groups=2)),
            *(nn.MaxPool2d(3, 2, 1, ceil_mode=True), nn.Conv2d(4, 2, 2, (2, 1), 1, 2)),
            nn.AvgPool2d(2, 1, 1, count_include_pad=False),
            *(nn.Conv2d(2, 2, 3, padding=1, padding_mode="reflect"), nn.Flatten()),
        ),
        (2, 8, 7),
    ),
    "by hand": (
        lambda: Custom(
            _by_hand, conv=nn.Conv2d(2, 3, 2), fc=nn.Linear(12, 5), last=nn.Linear(5, 3)
        ),
        (2, 5, 5),
    ),
    "channels last": (
        lambda: Custom(
            lambda self, x: self.fc(self.conv(x.permute(0, 3, 1, 2)).mean((2, 3))).squeeze(1),
            conv=nn.Conv2d(3, 2, 2),
            fc=nn.Linear(2, 1),
        ),
        (4, 5, 3),
    ),
}


def make(name, rows=40):
    """A model in evaluation mode, with batch norms that are far from the identity; and inputs."""
    build, shape = MODELS[name]
    torch.manual_seed(0)
    model = build()
    with torch.no_grad():
        for part in model.modules():
            if isinstance(part, nn.BatchNorm1d | nn.BatchNorm2d):
                part.running_var.uniform_(0.1, 0.5)
                for tensor in (part.running_mean, *part.parameters()):
                    tensor.uniform_(-1, 1)
    return model.eval(), np.random.default_rng(0).uniform(-1, 2, (rows, *shape)).astype("f4")


def outputs(model, X):
    with torch.no_grad():
        return model(torch.tensor(X, dtype=next(model.parameters()).dtype)).numpy()


def export(model, X, path, **options):
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        torch.onnx.export(model, (torch.tensor(X),), path, **{"dynamo": False, **options})
    return path
