import dataclasses
from typing import Any, get_args

import pytest

import fitproof
from fitproof.commands import COMMANDS
from fitproof.data.roles import Roles
from fitproof.options import accepted_type, group_of


@pytest.mark.parametrize("name", COMMANDS)
def test_options_are_frozen_and_typed(name):
    options = getattr(fitproof, name).options()
    with pytest.raises(dataclasses.FrozenInstanceError):
        options.json = "-"
    for field in dataclasses.fields(options):
        assert Any not in (accepted_type(field), *get_args(accepted_type(field))), field.name


def test_a_missing_group_of_options_is_an_error():
    with pytest.raises(TypeError, match="Roles"):
        group_of(fitproof.history.options(), Roles)
