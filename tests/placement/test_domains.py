import numpy as np

from cryomend.placement.domains import Domain
from cryomend.placement.prediction import AlignedError


def test_two_globins_in_one_chain_are_told_apart(deposited):
    ca = deposited.xyz[deposited.atom_name == "CA"]
    shares_of_beta = sorted(np.mean(part.residues >= 141) for part in Domain.of(np.arange(len(ca)), ca).parts)
    assert shares_of_beta[0] < 0.15 < 0.85 < shares_of_beta[1]


def test_the_aligned_error_overrules_contacts(alpha_chain):
    residues, ca = np.arange(141), alpha_chain.xyz[alpha_chain.atom_name == "CA"]
    side = residues < 50
    pae = AlignedError(np.where(side[:, None] == side, 2.0, 25.0), residues)
    assert Domain.of(residues, ca, pae).parts[1].residues.tolist() == list(range(50))
    assert Domain.of(residues, ca).parts[1].residues.tolist() != list(range(50))


def test_pieces_hold_every_residue_once(deposited):
    ca = deposited.xyz[deposited.atom_name == "CA"]
    pieces = [piece.residues for piece in Domain.of(np.arange(len(ca)), ca).pieces(60)]
    assert max(map(len, pieces)) <= 60
    assert sorted(np.concatenate(pieces)) == list(range(len(ca)))
