"""Positions in a full binary tree kept as an array (RFC 9420, appendix C). Leaf i is node 2i."""


def _span(node: int) -> int:
    """How many leaves lie under `node`: its lowest zero bit."""
    return ~node & (node + 1)


def children(node: int) -> tuple[int, int]:
    step = _span(node) // 2
    return node - step, node + step


def sibling(node: int) -> int:
    return node ^ 2 * _span(node)


def parent(node: int) -> int:
    return (node + sibling(node)) // 2


def covers(ancestor: int, node: int) -> bool:
    return abs(node - ancestor) < _span(ancestor)


def ancestors(node: int, root: int) -> list[int]:
    """The direct path, from the parent of `node` up to `root`."""
    path = []
    while node != root:
        node = parent(node)
        path.append(node)
    return path
