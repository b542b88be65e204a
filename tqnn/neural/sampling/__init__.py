"""Shots: simulated measurements of the whole network."""

from tqnn.neural.sampling._binomial import draw_rises
from tqnn.neural.sampling._gaussians import GaussianLayer
from tqnn.neural.sampling._hosted import Draw, draw_links, sample_hosted
from tqnn.neural.sampling._sampling import check_method, links_for, sample_model
