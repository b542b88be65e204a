"""Dense layers and convolutions whose weights are spins."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np

from tqnn.models.hosts import HostedLayer, Window
from tqnn.neural import GivenLayer, SpinLayer, check_spin
from tqnn.neural.sampling import draw_links, links_for
from tqnn.nn._links import (
    Tensor,
    by_channel,
    by_link,
    noisy_sums,
    rounded,
    sums_at,
    to_array,
    torch,
    up_chances,
)
from tqnn.runtime import Floats, generator, get_backend, integer, make_budget, real_array

# This needs torch, whose absence the lines above have put into words.
# isort: split
from tqnn.models.hosts.pytorch import Given, window_of, within_ranges

_EPSILON, _MOMENTUM = 1e-5, 0.1


class _SpinModule(torch.nn.Module):  # type: ignore[misc]
    """A batch norm of its own turns each neuron's M into z, and so learns its scale and offset."""

    _window: Window | None = None
    _groups = 1

    def __init__(
        self, shape: tuple[int, ...], spin: float, input_range: Any, device: Any, dtype: Any
    ) -> None:
        super().__init__()
        self.spin, self._measured = check_spin(spin), False
        where = {"device": device, "dtype": dtype}
        if self.spin < 0.5:
            raise ValueError(f"spin must be at least 1/2 for there to be links, not {spin}")
        self._ends = _ends(input_range, shape[1] * self._groups)
        self.weight = torch.nn.Parameter(torch.empty(shape, **where))
        self.log_gain = torch.nn.Parameter(torch.empty(shape[0], **where))
        self.bias = torch.nn.Parameter(torch.empty(shape[0], **where))
        self.register_buffer("input_range", torch.empty(self._ends.shape, **where))
        self.register_buffer("two_spin", torch.empty((), dtype=torch.int64, device=device))
        self.register_buffer("running_mean", torch.empty(shape[0], **where))
        self.register_buffer("running_var", torch.empty(shape[0], **where))
        self.reset_parameters()

    def reset_parameters(self) -> None:
        """Draw the weights afresh, as ``torch.nn.Linear`` does, and forget the batches seen."""
        torch.nn.init.uniform_(self.weight, -1 / self._root, 1 / self._root)
        for zero in (self.log_gain, self.bias, self.running_mean):
            torch.nn.init.zeros_(zero)
        torch.nn.init.constant_(self.running_var, (self.spin * self._root) ** 2 / 2)
        self.input_range.copy_(torch.from_numpy(self._ends))
        self.two_spin.fill_(round(2 * self.spin))

    def _load_from_state_dict(self, state: dict[str, Any], prefix: str, *rest: Any) -> None:
        """Weights and statistics mean something else at another spin."""
        if (saved := int(state.get(prefix + "two_spin", own := round(2 * self.spin)))) != own:
            raise RuntimeError(
                f"{prefix}weight was trained at spin {saved / 2:g}, and not for {self}"
            )
        super()._load_from_state_dict(state, prefix, *rest)

    @property
    def spins(self) -> Tensor:
        """The signed half-integers, shaped like ``weight``. They pass gradients on to it."""
        return rounded(self._unrounded()) / 2

    @property
    def _root(self) -> float:
        """From ``weight`` to angles. So it has the usual size, and usual learning rates serve."""
        return math.sqrt(math.prod(self.weight.shape[1:]))

    def _unrounded(self) -> Tensor:
        return 2 * self.spin * (self.weight * self._root).sin()

    def _forward(self, values: Tensor) -> Tensor:
        """On a batch whose axis 1 is that of the sources."""
        two_spins, (start, stop) = rounded(self._unrounded()), self.input_range
        low, high = by_channel(start, values), by_channel(stop, values)
        if self.training:
            shift = by_channel(self._shift(), values) if self._window else None
            sums = noisy_sums(self._product, two_spins, up_chances(values, low, high), shift)
            norm = self.running_mean, self.running_var, self.log_gain.exp(), self.bias
            several = sums.numel() > sums.shape[1]
            return torch.nn.functional.batch_norm(sums, *norm, several, _MOMENTUM, _EPSILON)
        if self._measured:
            return torch.compiler.disable(self._shot)(values)
        unit = self.log_gain.exp() * (self.running_var + _EPSILON).rsqrt()
        weights = two_spins * unit.reshape(-1, *[1] * (two_spins.ndim - 1))
        weights = weights / by_link(stop - start, weights)
        biases = self.bias - unit * self.running_mean
        if not self._window:
            biases = biases - sums_at(start, weights)
        if not torch.compiler.is_compiling():
            weights.given = Given(self.spin, two_spins, self.input_range)
        return self._product(within_ranges(values, low, high), weights, biases)

    def _product(self, values: Tensor, weights: Tensor, biases: Tensor = None) -> Tensor:
        return torch.nn.functional.linear(values, weights, biases)

    def _shift(self) -> Tensor:
        """Padding has no links. For it to count as zeros do, values are measured from 0."""
        return self.input_range[0] / (self.input_range[1] - self.input_range[0])

    def _shot(self, values: Tensor) -> Tensor:
        """By tqnn's own sampler, with a seed from torch's generator."""
        given, random = given_layer(self), generator(int(torch.randint(2**62, ())))
        like = HostedLayer(to_array(self.weight), given.offset, name="a layer", groups=self._groups)
        blocks = SpinLayer.blocks(given.calibration(like), given.two_spins, self.spin)
        cpu = get_backend("numpy")
        draw = draw_links(blocks, links_for("exact", cpu), cpu, random, make_budget())
        return torch.from_numpy(draw(to_array(values), self._window, 0)).to(values).contiguous()


class SpinLinear(_SpinModule):
    """A dense layer of spins.

    In training it adds the noise of a shot, and normalises each neuron over the batch. In
    evaluation mode it is the classical limit, or inside :func:`shots` an exact shot. It clips its
    inputs to their range, so by default it needs no ReLU before it.

    Parameters
    ----------
    in_features, out_features : int
        The numbers of sources and of neurons. Inputs may have any leading axes.
    spin : float
        The largest spin J.
    input_range : pair
        The values (low, high) at which a source points down and up: numbers, or one for each.
    device, dtype : optional
        As for any torch layer.

    Examples
    --------
    >>> import tqnn
    >>> net = torch.nn.Sequential(SpinLinear(4, 8), torch.nn.ReLU(), SpinLinear(8, 2))
    >>> q = tqnn.quantize(net, torch.rand(16, 4))
    >>> q, q.spins[0].tolist() == net[0].spins.tolist()
    (<QuantizedModel: 4-8-2 at spin 0.5>, True)
    """

    def __init__(
        self,
        in_features: int,
        out_features: int,
        spin: float = 0.5,
        *,
        input_range: Sequence[Any] = (0.0, 1.0),
        device: Any = None,
        dtype: Any = None,
    ) -> None:
        self.in_features = integer(in_features, "in_features", least=1)
        self.out_features = integer(out_features, "out_features", least=1)
        super().__init__((self.out_features, self.in_features), spin, input_range, device, dtype)

    def forward(self, input: Tensor) -> Tensor:
        """Run the layer.

        Parameters
        ----------
        input : Tensor, shape (..., in_features)
            The values of the sources.

        Returns
        -------
        Tensor, shape (..., out_features)
            What the neurons read.
        """
        if not input.ndim or input.shape[-1] != self.in_features:
            raise RuntimeError(f"{self} takes {self.in_features} features, not {input.shape}")
        if input.ndim == 2:
            return self._forward(input)
        rows = self._forward(input.reshape(-1, self.in_features))
        return rows.reshape(*input.shape[:-1], self.out_features)

    def __repr__(self) -> str:
        return f"SpinLinear({self.in_features}, {self.out_features}, spin={self.spin:g})"


class SpinConv2d(_SpinModule):
    """A convolution of spins, which otherwise behaves as :class:`SpinLinear` does.

    Each place is a neuron with links and noise of its own. The padding has no links.

    Parameters
    ----------
    in_channels, out_channels, kernel_size, stride, padding, dilation, groups
        As in ``torch.nn.Conv2d``.
    spin : float
        The largest spin J.
    input_range : pair
        The values (low, high) at which a channel points down and up: numbers, or one for each.
    device, dtype : optional
        As for any torch layer.
    """

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: int | Sequence[int],
        stride: int | Sequence[int] = 1,
        padding: int | Sequence[int] | str = 0,
        dilation: int | Sequence[int] = 1,
        groups: int = 1,
        *,
        spin: float = 0.5,
        input_range: Sequence[Any] = (0.0, 1.0),
        device: Any = None,
        dtype: Any = None,
    ) -> None:
        self.in_channels = integer(in_channels, "in_channels", least=1)
        self.out_channels = integer(out_channels, "out_channels", least=1)
        settings = kernel_size, stride, padding, dilation, groups
        plain = torch.nn.Conv2d(in_channels, out_channels, *settings, device="meta")
        self.kernel_size, self.stride, self.padding = plain.kernel_size, plain.stride, plain.padding
        self.dilation, self.groups, self._groups = plain.dilation, groups, groups
        self._window = window_of(self.kernel_size, self.stride, self.padding, self.dilation)
        super().__init__(tuple(plain.weight.shape), spin, input_range, device, dtype)

    def forward(self, input: Tensor) -> Tensor:
        """Run the layer.

        Parameters
        ----------
        input : Tensor, shape (rows, in_channels, height, width)
            Images, or one image without the first axis.

        Returns
        -------
        Tensor, shape (rows, out_channels, height, width)
            What the neurons read at each place.
        """
        if input.ndim not in (3, 4) or input.shape[-3] != self.in_channels:
            raise RuntimeError(f"{self} takes {self.in_channels} channel(s), not {input.shape}")
        return self._forward(input) if input.ndim == 4 else self._forward(input[None])[0]

    def _product(self, values: Tensor, weights: Tensor, biases: Tensor = None) -> Tensor:
        settings = self.stride, self.padding, self.dilation, self.groups
        return torch.conv2d(values, weights, biases, *settings)

    def __repr__(self) -> str:
        names = "kernel_size", "stride", "padding", "dilation", "groups", "spin"
        settings = ", ".join(f"{name}={getattr(self, name)!r}" for name in names)
        return f"SpinConv2d({self.in_channels}, {self.out_channels}, {settings})"


@contextmanager
def shots(module: Any) -> Iterator[None]:
    """Within this context, each forward pass in evaluation mode is one exact shot.

    It is drawn on the CPU, follows ``torch.manual_seed``, and has no gradient. Call
    :func:`quantize` outside it.

    Parameters
    ----------
    module : torch.nn.Module
        A spin layer, or any module that holds some.

    Returns
    -------
    context manager
        For a ``with`` statement.

    Examples
    --------
    >>> layer = SpinLinear(4, 2).eval()
    >>> with shots(layer):
    ...     layer(torch.rand(3, 4)).shape
    torch.Size([3, 2])
    """
    before = {layer: layer._measured for layer in spin_layers(module)}
    for layer in before:
        layer._measured = True
    try:
        yield
    finally:
        for layer, measured in before.items():
            layer._measured = measured


def total_spin(module: Any) -> Tensor:
    """The sum of |j| over all links. A multiple of it in the loss switches links off.

    A link that is off keeps its weight and its gradient, so it can switch on again.

    Parameters
    ----------
    module : torch.nn.Module
        A spin layer, or any module that holds some.

    Returns
    -------
    Tensor
        One number, with the gradient that it would have without rounding.
    """
    return sum(rounded(layer._unrounded().abs()).sum() for layer in spin_layers(module)) / 2


def spin_layers(module: Any) -> list[_SpinModule]:
    if not isinstance(module, torch.nn.Module):
        raise TypeError(f"module must be a torch module, not a {type(module).__name__}")
    if not (layers := [part for part in module.modules() if isinstance(part, _SpinModule)]):
        raise ValueError(f"this {type(module).__name__} has no SpinLinear or SpinConv2d")
    return layers


def given_layer(layer: _SpinModule) -> GivenLayer:
    """As it stands in evaluation mode."""
    two_spins = 2 * layer.spins.double()
    unit = layer.log_gain.double().exp() * (layer.running_var.double() + _EPSILON).rsqrt()
    at_zero = sums_at(0.5 + layer._shift().double() * bool(layer._window), two_spins)
    offset = layer.bias + unit * (at_zero - layer.running_mean)
    arrays = map(to_array, (layer.input_range, layer.spin * unit, offset))
    return GivenLayer(to_array(two_spins).astype(np.int64), layer.spin, *arrays)


def _ends(input_range: Any, sources: int) -> Floats:
    try:
        low, high = (np.broadcast_to(real_array(e, "input_range"), sources) for e in input_range)
    except (TypeError, ValueError) as error:
        raise ValueError(
            f"input_range must be (low, high), each one number or {sources} of them: {error}"
        ) from None
    if not (low < high).all():
        raise ValueError("in input_range, each low must lie below its high")
    return np.array([low, high])
