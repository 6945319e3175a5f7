"""What the labels say of some periods: the model held, it did worse, or that is not known."""

from dataclasses import dataclass

import numpy as np

from fitproof.monitoring.judgement.guards import Guard
from fitproof.monitoring.judgement.timeline import stretches
from fitproof.stats.rows import Array

HARM = 2.5  # margins: by default, a quarter of the model's lead over a constant
_GROWTH = 1.5  # labels do not speak for a change that has since grown by this factor


def remark(held: bool) -> str:
    """The advice for a change that is no alert."""
    if held:
        return "Labels show that performance held, so nothing needs doing."
    return "Nothing shows that this hurts. More labels would settle it."


@dataclass(frozen=True, eq=False)
class Standing:
    """Each method takes and returns marks, one for each period."""

    losses: list[Guard]
    dropped: Array  # the periods of a `performance-drop`

    def worse(self, changed: Array) -> Array:
        """The periods of a change in which the model clearly did worse.

        The change has singled them out, so the reference's own variation is no excuse.
        """
        marks = changed & self.dropped
        for stretch in stretches(changed):
            periods = np.array(stretch)[changed[stretch]]
            marks[periods] |= any(guard.is_worse(periods, HARM) for guard in self.losses)
        return marks

    def held(self, changed: Array, sizes: Array) -> Array:
        """The periods of a change that labels show to do no harm, with later ones like them."""
        marks = np.zeros(len(changed), bool)
        for stretch in stretches(changed) if self.losses else []:
            periods = np.array(stretch)[changed[stretch]]
            labelled = periods[self.losses[0].record.series.known[periods]]
            if all(any(view.within(labelled, HARM) for view in g.views) for g in self.losses):
                marks[periods] = sizes[periods] <= _GROWTH * sizes[labelled].max()
        return marks & ~self.dropped
