"""The fields of a TFLite file, and the meaning of its numbers.

`flatbuffer.py` explains the notation. A field that is not read cannot change a result, or the
operator's tensors repeat its content.
"""

from __future__ import annotations

TABLE_FACTS = "modelport"  # the name of the metadata that holds a tabular model's columns

TABLES = {
    "Model": "version uint, operator_codes [OperatorCode], subgraphs [SubGraph], "
    "_description text, buffers [Buffer], _, metadata [Metadata], signatures [Signature]",
    "Metadata": "name text, buffer uint",
    "OperatorCode": "short_code byte, custom_code text, _version int=1, code int",
    "SubGraph": "tensors [Tensor], inputs [int], outputs [int], operators [Operator], name text",
    "Tensor": "shape [int], type type, buffer uint, name text, quantization Quantization, "
    "is_variable bool, sparsity Sparsity, shape_signature [int], _has_rank bool, _, "
    "external_buffer uint",
    "Quantization": "_, _, scale [float], zero_point [long], details_type ubyte, "
    "details table, axis int",
    "Blockwise": "scales int, zero_points int, block_size int",
    "Sparsity": "traversal_order [int], block_map [int], dimensions [Dimension]",
    "Dimension": "is_sparse byte, size int, segments_type ubyte, segments table, "
    "indices_type ubyte, indices table",
    "Operator": "code uint, inputs [int], outputs [int], options_type ubyte, options table, "
    "custom_options span, _, _, _, large_options_offset ulong, large_options_size ulong, "
    "options2_type ubyte, options2 table",
    "Buffer": "data span, offset ulong, size ulong",
    "Signature": "inputs [Port], outputs [Port], key text, _, subgraph uint",
    "Port": "name text, tensor uint",
}
INDEX_VECTORS = {1: "values [int]", 2: "values [ushort]", 3: "values [ubyte]"}

# By their number in the two unions of options. The others have no fields.
OPTIONS = {
    # Conv2D
    1: "padding padding, stride_w int, stride_h int, activation activation, dilation_w int=1, "
    "dilation_h int=1, quantized_bias_type type",
    # DepthwiseConv2D
    2: "padding padding, stride_w int, stride_h int, depth_multiplier int, activation "
    "activation, dilation_w int=1, dilation_h int=1",
    # Pool2D
    5: "padding padding, stride_w int, stride_h int, filter_width int, filter_height int, "
    "activation activation",
    6: "rank int, activation activation, asymmetric_quantize_inputs bool",  # SVDF
    7: "activation activation, asymmetric_quantize_inputs bool",  # RNN
    # FullyConnected
    8: "activation activation, weights_format byte, keep_num_dims bool, "
    "asymmetric_quantize_inputs bool, quantized_bias_type type",
    9: "beta float",  # Softmax
    10: "axis int, activation activation",  # Concatenation
    11: "activation activation, pot_scale_int16 bool=1",  # Add
    12: "activation activation",  # L2Norm
    13: "depth_radius int, bias float, alpha float, beta float",  # LocalResponseNormalization
    # LSTM
    14: "activation activation, cell_clip float, proj_clip float, kernel_type byte, "
    "asymmetric_quantize_inputs bool",
    15: "_, _, align_corners bool, half_pixel_centers bool",  # ResizeBilinear
    17: "new_shape [int]",  # Reshape
    19: "block_size int",  # SpaceToDepth
    20: "combiner byte",  # EmbeddingLookupSparse
    21: "activation activation",  # Mul
    23: "axis int, batch_dims int",  # Gather
    27: "keep_dims bool",  # Reducer
    28: "activation activation, pot_scale_int16 bool=1",  # Sub
    29: "activation activation",  # Div
    30: "squeeze_dims [int]",  # Squeeze
    31: "time_major bool, activation activation, asymmetric_quantize_inputs bool",  # SequenceRNN
    # StridedSlice
    32: "begin_mask int, end_mask int, ellipsis_mask int, new_axis_mask int, shrink_axis_mask "
    "int, offset bool",
    35: "num_splits int",  # Split
    37: "_in_data_type type, _out_data_type type",  # Cast
    40: "_output_type type",  # ArgMax
    # TransposeConv
    49: "padding padding, stride_w int, stride_h int, activation activation, quantized_bias_type "
    "type",
    50: "_",  # SparseToDense
    55: "_out_type type",  # Shape
    57: "_output_type type",  # ArgMin
    58: "min float, max float, num_bits int, narrow_range bool",  # FakeQuant
    59: "_values_count int, axis int",  # Pack
    61: "axis int",  # OneHot
    64: "num int, axis int",  # Unpack
    # BidirectionalSequenceLSTM
    69: "activation activation, cell_clip float, proj_clip float, merge_outputs bool, time_major "
    "bool=1, asymmetric_quantize_inputs bool",
    # BidirectionalSequenceRNN
    70: "time_major bool, activation activation, merge_outputs bool, asymmetric_quantize_inputs "
    "bool",
    # UnidirectionalSequenceLSTM
    71: "activation activation, cell_clip float, proj_clip float, time_major bool, "
    "asymmetric_quantize_inputs bool, diagonal_recurrent_tensors bool",
    74: "align_corners bool, half_pixel_centers bool",  # ResizeNearestNeighbor
    75: "alpha float",  # LeakyRelu
    77: "mode byte",  # MirrorPad
    79: "num_splits int",  # SplitV
    80: "_idx_out_type type=2",  # Unique
    87: "seq_dim int, batch_dim int",  # ReverseSequence
    92: "then_subgraph int, else_subgraph int",  # If
    93: "cond_subgraph int, body_subgraph int",  # While
    94: "block_size int",  # DepthToSpace
    101: "adj_x bool, adj_y bool, asymmetric_quantize_inputs bool",  # BatchMatMul
    102: "exclusive bool, reverse bool",  # Cumsum
    103: "init_subgraph int",  # CallOnce
    # Conv3D
    106: "padding padding, stride_d int, stride_w int, stride_h int, activation activation, "
    "dilation_d int=1, dilation_w int=1, dilation_h int=1",
    107: "table_id int, _, _",  # Hashtable
    111: "container text, shared_name text",  # VarHandle
    114: "_seed long, _seed2 long",  # Random
    115: "boundaries [float]",  # Bucketize
    116: "approximate bool",  # Gelu
}
# Those of StableHLO have the names that its own attributes have.
OPTIONS_2 = {
    1: "dimension long",  # Concatenate
    2: "broadcast_dimensions [long]",  # BroadcastInDim
    3: "start_indices [long], limit_indices [long], strides [long]",  # Slice
    # Convolution
    4: "window_strides [long], padding [long], lhs_dilation [long], rhs_dilation [long], "
    "window_reversal [bool], input_batch_dimension long, input_feature_dimension long, "
    "input_spatial_dimensions [long], kernel_input_feature_dimension long, "
    "kernel_output_feature_dimension long, kernel_spatial_dimensions [long], "
    "output_batch_dimension long, output_feature_dimension long, output_spatial_dimensions [long], "
    "feature_group_count long, batch_group_count long, _",
    6: "dimensions [long], body_subgraph int",  # Reduce
    # Scatter
    7: "_, update_window_dims [long], inserted_window_dims [long], scattered_dims_to_operand_dims "
    "[long], index_vector_dim long, _, update_subgraph int",
    8: "comparison_direction direction, compare_type comparison",  # Compare
    9: "slice_sizes [long]",  # DynamicSlice
    10: "edge_padding_low [long], edge_padding_high [long], interior_padding [long]",  # Pad
    11: "iota_dimension long",  # Iota
    # DotGeneral
    12: "lhs_batching_dimensions [long], rhs_batching_dimensions [long], "
    "lhs_contracting_dimensions [long], rhs_contracting_dimensions [long], _",
    # ReduceWindow
    13: "window_dimensions [long], window_strides [long], base_dilations [long], window_dilations "
    "[long], padding [long], body_subgraph int",
    14: "dimension long, _, comparator_subgraph int",  # Sort
    15: "cond_subgraph int, body_subgraph int",  # While
    # Gather
    16: "offset_dims [long], collapsed_slice_dims [long], start_index_map [long], index_vector_dim "
    "long, slice_sizes [long], _",
    17: "permutation [long]",  # Transpose
    19: "rng_algorithm generator",  # RngBitGenerator
    21: "_, decomposition_subgraph int, _, _, _",  # Composite
    23: "branch_subgraphs [int]",  # Case
}

ENUMS = {
    "activation": "NONE RELU RELU_N1_TO_1 RELU6 TANH SIGN_BIT",
    "comparison": "NOTYPE FLOAT TOTALORDER SIGNED UNSIGNED",
    "direction": "EQ NE GE GT LE LT",
    "generator": "DEFAULT PHILOX THREE_FRY",
    "padding": "same valid",
    "type": "float32 float16 int32 uint8 int64 string bool int16 complex64 int8 float64 complex128 "
    "uint64 resource variant uint32 uint16 int4 bfloat16 int2 uint4 float8_e4m3fn float8_e5m2",
}

OPERATORS = """
ADD AVERAGE_POOL_2D CONCATENATION CONV_2D DEPTHWISE_CONV_2D DEPTH_TO_SPACE DEQUANTIZE
EMBEDDING_LOOKUP FLOOR FULLY_CONNECTED HASHTABLE_LOOKUP L2_NORMALIZATION L2_POOL_2D
LOCAL_RESPONSE_NORMALIZATION LOGISTIC LSH_PROJECTION LSTM MAX_POOL_2D MUL RELU RELU_N1_TO_1 RELU6
RESHAPE RESIZE_BILINEAR RNN SOFTMAX SPACE_TO_DEPTH SVDF TANH CONCAT_EMBEDDINGS SKIP_GRAM CALL
CUSTOM EMBEDDING_LOOKUP_SPARSE PAD UNIDIRECTIONAL_SEQUENCE_RNN GATHER BATCH_TO_SPACE_ND
SPACE_TO_BATCH_ND TRANSPOSE MEAN SUB DIV SQUEEZE UNIDIRECTIONAL_SEQUENCE_LSTM STRIDED_SLICE
BIDIRECTIONAL_SEQUENCE_RNN EXP TOPK_V2 SPLIT LOG_SOFTMAX DELEGATE BIDIRECTIONAL_SEQUENCE_LSTM CAST
PRELU MAXIMUM ARG_MAX MINIMUM LESS NEG PADV2 GREATER GREATER_EQUAL LESS_EQUAL SELECT SLICE SIN
TRANSPOSE_CONV SPARSE_TO_DENSE TILE EXPAND_DIMS EQUAL NOT_EQUAL LOG SUM SQRT RSQRT SHAPE POW
ARG_MIN FAKE_QUANT REDUCE_PROD REDUCE_MAX PACK LOGICAL_OR ONE_HOT LOGICAL_AND LOGICAL_NOT UNPACK
REDUCE_MIN FLOOR_DIV REDUCE_ANY SQUARE ZEROS_LIKE FILL FLOOR_MOD RANGE RESIZE_NEAREST_NEIGHBOR
LEAKY_RELU SQUARED_DIFFERENCE MIRROR_PAD ABS SPLIT_V UNIQUE CEIL REVERSE_V2 ADD_N GATHER_ND COS
WHERE RANK ELU REVERSE_SEQUENCE MATRIX_DIAG QUANTIZE MATRIX_SET_DIAG ROUND HARD_SWISH IF WHILE
NON_MAX_SUPPRESSION_V4 NON_MAX_SUPPRESSION_V5 SCATTER_ND SELECT_V2 DENSIFY SEGMENT_SUM
BATCH_MATMUL PLACEHOLDER_FOR_GREATER_OP_CODES CUMSUM CALL_ONCE BROADCAST_TO RFFT2D CONV_3D IMAG
REAL COMPLEX_ABS HASHTABLE HASHTABLE_FIND HASHTABLE_IMPORT HASHTABLE_SIZE REDUCE_ALL
CONV_3D_TRANSPOSE VAR_HANDLE READ_VARIABLE ASSIGN_VARIABLE BROADCAST_ARGS RANDOM_STANDARD_NORMAL
BUCKETIZE RANDOM_UNIFORM MULTINOMIAL GELU DYNAMIC_UPDATE_SLICE RELU_0_TO_1 UNSORTED_SEGMENT_PROD
UNSORTED_SEGMENT_MAX UNSORTED_SEGMENT_SUM ATAN2 UNSORTED_SEGMENT_MIN SIGN BITCAST BITWISE_XOR
RIGHT_SHIFT STABLEHLO_LOGISTIC STABLEHLO_ADD STABLEHLO_DIVIDE STABLEHLO_MULTIPLY STABLEHLO_MAXIMUM
STABLEHLO_RESHAPE STABLEHLO_CLAMP STABLEHLO_CONCATENATE STABLEHLO_BROADCAST_IN_DIM
STABLEHLO_CONVOLUTION STABLEHLO_SLICE STABLEHLO_CUSTOM_CALL STABLEHLO_REDUCE STABLEHLO_ABS
STABLEHLO_AND STABLEHLO_COSINE STABLEHLO_EXPONENTIAL STABLEHLO_FLOOR STABLEHLO_LOG
STABLEHLO_MINIMUM STABLEHLO_NEGATE STABLEHLO_OR STABLEHLO_POWER STABLEHLO_REMAINDER
STABLEHLO_RSQRT STABLEHLO_SELECT STABLEHLO_SUBTRACT STABLEHLO_TANH STABLEHLO_SCATTER
STABLEHLO_COMPARE STABLEHLO_CONVERT STABLEHLO_DYNAMIC_SLICE STABLEHLO_DYNAMIC_UPDATE_SLICE
STABLEHLO_PAD STABLEHLO_IOTA STABLEHLO_DOT_GENERAL STABLEHLO_REDUCE_WINDOW STABLEHLO_SORT
STABLEHLO_WHILE STABLEHLO_GATHER STABLEHLO_TRANSPOSE DILATE STABLEHLO_RNG_BIT_GENERATOR
REDUCE_WINDOW STABLEHLO_COMPOSITE STABLEHLO_SHIFT_LEFT STABLEHLO_CBRT STABLEHLO_CASE
""".split()  # noqa: SIM905
