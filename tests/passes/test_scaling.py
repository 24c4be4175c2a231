import cProfile

import pytest

from tests.growing import LINKS, chain
from tests.models import assert_equivalent


def calls_to_optimize(workspace):
    with cProfile.Profile() as profile:
        workspace.optimize()
        workspace.optimize(["fuse-groups"])
    return sum(entry.callcount for entry in profile.getstats())


@pytest.mark.parametrize("form", LINKS)
def test_each_further_link_takes_no_more_work(open_model, form):
    """Counted in calls, which unlike time are the same on every machine."""
    small = open_model(chain(form, 4))
    calls_to_optimize(small)  # fills the caches
    assert_equivalent(chain(form, 4), small.to_proto())
    first, second, third = (calls_to_optimize(open_model(chain(form, n))) for n in (40, 80, 120))
    assert third - second < 1.03 * (second - first)
