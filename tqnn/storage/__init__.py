"""Saving and loading: ``.tqnn`` files, GraphML, and the other files that hold a network."""

from tqnn.storage._kinds import read_saved
from tqnn.storage._literals import read_literal, write_literal
from tqnn.storage._networks import read_network
from tqnn.storage._storage import load, save, saved_bytes
