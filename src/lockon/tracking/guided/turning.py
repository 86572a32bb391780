"""How far the target has turned since its first view, and so which pose of that view to show."""

from dataclasses import dataclass

from lockon.tracking.guided.memory import POSES


@dataclass
class Turning:
    quarters: tuple[int, ...]
    """The turns that are tried, in order, while the target is lost."""
    held: int = 0
    """The pose that has fitted best."""
    tries: int = 0
    """The frames for which it has been lost since it was last well seen."""
    sense: int = 1
    """The way round that is tried next."""

    @property
    def pose(self) -> int:
        turns = (0, *self.quarters)
        return (self.held + POSES // 4 * turns[self.tries % len(turns)]) % POSES

    @property
    def neighbour(self) -> int:
        return (self.pose + self.sense) % POSES

    def note(self, fits_better: bool) -> None:
        """Take on the neighbouring pose, or else look the other way next time."""
        if fits_better:
            self.held, self.tries = self.neighbour, 0
        else:
            self.sense = -self.sense
