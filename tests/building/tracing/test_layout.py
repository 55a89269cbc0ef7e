import numpy as np
import pytest
from scipy.spatial.distance import pdist

from cryomend.building.tracing import search
from cryomend.building.tracing.candidates import Terrain, find_candidates, likeness_to_protein, taken
from cryomend.building.tracing.certainty import certain
from cryomend.building.tracing.graph import Graph
from cryomend.building.tracing.layout import Layout
from cryomend.library.amino_acids import restypes_of
from cryomend.maps.particle import particle_points
from cryomend.progress import Progress

ALONE = np.eye(4)[None]


@pytest.fixture(scope="module")
def terrain(density, resolution):
    return Terrain.of(density, resolution, particle_points(density))


@pytest.fixture(scope="module")
def graph(terrain):
    return Graph(find_candidates(terrain, ALONE, np.random.default_rng(0), Progress()), ALONE)


def laid(graph, restypes, seed):
    layout = Layout(graph, [restypes], np.random.default_rng(seed))
    for _ in range(2):
        search.sweep(layout, [0], Progress())
    return layout


def test_the_right_hand_looks_more_like_protein(terrain):
    assert likeness_to_protein(terrain) > 1.1 * likeness_to_protein(terrain.mirrored())


@pytest.mark.parametrize("seed", range(5))
def test_a_shuffled_sequence_uses_no_density_twice_and_is_never_certain(graph, protein, seed):
    layout = laid(graph, np.random.default_rng(seed).permutation(restypes_of(protein.residue_name)), seed)
    nodes = np.concatenate([chain.nodes[chain.places] for chain in layout.chains])
    assert len(nodes) > 10 and pdist(graph.alpha[nodes]).min() > 2.7
    assert np.array_equal(layout.claims, np.bincount(graph.rivals(nodes)[0], minlength=graph.count))
    assert not any(certain(layout, chain).any() for chain in layout.chains)


def test_a_graph_that_grew_has_the_rivals_and_steps_of_a_whole_one(graph):
    grown = Graph(graph.found, ALONE, Graph(taken(graph.found, np.arange(graph.count // 2)), ALONE))
    nodes = np.arange(graph.count)
    assert set(zip(*grown.rivals(nodes), strict=True)) == set(zip(*graph.rivals(nodes), strict=True))
    assert grown.steps.at(graph.steps.rows, graph.steps.columns, 1) == pytest.approx(graph.steps.scores, abs=1e-4)
