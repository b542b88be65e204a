"""Pictures of spin networks, models and symbols."""

from tqnn.viz._architecture import describe, sizes
from tqnn.viz._draw import draw
from tqnn.viz._kernels import MOST_IN, MOST_LAYERS, MOST_OUT, kernels
from tqnn.viz._layers import MAX_LINKS, draw_layers
from tqnn.viz._layout import node_places
from tqnn.viz._sketch import of_model
from tqnn.viz._style import (
    FAINT,
    INK,
    NEGATIVE,
    POSITIVE,
    SIGNED,
    TWINS,
    Picture,
    panels,
    spin_axis,
    spin_label,
)
from tqnn.viz._symbols import draw_ponzano_regge
