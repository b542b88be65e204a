import numpy as np
from matplotlib.colors import to_hex
from matplotlib.figure import Figure

import tqnn
from tests.support import random_model
from tqnn.viz._style import NEGATIVE, POSITIVE


def test_width_shows_spin_and_colour_shows_sign():
    q = tqnn.quantize(tqnn.FeedForward([[[-4, 0, 1, 2]]], [[0]]), [[0] * 4, [1] * 4], spin=2)
    figure = tqnn.draw(q)
    lines = figure.axes[0].collections[0]
    assert [segment[0, 1] for segment in lines.get_segments()] == [0.625, 0.875, 0.125]
    assert [to_hex(colour) for colour in lines.get_colors()] == [POSITIVE, POSITIVE, NEGATIVE]
    assert (np.diff(lines.get_linewidths()) > 0).all()
    assert figure._repr_png_().startswith(b"\x89PNG")


def test_a_wide_network_says_how_many_links_are_drawn():
    q, ax = tqnn.quantize(*random_model((784, 16, 2))), Figure().subplots()
    assert tqnn.draw(q.network, ax=ax, max_links=50) is ax.figure
    assert len(ax.collections[0].get_segments()) == 50 + np.count_nonzero(q.spins[1])
    assert ax.texts[0].get_text() == f"{np.count_nonzero(q.spins[0]):,} links\n(50 drawn)"


def test_a_network_without_links_is_drawn():
    figure = tqnn.draw(tqnn.quantize(*random_model((3, 2)), spin=0.1))
    assert figure.axes[0].texts[0].get_text() == "0 links"
    assert figure._repr_png_().startswith(b"\x89PNG")
