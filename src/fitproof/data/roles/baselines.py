"""Moved; this module goes once nothing imports it."""

from fitproof.data.joins import in_role as in_role
