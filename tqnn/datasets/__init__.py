"""Reading users' data: tables, arrays and pictures."""

from tqnn.datasets._dataset import (
    Dataset,
    Label,
    Notes,
    Options,
    digits,
    from_arrays,
    label_name,
    listed,
    quoted,
    with_labels,
)
from tqnn.datasets._idx import find_idx_files, read_idx
from tqnn.datasets._names import plain_name
from tqnn.datasets._pictures import as_photograph, open_picture, over_black
from tqnn.datasets._read import read_dataset, read_parts, warn
from tqnn.datasets._streams import npy_header
from tqnn.datasets._text import parse_number, read_rows, read_text
