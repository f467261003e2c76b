"""The values of each enum. One without a number follows the one before it."""

ENUMS = {
    "ArrayDataType": "INVALID_ARRAY_DATA_TYPE FLOAT32=65568 DOUBLE=65600 INT32=131104 INT8=131080 "
    "FLOAT16=65552",
    "BoxCoordinatesModeCoordinates": "CORNERS_HEIGHT_FIRST CORNERS_WIDTH_FIRST "
    "CENTER_SIZE_HEIGHT_FIRST CENTER_SIZE_WIDTH_FIRST",
    "ClassEncoding": "ReferenceClass OneVsRest",
    "ColorSpace": "INVALID_COLOR_SPACE GRAYSCALE=10 RGB=20 BGR=30 GRAYSCALE_FLOAT16=40",
    "DataType": "UNUSED_TYPE BOOL STRING FLOAT8E4M3FN=40 FLOAT8E5M2 FLOAT16=10 FLOAT32 FLOAT64 "
    "BFLOAT16 INT8=21 INT16 INT32 INT64 INT4 UINT8=31 UINT16 UINT32 UINT64 UINT4 UINT2 UINT1 "
    "UINT6 UINT3",
    "GLMClassifierPostEvaluationTransform": "Logit Probit",
    "GeluMode": "EXACT TANH_APPROXIMATION SIGMOID_APPROXIMATION",
    "HandleUnknown": "ErrorOnUnknown IgnoreUnknown",
    "ImageShapeMapping": "RANK5_IMAGE_MAPPING RANK4_IMAGE_MAPPING",
    "InterpolationMode": "NN BILINEAR",
    "LinearUpsampleMode": "DEFAULT ALIGN_CORNERS_TRUE ALIGN_CORNERS_FALSE",
    "MultiArrayShapeMapping": "RANK5_ARRAY_MAPPING EXACT_ARRAY_MAPPING",
    "NormType": "LMax L1 L2",
    "Pooling3DPaddingType": "CUSTOM VALID SAME",
    "PoolingType": "MAX AVERAGE L2",
    "PoolingType3D": "MAX AVERAGE",
    "PostEvaluationTransform": "NoTransform Logit Probit",
    "ReduceAxis": "CHW HW C H W",
    "ReduceOperation": "SUM AVG PROD LOGSUM SUMSQUARE L1 L2 MAX MIN ARGMAX",
    "ReorganizationType": "SPACE_TO_DEPTH DEPTH_TO_SPACE PIXEL_SHUFFLE",
    "ReshapeOrder": "CHANNEL_FIRST CHANNEL_LAST",
    "SamePaddingMode": "BOTTOM_RIGHT_HEAVY TOP_LEFT_HEAVY",
    "SamplingModeMethod": "STRICT_ALIGN_ENDPOINTS_MODE ALIGN_ENDPOINTS_MODE UPSAMPLE_MODE "
    "ROI_ALIGN_MODE",
    "ScatterMode": "SCATTER_UPDATE SCATTER_ADD SCATTER_SUB SCATTER_MUL SCATTER_DIV SCATTER_MAX "
    "SCATTER_MIN",
    "SliceAxis": "CHANNEL_AXIS HEIGHT_AXIS WIDTH_AXIS",
    "TreeEnsemblePostEvaluationTransform": "NoTransform Classification_SoftMax "
    "Regression_Logistic Classification_SoftMaxWithZeroClassReference",
    "TreeNodeBehavior": "BranchOnValueLessThanEqual BranchOnValueLessThan "
    "BranchOnValueGreaterThanEqual BranchOnValueGreaterThan BranchOnValueEqual "
    "BranchOnValueNotEqual LeafNode",
    "UnaryFunctionOperation": "SQRT RSQRT INVERSE POWER EXP LOG ABS THRESHOLD",
}
