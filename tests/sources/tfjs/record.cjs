// Records what TensorFlow.js computes for the models of cases.cjs, in recorded.json.gz:
//
//     npm install --prefix /tmp/tfjs @tensorflow/tfjs@4.22.0
//     NODE_PATH=/tmp/tfjs/node_modules node tests/sources/tfjs/record.cjs
const fs = require("fs");
const zlib = require("zlib");
const tf = require("@tensorflow/tfjs");
const cases = require("./cases.cjs");

const ROWS = 3;
let seed;

function draw() {
  seed = (seed * 48271) % 2147483647;
  return seed / 2147483647;
}

// Sixteenths compress well.
function numbers(shape, low, high) {
  const length = tf.util.sizeFromShape(shape);
  const values = Array.from({ length }, () => Math.round((low + draw() * (high - low)) * 16) / 16);
  return tf.tensor(values, shape);
}

// The ids have padding at the start, in the middle, at the end and in a whole row.
function sample(input, { scale = 1 }) {
  const shape = [ROWS, ...input.shape.slice(1)];
  if (input.name.startsWith("ids")) {
    return tf.tensor([[0, 3, 0, 1, 2, 0], [4, 1, 2, 0, 0, 0], [0, 0, 0, 0, 0, 0]], shape, input.dtype);
  }
  if (input.name.startsWith("others")) {
    return tf.tensor([[1, 0, 2, 2, 0, 3], [0, 0, 3, 1, 4, 4], [2, 1, 0, 0, 0, 0]], shape, input.dtype);
  }
  return numbers(shape, -3, 3).mul(scale).cast(input.dtype);
}

async function saved(model) {
  let artifacts;
  const handler = tf.io.withSaveHandler(async (given) => (artifacts = given));
  await model.save(handler, { includeOptimizer: true });
  return artifacts;
}

const listed = (x) => ({ dtype: x.dtype, shape: x.shape, values: Array.from(x.dataSync()) });

async function record(name, { build, refusal, ...options }) {
  seed = 1;
  const built = build();
  for (const weight of built.weights) {
    weight.write(numbers(weight.shape, weight.name.includes("variance") ? 0.5 : -1, 1));
  }
  const inputs = built.inputs.map((input) => sample(input, options));
  if (options.optimizer) {
    built.compile({ optimizer: options.optimizer, loss: "meanSquaredError" });
    await built.trainOnBatch(inputs, tf.zerosLike(built.predict(inputs)));
  }
  const artifacts = await saved(built);
  const entry = {
    name,
    refusal,
    topology: structuredClone(artifacts.modelTopology),
    manifest: artifacts.weightSpecs,
    weights: Buffer.from(artifacts.weightData).toString("base64"),
    inputs: inputs.map(listed),
  };
  if (refusal) return entry;
  if (options.byLayer) {
    const result = built.layers.slice(1).reduce((x, layer) => layer.apply(x), inputs[0]);
    return { ...entry, runs: [[listed(result)]] };
  }
  // A file means what it computes once it is loaded again.
  const model = await tf.loadLayersModel(tf.io.fromMemory(artifacts));
  const predict = () => [model.predict(inputs)].flat().map(listed);
  return { ...entry, runs: model.stateful ? [predict(), predict()] : [predict()] };
}

async function main() {
  const models = [];
  for (const [name, entry] of Object.entries(cases)) {
    models.push(await record(name, entry).catch((error) => console.error(name, error.message)));
  }
  if (models.includes(undefined)) process.exitCode = 1;
  const classes = Object.keys(tf.serialization.SerializationMap.getMap().classNameMap);
  const layers = classes.filter((name) => {
    const [type] = tf.serialization.SerializationMap.getMap().classNameMap[name];
    return type.prototype instanceof tf.layers.Layer;
  });
  const text = JSON.stringify({ release: tf.version.tfjs, layers, models: models.filter(Boolean) });
  fs.writeFileSync(`${__dirname}/recorded.json.gz`, zlib.gzipSync(text, { level: 9 }));
}

main();
