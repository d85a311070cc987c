"""A tiny sentence model in ONNX, which knows that a few words mean the same, and a hub for it."""

import hashlib
import json

import numpy as np
from onnx import TensorProto, helper, numpy_helper

from tests.support.http import Response
from tests.support.stories import EVENTS

WIDTH = 48
_COMMIT = "a" * 40


def write_model(folder, seed=0):
    """The words of each of ``EVENTS`` have nearly one vector, and other letters have their own."""
    random, vectors = np.random.default_rng(seed), {"[UNK]": np.zeros(WIDTH)}
    for letter in "abcdefghijklmnopqrstuvwxyz":
        vectors[letter] = np.zeros(WIDTH)
        vectors[f"##{letter}"] = random.normal(size=WIDTH) / 5
        for second in "abcdefghijklmnopqrstuvwxyz":
            vectors[f"##{letter}{second}"] = random.normal(size=WIDTH) / 5
    for words in EVENTS.values():
        meaning = random.normal(size=WIDTH)
        for word in words.lower().replace("#", "").split():
            vectors[word] = meaning + random.normal(size=WIDTH) / 3
    tokenizer = {
        "version": "1.0",
        "added_tokens": [],
        "normalizer": {"type": "Lowercase"},
        "pre_tokenizer": {"type": "Whitespace"},
        "model": {
            "type": "WordPiece",
            "unk_token": "[UNK]",
            "continuing_subword_prefix": "##",
            "max_input_chars_per_word": 100,
            "vocab": {token: number for number, token in enumerate(vectors)},
        },
    }
    weights = {
        "table": np.array(list(vectors.values()), np.float32),
        "identity": np.eye(WIDTH, dtype=np.int8),
    }
    # Like a quantised export, it rounds a whole batch to one scale.
    nodes = [
        helper.make_node("Gather", ["table", "input_ids"], ["words"]),
        helper.make_node("DynamicQuantizeLinear", ["words"], ["rounded", "step", "zero"]),
        helper.make_node("MatMulInteger", ["rounded", "identity", "zero"], ["product"]),
        helper.make_node("Cast", ["product"], ["floats"], to=TensorProto.FLOAT),
        helper.make_node("Mul", ["floats", "step"], ["states"]),
    ]
    graph = helper.make_graph(
        nodes,
        "tiny",
        [helper.make_tensor_value_info("input_ids", TensorProto.INT64, ["posts", "tokens"])],
        [helper.make_tensor_value_info("states", TensorProto.FLOAT, ["posts", "tokens", WIDTH])],
        [numpy_helper.from_array(array, name) for name, array in weights.items()],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 13)], ir_version=8)
    (folder / "onnx").mkdir(parents=True)
    (folder / "onnx/model.onnx").write_bytes(model.SerializeToString())
    (folder / "tokenizer.json").write_text(json.dumps(tokenizer))
    return folder


def hub_of(name, folder):
    """Answers as the Hugging Face hub does, for one model."""
    files = {str(p.relative_to(folder)): p.read_bytes() for p in folder.rglob("*") if p.is_file()}

    def respond(request):
        if request.path == f"/api/models/{name}":
            return Response(json.dumps({"id": name, "siblings": [{"rfilename": f} for f in files]}))
        if body := files.get(request.path.removeprefix(f"/{name}/resolve/main/")):
            digest = hashlib.sha256(body).hexdigest()
            return Response(body, headers={"X-Repo-Commit": _COMMIT, "ETag": f'"{digest}"'})
        return Response(status=404)

    return respond
