"""Makes a quantised network treat each token by itself.

As exported, it rounds a whole batch to one scale, so a post's vector changes with the posts beside
it, and stories would depend on where batches end. A scale per token mends that, and is also closer
to the unquantised model.
"""

from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np

_AXES_ARE_AN_INPUT_FROM = 18


def scaled_by_token(network: Path) -> bytes | str:
    """Return the changed network, or its path if it rounds no batch."""
    import onnx

    model = onnx.load(network, load_external_data=False)
    graph, readers = model.graph, defaultdict(list)
    for node in graph.node:
        for name in node.input:
            readers[name].append(node)
    opset = max(each.version for each in model.opset_import if each.domain in ("", "ai.onnx"))
    nodes = []
    owed: dict[str, str] = {}  # The range by which a result has yet to be multiplied.
    for node in graph.node:
        casts = _casts_after(node, readers) if node.op_type == "DynamicQuantizeLinear" else []
        if casts:
            nodes += _rounding(node, opset)
            owed |= {cast.output[0]: f"{node.output[0]}/range" for cast in casts}
        elif (result := node.output[0]) in owed:
            cast = onnx.helper.make_node(
                "Cast", node.input, [f"{result}/unit"], to=onnx.TensorProto.FLOAT
            )
            nodes += [cast, onnx.helper.make_node("Mul", [*cast.output, owed[result]], [result])]
        else:
            nodes.append(node)
    if not owed:
        return str(network)
    constants = {"zero": np.uint8(128), "step": np.float32(1 / 127), "axes": np.array([-1], "i8")}
    weights = [
        *graph.initializer,
        *(onnx.numpy_helper.from_array(np.asarray(v), f"token/{k}") for k, v in constants.items()),
    ]
    changed = onnx.helper.make_graph(nodes, graph.name, graph.input, graph.output, weights)
    graph.CopyFrom(changed)
    onnx.load_external_data_for_model(model, str(network.parent))
    return bytes(model.SerializeToString())


def _casts_after(rounding: Any, readers: dict[str, list[Any]]) -> list[Any]:
    """Find where the products of the rounded values become floats, if that is their only use."""
    products = readers[rounding.output[0]]
    casts = [cast for product in products for cast in readers[product.output[0]]]
    is_usual = all(
        each.op_type == "MatMulInteger" and each.input[1] != rounding.output[0] for each in products
    )
    return casts if is_usual and all(cast.op_type == "Cast" for cast in casts) else []


def _rounding(node: Any, opset: int) -> list[Any]:
    """Divide each token by its own range, and round it with a fixed step."""
    from onnx.helper import make_node

    (values,), (rounded, step, zero) = node.input, node.output
    size, largest, unit = (f"{rounded}/{part}" for part in ("size", "range", "unit"))
    return [
        make_node("Abs", [values], [size]),
        make_node("ReduceMax", [size, "token/axes"], [largest])
        if opset >= _AXES_ARE_AN_INPUT_FROM
        else make_node("ReduceMax", [size], [largest], axes=[-1]),
        make_node("Div", [values, largest], [unit]),
        make_node("QuantizeLinear", [unit, "token/step", "token/zero"], [rounded]),
        make_node("Identity", ["token/step"], [step]),
        make_node("Identity", ["token/zero"], [zero]),
    ]
