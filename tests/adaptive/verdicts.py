"""Whether a result agrees with a known answer.

Each check has a false-alarm rate of at most FALSE_ALARM if stated errors are right. Their own
noise is allowed for by Student's t with the fewest degrees of freedom that a converged run has.
"""

import numpy as np
from scipy import stats

FALSE_ALARM = 1e-4
FEWEST_DOF = 10


def limit(comparisons):
    return stats.t.isf(FALSE_ALARM / 2 / comparisons, FEWEST_DOF)


def is_right(result, case):
    z = np.append(
        (result.mean - case.mean) / result.error,
        (result.log_evidence - case.log_evidence) / result.log_evidence_error,
    )
    return result.converged and np.abs(z).max() < limit(z.size)
