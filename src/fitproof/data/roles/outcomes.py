"""Moved; this module goes once nothing imports it."""

from fitproof.data.joins import Labelling as Labelling
from fitproof.data.joins import labelled_table as labelled_table
