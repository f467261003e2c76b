"""ONNX models from the standard's text form."""

import onnx
from onnx import numpy_helper, parser

from modelport.ir.schemas import versions_for


def parsed(text, opset=13, domains=(), **weights):
    imports = ", ".join([f'"" : {opset}', *(f'"{domain}" : 1' for domain in domains)])
    version = max(versions_for(opset)[0], 8 if domains else 4)
    proto = parser.parse_model(f"<ir_version: {version}, opset_import: [{imports}]> {text}")
    proto.graph.initializer.extend(numpy_helper.from_array(w, name) for name, w in weights.items())
    return proto


def saved(proto, folder, **options):
    onnx.save(proto, folder / "source.onnx", **options)
    return folder / "source.onnx"


def op_types(proto):
    return [node.op_type for node in proto.graph.node]
