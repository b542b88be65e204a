"""From a table's file to features and labels.

Each of the ``_formats`` becomes a ``Table`` of pyarrow's, whose columns become ``_features``, or
``_texts`` for a tokenizer. For ``_delimited`` text, a sample of the ``_rows`` gives the
``_layout``, and pyarrow parses the rest.
"""

from tqnn.datasets.tables._features import read_tables
from tqnn.datasets.tables._texts import read_texts
