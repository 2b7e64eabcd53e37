"""Neural networks on graphs, with PyTorch Geometric's names and conventions.

A graph is a matrix `x` with a row for each node, and an `edge_index` of shape (2, edges): column
(j, i) is an edge from node j to node i. Nothing here builds a matrix of nodes by nodes.
"""

from minitorch.gnn.cora import *
from minitorch.gnn.data import *
from minitorch.gnn.edges import *
from minitorch.gnn.graphwise import *
from minitorch.gnn.groups import *
from minitorch.gnn.layers import *
from minitorch.gnn.message_passing import *
