"""Which layers hand the mask of their input on to their output."""

from __future__ import annotations

from modelport.sources.keras.structure import Version

_ALWAYS = frozenset(
    """Activation ActivityRegularization AlphaDropout BatchNormalization Dense Dropout ELU
    GaussianDropout GaussianNoise GroupNormalization LayerNormalization LeakyReLU PReLU ReLU Softmax
    SpatialDropout1D SpatialDropout2D SpatialDropout3D SyncBatchNormalization TernaryDense
    ThresholdedReLU UnitNormalization""".split()  # noqa: SIM905
)
_SINCE_KERAS_3 = frozenset({"Identity", "Normalization", "Rescaling"})
# With nothing to convert, these return the very tensor that they got, and its mask is still on it.
CONVERSIONS = frozenset(
    {"ops.Cast", "ops.ConvertToTensor", "ops.Real", "tf.cast", "tf.convert_to_tensor"}
)


def is_kept_by(kind: str, version: Version) -> bool:
    """Layers that compute a mask of their own return it themselves, as a `Masked`."""
    return kind in _ALWAYS or (kind in _SINCE_KERAS_3 and version >= (3, 0))


def survives_recurrence(version: Version) -> bool:
    """From Keras 3.16, recurrent layers and TimeDistributed use a mask but do not hand it on."""
    return version < (3, 16)


def survives_merging(version: Version) -> bool:
    """Keras 3.0 to 3.3 lose the masks of a layer that takes a list of tensors."""
    return not (3, 0) <= version < (3, 4)
