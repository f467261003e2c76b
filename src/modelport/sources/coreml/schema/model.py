"""The fields of a model, its features and the classical models."""

MESSAGES = {
    "Model": "1 specificationVersion int32, 2 description ModelDescription, 10 isUpdatable bool, "
    "200 pipelineClassifier PipelineClassifier|kind, "
    "201 pipelineRegressor PipelineClassifier|kind, 202 pipeline Pipeline|kind, "
    "300 glmRegressor GLMRegressor|kind, 301 supportVectorRegressor SupportVectorRegressor|kind, "
    "302 treeEnsembleRegressor TreeEnsembleRegressor|kind, "
    "303 neuralNetworkRegressor NeuralNetwork|kind, 304 bayesianProbitRegressor bytes|kind, "
    "400 glmClassifier GLMClassifier|kind, "
    "401 supportVectorClassifier SupportVectorClassifier|kind, "
    "402 treeEnsembleClassifier TreeEnsembleClassifier|kind, "
    "403 neuralNetworkClassifier Classifier|kind, 404 kNearestNeighborsClassifier bytes|kind, "
    "500 neuralNetwork NeuralNetwork|kind, 501 itemSimilarityRecommender bytes|kind, "
    "502 mlProgram Program|kind, 555 customModel bytes|kind, 556 linkedModel bytes|kind, "
    "560 classConfidenceThresholding bytes|kind, 600 oneHotEncoder OneHotEncoder|kind, "
    "601 imputer Imputer|kind, 602 featureVectorizer FeatureVectorizer|kind, "
    "603 dictVectorizer DictVectorizer|kind, 604 scaler Scaler|kind, "
    "606 categoricalMapping CategoricalMapping|kind, 607 normalizer Normalizer|kind, "
    "609 arrayFeatureExtractor ArrayFeatureExtractor|kind, "
    "610 nonMaximumSuppression NonMaximumSuppressionModel|kind, 900 identity Empty|kind, "
    "2000 textClassifier bytes|kind, 2001 wordTagger bytes|kind, "
    "2002 visionFeaturePrint bytes|kind, 2003 soundAnalysisPreprocessing bytes|kind, "
    "2004 gazetteer bytes|kind, 2005 wordEmbedding bytes|kind, 2006 audioFeaturePrint bytes|kind, "
    "3000 serializedModel bytes|kind",
    "ModelDescription": "20 functions FunctionDescription*, 21 defaultFunctionName string, "
    "100 metadata bytes, 1 input FeatureDescription*, 10 output FeatureDescription*, "
    "13 state FeatureDescription*, 11 predictedFeatureName string, "
    "12 predictedProbabilitiesName string, 50 trainingInput bytes*",
    "FunctionDescription": "1 name string, 2 input FeatureDescription*, "
    "3 output FeatureDescription*, 6 state FeatureDescription*, 4 predictedFeatureName string, "
    "5 predictedProbabilitiesName string",
    "FeatureDescription": "1 name string, 2 shortDescription string, 3 type FeatureType",
    "FeatureType": "1 int64Type Empty|kind, 2 doubleType Empty|kind, 3 stringType Empty|kind, "
    "4 imageType ImageFeature|kind, 5 multiArrayType ArrayFeature|kind, "
    "6 dictionaryType DictionaryFeature|kind, 7 sequenceType SequenceFeature|kind, "
    "8 stateType StateFeature|kind, 1000 isOptional bool",
    "Empty": "",
    "ImageFeature": "1 width int64, 2 height int64, 21 enumeratedSizes EnumeratedImageSizes|kind, "
    "31 imageSizeRange ImageSizeRange|kind, 3 colorSpace ColorSpace",
    "EnumeratedImageSizes": "1 sizes ImageSize*",
    "ImageSize": "1 width uint64, 2 height uint64",
    "ImageSizeRange": "1 widthRange SizeRange, 2 heightRange SizeRange",
    "SizeRange": "1 lowerBound uint64, 2 upperBound int64",
    "ArrayFeature": "1 shape int64*, 2 dataType ArrayDataType, "
    "21 enumeratedShapes EnumeratedShapes|kind, 31 shapeRange ShapeRange|kind, "
    "41 intDefaultValue int32|other, 51 floatDefaultValue float|other, "
    "61 doubleDefaultValue double|other",
    "EnumeratedShapes": "1 shapes Shape*",
    "Shape": "1 shape int64*",
    "ShapeRange": "1 sizeRanges SizeRange*",
    "DictionaryFeature": "1 int64KeyType Empty|kind, 2 stringKeyType Empty|kind",
    "SequenceFeature": "1 int64Type Empty|kind, 3 stringType Empty|kind, 101 sizeRange SizeRange",
    "StateFeature": "1 arrayType ArrayFeature|kind",
    "PipelineClassifier": "1 pipeline Pipeline",
    "Pipeline": "1 models Model*, 2 names string*",
    "GLMRegressor": "1 weights DoubleArray*, 2 offset double*, "
    "3 postEvaluationTransform PostEvaluationTransform",
    "DoubleArray": "1 value double*",
    "SupportVectorRegressor": "1 kernel Kernel, 2 sparseSupportVectors SparseSupportVectors|kind, "
    "3 denseSupportVectors DenseSupportVectors|kind, 4 coefficients Coefficients, 5 rho double",
    "Kernel": "1 linearKernel Empty|kind, 2 rbfKernel RBFKernel|kind, "
    "3 polyKernel PolyKernel|kind, 4 sigmoidKernel SigmoidKernel|kind",
    "RBFKernel": "1 gamma double",
    "PolyKernel": "1 degree int32, 2 c double, 3 gamma double",
    "SigmoidKernel": "1 gamma double, 2 c double",
    "SparseSupportVectors": "1 vectors SparseVector*",
    "SparseVector": "1 nodes SparseNode*",
    "SparseNode": "1 index int32, 2 value double",
    "DenseSupportVectors": "1 vectors DenseVector*",
    "DenseVector": "1 values double*",
    "Coefficients": "1 alpha double*",
    "TreeEnsembleRegressor": "1 treeEnsemble TreeEnsembleParameters, "
    "2 postEvaluationTransform TreeEnsemblePostEvaluationTransform",
    "TreeEnsembleParameters": "1 nodes TreeNode*, 2 numPredictionDimensions uint64, "
    "3 basePredictionValue double*",
    "TreeNode": "1 treeId uint64, 2 nodeId uint64, 3 nodeBehavior TreeNodeBehavior, "
    "10 branchFeatureIndex uint64, 11 branchFeatureValue double, 12 trueChildNodeId uint64, "
    "13 falseChildNodeId uint64, 14 missingValueTracksTrueChild bool, "
    "20 evaluationInfo EvaluationInfo*, 30 relativeHitRate double",
    "EvaluationInfo": "1 evaluationIndex uint64, 2 evaluationValue double",
    "GLMClassifier": "1 weights DoubleArray*, 2 offset double*, "
    "3 postEvaluationTransform GLMClassifierPostEvaluationTransform, "
    "4 classEncoding ClassEncoding, 100 stringClassLabels StringVector|kind, "
    "101 int64ClassLabels Int64Vector|kind",
    "StringVector": "1 vector string*",
    "Int64Vector": "1 vector int64*",
    "SupportVectorClassifier": "1 kernel Kernel, 2 numberOfSupportVectorsPerClass int32*, "
    "3 sparseSupportVectors SparseSupportVectors|kind, "
    "4 denseSupportVectors DenseSupportVectors|kind, 5 coefficients Coefficients*, 6 rho double*, "
    "7 probA double*, 8 probB double*, 100 stringClassLabels StringVector|other, "
    "101 int64ClassLabels Int64Vector|other",
    "TreeEnsembleClassifier": "1 treeEnsemble TreeEnsembleParameters, "
    "2 postEvaluationTransform TreeEnsemblePostEvaluationTransform, "
    "100 stringClassLabels StringVector|kind, 101 int64ClassLabels Int64Vector|kind",
    "OneHotEncoder": "1 stringCategories StringVector|kind, 2 int64Categories Int64Vector|kind, "
    "10 outputSparse bool, 11 handleUnknown HandleUnknown",
    "Imputer": "1 imputedDoubleValue double|kind, 2 imputedInt64Value int64|kind, "
    "3 imputedStringValue string|kind, 4 imputedDoubleArray DoubleVector|kind, "
    "5 imputedInt64Array Int64Vector|kind, 6 imputedStringDictionary StringToDoubleMap|kind, "
    "7 imputedInt64Dictionary Int64ToDoubleMap|kind, 11 replaceDoubleValue double|other, "
    "12 replaceInt64Value int64|other, 13 replaceStringValue string|other",
    "DoubleVector": "1 vector double*",
    "StringToDoubleMap": "1 map {string:double}",
    "Int64ToDoubleMap": "1 map {int64:double}",
    "FeatureVectorizer": "1 inputList InputColumn*",
    "InputColumn": "1 inputColumn string, 2 inputDimensions uint64",
    "DictVectorizer": "1 stringToIndex StringVector|kind, 2 int64ToIndex Int64Vector|kind",
    "Scaler": "1 shiftValue double*, 2 scaleValue double*",
    "CategoricalMapping": "1 stringToInt64Map StringToInt64Map|kind, "
    "2 int64ToStringMap Int64ToStringMap|kind, 101 strValue string|other, "
    "102 int64Value int64|other",
    "StringToInt64Map": "1 map {string:int64}",
    "Int64ToStringMap": "1 map {int64:string}",
    "Normalizer": "1 normType NormType",
    "ArrayFeatureExtractor": "1 extractIndex uint64*",
    "NonMaximumSuppressionModel": "1 pickTop PickTop|kind, "
    "100 stringClassLabels StringVector|other, 101 int64ClassLabels Int64Vector|other, "
    "110 iouThreshold double, 111 confidenceThreshold double, "
    "200 confidenceInputFeatureName string, 201 coordinatesInputFeatureName string, "
    "202 iouThresholdInputFeatureName string, 203 confidenceThresholdInputFeatureName string, "
    "210 confidenceOutputFeatureName string, 211 coordinatesOutputFeatureName string",
    "PickTop": "1 perClass bool",
}
