"""Models of one node, and what ONNX Runtime computes for them."""

from dataclasses import dataclass, field, replace

import numpy as np
import onnx
from onnx import helper, numpy_helper


@dataclass
class Stored:
    """An input that is a constant of the model."""

    value: object


@dataclass
class Case:
    """One node. Arrays are inputs of the model; lists, numbers and `Stored` are constants."""

    op_type: str
    inputs: tuple
    attrs: dict = field(default_factory=dict)
    outputs: int = 1
    opset: int = 21
    domain: str = ""
    reference: bool = False  # ONNX Runtime lacks it, so the standard's own evaluator judges

    @property
    def feed(self):
        return [x for x in self.inputs if isinstance(x, np.ndarray)]

    @property
    def usual_open_axes(self):
        """Those of the first input that a real model leaves open."""
        is_layer = "Norm" in self.op_type or self.op_type in ("Attention", "DeformConv", "MatMul")
        return (0,) if is_layer else (0, 2, 3)

    def with_weights_as_inputs(self):
        inputs = [x.value if isinstance(x, Stored) and np.ndim(x.value) else x for x in self.inputs]
        return replace(self, inputs=tuple(inputs))

    def vague_model(self, unknown):
        """No input states its "sizes", or not even its "ranks"."""
        model = self.model()
        for x in model.graph.output:
            x.type.tensor_type.ClearField("shape")
        for x in model.graph.input:
            for axis, dim in enumerate(x.type.tensor_type.shape.dim):
                dim.dim_param = f"{x.name}_size{axis}"
            if unknown == "ranks":
                x.type.tensor_type.ClearField("shape")
        return model

    def model(self, open_axes=()):
        """`open_axes` of the first input get no fixed size."""
        names, inputs, constants = [], [], []
        for index, x in enumerate(self.inputs):
            names.append("" if x is None else f"in{index}")
            if isinstance(x, np.ndarray):
                shape = [
                    f"size{axis}" if axis in open_axes and not inputs else size
                    for axis, size in enumerate(x.shape)
                ]
                kind = helper.np_dtype_to_tensor_dtype(x.dtype)
                inputs.append(helper.make_tensor_value_info(names[-1], kind, shape))
            elif x is not None:
                array = np.asarray(x.value if isinstance(x, Stored) else x)
                is_python = not isinstance(x, Stored) and array.dtype == np.float64
                array = array.astype(np.float32) if is_python else array
                constants.append(numpy_helper.from_array(array, names[-1]))
        results = [f"out{index}" for index in range(self.outputs)]
        node = helper.make_node(self.op_type, names, results, domain=self.domain, **self.attrs)
        outputs = [helper.make_empty_tensor_value_info(name) for name in results]
        graph = helper.make_graph([node], "case", inputs, outputs, constants)
        opsets = [helper.make_opsetid("", self.opset), helper.make_opsetid("ai.onnx.ml", 4)]
        model = helper.make_model(graph, opset_imports=opsets, ir_version=10)
        return onnx.shape_inference.infer_shapes(model)

    def expected(self):
        import onnxruntime
        from onnx.reference import ReferenceEvaluator

        model = self.model()
        feed = dict(zip((x.name for x in model.graph.input), self.feed, strict=True))
        if self.reference:
            return ReferenceEvaluator(model).run(None, feed)
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads, options.log_severity_level = 1, 4
        return onnxruntime.InferenceSession(model.SerializeToString(), options).run(None, feed)


def case(op_type, *inputs, outputs=1, opset=21, domain="", reference=False, **attrs):
    return Case(op_type, inputs, attrs, outputs, opset, domain, reference or opset > 28)
