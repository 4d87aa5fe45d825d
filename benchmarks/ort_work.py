"""An ONNX Runtime workload of known cost: a chain of equal layers, 20 for `work=1.0`."""

import os

import numpy as np
import onnxruntime
from onnx import TensorProto, helper, numpy_helper

WIDTH = 160


def chain(work):
    layers = round(20 * work)
    nodes = []
    for index in range(layers):
        nodes.append(helper.make_node("MatMul", [f"x{index}", "identity"], [f"y{index}"]))
        nodes.append(helper.make_node("Abs", [f"y{index}"], [f"x{index + 1}"]))
    ends = [
        [helper.make_tensor_value_info(f"x{index}", TensorProto.FLOAT, [64, WIDTH])]
        for index in (0, layers)
    ]
    # The identity keeps the result the same however many layers there are.
    weight = numpy_helper.from_array(np.eye(WIDTH, dtype=np.float32), "identity")
    model = helper.make_model(
        helper.make_graph(nodes, "chain", *ends, [weight]),
        opset_imports=[helper.make_opsetid("", 17)],
        ir_version=8,
    )
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = int(os.environ.get("OMP_NUM_THREADS", "0"))
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    feed = {"x0": np.random.default_rng(0).random((64, WIDTH), np.float32)}
    return lambda: session.run(None, feed)
