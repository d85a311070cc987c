"""The name under which release 0.1.0 offered ``nextpoll.scheduling.policies`` and its modules."""

import importlib
import pkgutil
import sys

from nextpoll.scheduling import policies

sys.modules[__name__] = policies
for _module in pkgutil.iter_modules(policies.__path__):
    _name = f"{policies.__name__}.{_module.name}"
    sys.modules[f"{__name__}.{_module.name}"] = importlib.import_module(_name)
