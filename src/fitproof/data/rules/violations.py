"""Moved; this module goes once nothing imports it."""

from fitproof.data.rules import Violations as Violations
from fitproof.data.rules import breaking_rows as breaking_rows
from fitproof.data.rules import check_rules as check_rules
