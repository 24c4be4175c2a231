"""The opsets in which the standard changed something that several rules depend on."""

# Before it, Add, Mul and the like broadcast only as their attributes `broadcast` and `axis` say.
NUMPY_BROADCASTING_SINCE = 7
# Before it, Softmax, LogSoftmax and Hardmax span all axes from `axis` on.
SOFTMAX_HAS_ONE_AXIS_SINCE = 13
