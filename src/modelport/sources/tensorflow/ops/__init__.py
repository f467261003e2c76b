"""TensorFlow's operators by topic. Importing a module registers its operators."""

from modelport.sources.tensorflow.interpreter import OPERATORS
from modelport.sources.tensorflow.ops import (  # noqa: F401
    branching,
    complex_numbers,
    convolution,
    elementwise,
    indexing,
    lists,
    looping,
    normalization,
    pooling,
    products,
    reduction,
    shapes,
    variables,
)

OPERATORS.defer(
    __name__,
    [
        "audio",
        "detection",
        "dilation",
        "examples",
        "gradients",
        "hashing",
        "image",
        "matrices",
        "quantization",
        "quantized",
        "ragged",
        "random",
        "recurrent",
        "resizing",
        "searching",
        "sequence_examples",
        "sparse",
        "stablehlo",
        "stateless",
        "strings",
        "tables",
        "tokenizers",
    ],
)
