"""A small PyTorch classifier of handwritten digits, for the manual's walk-throughs.

The 8 x 8 images come with scikit-learn. They are from "Optical Recognition of Handwritten Digits"
by E. Alpaydin and C. Kaynak, in the UCI Machine Learning Repository.
"""

import numpy as np
import torch
from sklearn.datasets import load_digits
from torch import nn

TRAINING, TEST = slice(0, 1400), slice(1400, None)


class Digits(nn.Module):
    def __init__(self):
        super().__init__()
        self.features = nn.Sequential(
            nn.Conv2d(1, 16, 3),
            nn.BatchNorm2d(16),
            nn.ReLU(),
            nn.Conv2d(16, 64, 3, stride=2),
            nn.ReLU(),
        )
        self.classifier = nn.Linear(256, 10)

    def forward(self, image):
        return {"scores": self.classifier(self.features(image).flatten(1))}


def dataset(part):
    """Images of shape [N, 1, 8, 8] with values from 0 to 1, and their labels."""
    digits = load_digits()
    return (digits.images[part, None] / 16).astype(np.float32), digits.target[part]


def trained():
    """The model in eval mode, after a second of training."""
    torch.manual_seed(0)
    net = Digits()
    images, labels = map(torch.from_numpy, dataset(TRAINING))
    optimizer = torch.optim.Adam(net.parameters(), 0.01)
    for batch in list(torch.arange(len(images)).split(100)) * 4:
        optimizer.zero_grad()
        nn.functional.cross_entropy(net(images[batch])["scores"], labels[batch]).backward()
        optimizer.step()
    return net.eval()
