"""The name under which release 0.1.0 offered ``nextpoll.scheduling.registry``."""

import sys

from nextpoll.scheduling import registry

sys.modules[__name__] = registry
