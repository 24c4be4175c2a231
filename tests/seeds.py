"""The seeds of the property tests. FOLDLIGHT_EXAMPLES=5000 makes a long search, with fresh ones."""

import os
import random

from hypothesis import strategies as st

SEARCH = int(os.environ.get("FOLDLIGHT_EXAMPLES", 0))
EXAMPLES = SEARCH or 60
# Even a derandomized Hypothesis draws other integers when other modules are loaded.
numbers = st.integers(0, 2**32) if SEARCH else st.sampled_from(range(EXAMPLES))
seeds = numbers.map(random.Random)
