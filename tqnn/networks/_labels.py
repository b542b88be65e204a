"""A node's name as text for people."""

import re
from collections.abc import Hashable

# XML cannot hold these, and no font has them.
_UNWRITABLE = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def node_label(name: Hashable) -> str:
    r"""``str(name)``, with escapes for what cannot be written. Two names may share a label.

    >>> print(node_label((0, "a")), node_label("bell\a"))
    (0, 'a') bell\x07
    """
    try:
        text = str(name)
    except ValueError:  # Python prints no integer of more than 4300 digits.
        return f"<{type(name).__name__}>"
    return _UNWRITABLE.sub(lambda match: ascii(match[0])[1:-1], text)
