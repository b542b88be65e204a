"""Networks that interfere: strands of spin 1/2, in the basis of their fusion paths."""

from tqnn.fusion._circuit import ExchangeCircuit, evolution_of
from tqnn.fusion._evolution import Evolution
from tqnn.fusion._jones import jones
from tqnn.fusion._paths import Paths
