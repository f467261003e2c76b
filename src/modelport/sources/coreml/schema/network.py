"""The fields of a neural network and its layers."""

MESSAGES = {
    "Layer": "1 name string, 2 input string*, 3 output string*, 4 inputTensor bytes*, "
    "5 outputTensor bytes*, 10 isUpdatable bool, 100 convolution Convolution|kind, "
    "120 pooling Pooling|kind, 130 activation ActivationParams|kind, "
    "140 innerProduct InnerProduct|kind, 150 embedding Embedding|kind, "
    "160 batchnorm Batchnorm|kind, 165 mvn MeanVarianceNormalize|kind, "
    "170 l2normalize L2Normalize|kind, 175 softmax Empty|kind, 180 lrn LRN|kind, "
    "190 crop Crop|kind, 200 padding Padding|kind, 210 upsample Upsample|kind, "
    "211 resizeBilinear ResizeBilinear|kind, 212 cropResize CropResize|kind, "
    "220 unary UnaryFunction|kind, 230 add Alpha|kind, 231 multiply Alpha|kind, "
    "240 average Empty|kind, 245 scale Scale|kind, 250 bias Bias|kind, 260 max Empty|kind, "
    "261 min Empty|kind, 270 dot DotProduct|kind, 280 reduce Reduce|kind, "
    "290 loadConstant LoadConstant|kind, 300 reshape Reshape|kind, 301 flatten Flatten|kind, "
    "310 permute Permute|kind, 320 concat Concat|kind, 330 split Split|kind, "
    "340 sequenceRepeat SequenceRepeat|kind, 345 reorganizeData ReorganizeData|kind, "
    "350 slice Slice|kind, 400 simpleRecurrent SimpleRecurrent|kind, 410 gru GRU|kind, "
    "420 uniDirectionalLSTM UniDirectionalLSTM|kind, "
    "430 biDirectionalLSTM BiDirectionalLSTM|kind, 500 custom Custom|kind, 600 copy Empty|kind, "
    "605 branch Branch|kind, 615 loop Loop|kind, 620 loopBreak Empty|kind, "
    "625 loopContinue Empty|kind, 635 rangeStatic RangeStatic|kind, "
    "640 rangeDynamic RangeDynamic|kind, 660 clip Clip|kind, 665 ceil Empty|kind, "
    "670 floor Empty|kind, 680 sign Empty|kind, 685 round Empty|kind, 700 exp2 Empty|kind, "
    "710 sin Empty|kind, 715 cos Empty|kind, 720 tan Empty|kind, 730 asin Empty|kind, "
    "735 acos Empty|kind, 740 atan Empty|kind, 750 sinh Empty|kind, 755 cosh Empty|kind, "
    "760 tanh Empty|kind, 770 asinh Empty|kind, 775 acosh Empty|kind, 780 atanh Empty|kind, "
    "790 erf Empty|kind, 795 gelu Gelu|kind, 815 equal Alpha|kind, 820 notEqual Alpha|kind, "
    "825 lessThan Comparison|kind, 827 lessEqual Comparison|kind, "
    "830 greaterThan Comparison|kind, 832 greaterEqual Comparison|kind, 840 logicalOr Empty|kind, "
    "845 logicalXor Empty|kind, 850 logicalNot Empty|kind, 855 logicalAnd Empty|kind, "
    "865 modBroadcastable Empty|kind, 870 minBroadcastable Empty|kind, "
    "875 maxBroadcastable Empty|kind, 880 addBroadcastable Empty|kind, "
    "885 powBroadcastable Empty|kind, 890 divideBroadcastable Empty|kind, "
    "895 floorDivBroadcastable Empty|kind, 900 multiplyBroadcastable Empty|kind, "
    "905 subtractBroadcastable Empty|kind, 920 tile Tile|kind, 925 stack Axis|kind, "
    "930 gather Axis|kind, 935 scatter Scatter|kind, 940 gatherND Empty|kind, "
    "945 scatterND ScatterND|kind, 950 softmaxND Axis|kind, 952 gatherAlongAxis Axis|kind, "
    "954 scatterAlongAxis Scatter|kind, 960 reverse Reverse|kind, 965 reverseSeq ReverseSeq|kind, "
    "975 splitND SplitND|kind, 980 concatND ConcatND|kind, 985 transpose Transpose|kind, "
    "995 sliceStatic SliceStatic|kind, 1000 sliceDynamic SliceDynamic|kind, "
    "1005 slidingWindows SlidingWindows|kind, 1015 topK TopK|kind, 1020 argMin ArgReduce|kind, "
    "1025 argMax ArgReduce|kind, 1040 embeddingND EmbeddingND|kind, "
    "1045 batchedMatmul BatchedMatMul|kind, 1065 getShape Empty|kind, "
    "1070 loadConstantND LoadConstant|kind, 1080 fillLike Fill|kind, "
    "1085 fillStatic FillStatic|kind, 1090 fillDynamic Fill|kind, "
    "1100 broadcastToLike Empty|kind, 1105 broadcastToStatic BroadcastToStatic|kind, "
    "1110 broadcastToDynamic Empty|kind, 1120 squeeze Squeeze|kind, "
    "1125 expandDims ExpandDims|kind, 1130 flattenTo2D Axis|kind, 1135 reshapeLike Empty|kind, "
    "1140 reshapeStatic ReshapeStatic|kind, 1145 reshapeDynamic Empty|kind, "
    "1150 rankPreservingReshape ReshapeStatic|kind, 1155 constantPad ConstantPadding|kind, "
    "1170 randomNormalLike RandomNormal|kind, 1175 randomNormalStatic RandomNormalStatic|kind, "
    "1180 randomNormalDynamic RandomNormal|kind, 1190 randomUniformLike RandomUniform|kind, "
    "1195 randomUniformStatic RandomUniformStatic|kind, "
    "1200 randomUniformDynamic RandomUniform|kind, 1210 randomBernoulliLike RandomBernoulli|kind, "
    "1215 randomBernoulliStatic RandomBernoulliStatic|kind, "
    "1220 randomBernoulliDynamic RandomBernoulli|kind, "
    "1230 categoricalDistribution CategoricalDistribution|kind, 1250 reduceL1 ReduceND|kind, "
    "1255 reduceL2 ReduceND|kind, 1260 reduceMax ReduceND|kind, 1265 reduceMin ReduceND|kind, "
    "1270 reduceSum ReduceND|kind, 1275 reduceProd ReduceND|kind, 1280 reduceMean ReduceND|kind, "
    "1285 reduceLogSum ReduceND|kind, 1290 reduceSumSquare ReduceND|kind, "
    "1295 reduceLogSumExp ReduceND|kind, 1313 whereNonZero Empty|kind, "
    "1315 matrixBandPart MatrixBandPart|kind, 1320 lowerTriangular Triangular|kind, "
    "1325 upperTriangular Triangular|kind, 1330 whereBroadcastable Empty|kind, "
    "1350 layerNormalization LayerNormalization|kind, "
    "1400 NonMaximumSuppression NonMaximumSuppression|kind, 1450 oneHot OneHot|kind, "
    "1455 cumSum CumSum|kind, 1460 clampedReLU AlphaBeta|kind, 1461 argSort ArgSort|kind, "
    "1465 pooling3d Pooling3D|kind, 1466 globalPooling3d GlobalPooling3D|kind, "
    "1470 sliceBySize SliceBySize|kind, 1471 convolution3d Convolution3D|kind",
    "Convolution": "1 outputChannels uint64, 2 kernelChannels uint64, 10 nGroups uint64, "
    "20 kernelSize uint64*, 30 stride uint64*, 40 dilationFactor uint64*, "
    "50 valid ValidPadding|kind, 51 same SamePadding|kind, 60 isDeconvolution bool, "
    "70 hasBias bool, 90 weights WeightParams, 91 bias WeightParams, 100 outputShape uint64*",
    "ValidPadding": "1 paddingAmounts BorderAmounts",
    "BorderAmounts": "10 borderAmounts EdgeSizes*",
    "EdgeSizes": "1 startEdgeSize uint64, 2 endEdgeSize uint64",
    "SamePadding": "1 asymmetryMode SamePaddingMode",
    "WeightParams": "1 floatValue bytes*, 2 float16Value bytes, 30 rawValue bytes, "
    "31 int8RawValue bytes, 40 quantization QuantizationParams, 50 isUpdatable bool",
    "QuantizationParams": "1 numberOfBits uint64, "
    "101 linearQuantization LinearQuantizationParams|kind, "
    "102 lookupTableQuantization LookUpTableQuantizationParams|kind",
    "LinearQuantizationParams": "1 scale float*, 2 bias float*",
    "LookUpTableQuantizationParams": "1 floatValue float*",
    "Pooling": "1 type PoolingType, 10 kernelSize uint64*, 20 stride uint64*, "
    "30 valid ValidPadding|kind, 31 same SamePadding|kind, "
    "32 includeLastPixel ValidCompletePadding|kind, 50 avgPoolExcludePadding bool, "
    "60 globalPooling bool",
    "ValidCompletePadding": "10 paddingAmounts uint64*",
    "ActivationParams": "5 linear AlphaBeta|kind, 10 ReLU Empty|kind, 15 leakyReLU Alpha|kind, "
    "20 thresholdedReLU Alpha|kind, 25 PReLU ActivationPReLU|kind, 30 tanh Empty|kind, "
    "31 scaledTanh AlphaBeta|kind, 40 sigmoid Empty|kind, 41 sigmoidHard AlphaBeta|kind, "
    "50 ELU Alpha|kind, 60 softsign Empty|kind, 70 softplus Empty|kind, "
    "71 parametricSoftplus ActivationParametricSoftplus|kind",
    "AlphaBeta": "1 alpha float, 2 beta float",
    "Alpha": "1 alpha float",
    "ActivationPReLU": "1 alpha WeightParams",
    "ActivationParametricSoftplus": "1 alpha WeightParams, 2 beta WeightParams",
    "InnerProduct": "1 inputChannels uint64, 2 outputChannels uint64, 10 hasBias bool, "
    "20 weights WeightParams, 21 bias WeightParams, 22 int8DynamicQuantize bool",
    "Embedding": "1 inputDim uint64, 2 outputChannels uint64, 10 hasBias bool, "
    "20 weights WeightParams, 21 bias WeightParams",
    "Batchnorm": "1 channels uint64, 5 computeMeanVar bool, 6 instanceNormalization bool, "
    "10 epsilon float, 15 gamma WeightParams, 16 beta WeightParams, 17 mean WeightParams, "
    "18 variance WeightParams",
    "MeanVarianceNormalize": "1 acrossChannels bool, 2 normalizeVariance bool, 3 epsilon float",
    "L2Normalize": "1 epsilon float",
    "LRN": "1 alpha float, 2 beta float, 3 localSize uint64, 4 k float",
    "Crop": "1 cropAmounts BorderAmounts, 5 offset uint64*",
    "Padding": "1 constant Fill|kind, 2 reflection Empty|kind, 3 replication Empty|kind, "
    "10 paddingAmounts BorderAmounts",
    "Fill": "1 value float",
    "Upsample": "1 scalingFactor uint64*, 7 fractionalScalingFactor float*, "
    "5 mode InterpolationMode, 6 linearUpsampleMode LinearUpsampleMode",
    "ResizeBilinear": "1 targetSize uint64*, 2 mode SamplingMode",
    "SamplingMode": "1 samplingMethod SamplingModeMethod",
    "CropResize": "1 targetSize uint64*, 2 normalizedCoordinates bool, 3 mode SamplingMode, "
    "4 boxIndicesMode BoxCoordinatesMode, 5 spatialScale float",
    "BoxCoordinatesMode": "1 boxMode BoxCoordinatesModeCoordinates",
    "UnaryFunction": "1 type UnaryFunctionOperation, 2 alpha float, 3 epsilon float, "
    "4 shift float, 5 scale float",
    "Scale": "1 shapeScale uint64*, 2 scale WeightParams, 3 hasBias bool, 4 shapeBias uint64*, "
    "5 bias WeightParams",
    "Bias": "1 shape uint64*, 2 bias WeightParams",
    "DotProduct": "1 cosineSimilarity bool",
    "Reduce": "1 mode ReduceOperation, 2 epsilon float, 3 axis ReduceAxis",
    "LoadConstant": "1 shape uint64*, 2 data WeightParams",
    "Reshape": "1 targetShape int64*, 2 mode ReshapeOrder",
    "Flatten": "1 mode ReshapeOrder",
    "Permute": "1 axis uint64*",
    "Concat": "100 sequenceConcat bool",
    "Split": "1 nOutputs uint64",
    "SequenceRepeat": "1 nRepetitions uint64",
    "ReorganizeData": "1 mode ReorganizationType, 2 blockSize uint64",
    "Slice": "1 startIndex int64, 2 endIndex int64, 3 stride uint64, 4 axis SliceAxis",
    "SimpleRecurrent": "1 inputVectorSize uint64, 2 outputVectorSize uint64, "
    "10 activation ActivationParams, 15 sequenceOutput bool, 20 hasBiasVector bool, "
    "30 weightMatrix WeightParams, 31 recursionMatrix WeightParams, 32 biasVector WeightParams, "
    "100 reverseInput bool",
    "GRU": "1 inputVectorSize uint64, 2 outputVectorSize uint64, "
    "10 activations ActivationParams*, 15 sequenceOutput bool, 20 hasBiasVectors bool, "
    "30 updateGateWeightMatrix WeightParams, 31 resetGateWeightMatrix WeightParams, "
    "32 outputGateWeightMatrix WeightParams, 50 updateGateRecursionMatrix WeightParams, "
    "51 resetGateRecursionMatrix WeightParams, 52 outputGateRecursionMatrix WeightParams, "
    "70 updateGateBiasVector WeightParams, 71 resetGateBiasVector WeightParams, "
    "72 outputGateBiasVector WeightParams, 100 reverseInput bool",
    "UniDirectionalLSTM": "1 inputVectorSize uint64, 2 outputVectorSize uint64, "
    "10 activations ActivationParams*, 15 params LSTMParams, 20 weightParams LSTMWeightParams, "
    "100 reverseInput bool",
    "LSTMParams": "10 sequenceOutput bool, 20 hasBiasVectors bool, 30 forgetBias bool, "
    "40 hasPeepholeVectors bool, 50 coupledInputAndForgetGate bool, 60 cellClipThreshold float",
    "LSTMWeightParams": "1 inputGateWeightMatrix WeightParams, "
    "2 forgetGateWeightMatrix WeightParams, 3 blockInputWeightMatrix WeightParams, "
    "4 outputGateWeightMatrix WeightParams, 20 inputGateRecursionMatrix WeightParams, "
    "21 forgetGateRecursionMatrix WeightParams, 22 blockInputRecursionMatrix WeightParams, "
    "23 outputGateRecursionMatrix WeightParams, 40 inputGateBiasVector WeightParams, "
    "41 forgetGateBiasVector WeightParams, 42 blockInputBiasVector WeightParams, "
    "43 outputGateBiasVector WeightParams, 60 inputGatePeepholeVector WeightParams, "
    "61 forgetGatePeepholeVector WeightParams, 62 outputGatePeepholeVector WeightParams",
    "BiDirectionalLSTM": "1 inputVectorSize uint64, 2 outputVectorSize uint64, "
    "10 activationsForwardLSTM ActivationParams*, 11 activationsBackwardLSTM ActivationParams*, "
    "15 params LSTMParams, 20 weightParams LSTMWeightParams*",
    "Custom": "10 className string, 20 weights WeightParams*, "
    "30 parameters {string:CustomLayerParamValue}, 40 description string",
    "CustomLayerParamValue": "10 doubleValue double|kind, 20 stringValue string|kind, "
    "30 intValue int32|kind, 40 longValue int64|kind, 50 boolValue bool|kind",
    "Branch": "1 ifBranch NeuralNetwork, 2 elseBranch NeuralNetwork",
    "NeuralNetwork": "1 layers Layer*, 2 preprocessing Preprocessing*, "
    "5 arrayInputShapeMapping MultiArrayShapeMapping, 6 imageInputShapeMapping ImageShapeMapping, "
    "10 updateParams bytes",
    "Preprocessing": "1 featureName string, 10 scaler ImageScaler|kind, "
    "11 meanImage MeanImage|kind",
    "ImageScaler": "10 channelScale float, 20 blueBias float, 21 greenBias float, "
    "22 redBias float, 30 grayBias float",
    "MeanImage": "1 meanImage bytes*",
    "Loop": "1 maxLoopIterations uint64, 2 conditionVar string, 3 conditionNetwork NeuralNetwork, "
    "4 bodyNetwork NeuralNetwork",
    "RangeStatic": "1 endValue float, 2 startValue float, 3 stepSizeValue float",
    "RangeDynamic": "2 startValue float, 3 stepSizeValue float",
    "Clip": "1 minVal float, 2 maxVal float",
    "Gelu": "1 mode GeluMode",
    "Comparison": "2 alpha float",
    "Tile": "1 reps uint64*",
    "Axis": "1 axis int64",
    "Scatter": "1 axis int64, 2 mode ScatterMode",
    "ScatterND": "1 mode ScatterMode",
    "Reverse": "1 reverseDim bool*",
    "ReverseSeq": "1 batchAxis int64, 2 sequenceAxis int64",
    "SplitND": "1 axis int64, 2 numSplits uint64, 3 splitSizes uint64*",
    "ConcatND": "1 axis int64, 2 interleave bool",
    "Transpose": "1 axes uint64*",
    "SliceStatic": "1 beginIds int64*, 2 beginMasks bool*, 3 endIds int64*, 4 endMasks bool*, "
    "5 strides int64*, 6 squeezeMasks bool*",
    "SliceDynamic": "2 beginMasks bool*, 3 endIds int64*, 4 endMasks bool*, 5 strides int64*, "
    "6 squeezeMasks bool*",
    "SlidingWindows": "1 axis int64, 2 windowSize uint64, 3 step uint64",
    "TopK": "1 axis int64, 2 K uint64, 3 useBottomK bool",
    "ArgReduce": "1 axis int64, 2 removeDim bool",
    "EmbeddingND": "1 vocabSize uint64, 2 embeddingSize uint64, 3 hasBias bool, "
    "20 weights WeightParams, 21 bias WeightParams",
    "BatchedMatMul": "1 transposeA bool, 2 transposeB bool, 5 weightMatrixFirstDimension uint64, "
    "6 weightMatrixSecondDimension uint64, 7 hasBias bool, 8 weights WeightParams, "
    "9 bias WeightParams, 10 int8DynamicQuantize bool",
    "FillStatic": "1 value float, 2 targetShape uint64*",
    "BroadcastToStatic": "1 targetShape uint64*",
    "Squeeze": "1 axes int64*, 2 squeezeAll bool",
    "ExpandDims": "1 axes int64*",
    "ReshapeStatic": "1 targetShape int64*",
    "ConstantPadding": "1 value float, 2 padAmounts uint64*, 3 padToGivenOutputSizeMode bool",
    "RandomNormal": "1 seed int64, 2 mean float, 3 stdDev float",
    "RandomNormalStatic": "1 seed int64, 2 mean float, 3 stdDev float, 4 outputShape uint64*",
    "RandomUniform": "1 seed int64, 2 minVal float, 3 maxVal float",
    "RandomUniformStatic": "1 seed int64, 2 minVal float, 3 maxVal float, 4 outputShape uint64*",
    "RandomBernoulli": "1 seed int64, 2 prob float",
    "RandomBernoulliStatic": "1 seed int64, 2 prob float, 3 outputShape uint64*",
    "CategoricalDistribution": "1 seed int64, 2 numSamples int64, 3 isLogits bool, 4 eps float, "
    "5 temperature float",
    "ReduceND": "1 axes int64*, 2 keepDims bool, 3 reduceAll bool",
    "MatrixBandPart": "1 numLower int64, 2 numUpper int64",
    "Triangular": "1 k int64",
    "LayerNormalization": "1 normalizedShape int64*, 2 eps float, 3 gamma WeightParams, "
    "4 beta WeightParams",
    "NonMaximumSuppression": "1 iouThreshold float, 2 scoreThreshold float, 3 maxBoxes uint64, "
    "4 perClassSuppression bool",
    "OneHot": "1 oneHotVectorSize uint64, 2 axis int64, 3 onValue float, 4 offValue float",
    "CumSum": "1 axis int64, 2 excludeFinalSum bool, 3 reverse bool",
    "ArgSort": "1 axis int64, 2 descending bool",
    "Pooling3D": "1 type PoolingType3D, 2 kernelDepth int32, 3 kernelHeight int32, "
    "4 kernelWidth int32, 5 strideDepth int32, 6 strideHeight int32, 7 strideWidth int32, "
    "15 paddingType Pooling3DPaddingType, 8 customPaddingFront int32, 9 customPaddingBack int32, "
    "10 customPaddingTop int32, 11 customPaddingBottom int32, 12 customPaddingLeft int32, "
    "13 customPaddingRight int32, 14 countExcludePadding bool",
    "GlobalPooling3D": "1 type PoolingType3D",
    "SliceBySize": "2 size int64, 3 axis int64",
    "Convolution3D": "1 outputChannels int32, 2 inputChannels int32, 10 nGroups int32, "
    "20 kernelDepth int32, 21 kernelHeight int32, 22 kernelWidth int32, 31 strideDepth int32, "
    "32 strideHeight int32, 33 strideWidth int32, 40 dilationDepth int32, "
    "41 dilationHeight int32, 42 dilationWidth int32, 50 hasBias bool, 60 weights WeightParams, "
    "61 bias WeightParams, 70 paddingType Pooling3DPaddingType, 80 customPaddingFront int32, "
    "81 customPaddingBack int32, 82 customPaddingTop int32, 83 customPaddingBottom int32, "
    "84 customPaddingLeft int32, 85 customPaddingRight int32, 86 isDeconvolution bool, "
    "87 outputShape uint64*",
    "Classifier": "1 layers Layer*, 2 preprocessing Preprocessing*, "
    "5 arrayInputShapeMapping MultiArrayShapeMapping, 6 imageInputShapeMapping ImageShapeMapping, "
    "10 updateParams bytes, 100 stringClassLabels StringVector|kind, "
    "101 int64ClassLabels Int64Vector|kind, 200 labelProbabilityLayerName string",
}
