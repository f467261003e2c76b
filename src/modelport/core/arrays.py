"""Reading the NumPy files that users hand in."""

from __future__ import annotations

import zipfile
import zlib
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from modelport.core.errors import ModelportError, printable, quoted


def load_arrays(path: Path) -> NDArray[Any] | dict[str, NDArray[Any]]:
    """The array of an .npy file, or those of an .npz file by name."""
    try:
        content = np.load(path, allow_pickle=False)
        if isinstance(content, np.ndarray):
            return content
        with content:
            if "[Content_Types].xml" in content or "mimetype" in content:
                raise ModelportError(f"{quoted(path)} is a spreadsheet. Save it as CSV.")
            return dict(content)
    except OSError as error:
        raise ModelportError(f"cannot read {quoted(path)}: {error.strerror or error}") from error
    except (ValueError, EOFError, MemoryError, zipfile.BadZipFile, zlib.error) as error:
        raise ModelportError(
            f"{quoted(path)} is damaged, or is no .npy or .npz file of numbers or fixed-width "
            f"text: {printable(str(error))}"
        ) from error
