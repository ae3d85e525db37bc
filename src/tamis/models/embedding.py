"""Look up the rows of an embedding table, with a sparse gradient where that is quicker."""

from contextvars import ContextVar

from torch import Tensor
from torch.nn import functional

# A thread sets this to True if it can handle sparse gradients of the embedding table.
SPARSE_GRADIENTS = ContextVar("sparse_gradients", default=False)


def look_up(table: Tensor, ids: Tensor) -> Tensor:
    """Return the table's rows for these ids, with a sparse gradient if this thread accepts one."""
    return functional.embedding(ids, table, sparse=SPARSE_GRADIENTS.get() and table.is_leaf)
