"""How the guided family weighs its evidence. ``model.json`` may change these, under ``guided``."""

from dataclasses import dataclass

from lockon.motion.paths import PathSettings


@dataclass(frozen=True)
class GuidedSettings(PathSettings):
    """Scores here are the network's own. Odds are against clutter, per square target size."""

    first_error: float = 0.7
    """How far a target may move in its first step, in sizes. Its velocity is not yet known."""
    first_leap: float = 4.0
    """The same for a small target, which may already be in flight."""
    new_path: float = 0.3
    """The chance that is given to a path which starts at a find that no path leads to."""
    sure_above: float = 0.9
    """The chance above which the leading path is taken to be the true one."""
    even_score: float = 0.3
    """The score that the target and clutter get equally often."""
    odds_slope: float = 9.0
    full_score: float = 0.7
    """Higher scores add no odds: look-alikes get them too, and the path has to decide."""
    fill_above: float = 0.25
    """The weakest sighting that hindsight accepts on a path that has been confirmed."""

    # Calm frames
    match_above: tuple[float, ...] = (0.75, 0.8, 0.85, 0.9)
    """For each frame after a search, how well the target's pixels must correlate with what they
    were then, for it to be followed without another search."""

    # Turning
    turn_below: float = 0.9
    """Under this share of the usual score, the first view is also tried an eighth of a turn on."""
    turn_on_below: float = 0.95
    """The same once it has turned, as it is then likely to turn on, or back."""
    turn_gain: float = 0.05
    """By how much the score must then rise, unless the turn brings it back upright."""

    # Motion
    veto: float = 0.02
    """The share of its odds that is left to a thing which stood there all along."""
    carried_by: float = 0.17
    """How much lower the bar is for a sighting that carries on the target's motion."""
    moving_from: float = 0.08
    """The least step through the scene, in sizes, that counts as motion."""
    fast_from: float = 0.7
    """At this many sizes a frame, the network's answer is never taken unchecked."""
    small: float = 30.0
    """In pixels. Targets under this size, and those on plain ground, are looked for as spots."""
    small_odds: float = 3000.0
    """The odds of a lone spot that fits a small target perfectly."""
    spot_odds: float = 100.0
    """The same for a larger target, or for one in a shoal."""
    commotion: float = 0.5
    """The change round a spot that halves its fit. It hardly counts in a shoal."""

    # Finding a target again
    broken_after: int = 3
    """The frames without a sighting that break a path."""
    restart_above: float = 0.4
    """Once the path is broken, weaker sightings than this lead nowhere."""
    bystander_above: float = 0.55
    """The score of a look-alike, in the last frame with the target, that rules a find out."""
    confirm_for: int = 2
    """The frames in a row that a target must then be seen for, before it is reported."""
    trial_for: int = 5
    """The frames after that in which nothing is learned, so that a false find leaves no trace."""

    # Colours
    strange_above: float = 2.0
    """Colours are strange if they differ from the target's by this many times the usual change."""
    twin_below: float = 1.2
    """Another object whose colours differ by less than this is a twin."""
    strange_odds: float = 0.2
    """The share of its odds that is left to a strange sighting when there is no better one."""

    # Crossings
    crowded_above: float = 0.0
    """Targets that overlap by more than this keep their sizes and velocities until they part."""
    crowded_trust: float = 0.3
    """How far their paths then move towards a sighting, which may be a blend of both."""
    merged_within: float = 0.6
    """In a shoal, targets are crowded only when they are this many sizes apart, or less."""
    dip_below: float = 0.85
    """A score under this share of the usual one may mean a crossing."""
    swollen_above: float = 1.25
    """A box whose area differs from the usual by this factor is on two things, or on a part."""
    crossing_for: int = 12
    """For this many frames after a sign of a crossing, the surroundings are searched as well."""
    look_again_every: int = 3
    challenge_by: float = 0.25
    """By how much another object must then outscore the followed one, on the first view alone."""
    rival_above: float = 0.4
    """The score from which another object is followed as a rival."""
    suspect_for: int = 100
    """How long a rival that came out of a crossing is followed, since it may be the target."""
    suspicion: float = 0.003
    """The chance, on each frame, that is given to a suspect's being the target after all."""
