"""The name under which release 0.1.0 offered ``nextpoll.scheduling.policy``."""

import sys

from nextpoll.scheduling import policy

sys.modules[__name__] = policy
