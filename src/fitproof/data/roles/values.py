"""Moved; this module goes once nothing imports it."""

from fitproof.data.roles.binding import is_matrix as is_matrix
from fitproof.data.roles.binding import names_in as names_in
