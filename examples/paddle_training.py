"""Convert a classifier, train it further in Paddle, and export it for Paddle Inference.

python examples/paddle_training.py SOURCE FOLDER
"""

import sys
from pathlib import Path

import paddle

import modelport

source, folder = sys.argv[1], Path(sys.argv[2])
modelport.convert(source).save_paddle(folder)

sys.path.insert(0, str(folder))
from model import export, input_spec, load  # noqa: E402

model = load()
model.train()
optimizer = paddle.optimizer.Adam(0.01, parameters=model.parameters())

# A made-up batch, in the shape that the model takes.
x = paddle.randn([8, *input_spec()[0].shape[1:]])
labels = paddle.arange(8) % 2
for step in range(10):
    loss = paddle.nn.functional.cross_entropy(model(x), labels)
    loss.backward()
    optimizer.step()
    optimizer.clear_grad()
    print(f"step {step}: loss {loss.item():.4f}")

paddle.save(model.state_dict(), str(folder / "tuned.pdparams"))
export(load(folder / "tuned.pdparams"), folder / "tuned")
