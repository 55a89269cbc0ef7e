"""Build ramachandran_contours.npz from the wheel of cctbx-base 2025.11."""

import re
import zipfile

import numpy as np
from table_files import source_argument, write_table

TABLES = ("general", "glycine", "cis_pro", "trans_pro", "pre_pro", "ile_val")

if __name__ == "__main__":
    text = zipfile.Path(source_argument(__doc__), "mmtbx/validation/ramachandran/rama8000_tables.h").read_text()
    found = dict(re.findall(r"linear_table_(\w+)\[\] = \{(.*?)\}", text, re.DOTALL))
    scores = np.array([re.findall(r"[-+.\de]+", found[name]) for name in TABLES], np.float32)
    write_table("ramachandran_contours", score=scores.reshape(6, 180, 180))
