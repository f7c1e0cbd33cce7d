"""Seeded random ONNX graphs whose results are well conditioned, so that a mismatch is a fault.

`graph.py` grows a graph node by node and `families.py` says what may be added. To cover more
operators, write a function there. `spellings.py` adds the patterns that passes recognise.
`sampling.py` resizes, shuffles and concatenates images.
`networks.py` has whole blocks of real networks, from which `random_network` builds.
"""

import contextlib
import random

from . import sampling as sampling  # importing these registers their families
from . import spellings as spellings
from .families import FAMILIES, WIDTHS, count, sized_by_data
from .graph import MAX_ELEMENTS, Graph, RejectedError
from .networks import KINDS, RARE_KINDS

MAX_NODES = 30


def _first_shape(graph):
    """Odd extents leave tails; large ones fill vector tiles and give two threads work."""
    pick, extent = graph.random.choice, graph.extent
    batch = extent("batch", [1, 1, 2, 3], symbol_sizes=[(1, 3), (2, 1)])
    rows = extent("rows", [1, 29, 67, 131, 197, 301], symbol_sizes=[(131, 5), (1, 77), (13, 190)])
    height = extent("height", [7, 14, 23, 29, 45], symbol_sizes=[(37, 9), (7, 28)])
    width = extent("width", [7, 14, 19, 35, 67], symbol_sizes=[(11, 39), (33, 8)])
    image = [batch, pick([3, 5, 16, 19, 32, 67]), height, width]
    shape = pick([image, image, [batch, rows, pick(WIDTHS)], [rows, pick(WIDTHS)]])
    return shape if count(shape) <= MAX_ELEMENTS else _first_shape(graph)


def family_graph(family, count):
    """`count` draws of one family side by side, which reach the rare ones among its forms."""
    graph = Graph(random.Random(family.__name__), runs=1)
    x = graph.input([2, 19, 24])
    while count:
        with contextlib.suppress(RejectedError), graph.attempt():
            family(graph, graph.add("Add", x, graph.weights([24])))
            count -= 1
    return graph


def random_graph(seed, data_sizes=False):
    """A graph of 2 to 30 nodes. About a third have symbolic dimensions, and two sets of inputs."""
    generator = random.Random(seed)
    graph = Graph(generator, runs=2 if data_sizes or generator.random() < 0.35 else 1)
    graph.input(_first_shape(graph))
    wanted = generator.randint(2, MAX_NODES)
    for _ in range(100 * MAX_NODES):
        [family] = generator.choices(list(FAMILIES), list(FAMILIES.values()))
        if data_sizes and graph.chance(0.25):
            family = sized_by_data
        try:
            with graph.attempt():
                family(graph, graph.pick())
                graph.require(len(graph.nodes) <= wanted)
        except RejectedError:
            continue
        if len(graph.nodes) == wanted:
            return graph
    raise AssertionError(f"the graph of seed {seed} could not grow to {wanted} nodes")


def random_network(seed):
    """One to three blocks, and now and then an ordinary family between them."""
    return _network(random.Random(f"network {seed}"), *KINDS[seed % len(KINDS)])


def rare_networks():
    return [_network(random.Random(shape.__name__), shape, blocks) for shape, blocks in RARE_KINDS]


def _network(generator, first_shape, blocks):
    graph = Graph(generator, runs=2 if generator.random() < 0.35 else 1)
    graph.input(first_shape(graph))
    wanted = generator.randint(1, 3)
    for _ in range(30):
        [family] = generator.choices(list(FAMILIES), list(FAMILIES.values()))
        with contextlib.suppress(RejectedError), graph.attempt():
            if graph.chance(0.2):
                family(graph, graph.pick())
            generator.choice(blocks)(graph, graph.pick())
            wanted -= 1
        if not wanted:
            break
    return graph if graph.nodes else _network(generator, first_shape, blocks)
