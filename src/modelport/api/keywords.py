"""The keywords of the public functions, in the form that editors and type checkers read.

docs/generate.py writes this file. To renew it, run `make docs`.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, TypedDict

from modelport.core.options import Names, PathLike


class ReadingKeywords(TypedDict, total=False):
    inputs: Names | Mapping[str, Any] | None
    """Set the shapes of inputs, as in image[N,224,224,3], or start the model at inner tensors. A
    dimension is a size, a name, or -1 to leave it as it is."""
    outputs: Names | None
    """The outputs to keep, or inner tensors to end the model at. For a tabular model, also further
    results such as leaves, or the names of steps."""
    signature: str | None
    """Which function to convert, if the model has several."""
    tags: Names | None
    """The tags that select a graph in a SavedModel. Default: serve."""
    sample: Any
    """An example of the model's input, which shows its columns, types and shapes: a CSV, Parquet,
    .npy or .npz file."""
    custom_ops: Names | Mapping[str, Any] | None
    """TensorFlow or TFLite operators to keep as custom ONNX nodes, for a runtime that has its own
    kernels for them."""
    extra_opset: Names | None
    """Allow operators from outside the ONNX standard: com.microsoft for those of ONNX Runtime, or
    ai.onnx.contrib for those of onnxruntime-extensions."""
    drop_asserts: bool
    """Leave out the Assert operators of a TensorFlow graph."""
    zipmap: bool
    """Return a classifier's probabilities as one map from class to probability for each row,
    instead of a matrix."""
    raw_scores: bool
    """Return raw scores instead of probabilities, or a regressor's value before its link
    function."""
    float32: bool
    """Compute a tabular model in float32, for runtimes that lack float64. A row near a tree's
    threshold may then reach another leaf."""
    trust: bool
    """Allow code in the model file to run, as a pickle or a Keras Lambda needs. Use it only on
    files whose author you trust."""
    weights: PathLike | None
    """The .caffemodel file that holds the weights for a .prototxt."""
    caffe_proto: PathLike | None
    """The caffe.proto file of the Caffe fork that the model was made with."""
    dequantize: bool
    """Turn a quantised TFLite model into a float32 model, with float32 inputs and outputs."""
    zero_state: bool
    """Start a TFLite model's recurrent layers from zero in each run, instead of making their state
    an input and an output."""


class WritingKeywords(TypedDict, total=False):
    optimize: bool
    """If False: Keep the graph as it was read, without simplifying it or fusing its nodes."""
    fp16: bool
    """Use float16 wherever that is safe, which halves the size. Inputs and outputs keep their
    types."""
    int8: str | None
    """Quantise to 8 bits. The mode is dynamic for transformers, static for convolutional networks
    (it needs --data), or weights to make the file smaller and nothing else."""
    keep_float32: Names | None
    """Operators or layers to keep in float32 under --fp16, --int8 or --int4."""
    fp16_io: bool
    """Like --fp16, but the inputs and outputs become float16 too."""
    int4: bool
    """Store weight matrices in 4 bits, and the other weights in 8 bits."""
    scales: Names | Mapping[str, Any] | None
    """Your own scales and uint8 zero points for --int8 static, in place of calibrated ones."""
    opset: int | None
    """The ONNX operator set to write. Use a lower one for an older runtime. Default: 21, or the
    opset of an ONNX source."""
    ml_ops: bool
    """If False: Write trees and lookups with plain tensor operators, for runtimes such as OpenVINO
    that lack the ai.onnx.ml operators."""
    signed_weights: bool
    """Keep the weights of a quantised source in int8 instead of uint8. This is faster, but gives
    wrong results on x86 processors without VNNI."""
    inference_model: bool
    """Also export the model for Paddle Inference. This needs Paddle to be installed."""


class ModelKeywords(ReadingKeywords, WritingKeywords, total=False):
    to: str | None
    """The format to write: onnx, paddle or tflite. Default: tflite for an output that ends in
    .tflite, and otherwise onnx."""
    verify: bool
    """Run the source and the result on the same inputs, and write nothing if they differ. This
    needs the source's framework."""
    rename: Names | Mapping[str, Any] | None
    """Give inputs and outputs new names."""
    inputs_as_nchw: Names | None
    """Channels-last inputs that should take channels-first data instead."""
    outputs_as_nchw: Names | None
    """Channels-last outputs that should return channels-first data instead."""
    inputs_as_nhwc: Names | None
    """Channels-first inputs that should take channels-last data instead."""
    outputs_as_nhwc: Names | None
    """Channels-first outputs that should return channels-last data instead."""
    dynamic_batch: bool
    """Make a model with a fixed batch size accept batches of any size."""


class ConvertKeywords(ModelKeywords, total=False):
    data: Any
    """Real inputs, on which to verify the result, calibrate int8 and measure the error of a lower
    precision: a .npy, .npz, CSV or Parquet file, or a folder of NumPy files."""
    tolerance: float | None
    """The largest relative error to accept in any output, such as 0.01."""
    report: PathLike | None
    """Verify the result, and write the findings to this HTML file."""
