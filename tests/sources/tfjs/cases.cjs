// The models that record.cjs builds: every layer of tfjs-layers, with its options.
const tf = require("@tensorflow/tfjs");

const L = tf.layers;
const cases = (module.exports = {});
const IMAGE = [5, 6, 2], VOLUME = [4, 5, 6, 2], STEPS = [4, 3], CLIP = [3, 4, 5, 2];
const FIRST = { dataFormat: "channelsFirst" }, SAME = { padding: "same" };
// For models that TensorFlow.js saves, but fails to load again or to run as a whole.
const BY_LAYER = { byLayer: true };
const MISSHAPEN = { refusal: "a mask that does not fit" };

// `wire` gets an input for each shape. An input named ids or others holds six token ids.
function graph(name, shapes, wire, options = {}) {
  const build = () => {
    const inputs = Object.entries(shapes).map(([name, shape]) =>
      tf.input({ name, batchShape: [options.rows ?? null, ...shape], dtype: options.dtype }));
    return tf.model({ inputs, outputs: wire(...inputs) });
  };
  cases[name] = { build, ...options };
}

const through = (x, ...layers) => layers.reduce((y, layer) => layer.apply(y), x);

function each(kind, shape, settings, options) {
  for (const own of settings) {
    const name = `${kind} ${shape} ${JSON.stringify({ ...own, ...options })}`;
    graph(name, { x: shape }, (x) => L[kind]({ ...own }).apply(x), options);
  }
}

// These layers overwrite the shape of the tensor that they are given, so they get a copy.
function eachImage(kind, shape, settings, options) {
  for (const own of settings) {
    const name = `${kind} ${shape} ${JSON.stringify({ ...own, ...options })}`;
    graph(name, { x: shape }, (x) => through(x, L.permute({ dims: [1, 2, 3] }), L[kind](own)), options);
  }
}

const having = (common, settings) => settings.map((own) => ({ ...common, ...own }));

// Activations and dense layers
const ACTIVATIONS = `elu gelu hardSigmoid linear logSoftmax mish relu relu6 selu sigmoid
  softmax softplus softsign swish tanh`.split(/\s+/);
each("activation", STEPS, ACTIVATIONS.map((activation) => ({ activation })), { scale: 3 });
each("activation", STEPS, [{ activation: "gelu_new" }], BY_LAYER);
each("dense", STEPS, having({ units: 2 }, [{ useBias: false }, { activation: "elu" }]));
each("reLU", STEPS, [{}, { maxValue: 1.5 }]);
each("leakyReLU", STEPS, [{}, { alpha: 0.1 }]);
each("prelu", IMAGE, [{}, { sharedAxes: [1, 2] }]);
each("elu", STEPS, [{}]);
each("thresholdedReLU", STEPS, [{}, { theta: -0.5 }]);
each("softmax", [4], [{}]);
each("softmax", STEPS, [{ axis: -1 }, { axis: [1, 2] }]);
for (const kind of ["dropout", "spatialDropout1d", "gaussianDropout", "alphaDropout"]) {
  each(kind, STEPS, [{ rate: 0.5 }]);
}
each("dropout", STEPS, [{ rate: 0.5, noiseShape: [null, 1, 3], seed: 1 }]);
each("gaussianNoise", STEPS, [{ stddev: 1 }]);
graph("training is not kept", { x: [4] }, (x) => L.dropout({ rate: 0.5 }).apply(x, { training: true }));
each("batchNormalization", IMAGE, [{}, { epsilon: 0.1 }, { center: false, scale: false }]);
each("batchNormalization", [3, 1, 1], [{ axis: 1 }]);
each("batchNormalization", IMAGE, [{ axis: 1 }], { refusal: "back ends" });
each("batchNormalization", [3], [{ trainable: false }]);
each("layerNormalization", IMAGE, [{}, { axis: [1, 2] }, { axis: [3, 1] }, { scale: false }]);

// Shapes
each("flatten", IMAGE, [{}, FIRST]);
each("reshape", STEPS, [{ targetShape: [2, 6] }, { targetShape: [-1, 2] }]);
each("permute", IMAGE, [{ dims: [3, 1, 2] }]);
each("repeatVector", [3], [{ n: 2 }]);
each("zeroPadding2d", IMAGE, [{}, { padding: [1, 2] }, { padding: [[0, 1], [2, 0]], ...FIRST }]);
each("cropping2D", [5, 6, 4], [{ cropping: [1, 2] }, { cropping: [[0, 1], [2, 0]], ...FIRST }]);

// Windows
const WINDOWS = [{}, { strides: 2, ...SAME }, { dilationRate: 2, ...SAME }, { useBias: false }];
const CONV = { filters: 2, kernelSize: 2, activation: "relu" };
const SPARSE = [{ kernelSize: 1, strides: 2, ...SAME }, { kernelSize: 2, strides: 5, ...SAME }];
each("conv1d", STEPS, having(CONV, [...WINDOWS, ...SPARSE]));
each("conv2d", IMAGE, having(CONV, [...WINDOWS, ...SPARSE, FIRST, { activation: "softmax", ...FIRST }]));
each("conv3d", VOLUME, having(CONV, [...WINDOWS, ...SPARSE, FIRST]));
each("depthwiseConv2d", IMAGE, having({ kernelSize: 2 }, [...WINDOWS, FIRST, { depthMultiplier: 2 }]));
each("separableConv2d", IMAGE, having(CONV, [...WINDOWS, { useBias: false, ...FIRST }]));
each("separableConv2d", IMAGE, having(CONV, [{ depthMultiplier: 2 }]), BY_LAYER);
each("separableConv2d", IMAGE, having(CONV, [FIRST]), { refusal: "the wrong axis" });
const SPREADS = [{}, FIRST, { kernelSize: 3, strides: 2 }, { kernelSize: 3, strides: 2, ...SAME },
  { kernelSize: 1, strides: 2 }, SPARSE[0], { kernelSize: 1, strides: 3, ...SAME }];
each("conv2dTranspose", [2, 3, 2], having(CONV, [...SPREADS, { dilationRate: 2 }]));
each("conv3dTranspose", [2, 1, 2, 2], having(CONV, SPREADS));
const POOLS = [{ poolSize: 2 }, { poolSize: 3, strides: 2, ...SAME }, { poolSize: 1, strides: 3, ...SAME }];
for (const how of ["max", "average"]) {
  each(`${how}Pooling1d`, STEPS, POOLS);
  each(`${how}Pooling2d`, IMAGE, [...POOLS, FIRST]);
  each(`${how}Pooling3d`, VOLUME, [...POOLS, FIRST]);
}
for (const how of ["Max", "Average"]) {
  each(`global${how}Pooling1d`, STEPS, [{}]);
  each(`global${how}Pooling2d`, IMAGE, [{}, FIRST]);
}

// Preprocessing
const BILINEAR = { interpolation: "bilinear" }, NEAREST = { interpolation: "nearest" };
const SIZES = [[3, 4], [4, 5], [5, 6], [1, 1], [2, 3], [9, 11], [3, 7]].map(([height, width]) => ({ height, width }));
each("upSampling2d", [2, 3, 2], [{}, { size: [3, 2], ...FIRST }, { size: [2, 3], ...BILINEAR }, { ...BILINEAR, ...FIRST }]);
for (const how of [BILINEAR, NEAREST]) {
  for (const cropToAspectRatio of [false, true]) {
    eachImage("resizing", [5, 6, 1], having({ ...how, cropToAspectRatio }, SIZES.slice(2)), BY_LAYER);
  }
}
eachImage("centerCrop", [5, 6, 1], SIZES, BY_LAYER);
eachImage("centerCrop", [12, 15, 1], [{ height: 7, width: 14 }, { height: 11, width: 6 }]);
eachImage("centerCrop", [5, 6, 1], [SIZES[0], SIZES[5]], { dtype: "int32", scale: 40, ...BY_LAYER });
each("rescaling", IMAGE, [{ scale: 0.5 }, { scale: 2, offset: -1 }], { dtype: "int32" });
each("randomWidth", IMAGE, [{ factor: 0.5 }], { refusal: "a random size" });
for (const outputMode of ["multiHot", "count", "int"]) {
  graph(`categoryEncoding ${outputMode}`, { ids: [6] }, (ids) =>
    through(ids, L.permute({ dims: [1] }), L.categoryEncoding({ numTokens: 5, outputMode })));
}
graph("categoryEncoding oneHot", { x: [1] }, (x) =>
  through(x, L.reLU(), L.permute({ dims: [1] }), L.categoryEncoding({ numTokens: 4, outputMode: "oneHot" })));

// Merges
for (const kind of ["add", "multiply", "average", "maximum", "minimum"]) {
  graph(kind, { x: STEPS, y: STEPS, z: [3] }, (...inputs) => L[kind]().apply(inputs));
}
for (const axis of [1, -1]) {
  graph(`concatenate ${axis}`, { x: STEPS, y: STEPS }, (...inputs) => L.concatenate({ axis }).apply(inputs));
}
for (const [x, y, axes] of [[[3], [3], -1], [STEPS, STEPS, 1], [STEPS, [3, 2], [2, 1]], [STEPS, [3], -1], [[4], STEPS, 1]]) {
  graph(`dot ${x} ${y}`, { x, y }, (...inputs) => L.dot({ axes }).apply(inputs));
}
for (const scale of [1, 1e-4]) {
  graph(`cosine ${scale}`, { x: [3], y: [3] }, (...inputs) => L.dot({ axes: 1, normalize: true }).apply(inputs), { scale });
}

// Recurrent layers
const SEQUENCE = { returnSequences: true }, STATE = { returnState: true }, BACK = { goBackwards: true };
const WALKS = [{}, { ...SEQUENCE, ...STATE }, { ...SEQUENCE, ...BACK }];
const lstm = (settings) => L.lstm({ units: 2, ...settings });
const both = (settings, mergeMode) => L.bidirectional({ layer: lstm(settings), mergeMode });
const stack = (settings) => L.rnn({
  cell: [L.lstmCell({ units: 2 }), L.gruCell({ units: 3 }), L.simpleRNNCell({ units: 4 })], ...settings });
for (const kind of ["simpleRNN", "gru", "lstm"]) {
  const functions = [{ activation: "softsign", recurrentActivation: "sigmoid" }, { activation: "swish" }];
  each(kind, STEPS, having({ units: 2 }, [...WALKS, ...functions, { useBias: false, dropout: 0.5 }]));
  each(kind, STEPS, [{ units: 2, stateful: true }], { rows: 3 });
  graph(`rnn of ${kind}Cell`, { x: STEPS }, (x) => L.rnn({ cell: L[`${kind}Cell`]({ units: 2 }) }).apply(x));
}
each("lstm", STEPS, [{ units: 2, stateful: true, ...STATE }], { rows: 3, refusal: "once for each result" });
each("convLstm2d", CLIP, having({ filters: 2, kernelSize: 2 }, [...WALKS, { strides: 2, ...SAME }, { dilationRate: 2 }, FIRST]));
WALKS.forEach((walk, index) => graph(`stack ${index}`, { x: STEPS }, (x) => stack(walk).apply(x)));
graph("stack from states", { x: STEPS, s: [4], g: [3], h: [2], c: [2] }, (...inputs) => stack(STATE).apply(inputs));
graph("lstm from states", { x: STEPS, h: [2], c: [2] }, (x, ...initialState) => lstm().apply(x, { initialState }));
graph("both from states", { x: STEPS, h: [2], c: [2], i: [2], d: [2] }, (x, ...initialState) => both().apply(x, { initialState }));
WALKS.forEach((walk, index) => graph(`both ${index}`, { x: STEPS }, (x) => both(walk).apply(x)));

// Masks
const words = (maskZero = true) => L.embedding({ inputDim: 5, outputDim: 3, maskZero });
const masked = (name, layers, options) => graph(`masked ${name}`, { ids: [6] }, (ids) => through(ids, words(), ...layers()), options);
const inner = (inputShape, ...layers) => tf.sequential({ layers: [L.inputLayer({ inputShape }), ...layers] });
const PAIR = { ids: [6], others: [6] };
graph("embedding", { ids: [6] }, (ids) => words(false).apply(ids), { dtype: "int32" });
graph("masking", { ids: [6] }, (ids) => through(ids, L.reshape({ targetShape: [6, 1] }), L.masking({ maskValue: 2 }), lstm(SEQUENCE)));
WALKS.forEach((walk, index) => {
  masked(`lstm ${index}`, () => [lstm(walk)]);
  masked(`stack ${index}`, () => [stack(walk)]);
  masked(`both ${index}`, () => [both(walk)]);
  masked(`convolution ${index}`, () => [L.conv1d(CONV), L.maxPooling1d({}), lstm(walk)]);
});
for (const mode of ["sum", "mul", "ave", null]) {
  graph(`both ${mode}`, { x: STEPS }, (x) => both(SEQUENCE, mode).apply(x));
  masked(`both ${mode}`, () => [both(SEQUENCE, mode)]);
}
[{}, SEQUENCE, { ...SEQUENCE, ...BACK }].forEach((walk, index) => {
  graph(`masked from a state ${index}`, { ids: [6], h: [2] }, (ids, h) => L.gru({ units: 2, ...walk }).apply([words().apply(ids), h]));
});
masked("convolution and both", () => [L.conv1d(CONV), both(SEQUENCE)]);
masked("mean", () => [L.globalAveragePooling1d()]);
masked("two layers", () => [lstm(SEQUENCE), L.dense({ units: 2 }), L.leakyReLU(), lstm()]);
masked("decoder", () => [lstm(), L.repeatVector({ n: 4 }), lstm(SEQUENCE)]);
masked("long decoder", () => [lstm(), L.repeatVector({ n: 7 }), lstm()], MISSHAPEN);
masked("scores", () => [L.dense({ units: 1 }), L.flatten(), L.softmax()]);
masked("classes", () => [lstm(), L.softmax()], MISSHAPEN);
masked("steps", () => [L.timeDistributed({ layer: L.dense({ units: 2 }) }), lstm()]);
masked("inner model", () => [inner([6, 3], lstm(SEQUENCE)), lstm()]);
graph("mask of an inner model", { ids: [6] }, (ids) => through(ids, inner([6], words(), lstm(SEQUENCE)), lstm()));
graph("masks joined", PAIR, (...ids) => through(ids.map((x) => words().apply(x)), L.concatenate(), lstm(SEQUENCE)));
graph("masks in a row", PAIR, (...ids) => through(ids.map((x) => words().apply(x)), L.concatenate({ axis: 1 }), lstm(SEQUENCE)));
graph("masks added", PAIR, (...ids) => through(ids.map((x) => words().apply(x)), L.add(), lstm()), MISSHAPEN);
for (const first of [true, false]) {
  const embedded = (ids, others) => [words(first).apply(ids), words(!first).apply(others)];
  graph(`one mask joined ${first}`, PAIR, (...ids) => through(embedded(...ids), L.concatenate(), lstm()));
  graph(`one mask multiplied ${first}`, PAIR, (...ids) => through(embedded(...ids), L.multiply(), first ? L.flatten() : lstm()));
  graph(`one branch masked ${first}`, PAIR, (...ids) => L.add().apply(embedded(...ids).map((x) => lstm().apply(x))));
}
graph("encoder and decoder", PAIR, (ids, others) => {
  const [, ...initialState] = through(ids, words(), lstm(STATE));
  return lstm(SEQUENCE).apply(words().apply(others), { initialState });
});

// Wrappers and models
const stepwise = (name, shape, layer) => graph(`stepwise ${name}`, { x: shape }, (x) => L.timeDistributed({ layer: layer() }).apply(x));
stepwise("convolution", CLIP, () => L.conv2d(CONV));
stepwise("upsampling", [2, 2, 3, 1], () => L.upSampling2d(BILINEAR));
stepwise("lstm", [2, 4, 3], lstm);
stepwise("model", [2, 4, 3], () => inner(STEPS, L.batchNormalization(), L.dense({ units: 2 })));
graph("shared", { x: [3], y: [3] }, (x, y) => {
  const layer = L.dense({ units: 3, name: "sharedLayer" });
  return [layer.apply(layer.apply(x)), layer.apply(y)];
});
graph("shared model", { x: [3], y: [3] }, (...inputs) => {
  const model = inner([3], L.dense({ units: 2, trainable: false }), L.batchNormalization());
  return L.add().apply(inputs.map((x) => model.apply(x)));
});
graph("shared functional model", { x: [3], y: [3] }, (...inputs) => {
  const input = tf.input({ shape: [3] });
  const model = tf.model({ inputs: input, outputs: L.dense({ units: 2 }).apply(input) });
  return L.concatenate().apply(inputs.map((x) => model.apply(x)));
});
for (const optimizer of ["adadelta", "adagrad", "adam", "rmsprop", "sgd"]) {
  const build = () => tf.sequential({ layers: [L.dense({ units: 2, inputDim: 3 }), L.batchNormalization()] });
  cases[`saved with ${optimizer}`] = { build, optimizer };
}
