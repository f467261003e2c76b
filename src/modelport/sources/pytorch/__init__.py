"""PyTorch: `.pt2` files, read without PyTorch, and whatever `torch.export` can turn into one."""

from __future__ import annotations

from modelport.catalog.lazy import Lazy
from modelport.catalog.records import CUTS, Source
from modelport.catalog.signs import Certainty, InFolder, InZip, Live, Start

# What `torch.save` began with before it wrote zip archives.
LEGACY_MAGIC = b"\x80\x02\x8a\x0al\xfc\x9c"

SOURCE = Source(
    "pytorch",
    "PyTorch",
    signs=(
        Live("torch"),
        InZip(r"([^/]+/)?(archive_format|data\.pkl|serialized_exported_program\.json)"),
        Start(LEGACY_MAGIC),
        Start(rb'.{4}\0{4}\{\s*"', name=r".*\.safetensors"),
        InFolder("model*.safetensors", Certainty.LIKELY),
        InFolder("pytorch_model*.bin", Certainty.LIKELY),
    ),
    read=Lazy("modelport.sources.pytorch.reader", "read"),
    honours=CUTS | {"sample", "signature"},
    runner=Lazy("modelport.sources.pytorch.runner", "load"),
    operators="modelport.sources.pytorch.ops",
)
