"""The data set that the arguments of `train` and `partition` name."""

from pathlib import Path
from typing import Any, NamedTuple

from fastgcn_ext.data import OnProgress
from fastgcn_ext.data.citation import generated_citations
from fastgcn_ext.data.dataset import NodeDataset, check_shares
from fastgcn_ext.data.planetoid import TITLES, load_planetoid


class Source(NamedTuple):
    dataset: str | None
    data_dir: Path | None
    features: Path | None
    labels: Path | None
    shares: tuple[float, float] | None
    reading: dict[str, Any]

    @property
    def has_own_options(self) -> bool:
        """Whether any option that is only for the user's own files was given."""
        chosen = self.reading["header"] is False or self.reading["weights"] is False
        return chosen or any([self.features, self.labels, self.shares, *self.reading.values()])

    @property
    def is_published(self) -> bool:
        return (self.dataset or "").lower() in TITLES

    @property
    def is_shards(self) -> bool:
        """Whether it is a folder, other than one that merely has a data set's name."""
        if not self.dataset or not Path(self.dataset).is_dir():
            return False
        return not self.is_published or Path(self.dataset, "manifest.json").exists()

    def load(self, seed: int, on_progress: OnProgress) -> NodeDataset:
        name, data_dir, features, labels, shares, reading = self
        if name is not None and labels and (not self.is_published or Path(name).is_file()):
            from fastgcn_ext.data.own import SHARES, own_dataset
            from fastgcn_ext.data.readers import read_edges

            check_shares(*(shares := shares or SHARES))
            edges = read_edges(name, on_progress=on_progress, **reading)
            return own_dataset(name, edges, features, labels, seed, shares, reading["text_ids"])
        if name is not None and not self.is_published:
            if Path(name).is_file():
                raise ValueError(
                    f"to train on {name}, give --labels FILE, and --features FILE if any"
                )
            raise ValueError(
                f"{name!r} is neither a file nor a data set ({', '.join(TITLES)}, mnist)"
            )
        if self.has_own_options:
            raise ValueError("options for your own graph need a graph file and --labels")
        return load_planetoid(name, data_dir, on_progress) if name else generated_citations()
