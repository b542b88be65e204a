"""Hosting an ONNX graph. Importing this imports onnx, and only a host imports ONNX Runtime.

Graph --MAPS--------> a Site for each node that multiplies by a trained weight
      --Program-----> Segment, Site, Segment, ...: ONNX Runtime runs the segments
"""

from tqnn.models.hosts.ort._graph import Graph, attributes, kind_of
from tqnn.models.hosts.ort._ledger import coverage_of
from tqnn.models.hosts.ort._ort_host import OrtHost
