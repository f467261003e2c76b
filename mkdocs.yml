site_name: modelport
site_description: Convert trained models to ONNX, PaddlePaddle or TFLite
site_dir: build/site
exclude_docs: |
  *.py
  __pycache__/

theme:
  name: material
  font: false # it would be fetched from the network
  features: [content.code.copy, navigation.footer, navigation.sections, search.highlight]
  palette:
    - media: "(prefers-color-scheme: light)"
      scheme: default
    - media: "(prefers-color-scheme: dark)"
      scheme: slate

extra_css: [theme/site.css]

# The pages and their search work when they are opened from the disk, with no network.
plugins: [search, offline]
extra:
  polyfills: [theme/iframe-worker.js]

markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - toc:
      permalink: true

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

nav:
  - Getting started: index.md
  - Walk-throughs:
      - Hugging Face to a smaller ONNX file: walkthroughs/hugging-face.md
      - A pandas pipeline to a server: walkthroughs/server.md
      - PyTorch to Paddle, fine-tuned: walkthroughs/fine-tuning.md
      - A network to a phone: walkthroughs/phone.md
  - Guides:
      - guides/troubleshooting.md
      - guides/inputs.md
      - guides/tabular.md
      - guides/running.md
      - guides/verifying.md
      - guides/precision.md
      - guides/plugins.md
      - guides/migrating.md
  - Network sources:
      - sources/pytorch.md
      - sources/hugging-face.md
      - sources/tensorflow.md
      - sources/keras.md
      - sources/jax.md
      - sources/onnx.md
      - sources/tflite.md
      - sources/tfjs.md
      - sources/coreml.md
      - sources/caffe.md
  - Tabular sources:
      - sources/sklearn.md
      - sources/own-code.md
      - sources/xgboost.md
      - sources/lightgbm.md
      - sources/catboost.md
      - sources/libsvm.md
      - sources/sparkml.md
      - sources/h2o.md
  - Targets:
      - targets/onnx.md
      - targets/paddle.md
      - targets/tflite.md
  - Reference:
      - reference/commands.md
      - reference/options.md
      - reference/python.md
      - reference/operators.md
      - reference/files.md
      - benchmarks.md
  - Contributing:
      - contributing/architecture.md
      - contributing/operator.md
      - contributing/formats.md
      - contributing/testing.md
      - contributing/manual.md
