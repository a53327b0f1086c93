"""The rule that turns a person's posterior into one profile."""

from typing import Literal

import numpy as np

from psysim.cdm.models.hierarchy import supported
from psysim.cdm.models.items import in_blocks

Decision = Literal["joint", "marginal"]
JOINT_LIMIT = 12  # attributes; past this, no profile is probable, and listing them all is slow


def decision_for(asked: Decision | None, attributes: int) -> Decision:
    return asked or ("joint" if attributes <= JOINT_LIMIT else "marginal")


def marginal_profiles(mastery: np.ndarray, prerequisites: np.ndarray) -> np.ndarray:
    """Return the likelier state of each attribute."""
    # Monte Carlo error could put an attribute just above 0.5, and its prerequisite just below.
    return np.vstack([supported(rows, prerequisites) for rows in in_blocks(mastery > 0.5)])
