"""How far the tests search. FOLDLIGHT_EXAMPLES=5000 makes a long search, with fresh seeds."""

import os
import random

import pytest
from hypothesis import strategies as st

SEARCH = int(os.environ.get("FOLDLIGHT_EXAMPLES", 0))
EXAMPLES = SEARCH or 30
# Even a derandomized Hypothesis draws other integers when other modules are loaded.
numbers = st.integers(0, 2**32) if SEARCH else st.sampled_from(range(EXAMPLES))
seeds = numbers.map(random.Random)
only_in_a_search = pytest.mark.skipif(not SEARCH, reason="slow; set FOLDLIGHT_EXAMPLES to run it")
