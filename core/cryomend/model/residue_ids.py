"""Residue ids are hashes of labels, so that two files of one protein agree on them, in any process."""

import zlib

import numpy as np


def ids_of_labels(chain: np.ndarray, number: np.ndarray, insertion: np.ndarray) -> np.ndarray:
    """Projects store these, so they must never change."""
    return _mixed((_hashed(insertion) << 31) + number) ^ ids_of_chains(chain)


def ids_of_chains(chain: np.ndarray) -> np.ndarray:
    """A chain's part in its residues' ids, which `^` takes out or puts in however they have been renumbered."""
    return _mixed(~_hashed(chain))


def ids_beside(own: np.ndarray, neighbour_label: np.ndarray, neighbour: np.ndarray) -> np.ndarray:
    """New residues keep the ids of their `own` labels, unless those were once others', as beside a renumbered one."""
    return own ^ _mixed(neighbour_label ^ neighbour)


def distinct(ids: np.ndarray) -> np.ndarray:
    """`ids` with a new one for each repeat, which does not depend on where the other ids stand."""
    order = np.argsort(ids, kind="stable")
    repeat = np.empty_like(order)
    repeat[order] = np.arange(len(ids)) - np.searchsorted(ids[order], ids[order])
    return distinct(np.where(repeat > 0, _mixed(ids + repeat), ids)) if repeat.any() else ids


def _hashed(texts: np.ndarray) -> np.ndarray:
    names, which = np.unique(texts, return_inverse=True)
    return np.array([zlib.crc32(name.encode()) for name in names], np.int64)[which]


def _mixed(values: np.ndarray) -> np.ndarray:
    """SplitMix64's finaliser, less the bits that JSON's readers would round away."""
    bits = values.astype(np.uint64)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        bits = (bits ^ (bits >> np.uint64(shift))) * np.uint64(factor)
    return (bits >> np.uint64(11)).astype(np.int64)
