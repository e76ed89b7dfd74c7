import bz2
import gzip
import lzma

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fastgcn_ext.data.readers import read_edges, text


@pytest.fixture
def read(tmp_path):
    def read(content, name="edges.txt", **options):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return read_edges(tmp_path / name, **options)

    return read


def by_id(edges):
    columns = [edges.node_ids[edges.source], edges.node_ids[edges.target]]
    columns += [] if edges.weight is None else [edges.weight]
    return list(zip(*(column.tolist() for column in columns), strict=True))


@pytest.mark.parametrize(
    "content",
    [
        "1 2\n2 3\n",
        "1\t2\r\n2\t3",
        "1,2\r2,3\r",
        "\ufeff1;2\n2;3\n;\n",
        "# a, b; c\n\n  1   2 \n% more\n   \n2\t3\n\n",
        "1\t\t2\n2\t\t3\n",
        "1\t2\t\n2\t3\t\n",
        "1, 2,\n2, 3,\n",
        '"a","b"\n"1","2"\n"",""\n"2","3"\n',
        '"a", "b"\n"1", "2"\n"2", "3"\n',
        '"from" "to"\n"1" 1 2\n"2" 2 3\n',
        "first node\tsecond node\n1\t2\n2\t3\n",
        "Target ,Source \n2,1\n3,2\n",
        "# ToNodeId\tFromNodeId\n2\t1\n3\t2\n",
        "node_2,node_1\n2,1\n3,2\n",
        ",0,1\n0,1,2\n1,2,3\n",
        "id,a,b\n7,1,2\n8,2,3\n",
        'source,target,year,note\n1,2,1999,"x, y"\n2,3,2001,\n',
        "source,target,weight\n1,2,\n2,3,\n",
        "1.0,2\n2.0,3\n",
        "1.000000000000000000e+00 2.000000000000000000e+00\n2e0 3e0\n",
    ],
)
def test_spellings_of_a_path(read, content):
    assert by_id(read(content)) == [(1, 2), (2, 3)]


@pytest.mark.parametrize(
    "content",
    [
        "1 2  0.5\n2 3  -1500\n",
        "1;2;0,5\n2;3;-1500\n",
        "1 2 0,5\n2 3 -1500\n",
        "1\t2 .5\n2\t3 -1.5E+3\n",
        "a,b,c\n1,2,0.5\n2,3,-1500\n",
        "weight,rank,to,from\n0.5,9,2,1\n-1500,8,3,2\n",
        "% asym signed\n1 2 0.5 1200000000\n2 3 -1500 1200000001\n",
    ],
)
def test_spellings_of_weights(read, content):
    assert by_id(read(content)) == [(1, 2, 0.5), (2, 3, -1500)]


@pytest.mark.parametrize(("suffix", "module"), [("gz", gzip), ("BZ2", bz2), ("xz", lzma)])
def test_compressed(read, suffix, module):
    data = module.compress(b"1 2\n2 3\n")
    assert by_id(read(data, f"edges.txt.{suffix}")) == [(1, 2), (2, 3)]
    with pytest.raises(ValueError, match="damaged or cut short"):
        read(data[:-6], f"edges.txt.{suffix}")


@pytest.mark.parametrize(
    ("content", "ids"),
    [
        ("2 0\n1 2", [0, 1, 2]),
        ("10 -3\n2 10", [-3, 2, 10]),
        (f"{2**62 + 1} {2**62}\n{-(2**63)} {2**62}", [-(2**63), 2**62, 2**62 + 1]),
        (f"{10**30} 9\n{10**29} 9", ["9", str(10**29), str(10**30)]),
        ("010 002\n002 100", ["002", "010", "100"]),
        ("0x10 16\n0x11 17", ["16", "17", "0x10", "0x11"]),
        ("b 10\n9 a\na b", ["9", "10", "a", "b"]),
        ("NA null\nnan word", ["NA", "nan", "null", "word"]),
        ("node1 node2\nnode3 node4", ["node1", "node2", "node3", "node4"]),
        ("Zo\u00eb a\na Zoe\u0308", ["Zo\u00eb", "a"]),
        ("New York\tC#\nC#\tZürich", ["C#", "New York", "Zürich"]),
        ('"Lee, A",#b\n"#b","say ""hi"""', ["#b", "Lee, A", 'say "hi"']),
        ("0704.0010 704.001\n704.001 0704.0010", ["0704.0010", "704.001"]),
    ],
)
def test_ids_are_ordered_and_kept(read, content, ids):
    edges = read(content)
    assert edges.node_ids.tolist() == ids
    assert len(edges.source) == content.count("\n") + 1


@pytest.mark.parametrize("top", ["source,target", "From,To", "u,v", "person1,person2"])
def test_header_above_words(read, top):
    assert by_id(read(f"{top}\nann,bob\n")) == [("ann", "bob")]
    assert len(by_id(read(f"{top}\nann,bob\n", header=False))) == 2


def test_options_settle_what_is_ambiguous(read):
    assert by_id(read("who,whom\nann,bob", header=True)) == [("ann", "bob")]
    assert by_id(read("3 1\n1 2 0.5", header=True)) == [(1, 2, 0.5)]
    assert by_id(read("1 2 cites", weights=False)) == [(1, 2)]
    assert by_id(read("1 2 1200000000", weights=True)) == [(1, 2, 1.2e9)]
    assert by_id(read("from,to,km,toll\n1,2,3,4", weights="toll")) == [(1, 2, 4)]
    assert by_id(read("7 007", text_ids=True)) == [("7", "007")]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "no data"),
        ("source,target\n", "no edges"),
        ("1|2\n", "line 1: an edge needs two ids"),
        ("# note\n1 2\n\n2 3\n3\n", "line 5: 1 field where other rows have 2"),
        ("1 2\n2 3\n3 4\n3 4 5\n", "line 4: 3 fields"),
        ('"1",2\n\n"2",3\n"3",4\n"4"\n', "line 5: 1 field"),
        ('1,2\n"2,3\n3,4\n', "line 2: .* quote"),
        ("My graph of things\n1 2\n2 3\n", "line 1: 4 fields"),
        ("Export,\n,\nsource,target\n1,2\n", "line 3 looks like the header"),
        ("Export,\nwho,whom\n1,2\n2,3\n3,4\n", "line 2 looks like the header"),
        ("a,b\n1,2\na,b\n2,3\n", "line 3: 'a' stands among"),
        ("from,to\nx,y\nfrom,to\ny,z\n", "repeated header"),
        ("(0, 1)\n(1, 2)\n", "line 1: .* another format"),
        ("0 -> 1\n1 -> 2\n", "line 1: '->' .* another format"),
        ("1,2\n\n2,\n", "line 3: a node id is empty"),
        ("1,2\n2,3\n3,4x\n", "line 3: '4x' stands among"),
        ("1,2\nNaN,3\nNaN,4\n", "line 2: 'NaN'"),
        ("x,y\n#N/A,y\n", "line 2: '#N/A' is a spreadsheet's error"),
        ("0.5,1,2\n0.25,2,3\n", "line 1: '0.5'"),
        ('1,2\n"1,000",2\n', "line 2: '1,000'"),
        ("1;2\n1.000;2\n", "line 2: '1.000' has a point"),
        ("1,2\n1.23457E+17,2\n", "line 2: .* lost digits"),
        ("7 1\n007 1\n", "line 2: '007' is also written"),
        ("ann,#tag\n#tag,bob\n", "line 2: '#tag' may begin a comment"),
        ("1,2,0.5\n#\n2,3,\n", "line 3: an empty field is not a finite number"),
        ("1 2 0.5\n2 3 inf\n", "line 2: 'inf'"),
        ("1 2 nan\n2 3 1\n", "line 1: 'nan'"),
        ("0 1 {'a': 1, 'b': 2}\n", "line 1: .* not a finite number"),
        ("1;2;1,500\n2;3;2\n", "line 1: '1,500' has a comma"),
        ("1;2;1,5\n2;3;1.234\n", "line 1: '1,5' has a comma"),
        ("1;2;950\n2;3;1.040\n", "line 2: '1.040' has a point"),
        ("target,weight\n1,2\n", "cannot tell the ids"),
        ("1 2 1200000000\n", "times rather than weights"),
        ("0,1,0,1,1\n1,0,1,0,0\n", "5 columns without names"),
        ("from,to,km,toll\n1,2,3,4\n", "'km' or 'toll'"),
        ("4 3\n0 1\n1 2\n2 3\n", "line 1 may be an edge or the numbers"),
        ("1 2\n".encode("utf-16"), "not UTF-8"),
    ],
)
def test_broken_or_ambiguous(read, content, message):
    with pytest.raises(ValueError, match=f"edges.txt: .*{message}"):
        read(content)


def test_konect_says_whether_edges_go_both_ways(read):
    assert by_id(read("% sym unweighted\n1 2\n2 2\n")) == [(1, 2), (2, 2), (2, 1)]
    assert by_id(read("% bip unweighted\n1 1\n2 1\n")) == [(1, 3), (2, 3), (3, 1), (3, 2)]


def test_undirected_joins_each_pair_once(read):
    assert by_id(read("1 2\n2 1\n2 3\n3 3", undirected=True)) == [
        (1, 2, 1), (2, 1, 1), (2, 3, 1), (3, 2, 1), (3, 3, 1),
    ]  # fmt: skip
    assert by_id(read("1 2 -4\n2 3 1\n3 2 5", undirected=True)) == [
        (1, 2, -4), (2, 1, -4), (2, 3, 5), (3, 2, 5),
    ]  # fmt: skip


def test_blocks_join_up(read, monkeypatch):
    monkeypatch.setattr(text, "BLOCK_CHARACTERS", 16)
    rows = "".join(f"{i},{i + 1}\n" + ["", "# 1,2\n", "\n", ",\n"][i // 75] for i in range(300))
    shares = []
    assert by_id(read(rows, on_progress=shares.append)) == [(i, i + 1) for i in range(300)]
    assert shares[-1] == 1
    assert by_id(read(rows + '"a",b\n' * 9))[-10:-8] == [("299", "300"), ("a", "b")]
    with pytest.raises(ValueError, match="line 526: 'x'"):
        read(rows + "x,1\n")


@settings(deadline=None, max_examples=50)
@given(
    pairs=st.lists(
        st.tuples(*[st.integers(-(2**63), 2**63 - 1) | st.integers(0, 9)] * 2), min_size=1
    ),
    separator=st.sampled_from([" ", "  ", "\t", ",", ", ", ";"]),
    newline=st.sampled_from(["\n", "\r\n", "\n\n"]),
)
def test_any_integers_round_trip(tmp_path_factory, pairs, separator, newline):
    path = tmp_path_factory.getbasetemp() / "pairs.txt"
    path.write_bytes(newline.join(f"{u}{separator}{v}" for u, v in pairs).encode())
    edges = read_edges(path, header=False)
    assert by_id(edges) == pairs
    assert np.array_equal(edges.node_ids, np.unique(pairs))
