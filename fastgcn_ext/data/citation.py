"""A generated data set with the size and the statistics of a small citation network."""

import numpy as np
import scipy.sparse

from fastgcn_ext.data.dataset import NodeDataset, Split
from fastgcn_ext.data.edges import Edges

PAPERS, TOPICS, VOCABULARY = 2800, 7, 1400
CITATIONS_A_PAPER, WORDS_A_PAPER = 2, 18
CITATIONS_ON_TOPIC, WORDS_ON_TOPIC = 0.75, 0.25
TRAIN_A_TOPIC, VALIDATION, TEST = 20, 500, 1000


def generated_citations(seed: int = 0) -> NodeDataset:
    """Papers that tend to cite, and to use the words of, their own topic."""
    rng = np.random.default_rng(seed)
    topics = np.arange(PAPERS) % TOPICS

    def choose(count: int, among: int, on_topic: float) -> scipy.sparse.csr_array:
        """Each paper's picks among items of Zipf-like popularity; item i has topic i % TOPICS."""
        papers = np.repeat(np.arange(PAPERS), count)
        popularity = rng.permutation(np.arange(1, among // TOPICS + 1)) ** -0.7
        places = rng.choice(len(popularity), len(papers), p=popularity / popularity.sum())
        stray = rng.integers(TOPICS, size=len(papers))
        items = places * TOPICS + np.where(
            rng.random(len(papers)) < on_topic, topics[papers], stray
        )
        return scipy.sparse.csr_array((np.ones(len(papers)), (papers, items)), (PAPERS, among))

    cites = choose(CITATIONS_A_PAPER, PAPERS, CITATIONS_ON_TOPIC).tocoo()
    words = choose(WORDS_A_PAPER, VOCABULARY, WORDS_ON_TOPIC).sign().astype(np.float32)
    ends = np.cumsum([TRAIN_A_TOPIC * TOPICS, VALIDATION, TEST])
    return NodeDataset(
        "generated",
        Edges.simple(cites.row, cites.col, PAPERS),
        words,
        topics,
        tuple(map(str, range(TOPICS))),
        Split(*np.split(np.arange(PAPERS), ends)[:3]),
        generated=True,
    )
