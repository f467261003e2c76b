"""Numbers the outputs of operators. Inside a function, TensorFlow refers to them by name."""

from __future__ import annotations

from typing import Any

_BATCH_NORM = "y batch_mean batch_variance reserve_space_1 reserve_space_2"
_NORM_GRADIENT = "x_backprop scale_backprop offset_backprop reserve_space_4 reserve_space_5"
_PARSED = "sparse_indices*{0} sparse_values*sparse_types sparse_shapes*{0} dense_values*Tdense"
_RAGGED = "output_nested_splits*{} output_dense_values"

# Operators with more than one named output. `name*attribute` is a list of that many tensors.
_TABLE = {
    "BlockLSTM BlockLSTMV2 LSTMBlockCell": "i cs f o ci co h",
    "BroadcastGradientArgs": "r0 r1",
    "CTCGreedyDecoder": "decoded_indices decoded_values decoded_shape log_probability",
    "DenseCountSparseOutput": "output_indices output_values output_dense_shape",
    "CombinedNonMaxSuppression": "nmsed_boxes nmsed_scores nmsed_classes valid_detections",
    "CudnnRNN": "output output_h output_c reserve_space",
    "CudnnRNNV2 CudnnRNNV3": "output output_h output_c reserve_space host_reserved",
    "DenseToDenseSetOperation": "result_indices result_values result_shape",
    "FusedBatchNorm FusedBatchNormV2": _BATCH_NORM,
    "FusedBatchNormV3": f"{_BATCH_NORM} reserve_space_3",
    "FusedBatchNormGradV3": _NORM_GRADIENT,
    "GRUBlockCell": "r u c h",
    "ListDiff": "out idx",
    "LogMatrixDeterminant": "sign log_abs_determinant",
    "Lu": "lu p",
    "MaxPoolWithArgmax": "output argmax",
    "Merge": "output value_index",
    "NonMaxSuppressionV4": "selected_indices valid_outputs",
    "NonMaxSuppressionV5": "selected_indices selected_scores valid_outputs",
    "ParseExample": _PARSED.format("Nsparse"),
    "ParseExampleV2": _PARSED.format("num_sparse")
    + " ragged_values*ragged_value_types ragged_row_splits*ragged_split_types",
    "ParseSequenceExampleV2": "context_sparse_indices*Ncontext_sparse "
    "context_sparse_values*context_sparse_types context_sparse_shapes*Ncontext_sparse "
    "context_dense_values*Tcontext_dense context_ragged_values*context_ragged_value_types "
    "context_ragged_row_splits*context_ragged_split_types "
    "feature_list_sparse_indices*Nfeature_list_sparse "
    "feature_list_sparse_values*feature_list_sparse_types "
    "feature_list_sparse_shapes*Nfeature_list_sparse "
    "feature_list_dense_values*feature_list_dense_types "
    "feature_list_dense_lengths*Nfeature_list_dense "
    "feature_list_ragged_values*feature_list_ragged_value_types "
    "feature_list_ragged_outer_splits*feature_list_ragged_split_types "
    "feature_list_ragged_inner_splits*feature_list_ragged_split_types",
    "ParseSingleExample": _PARSED.format("num_sparse"),
    "Qr": "q r",
    "QuantizeDownAndShrinkRange QuantizeV2 Requantize": "output output_min output_max",
    "QuantizedAdd QuantizedMul": "z min_z max_z",
    "QuantizedAvgPool QuantizedConv2D QuantizedMaxPool": "output min_output max_output",
    "QuantizedBiasAdd": "output min_out max_out",
    "QuantizedConcat QuantizedReshape": "output output_min output_max",
    "QuantizedMatMul": "out min_out max_out",
    "QuantizedRelu QuantizedRelu6": "activations min_activations max_activations",
    "RaggedCross": "output_values output_row_splits",
    "RaggedGather": _RAGGED.format("OUTPUT_RAGGED_RANK"),
    "RaggedRange": "rt_nested_splits rt_dense_values",
    "RaggedTensorFromVariant": _RAGGED.format("output_ragged_rank"),
    "RaggedTensorToSparse": "sparse_indices sparse_values sparse_dense_shape",
    "RegexSplitWithOffsets": "tokens begin_offsets end_offsets row_splits",
    "RequantizationRange": "output_min output_max",
    "SampleDistortedBoundingBox SampleDistortedBoundingBoxV2": "begin size bboxes",
    "SelfAdjointEigV2": "e v",
    "SentencepieceTokenizeOp": "output_values output_splits",
    "SoftmaxCrossEntropyWithLogits SparseSoftmaxCrossEntropyWithLogits": "loss backprop",
    "SparseFillEmptyRows": "output_indices output_values empty_row_indicator reverse_index_map",
    "SparseAdd": "sum_indices sum_values sum_shape",
    "SparseConcat SparseCross SparseCrossV2": "output_indices output_values output_shape",
    "SparseSlice": "output_indices output_values output_shape",
    "SparseSplit": "output_indices*num_split output_values*num_split output_shape*num_split",
    "SparseReshape": "output_indices output_shape",
    "SparseReorder": "output_indices output_values",
    "StatelessRandomGetKeyCounter": "key counter",
    "StatelessRandomGetKeyCounterAlg": "key counter alg",
    "StringNGrams": "ngrams ngrams_splits",
    "StringSplit StringSplitV2": "indices values shape",
    "Svd": "s u v",
    "Switch": "output_false output_true",
    "TFText>NgramsStringJoin": "output_values output_row_splits*RAGGED_RANK",
    "TFText>RoundRobinTrim": "values*N row_splits*N",
    "TFText>WhitespaceTokenizeWithOffsetsV2": "output_tokens output_row_splits "
    "output_start_offsets output_end_offsets",
    "TensorArrayConcatV3": "value lengths",
    "TensorArrayV3": "handle flow",
    "TensorListConcat TensorListConcatV2": "tensor lengths",
    "TensorListPopBack": "output_handle tensor",
    "TopK TopKV2": "values indices",
    "UnicodeDecode": "row_splits char_values",
    "UnicodeDecodeWithOffsets": "row_splits char_values char_to_byte_starts",
    "Unique UniqueV2": "y idx",
    "UniqueWithCounts UniqueWithCountsV2": "y idx count",
    "WordpieceTokenizeWithOffsets": "output_values output_row_lengths start_values limit_values",
    # One output that is a list.
    "Case If PartitionedCall StatefulPartitionedCall StatelessCase StatelessIf": "output*Tout",
    "IdentityN StatelessWhile While": "output*T",
    "ConcatOffset": "offset*N",
    "DynamicPartition": "outputs*num_partitions",
    "IteratorGetNext": "components*output_types",
    "QueueDequeueManyV2 QueueDequeueUpToV2 QueueDequeueV2": "components*component_types",
    "RestoreV2": "tensors*dtypes",
    "ShapeN": "output*N",
    "Split SplitV": "output*num_split",
    "Unpack": "output*num",
    "XlaCallModule": "output*Tout",
}
OUTPUTS = {op: outputs.split() for ops, outputs in _TABLE.items() for op in ops.split()}


def declared_outputs(op_def: Any) -> list[str]:
    """An OpDef's outputs, spelled as in the table."""
    counts = (arg.number_attr or arg.type_list_attr for arg in op_def.output_arg)
    return [
        f"{arg.name}*{n}" if n else arg.name
        for arg, n in zip(op_def.output_arg, counts, strict=True)
    ]


def first_ports(outputs: list[str], attrs: Any) -> tuple[dict[str, int], int]:
    """The number of the first tensor of each output, and how many tensors there are in all."""
    first, total = {}, 0
    for output in outputs:
        name, _, counted_by = output.partition("*")
        first[name] = total
        if not counted_by:
            total += 1
        elif counted_by in attrs:
            total += max(attrs[counted_by].i, len(attrs[counted_by].list.type))
    return first, total
