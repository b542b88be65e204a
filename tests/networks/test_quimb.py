import networkx as nx
import numpy as np
import pytest

import tqnn
from tests.storage.samples import dressed
from tests.support import random_model

NETWORKS = {
    "tetrahedron": lambda: tqnn.tetrahedron_network(1, 1, 1, 1.5, 0.5, 1.5),
    "honeycomb": lambda: tqnn.honeycomb([[1, 2], [2, 1]]),
    "loop": lambda: tqnn.honeycomb([[3]]),
    "empty": lambda: tqnn.honeycomb([[0]]),
    "inadmissible": lambda: tqnn.theta_network(1, 1, 3),
    "dressed": dressed,
    "circuit": lambda: tqnn.circuit_network("qreg q[2]; h q[0]; t q[0]; cx q[0], q[1];", "11"),
    "history": lambda: tqnn.quantize(*random_model((4, 3, 2)), 2).history([0.1] * 4).network,
}


@pytest.mark.parametrize("name", NETWORKS)
def test_quimb_contracts_a_network_to_its_value(name):
    network = NETWORKS[name]()
    expected = complex(tqnn.evaluate(network))
    assert complex(network.to_quimb().contract()) == pytest.approx(expected, rel=1e-10, abs=1e-300)


def test_nodes_are_tagged_and_open_legs_named():
    star = nx.DiGraph([(leg, "hub", {"spin": 1, "head_port": n}) for n, leg in enumerate("abcd")])
    nx.set_node_attributes(star, dict.fromkeys("abcd", True), "open")
    star.nodes["hub"]["intertwiner"], star.edges["b", "hub"]["sign"] = [1], -1
    network = tqnn.SpinNetwork.from_networkx(star)
    found = network.to_quimb()
    assert [len(found.select_tensors(tag)) for tag in ("node hub", "N1", "L1")] == [2, 2, 1]
    tensor = found.contract(output_inds=[f"k{axis}" for axis in range(4)])
    np.testing.assert_allclose(tensor.data, tqnn.open_tensor(network).to_array(), atol=1e-14)


def test_a_model_has_tensors_only_in_a_history():
    with pytest.raises(ValueError, match=r"q\.history"):
        tqnn.quantize(*random_model((3, 2))).network.to_quimb()
