"""Amplitudes of neurons and distributions of outputs, by contraction."""

from tqnn.neural.exact._distribution import Distribution, check_tolerance, output_distribution
from tqnn.neural.exact._fourier_network import FourierNetwork
from tqnn.neural.exact._history import History, draw_history
from tqnn.neural.exact._neuron import Neuron
from tqnn.neural.exact._slices import sliced_distribution
