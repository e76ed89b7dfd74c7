"""A small generated stand-in for MNIST, in its file format."""

import gzip
import struct

import numpy as np


def write_bars(folder):
    """Noisy images whose class is the height of a bar. Returns `folder`, as a data folder."""
    (folder / "mnist").mkdir()
    random = np.random.default_rng(0)
    for part, count in (("train", 1200), ("t10k", 100)):
        labels = random.integers(10, size=count, dtype=np.uint8)
        images = random.integers(40, size=(count, 28, 28), dtype=np.uint8)
        images[np.arange(28) // 3 == labels[:, None]] = 255
        for name, values in (("images-idx3", images), ("labels-idx1", labels)):
            header = struct.pack(f">{1 + values.ndim}I", 0x800 + values.ndim, *values.shape)
            content = gzip.compress(header + values.tobytes(), 1)
            (folder / f"mnist/{part}-{name}-ubyte.gz").write_bytes(content)
    return folder
