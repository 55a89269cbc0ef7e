"""Build component_types.json from the PDB's component dictionary, as biotite ships it. It takes no argument."""

import re
from collections import defaultdict

from biotite.structure import info

from cryomend.files import write_json
from cryomend.library.tables import resource_path


def main() -> None:
    components, names = info.get_ccd()["chem_comp"], defaultdict(list)
    for name, kind in zip(components["id"].as_array(), components["type"].as_array(), strict=True):
        # The components use either case. This is the PDBx dictionary's.
        names[re.sub(r"\b([cdl]|[dr]na|nh3|cooh|oh)\b", lambda word: word[0].upper(), kind.lower())].append(name)
    del names["non-polymer"]
    write_json(resource_path("component_types.json"), {kind: " ".join(names[kind]) for kind in sorted(names)})


if __name__ == "__main__":
    main()
