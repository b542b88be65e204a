"""The runners that contract whole tensors, two at a time."""

from tqnn.contraction.dense._autograd import Autograd
from tqnn.contraction.dense._compiled import Compiled, rescaling_shift
from tqnn.contraction.dense._compressed import Compressed
from tqnn.contraction.dense._logs import LOG_ENTRY_BYTES, CompiledLogs
from tqnn.contraction.dense._matrices import GridMatrices, Matrices, ReplicaMatrices
from tqnn.contraction.dense._pairwise import EXACT_TERMS, reduced
from tqnn.contraction.dense._sweep import SweptLogs
