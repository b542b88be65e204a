"""Hosting a torch module. Importing this imports torch."""

from tqnn.models.hosts.pytorch._copying import eager
from tqnn.models.hosts.pytorch._given import Given, within_ranges
from tqnn.models.hosts.pytorch._ledger import Ledger, constants_of, function_name, tensors_in
from tqnn.models.hosts.pytorch._maps import MAPS, window_of
from tqnn.models.hosts.pytorch._products import multiply
from tqnn.models.hosts.pytorch._program import Argument, Program, Step
from tqnn.models.hosts.pytorch._stepping import View
from tqnn.models.hosts.pytorch._storing import Layer, Stored, Tensor, restore, store
from tqnn.models.hosts.pytorch._torch_host import TorchHost
