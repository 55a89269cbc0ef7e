"""Arguments and options that commands share."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Argument, Option


class Effort(StrEnum):
    quick = "quick"
    standard = "standard"
    thorough = "thorough"


class Depth(StrEnum):
    fit = "fit"
    quick = "quick"
    deep = "deep"


Model = Annotated[Path, Argument(metavar="MODEL", help="A PDB or mmCIF file.")]
Map = Annotated[Path | None, Argument(metavar="MAP", help="An MRC or CCP4 map. Optional with --half-maps.")]
Resolution = Annotated[
    float | None, Option("--resolution", "-r", metavar="Å", help="The map's resolution. Optional with --half-maps.")
]
Out = Annotated[Path, Option("--out", "-o", metavar="FILE", help="The model to write, ending in .cif or .pdb.")]
TestMap = Annotated[Path | None, Option(metavar="MAP", help="An independent map, used only to score the result.")]
HalfMaps = Annotated[
    tuple[Path, Path] | None, Option(metavar="A B", help="Work against half map A, and score against B.")
]
VoxelSize = Annotated[float | None, Option(metavar="Å", help="Override the voxel size of every map.")]
Sequence = Annotated[Path | None, Option(metavar="FASTA", help="The target's sequences, to thread and complete.")]
Alignment = Annotated[Path | None, Option(metavar="FASTA", help="Your own alignment of the model with the target.")]
Symmetry = Annotated[
    str | None,
    Option(
        metavar="GROUP", help="C4, D7, T, O, I or helical:TWIST,RISE[,Cn]; auto finds it in the map, model in MODEL."
    ),
]
UnitOnly = Annotated[bool, Option("--unit-only", help="With symmetry, write one unit and its operators.")]
Select = Annotated[str | None, Option(metavar="RESIDUES", help="Change only these, such as A:12-40,B.")]
Freeze = Annotated[str | None, Option(metavar="RESIDUES", help="Leave these as they are.")]
Pae = Annotated[Path | None, Option(metavar="FILE", help="A predictor's aligned errors, to find domains.")]
Restraints = Annotated[list[Path] | None, Option(metavar="CIF", help="A ligand's dictionary. May be repeated.")]
ExcludeFragments = Annotated[Path | None, Option(metavar="FILE", help="PDB ids that may not supply fragments.")]
EffortOption = Annotated[Effort, Option(help="How long to search.")]
Seed = Annotated[int, Option(metavar="N", help="A seed gives the same model on any number of threads.")]
Threads = Annotated[int | None, Option(metavar="N", help="Cores to use. By default, all.")]
Scheduler = Annotated[str | None, Option(metavar="ADDRESS", help="Send the work to this Dask scheduler.")]
Json = Annotated[Path | None, Option(metavar="FILE", help="Write scores for the model and each residue.")]
Ensemble = Annotated[Path | None, Option(metavar="FOLDER", help="Write the runners-up here, best first.")]
