"""The MNIST digits of LeCun, Cortes and Burges, as signals on the graph of their pixels."""

import gzip
import math
import os
import zlib
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from fastgcn_ext.data import OnProgress
from fastgcn_ext.data.download import PublishedFiles
from fastgcn_ext.graph import Graph
from fastgcn_ext.graph.knn import knn_graph

SIDE, CLASSES = 28, 10
_FOLDS = 12

FILES = PublishedFiles(
    "MNIST",
    "https://ossci-datasets.s3.amazonaws.com/mnist",
    "mnist",
    {
        "train-images-idx3-ubyte.gz": "f68b3c2dcbeaaa9fbdd348bbdeb94873",
        "train-labels-idx1-ubyte.gz": "d53e105ee54ea40749a09fcbcd1e9432",
        "t10k-images-idx3-ubyte.gz": "9fb629c4189551a2d022fa330f9573f3",
        "t10k-labels-idx1-ubyte.gz": "ec29112dd5afa0611ce80d1b7f02629c",
    },
    "md5",
)


class Signals(NamedTuple):
    x: Tensor  # [count, N, 1]
    labels: Tensor


class Digits(NamedTuple):
    train: Signals
    validation: Signals
    test: Signals


def pixel_graph() -> Graph:
    """The 8-nearest-neighbour graph of the pixels, numbered row by row."""
    return knn_graph(torch.cartesian_prod(torch.arange(SIDE), torch.arange(SIDE)), 8)


def load_mnist(
    data_dir: str | os.PathLike[str] | None = None, on_progress: OnProgress | None = None
) -> Digits:
    """Brightness from 0 to 1, downloaded if need be. The first twelfth of training validates."""
    folder = FILES.fetch(data_dir, on_progress)
    x, labels = _read_part(folder, "train")
    cut = len(x) // _FOLDS
    return Digits(
        Signals(x[cut:], labels[cut:]), Signals(x[:cut], labels[:cut]), _read_part(folder, "t10k")
    )


def _read_part(folder: Path, part: str) -> Signals:
    images = _read_idx(folder / f"{part}-images-idx3-ubyte.gz", (SIDE, SIDE))
    labels = _read_idx(folder / f"{part}-labels-idx1-ubyte.gz", ())
    if not _FOLDS <= len(images) == len(labels) or (labels >= CLASSES).any():
        raise ValueError(f"the files in {folder} do not fit together; get them from {FILES.url}")
    return Signals(images.view(-1, SIDE * SIDE, 1) / 255, labels.long())


def _read_idx(path: Path, item_shape: tuple[int, ...]) -> Tensor:
    """An IDX file holds a type code, its sizes as big-endian integers, and then its bytes."""
    dimensions = 1 + len(item_shape)
    try:
        content = gzip.decompress(path.read_bytes())
        code, *shape = np.frombuffer(content, ">u4", 1 + dimensions).tolist()
        if code != 0x800 + dimensions or tuple(shape[1:]) != item_shape:
            raise ValueError("its header is wrong")
        values = np.frombuffer(content, np.uint8, offset=4 * (1 + dimensions))
        if len(values) != math.prod(shape):
            raise ValueError(f"it promises {math.prod(shape):,} bytes, but {len(values):,} follow")
    except (gzip.BadGzipFile, EOFError, zlib.error, ValueError) as error:
        raise ValueError(
            f"{path} is not the published file ({error}); get it again from {FILES.url}"
        ) from error
    return torch.tensor(values).view(shape)
